#pragma once

#include <limits>

#include "losses/kernels.h"
#include "masks.h"

namespace nd::nn::detail {

/// The labels that a formula can take.
struct LabelRule {
  Allowed allowed = {};
  const char* text = nullptr;  ///< Completes "must be ...". Null if any label will do.
};

inline constexpr LabelRule probabilities{{0, 1}, "from 0 to 1"};

/// Cross-entropy takes any labels: they may be counts, or weighted by a reward of either sign.
constexpr LabelRule label_rule(TermFormula formula) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  switch (formula) {
    case TermFormula::binary_entropy:
    case TermFormula::logit_entropy:
    case TermFormula::divergence:
      return probabilities;
    case TermFormula::poisson:
      return {{0, infinity}, "at least 0"};
    case TermFormula::squared_log:
      return {{-1 + 0x1p-24, infinity}, "above -1"};
    case TermFormula::hinge:
    case TermFormula::squared_hinge:
      // A label of 0 has no gradient, so one-hot labels would train only the positives.
      return {{.low = -1, .high = 1, .but_zero = true},
              "-1 or 1; for labels of 0 and 1, pass 2 * labels - 1"};
    default:
      return {};
  }
}

}  // namespace nd::nn::detail
