#pragma once

#include "conv/geometry.h"

// 3x3 convolutions of stride 1 in 16 products for each 2x2 outputs, where the definition needs 36.
//
// The method subtracts inputs from each other, which turns an infinity into NaN. So each pass
// returns false if a result is not finite, and the caller computes it again by the definition.

namespace nd::nn::conv {

/// `matrix` is a dense [3, 3, C, O].
bool winograd_convolve(const Geometry& geometry, const NDArray& x, const NDArray& matrix,
                       const NDArray& bias, const NDArray& y);

bool winograd_weight_gradient(const Geometry& geometry, const NDArray& x, const NDArray& dy,
                              const NDArray& d_weight);

}  // namespace nd::nn::conv
