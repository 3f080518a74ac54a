// All-pairs distances, blocked in registers like a matrix product.

#include "reduce/pair_gaps.h"

#include <nd/kernel/dispatch.h>
#include <nd/kernel/parallel.h>
#include <nd/ops/create.h>

#define HWY_TARGET_INCLUDE "reduce/pair_gaps.cpp"
#include <hwy/foreach_target.h>

#include <nd/kernel/vec-inl.h>

HWY_BEFORE_NAMESPACE();
namespace nd::HWY_NAMESPACE::pairs {
namespace {

constexpr int block_rows = 4;
constexpr int block_vectors = HWY_MAX_BYTES == 64 ? 4 : 2;
// Columns are added in runs of this many, which keeps the chains of roundings short.
constexpr std::int64_t run = 32;

// Compares a few rows, of which the last may repeat, with one panel of transposed rows.
template <class T, bool squares>
HWY_INLINE void add_gaps(const T* const* rows, const T* panel, std::int64_t depth,
                         Vec<T> (&totals)[block_rows][block_vectors]) {
  using V = Vec<T>;
  for (auto& row : totals) {
    for (V& total : row) total = 0;
  }
  for (std::int64_t start = 0; start < depth; start += run) {
    V sums[block_rows * block_vectors];
#pragma GCC unroll 16
    for (V& sum : sums) sum = 0;
    for (std::int64_t k = start; k < HWY_MIN(depth, start + run); ++k) {
#pragma GCC unroll 16
      for (int i = 0; i < block_rows * block_vectors; ++i) {
        const V gap = V::load(panel + (k * block_vectors + i % block_vectors) * V::lanes) -
                      rows[i / block_vectors][k];
        sums[i] = squares ? fma(gap, gap, sums[i]) : sums[i] + abs(gap);
      }
    }
#pragma GCC unroll 16
    for (int i = 0; i < block_rows * block_vectors; ++i) {
      V& total = totals[i / block_vectors][i % block_vectors];
      total += sums[i];
    }
  }
}

// Fills rows `begin` to `end` of the result.
template <class T, bool squares>
HWY_FLATTEN void fill_rows(const NDArray& a, const NDArray& panels, const NDArray& result,
                           bool root, std::int64_t begin, std::int64_t end) {
  using V = Vec<T>;
  const std::int64_t depth = a.dim(1);
  const std::int64_t others = result.dim(1);
  for (std::int64_t column = 0; column < others; column += block_vectors * V::lanes) {
    for (std::int64_t row = begin; row < end; row += block_rows) {
      const T* rows[block_rows];
      for (int i = 0; i < block_rows; ++i)
        rows[i] = a.data<const T>() + HWY_MIN(row + i, end - 1) * depth;
      V totals[block_rows][block_vectors];
      add_gaps<T, squares>(rows, panels.data<const T>() + column * depth, depth, totals);
      for (int i = 0; i < block_rows && row + i < end; ++i) {
        T* into = result.data<T>() + (row + i) * others;
        for (std::int64_t j = 0, at = column; j < block_vectors && at < others;
             ++j, at += V::lanes) {
          const V value = root ? sqrt(totals[i][j]) : totals[i][j];
          at + V::lanes <= others ? value.store(into + at) : value.store(into + at, others - at);
        }
      }
    }
  }
}

constexpr std::int64_t panel_bytes = block_vectors * HWY_MAX_BYTES;

auto choose(DType dtype, bool squares) {
  if (dtype == f32) return squares ? fill_rows<float, true> : fill_rows<float, false>;
  return squares ? fill_rows<double, true> : fill_rows<double, false>;
}

}  // namespace
}  // namespace nd::HWY_NAMESPACE::pairs
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
nd::NDArray nd::reduce::pair_gaps(const NDArray& a, const NDArray& b, Metric metric) {
  const std::int64_t width = ND_DISPATCH(pairs::panel_bytes) / itemsize(a.dtype());
  const std::int64_t count = kernel::ceil_div(b.dim(0), width);
  const NDArray padded = zeros({count * width, b.dim(1)}, b.dtype());
  padded(range(0, b.dim(0))).assign(b);
  const NDArray panels = padded.reshape({count, width, b.dim(1)}).swap_axes(1, 2).dup(Order::c);

  NDArray result({a.dim(0), b.dim(0)}, a.dtype());
  const auto fill = ND_DISPATCH(pairs::choose)(a.dtype(), metric != Metric::manhattan);
  kernel::parallel_for(a.dim(0), panels.size() / 4 + 1, [&](std::int64_t begin, std::int64_t end) {
    constexpr std::int64_t cached_rows = 128;
    for (std::int64_t row = begin; row < end; row += cached_rows) {
      fill(a, panels, result, metric == Metric::euclidean, row, HWY_MIN(end, row + cached_rows));
    }
  });
  return result;
}
#endif
