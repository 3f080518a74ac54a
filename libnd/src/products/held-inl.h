// Products `C = alpha A B` whose whole B fits the registers. Compiled once per target.

#if defined(ND_PRODUCTS_HELD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ND_PRODUCTS_HELD_INL_H
#undef ND_PRODUCTS_HELD_INL_H
#else
#define ND_PRODUCTS_HELD_INL_H
#endif

#include <nd/kernel/gemm.h>

#include <array>
#include <utility>

#include "products/kernels.h"
#include "products/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nd::HWY_NAMESPACE {
namespace {

using kernel::Gemm;
using kernel::Matrix;
using products::SmallKernel;

// The most rows of B, each no longer than a vector, that are held in registers.
constexpr int held_rows = 8;
// The most vectors of a B that is one column.
constexpr int held_vectors = 4;

// With all of B in registers, a row of C is one short chain and there are no tiles to set up.
template <class T, int depth>
HWY_FLATTEN bool multiply_by_held(const Gemm<T>& p) {
  using V = Vec<T>;
  const TileRow<T, 1> row = TileRow<T, 1>::of(p.n);
  V b[depth];
#pragma GCC unroll 8
  for (int i = 0; i < depth; ++i) b[i] = row.load(p.b.from(i, 0).data, 0);
  const V alpha = p.alpha;
  const Matrix<const T> a = p.a;
  const Matrix<T> c = p.c;
  for (int64_t r = 0, rows = p.m; r < rows; ++r) {
    V sum = 0;
#pragma GCC unroll 8
    for (int i = 0; i < depth; ++i) sum = multiply_add(V(a.from(r, 0).data[i]), b[i], sum);
    row.store(sum * alpha, c.from(r, 0).data, 0);
  }
  return true;
}

template <std::size_t count, class Raw>
HWY_INLINE auto low_lanes(Raw x) {
  using Tag = hn::DFromV<Raw>;
  if constexpr (hn::MaxLanes(Tag()) == count) {
    return x;
  } else {
    return low_lanes<count>(hn::LowerHalf(hn::Half<Tag>(), x));
  }
}

// `dots`, with the column in registers.
template <class T, int vectors>
HWY_FLATTEN bool dots_by_held(const Gemm<T>& p) {
  using V = Vec<T>;
  constexpr int height = HWY_MIN(V::lanes, 4);
  const TileRow<T, vectors> row = TileRow<T, vectors>::of(p.k);
  V x[vectors];
#pragma GCC unroll 4
  for (int v = 0; v < vectors; ++v) x[v] = row.load(p.b.data, v);
  const V alpha = p.alpha;
  const int64_t step = p.a.row_stride;
  const auto run = [&](const T* a, T* c, int64_t rows) HWY_ATTR {
    V sums[height];
#pragma GCC unroll 4
    for (int r = 0; r < height; ++r) {
      sums[r] = 0;
      if (r >= rows) continue;
#pragma GCC unroll 4
      for (int v = 0; v < vectors; ++v)
        sums[r] = multiply_add(row.load(a + r * step, v), x[v], sums[r]);
    }
    const V result = sum_each(sums) * alpha;
    if (rows < height) return result.store(c, rows);
    auto low = low_lanes<height>(result.raw);
    hn::StoreU(low, hn::DFromV<decltype(low)>(), c);  // g++ 16 crashes on FixedTag here
  };
  const T* const a = p.a.data;
  T* const c = p.c.data;
  const int64_t m = p.m;
  int64_t first = 0;
  for (; first + height <= m; first += height) run(a + first * step, c + first, height);
  if (first < m) run(a + first * step, c + first, m & (height - 1));
  return true;
}

template <class T, int... index>
constexpr std::array<SmallKernel<T>, held_rows> kernels_by_depth(
    std::integer_sequence<int, index...>) {
  return {multiply_by_held<T, index + 1>...};
}

}  // namespace
}  // namespace nd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
