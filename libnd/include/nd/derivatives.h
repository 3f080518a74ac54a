#pragma once

#include <nd/core/function_ref.h>
#include <nd/core/ndarray.h>

#include <string>

// Finite differences, and derivatives by them. `f` is called with copies of `x`, which must be f32
// or f64 and finite, and is never changed.

namespace nd {

/// Each element less the one before it along `axis`, taken `order` times, so that the axis is that
/// much shorter. For bool, whether they differ. Order 0 returns `a` itself.
[[nodiscard]] ND_API NDArray diff(const NDArray& a, Int order = 1, Int axis = -1);

/// A difference formula.
enum class Difference : std::uint8_t {
  forward,  ///< One call for each element. The error is of the order of the step.
  central   ///< Two calls for each element. The error is of the order of the step squared.
};

/// Options of a numerical derivative.
struct DifferenceOptions {
  Difference method = Difference::central;
  /// An element's step is this times `max(1, abs(x))`. 0 stands for the root of epsilon that suits
  /// the method, in the coarser of the dtypes of `x` and `f(x)`.
  double relative_step = 0;
  /// Bounds that broadcast to `x`; by default there are none. `f` is never called outside them:
  /// near one, the step turns round or shrinks, and a central difference becomes one-sided.
  NDArray lower = {};
  NDArray upper = {};
};

/// The derivative of a number with respect to each element of `x`, in the shape and dtype of `x`.
[[nodiscard]] ND_API NDArray numerical_gradient(FunctionRef<double(const NDArray&)> f,
                                                const NDArray& x,
                                                const DifferenceOptions& options = {});
/// The same for an `f` that returns an array of one element.
[[nodiscard]] ND_API NDArray numerical_gradient(FunctionRef<NDArray(const NDArray&)> f,
                                                const NDArray& x,
                                                const DifferenceOptions& options = {});

/// The derivative of each element of `f(x)` with respect to each element of `x`. It has the axes
/// of `f(x)` and then those of `x`, and the dtype of `x`.
[[nodiscard]] ND_API NDArray numerical_jacobian(FunctionRef<NDArray(const NDArray&)> f,
                                                const NDArray& x,
                                                const DifferenceOptions& options = {});

/// Options of `check_gradient`. An element fails if it is outside both tolerances, or not finite.
struct GradientCheckOptions {
  double relative_tolerance = 1e-5;  ///< On `abs(a - b) / (abs(a) + abs(b))`.
  double absolute_tolerance = 1e-6;  ///< On `abs(a - b)`.
  DifferenceOptions differences = {};
};

/// The verdict of `check_gradient`. It converts to true if no element failed.
struct GradientCheck {
  std::int64_t failures = 0;  ///< How many elements failed.
  double max_error = 0;       ///< The largest `abs(a - b)`; infinite if a value is not finite.
  Position worst;             ///< Where the worst failure is, if there is one.
  NDArray numerical;          ///< The numerical gradient.
  std::string message;        ///< The verdict in words, with the worst failure's values.

  explicit operator bool() const { return failures == 0; }
};

/// Compares `gradient`, which claims to be that of `f` at `x`, with the numerical one. Throws
/// DTypeError unless `x` is f64: in f32, rounding would hide real faults.
[[nodiscard]] ND_API GradientCheck check_gradient(FunctionRef<double(const NDArray&)> f,
                                                  const NDArray& x, const NDArray& gradient,
                                                  const GradientCheckOptions& options = {});
/// The same for an `f` that returns an array of one element.
[[nodiscard]] ND_API GradientCheck check_gradient(FunctionRef<NDArray(const NDArray&)> f,
                                                  const NDArray& x, const NDArray& gradient,
                                                  const GradientCheckOptions& options = {});

}  // namespace nd
