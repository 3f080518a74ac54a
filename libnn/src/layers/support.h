#pragma once

#include <nd/kernel/fail.h>
#include <nd/nn/layers.h>

// What the layers' constructors and forward passes share.

namespace nd::nn::detail {

/// Throws ValueError unless `size` is at least 1.
inline void check_size(std::string_view layer, std::string_view what, std::int64_t size) {
  if (size < 1) fail("{}: {} must be at least 1, not {}", layer, what, size);
}

/// A weight matrix [outputs, inputs] whose outputs are adjacent, as the forward product reads it.
inline NDArray by_inputs(const NDArray& weight) { return weight.contiguous(Order::f); }

/// PyTorch's usual first values: uniform within 1 / sqrt(fan).
NDArray uniform_by_fan(const Shape& shape, std::int64_t fan, Random& rng);

/// `activation` applied as in training, with draws from `rng`.
Variable activate_randomly(Variable z, const Activation& activation, Random& rng);

/// Throws ShapeError unless `x` is [batch, time, features] and `mask`, if given, [batch, time].
void check_sequences(std::string_view layer, const Variable& x, const NDArray& mask);

}  // namespace nd::nn::detail
