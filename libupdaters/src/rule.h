#pragma once

#include <nd/updaters/c_api.h>
#include <nd/updaters/updater.h>

#include <string>
#include <vector>

#include "kernels.h"

namespace nd::updaters {

/// The settings that every updater has, by position. A rule's own follow them.
namespace common {
enum : std::uint8_t {
  learning_rate,
  weight_decay,
  skip_nonfinite,
  gradient_scale,
  normalize,
  clip_norm,
  clip_global_norm,
  clip_value,
  l1,
  l2,
  learning_rate_scale,
  decoupled_decay,
  min_value,
  max_value,
  count
};
}  // namespace common

/// The values that a setting may take, both ends included.
struct Interval {
  double low;
  double high;
  std::string text;  ///< Completes "must be ...".
  bool is_whole = false;
};

/// A setting's name, default and range.
struct Knob {
  std::string name;
  double value;
  Interval range;
};

/// The settings that every updater has, in the order of `common`.
std::vector<Knob> common_knobs(double learning_rate, double weight_decay,
                               const Stages& stages = {});

/// What a rule's coefficients depend on.
struct Moment {
  double learning_rate;
  const double* settings;  ///< The rule's own.
  double step;             ///< The iteration, counted from 1.
};

/// One kind of updater. An update is the compiled formula, followed by `callback` if there is one.
struct Rule {
  std::string name;
  std::vector<Knob> knobs;  ///< The common ones, then the rule's own.
  int state_blocks = 0;
  Coefficients (*coefficients)(const Moment&) = [](const Moment&) { return Coefficients{}; };
  bool decouples_decay = false;
  bool is_stateless_at_zero = false;  ///< It needs no state while its first own setting is 0.
  const char* (*callback)(const nd_rule_call*) = nullptr;
  bool needs_whole_arrays = false;
  int least_rank = 0;

  /// The position of a setting among `knobs`. Throws ValueError if there is none.
  [[nodiscard]] std::size_t find(std::string_view setting) const;

  /// A new updater with these settings, and with `learning_rate` if that is given.
  [[nodiscard]] Updater make(const Settings& settings, const Schedule* learning_rate = {}) const;
};

/// The rules that the registry starts with.
std::vector<Rule> builtin_rules();

/// Muon's callback: replaces the momentum in `call->update` by its scaled orthogonal factor.
const char* orthogonalize(const nd_rule_call* call);

/// The registered rule of this name, which lasts for ever. Throws ValueError if there is none.
const Rule& find_rule(std::string_view name);

/// The `index`-th registered rule, or null.
const Rule* rule_at(std::size_t index);

/// Registers all of `rules` or, throwing BackendError that names `source`, none.
void add_rules(std::string_view source, std::vector<Rule> rules);

}  // namespace nd::updaters
