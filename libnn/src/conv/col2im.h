#pragma once

#include "conv/geometry.h"

namespace nd::nn::conv {

/// The input's gradient, by computing each window's and adding them up. Its vectors run along the
/// pixels, which suits inputs with too few channels to fill one. f32 or f64, in a single group.
void col2im_input_gradient(const Geometry& geometry, const NDArray& dy, const NDArray& weight,
                           const NDArray& dx);

}  // namespace nd::nn::conv
