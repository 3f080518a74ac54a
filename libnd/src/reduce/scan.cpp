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

#include <nd/kernel/vec-inl.h>

HWY_BEFORE_NAMESPACE();
namespace nd::HWY_NAMESPACE::scanning {
namespace {

using reduce::Scan;
using reduce::ScanKernel;
using reduce::ScanTile;

// A formula's `step` takes in one element and returns the running result. Its `error` starts at 0.

template <class T>
struct Sum {
  static constexpr T identity = 0;
  static T step(T& total, T& /*error*/, T x) { return total += x; }
};

// Knuth's two-sum keeps what each addition rounds away, and the next addition takes it back.
struct CompensatedSum {
  static constexpr double identity = 0;
  static double step(double& total, double& error, double x) {
    const double term = x + error;
    const double next = total + term;
    const double taken = next - total;
    const double lost = (total - (next - taken)) + (term - taken);
    error = std::isnan(lost) ? 0 : lost;  // after an infinity
    return total = next;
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

template <class F>
using StateOf = std::remove_const_t<decltype(F::identity)>;

template <class F, class T>
void scan_columns(const ScanTile& tile) {
  const std::int64_t width = tile.width;
  auto* totals = static_cast<StateOf<F>*>(tile.states);
  auto* errors = totals + width;
  for (std::int64_t i = 0; tile.is_first && i < width; ++i) {
    totals[i] = F::identity;
    errors[i] = 0;
  }
  for (std::int64_t row = 0; row < tile.rows; ++row) {
    const T* source = static_cast<const T*>(tile.source) + row * tile.source_stride;
    T* destination = static_cast<T*>(tile.destination) + row * tile.destination_stride;
#pragma omp simd
    for (std::int64_t i = 0; i < width; ++i) {
      StateOf<F> total = totals[i];
      destination[i] = static_cast<T>(F::step(total, errors[i], source[i]));
      totals[i] = total;
    }
  }
}

using Reals = Vec<double>;

HWY_INLINE Reals lanes_at(Reals x, Vec<std::int64_t> places) {
  return hn::TableLookupLanes(x.raw, hn::IndicesFromVec(Reals::Tag(), places.raw));
}

// The running sums of the lanes. In ever larger blocks, the lower half's total is added to the
// upper half. Unlike other prefix trees, this one keeps sums of positive terms ascending.
HWY_INLINE Reals running_sums(Reals x) {
  using Places = Vec<std::int64_t>;
#pragma GCC unroll 3
  for (std::int64_t half = 1; half < Reals::lanes; half *= 2) {
    const Places start = hn::And(Places::iota().raw, Places(-2 * half).raw);
    const Mask<double> is_upper{
        hn::RebindMask(Reals::Tag(), hn::TestBit(Places::iota().raw, Places(half).raw))};
    x = where(is_upper, x + lanes_at(x, start + (half - 1)), x);
  }
  return x;
}

// Running sums of groups that each start from 0 do not wait for one another. The total before a
// group is added last. Returns how many elements it took.
template <class T>
std::int64_t sum_in_groups(const T* source, T* destination, std::int64_t count, double& carried,
                           double& carried_error) {
  constexpr bool is_compensated = std::is_same_v<T, double>;
  constexpr int vectors = is_compensated ? 4 : 1;  // enough to hide the latency of the total
  constexpr std::int64_t group = vectors * Reals::lanes;
  const hn::Rebind<T, Reals::Tag> elements;
  Reals total = carried;
  double error = carried_error;
  std::int64_t at = 0;
  for (; at + group <= count; at += group) {
    if constexpr (is_compensated) {
      // A group's own sums could overflow where the running ones do not.
      Reals size = 0;
#pragma GCC unroll 4
      for (int k = 0; k < vectors; ++k) size += abs(Reals::load(source + at + k * Reals::lanes));
      if (!all_lanes(size < 0x1p1020)) break;
    }
    Reals before = 0;
#pragma GCC unroll 4
    for (int k = 0; k < vectors; ++k) {
      const auto x = hn::LoadU(elements, source + at + k * Reals::lanes);
      T* results = destination + at + k * Reals::lanes;
      if constexpr (is_compensated) {
        const Reals sums = before + running_sums(x);
        (total + (sums + error)).store(results);
        before = lanes_at(sums, Reals::lanes - 1);
      } else {
        const Reals sums = running_sums(hn::PromoteTo(Reals::Tag(), x));
        hn::StoreU(hn::DemoteTo(elements, (total + sums).raw), elements, results);
        total += lanes_at(sums, Reals::lanes - 1);
      }
    }
    if constexpr (is_compensated) {
      double sum = first_lane(total);
      total = CompensatedSum::step(sum, error, first_lane(before));
    }
  }
  carried = first_lane(total);
  carried_error = error;
  return at;
}

template <class F>
constexpr bool is_real_sum = std::is_same_v<F, CompensatedSum> || std::is_same_v<F, Sum<double>>;

template <class F, class T>
void scan_rows(const ScanTile& tile) {
  for (std::int64_t row = 0; row < tile.rows; ++row) {
    const T* source = static_cast<const T*>(tile.source) + row * tile.source_stride;
    T* destination = static_cast<T*>(tile.destination) + row * tile.destination_stride;
    auto* state = static_cast<StateOf<F>*>(tile.states) + 2 * row;
    StateOf<F> total = tile.is_first ? F::identity : state[0];
    StateOf<F> error = tile.is_first ? 0 : state[1];
    std::int64_t at = 0;
    if constexpr (is_real_sum<F>) at = sum_in_groups(source, destination, tile.width, total, error);
    for (; at < tile.width; ++at)
      destination[at] = static_cast<T>(F::step(total, error, source[at]));
    state[0] = total;
    state[1] = error;
  }
}

template <class F, class T = StateOf<F>>
constexpr ScanKernel kernel_of{dtype_of<T>, is_real_sum<F>, scan_rows<F, T>, scan_columns<F, T>};

template <bool greatest>
ScanKernel extreme_kernel(DType dtype) {
  if (dtype == i64) return kernel_of<Extreme<std::int64_t, greatest>>;
  return dtype == u64 ? kernel_of<Extreme<std::uint64_t, greatest>>
                      : kernel_of<Extreme<double, greatest>>;
}

ScanKernel choose(Scan scan, DType dtype) {
  if (scan == Scan::min) return extreme_kernel<false>(dtype);
  if (scan == Scan::max) return extreme_kernel<true>(dtype);
  if (is_unsigned(dtype))
    return scan == Scan::sum ? kernel_of<Sum<std::uint64_t>> : kernel_of<Product<std::uint64_t>>;
  if (scan == Scan::product) {
    return is_floating(dtype) ? kernel_of<Product<double>> : kernel_of<Product<std::int64_t>>;
  }
  if (dtype == f64) return kernel_of<CompensatedSum>;
  return is_floating(dtype) ? kernel_of<Sum<double>, float> : kernel_of<Sum<std::int64_t>>;
}

}  // namespace
}  // namespace nd::HWY_NAMESPACE::scanning
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nd {
namespace {

using namespace reduce;

constexpr std::int64_t tile_bytes = 16 << 10;

// Scans one tile, in the arrays' own memory where it lies there as the kernel wants it.
void scan_tile(const ScanKernel& kernel, bool is_along, const NDArray& a, const NDArray& result,
               const Piece& inner, const Piece& outer, ScanTile tile) {
  void* buffer = tile.destination;
  const auto lies_dense = [&](const NDArray& array, int operand) {
    return array.dtype() == kernel.dtype && inner.rank == 1 && outer.rank == 1 &&
           inner.loop->strides[operand][0] == 1;
  };
  const auto address = [&](const NDArray& array, int operand) {
    return kernel::advance(array.raw_data(), kernel.dtype,
                           inner.offsets[operand] + outer.offsets[operand]);
  };
  tile.source_stride = tile.destination_stride = tile.width = inner.size;
  tile.rows = outer.size;
  if (lies_dense(a, 0)) {
    tile.source = address(a, 0);
    tile.source_stride = outer.loop->strides[0][0];
  } else {
    Region(a, 0, inner, &outer).read(buffer, kernel.dtype);
  }
  if (lies_dense(result, 1)) {
    tile.destination = address(result, 1);
    tile.destination_stride = outer.loop->strides[1][0];
  }
  (is_along ? kernel.along : kernel.across)(tile);
  if (tile.destination == buffer) Region(result, 1, inner, &outer).write(buffer, kernel.dtype);
}

// Lines are scanned side by side, unless they are too few to fill a vector, or are long runs of a
// kernel that is quick along them.
void scan_lines(const ScanKernel& kernel, const NDArray& a, int axis, const NDArray& result) {
  const Lines lines(a, 1U << axis, {result.strides()});
  const std::int64_t length = a.dim(axis);
  const std::int64_t count = lines.across().size();
  const std::int64_t room = tile_bytes / itemsize(kernel.dtype);
  const bool is_along = count < 8 || (kernel.prefers_along && !lines.interleave() && length >= 24);
  const std::int64_t least_steps = lines.interleave() ? 4 : is_along ? room : 128;
  const Pieces groups(lines.across(),
                      std::min<std::int64_t>(room / std::min(length, least_steps), 1024));
  const Pieces steps(lines.along(), room / groups.largest());
  kernel::parallel_for(
      groups.count(), 4 * groups.largest() * length, [&](std::int64_t begin, std::int64_t end) {
        const kernel::Scratch buffer(tile_bytes);
        const kernel::Scratch states(16 * groups.largest());
        for (std::int64_t index = begin; index < end; ++index) {
          const Piece group = groups[index];
          for (std::int64_t k = 0; k < steps.count(); ++k) {
            const Piece step = steps[k];
            scan_tile(kernel, is_along, a, result, is_along ? step : group, is_along ? group : step,
                      {.source = buffer.data(),
                       .destination = buffer.data(),
                       .states = states.data(),
                       .is_first = k == 0});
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
