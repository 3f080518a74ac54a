// The table of built-in losses.

#include <limits>

#include "losses/rule.h"
#include "names.h"

namespace nd::nn {
namespace detail {
namespace {

/// The one number, beside label smoothing, that a loss may take.
struct Parameter {
  const char* name = nullptr;
  double value = 0;
  double high = std::numeric_limits<float>::max();
};

struct Entry {
  const char* name;
  LossRule rule;
  Parameter parameter = {};
};

LossRule summed(TermFormula formula) { return {.term = formula}; }
LossRule averaged(TermFormula formula) { return {.term = formula, .averages_outputs = true}; }
LossRule coupled(RowFormula formula) { return {.parts = LossRule::Parts::rows, .row = formula}; }

const std::vector<Entry>& table() {
  using enum TermFormula;
  // clang-format off
  static const std::vector<Entry> entries{
      {"l2",              summed(squared)},
      {"mse",             averaged(squared)},
      {"l1",              summed(absolute)},
      {"mae",             averaged(absolute)},
      {"mape",            averaged(relative), {"epsilon", 1e-7}},
      {"msle",            averaged(squared_log)},
      {"huber",           averaged(huber), {"delta", 1}},
      {"mcxent",          summed(cross_entropy)},
      {"sparse_mcxent",   {.term = cross_entropy, .takes_class_indices = true}},
      {"binary_xent",     summed(binary_entropy), {"clip", 1e-5, 0.5}},
      {"kld",             summed(divergence), {"clip", 1e-5, 1}},
      {"poisson",         summed(poisson)},
      {"hinge",           summed(hinge)},
      {"squaredhinge",    summed(squared_hinge)},
      {"cosineproximity", coupled(RowFormula::cosine)},
      {"wasserstein",     averaged(product)},
      {"multilabel",      coupled(RowFormula::multi_label)},
      {"fmeasure",        {.parts = LossRule::Parts::whole_batch}, {"beta", 1}},
      {"mixturedensity",  coupled(RowFormula::mixture), {"components", 0}},
  };
  // clang-format on
  return entries;
}

constexpr Alias aliases[] = {{"squared_loss", "mse"},
                             {"mean_squared_error", "mse"},
                             {"mean_absolute_error", "mae"},
                             {"mean_absolute_percentage_error", "mape"},
                             {"mean_squared_logarithmic_error", "msle"},
                             {"negativeloglikelihood", "mcxent"},
                             {"xent", "binary_xent"},
                             {"kl_divergence", "kld"},
                             {"reconstruction_crossentropy", "kld"}};

LossRule make_rule(const Entry& entry, const Settings& given) {
  LossRule rule = entry.rule;
  const Parameter& parameter = entry.parameter;
  const bool smooths = rule.is(TermFormula::cross_entropy) || rule.is(TermFormula::binary_entropy);
  Settings defaults{{"axis", -1}};
  if (parameter.name) defaults.emplace_back(parameter.name, parameter.value);
  if (smooths) defaults.emplace_back("label_smoothing", 0);

  rule.name = entry.name;
  rule.settings = merge_settings(rule.name, defaults, given);
  rule.axis = axis_setting(rule.name, rule.settings);
  if (rule.is(RowFormula::mixture)) {
    rule.parameter =
        whole_setting(rule.name, rule.settings, parameter.name, 0, std::numeric_limits<int>::max());
  } else if (parameter.name) {
    rule.parameter = setting_within(rule.name, rule.settings, parameter.name, 0, parameter.high);
  }
  if (smooths)
    rule.label_smoothing = setting_within(rule.name, rule.settings, "label_smoothing", 0, 1);
  return rule;
}

}  // namespace
}  // namespace detail

std::vector<std::string> loss_names() { return detail::names_in(detail::table()); }

Loss loss(std::string_view name, const Settings& settings) {
  static const std::vector<std::string> names = loss_names();
  const detail::Entry& entry =
      detail::table()[detail::look_up("loss", name, names, detail::aliases)];
  return Loss(std::make_shared<detail::LossRule>(make_rule(entry, settings)));
}

namespace losses {

Loss l2() { return loss("l2"); }
Loss mse() { return loss("mse"); }
Loss l1() { return loss("l1"); }
Loss mae() { return loss("mae"); }
Loss mape(double epsilon) { return loss("mape", {{"epsilon", epsilon}}); }
Loss msle() { return loss("msle"); }
Loss huber(double delta) { return loss("huber", {{"delta", delta}}); }
Loss mcxent(double label_smoothing) {
  return loss("mcxent", {{"label_smoothing", label_smoothing}});
}
Loss kld(double clip) { return loss("kld", {{"clip", clip}}); }
Loss poisson() { return loss("poisson"); }
Loss hinge() { return loss("hinge"); }
Loss squared_hinge() { return loss("squaredhinge"); }
Loss cosine_proximity() { return loss("cosineproximity"); }
Loss wasserstein() { return loss("wasserstein"); }
Loss multi_label() { return loss("multilabel"); }
Loss f_measure(double beta) { return loss("fmeasure", {{"beta", beta}}); }

Loss sparse_mcxent(double label_smoothing) {
  return loss("sparse_mcxent", {{"label_smoothing", label_smoothing}});
}

Loss binary_xent(double label_smoothing, double clip) {
  return loss("binary_xent", {{"label_smoothing", label_smoothing}, {"clip", clip}});
}

Loss mixture_density(Int components) {
  return loss("mixturedensity", {{"components", components.value}});
}

}  // namespace losses
}  // namespace nd::nn
