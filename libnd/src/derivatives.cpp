#include <fmt/format.h>
#include <nd/derivatives.h>
#include <nd/kernel/arrays.h>
#include <nd/kernel/fail.h>
#include <nd/ops/access.h>
#include <nd/ops/arithmetic.h>
#include <nd/ops/create.h>
#include <nd/ops/limits.h>

#include <algorithm>
#include <cmath>

namespace nd {
namespace {

using Function = FunctionRef<NDArray(const NDArray&)>;

/// Differences of `f` around `x`, one element of `x` at a time.
class Differences {
 public:
  Differences(std::string_view op, Function f, const NDArray& x, const DifferenceOptions& options)
      : op_(op),
        f_(f),
        x_(x.dup(Order::c)),
        values_(x.to_vector<double>()),
        lower_(bounds(options.lower, -HUGE_VAL)),
        upper_(bounds(options.upper, HUGE_VAL)),
        is_central_(options.method == Difference::central),
        relative_step_(options.relative_step) {
    check();
    const NDArray result = f_(x_.dup());
    at_x_ = result.astype(f64);
    // A step that suits f64 would be lost in the rounding of an f32 result.
    const double noise = std::max(epsilon(x.dtype()), epsilon(result.dtype()));
    if (relative_step_ == 0) relative_step_ = is_central_ ? std::cbrt(noise) : std::sqrt(noise);
  }

  [[nodiscard]] const Shape& result_shape() const { return at_x_.shape(); }

  /// The f64 derivatives, with the axes of `f(x)` and then those of `x`.
  [[nodiscard]] NDArray jacobian() const {
    Shape shape = result_shape();
    shape.push_back(x_.size());
    const NDArray columns(shape, f64);
    for (std::size_t i = 0; i < values_.size(); ++i) columns.slice(-1, i).assign(derivative(i));
    shape.erase(shape.rank() - 1);
    for (const std::int64_t extent : x_.shape()) shape.push_back(extent);
    return columns.reshape(shape);
  }

 private:
  [[nodiscard]] std::vector<double> bounds(const NDArray& given, double fallback) const {
    const NDArray bound = given.defined() ? given : scalar(fallback);
    return kernel::view(bound, x_.shape(), kernel::broadcast_strides(op_, bound, x_.shape()))
        .to_vector<double>();
  }

  void check() const {
    if (x_.dtype() != f32 && x_.dtype() != f64) {
      fail<DTypeError>("{}: x must be f32 or f64, not {}", op_, x_.dtype());
    }
    if (!(relative_step_ >= 0) || std::isinf(relative_step_)) {
      fail("{}: relative_step must be finite and not negative, but is {}", op_, relative_step_);
    }
    for (std::size_t i = 0; i < values_.size(); ++i) {
      if (!(std::isfinite(values_[i]) && lower_[i] <= values_[i] && values_[i] <= upper_[i])) {
        fail("{}: element {} of x is {}, but must be finite and lie in [{}, {}]", op_, i,
             values_[i], lower_[i], upper_[i]);
      }
    }
  }

  /// The nearest value to `step` from element `i` that the dtype holds and the bounds allow.
  [[nodiscard]] double moved(std::size_t i, double step) const {
    const double value = std::clamp(values_[i] + step, lower_[i], upper_[i]);
    if (x_.dtype() == f64) return value;
    const float narrow = Scalar(value).as<float>();
    const bool is_inside = lower_[i] <= narrow && narrow <= upper_[i];
    return is_inside ? narrow : std::nextafter(narrow, static_cast<float>(values_[i]));
  }

  /// `f(x)` with element `i` at `value`. It gets its own copy, so it may keep or change it.
  [[nodiscard]] NDArray evaluate(std::size_t i, double value) const {
    const NDArray point = x_.dup();
    point.ravel().set({i}, value);
    NDArray result = f_(point).astype(f64);
    if (result.shape() != result_shape()) {
      fail<ShapeError>("{}: f must keep one shape, but gave {} and then {}", op_, result_shape(),
                       result.shape());
    }
    return result;
  }

  // Divisors are the steps that were really taken, after rounding and bounds.
  [[nodiscard]] NDArray derivative(std::size_t i) const {
    const double x = values_[i];
    const double step = relative_step_ * std::max(1.0, std::abs(x));
    const double room_above = upper_[i] - x;
    const double room_below = x - lower_[i];
    if (is_central_ && std::min(room_above, room_below) >= step) {
      const double above = moved(i, step);
      const double below = moved(i, -step);
      if (above != below) return (evaluate(i, above) - evaluate(i, below)) / (above - below);
    }
    const double reach = is_central_ ? 2 * step : step;
    const bool fits_both_ways = std::min(room_above, room_below) >= reach;
    const bool goes_up = fits_both_ways ? x >= 0 : room_above >= room_below;
    const double far = moved(i, goes_up ? reach : -reach);
    if (far == x) {
      fail("{}: element {} of x, {}, cannot move by a step of {} within [{}, {}]", op_, i, x, step,
           lower_[i], upper_[i]);
    }
    NDArray far_slope = (evaluate(i, far) - at_x_) / (far - x);
    const double near = moved(i, (far - x) / 2);
    if (!is_central_ || near == x || near == far) return far_slope;
    // Extrapolating two slopes to a step of 0 keeps the second order of a central difference.
    const NDArray near_slope = (evaluate(i, near) - at_x_) / (near - x);
    return near_slope + (near_slope - far_slope) * ((near - x) / (far - near));
  }

  std::string_view op_;
  Function f_;
  NDArray x_;
  std::vector<double> values_;
  std::vector<double> lower_;
  std::vector<double> upper_;
  bool is_central_;
  double relative_step_;
  NDArray at_x_;
};

NDArray gradient_of(std::string_view op, Function f, const NDArray& x,
                    const DifferenceOptions& options) {
  const Differences differences(op, f, x, options);
  if (element_count(differences.result_shape()) != 1) {
    fail<ShapeError>("{}: f must give one number, not shape {}; see numerical_jacobian", op,
                     differences.result_shape());
  }
  return differences.jacobian().reshape(x.shape()).as(x.dtype());
}

}  // namespace

NDArray diff(const NDArray& a, Int order, Int axis) {
  const int place = normalize_axis("diff", axis, a.shape());
  if (order.value < 0) fail("diff: the order must not be negative, but is {}", order.value);
  if (order.value >= a.shape()[place]) return a.slice(place, range(0, 0)).dup();
  NDArray result = a;
  for (std::int64_t done = 0; done < order.value; ++done) {
    const NDArray later = result.slice(place, range(1, none));
    const NDArray earlier = result.slice(place, range(0, -1));
    result = a.dtype() == boolean ? later ^ earlier : later - earlier;
  }
  return result;
}

NDArray numerical_gradient(Function f, const NDArray& x, const DifferenceOptions& options) {
  return gradient_of("numerical_gradient", f, x, options);
}

NDArray numerical_gradient(FunctionRef<double(const NDArray&)> f, const NDArray& x,
                           const DifferenceOptions& options) {
  return numerical_gradient([&](const NDArray& point) { return scalar(f(point)); }, x, options);
}

NDArray numerical_jacobian(Function f, const NDArray& x, const DifferenceOptions& options) {
  return Differences("numerical_jacobian", f, x, options).jacobian().as(x.dtype());
}

GradientCheck check_gradient(Function f, const NDArray& x, const NDArray& gradient,
                             const GradientCheckOptions& options) {
  if (x.dtype() != f64) fail<DTypeError>("check_gradient: x must be f64, not {}", x.dtype());
  if (gradient.shape() != x.shape()) {
    fail<ShapeError>("check_gradient: the gradient's shape {} must be that of x, {}",
                     gradient.shape(), x.shape());
  }
  const NDArray claims = gradient.astype(f64);  // A copy, since `f` may write to the original.
  GradientCheck check{.numerical = gradient_of("check_gradient", f, x, options.differences)};
  double worst_error = -1;
  for (const Position& position : positions(x.shape())) {
    const auto claimed = claims.at<double>(position);
    const auto found = check.numerical.at<double>(position);
    const bool is_finite = std::isfinite(claimed) && std::isfinite(found);
    const double error = is_finite ? std::abs(claimed - found) : HUGE_VAL;
    check.max_error = std::max(check.max_error, error);
    const double allowed =
        std::max(options.absolute_tolerance,
                 options.relative_tolerance * (std::abs(claimed) + std::abs(found)));
    if (is_finite && error <= allowed) continue;
    ++check.failures;
    if (error <= worst_error) continue;
    worst_error = error;
    check.worst = position;
    check.message = fmt::format("; the worst, at {}, is {} where differences give {}", position,
                                claimed, found);
  }
  check.message.insert(
      0, fmt::format("{} of {} elements of the gradient are wrong", check.failures, x.size()));
  return check;
}

GradientCheck check_gradient(FunctionRef<double(const NDArray&)> f, const NDArray& x,
                             const NDArray& gradient, const GradientCheckOptions& options) {
  return check_gradient([&](const NDArray& point) { return scalar(f(point)); }, x, gradient,
                        options);
}

}  // namespace nd
