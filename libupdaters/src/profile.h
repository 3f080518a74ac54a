#pragma once

#include <optional>

#include "rule.h"

namespace nd::updaters {

/// A rule with its settings: those of an updater, or of one of its groups.
class Profile {
 public:
  /// The rule's defaults. A group's profile follows `refresh`'s base in all that is not assigned.
  explicit Profile(const Rule& rule);

  [[nodiscard]] const Rule& rule() const { return *rule_; }
  /// A setting, as of the last `refresh`.
  [[nodiscard]] double operator[](std::size_t setting) const { return values_[setting]; }
  /// The rule's own settings, as of the last `refresh`.
  [[nodiscard]] const double* own_settings() const { return values_.data() + common::count; }
  [[nodiscard]] double learning_rate() const {
    return values_[common::learning_rate] * values_[common::learning_rate_scale];
  }

  /// Gives a setting a number or a schedule. Throws ValueError for a number out of range.
  void assign(std::size_t setting, const Schedule& value);
  /// Assigns each of `settings`. Throws ValueError for a name that is unknown or given twice.
  void assign(const Settings& settings);
  /// The value of a setting at that time. `base` is null for the updater's own profile.
  [[nodiscard]] double value_at(std::size_t setting, const Profile* base, std::int64_t iteration,
                                std::int64_t epoch) const;

  /// Works out the settings and the members below for one step. `base` has been refreshed already.
  /// Throws ValueError if a schedule leaves its setting's range.
  void refresh(const Profile* base, std::int64_t iteration, std::int64_t epoch);
  /// Throws ValueError if the settings contradict each other.
  void check_consistent() const;

  /// The blocks of state that the settings call for.
  [[nodiscard]] int state_blocks() const;

  Coefficients coefficients;
  Before before;
  After after;
  bool needs_norms = false;
  std::vector<NormConstraint> constraints;
  /// By setting, the number that `Updater::set` last gave it. Checkpoints carry these.
  std::vector<std::optional<double>> changes;

 private:
  void check(std::size_t setting, double value) const;
  [[nodiscard]] bool inherits(std::size_t setting, const Profile* base) const;

  const Rule* rule_;
  std::vector<double> values_;
  std::vector<bool> is_assigned_;
  std::vector<std::pair<std::size_t, Schedule>> schedules_;
};

}  // namespace nd::updaters
