#include "random/kernels.h"

#include <nd/kernel/dispatch.h>

#include <algorithm>
#include <numbers>

#define HWY_TARGET_INCLUDE "random/kernels.cpp"
#include <hwy/foreach_target.h>

#include <nd/kernel/math-inl.h>

#include "index/compress-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nd::HWY_NAMESPACE {
namespace {

using detail::Affine;
using detail::Word;
using Wide = Vec<std::uint64_t>;

/// Philox states, one to a lane. Each 32-bit word sits in the low half of a 64-bit lane, where the
/// widening multiplication wants it; the high halves hold rubbish until the end.
struct Blocks {
  Wide::Raw x0, x1, x2, x3;

  HWY_INLINE Blocks(Wide counter = 0, std::uint64_t draw = 0)
      : x0(counter.raw),
        x1(hn::ShiftRight<32>(counter.raw)),
        x2(Wide(draw).raw),
        x3(Wide(draw >> 32U).raw) {}

  HWY_INLINE void round(Wide key0, Wide key1) {
    const auto times = [](Wide::Raw x, std::uint32_t factor) HWY_ATTR {
      using Narrow = Vec<std::uint32_t>;
      return hn::MulEven(hn::BitCast(Narrow::Tag(), x), Narrow(factor).raw);
    };
    const auto first = times(x0, 0xD2511F53U);
    const auto second = times(x2, 0xCD9E8D57U);
    x0 = hn::Xor3(hn::ShiftRight<32>(second), x1, key0.raw);
    x2 = hn::Xor3(hn::ShiftRight<32>(first), x3, key1.raw);
    x1 = second;
    x3 = first;
  }

  HWY_INLINE void store(std::uint64_t* words) const {
    const auto join = [](Wide::Raw low, Wide::Raw high) HWY_ATTR {
      return hn::OrAnd(hn::ShiftLeft<32>(high), low, Wide(0xFFFFFFFFU).raw);
    };
    hn::StoreInterleaved2(join(x0, x1), join(x2, x3), Wide::Tag(), words);
  }
};

HWY_FLATTEN void philox(void* words, std::int64_t groups, std::uint64_t key, std::uint64_t block,
                        std::uint64_t draw) {
  // Independent states hide the latency of the multiplications, as far as registers allow.
  constexpr int ways = Wide::lanes >= 8 ? 4 : 2;
  constexpr std::uint64_t rounds = 10;
  std::uint64_t keys[rounds][2];
  for (std::uint64_t round = 0; round < rounds; ++round) {
    keys[round][0] = key + round * 0x9E3779B9U;
    keys[round][1] = (key >> 32U) + round * 0xBB67AE85U;
  }
  auto* out = static_cast<std::uint64_t*>(words);
  Wide counter = Wide::iota() + block;
  for (std::int64_t at = 0; at < groups * detail::group_blocks; at += ways * Wide::lanes) {
    Blocks states[ways];
    for (Blocks& state : states) {
      state = Blocks(counter, draw);
      counter += Wide::lanes;
    }
    // Unrolled, the early products that depend on the draw alone leave the loop.
#pragma GCC unroll 10
    for (const auto& pair : keys) {
      for (Blocks& state : states) state.round(pair[0], pair[1]);
    }
    for (int k = 0; k < ways; ++k) states[k].store(out + 2 * (at + k * Wide::lanes));
  }
}

/// The top `bits` bits of each word, as a whole number.
template <class T, int bits>
HWY_INLINE Vec<T> top_bits(const Word<T>* words) {
  const Vec<Word<T>> top = hn::ShiftRight<int{sizeof(T)} * 8 - bits>(Vec<Word<T>>::load(words).raw);
  return hn::ConvertTo(typename Vec<T>::Tag(), bits_as<std::make_signed_t<Word<T>>>(top).raw);
}

/// Evenly spaced values in [0, 1).
template <class T>
HWY_INLINE Vec<T> below_one(const Word<T>* words) {
  return top_bits<T, std::numeric_limits<T>::digits>(words) *
         (std::numeric_limits<T>::epsilon() / 2);
}

/// Exponential samples. The logarithm's argument lies in (0, 1], and is finest near 0: in the tail.
template <class T>
HWY_INLINE Vec<T> exponentials(const Word<T>* words) {
  constexpr int bits = sizeof(T) * 8 - 1;
  const auto parts = math::split_normal(top_bits<T, bits>(words) + 0.5);
  return fma(bits - parts.exponent, std::numbers::ln2, 0 - math::small_log1p(parts.excess));
}

/// sin(2 pi x), for |x| <= 1/4.
template <class T>
HWY_INLINE Vec<T> sine_of_turns(Vec<T> x) {
  // sin(2 pi x) / x in x^2, interpolated at Chebyshev nodes
  if constexpr (sizeof(T) == 4) {
    return x * polynomial(x * x, 6.28318528, -41.3416806, 81.6024764, -76.5811726, 39.7598271);
  } else {
    return x * polynomial(x * x, 6.283185307179586, -41.341702240399755, 81.60524927607362,
                          -76.70585975282492, 42.058693925428685, -15.0946416761179,
                          3.8199280942271643, -0.7177337921413454, 0.10089695501646812);
  }
}

/// Affine with its numbers in vectors.
template <class T>
struct Placement {
  Vec<T> shift, scale, lowest, highest;

  HWY_INLINE explicit Placement(const Affine& affine)
      : shift(affine.shift), scale(affine.scale), lowest(affine.lowest), highest(affine.highest) {}
  HWY_INLINE Vec<T> operator()(Vec<T> x) const { return clamp(shift + scale * x, lowest, highest); }
};

template <class T>
HWY_INLINE void store_within(Vec<T> values, T* out, std::int64_t at, std::int64_t count) {
  if (at + Vec<T>::lanes <= count) {
    values.store(out + at);
  } else if (at < count) {
    values.store(out + at, count - at);
  }
}

template <class T, bool is_exponential>
HWY_FLATTEN void one_for_one(T* out, const Word<T>* words, std::int64_t count,
                             const Affine& affine) {
  const Placement<T> place(affine);
  for (std::int64_t at = 0; at < count; at += Vec<T>::lanes) {
    store_within(place(is_exponential ? exponentials<T>(words + at) : below_one<T>(words + at)),
                 out, at, count);
  }
}

/// Box-Muller: calls `use(at, samples)` for vectors that cover [0, count). A word's partner is 64
/// bytes on, whatever the vector width.
template <class T, class Use>
HWY_INLINE void for_normals(const Word<T>* words, std::int64_t count, const Use& use) {
  constexpr std::int64_t half = 64 / sizeof(T);
  constexpr std::int64_t parts = half / Vec<T>::lanes;
  for (std::int64_t at = 0; at < count; at += 2 * half) {
    Vec<T> sines[parts];
    for (std::int64_t k = 0; k < parts; ++k) {
      const Word<T>* first = words + at + k * Vec<T>::lanes;
      const Vec<T> radius = sqrt(2 * exponentials<T>(first));
      // The angle is a fraction of a turn, so folding it into a quarter rounds nothing.
      const Vec<T> turns = below_one<T>(first + half) - 0.5;
      const Vec<T> complement = 0.25 - abs(turns);
      use(at + k * Vec<T>::lanes, radius * sine_of_turns(complement));
      sines[k] = radius * sine_of_turns(copysign(0.25 - abs(complement), turns));
    }
    for (std::int64_t k = 0; k < parts; ++k) use(at + half + k * Vec<T>::lanes, sines[k]);
  }
}

template <class T>
HWY_FLATTEN void normal(T* out, const Word<T>* words, std::int64_t count, const Affine& affine) {
  const Placement<T> place(affine);
  for_normals<T>(words, count, [&](std::int64_t at, Vec<T> samples) HWY_ATTR {
    store_within(place(samples), out, at, count);
  });
}

template <class T>
void log_normal(T* out, const Word<T>* words, std::int64_t count, const Affine& affine) {
  normal(out, words, count, affine);
  for (std::int64_t at = 0; at < count; at += Vec<T>::lanes) {
    const bool is_whole = at + Vec<T>::lanes <= count;
    store_within(exp(is_whole ? Vec<T>::load(out + at) : Vec<T>::load(out + at, count - at)), out,
                 at, count);
  }
}

template <class T>
HWY_FLATTEN std::int64_t normal_within(T* out, const Word<T>* words, std::int64_t count, T low,
                                       T high, const Affine& affine) {
  const Placement<T> place(affine);
  T* next = out;
  for_normals<T>(words, count, [&](std::int64_t /*at*/, Vec<T> samples) HWY_ATTR {
    next = store_selected(place(samples), (samples >= low) & (samples <= high), next);
  });
  return next - out;
}

template <class Bits>
void bernoulli(void* untyped, const std::uint32_t* HWY_RESTRICT words, std::int64_t count,
               std::uint32_t threshold, const void* value) {
  auto* HWY_RESTRICT out = static_cast<Bits*>(untyped);
  Bits bits = 0;
  std::memcpy(&bits, value, sizeof(Bits));
  for (std::int64_t i = 0; i < count; ++i) out[i] = words[i] < threshold ? bits : 0;
}

template <class T>
bool integers(T* HWY_RESTRICT out, const std::uint32_t* HWY_RESTRICT words, std::int64_t count,
              T low, std::uint32_t range, std::uint32_t threshold) {
  using Narrow = Vec<std::uint32_t>;
  Narrow least = UINT32_MAX;
  for (std::int64_t at = 0; at < count; at += Narrow::lanes) {
    const Narrow x = Narrow::load(words + at);
    least = min(least, x * range);
    const auto even = hn::MulEven(x.raw, Narrow(range).raw);
    const auto odd = hn::MulEven(hn::Shuffle2301(x.raw), Narrow(range).raw);
    const auto high = hn::OddEven(hn::BitCast(Narrow::Tag(), odd),
                                  hn::Shuffle2301(hn::BitCast(Narrow::Tag(), even)));
    if constexpr (sizeof(T) == 4) {
      store_within(bits_as<T>(Narrow(high)) + low, out, at, count);
    } else {
      const hn::Half<Narrow::Tag> half;
      const Wide lower = hn::PromoteTo(Wide::Tag(), hn::LowerHalf(half, high));
      const Wide upper = hn::PromoteTo(Wide::Tag(), hn::UpperHalf(half, high));
      store_within(bits_as<T>(lower) + low, out, at, count);
      store_within(bits_as<T>(upper) + low, out, at + Wide::lanes, count);
    }
  }
  return !any_lane(least < threshold);
}

template <class T>
constexpr detail::RealKernels<T> real_table{one_for_one<T, false>, normal<T>, log_normal<T>,
                                            one_for_one<T, true>, normal_within<T>};

constexpr detail::RandomKernels random_table{philox,
                                             real_table<float>,
                                             real_table<double>,
                                             {bernoulli<std::uint8_t>, bernoulli<std::uint16_t>,
                                              bernoulli<std::uint32_t>, bernoulli<std::uint64_t>},
                                             {integers<std::int32_t>, integers<std::int64_t>}};

}  // namespace
}  // namespace nd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
const nd::detail::RandomKernels& nd::detail::random_kernels() { return ND_DISPATCH(random_table); }
#endif
