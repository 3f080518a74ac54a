// Transposes of rows that are shorter than a vector, with no wasted lanes.
//
// Take as many rows as a vector has lanes. A perfect shuffle of their n elements moves position p
// to 2p mod (n - 1), so log2(lanes) shuffles move it to lanes * p mod (n - 1), which is the
// transpose. Each shuffled vector draws on two others, and only AVX-512 does that in one
// instruction.

#include "engine/narrow.h"

#include <nd/kernel/dispatch.h>

#include <utility>

#define HWY_TARGET_INCLUDE "engine/narrow.cpp"
#include <hwy/foreach_target.h>

#include <nd/kernel/vec-inl.h>

HWY_BEFORE_NAMESPACE();
namespace nd::HWY_NAMESPACE {
namespace {

using kernel::NarrowTransposer;
using kernel::Towards;

#if HWY_TARGET == HWY_AVX3

constexpr int narrowest = 5;
constexpr int widest = 16;

/// Which lanes of two vectors, numbered on from one to the other, make up a shuffled vector.
template <class T, Towards towards, int first, int second>
struct Picks {
  static constexpr int lanes = Vec<T>::lanes;
  alignas(64) hwy::MakeSigned<T> lane[lanes] = {};

  // Towards columns, half `first` of one alternates with half `second` of the other. The way back
  // takes the lanes of parity `first` from one, and then those of parity `second` from the other.
  constexpr Picks() {
    for (int i = 0; i < lanes / 2; ++i) {
      if (towards == Towards::columns) {
        lane[2 * i] = first * lanes / 2 + i;
        lane[2 * i + 1] = lanes + second * lanes / 2 + i;
      } else {
        lane[i] = 2 * i + first;
        lane[lanes / 2 + i] = lanes + 2 * i + second;
      }
    }
  }
};

template <class T, Towards towards, int first, int second>
HWY_INLINE Vec<T> pick(Vec<T> a, Vec<T> b) {
  static constexpr Picks<T, towards, first, second> picks;
  const __m512i lanes = _mm512_load_si512(picks.lane);
  if constexpr (sizeof(T) == 4) {
    return typename Vec<T>::Raw{_mm512_permutex2var_ps(a.raw.raw, lanes, b.raw.raw)};
  } else {
    return typename Vec<T>::Raw{_mm512_permutex2var_pd(a.raw.raw, lanes, b.raw.raw)};
  }
}

/// Vector `j` of one perfect shuffle of `v`, or of its inverse.
template <Towards towards, int j, class T, int width>
HWY_INLINE Vec<T> shuffled(const Vec<T> (&v)[width]) {
  if constexpr (towards == Towards::columns) {
    return pick<T, towards, j % 2, (width + j) % 2>(v[j / 2], v[(width + j) / 2]);
  } else {
    return pick<T, towards, 2 * j / width, (2 * j + 1) / width>(v[2 * j % width],
                                                                v[(2 * j + 1) % width]);
  }
}

template <class T, Towards towards, int... j>
void transpose_narrow(void* destination, const void* source, std::int64_t rows) {
  using V = Vec<T>;
  constexpr std::int64_t width = sizeof...(j);
  constexpr bool to_columns = towards == Towards::columns;
  for (std::int64_t row = 0; row < rows; row += V::lanes) {
    const T* from = static_cast<const T*>(source) + (to_columns ? row * width : row);
    T* to = static_cast<T*>(destination) + (to_columns ? row : row * width);
    V v[] = {V::load(from + j * (to_columns ? V::lanes : rows))...};
#pragma GCC unroll 4
    for (int done = 1; done < V::lanes; done *= 2) {
      const V next[] = {shuffled<towards, j>(v)...};
      ((v[j] = next[j]), ...);
    }
    (v[j].store(to + j * (to_columns ? rows : V::lanes)), ...);
  }
}

template <class T, int... j>
NarrowTransposer of_width(Towards towards, std::integer_sequence<int, j...> /*columns*/) {
  return towards == Towards::columns ? transpose_narrow<T, Towards::columns, j...>
                                     : transpose_narrow<T, Towards::rows, j...>;
}

template <int width>
NarrowTransposer find_narrow(DType dtype, std::int64_t wanted, Towards towards) {
  if constexpr (width > widest) {
    return nullptr;
  } else {
    if (wanted != width) return find_narrow<width + 1>(dtype, wanted, towards);
    constexpr std::make_integer_sequence<int, width> columns;
    return dtype == f32 ? of_width<float>(towards, columns) : of_width<double>(towards, columns);
  }
}

NarrowTransposer narrow_for(DType dtype, std::int64_t width, Towards towards) {
  return find_narrow<narrowest>(dtype, width, towards);
}

#else

NarrowTransposer narrow_for(DType /*dtype*/, std::int64_t /*width*/, Towards /*towards*/) {
  return nullptr;
}

#endif

}  // namespace
}  // namespace nd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nd::kernel {

NarrowTransposer narrow_transposer(DType dtype, std::int64_t width, Towards towards) {
  return ND_DISPATCH(narrow_for)(dtype, width, towards);
}

}  // namespace nd::kernel
#endif
