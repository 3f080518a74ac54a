// What sets each built-in updater apart: its settings, and how they give a formula's coefficients.

#include <nd/updaters/builtin.h>

#include <cmath>

#include "rule.h"

namespace nd::updaters {
namespace {

constexpr double largest = std::numeric_limits<double>::max();

Knob amount(const char* name, double value) {
  return {name, value, {0, largest, "finite and at least 0"}};
}
Knob fraction(const char* name, double value) {
  return {name, value, {0, std::nextafter(1.0, 0.0), "at least 0 and below 1"}};
}
Knob threshold(const char* name, double value) {
  return {name, value, {std::numeric_limits<double>::min(), unbounded, "above 0"}};
}
Knob flag(const char* name, bool value) {
  return {name, value ? 1.0 : 0.0, {0, 1, "0 or 1", true}};
}

// A rule's own settings, in the order in which its coefficients read them.
std::vector<Knob> own_knobs(const SgdOptions& o) { return {fraction("momentum", o.momentum)}; }
std::vector<Knob> own_knobs(const NesterovsOptions& o) {
  return {fraction("momentum", o.momentum)};
}
std::vector<Knob> own_knobs(const AdagradOptions& o) { return {amount("epsilon", o.epsilon)}; }
std::vector<Knob> own_knobs(const RmspropOptions& o) {
  return {fraction("rms_decay", o.rms_decay), amount("epsilon", o.epsilon)};
}
std::vector<Knob> own_knobs(const AdadeltaOptions& o) {
  return {fraction("rho", o.rho), amount("epsilon", o.epsilon)};
}
std::vector<Knob> own_knobs(const LionOptions& o) {
  return {fraction("beta1", o.beta1), fraction("beta2", o.beta2)};
}
std::vector<Knob> own_knobs(const MuonOptions& o) {
  return {
      fraction("momentum", o.momentum),
      amount("epsilon", o.epsilon),
      {"ns_steps", static_cast<double>(o.ns_steps), {1, 99, "a whole number from 1 to 99", true}}};
}
template <class AdamLike>
std::vector<Knob> own_knobs(const AdamLike& o) {
  std::vector knobs{fraction("beta1", o.beta1), fraction("beta2", o.beta2),
                    amount("epsilon", o.epsilon)};
  if constexpr (requires { o.momentum_decay; }) {
    knobs.push_back(amount("momentum_decay", o.momentum_decay));
  }
  return knobs;
}

std::vector<Knob> joined(std::vector<Knob> knobs, const std::vector<Knob>& more) {
  knobs.insert(knobs.end(), more.begin(), more.end());
  return knobs;
}

template <class Options>
std::vector<Knob> knobs_of(const Options& options, const Stages& stages = {}) {
  return joined(common_knobs(options.learning_rate(0), options.weight_decay, stages),
                own_knobs(options));
}

Updater from_knobs(std::string_view name, const std::vector<Knob>& knobs, const Schedule& rate) {
  Settings settings;
  for (const Knob& knob : knobs) settings.emplace_back(knob.name, knob.value);
  return find_rule(name).make(settings, &rate);
}

template <class Options>
Updater from_options(std::string_view name, const Options& options, const Stages& stages) {
  return from_knobs(name, knobs_of(options, stages), options.learning_rate);
}

// `beta^step`, or 0 once that vanishes beside 1. pow is slow there, and soon sets errno.
double remains_of(double beta, double step) {
  return (1 - beta) * step > 50 ? 0 : std::pow(beta, step);
}

Coefficients sgd_at(const Moment& now) {
  const double momentum = now.settings[0];
  return {.formula = momentum == 0 ? Formula::descent : Formula::momentum,
          .rate = now.learning_rate,
          .keep1 = momentum,
          .take1 = 1};
}

Coefficients nesterovs_at(const Moment& now) {
  const double momentum = now.settings[0];
  return {.formula = Formula::nesterov,
          .rate = now.learning_rate * momentum,
          .gradient_rate = now.learning_rate,
          .keep1 = momentum,
          .take1 = 1};
}

// The learning rate comes in after the orthogonalisation.
Coefficients muon_at(const Moment& now) {
  const double momentum = now.settings[0];
  return {.formula = Formula::nesterov,
          .rate = momentum,
          .gradient_rate = 1 - momentum,
          .keep1 = momentum,
          .take1 = 1 - momentum};
}

Coefficients adagrad_at(const Moment& now) {
  return {.formula = Formula::root_scaled,
          .rate = now.learning_rate,
          .keep2 = 1,
          .take2 = 1,
          .epsilon = now.settings[0]};
}

template <Formula formula>
Coefficients mean_square_at(const Moment& now) {
  return {.formula = formula,
          .rate = now.learning_rate,
          .keep2 = now.settings[0],
          .take2 = 1 - now.settings[0],
          .epsilon = now.settings[1]};
}

template <Formula formula>
Coefficients two_moments_at(const Moment& now) {
  return {.formula = formula,
          .rate = now.learning_rate,
          .keep1 = now.settings[0],
          .take1 = 1 - now.settings[0],
          .keep2 = now.settings[1],
          .take2 = 1 - now.settings[1]};
}

template <Formula formula>
Coefficients adam_at(const Moment& now) {
  Coefficients c = two_moments_at<formula>(now);
  c.rate /= 1 - remains_of(c.keep1, now.step);
  c.root_scale = 1 / std::sqrt(1 - remains_of(c.keep2, now.step));
  c.epsilon = now.settings[2];
  return c;
}

Coefficients radam_at(const Moment& now) {
  Coefficients c = adam_at<Formula::adam>(now);
  const double remaining = remains_of(c.keep2, now.step);
  const double limit = 2 / c.take2 - 1;
  const double length = limit - 2 * now.step * remaining / (1 - remaining);
  if (length > 5) {
    const double rectifier =
        (length - 4) * (length - 2) * limit / ((limit - 4) * (limit - 2) * length);
    c.rate *= std::sqrt(rectifier) / c.root_scale;
    c.root_scale = 1;
  } else {  // Too few samples for a variance.
    c.formula = Formula::undivided_adam;
  }
  return c;
}

Coefficients nadam_at(const Moment& now) {
  Coefficients c = adam_at<Formula::nadam>(now);
  const double fade = std::pow(0.96, now.settings[3]);
  const auto momentum = [&](double faded) { return c.keep1 * (1 - faded / 2); };
  // The product of all momenta so far soon vanishes beside 1. Recomputing it keeps it out of the
  // state, so that the iteration alone says where a run stands.
  double product = 1;
  double faded = 1;
  for (double step = 1; step <= now.step && product > 0x1p-54; ++step) {
    faded *= fade;
    product *= momentum(faded);
  }
  faded = std::pow(fade, now.step);
  const double next = momentum(faded * fade);
  c.gradient_rate = now.learning_rate * (1 - momentum(faded)) / (1 - product);
  c.rate = now.learning_rate * next / (1 - product * next);
  return c;
}

}  // namespace

std::vector<Knob> common_knobs(double learning_rate, double weight_decay, const Stages& stages) {
  return {amount("learning_rate", learning_rate),
          amount("weight_decay", weight_decay),
          flag("skip_nonfinite", stages.skip_nonfinite),
          {"gradient_scale", stages.gradient_scale, {-largest, largest, "finite"}},
          flag("normalize", stages.normalize),
          threshold("clip_norm", stages.clip_norm),
          threshold("clip_global_norm", stages.clip_global_norm),
          threshold("clip_value", stages.clip_value),
          amount("l1", stages.l1),
          amount("l2", stages.l2),
          amount("learning_rate_scale", stages.learning_rate_scale),
          amount("decoupled_decay", stages.decoupled_decay),
          {"min_value", stages.min_value, {-unbounded, largest, "below infinity"}},
          {"max_value", stages.max_value, {-largest, unbounded, "above minus infinity"}}};
}

std::vector<Rule> builtin_rules() {
  std::vector<Rule> rules;
  const auto add = [&](const char* name, std::vector<Knob> knobs, int blocks,
                       Coefficients (*coefficients)(const Moment&)) -> Rule& {
    return rules.emplace_back(Rule{name, std::move(knobs), blocks, coefficients});
  };
  rules.push_back({"noop", common_knobs(1, 0)});
  add("sgd", knobs_of(SgdOptions{}), 1, sgd_at).is_stateless_at_zero = true;
  add("nesterovs", knobs_of(NesterovsOptions{}), 1, nesterovs_at);
  add("adagrad", knobs_of(AdagradOptions{}), 1, adagrad_at);
  add("rmsprop", knobs_of(RmspropOptions{}), 1, mean_square_at<Formula::root_scaled>);
  add("adadelta", knobs_of(AdadeltaOptions{}), 2, mean_square_at<Formula::adadelta>);
  add("adam", knobs_of(AdamOptions{}), 2, adam_at<Formula::adam>);
  add("adamw", knobs_of(AdamwOptions{}), 2, adam_at<Formula::adam>).decouples_decay = true;
  add("amsgrad", knobs_of(AdamOptions{}), 3, adam_at<Formula::amsgrad>);
  add("adamax", knobs_of(AdamOptions{}), 2, adam_at<Formula::adamax>);
  add("nadam", knobs_of(NadamOptions{}), 2, nadam_at);
  add("adabelief", knobs_of(AdabeliefOptions{}), 2, adam_at<Formula::adabelief>).decouples_decay =
      true;
  add("radam", knobs_of(AdamOptions{}), 2, radam_at);
  add("lion", knobs_of(LionOptions{}), 1, two_moments_at<Formula::lion>).decouples_decay = true;
  Rule& matrices = add("muon", knobs_of(MuonOptions{}), 1, muon_at);
  matrices.decouples_decay = true;
  matrices.callback = orthogonalize;
  matrices.needs_whole_arrays = true;
  matrices.least_rank = 2;
  return rules;
}

Updater noop(const Stages& stages) { return from_knobs("noop", common_knobs(1, 0, stages), 1); }
Updater sgd(const SgdOptions& options, const Stages& stages) {
  return from_options("sgd", options, stages);
}
Updater nesterovs(const NesterovsOptions& options, const Stages& stages) {
  return from_options("nesterovs", options, stages);
}
Updater adagrad(const AdagradOptions& options, const Stages& stages) {
  return from_options("adagrad", options, stages);
}
Updater rmsprop(const RmspropOptions& options, const Stages& stages) {
  return from_options("rmsprop", options, stages);
}
Updater adadelta(const AdadeltaOptions& options, const Stages& stages) {
  return from_options("adadelta", options, stages);
}
Updater adam(const AdamOptions& options, const Stages& stages) {
  return from_options("adam", options, stages);
}
Updater adamw(const AdamwOptions& options, const Stages& stages) {
  return from_options("adamw", options, stages);
}
Updater amsgrad(const AdamOptions& options, const Stages& stages) {
  return from_options("amsgrad", options, stages);
}
Updater adamax(const AdamOptions& options, const Stages& stages) {
  return from_options("adamax", options, stages);
}
Updater nadam(const NadamOptions& options, const Stages& stages) {
  return from_options("nadam", options, stages);
}
Updater adabelief(const AdabeliefOptions& options, const Stages& stages) {
  return from_options("adabelief", options, stages);
}
Updater radam(const AdamOptions& options, const Stages& stages) {
  return from_options("radam", options, stages);
}
Updater lion(const LionOptions& options, const Stages& stages) {
  return from_options("lion", options, stages);
}
Updater muon(const MuonOptions& options, const Stages& stages) {
  return from_options("muon", options, stages);
}

}  // namespace nd::updaters
