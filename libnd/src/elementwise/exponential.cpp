// Roots, powers, exponentials, logarithms and the error function.

#include <nd/kernel/dispatch.h>
#include <nd/ops/arithmetic.h>
#include <nd/ops/math.h>

#define HWY_TARGET_INCLUDE "elementwise/exponential.cpp"
#include <hwy/foreach_target.h>

#include <nd/kernel/math-inl.h>

#include "elementwise/op-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nd::HWY_NAMESPACE {
namespace {

// `size` to the power, for a normal size and a finite exponent. The error of a logarithm grows with
// the exponent, so it is taken in f64. That is several times quicker than SLEEF's pairs of floats.
HWY_INLINE Vec<float> power_of_size(Vec<float> size, Vec<float> exponent) {
  using V = Vec<float>;
  using Wide = Vec<double>;
  const hn::Half<V::Tag> half;
  const auto parts = math::split_normal(size);
  hn::Vec<decltype(half)> wholes[2];
  hn::Vec<decltype(half)> rests[2];
#pragma GCC unroll 2
  for (int side = 0; side < 2; ++side) {
    const auto widen = [&](V x) {
      return Wide(hn::PromoteTo(
          Wide::Tag(), side == 0 ? hn::LowerHalf(half, x.raw) : hn::UpperHalf(half, x.raw)));
    };
    const Wide f = widen(parts.excess);
    const Wide s = f / (2 + f);
    // log2(1 + f) / s in s^2, to 5e-12
    const Wide series = polynomial(s * s, 2.885390081789993, 0.9617966734431946, 0.5770835677129353,
                                   0.4116736581679423, 0.34071413491492875);
    const Wide doublings = fma(s, series, widen(parts.exponent)) * widen(exponent);
    const Wide whole = rint(doublings);
    wholes[side] = hn::DemoteTo(half, whole.raw);
    rests[side] = hn::DemoteTo(half, (doublings - whole).raw);
  }
  const V whole = hn::Combine(V::Tag(), wholes[1], wholes[0]);
  const V rest = hn::Combine(V::Tag(), rests[1], rests[0]);
  return math::scale(1 + math::small_expm1(rest * std::numbers::ln2), clamp(whole, -200, 200));
}

// Zeros, infinities and other edge cases are left to SLEEF.
Vec<float> power(Vec<float> base, Vec<float> exponent) {
  using V = Vec<float>;
  const V size = power_of_size(abs(base), exponent);
  const Mask<float> is_ordinary =
      (abs(base) >= std::numeric_limits<float>::min()) & isfinite(base) & isfinite(exponent);
  if (HWY_LIKELY(all_lanes(is_ordinary & (base > 0)))) return size;
  const V sign = where(floor(exponent) != exponent, V::nan(),
                       where(2 * floor(0.5 * exponent) == exponent, 1, -1));
  const V value = where(base > 0, size, sign * size);
  return all_lanes(is_ordinary) ? value : where(is_ordinary, value, pow(base, exponent));
}

Vec<double> power(Vec<double> base, Vec<double> exponent) { return pow(base, exponent); }

constexpr auto integer_power = []<class T>(T base, T exponent) -> T {
  if constexpr (std::is_signed_v<T>) {
    if (exponent < 0) return base == 1 || base == -1 ? (exponent % 2 == 0 ? 1 : base) : 0;
  }
  T product = 1;
  for (; exponent != 0; exponent /= 2, base *= base) {
    if (exponent % 2 != 0) product *= base;
  }
  return product;
};

constexpr OpTable sqrt_op = Op<1>("sqrt", 2).floats([](auto x) { return sqrt(x); });
constexpr OpTable rsqrt_op = Op<1>("rsqrt", 3).floats([](auto x) { return 1 / sqrt(x); });
constexpr OpTable cbrt_op = Op<1>("cbrt", 12).floats([](auto x) { return sleef::cbrt(x); });
constexpr OpTable exp_op = Op<1>("exp", 3).floats([](auto x) { return exp(x); });
constexpr OpTable exp2_op = Op<1>("exp2", 3).floats([](auto x) { return exp2(x); });
constexpr OpTable expm1_op = Op<1>("expm1", 4).floats([](auto x) { return expm1(x); });
constexpr OpTable log_op = Op<1>("log", 4).floats([](auto x) { return log(x); });
constexpr OpTable log2_op = Op<1>("log2", 4).floats([](auto x) { return log2(x); });
constexpr OpTable log10_op = Op<1>("log10", 12).floats([](auto x) { return sleef::log10(x); });
constexpr OpTable log1p_op = Op<1>("log1p", 6).floats([](auto x) { return log1p(x); });
constexpr OpTable erf_op = Op<1>("erf", 6).floats([](auto x) { return erf(x); });
constexpr OpTable erfc_op = Op<1>("erfc", 8).floats([](auto x) { return erfc(x); });
constexpr OpTable logaddexp_op = Op<2>("logaddexp", 10).floats([](auto a, auto b) {
  // Equal infinities have no difference.
  return max(a, b) + log1p(exp(where(a == b, 0, -abs(a - b))));
});
constexpr OpTable hypot_op =
    Op<2>("hypot", 8).floats([](auto a, auto b) { return sleef::hypot(a, b); });
// A square is rounded once, so that it is the same however it is asked for.
constexpr OpTable pow_op =
    Op<2>("pow", 24)
        .floats([](auto a, auto b) { return where(b == 2, a * a, power(a, b)); })
        .integers(integer_power);

}  // namespace
}  // namespace nd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nd {

using kernel::apply;

NDArray sqrt(Operand x, Out out) { return apply(ND_DISPATCH(sqrt_op), x, out); }
NDArray rsqrt(Operand x, Out out) { return apply(ND_DISPATCH(rsqrt_op), x, out); }
NDArray cbrt(Operand x, Out out) { return apply(ND_DISPATCH(cbrt_op), x, out); }
NDArray exp(Operand x, Out out) { return apply(ND_DISPATCH(exp_op), x, out); }
NDArray exp2(Operand x, Out out) { return apply(ND_DISPATCH(exp2_op), x, out); }
NDArray expm1(Operand x, Out out) { return apply(ND_DISPATCH(expm1_op), x, out); }
NDArray log(Operand x, Out out) { return apply(ND_DISPATCH(log_op), x, out); }
NDArray log2(Operand x, Out out) { return apply(ND_DISPATCH(log2_op), x, out); }
NDArray log10(Operand x, Out out) { return apply(ND_DISPATCH(log10_op), x, out); }
NDArray log1p(Operand x, Out out) { return apply(ND_DISPATCH(log1p_op), x, out); }
NDArray erf(Operand x, Out out) { return apply(ND_DISPATCH(erf_op), x, out); }
NDArray erfc(Operand x, Out out) { return apply(ND_DISPATCH(erfc_op), x, out); }
NDArray logaddexp(Operand a, Operand b, Out out) {
  return apply(ND_DISPATCH(logaddexp_op), a, b, out);
}
NDArray hypot(Operand a, Operand b, Out out) { return apply(ND_DISPATCH(hypot_op), a, b, out); }

NDArray pow(Operand base, Operand exponent, Out out) {
  const bool squares = exponent.array() == nullptr && exponent.scalar().as<double>() == 2;
  if (squares && base.array() != nullptr && is_floating(base.array()->dtype()))
    return square(base, out);
  return apply(ND_DISPATCH(pow_op), base, exponent, out);
}

}  // namespace nd
#endif
