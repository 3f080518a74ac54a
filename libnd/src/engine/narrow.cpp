// Transposes of rows that are shorter than a vector, with no wasted lanes.
//
// Take as many rows as a vector has lanes. A perfect shuffle of their n elements moves position p
// to 2p mod (n - 1), so log2(lanes) shuffles move it to lanes * p mod (n - 1), which is the
// transpose. Each shuffled vector draws on two others. Only AVX-512 does that in one instruction,
// so elsewhere, and for the narrowest rows, the compiler's own interleaving serves.

#include "engine/narrow.h"

#include <nd/kernel/dispatch.h>

#include <array>
#include <bit>

#define HWY_TARGET_INCLUDE "engine/narrow.cpp"
#include <hwy/foreach_target.h>

#include "engine/shuffle-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nd::HWY_NAMESPACE {
namespace {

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

template <class T, Towards towards, int... j>
constexpr NarrowTransposer of_width(std::integer_sequence<int, j...> /*columns*/) {
  if constexpr (sizeof...(j) >= 2 && sizeof...(j) <= 4) {
    return interleave<T, towards, j...>;
  } else if constexpr (sizeof...(j) > 4 && sizeof(T) >= 4 && HWY_MAX_BYTES == 64) {
    return shuffle_rows<T, towards, j...>;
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
      ND_DISPATCH(narrow_transposers)[static_cast<int>(towards)]
                                     [std::countr_zero(static_cast<std::uint64_t>(itemsize))];
  return width < std::ssize(by_width) ? by_width[width] : nullptr;
}

}  // namespace nd::kernel
#endif
