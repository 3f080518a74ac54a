#pragma once

#include <nd/core/scalar.h>

namespace nd {

/// What a dtype can hold: NumPy's `finfo` and `iinfo`.
struct Limits {
  Scalar lowest;           ///< The least finite value, held exactly.
  Scalar highest;          ///< The greatest finite value, held exactly.
  double epsilon;          ///< The gap between 1 and the next value; 0 for integers and bool.
  double smallest_normal;  ///< The least positive value of full precision; 1 for integers and bool.
};

/// The limits of `dtype`.
[[nodiscard]] ND_API Limits limits(DType dtype);

/// `limits(dtype).epsilon`.
[[nodiscard]] inline double epsilon(DType dtype) { return limits(dtype).epsilon; }

}  // namespace nd
