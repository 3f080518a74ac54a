// Vectors of any width, and shuffles of them by a rule known at compile time. The compiler picks
// the instructions, which Highway 1.0 offers only for some lane types. Compiled once per target.

#if defined(ND_ENGINE_SHUFFLE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ND_ENGINE_SHUFFLE_INL_H
#undef ND_ENGINE_SHUFFLE_INL_H
#else
#define ND_ENGINE_SHUFFLE_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cstring>
#include <utility>

HWY_BEFORE_NAMESPACE();
namespace nd::HWY_NAMESPACE {

/// The most elements that a shuffle should span. Narrow ones are slow to move across a wide vector.
template <class T>
inline constexpr int widest_pack = std::min<int>(HWY_MAX_BYTES / sizeof(T), 16);

/// `n` elements in one register.
template <class T, int n>
struct Pack {
  using Raw [[gnu::vector_size(n * sizeof(T))]] = T;
  Raw raw;

  static HWY_INLINE Pack load(const T* source) {
    Pack pack;
    std::memcpy(&pack.raw, source, sizeof(Raw));
    return pack;
  }

  HWY_INLINE void store(T* destination) const { std::memcpy(destination, &raw, sizeof(Raw)); }
};

template <class Rule, class T, int... lane>
HWY_INLINE auto shuffle_lanes(Pack<T, sizeof...(lane)> a, Pack<T, sizeof...(lane)> b,
                              std::integer_sequence<int, lane...> /*lanes*/) {
  return decltype(a){__builtin_shufflevector(a.raw, b.raw, Rule::source(lane, sizeof...(lane))...)};
}

/// Lane `i` of the result is lane `Rule::source(i, n)` of `a`, or from `n` on, of `b`.
template <class Rule, class T, int n>
HWY_INLINE Pack<T, n> shuffle(Pack<T, n> a, Pack<T, n> b) {
  return shuffle_lanes<Rule, T>(a, b, std::make_integer_sequence<int, n>());
}

/// Within each block of `block` lanes, half `first` of `a` alternates with half `second` of `b`.
template <int block, int first, int second = first>
struct Zip {
  static constexpr int source(int i, int n) {
    const int start = i % 2 == 0 ? first * block / 2 : n + second * block / 2;
    return start + i / block * block + i % block / 2;
  }
};

/// The blocks of parity `first` from `a`, and then those of parity `second` from `b`.
template <int block, int first, int second = first>
struct Unzip {
  static constexpr int source(int i, int n) {
    return (i / block * 2 + (i < n / 2 ? first : second)) * block + i % block;
  }
};

/// Every `step`-th element, from two packs that span them and overlap by one if `step` is even.
template <int step>
struct Stepped {
  static constexpr int source(int i, int n) {
    const int place = step > 0 ? i * step : (i - n + 1) * step;
    return place < n ? place : place + 1;
  }
};

/// Elements `0, step, 2 * step, ...` for a step of at most 2 either way. It reads nothing beyond
/// the first and last of them.
template <int step, int n, class T>
HWY_INLINE Pack<T, n> load_stepped(const T* source) {
  using P = Pack<T, n>;
  if constexpr (step == 1) {
    return P::load(source);
  } else {
    const T* lowest = step > 0 ? source : source + (n - 1) * step;
    return shuffle<Stepped<step>>(P::load(lowest), P::load(step == -1 ? lowest : lowest + n - 1));
  }
}

}  // namespace nd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
