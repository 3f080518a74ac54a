// The Loss handle, and losses that users define.

#include <nd/kernel/fail.h>

#include "losses/evaluate.h"
#include "masks.h"
#include "names.h"
#include "precision.h"

namespace nd::nn {

using detail::Batch;
using detail::LossRule;

Loss::Loss(std::shared_ptr<const LossRule> rule) : rule_(std::move(rule)) {}

const std::string& Loss::name() const { return rule_->name; }
const Settings& Loss::settings() const { return rule_->settings; }
Reduction Loss::reduction() const { return rule_->reduction; }
bool Loss::takes_class_indices() const { return rule_->takes_class_indices; }

Loss Loss::with_axis(Int axis) const {
  const auto rule = std::make_shared<LossRule>(*rule_);
  rule->settings = merge_settings(name(), settings(), {{"axis", axis.value}});
  rule->axis = detail::axis_setting(name(), rule->settings);
  return Loss(rule);
}

Loss Loss::with_reduction(Reduction reduction) const {
  const auto rule = std::make_shared<LossRule>(*rule_);
  rule->reduction = reduction;
  return Loss(rule);
}

Loss Loss::with_weights(const NDArray& weights) const {
  if (rule_->parts != LossRule::Parts::terms) {
    fail("{}: it has no term for each output, so it takes no weights", name());
  }
  if (weights.rank() != 1 && (weights.rank() != 2 || weights.dim(0) != 1)) {
    fail<ShapeError>("{}: the weights are {}, but must be [K] or [1, K]", name(), weights.shape());
  }
  static_cast<void>(detail::checked_total(name(), "weight", weights, f64));
  const auto rule = std::make_shared<LossRule>(*rule_);
  rule->weights = weights.ravel().dup();
  return Loss(rule);
}

double Loss::score(const NDArray& labels, const NDArray& z, const Activation& activation,
                   const NDArray& mask) const {
  const Batch batch(*rule_, z, activation, mask);
  return evaluate(batch, labels, activation, batch.divisor(reduction()), {{}, {}});
}

NDArray Loss::score_array(const NDArray& labels, const NDArray& z, const Activation& activation,
                          const NDArray& mask) const {
  if (rule_->parts == LossRule::Parts::whole_batch) {
    fail("{}: it scores a whole batch, and has no score for each example", name());
  }
  const Batch batch(*rule_, z, activation, mask);
  Shape shape = z.shape();
  if (batch.axis != Batch::no_axis) shape.erase(batch.axis);
  NDArray scores(shape, detail::result_dtype(z));
  evaluate(batch, labels, activation, batch.divisor(Reduction::sum), {{}, scores});
  return scores;
}

NDArray Loss::gradient(const NDArray& labels, const NDArray& z, const Activation& activation,
                       const NDArray& mask, Out out) const {
  return score_and_gradient(labels, z, activation, mask, out).gradient;
}

ScoreAndGradient Loss::score_and_gradient(const NDArray& labels, const NDArray& z,
                                          const Activation& activation, const NDArray& mask,
                                          Out out) const {
  const Batch batch(*rule_, z, activation, mask);
  ScoreAndGradient result{0, detail::result_like(name(), z, out)};
  result.score = evaluate(batch, labels, activation, batch.divisor(reduction()),
                          {result.gradient, {}, out.array() != nullptr});
  return result;
}

double Loss::divisor(const NDArray& z, const Activation& activation, const NDArray& mask) const {
  return Batch(*rule_, z, activation, mask).divisor(reduction());
}

Loss detail::make_loss(std::string name, BinaryFunction terms, BinaryFunction slopes,
                       std::shared_ptr<const void> owner, CustomLossOptions options) {
  return Loss(std::make_shared<LossRule>(
      LossRule{.name = std::move(name),
               .settings = {{"axis", -1}},
               .parts = options.couples_outputs ? LossRule::Parts::rows : LossRule::Parts::terms,
               .custom = CustomFunctions{terms, slopes, std::move(owner)},
               .averages_outputs = options.averages_outputs}));
}

}  // namespace nd::nn
