#pragma once

#include <nd/kernel/map.h>

#include <array>

namespace nd::nn::detail {

/// The element-wise formulas. Several activations may share one.
enum class Formula : std::uint8_t {
  identity,
  cube,
  tanh,
  sigmoid,
  relu,
  capped_relu,
  leaky_relu,
  thresholded_relu,
  elu,
  clamped_line,
  rational_tanh,
  rectified_tanh,
  softplus,
  softsign,
  swish,
  mish,
  gelu,
  gelu_tanh,
  gelu_sigmoid,
  /// These take one more array, last: the slopes, or uniform draws.
  prelu,
  dropout,
};

/// A formula's parameters, in the order of its members in formulas.cpp.
using Constants = std::array<double, 4>;

/// A formula's kernels, with the runs that `Activation` documents. Their parameters are Constants.
struct FormulaKernels {
  kernel::MapFunction forward;
  kernel::MapFunction backward;
  kernel::MapFunction backward_from_output;  ///< May be null.
  int cost;
};

/// The kernels for `dtype`, f32 or f64, on the active target.
FormulaKernels kernels_of(Formula formula, DType dtype);

}  // namespace nd::nn::detail
