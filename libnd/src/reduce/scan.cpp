#include <nd/kernel/arrays.h>
#include <nd/kernel/dispatch.h>
#include <nd/kernel/parallel.h>
#include <nd/kernel/scratch.h>
#include <nd/ops/scan.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "reduce/kernel.h"
#include "reduce/lines.h"

#define HWY_TARGET_INCLUDE "reduce/scan.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace nd::HWY_NAMESPACE::scanning {
namespace {

using reduce::Scan;
using reduce::ScanKernel;

// A formula's `step` takes in one element and returns the running result. Its `error` starts at 0.

template <class T>
struct Sum {
  static constexpr T identity = 0;
  static T step(T& total, T& /*error*/, T x) { return total += x; }
};

// Knuth's two-sum keeps what each addition rounds away.
struct CompensatedSum {
  static constexpr double identity = 0;
  static double step(double& total, double& error, double x) {
    const double next = total + x;
    const double taken = next - total;
    error += (total - (next - taken)) + (x - taken);
    total = next;
    return next + (error == error ? error : 0);  // NOLINT(misc-redundant-expression): NaN after inf
  }
};

template <class T>
struct Product {
  static constexpr T identity = 1;
  static T step(T& total, T& /*error*/, T x) { return total *= x; }
};

template <class T, bool greatest>
struct Extreme {
  using Limits = std::numeric_limits<T>;
  static constexpr T top = Limits::has_infinity ? Limits::infinity() : Limits::max();
  static constexpr T identity = !greatest ? top : Limits::has_infinity ? -top : Limits::lowest();
  static T step(T& best, T& /*error*/, T x) {
    best = (greatest ? x > best : x < best) ? x : best;
    if constexpr (Limits::has_quiet_NaN) best = std::isnan(x) ? x : best;
    return best;
  }
};

template <class F, class T>
void scan_tile(void* tile, std::int64_t width, std::int64_t rows, void* states, bool is_first) {
  T* values = static_cast<T*>(tile);
  T* totals = static_cast<T*>(states);
  T* errors = totals + width;
  for (std::int64_t i = 0; is_first && i < width; ++i) {
    totals[i] = F::identity;
    errors[i] = 0;
  }
  if (width == 1) {
    T total = *totals;
    T error = *errors;
    for (std::int64_t i = 0; i < rows; ++i) values[i] = F::step(total, error, values[i]);
    *totals = total;
    *errors = error;
    return;
  }
  for (std::int64_t row = 0; row < rows; ++row, values += width) {
#pragma omp simd
    for (std::int64_t i = 0; i < width; ++i) {
      T total = totals[i];
      values[i] = F::step(total, errors[i], values[i]);
      totals[i] = total;
    }
  }
}

template <class F, class T = std::remove_const_t<decltype(F::identity)>>
constexpr ScanKernel kernel_of{dtype_of<T>, scan_tile<F, T>};

template <bool greatest>
ScanKernel extreme_kernel(DType dtype) {
  if (dtype == i64) return kernel_of<Extreme<std::int64_t, greatest>>;
  return dtype == u64 ? kernel_of<Extreme<std::uint64_t, greatest>>
                      : kernel_of<Extreme<double, greatest>>;
}

ScanKernel choose(Scan scan, DType dtype) {
  if (scan == Scan::min) return extreme_kernel<false>(dtype);
  if (scan == Scan::max) return extreme_kernel<true>(dtype);
  if (scan == Scan::product) {
    return is_floating(dtype) ? kernel_of<Product<double>> : kernel_of<Product<std::int64_t>>;
  }
  if (dtype == f64) return kernel_of<CompensatedSum>;
  return is_floating(dtype) ? kernel_of<Sum<double>> : kernel_of<Sum<std::int64_t>>;
}

}  // namespace
}  // namespace nd::HWY_NAMESPACE::scanning
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nd {
namespace {

using namespace reduce;

constexpr std::int64_t tile_elements = 2048;

// Lines are scanned side by side, a tile at a time, unless there are too few to fill a vector.
void scan_lines(const ScanKernel& kernel, const NDArray& a, int axis, const NDArray& result) {
  const Lines lines(a, 1U << axis, {result.strides()});
  const std::int64_t length = a.dim(axis);
  const std::int64_t least_rows = std::min<std::int64_t>(length, lines.interleave() ? 4 : 128);
  const Pieces groups(lines.across(), lines.across().size() < 8 ? 1 : tile_elements / least_rows);
  const Pieces steps(lines.along(), tile_elements / groups.largest());
  kernel::parallel_for(
      groups.count(), 4 * groups.largest() * length, [&](std::int64_t begin, std::int64_t end) {
        const kernel::Scratch tile(tile_elements * itemsize(kernel.dtype));
        const kernel::Scratch states(2 * groups.largest() * itemsize(kernel.dtype));
        for (std::int64_t index = begin; index < end; ++index) {
          const Piece group = groups[index];
          for (std::int64_t k = 0; k < steps.count(); ++k) {
            const Piece step = steps[k];
            Region(a, 0, group, &step).read(tile.data(), kernel.dtype);
            kernel.function(tile.data(), group.size, step.size, states.data(), k == 0);
            Region(result, 1, group, &step).write(tile.data(), kernel.dtype);
          }
        }
      });
}

NDArray scan(std::string_view op, Scan kind, const NDArray& a, Int axis, Out out) {
  const int along = normalize_axis(op, axis, a.shape());
  const DType dtype = kind == Scan::min || kind == Scan::max ? a.dtype() : total_dtype(a.dtype());
  if (out.array() != nullptr) kernel::check_output(op, *out.array(), a.shape(), dtype);
  NDArray result =
      out.array() != nullptr ? *out.array() : kernel::allocate_like(a, a.shape(), dtype);
  if (a.size() == 0) return result;
  const bool is_safe = !kernel::may_overlap(a, result) || kernel::same_elements(a, result);
  scan_lines(ND_DISPATCH(scanning::choose)(kind, a.dtype()), is_safe ? a : a.dup(), along, result);
  kernel::mark_written(result);
  return result;
}

}  // namespace

NDArray cumsum(const NDArray& a, Int axis, Out out) {
  return scan("cumsum", Scan::sum, a, axis, out);
}

NDArray cumprod(const NDArray& a, Int axis, Out out) {
  return scan("cumprod", Scan::product, a, axis, out);
}

NDArray cummin(const NDArray& a, Int axis, Out out) {
  return scan("cummin", Scan::min, a, axis, out);
}

NDArray cummax(const NDArray& a, Int axis, Out out) {
  return scan("cummax", Scan::max, a, axis, out);
}

}  // namespace nd
#endif
