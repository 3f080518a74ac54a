#pragma once

#include "norms.h"
#include "overlap.h"
#include "rows.h"
#include "state.h"

namespace nd::updaters {

/// Which group each array of a step belongs to. Patterns are matched only when the names change.
class Membership {
 public:
  /// Adds the next group; the first is number 1.
  void add(const Group& group);
  /// The group of each item, 0 for none. Throws ValueError if a name or position matches no item.
  const std::vector<std::size_t>& of(std::string_view op, std::span<const Item> items);

 private:
  std::vector<Group> groups_;
  std::vector<std::string> names_;
  std::vector<std::size_t> members_;
  bool is_current_ = false;
};

/// Throws ValueError unless the bounds and the rate make sense.
void check_constraint(std::string_view op, const NormConstraint& constraint);
/// Throws unless `constraint` can act on `item`.
void check_constraint(std::string_view op, const NormConstraint& constraint, const Item& item);
/// Rescales the parameters of `item` that were stepped.
void constrain(const NormConstraint& constraint, const Item& item);

/// All that an Updater holds.
struct Updater::Parts {
  std::vector<Profile> profiles;  ///< The updater's own, then one for each group.
  Membership membership;
  std::vector<NormConstraint> constraints;  ///< Those for every array.
  State state;
  std::int64_t iteration = 0;
  std::int64_t epoch = 0;
  std::int64_t skipped_steps = 0;

  // The step in progress. These are members so that their memory serves every step.
  std::vector<Item> items;
  Layout layout;
  std::vector<Reordering> reorderings;
  Overlaps overlaps;
  Norms norms;
  Pieces pieces;
  PackedRows rows;

  [[nodiscard]] const std::string& name() const { return profiles.front().rule().name; }
  [[nodiscard]] int state_blocks() const;
  /// The profile of `group`. Throws ValueError if there is none.
  Profile& profile(std::size_t group);
  /// Checks `items`, and steps them with a state of `count` elements a block.
  StepReport run(std::int64_t count, bool subtracts);

 private:
  void assign_profiles(bool subtracts);
  void check_item(std::size_t position) const;
  void describe_layout(std::int64_t count);
  void follow_memory_order();
};

}  // namespace nd::updaters
