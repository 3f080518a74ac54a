// An updater's state as named arrays:
//
//   version    the format's
//   updater    the names of the updater and of its groups' updaters, as bytes
//   iteration, epoch, skipped_steps
//   state      the flat array
//   layout     what it was made for: elements in a block, blocks, master weights or not, and
//              Layout::arrays. Empty before the first step.
//   setting.GROUP.NAME   each number that was given to `set`

#include <nd/kernel/fail.h>
#include <nd/kernel/saved.h>
#include <nd/ops/create.h>

#include "parts.h"

namespace nd::updaters {
namespace {

constexpr std::int64_t format_version = 1;
constexpr std::ptrdiff_t layout_header = 3;

std::string rule_names(const std::vector<Profile>& profiles) {
  std::string names;
  for (const Profile& profile : profiles) names += (names.empty() ? "" : "+") + profile.rule().name;
  return names;
}

std::string setting_key(std::size_t group, const Knob& knob) {
  return "setting." + std::to_string(group) + "." + knob.name;
}

NDArray entry(const ArrayMap& saved, const char* key) {
  return kernel::saved_array("load_state", saved, key);
}

std::int64_t count_entry(const ArrayMap& saved, const char* key) {
  const NDArray value = entry(saved, key);
  if (value.size() != 1 || !is_integer(value.dtype()) || value.item<std::int64_t>() < 0) {
    fail("load_state: the entry '{}' must be one integer that is at least 0", key);
  }
  return value.item<std::int64_t>();
}

NDArray describe(const State& state) {
  if (!state.is_bound) return empty({0}, i64);
  std::vector<std::int64_t> numbers = state.layout.arrays;
  numbers.insert(numbers.begin(), {state.layout.count, state.blocks, state.layout.has_masters});
  return array(numbers);
}

// The result's array is still the caller's.
State read_state(const ArrayMap& saved) {
  State state{.array = entry(saved, "state").ravel()};
  const DType dtype = state.array.dtype();
  if (dtype != compute_dtype(dtype))
    fail("load_state: the state must be f32 or f64, not {}", dtype);
  const std::vector<std::int64_t> numbers = entry(saved, "layout").to_vector<std::int64_t>();
  if (numbers.empty()) return state;

  const bool is_sound = std::ssize(numbers) >= layout_header && numbers.size() % 2 == 1 &&
                        numbers[0] > 0 && numbers[0] <= state.array.size() && numbers[1] >= 0 &&
                        numbers[1] <= max_state_blocks;
  if (is_sound) {
    state.layout = {
        numbers[0], dtype, numbers[2] != 0, {numbers.begin() + layout_header, numbers.end()}};
    state.blocks = static_cast<int>(numbers[1]);
    state.is_bound = true;
  }
  if (!is_sound || state.layout.state_size(state.blocks) != state.array.size()) {
    fail("load_state: the entry 'layout' does not describe a state of {} elements",
         state.array.size());
  }
  return state;
}

}  // namespace

ArrayMap Updater::state() const {
  const std::string names = rule_names(parts_->profiles);
  ArrayMap saved{{"version", scalar(format_version)},
                 {"updater", array(std::vector<std::uint8_t>(names.begin(), names.end()))},
                 {"iteration", scalar(iteration())},
                 {"epoch", scalar(epoch())},
                 {"skipped_steps", scalar(skipped_steps())},
                 {"state", parts_->state.row_major().dup()},
                 {"layout", describe(parts_->state)}};
  for (std::size_t group = 0; group < parts_->profiles.size(); ++group) {
    const Profile& profile = parts_->profiles[group];
    for (std::size_t k = 0; k < profile.changes.size(); ++k) {
      if (!profile.changes[k]) continue;
      saved.emplace(setting_key(group, profile.rule().knobs[k]), scalar(*profile.changes[k]));
    }
  }
  return saved;
}

void Updater::load_state(const ArrayMap& saved) {
  if (const std::int64_t version = count_entry(saved, "version"); version != format_version) {
    fail("load_state: the updater's state has format version {}, and this build reads {}", version,
         format_version);
  }
  const std::vector<std::uint8_t> bytes = entry(saved, "updater").to_vector<std::uint8_t>();
  const std::string names(bytes.begin(), bytes.end());
  if (names != rule_names(parts_->profiles)) {
    fail("load_state: the state is that of {}, not of {}", names, rule_names(parts_->profiles));
  }
  const std::int64_t saved_iteration = count_entry(saved, "iteration");
  const std::int64_t saved_epoch = count_entry(saved, "epoch");
  const std::int64_t saved_skips = count_entry(saved, "skipped_steps");

  std::vector<Profile> profiles = parts_->profiles;
  for (std::size_t group = 0; group < profiles.size(); ++group) {
    Profile& profile = profiles[group];
    for (std::size_t k = 0; k < profile.changes.size(); ++k) {
      const auto found = saved.find(setting_key(group, profile.rule().knobs[k]));
      if (found == saved.end()) continue;
      profile.changes[k] = found->second.item<double>();
      profile.assign(k, *profile.changes[k]);
    }
  }

  State loaded = read_state(saved);
  if (parts_->state.is_bound) loaded.check_layout("load_state", parts_->state.layout);
  State& own = parts_->state;
  // A state saved before the first step is empty, and stands for zeros.
  const bool is_fresh = loaded.array.size() == 0;
  // A caller's view must go on showing the state.
  if (own.is_given || (own.is_shared && (is_fresh || loaded.blocks == own.blocks))) {
    if (!is_fresh) check_state("load_state", loaded.array, own.array.size(), own.array.dtype());
    if (is_fresh && !own.is_given) loaded = own;
    loaded.array = own.array.assign(is_fresh ? Operand(0) : Operand(loaded.array));
    loaded.is_given = own.is_given;
    loaded.is_shared = true;
  } else {
    loaded.array = loaded.array.dup();
  }
  parts_->state = std::move(loaded);
  parts_->profiles = std::move(profiles);
  parts_->iteration = saved_iteration;
  parts_->epoch = saved_epoch;
  parts_->skipped_steps = saved_skips;
}

}  // namespace nd::updaters
