#pragma once

#include <nd/kernel/rows.h>

namespace nd::nn::detail {

/// The losses that have a term for each output.
enum class TermFormula : std::uint8_t {
  squared,
  absolute,
  relative,
  squared_log,
  huber,
  cross_entropy,
  binary_entropy,
  logit_entropy,  ///< Binary cross-entropy of the sigmoid of its input.
  divergence,
  poisson,
  hinge,
  squared_hinge,
  product,
  given,  ///< The labels are the terms, and the predictions their slopes.
};

/// The losses that have one score for each row.
enum class RowFormula : std::uint8_t {
  softmax_entropy,  ///< Cross-entropy of the softmax of its input.
  sparse_softmax_entropy,
  one_hot_entropy,  ///< The same, without weights or smoothing.
  cosine,
  multi_label,
  mixture,
};

/// The operands of every loss kernel. Only the first two are always there.
namespace loss_operand {
enum : int {
  predictions,
  labels,
  mask,      ///< One value for each row, for a RowFormula.
  weights,   ///< Of the outputs.
  gradient,  ///< A RowFormula always has room here, even if it is only scratch space.
  scores,    ///< Of each term or of each row, masked and scaled.
};
}

/// The parameters of every loss kernel. It returns the weighted sum of the terms, unscaled.
struct LossConstants {
  double scale = 1;       ///< One over the divisor.
  double parameter = 0;   ///< Epsilon, delta, the clip, or the number of components.
  double label_keep = 1;  ///< A smoothed label is `label * label_keep + label_add`.
  double label_add = 0;
  bool wants_gradient = false;
};

/// The kernels for `dtype`, f32 or f64, on the active target.
kernel::RunKernel kernel_of(TermFormula formula, DType dtype, const LossConstants& constants);
kernel::RowKernel kernel_of(RowFormula formula, DType dtype, const LossConstants& constants);

}  // namespace nd::nn::detail
