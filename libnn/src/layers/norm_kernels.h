#pragma once

#include <nd/core/ndarray.h>

// The passes of layer and batch normalisation. Results are f32 or f64, and are given by the caller.

namespace nd::nn::detail {

/// `y` = `x` standardised along its last axis, times `weight`, plus `bias`. Those may be absent.
void layer_norm_forward(const NDArray& x, const NDArray& weight, const NDArray& bias,
                        double epsilon, const NDArray& y);

/// Fills `dx`, and `products` with `dy` times the standardised `x`: the terms of weight's gradient.
void layer_norm_backward(const NDArray& x, const NDArray& weight, const NDArray& dy, double epsilon,
                         const NDArray& dx, const NDArray& products);

/// `result = (x - mean) * scale + shift`, with broadcasting.
void recentre(const NDArray& x, const NDArray& mean, const NDArray& scale, Operand shift,
              const NDArray& result);

/// `result = (dy - offset - (x - mean) * tilt) * scale`, with broadcasting.
void batch_norm_backward(const NDArray& x, const NDArray& dy, const NDArray& mean,
                         const NDArray& offset, const NDArray& tilt, const NDArray& scale,
                         const NDArray& result);

}  // namespace nd::nn::detail
