#include "profile.h"

#include <nd/kernel/fail.h>

#include <cmath>

namespace nd::updaters {

Profile::Profile(const Rule& rule)
    : changes(rule.knobs.size()), rule_(&rule), is_assigned_(rule.knobs.size()) {
  for (const Knob& knob : rule.knobs) values_.push_back(knob.value);
}

void Profile::check(std::size_t setting, double value) const {
  const Knob& knob = rule_->knobs[setting];
  const Interval& range = knob.range;
  if (!(value >= range.low && value <= range.high) ||
      (range.is_whole && value != std::floor(value))) {
    fail("{}: {} must be {}, not {}", rule_->name, knob.name, range.text, value);
  }
}

void Profile::assign(std::size_t setting, const Schedule& value) {
  if (value.is_fixed()) {
    check(setting, value(0));
    values_[setting] = value(0);
  }
  std::erase_if(schedules_, [&](const auto& entry) { return entry.first == setting; });
  if (!value.is_fixed()) schedules_.emplace_back(setting, value);
  is_assigned_[setting] = true;
}

void Profile::assign(const Settings& settings) {
  for (const auto& [name, value] : settings) {
    const std::size_t setting = rule_->find(name);
    if (is_assigned_[setting]) fail("{}: the setting {} is given twice", rule_->name, name);
    assign(setting, value);
  }
}

bool Profile::inherits(std::size_t setting, const Profile* base) const {
  return base != nullptr && !is_assigned_[setting] &&
         (setting < common::count || base->rule_ == rule_);
}

double Profile::value_at(std::size_t setting, const Profile* base, std::int64_t iteration,
                         std::int64_t epoch) const {
  if (inherits(setting, base)) return base->value_at(setting, nullptr, iteration, epoch);
  for (const auto& [scheduled, schedule] : schedules_) {
    if (scheduled == setting) return schedule(iteration, epoch);
  }
  return values_[setting];
}

void Profile::check_consistent() const {
  if (values_[common::min_value] > values_[common::max_value]) {
    fail("{}: min_value {} must not be above max_value {}", rule_->name, values_[common::min_value],
         values_[common::max_value]);
  }
}

void Profile::refresh(const Profile* base, std::int64_t iteration, std::int64_t epoch) {
  for (std::size_t setting = 0; base != nullptr && setting < values_.size(); ++setting) {
    if (inherits(setting, base)) values_[setting] = base->values_[setting];
  }
  for (const auto& [setting, schedule] : schedules_) {
    const double value = schedule(iteration, epoch);
    check(setting, value);
    values_[setting] = value;
  }
  check_consistent();

  const std::vector<double>& v = values_;
  const double decoupled = rule_->decouples_decay ? v[common::weight_decay] : 0;
  const double coupled = rule_->decouples_decay ? 0 : v[common::weight_decay];
  coefficients =
      rule_->coefficients({learning_rate(), own_settings(), static_cast<double>(iteration) + 1});
  before = {.scale = v[common::gradient_scale],
            .clip = v[common::clip_value],
            .l1 = v[common::l1],
            .l2 = v[common::l2] + coupled};
  before.is_active = before.scale != 1 || before.clip < unbounded || before.l1 + before.l2 > 0;
  after = {.decay = learning_rate() * (v[common::decoupled_decay] + decoupled),
           .low = v[common::min_value],
           .high = v[common::max_value]};
  after.is_bounded = after.low > -unbounded || after.high < unbounded;
  needs_norms = v[common::skip_nonfinite] != 0 || v[common::normalize] != 0 ||
                v[common::clip_norm] < unbounded || v[common::clip_global_norm] < unbounded;
}

int Profile::state_blocks() const {
  if (!rule_->is_stateless_at_zero || values_[common::count] != 0) return rule_->state_blocks;
  for (const auto& entry : schedules_) {
    if (entry.first == common::count) return rule_->state_blocks;
  }
  return 0;
}

}  // namespace nd::updaters
