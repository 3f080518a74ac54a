#pragma once

#include <nd/nn/activations.h>

#include "activations/formulas.h"

namespace nd::nn::detail {

/// What losses and callers need to know of an activation without running it.
struct ActivationTraits {
  /// Losses compute some pairings in one formula.
  enum class Role : std::uint8_t { other, identity, sigmoid, softmax, log_softmax };

  Role role = Role::other;
  bool has_backward_from_output = false;
  bool is_random = false;
  bool couples_outputs = false;
  int axis = -1;  ///< Along which outputs are coupled.
};

/// What an Activation does. Its methods are those of Activation, with arguments already checked.
class ActivationRule {
 public:
  ActivationRule(std::string name, Settings settings, ActivationTraits traits)
      : name(std::move(name)), settings(std::move(settings)), traits(traits) {}
  virtual ~ActivationRule() = default;

  virtual void forward(const NDArray& z, const NDArray& result) const = 0;
  virtual void backward(const NDArray& z, const NDArray& gradient, const NDArray& result) const = 0;
  /// Called only if the traits offer it.
  virtual void backward_from_output(const NDArray& /*output*/, const NDArray& /*gradient*/,
                                    const NDArray& /*result*/) const {}
  /// The rule for one training step. Called only if the traits say it is random.
  [[nodiscard]] virtual std::shared_ptr<const ActivationRule> draw(const NDArray& /*z*/,
                                                                   Random& /*rng*/) const {
    return nullptr;
  }
  /// Null functions unless the activation is a compiled formula of `z` alone.
  [[nodiscard]] virtual FormulaKernels kernels(DType /*dtype*/) const { return {}; }
  /// The parameters of those kernels.
  [[nodiscard]] virtual const void* parameters() const { return nullptr; }

  const std::string name;
  const Settings settings;
  const ActivationTraits traits;
};

/// The rule of softmax or log-softmax, whose `settings` hold the axis.
std::shared_ptr<const ActivationRule> softmax_rule(std::string name, Settings settings,
                                                   ActivationTraits::Role role);

/// Throws ShapeError unless `gradient` broadcasts to the shape of `z`.
void check_gradient_shape(std::string_view op, const NDArray& z, const NDArray& gradient);

}  // namespace nd::nn::detail
