#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

// Totals by probability, which stepped ROC curves and calibration keep.

namespace nd::nn::tabular {

inline constexpr std::int64_t most_bins = 1 << 24;

inline void add_to(std::vector<double>& totals, const std::vector<double>& more) {
  for (std::size_t i = 0; i < totals.size(); ++i) totals[i] += more[i];
}

/// The greatest k for which `k / steps` is at most `probability`, however their product rounds.
inline std::size_t step_of(double probability, std::int64_t steps) {
  const auto scale = static_cast<double>(steps);
  const auto nearest = static_cast<std::size_t>(std::lrint(probability * scale));
  return static_cast<double>(nearest) / scale > probability ? nearest - 1 : nearest;
}

}  // namespace nd::nn::tabular
