#pragma once

#include <cmath>

namespace nd::reduce {

/// The value `weight` of the way from `low` to `high`, which may be huge or infinite.
inline double interpolate(double low, double high, double weight) {
  if (weight == 0 || low == high) return low;
  const double gap = high - low;
  if (!std::isfinite(gap)) return low * (1 - weight) + high * weight;
  // Working from the nearer end keeps the result between the two.
  return weight < 0.5 ? low + gap * weight : high - gap * (1 - weight);
}

}  // namespace nd::reduce
