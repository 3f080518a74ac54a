// An updater's settings, groups, time and state view. Its steps are in step.cpp.

#include <nd/kernel/fail.h>

#include <algorithm>

#include "parts.h"

namespace nd::updaters {
namespace {

void check_fits_group(const Rule& rule, std::size_t setting) {
  if (setting == common::skip_nonfinite || setting == common::clip_global_norm) {
    fail("{}: {} concerns the whole step, so a group cannot have its own", rule.name,
         rule.knobs[setting].name);
  }
}

std::int64_t checked_time(std::string_view op, const char* what, std::int64_t value) {
  if (value < 0) fail("{}: the {} must be at least 0, not {}", op, what, value);
  return value;
}

}  // namespace

Updater Rule::make(const Settings& settings, const Schedule* learning_rate) const {
  auto parts = std::make_unique<Updater::Parts>();
  Profile& profile = parts->profiles.emplace_back(*this);
  profile.assign(settings);
  if (learning_rate != nullptr) profile.assign(common::learning_rate, *learning_rate);
  profile.check_consistent();
  return Updater(std::move(parts));
}

int Updater::Parts::state_blocks() const {
  int blocks = state.is_bound ? state.blocks : 0;
  for (const Profile& each : profiles) blocks = std::max(blocks, each.state_blocks());
  return blocks;
}

Profile& Updater::Parts::profile(std::size_t group) {
  if (group >= profiles.size()) {
    fail("{}: there is no group {}; {} have been added", name(), group, profiles.size() - 1);
  }
  return profiles[group];
}

Updater::Updater(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}
Updater::Updater(Updater&& other) noexcept = default;
Updater& Updater::operator=(Updater&& other) noexcept = default;
Updater::~Updater() = default;

const std::string& Updater::name() const { return parts_->name(); }

Settings Updater::settings(std::size_t group) const {
  Settings all;
  for (const Knob& knob : parts_->profile(group).rule().knobs) {
    all.emplace_back(knob.name, get(knob.name, group));
  }
  return all;
}

double Updater::get(std::string_view setting, std::size_t group) const {
  const Profile& profile = parts_->profile(group);
  const Profile* base = group == 0 ? nullptr : parts_->profiles.data();
  return profile.value_at(profile.rule().find(setting), base, iteration(), epoch());
}

void Updater::set(std::string_view setting, const Schedule& value, std::size_t group) {
  Profile& profile = parts_->profile(group);
  const std::size_t index = profile.rule().find(setting);
  if (group != 0) check_fits_group(profile.rule(), index);
  profile.assign(index, value);
  profile.changes[index] = value.is_fixed() ? std::optional(value(0)) : std::nullopt;
}

std::size_t Updater::add_group(const Group& group) {
  Profile profile(find_rule(group.updater.empty() ? name() : group.updater));
  if (group.names.empty() && group.positions.empty()) {
    fail("{}: a group needs names or positions", name());
  }
  for (const Setting& each : group.settings) {
    check_fits_group(profile.rule(), profile.rule().find(each.name));
  }
  for (const NormConstraint& each : group.constraints) check_constraint(name(), each);
  profile.assign(group.settings);
  profile.check_consistent();
  profile.constraints = group.constraints;
  parts_->profiles.push_back(std::move(profile));
  parts_->membership.add(group);
  return parts_->profiles.size() - 1;
}

void Updater::add_constraint(const NormConstraint& constraint) {
  check_constraint(name(), constraint);
  parts_->constraints.push_back(constraint);
}

std::int64_t Updater::iteration() const { return parts_->iteration; }

void Updater::set_iteration(std::int64_t iteration) {
  parts_->iteration = checked_time(name(), "iteration", iteration);
}

std::int64_t Updater::epoch() const { return parts_->epoch; }

void Updater::set_epoch(std::int64_t epoch) {
  parts_->epoch = checked_time(name(), "epoch", epoch);
}

std::int64_t Updater::skipped_steps() const { return parts_->skipped_steps; }

std::int64_t Updater::state_size(std::int64_t count, DType dtype) const {
  if (!is_floating(dtype)) {
    fail<DTypeError>("{}: parameters must be floating-point, not {}", name(), dtype);
  }
  const Layout layout{.count = element_count({count}), .has_masters = is_half_precision(dtype)};
  return layout.state_size(parts_->state_blocks());
}

void Updater::set_state_view(const NDArray& view) { parts_->state.adopt(name(), view); }

NDArray Updater::state_view() const {
  State& state = parts_->state;
  state.reorder({});
  state.is_shared = state.is_shared || state.is_bound;
  return state.array;
}

}  // namespace nd::updaters
