#pragma once

#include <nd/nn/activations.h>

namespace nd::nn {

namespace detail {
struct LossRule;
}

/// What the weighted sum of a loss's terms is divided by.
enum class Reduction : std::uint8_t {
  mean,   ///< What the mask leaves: its examples or, if the loss averages outputs, its entries.
  sum,    ///< The score is the sum of the per-example scores.
  batch,  ///< That sum over the batch size, masked examples included, as in ND4J.
};

/// A score and its gradient with respect to the pre-activation.
struct ScoreAndGradient {
  double score;
  NDArray gradient;
};

/// A loss function with its parameters. It never changes, and copies are cheap.
///
/// Each call takes the labels, the pre-activation `z`, the activation that turns `z` into the
/// prediction, and perhaps a mask. One axis of `z` holds the classes or outputs, and every position
/// on the others is an example.
///
/// A mask of one rank less than `z` is per example; one of the same rank broadcasts and may be per
/// output, unless the loss or the activation couples outputs. An entry masked by 0 is absent,
/// whatever it holds, and its gradient is 0. Other mask values are weights.
///
/// Throws ShapeError for labels or a mask that do not fit, ValueError for a negative or non-finite
/// mask value or an unmasked label that the loss cannot take, and IndexError for a bad class index
/// in an unmasked example.
class ND_API Loss {
 public:
  /// For the library. Get a loss from `loss`, `custom_loss` or namespace `losses`.
  explicit Loss(std::shared_ptr<const detail::LossRule> rule);

  /// With `settings()`, what `loss` takes to make it again, but for its weights and reduction.
  [[nodiscard]] const std::string& name() const;
  /// Every parameter and its value.
  [[nodiscard]] const Settings& settings() const;
  /// What the score is divided by; see `with_reduction`.
  [[nodiscard]] Reduction reduction() const;
  /// True if labels hold one class index for each example.
  [[nodiscard]] bool takes_class_indices() const;

  /// This loss with its classes on `axis`, not the last. A softmax left at its default follows.
  [[nodiscard]] Loss with_axis(Int axis) const;
  /// This loss with another reduction than `mean`.
  [[nodiscard]] Loss with_reduction(Reduction reduction) const;
  /// This loss with each output's term multiplied by a weight, from an array of shape [K] or
  /// [1, K], which is copied. The divisor stays as it was. Throws ValueError for a negative or
  /// non-finite weight, or a loss that has no term for each output.
  [[nodiscard]] Loss with_weights(const NDArray& weights) const;

  /// The score of the whole batch.
  [[nodiscard]] double score(const NDArray& labels, const NDArray& z,
                             const Activation& activation = {}, const NDArray& mask = {}) const;

  /// Each example's masked score, shaped as `z` without its class axis. They add up to the score
  /// under `Reduction::sum`.
  [[nodiscard]] NDArray score_array(const NDArray& labels, const NDArray& z,
                                    const Activation& activation = {},
                                    const NDArray& mask = {}) const;

  /// The derivative of `score` with respect to `z`, in `z`'s dtype. `out` may be `z`.
  NDArray gradient(const NDArray& labels, const NDArray& z, const Activation& activation = {},
                   const NDArray& mask = {}, Out out = {}) const;

  /// `score` and `gradient` in one pass.
  ScoreAndGradient score_and_gradient(const NDArray& labels, const NDArray& z,
                                      const Activation& activation = {}, const NDArray& mask = {},
                                      Out out = {}) const;

  /// What `score` divides the weighted sum of the terms by; 0 if the mask leaves nothing. Weigh the
  /// scores of several batches by it to get the score of their union.
  [[nodiscard]] double divisor(const NDArray& z, const Activation& activation = {},
                               const NDArray& mask = {}) const;

 private:
  std::shared_ptr<const detail::LossRule> rule_;
};

/// The loss called `name`, in which letter case and underscores do not count. Every loss takes
/// "axis". Throws ValueError for a bad value, or for an unknown name or parameter, listing the
/// known ones.
///
///   loss("huber", {{"delta", 2}}).with_reduction(Reduction::sum)
[[nodiscard]] ND_API Loss loss(std::string_view name, const Settings& settings = {});

/// The name of every built-in loss, without aliases.
[[nodiscard]] ND_API std::vector<std::string> loss_names();

/// The built-in losses, typed. Each comment gives an example's score from its labels `y` and
/// predictions `a`; sums and means run over its outputs.
namespace losses {

/// `sum((y - a)^2)`.
[[nodiscard]] ND_API Loss l2();
/// `mean((y - a)^2)`.
[[nodiscard]] ND_API Loss mse();
/// `sum(|y - a|)`.
[[nodiscard]] ND_API Loss l1();
/// `mean(|y - a|)`.
[[nodiscard]] ND_API Loss mae();
/// `100 * mean(|y - a| / max(|y|, epsilon))`.
[[nodiscard]] ND_API Loss mape(double epsilon = 1e-7);
/// `mean(log((1 + a) / (1 + y))^2)`, for labels above -1.
[[nodiscard]] ND_API Loss msle();
/// The mean of `d^2 / 2` where `d = |y - a|` is at most `delta`, else `delta * (d - delta / 2)`.
[[nodiscard]] ND_API Loss huber(double delta = 1);
/// `-sum(y * log(a))`, in log space with softmax. Smoothing moves that share of the labels to a
/// uniform distribution.
[[nodiscard]] ND_API Loss mcxent(double label_smoothing = 0);
/// `mcxent` for labels that are class indices, shaped as `z` without its class axis or with 1
/// there.
[[nodiscard]] ND_API Loss sparse_mcxent(double label_smoothing = 0);
/// `-sum(y * log(a) + (1 - y) * log(1 - a))`, for labels from 0 to 1. It is in log space with
/// sigmoid; with any other activation `a` is held within [clip, 1 - clip].
[[nodiscard]] ND_API Loss binary_xent(double label_smoothing = 0, double clip = 1e-5);
/// `sum(y * log(y / a))`, for labels from 0 to 1, with both held within [clip, 1].
[[nodiscard]] ND_API Loss kld(double clip = 1e-5);
/// `sum(a - y * log(a))`, for labels of at least 0.
[[nodiscard]] ND_API Loss poisson();
/// `sum(max(0, 1 - y * a))`, for labels of -1 or 1.
[[nodiscard]] ND_API Loss hinge();
/// `sum(max(0, 1 - y * a)^2)`.
[[nodiscard]] ND_API Loss squared_hinge();
/// `-dot(y, a) / (norm(y) * norm(a))`, each norm at least 1e-5.
[[nodiscard]] ND_API Loss cosine_proximity();
/// `mean(y * a)`.
[[nodiscard]] ND_API Loss wasserstein();
/// The mean of `exp(a[n] - a[p])` over the pairs with `y[p] > 0 >= y[n]`, or 0 if there are none.
[[nodiscard]] ND_API Loss multi_label();
/// One minus the F-measure of the whole batch, from one output or the second of two. It has no
/// per-example scores, and its divisor is always 1.
[[nodiscard]] ND_API Loss f_measure(double beta = 1);
/// The negative log-likelihood of `y` under a mixture of round Gaussians; see `unpack_mixture`.
/// With `components` left at 0, their number follows from the widths of `y` and `a`.
[[nodiscard]] ND_API Loss mixture_density(Int components = 0);

}  // namespace losses

/// Mixtures of M round Gaussians in D dimensions, one for each example.
struct Mixture {
  NDArray weights;  ///< [..., M], adding up to 1.
  NDArray sigmas;   ///< [..., M].
  NDArray means;    ///< [..., M, D].
};

/// The mixtures in a network's output, which holds along `axis` M logits, M log sigmas and then M
/// means of D values each. Throws ShapeError unless that is (D + 2) * M values for some D >= 1.
[[nodiscard]] ND_API Mixture unpack_mixture(const NDArray& output, Int components, Int axis = -1);

/// One draw from each of the mixtures, of shape [..., D].
[[nodiscard]] ND_API NDArray sample_mixture(const Mixture& mixture, Random& rng);

/// Options of `custom_loss`.
struct CustomLossOptions {
  bool averages_outputs = false;  ///< An example's score is the mean of its terms, not their sum.
  /// The score does not split by output. Both functions then get the class axis last, and `terms`
  /// returns one value for each example.
  bool couples_outputs = false;
};

namespace detail {
ND_API Loss make_loss(std::string name, BinaryFunction terms, BinaryFunction slopes,
                      std::shared_ptr<const void> owner, CustomLossOptions options);
}

/// A loss from `terms(y, a)`, the loss of each output, and `slopes(y, a)`, their derivatives with
/// respect to `a`. Activations, masks, weights and reductions work as for any other loss.
///
///   custom_loss("quartic", [](const NDArray& y, const NDArray& a) { return pow(a - y, 4); },
///               [](const NDArray& y, const NDArray& a) { return 4 * pow(a - y, 3); })
template <class Terms, class Slopes>
[[nodiscard]] Loss custom_loss(std::string name, Terms terms, Slopes slopes,
                               CustomLossOptions options = {}) {
  const auto owner =
      std::make_shared<std::pair<Terms, Slopes>>(std::move(terms), std::move(slopes));
  return detail::make_loss(std::move(name), owner->first, owner->second, owner, options);
}

}  // namespace nd::nn
