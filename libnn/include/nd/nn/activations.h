#pragma once

#include <nd/core/function_ref.h>
#include <nd/core/ndarray.h>
#include <nd/core/settings.h>

#include <limits>
#include <memory>

namespace nd {
class Random;
namespace kernel {
struct MapKernel;
}
}  // namespace nd

namespace nd::nn {

namespace detail {
class ActivationRule;
}

/// An activation function with its parameters. It never changes, and copies are cheap.
///
/// Results have the dtype of the pre-activation `z`, or f64 if that is not a float. `out` may be
/// any of the inputs.
class ND_API Activation {
 public:
  /// The identity.
  Activation();
  explicit Activation(std::shared_ptr<const detail::ActivationRule> rule);

  /// With `settings()`, what `activation` takes to make it again.
  [[nodiscard]] const std::string& name() const;
  /// Every parameter and its value.
  [[nodiscard]] const Settings& settings() const;

  /// `f(z)`. RReLU and dropout act as at inference; see `for_training`.
  NDArray forward(const NDArray& z, Out out = {}) const;
  /// `forward(z)`.
  [[nodiscard]] NDArray operator()(const NDArray& z) const { return forward(z); }
  /// Replaces `z` by `f(z)`.
  NDArray forward_in_place(const NDArray& z) const { return forward(z, z); }

  /// The gradient with respect to `z`, from `gradient`, which is with respect to `f(z)`.
  /// Throws ShapeError unless `gradient` broadcasts to the shape of `z`.
  NDArray backward(const NDArray& z, const NDArray& gradient, Out out = {}) const;

  /// True if `f(z)` alone fixes the slope, as for ReLU, tanh and softmax, so `z` need not be kept.
  [[nodiscard]] bool has_backward_from_output() const;
  /// `backward`, from `output = f(z)`. Throws ValueError unless `has_backward_from_output()`.
  NDArray backward_from_output(const NDArray& output, const NDArray& gradient, Out out = {}) const;

  /// True for RReLU and dropout.
  [[nodiscard]] bool is_random() const;
  /// The function for one training step on `z`. A random one draws from `rng` here, once, and the
  /// result's `forward` and `backward` share those draws. Any other returns itself.
  [[nodiscard]] Activation for_training(const NDArray& z, Random& rng) const;

  /// True if an output depends on other elements of its row, as in softmax.
  [[nodiscard]] bool couples_outputs() const;

  /// @name Compiled kernels
  /// For ops that apply an element-wise activation within their own pass; see nd/kernel/map.h.
  /// `dtype` is f32 or f64. The kernel's `function` is null if there is none, and its `parameters`
  /// live as long as this activation or a copy.
  /// @{

  /// Runs: output, z.
  [[nodiscard]] kernel::MapKernel forward_kernel(DType dtype) const;
  /// Runs: result, z, gradient.
  [[nodiscard]] kernel::MapKernel backward_kernel(DType dtype) const;
  /// Runs: result, output, gradient.
  [[nodiscard]] kernel::MapKernel backward_from_output_kernel(DType dtype) const;

  /// @}

  /// The implementation, for the library's own use.
  [[nodiscard]] const detail::ActivationRule& rule() const { return *rule_; }

 private:
  std::shared_ptr<const detail::ActivationRule> rule_;
};

/// The activation called `name`, in which letter case and underscores do not count. Throws
/// ValueError for a bad value, or for an unknown name or parameter, listing the known ones.
///
///   activation("leakyrelu", {{"alpha", 0.2}})
[[nodiscard]] ND_API Activation activation(std::string_view name, const Settings& settings = {});

/// The name of every built-in activation, without aliases.
[[nodiscard]] ND_API std::vector<std::string> activation_names();

/// The built-in activations, typed. Parameters have the names that `activation` takes.
namespace activations {

/// Options of `relu`.
struct ReluOptions {
  double max_value = std::numeric_limits<double>::infinity();  ///< The output's cap.
  double threshold = 0;  ///< At and below it, the output is `negative_slope * (x - threshold)`.
  double negative_slope = 0;  ///< The slope at and below the threshold.
};

/// `x`.
[[nodiscard]] ND_API Activation identity();
/// `x^3`.
[[nodiscard]] ND_API Activation cube();
/// `tanh(x)`.
[[nodiscard]] ND_API Activation tanh();
/// `1 / (1 + exp(-x))`.
[[nodiscard]] ND_API Activation sigmoid();
/// `max(0, x)`, with slope 0 at 0.
[[nodiscard]] ND_API Activation relu(ReluOptions options = {});
/// `clamp(x, 0, 6)`.
[[nodiscard]] ND_API Activation relu6();
/// `alpha * x` below 0, else `x`.
[[nodiscard]] ND_API Activation leaky_relu(double alpha = 0.01);
/// Leaky ReLU whose slopes are uniform draws in training, and their mean at inference.
[[nodiscard]] ND_API Activation rrelu(double lower = 1.0 / 8, double upper = 1.0 / 3);
/// Leaky ReLU with learned slopes, which broadcast to the input. It shares `alpha`'s memory, so it
/// follows updates. See `prelu_alpha_gradient`.
[[nodiscard]] ND_API Activation prelu(const NDArray& alpha);
/// `x` above `theta`, else 0.
[[nodiscard]] ND_API Activation thresholded_relu(double theta = 1);
/// `alpha * (exp(x) - 1)` below 0, else `x`.
[[nodiscard]] ND_API Activation elu(double alpha = 1);
/// ELU with the self-normalising constants.
[[nodiscard]] ND_API Activation selu();
/// `clamp(slope * x + 0.5, 0, 1)`. PyTorch's slope is 1/6.
[[nodiscard]] ND_API Activation hard_sigmoid(double slope = 0.2);
/// `clamp(x, -1, 1)`.
[[nodiscard]] ND_API Activation hard_tanh();
/// A rational approximation of `1.7159 * tanh(2x / 3)`.
[[nodiscard]] ND_API Activation rational_tanh();
/// `max(0, tanh(x))`.
[[nodiscard]] ND_API Activation rectified_tanh();
/// `log(1 + exp(x))`.
[[nodiscard]] ND_API Activation softplus();
/// `x / (1 + |x|)`.
[[nodiscard]] ND_API Activation softsign();
/// `x * sigmoid(x)`, also called SiLU.
[[nodiscard]] ND_API Activation swish();
/// `x * tanh(softplus(x))`.
[[nodiscard]] ND_API Activation mish();
/// `x * (1 + erf(x / sqrt(2))) / 2`.
[[nodiscard]] ND_API Activation gelu();
/// GELU's approximation by tanh.
[[nodiscard]] ND_API Activation gelu_tanh();
/// GELU's approximation `x * sigmoid(1.702 * x)`.
[[nodiscard]] ND_API Activation gelu_sigmoid();
/// `exp(x) / sum(exp(x))` along `axis`.
[[nodiscard]] ND_API Activation softmax(Int axis = -1);
/// `x - log(sum(exp(x)))` along `axis`.
[[nodiscard]] ND_API Activation log_softmax(Int axis = -1);
/// In training, zeroes each element with probability `rate` and, if `rescale`, divides the rest by
/// `1 - rate`. At inference, the identity.
[[nodiscard]] ND_API Activation dropout(double rate = 0.5, bool rescale = true);
/// The dropout that keeps the mean and variance of SELU's outputs.
[[nodiscard]] ND_API Activation alpha_dropout(double rate = 0.5);

}  // namespace activations

/// Softmax along `axis`. A row of nothing but -infinity gives NaN; see `masked_softmax`.
ND_API NDArray softmax(const NDArray& z, Int axis = -1, Out out = {});

/// The logarithm of `softmax`, computed without forming it.
ND_API NDArray log_softmax(const NDArray& z, Int axis = -1, Out out = {});

/// Softmax over the entries at which `mask`, which broadcasts to `z`, is not 0. The others give 0
/// whatever they hold, and so does a row with nothing left.
ND_API NDArray masked_softmax(const NDArray& z, const NDArray& mask, Int axis = -1, Out out = {});

/// The gradient of `masked_softmax` with respect to `z`. It is exactly 0 where `mask` is.
ND_API NDArray masked_softmax_backward(const NDArray& z, const NDArray& mask,
                                       const NDArray& gradient, Int axis = -1, Out out = {});

/// The gradient of `activations::prelu(alpha)` with respect to `alpha`, in `alpha`'s shape.
[[nodiscard]] ND_API NDArray prelu_alpha_gradient(const NDArray& z, const NDArray& alpha,
                                                  const NDArray& gradient);

/// Options of `custom_activation`.
struct CustomActivationOptions {
  bool couples_outputs = false;  ///< Set it if an output depends on others along the last axis.
};

namespace detail {
using UnaryFunction = FunctionRef<NDArray(const NDArray&)>;
using BinaryFunction = FunctionRef<NDArray(const NDArray&, const NDArray&)>;
ND_API Activation make_activation(std::string name, UnaryFunction forward, BinaryFunction backward,
                                  std::shared_ptr<const void> owner,
                                  CustomActivationOptions options);
}  // namespace detail

/// An activation from `forward(z)` and `backward(z, gradient)`, which return arrays shaped as `z`.
///
///   custom_activation("sine", [](const NDArray& z) { return sin(z); },
///                     [](const NDArray& z, const NDArray& g) { return g * cos(z); })
template <class Forward, class Backward>
[[nodiscard]] Activation custom_activation(std::string name, Forward forward, Backward backward,
                                           CustomActivationOptions options = {}) {
  const auto owner =
      std::make_shared<std::pair<Forward, Backward>>(std::move(forward), std::move(backward));
  return detail::make_activation(std::move(name), owner->first, owner->second, owner, options);
}

}  // namespace nd::nn
