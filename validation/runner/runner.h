#pragma once

#include "validation/table.h"

namespace nd::validation {

/// How hard to look.
struct Options {
  std::uint64_t seed = 1;
  bool full = false;
  /// Full depth sweeps one f32 bit pattern in this many.
  std::uint32_t sweep_step = 1021;
  /// Called before each trial, as a sign of life.
  std::function<void()> on_trial = [] {};
};

/// What running a row found.
struct Outcome {
  std::int64_t trials = 0;
  std::int64_t compared = 0;  ///< Values.
  double worst_ulp = 0;
  std::optional<double> sweep_ulp;  ///< The worst error over the f32 range, if it was swept.
  std::string failure;              ///< Empty if the row passed.
};

/// Crosses `row` with its dtypes, the layouts, lengths, SIMD targets and thread counts, and stops
/// at the first failure. The trials depend only on the options and the row's name.
[[nodiscard]] Outcome run(const Case& row, const Options& options = {});

/// True if `pattern`, with shell wildcards, matches the row's family, its name, the name before
/// the dot, or its path.
[[nodiscard]] bool matches(const Table::Row& row, const std::string& pattern);

}  // namespace nd::validation
