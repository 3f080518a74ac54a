#pragma once

#include "conv/geometry.h"

namespace nd::nn::conv {

/// The convolution of each channel of `x` with its own taps in `matrix`, a dense [KH, KW, 1, C].
/// It reads `x` where it lies, as copying a padded patch would take as long as the arithmetic.
/// Returns false, having done nothing, unless a 3x3 window slides by one column over channels-last
/// arrays.
bool depthwise_convolve(const Geometry& geometry, const NDArray& x, const NDArray& matrix,
                        const NDArray& bias, const NDArray& y);

}  // namespace nd::nn::conv
