#pragma once

#include "losses/batch.h"

namespace nd::nn::detail {

/// The arrays that one call of a loss fills. Either may be absent.
struct LossOutputs {
  const NDArray& gradient;
  const NDArray& scores;    ///< Shaped as `z` without its class axis.
  bool is_callers = false;  ///< `gradient` is the caller's, and a refusal must leave it alone.
};

/// The score of a batch, with `divisor`, which also scales the outputs.
double evaluate(const Batch& batch, const NDArray& labels, const Activation& activation,
                double divisor, LossOutputs outputs);

}  // namespace nd::nn::detail
