#include "validation/runner/runner.h"

#include <fmt/format.h>
#include <fnmatch.h>
#include <nd/runtime/simd.h>
#include <nd/runtime/threads.h>

#include <algorithm>
#include <cmath>

#include "validation/runner/state.h"

namespace nd::validation {
namespace {

constexpr std::array layout_names{"C",         "F",       "transposed", "permuted",
                                  "block",     "stepped", "reversed",   "broadcast",
                                  "unit axes", "rank 0",  "empty",      "overlap"};
constexpr int layout_count = layout_names.size();
/// Large trials use the layouts up to broadcast, which leave the shape alone.
constexpr int large_layout_count = static_cast<int>(Layout::broadcast) + 1;

constexpr double quick_trials_per_target = 72;
constexpr double full_trials_per_target = 2400;

/// Puts the SIMD target and the thread count back as they were.
class RestoreSettings {
 public:
  RestoreSettings() = default;
  RestoreSettings(const RestoreSettings&) = delete;
  RestoreSettings& operator=(const RestoreSettings&) = delete;
  ~RestoreSettings() {
    set_simd_target(target_);
    set_num_threads(threads_);
  }

 private:
  std::string target_ = simd_target();
  int threads_ = num_threads();
};

using Body = FunctionRef<void(Trial&)>;

/// Returns what went wrong, or nothing.
std::string attempt(Body body, Trial::State& state) {
  try {
    Trial trial(state);
    body(trial);
    state.check_untouched();
    return {};
  } catch (const Mismatch& mismatch) {
    return mismatch.what();
  } catch (const std::exception& error) {
    return fmt::format("an exception was thrown: {}", error.what());
  }
}

/// The trials of one row.
class Campaign {
 public:
  Campaign(const Case& row, const Options& options)
      : row_(row), options_(options), random_(options.seed) {
    for (const char letter : row.name) random_ = Generator(random_.bits() + letter);
    for (const DType dtype : all_dtypes) {
      if (row.dtypes.has(dtype)) dtypes_.push_back(dtype);
    }
  }

  Outcome run() {
    for (const std::string& target : simd_targets()) {
      set_simd_target(target);
      run_small();
      run_large();
    }
    if (options_.full && row_.sweep) sweep();
    if (outcome_.failure.empty() && outcome_.compared == 0) {
      outcome_.failure = "the row compared no value with a reference";
    }
    return outcome_;
  }

 private:
  void run_small() {
    const double wanted = options_.full ? full_trials_per_target : quick_trials_per_target;
    const auto rounds = std::lround(wanted * row_.effort / (layout_count * double(dtypes_.size())));
    for (const DType dtype : dtypes_) {
      // These two have kernels of their own, which most other dtypes are staged through.
      const long least = wide_floats.has(dtype) && row_.effort >= 1 ? 2 : 1;
      for (long turn = 0; turn < std::max(rounds, least) * layout_count; ++turn) {
        const auto layout = static_cast<Layout>(turn % layout_count);
        if (layout == Layout::empty && !row_.takes_empty) continue;
        try_plan({.dtype = dtype, .layout = layout}, random_.below(2) == 0 ? 1 : several_,
                 row_.run);
      }
    }
  }

  void run_large() {
    if (!options_.full) {
      const DType any = dtypes_[random_.below(std::ssize(dtypes_))];
      const DType dtype = row_.dtypes.has(f32) && random_.below(2) == 0 ? f32 : any;
      const auto layout = static_cast<Layout>(random_.below(large_layout_count));
      try_plan({.dtype = dtype, .layout = layout, .is_large = true}, several_, row_.run);
      return;
    }
    for (const DType dtype : dtypes_) {
      for (int turn = 0; turn <= large_layout_count; ++turn) {
        const Layout layout = turn < large_layout_count ? Layout(turn) : Layout::overlap;
        const int threads = random_.below(4) == 0 ? 1 : several_;
        try_plan({.dtype = dtype, .layout = layout, .is_large = true}, threads, row_.run);
      }
    }
  }

  /// Feeds the op evenly spaced f32 bit patterns, on every target.
  void sweep() {
    constexpr std::uint64_t pattern_count = std::uint64_t{1} << 32U;
    const double worst_before = std::exchange(outcome_.worst_ulp, 0);
    std::uint64_t pattern = random_.below(options_.sweep_step);
    while (pattern < pattern_count && outcome_.failure.empty()) {
      Tensor values;
      for (; pattern < pattern_count && values.size() < 1 << 14; pattern += options_.sweep_step) {
        values.values.push_back(std::bit_cast<float>(static_cast<std::uint32_t>(pattern)));
      }
      values.shape = {values.size()};
      for (const std::string& target : simd_targets()) {
        set_simd_target(target);
        try_plan({}, 1, [&](Trial& trial) { row_.sweep(trial, values); });
      }
    }
    outcome_.sweep_ulp = outcome_.worst_ulp;
    outcome_.worst_ulp = std::max(outcome_.worst_ulp, worst_before);
  }

  void try_plan(Plan plan, int threads, Body body) {
    if (!outcome_.failure.empty()) return;
    options_.on_trial();
    set_num_threads(threads);
    plan.wants_special = random_.below(3) == 0;
    plan.seed = random_.bits();
    Trial::State state(plan);
    const std::string verdict = attempt(body, state);
    ++outcome_.trials;
    outcome_.compared += state.compared;
    outcome_.worst_ulp = std::max(outcome_.worst_ulp, state.worst_ulp);
    if (verdict.empty()) return;

    plan.on_dense_copies = true;
    Trial::State dense(plan);
    const std::string dense_verdict = attempt(body, dense);
    outcome_.failure = fmt::format(
        "{}\ntrial {}: {}, {} layout, {}, {} thread{}\n{}on dense copies: {}", verdict,
        outcome_.trials, dtype_name(plan.dtype), layout_names[static_cast<int>(plan.layout)],
        simd_target(), threads, threads == 1 ? "" : "s", state.describe(),
        dense_verdict.empty()      ? "right"
        : dense_verdict == verdict ? "wrong in the same way"
                                   : dense_verdict);
  }

  const Case& row_;
  const Options& options_;
  Generator random_;
  std::vector<DType> dtypes_;
  int several_ = std::max(2, num_threads());
  Outcome outcome_;
};

}  // namespace

Outcome run(const Case& row, const Options& options) {
  if (row.dtypes.bits == 0) return {.failure = "the row has no dtype"};
  const RestoreSettings restore;
  return Campaign(row, options).run();
}

bool matches(const Table::Row& row, const std::string& pattern) {
  const std::string& name = row.test.name;
  const std::array spellings{row.family, name, name.substr(0, name.find('.')), row.path()};
  return std::ranges::any_of(spellings, [&](const std::string& spelling) {
    return fnmatch(pattern.c_str(), spelling.c_str(), 0) == 0;
  });
}

}  // namespace nd::validation
