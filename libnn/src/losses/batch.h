#pragma once

#include "losses/rule.h"

namespace nd::nn::detail {

/// How one call of a loss reads its pre-activation and mask. This is where the rules of masks and
/// reductions live. Making one checks them.
struct Batch {
  Batch(const LossRule& loss, const NDArray& z, const Activation& activation,
        const NDArray& given_mask);

  /// What the weighted sum of the terms is divided by.
  [[nodiscard]] double divisor(Reduction reduction) const;

  /// `labels`, checked, with the rank of `z`.
  [[nodiscard]] NDArray checked_labels(const NDArray& labels) const;

  /// The loss's weights, checked, shaped to broadcast along the class axis; or absent.
  [[nodiscard]] NDArray output_weights() const;

  /// The shape of `z` with `extent` on the class axis.
  [[nodiscard]] Shape shape_with(std::int64_t extent) const;

  const LossRule& loss;
  const NDArray& z;
  int axis = no_axis;        ///< The class axis, counted from the front.
  std::int64_t outputs = 1;  ///< Of each example.
  std::int64_t examples = 0;
  DType dtype;   ///< In which kernels work.
  NDArray mask;  ///< With the rank of `z`, or absent.

  /// Each element is an example with one output.
  static constexpr int no_axis = -1;

 private:
  void read_mask(const NDArray& given, const Activation& activation);
  [[nodiscard]] bool mask_is_per_output() const;

  double mask_total_ = 0;
};

}  // namespace nd::nn::detail
