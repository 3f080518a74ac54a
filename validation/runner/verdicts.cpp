// How a trial compares a result with its reference.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "validation/runner/state.h"

namespace nd::validation {
namespace {

constexpr int entries_shown = 4;

/// The distance from `got` to `wanted` in units of the last place. It is infinite where no
/// tolerance could excuse it.
Real error_of(Real got, Real wanted, Real scale, const Tolerance& tolerance, DType dtype) {
  if (std::isinf(scale) && !std::isinf(wanted)) return 0;
  if (std::isnan(got) || std::isnan(wanted)) {
    return std::isnan(got) && std::isnan(wanted) ? 0 : INFINITY;
  }
  if (got == wanted) {
    return tolerance.signed_zeros && is_floating(dtype) && std::signbit(got) != std::signbit(wanted)
               ? INFINITY
               : 0;
  }
  if (std::isinf(wanted) || !is_floating(dtype)) return INFINITY;
  if (std::isinf(got)) {
    // Overflow is a rounding like any other, to the value after the largest.
    if (got == round_to(wanted, dtype)) return 0;
    got = std::copysign(highest(dtype) + ulp(highest(dtype), dtype), got);
  }
  const Real difference = std::max(std::abs(got - wanted) - tolerance.absolute, 0.0L);
  return difference / ulp(std::max(std::abs(wanted), scale), dtype);
}

Position position_of(std::int64_t offset, const Shape& shape) {
  Position position(shape);
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    position[axis] = offset % shape[axis];
    offset /= shape[axis];
  }
  return position;
}

std::string show(Real value, DType dtype) {
  if (is_floating(dtype)) return fmt::format("{}", static_cast<double>(value));
  return fmt::format("{:.20g}", value);
}

/// The values at `position` of the inputs that are as large as the result.
std::string inputs_at(const Trial::State& state, const Shape& shape, const Position& position) {
  std::string text;
  for (const Placed& placed : state.arrays) {
    if (!placed.writable.empty() || placed.view.shape() != shape) continue;
    text += text.empty() ? "; inputs there: " : ", ";
    text += show(read(placed.view).at(position), placed.view.dtype());
  }
  return text;
}

void compare(Trial::State& state, const Tensor& got, const Tensor& wanted,
             const Tolerance& tolerance, DType dtype, std::string_view what) {
  if (got.shape != wanted.shape) {
    throw Mismatch(fmt::format("{} has shape {}, not {}", what, to_string(got.shape),
                               to_string(wanted.shape)));
  }
  const auto scale_at = [&](std::int64_t i) {
    const Tensor* scales = tolerance.scales;
    if (scales == nullptr) return tolerance.scale;
    return std::max(tolerance.scale, scales->shape == got.shape
                                         ? (*scales)[i]
                                         : scales->at(position_of(i, got.shape)));
  };
  std::string entries;
  std::int64_t wrong = 0;
  for (std::int64_t i = 0; i < got.size(); ++i) {
    const Real error = error_of(got[i], wanted[i], scale_at(i), tolerance, dtype);
    state.worst_ulp = std::max(state.worst_ulp, static_cast<double>(error));
    if (error <= tolerance.ulp || (error <= 0.5 && got[i] == round_to(wanted[i], dtype))) continue;
    if (++wrong > entries_shown) continue;
    const Position position = position_of(i, got.shape);
    entries += fmt::format("\n  at {}: got {}, wanted {} ({:.3g} ULP{})", to_string(position),
                           show(got[i], dtype), show(wanted[i], dtype), static_cast<double>(error),
                           inputs_at(state, got.shape, position));
  }
  state.compared += got.size();
  if (wrong > 0) {
    throw Mismatch(fmt::format("{} is off by more than {} ULP in {} of {} entries{}", what,
                               tolerance.ulp, wrong, got.size(), entries));
  }
}

}  // namespace

void Trial::expect(const NDArray& got, const Tensor& wanted, const Tolerance& tolerance,
                   std::string_view what) {
  compare(state_, read(got), wanted, tolerance, got.dtype(), what);
}

void Trial::expect(const Tensor& got, const Tensor& wanted, const Tolerance& tolerance,
                   std::string_view what) {
  compare(state_, got, wanted, tolerance, dtype(), what);
}

void Trial::expect(Real got, Real wanted, const Tolerance& tolerance, std::string_view what) {
  expect(Tensor({}, got), Tensor({}, wanted), tolerance, what);
}

void Trial::expect_dtype(const NDArray& got, DType dtype) {
  if (got.dtype() == dtype) return;
  throw Mismatch(
      fmt::format("the result is {}, not {}", dtype_name(got.dtype()), dtype_name(dtype)));
}

void Trial::require(bool holds, std::string_view rule) {
  if (!holds) throw Mismatch(fmt::format("this does not hold: {}", rule));
}

void Trial::note(std::string_view name, std::string_view value) {
  state_.notes.append(name).append(": ").append(value).append("\n");
}

void Trial::note(std::string_view name, double value) { note(name, fmt::format("{}", value)); }

void Trial::offer_for_timing(FunctionRef<NDArray()> op) {
  if (state_.timer != nullptr) (*state_.timer)(op);
}

}  // namespace nd::validation
