// The vector maths that formulas use: within 4 ULP over the whole range, with C's special values.
// Compiled once per target.
//
// What networks spend their time in is written here, so that it inlines into formulas; the rest is
// SLEEF's. Each polynomial interpolates the function named beside it at Chebyshev nodes.

#if defined(ND_KERNEL_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ND_KERNEL_MATH_INL_H
#undef ND_KERNEL_MATH_INL_H
#else
#define ND_KERNEL_MATH_INL_H
#endif

#include <nd/kernel/sleef-inl.h>
#include <nd/kernel/vec-inl.h>

#include <bit>
#include <numbers>

HWY_BEFORE_NAMESPACE();
namespace nd::HWY_NAMESPACE {

using sleef::cos;
using sleef::pow;
using sleef::sin;

/// c0 + c1 x + c2 x^2 + ...
template <class V, class... Rest>
HWY_INLINE V polynomial(V x, double c0, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return c0;
  } else {
    return fma(polynomial(x, rest...), x, c0);
  }
}

namespace math {

template <class T>
struct Format {
  using Bits = hwy::MakeSigned<T>;
  static constexpr bool is_f32 = sizeof(T) == 4;
  static constexpr int mantissa_bits = std::numeric_limits<T>::digits - 1;
  static constexpr int bias = std::numeric_limits<T>::max_exponent - 1;
  // Adding this rounds to an integer, and leaves that integer in the low bits.
  static constexpr T rounder = static_cast<T>(Bits{3} << (mantissa_bits - 1));
  // ln 2 in two parts. The first is short enough that any exponent times it is exact.
  static constexpr double ln2_high = is_f32 ? 0x1.62e4p-1 : 0x1.62e42feep-1;
  static constexpr double ln2_low = is_f32 ? 1.4286068203094173e-6 : 1.9082149292705877e-10;
  // 2^x is 0 or infinite outside this, and e^x too.
  static constexpr double exp_limit = is_f32 ? 160 : 1100;
  // e^-x rounds to 0 from here on. Up to here, 2^headroom e^-x and its reciprocal are normal.
  static constexpr double underflow = is_f32 ? 104.5 : 746;
  static constexpr int headroom = is_f32 ? 32 : 64;
  static constexpr double two_to_minus_headroom = is_f32 ? 0x1p-32 : 0x1p-64;
};

// True where `scale` is one instruction. Elsewhere it is nine, and worth avoiding.
inline constexpr bool has_scaling = HWY_TARGET == HWY_AVX3;

template <class T>
HWY_INLINE Vec<T> nearest_integer(Vec<T> x, double factor) {
  return fma(x, factor, Format<T>::rounder) - Format<T>::rounder;
}

// 2^n, given `rounder + bias + n`.
template <class T>
HWY_INLINE Vec<T> power_from_low_bits(Vec<T> biased) {
  using Bits = typename Format<T>::Bits;
  return bits_as<T>(Vec<Bits>(hn::ShiftLeft<Format<T>::mantissa_bits>(bits_as<Bits>(biased).raw)));
}

// 2^n, for whole n in the normal range.
template <class T>
HWY_INLINE Vec<T> power_of_two(Vec<T> n) {
  return power_from_low_bits(n + (Format<T>::rounder + Format<T>::bias));
}

// x 2^n, for whole n up to twice the normal range, rounded once.
template <class T>
HWY_INLINE Vec<T> scale(Vec<T> x, Vec<T> n) {
#if HWY_TARGET == HWY_AVX3
  if constexpr (Format<T>::is_f32) {
    return typename Vec<T>::Raw{_mm512_scalef_ps(x.raw.raw, n.raw.raw)};
  } else {
    return typename Vec<T>::Raw{_mm512_scalef_pd(x.raw.raw, n.raw.raw)};
  }
#else
  const Vec<T> half = nearest_integer(n, 0.5);
  return x * power_of_two(half) * power_of_two(n - half);
#endif
}

// e^r - 1, for |r| <= ln(2) / 2.
template <class T>
HWY_INLINE Vec<T> small_expm1(Vec<T> r) {
  // (e^r - 1 - r) / r^2
  if constexpr (Format<T>::is_f32) {
    return fma(r * r, polynomial(r, 0.5, 0.166665767, 0.0416665542, 8.36323288e-3, 1.39262508e-3),
               r);
  } else {
    return fma(r * r,
               polynomial(r, 0.5, 0.16666666666666671, 0.04166666666666667, 8.3333333333260831e-3,
                          1.3888888888883711e-3, 1.9841269875002279e-4, 2.4801587325677462e-5,
                          2.7557255170000887e-6, 2.755727347871858e-7, 2.5105312729622102e-8,
                          2.0914755325893202e-9),
               r);
  }
}

// A number as 2^exponent (1 + excess).
template <class T>
struct Split {
  Vec<T> exponent;
  Vec<T> excess;
};

// A number as exponent ln(2) + rest, where |rest| <= ln(2) / 2.
template <class T>
struct Reduced {
  Vec<T> exponent;
  Vec<T> rest;
  Vec<T> power;  // 2^(exponent + shift), if that is normal
};

// For |x| <= exp_limit. `shift` is even, so it does not change how ties are rounded.
template <int shift = 0, class T>
HWY_INLINE Reduced<T> reduce(Vec<T> x) {
  using F = Format<T>;
  constexpr T rounder = F::rounder + (F::bias + shift);
  const Vec<T> biased = fma(x, std::numbers::log2e, rounder);
  const Vec<T> n = biased - rounder;
  return {n, fma(n, -F::ln2_low, fma(n, -F::ln2_high, x)), power_from_low_bits(biased)};
}

// e^(x + tail), for |x| <= exp_limit and a tiny tail.
template <class T, class... Tail>
HWY_INLINE Split<T> split_exp(Vec<T> x, Tail... tail) {
  const Reduced<T> parts = reduce(x);
  return {parts.exponent, small_expm1((parts.rest + ... + tail))};
}

// A positive normal x, with 1 + excess between sqrt(1/2) and sqrt(2).
template <class T>
HWY_INLINE Split<T> split_normal(Vec<T> x) {
  using F = Format<T>;
  using Bits = typename F::Bits;
  constexpr auto lowest = std::bit_cast<Bits>(static_cast<T>(std::numbers::sqrt2 / 2));
  const Vec<Bits> exponent = hn::ShiftRight<F::mantissa_bits>((bits_as<Bits>(x) - lowest).raw);
  const Vec<Bits> mantissa =
      bits_as<Bits>(x) - Vec<Bits>(hn::ShiftLeft<F::mantissa_bits>(exponent.raw));
  return {bits_as<T>(exponent + std::bit_cast<Bits>(F::rounder)) - F::rounder,
          bits_as<T>(mantissa) - 1};
}

// log(1 + f), for the excess of `split_normal`.
template <class T>
HWY_INLINE Vec<T> small_log1p(Vec<T> f) {
  const Vec<T> s = f / (2 + f);
  const Vec<T> z = s * s;
  // (2 atanh(s) / s - 2) / z
  const Vec<T> series =
      Format<T>::is_f32 ? polynomial(z, 0.66666685, 0.399887806, 0.295799494)
                        : polynomial(z, 0.66666666666666697, 0.39999999999899504,
                                     0.28571428625975485, 0.2222221113479508, 0.18182889125261722,
                                     0.15331721600556041, 0.14616449685043406);
  return fma(s, fma(z, series, -f), f);
}

// `combine(exponent, log(1 + excess))` of x, or what every logarithm gives at a special value.
template <class T, class Combine>
HWY_INLINE Vec<T> logarithm(Vec<T> x, Combine combine) {
  using V = Vec<T>;
  const Mask<T> is_normal = (x >= std::numeric_limits<T>::min()) & (x < V::infinity());
  if (HWY_LIKELY(all_lanes(is_normal))) {
    const Split<T> parts = split_normal(x);
    return combine(parts.exponent, small_log1p(parts.excess));
  }
  const Split<T> parts = split_normal(where(is_normal, x, x * 0x1p64));
  const V value = combine(parts.exponent - where(is_normal, 0, 64), small_log1p(parts.excess));
  return where((x > 0) & isfinite(x), value,
               where(x == 0, -V::infinity(), where(x > 0, x, V::nan())));
}

}  // namespace math

/// e^x 2^n, with no overflow on the way.
template <class T>
HWY_INLINE Vec<T> scaled_exp(Vec<T> x, int n) {
  constexpr double limit = math::Format<T>::exp_limit;
  const auto parts = math::split_exp(clamp(x, -limit, limit));
  return math::scale(1 + parts.excess, n == 0 ? parts.exponent : parts.exponent + n);
}

template <class T>
HWY_INLINE Vec<T> exp(Vec<T> x) {
  // Far from overflow and underflow, this gives the same bits.
  if (!math::has_scaling && HWY_LIKELY(all_lanes(abs(x) < math::Format<T>::exp_limit / 2.5))) {
    const auto parts = math::reduce(x);
    return fma(math::small_expm1(parts.rest), parts.power, parts.power);
  }
  return scaled_exp(x, 0);
}

template <class T>
HWY_INLINE Vec<T> exp2(Vec<T> x) {
  constexpr double limit = math::Format<T>::exp_limit;
  const Vec<T> held = clamp(x, -limit, limit);
  const Vec<T> n = math::nearest_integer(held, 1);
  return math::scale(1 + math::small_expm1((held - n) * std::numbers::ln2), n);
}

template <class T>
HWY_INLINE Vec<T> expm1(Vec<T> x) {
  const auto parts = math::split_exp(clamp(x, -40, math::Format<T>::exp_limit));
  // 2^n (m + 1) - 1, with the 1 scaled down first so that nothing cancels or overflows early.
  const Vec<T> offset = 1 - math::power_of_two(-at_most(parts.exponent, 60));
  return copysign(math::scale(parts.excess + offset, parts.exponent), x);
}

/// `expm1` for |x| <= 40, in fewer steps. The sign of a zero is lost.
template <class T>
HWY_INLINE Vec<T> moderate_expm1(Vec<T> x) {
  const auto parts = math::reduce(x);
  return fma(parts.power, math::small_expm1(parts.rest), parts.power - 1);
}

template <class T>
HWY_INLINE Vec<T> tanh(Vec<T> x) {
  const Vec<T> size = at_most(abs(x), 20);
  const Vec<T> grown = moderate_expm1(size + size);
  return copysign(grown / (grown + 2), x);
}

template <class T>
HWY_INLINE Vec<T> log(Vec<T> x) {
  return math::logarithm(x, [](auto exponent, auto rest) {
    return fma(exponent, math::Format<T>::ln2_high, fma(exponent, math::Format<T>::ln2_low, rest));
  });
}

template <class T>
HWY_INLINE Vec<T> log2(Vec<T> x) {
  return math::logarithm(
      x, [](auto exponent, auto rest) { return fma(rest, std::numbers::log2e, exponent); });
}

template <class T>
HWY_INLINE Vec<T> log1p(Vec<T> x) {
  const Vec<T> sum = 1 + x;
  const Vec<T> rough = log(sum);
  const Vec<T> lost = x - (sum - 1);
  return where(isfinite(rough), copysign(rough + lost / sum, x), rough);
}

template <class T>
HWY_INLINE Vec<T> erf(Vec<T> x) {
  if constexpr (math::Format<T>::is_f32) {
    const Vec<T> size = at_most(abs(x), 4);
    // erf(x) / x - 1 in x^2, and log(erfc(x)) in x - 1
    const Vec<T> near = polynomial(size * size, 0.128379166, -0.376126267, 0.112835947,
                                   -0.026854212, 5.18908742e-3, -8.01686429e-4, 7.87587506e-5);
    const Vec<T> far = polynomial(size - 1, -1.84960584, -2.63895347, -0.843204155, -0.0413113347,
                                  9.73253801e-3, -1.80944884e-3, 2.2403049e-4, -1.32723618e-5);
    const auto parts = math::split_exp(far);
    return copysign(
        where(size < 1, fma(near, size, size), 1 - math::scale(1 + parts.excess, parts.exponent)),
        x);
  } else {
    return where(abs(x) < 1e-100, x * (2 * std::numbers::inv_sqrtpi), sleef::erf(x));
  }
}

template <class T>
HWY_INLINE Vec<T> erfc(Vec<T> x) {
  if constexpr (math::Format<T>::is_f32) {
    const Vec<T> size = at_most(abs(x), 10.1);
    // (1 + 2x) e^(x^2) erfc(x) - 1 in (x - 2) / (x + 2)
    const Vec<T> shape = polynomial((size - 2) / (size + 2), 0.276978377, -0.0927639562,
                                    -0.166030427, 0.16405506, -0.0542140764, -8.06145042e-3,
                                    8.66313716e-3, 1.32829174e-3, -1.2623772e-3, -4.23322257e-4);
    // Rounding x^2 would cost up to 64 ULP, so it is split at a value whose square is exact.
    const Vec<T> coarse = (size + 0x1p15) - 0x1p15;
    const auto parts = math::split_exp(-coarse * coarse, (coarse - size) * (coarse + size));
    const Vec<T> product = 1 + (fma(shape, parts.excess, parts.excess) + shape);
    const Vec<T> tail = math::scale(product / fma(size, 2, 1), parts.exponent);
    return where(x < 0, 2 - tail, tail);
  } else {
    return sleef::erfc(x);
  }
}

}  // namespace nd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
