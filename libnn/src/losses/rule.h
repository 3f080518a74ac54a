#pragma once

#include <nd/nn/losses.h>

#include <optional>

#include "losses/kernels.h"

namespace nd::nn::detail {

/// The two functions of a loss that a user defines.
struct CustomFunctions {
  BinaryFunction terms;
  BinaryFunction slopes;
  std::shared_ptr<const void> owner;
};

/// What a Loss is.
struct LossRule {
  /// What the score splits into.
  enum class Parts : std::uint8_t { terms, rows, whole_batch };

  std::string name;
  Settings settings;
  Parts parts = Parts::terms;
  TermFormula term = TermFormula::given;  ///< If it splits into terms.
  RowFormula row = RowFormula::cosine;    ///< If it splits into rows.
  std::optional<CustomFunctions> custom;  ///< In place of either.
  bool averages_outputs = false;
  bool takes_class_indices = false;
  double parameter = 0;
  double label_smoothing = 0;

  int axis = -1;
  Reduction reduction = Reduction::mean;
  NDArray weights;  ///< Of rank 1, or absent.

  [[nodiscard]] bool is(TermFormula formula) const {
    return parts == Parts::terms && term == formula;
  }
  [[nodiscard]] bool is(RowFormula formula) const {
    return parts == Parts::rows && !custom && row == formula;
  }
};

}  // namespace nd::nn::detail
