#pragma once

#include <gtest/gtest.h>
#include <nd/core/ndarray.h>

#include <cmath>
#include <string>
#include <vector>

namespace nd::test {

/// Holds if `a`, read in row-major order, is within `tolerance` of `wanted`. NaN matches only NaN.
inline testing::AssertionResult holds(const NDArray& a, const std::vector<double>& wanted,
                                      double tolerance = 0) {
  const std::vector<double> got = a.to_vector<double>();
  if (got.size() != wanted.size()) {
    return testing::AssertionFailure()
           << "shape " << a.shape() << " for " << wanted.size() << " values";
  }
  for (std::size_t i = 0; i < got.size(); ++i) {
    const bool both_nan = std::isnan(got[i]) && std::isnan(wanted[i]);
    if (!both_nan && got[i] != wanted[i] && !(std::abs(got[i] - wanted[i]) <= tolerance)) {
      return testing::AssertionFailure()
             << "element " << i << " is " << got[i] << ", not " << wanted[i];
    }
  }
  return testing::AssertionSuccess();
}

/// Holds if `a` has the shape of `wanted` and is within `tolerance` of it.
inline testing::AssertionResult matches(const NDArray& a, const NDArray& wanted,
                                        double tolerance = 0) {
  if (a.shape() != wanted.shape()) {
    return testing::AssertionFailure() << "shape " << a.shape() << ", not " << wanted.shape();
  }
  return holds(a, wanted.to_vector<double>(), tolerance);
}

/// Holds if `action` throws a `Kind` whose message contains `words`.
template <class Kind = Error, class Action>
testing::AssertionResult refuses(const Action& action, const std::string& words) {
  try {
    static_cast<void>(action());
  } catch (const Kind& error) {
    if (std::string(error.what()).find(words) != std::string::npos)
      return testing::AssertionSuccess();
    return testing::AssertionFailure() << "'" << error.what() << "' lacks '" << words << "'";
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace nd::test
