// Rows of a matrix as vectors, and their sums. Compiled once per target.

#if defined(ND_PRODUCTS_ROWS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ND_PRODUCTS_ROWS_INL_H
#undef ND_PRODUCTS_ROWS_INL_H
#else
#define ND_PRODUCTS_ROWS_INL_H
#endif

#include <nd/kernel/vec-inl.h>

HWY_BEFORE_NAMESPACE();
namespace nd::HWY_NAMESPACE {
namespace {

using std::int64_t;

constexpr bool masks_loads = !HWY_MEM_OPS_MIGHT_FAULT;

template <class T>
HWY_INLINE Vec<T> multiply_add(Vec<T> a, Vec<T> b, Vec<T> c) {
  if constexpr (std::is_floating_point_v<T>) {
    return fma(a, b, c);
  } else {
    return a * b + c;
  }
}

// A row of a tile: whole vectors, then one that holds `tail` values.
template <class T, int vectors>
struct TileRow {
  using V = Vec<T>;
  int64_t tail;

  // The row of `length` values, which need `vectors` vectors.
  static HWY_INLINE TileRow of(int64_t length) { return {((length - 1) & (V::lanes - 1)) + 1}; }

  [[nodiscard]] HWY_INLINE bool is_whole(int v) const {
    return v + 1 < vectors || (!masks_loads && tail == V::lanes);
  }
  HWY_INLINE V load(const T* row, int v) const {
    return is_whole(v) ? V::load(row + v * V::lanes) : V::load(row + v * V::lanes, tail);
  }
  HWY_INLINE V load_padded(const T* row, int v) const {
    return masks_loads ? load(row, v) : V::load(row + v * V::lanes);
  }
  HWY_INLINE void store(V value, T* row, int v) const {
    is_whole(v) ? value.store(row + v * V::lanes) : value.store(row + v * V::lanes, tail);
  }
};

// Adds neighbouring groups of `width` lanes. The sums of `a` go to the even groups of the result
// and those of `b` to the odd ones. Each width has shuffles that are quicker than a general one.
template <int width, class T>
HWY_INLINE Vec<T> add_pairs(Vec<T> a, Vec<T> b) {
  const typename Vec<T>::Tag tag;
  if constexpr (width * sizeof(T) == 4) {
    return hn::Add(hn::OddEven(b.raw, a.raw), hn::Reverse2(tag, hn::OddEven(a.raw, b.raw)));
  } else if constexpr (width * sizeof(T) == 8) {
    const Vec<double>::Tag wide;
    const auto x = bits_as<double>(a).raw;
    const auto y = bits_as<double>(b).raw;
    return hn::Add(hn::BitCast(tag, hn::InterleaveLower(wide, x, y)),
                   hn::BitCast(tag, hn::InterleaveUpper(wide, x, y)));
  } else if constexpr (2 * width == Vec<T>::lanes) {
    return hn::Add(hn::ConcatLowerLower(tag, b.raw, a.raw),
                   hn::ConcatUpperUpper(tag, b.raw, a.raw));
  } else {
    return hn::Add(hn::OddEvenBlocks(b.raw, a.raw),
                   hn::SwapAdjacentBlocks(hn::OddEvenBlocks(a.raw, b.raw)));
  }
}

// Lane `r` of the result is the sum of the lanes of `sums[r]`. Neighbours are added first, so the
// order of a row's additions is the same whatever `height` is.
template <int width = 1, class T, int height>
HWY_INLINE Vec<T> sum_each(Vec<T> (&sums)[height]) {
  if constexpr (width == Vec<T>::lanes) {
    return sums[0];
  } else {
#pragma GCC unroll 4
    for (int r = 0; r < HWY_MAX(height / width / 2, 1); ++r)
      sums[r] = add_pairs<width>(sums[2 * r], sums[width < height ? 2 * r + 1 : 0]);
    return sum_each<2 * width>(sums);
  }
}

}  // namespace
}  // namespace nd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
