// Transposes of rows that are shorter than a vector, with no wasted lanes.
//
// Take as many rows as a vector has lanes. A perfect shuffle of their n elements moves position p
// to 2p mod (n - 1), so log2(lanes) shuffles move it to lanes * p mod (n - 1), which is the
// transpose. Each shuffled vector draws on two others. Only AVX-512 does that in one instruction,
// so elsewhere rows are transposed in squares of 16 bytes a side, several to a vector. For the
// narrowest rows the compiler's own interleaving serves.

#include "engine/narrow.h"

#include <nd/kernel/dispatch.h>
#include <nd/kernel/dtypes.h>

#include <array>

#define HWY_TARGET_INCLUDE "engine/narrow.cpp"
#include <hwy/foreach_target.h>

#include "engine/shuffle-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using kernel::NarrowTransposer;
using kernel::Towards;

constexpr int widest = 16;

template <class T, Towards towards, int... j>
void interleave(void* destination, const void* source, std::int64_t rows, std::int64_t pitch) {
  constexpr std::int64_t width = sizeof...(j);
  T* HWY_RESTRICT to = static_cast<T*>(destination);
  const T* HWY_RESTRICT from = static_cast<const T*>(source);
#pragma omp simd
  for (std::int64_t i = 0; i < rows; ++i) {
    if constexpr (towards == Towards::columns) {
      ((to[j * pitch + i] = from[i * width + j]), ...);
    } else {
      ((to[i * width + j] = from[j * pitch + i]), ...);
    }
  }
}

/// Pack `j` of one perfect shuffle of `v`, or of its inverse.
template <Towards towards, int j, class T, int lanes, int width>
HWY_INLINE Pack<T, lanes> shuffled(const Pack<T, lanes> (&v)[width]) {
  if constexpr (towards == Towards::columns) {
    return shuffle<Zip<lanes, j % 2, (width + j) % 2>>(v[j / 2], v[(width + j) / 2]);
  } else {
    return shuffle<Unzip<1, 2 * j / width, (2 * j + 1) / width>>(v[2 * j % width],
                                                                 v[(2 * j + 1) % width]);
  }
}

// The last block of rows steps back to end at the edge.
template <class T, Towards towards, int... j>
void shuffle_rows(void* destination, const void* source, std::int64_t rows, std::int64_t pitch) {
  constexpr std::int64_t lanes = widest_pack<T>;
  using P = Pack<T, lanes>;
  constexpr std::int64_t width = sizeof...(j);
  constexpr bool to_columns = towards == Towards::columns;
  for (std::int64_t next_row = 0; next_row < rows; next_row += lanes) {
    const std::int64_t row = std::min(next_row, rows - lanes);
    const T* from = static_cast<const T*>(source) + (to_columns ? row * width : row);
    T* to = static_cast<T*>(destination) + (to_columns ? row : row * width);
    P v[] = {P::load(from + j * (to_columns ? lanes : pitch))...};
#pragma GCC unroll 4
    for (int done = 1; done < lanes; done *= 2) {
      const P next[] = {shuffled<towards, j>(v)...};
      ((v[j] = next[j]), ...);
    }
    (v[j].store(to + j * (to_columns ? pitch : lanes)), ...);
  }
}

// A vector of one or two blocks of 16 bytes, which lie `gap` elements apart.
template <class T>
HWY_INLINE Pack<T, widest_pack<T>> load_blocks(const T* source, std::int64_t gap) {
  using Block = Pack<T, 16 / sizeof(T)>;
  if constexpr (HWY_MAX_BYTES == 16) {
    return Block::load(source);
  } else {
    const hn::ScalableTag<T> whole;
    const hn::Half<decltype(whole)> half;
    Pack<T, widest_pack<T>> pack;
    const auto both = hn::Combine(whole, hn::LoadU(half, source + gap), hn::LoadU(half, source));
    std::memcpy(&pack.raw, &both.raw, sizeof(pack));
    return pack;
  }
}

template <class T, int lanes>
HWY_INLINE void store_blocks(Pack<T, lanes> pack, T* destination, std::int64_t gap) {
  if constexpr (HWY_MAX_BYTES == 16) {
    pack.store(destination);
  } else {
    const hn::Half<hn::ScalableTag<T>> half;
    hn::Vec<hn::ScalableTag<T>> both;
    std::memcpy(&both.raw, &pack.raw, sizeof(pack));
    hn::StoreU(hn::LowerHalf(half, both), half, destination);
    hn::StoreU(hn::UpperHalf(half, both), half, destination + gap);
  }
}

// Transposes the squares that lie side by side in `v`, each within its own 16 bytes.
template <class P, int side>
HWY_INLINE void transpose_blocks(P (&v)[side]) {
#pragma GCC unroll 2
  for (int done = 1; done < side; done *= 2) {
    P next[side];
#pragma GCC unroll 2
    for (int k = 0; k < side / 2; ++k) {
      next[2 * k] = shuffle<Zip<side, 0>>(v[k], v[k + side / 2]);
      next[2 * k + 1] = shuffle<Zip<side, 1>>(v[k], v[k + side / 2]);
    }
#pragma GCC unroll 4
    for (int k = 0; k < side; ++k) v[k] = next[k];
  }
}

// The last block of rows, and of columns, steps back to end at the edge.
template <class T, Towards towards, std::int64_t width>
void transpose_in_blocks(void* destination, const void* source, std::int64_t rows,
                         std::int64_t pitch) {
  constexpr std::int64_t lanes = widest_pack<T>;
  constexpr std::int64_t side = 16 / sizeof(T);
  using P = Pack<T, lanes>;
  constexpr bool to_columns = towards == Towards::columns;
  for (std::int64_t next_row = 0; next_row < rows; next_row += lanes) {
    const std::int64_t row = std::min(next_row, rows - lanes);
    const T* from = static_cast<const T*>(source) + (to_columns ? row * width : row);
    T* to = static_cast<T*>(destination) + (to_columns ? row : row * width);
#pragma GCC unroll 4
    for (std::int64_t next_column = 0; next_column < width; next_column += side) {
      const std::int64_t column = std::min(next_column, width - side);
      P v[side];
#pragma GCC unroll 4
      for (int k = 0; k < side; ++k) {
        v[k] = to_columns ? load_blocks(from + k * width + column, side * width)
                          : P::load(from + (column + k) * pitch);
      }
      transpose_blocks(v);
#pragma GCC unroll 4
      for (int k = 0; k < side; ++k) {
        to_columns ? v[k].store(to + (column + k) * pitch)
                   : store_blocks(v[k], to + k * width + column, side * width);
      }
    }
  }
}

template <class T, Towards towards, int... j>
constexpr NarrowTransposer of_width(std::integer_sequence<int, j...> /*columns*/) {
  if constexpr (sizeof...(j) >= 2 && sizeof...(j) <= 4) {
    return interleave<T, towards, j...>;
  } else if constexpr (sizeof...(j) > 4 && sizeof(T) >= 4 && HWY_MAX_BYTES == 64) {
    return shuffle_rows<T, towards, j...>;
  } else if constexpr (sizeof...(j) > 4 && sizeof(T) >= 4) {
    return transpose_in_blocks<T, towards, sizeof...(j)>;
  } else {
    return nullptr;
  }
}

template <class T, Towards towards, int... width>
constexpr std::array<NarrowTransposer, widest + 1> by_width(
    std::integer_sequence<int, width...> /*widths*/) {
  return {of_width<T, towards>(std::make_integer_sequence<int, width>())...};
}

template <Towards towards, class Widths = std::make_integer_sequence<int, widest + 1>>
constexpr std::array by_itemsize{
    by_width<std::uint8_t, towards>(Widths()), by_width<std::uint16_t, towards>(Widths()),
    by_width<std::uint32_t, towards>(Widths()), by_width<std::uint64_t, towards>(Widths())};

constexpr std::array narrow_transposers{by_itemsize<Towards::columns>, by_itemsize<Towards::rows>};

}  // namespace
}  // namespace nd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nd::kernel {

NarrowTransposer narrow_transposer(std::int64_t itemsize, std::int64_t width, Towards towards) {
  const auto& by_width =
      ND_DISPATCH(narrow_transposers)[static_cast<int>(towards)][size_index(itemsize)];
  return width < std::ssize(by_width) ? by_width[width] : nullptr;
}

}  // namespace nd::kernel
#endif
