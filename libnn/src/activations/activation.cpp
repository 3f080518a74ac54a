// The Activation handle, and activations that users define.

#include <nd/kernel/fail.h>

#include "activations/rule.h"
#include "precision.h"

namespace nd::nn {
namespace detail {
namespace {

class CustomRule final : public ActivationRule {
 public:
  CustomRule(std::string name, UnaryFunction forward, BinaryFunction backward,
             std::shared_ptr<const void> owner, CustomActivationOptions options)
      : ActivationRule(std::move(name), {}, {.couples_outputs = options.couples_outputs}),
        forward_(forward),
        backward_(backward),
        owner_(std::move(owner)) {}

  void forward(const NDArray& z, const NDArray& result) const override {
    deliver(forward_(z.as(working_dtype(z)).read_only()), result);
  }

  void backward(const NDArray& z, const NDArray& gradient, const NDArray& result) const override {
    const DType dtype = working_dtype(z);
    deliver(
        backward_(z.as(dtype).read_only(), gradient.as(dtype).broadcast_to(z.shape()).read_only()),
        result);
  }

 private:
  void deliver(const NDArray& values, NDArray result) const {
    if (values.shape() != result.shape()) {
      fail<ShapeError>("{}: the function returned {} for an input of {}: the shapes must match",
                       name, values.shape(), result.shape());
    }
    result.assign(values);
  }

  UnaryFunction forward_;
  BinaryFunction backward_;
  std::shared_ptr<const void> owner_;
};

}  // namespace

Activation make_activation(std::string name, UnaryFunction forward, BinaryFunction backward,
                           std::shared_ptr<const void> owner, CustomActivationOptions options) {
  return Activation(
      std::make_shared<CustomRule>(std::move(name), forward, backward, std::move(owner), options));
}

void check_gradient_shape(std::string_view op, const NDArray& z, const NDArray& gradient) {
  if (gradient.shape() == z.shape()) return;
  if (broadcast_shapes(z.shape(), gradient.shape(), op) != z.shape()) {
    fail<ShapeError>("{}: the gradient is {}, but must broadcast to the input's {}", op,
                     gradient.shape(), z.shape());
  }
}

}  // namespace detail

Activation::Activation() {
  static const Activation identity = activations::identity();
  rule_ = identity.rule_;
}

Activation::Activation(std::shared_ptr<const detail::ActivationRule> rule)
    : rule_(std::move(rule)) {}

const std::string& Activation::name() const { return rule_->name; }
const Settings& Activation::settings() const { return rule_->settings; }
bool Activation::has_backward_from_output() const { return rule_->traits.has_backward_from_output; }
bool Activation::is_random() const { return rule_->traits.is_random; }
bool Activation::couples_outputs() const { return rule_->traits.couples_outputs; }

NDArray Activation::forward(const NDArray& z, Out out) const {
  NDArray result = detail::result_like(name(), z, out);
  rule_->forward(z, result);
  return result;
}

NDArray Activation::backward(const NDArray& z, const NDArray& gradient, Out out) const {
  detail::check_gradient_shape(name(), z, gradient);
  NDArray result = detail::result_like(name(), z, out);
  rule_->backward(z, gradient, result);
  return result;
}

NDArray Activation::backward_from_output(const NDArray& output, const NDArray& gradient,
                                         Out out) const {
  if (!has_backward_from_output()) {
    fail("{}: the output does not fix the slope; call backward with the input", name());
  }
  detail::check_gradient_shape(name(), output, gradient);
  NDArray result = detail::result_like(name(), output, out);
  rule_->backward_from_output(output, gradient, result);
  return result;
}

Activation Activation::for_training(const NDArray& z, Random& rng) const {
  return is_random() ? Activation(rule_->draw(z, rng)) : *this;
}

kernel::MapKernel Activation::forward_kernel(DType dtype) const {
  const detail::FormulaKernels kernels = rule_->kernels(dtype);
  return {kernels.forward, rule_->parameters(), kernels.cost};
}

kernel::MapKernel Activation::backward_kernel(DType dtype) const {
  const detail::FormulaKernels kernels = rule_->kernels(dtype);
  return {kernels.backward, rule_->parameters(), kernels.cost};
}

kernel::MapKernel Activation::backward_from_output_kernel(DType dtype) const {
  if (!has_backward_from_output()) return {};
  return {rule_->kernels(dtype).backward_from_output, rule_->parameters()};
}

}  // namespace nd::nn
