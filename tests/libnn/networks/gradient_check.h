#pragma once

#include <nd/derivatives.h>
#include <nd/nn/functions.h>
#include <nd/nn/module.h>

#include "support/expect.h"

namespace nd::test {

/// A weighted sum of `y`, with fixed random weights so that no part of a gradient can cancel.
inline nn::Variable probe(const nn::Variable& y) {
  return nn::sum(y * Random(99).normal(y.shape(), f64));
}

/// Holds if `gradient` is that of `probe(f())` with respect to `value`, an array that `f` reads.
inline testing::AssertionResult is_gradient(const NDArray& gradient, NDArray value,
                                            FunctionRef<nn::Variable()> f) {
  const nn::NoGrad no_grad;
  const NDArray original = value.dup();
  const auto score = [&](const NDArray& x) {
    value.assign(x);
    return probe(f()).item<double>();
  };
  const GradientCheck check =
      check_gradient(FunctionRef<double(const NDArray&)>(score), original, gradient);
  value.assign(original);
  return check ? testing::AssertionSuccess() : testing::AssertionFailure() << check.message;
}

/// Holds if a backward pass through `f()` gives each of `parameters` its numerical gradient.
inline testing::AssertionResult differentiates(const std::vector<nn::Variable>& parameters,
                                               FunctionRef<nn::Variable()> f) {
  for (const nn::Variable& parameter : parameters) parameter.zero_grad();
  probe(f()).backward();
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    auto verdict = is_gradient(parameters[i].grad(), parameters[i].value(), f);
    if (!verdict) return verdict << " (input " << i << ")";
  }
  return testing::AssertionSuccess();
}

/// The same for every parameter of `module`, which is converted to f64, and for `inputs`.
inline testing::AssertionResult differentiates(nn::Module& module,
                                               const std::vector<nn::Variable>& inputs,
                                               FunctionRef<nn::Variable()> f) {
  module.to(f64);
  module.backward(probe(f()));
  for (const Segment& segment : module.parameters().segments()) {
    auto verdict = is_gradient(segment.gradient, segment.value, f);
    if (!verdict) return verdict << " (" << segment.name << ")";
  }
  return differentiates(inputs, f);
}

}  // namespace nd::test
