// The trigonometric and hyperbolic functions.

#include <nd/kernel/dispatch.h>
#include <nd/ops/math.h>

#include <numbers>

#define HWY_TARGET_INCLUDE "elementwise/trigonometric.cpp"
#include <hwy/foreach_target.h>

#include <nd/kernel/math-inl.h>

#include "elementwise/op-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nd::HWY_NAMESPACE {
namespace {

// Beyond this, x * x + 1 is x * x, and below it x * x cannot overflow.
constexpr double large = 0x1p30;

template <class V>
V sinh(V x) {
  const V size = abs(x);
  const V grown = expm1(at_most(size, 25));
  return copysign(where(size > 25, scaled_exp(size, -1), 0.5 * (grown + grown / (grown + 1))), x);
}

template <class V>
V cosh(V x) {
  const V half = scaled_exp(abs(x), -1);  // e^x alone overflows before cosh does
  return half + 0.25 / half;
}

template <class V>
V asinh(V x) {
  const V size = abs(x);
  const V excess = size + size * size / (1 + sqrt(fma(size, size, 1)));
  return copysign(
      log1p(where(size > large, size - 1, excess)) + where(size > large, std::numbers::ln2, 0), x);
}

template <class V>
V acosh(V x) {
  const V above = x - 1;
  const V excess = above + sqrt(above * (above + 2));
  return log1p(where(x > large, above, excess)) +
         where(x > large, std::numbers::ln2, where(x < 1, V::nan(), 0));
}

template <class V>
V atanh(V x) {
  const V size = abs(x);
  return copysign(0.5 * log1p(2 * size / (1 - size)), x);
}

constexpr OpTable sin_op = Op<1>("sin", 8).floats([](auto x) { return sin(x); });
constexpr OpTable cos_op = Op<1>("cos", 8).floats([](auto x) { return cos(x); });
constexpr OpTable tan_op = Op<1>("tan", 12).floats([](auto x) { return sleef::tan(x); });
constexpr OpTable asin_op = Op<1>("asin", 8).floats([](auto x) { return sleef::asin(x); });
constexpr OpTable acos_op = Op<1>("acos", 8).floats([](auto x) { return sleef::acos(x); });
constexpr OpTable atan_op = Op<1>("atan", 8).floats([](auto x) { return sleef::atan(x); });
constexpr OpTable sinh_op = Op<1>("sinh", 8).floats([](auto x) { return sinh(x); });
constexpr OpTable cosh_op = Op<1>("cosh", 4).floats([](auto x) { return cosh(x); });
constexpr OpTable tanh_op = Op<1>("tanh", 4).floats([](auto x) { return tanh(x); });
constexpr OpTable asinh_op = Op<1>("asinh", 10).floats([](auto x) { return asinh(x); });
constexpr OpTable acosh_op = Op<1>("acosh", 10).floats([](auto x) { return acosh(x); });
constexpr OpTable atanh_op = Op<1>("atanh", 8).floats([](auto x) { return atanh(x); });
constexpr OpTable atan2_op =
    Op<2>("atan2", 12).floats([](auto y, auto x) { return sleef::atan2(y, x); });

}  // namespace
}  // namespace nd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nd {

using kernel::apply;

NDArray sin(Operand x, Out out) { return apply(ND_DISPATCH(sin_op), x, out); }
NDArray cos(Operand x, Out out) { return apply(ND_DISPATCH(cos_op), x, out); }
NDArray tan(Operand x, Out out) { return apply(ND_DISPATCH(tan_op), x, out); }
NDArray asin(Operand x, Out out) { return apply(ND_DISPATCH(asin_op), x, out); }
NDArray acos(Operand x, Out out) { return apply(ND_DISPATCH(acos_op), x, out); }
NDArray atan(Operand x, Out out) { return apply(ND_DISPATCH(atan_op), x, out); }
NDArray sinh(Operand x, Out out) { return apply(ND_DISPATCH(sinh_op), x, out); }
NDArray cosh(Operand x, Out out) { return apply(ND_DISPATCH(cosh_op), x, out); }
NDArray tanh(Operand x, Out out) { return apply(ND_DISPATCH(tanh_op), x, out); }
NDArray asinh(Operand x, Out out) { return apply(ND_DISPATCH(asinh_op), x, out); }
NDArray acosh(Operand x, Out out) { return apply(ND_DISPATCH(acosh_op), x, out); }
NDArray atanh(Operand x, Out out) { return apply(ND_DISPATCH(atanh_op), x, out); }
NDArray atan2(Operand y, Operand x, Out out) { return apply(ND_DISPATCH(atan2_op), y, x, out); }

}  // namespace nd
#endif
