// Evenly spaced values: arange and linspace.

#include <nd/kernel/fail.h>
#include <nd/ops/create.h>
#include <nd/ops/math.h>

#include <algorithm>
#include <cmath>

#include "core/elements.h"
#include "create/generate.h"

namespace nd {
namespace {

// Holds every i64 and u64, and their differences.
__extension__ using Wide = __int128;

constexpr double max_count = 0x1p59;

Wide widen(Scalar value) {
  return value.dtype() == u64 ? Wide{value.as<std::uint64_t>()} : Wide{value.as<std::int64_t>()};
}

Scalar narrow(Wide value) {
  return value < 0 ? Scalar(static_cast<std::int64_t>(value))
                   : Scalar(static_cast<std::uint64_t>(value));
}

/// Fills `out` with `start + step * i`, rounded once.
void fill_progression(const NDArray& out, double start, double step, bool rounds_down = false) {
  const auto make = [=](std::int64_t first, std::int64_t count, void* untyped) {
    auto* values = static_cast<double*>(untyped);
    const auto base = static_cast<double>(first);
    // A 32-bit counter converts to double in vectors on every CPU.
    for (int i = 0; i < static_cast<int>(count); ++i) values[i] = start + step * (base + i);
    if (!rounds_down) return;
    for (std::int64_t i = 0; i < count; ++i) values[i] = std::floor(values[i]);
  };
  detail::generate(out, f64, 2, make);
}

template <class Word>
void fill_integers(const NDArray& out, DType as, Word start, Word step) {
  detail::generate(out, as, 1, [=](std::int64_t first, std::int64_t count, void* untyped) {
    auto* values = static_cast<Word*>(untyped);
    Word value = start + step * static_cast<Word>(first);
#pragma GCC unroll 4
    for (std::int64_t i = 0; i < count; ++i, value += step) values[i] = value;
  });
}

NDArray integer_range(Wide start, Wide stop, Wide step, DType dtype) {
  const Wide count = std::max<Wide>((stop - start + step + (step > 0 ? -1 : 1)) / step, 0);
  if (count > static_cast<Wide>(max_count)) {
    fail<ShapeError>("arange: {} values are too many", static_cast<double>(count));
  }
  if (count > 0) {
    check_fits("arange", narrow(start), dtype);
    check_fits("arange", narrow(start + step * (count - 1)), dtype);
  }
  NDArray out({static_cast<std::int64_t>(count)}, dtype);
  if (itemsize(dtype) == 8) {
    fill_integers(out, dtype, static_cast<std::uint64_t>(start), static_cast<std::uint64_t>(step));
  } else {
    fill_integers(out, dtype == i32 ? i32 : u32, static_cast<std::uint32_t>(start),
                  static_cast<std::uint32_t>(step));
  }
  return out;
}

NDArray real_range(double start, double stop, double step, DType dtype) {
  if (!std::isfinite(start) || !std::isfinite(stop) || !std::isfinite(step)) {
    fail("arange: start {}, stop {} and step {} must be finite", start, stop, step);
  }
  double count = std::max(std::ceil((stop - start) / step), 0.0);
  if (count > max_count) fail<ShapeError>("arange: {} values are too many", count);
  if (count > 0) {
    const double last = start + step * (count - 1);
    check_fits("arange", start, dtype);
    check_fits("arange", last, dtype);
    // 0.3F / 0.1F is a little over 3, but a fourth value would round to `stop` itself.
    const bool is_stop = dtype == f32 && count > 1 && (stop - last) / step < 1e-3 &&
                         static_cast<float>(last) == static_cast<float>(stop);
    if (is_stop) --count;
  }
  NDArray out({static_cast<std::int64_t>(count)}, dtype);
  fill_progression(out, start, step);
  return out;
}

NDArray evenly_spaced(std::string_view op, double start, double stop, Int count, DType dtype,
                      Endpoint endpoint) {
  if (count.value < 0) fail("{}: the count must not be negative, but is {}", op, count.value);
  if (!std::isfinite(stop - start)) {
    fail("{}: the distance from {} to {} must be finite", op, start, stop);
  }
  const bool has_stop = endpoint == Endpoint::include;
  const auto steps = static_cast<double>(std::max<std::int64_t>(count.value - has_stop, 1));
  const double step = (stop - start) / steps;
  const bool rounds_down = !is_floating(dtype);
  const auto rounded = [&](double value) { return rounds_down ? std::floor(value) : value; };
  check_fits(op, rounded(start), dtype);
  check_fits(op, rounded(has_stop ? stop : stop - step), dtype);

  NDArray out(checked_shape(op, {count}), dtype);
  fill_progression(out, start, step, rounds_down);
  if (has_stop && count.value > 1) out.set({-1}, rounded(stop));
  return out;
}

}  // namespace

NDArray detail::arange(Scalar start, Scalar stop, Scalar step, DType dtype) {
  if (dtype == boolean) fail<DTypeError>("arange: the dtype must be a number, not bool");
  if (step.as<double>() == 0) fail("arange: the step must not be 0");
  if (is_integer(dtype) && start.dtype() != f64 && stop.dtype() != f64 && step.dtype() != f64) {
    return integer_range(widen(start), widen(stop), widen(step), dtype);
  }
  return real_range(start.as<double>(), stop.as<double>(), step.as<double>(), dtype);
}

NDArray linspace(double start, double stop, Int count, DType dtype, Endpoint endpoint) {
  return evenly_spaced("linspace", start, stop, count, dtype, endpoint);
}

NDArray logspace(double start, double stop, Int count, DType dtype, double base) {
  if (!is_floating(dtype)) fail<DTypeError>("logspace: needs a floating dtype, not {}", dtype);
  return pow(base, evenly_spaced("logspace", start, stop, count, f64, Endpoint::include)).as(dtype);
}

}  // namespace nd
