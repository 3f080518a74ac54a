#pragma once

#include <nd/nn/module.h>

#include "data/encoding.h"

namespace nd::trainer {

/// The layers of a model, and what building them showed.
struct Network {
  std::unique_ptr<nn::Sequential> layers;
  Shape input;              ///< Of one example; empty for text.
  Shape output;             ///< Of one example, or of one step if `keeps_time`.
  bool keeps_time = false;  ///< There is an output for each token of a text.
  bool ends_in_activation = false;
  bool has_batch_norm = false;
  std::int64_t widest = 1;  ///< The most values that a layer has for one example or token.
};

/// Builds `model.layers`, with the `blocks` that it uses, for the input that `encoding` gives.
[[nodiscard]] Network build_network(const Value& description, const Encoding& encoding,
                                    Random& rng);

}  // namespace nd::trainer
