#pragma once

#include <string_view>

#include "validation/tensor.h"

// The losses of one example, as their definitions state them.

namespace nd::validation {

using Values = std::vector<Real>;

/// One example's score, and its derivative with respect to each input.
struct ExampleLoss {
  Real score = 0;
  Values slopes;
  Real size = 0;    ///< The sum of the magnitudes of the score's terms.
  Real margin = 1;  ///< How far the predictions are from a kink.
};

/// A loss of labels `y` and predictions `a`, with a weight for each output.
using LossReference = ExampleLoss (*)(const Values& y, const Values& a, const Values& weights);

/// The reference of the loss called `name`, with default parameters. Cross-entropy takes one-hot
/// labels whether or not it is sparse, and no loss averages over its outputs.
[[nodiscard]] LossReference loss_reference(std::string_view name);

/// `loss` of "identity", "sigmoid" or "softmax" of `z`, with slopes with respect to `z`.
[[nodiscard]] ExampleLoss activated_loss(LossReference loss, std::string_view activation,
                                         const Values& y, const Values& z, const Values& weights);

}  // namespace nd::validation
