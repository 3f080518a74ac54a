// Arithmetic, extrema and rounding.

#include <nd/kernel/dispatch.h>
#include <nd/ops/arithmetic.h>

#define HWY_TARGET_INCLUDE "elementwise/arithmetic.cpp"
#include <hwy/foreach_target.h>

#include "elementwise/op-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nd::HWY_NAMESPACE {
namespace {

constexpr auto smaller = []<class V>(V a, V b) {
  if constexpr (is_vec<V>)
    return min(a, b);
  else
    return b < a ? b : a;
};
constexpr auto larger = []<class V>(V a, V b) {
  if constexpr (is_vec<V>)
    return max(a, b);
  else
    return a < b ? b : a;
};
constexpr auto unchanged = [](auto x) { return x; };

constexpr OpTable add_op = Op<2>("add").numbers([](auto a, auto b) { return a + b; });
constexpr OpTable subtract_op =
    Op<2>("subtract", 1, Typing::no_bool).numbers([](auto a, auto b) { return a - b; });
constexpr OpTable multiply_op = Op<2>("multiply").numbers([](auto a, auto b) { return a * b; });
constexpr OpTable divide_op = Op<2>("divide", 2).cheap_floats([](auto a, auto b) { return a / b; });
constexpr OpTable negative_op =
    Op<1>("negative", 1, Typing::no_bool).numbers([](auto x) { return -x; });
constexpr OpTable square_op = Op<1>("square").numbers([](auto x) { return x * x; });
constexpr OpTable reciprocal_op = Op<1>("reciprocal", 2).floats([](auto x) { return 1 / x; });
constexpr OpTable copysign_op =
    Op<2>("copysign").floats([](auto a, auto b) { return copysign(a, b); });
constexpr OpTable abs_op = Op<1>("abs").floats([](auto x) { return abs(x); }).integers([](auto x) {
  return x > 0 || std::is_unsigned_v<decltype(x)> ? x : -x;
});
constexpr OpTable sign_op =
    Op<1>("sign").floats([](auto x) { return sign(x); }).integers([](auto x) {
      return x > 0 ? 1 : x == 0 ? 0 : -1;
    });

constexpr OpTable minimum_op = Op<2>("minimum").numbers(smaller);
constexpr OpTable maximum_op = Op<2>("maximum").numbers(larger);
constexpr OpTable clip_op =
    Op<3>("clip", 1, Typing::clipping).numbers([](auto x, auto low, auto high) {
      return smaller(larger(x, low), high);
    });

// The baseline target emulates rounding, and would lose the sign of a zero result.
constexpr OpTable floor_op =
    Op<1>("floor").floats([](auto x) { return copysign(floor(x), x); }).integers(unchanged);
constexpr OpTable ceil_op =
    Op<1>("ceil").floats([](auto x) { return copysign(ceil(x), x); }).integers(unchanged);
constexpr OpTable trunc_op =
    Op<1>("trunc").floats([](auto x) { return copysign(trunc(x), x); }).integers(unchanged);
constexpr OpTable rint_op =
    Op<1>("rint").floats([](auto x) { return copysign(rint(x), x); }).integers(unchanged);

}  // namespace
}  // namespace nd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nd {

using kernel::apply;
using kernel::update;

NDArray add(Operand a, Operand b, Out out) { return apply(ND_DISPATCH(add_op), a, b, out); }
NDArray subtract(Operand a, Operand b, Out out) {
  return apply(ND_DISPATCH(subtract_op), a, b, out);
}
NDArray multiply(Operand a, Operand b, Out out) {
  return apply(ND_DISPATCH(multiply_op), a, b, out);
}
NDArray divide(Operand a, Operand b, Out out) { return apply(ND_DISPATCH(divide_op), a, b, out); }
NDArray negative(Operand x, Out out) { return apply(ND_DISPATCH(negative_op), x, out); }
NDArray square(Operand x, Out out) { return apply(ND_DISPATCH(square_op), x, out); }
NDArray reciprocal(Operand x, Out out) { return apply(ND_DISPATCH(reciprocal_op), x, out); }
NDArray copysign(Operand a, Operand b, Out out) {
  return apply(ND_DISPATCH(copysign_op), a, b, out);
}
NDArray abs(Operand x, Out out) { return apply(ND_DISPATCH(abs_op), x, out); }
NDArray sign(Operand x, Out out) { return apply(ND_DISPATCH(sign_op), x, out); }
NDArray minimum(Operand a, Operand b, Out out) { return apply(ND_DISPATCH(minimum_op), a, b, out); }
NDArray maximum(Operand a, Operand b, Out out) { return apply(ND_DISPATCH(maximum_op), a, b, out); }
NDArray clip(Operand x, Operand low, Operand high, Out out) {
  return apply(ND_DISPATCH(clip_op), x, low, high, out);
}
NDArray floor(Operand x, Out out) { return apply(ND_DISPATCH(floor_op), x, out); }
NDArray ceil(Operand x, Out out) { return apply(ND_DISPATCH(ceil_op), x, out); }
NDArray trunc(Operand x, Out out) { return apply(ND_DISPATCH(trunc_op), x, out); }
NDArray rint(Operand x, Out out) { return apply(ND_DISPATCH(rint_op), x, out); }
NDArray round(Operand x, Out out) { return rint(x, out); }

// ND4J's spellings.
NDArray NDArray::add(Operand b) const { return nd::add(*this, b); }
NDArray NDArray::sub(Operand b) const { return subtract(*this, b); }
NDArray NDArray::mul(Operand b) const { return multiply(*this, b); }
NDArray NDArray::div(Operand b) const { return divide(*this, b); }
NDArray NDArray::rsub(Operand b) const { return subtract(b, *this); }
NDArray NDArray::rdiv(Operand b) const { return divide(b, *this); }
NDArray NDArray::neg() const { return negative(*this); }

NDArray& NDArray::addi(Operand b) & { return update(*this, ND_DISPATCH(add_op), *this, b); }
NDArray& NDArray::subi(Operand b) & { return update(*this, ND_DISPATCH(subtract_op), *this, b); }
NDArray& NDArray::muli(Operand b) & { return update(*this, ND_DISPATCH(multiply_op), *this, b); }
NDArray& NDArray::divi(Operand b) & { return update(*this, ND_DISPATCH(divide_op), *this, b); }
NDArray& NDArray::rsubi(Operand b) & { return update(*this, ND_DISPATCH(subtract_op), b, *this); }
NDArray& NDArray::rdivi(Operand b) & { return update(*this, ND_DISPATCH(divide_op), b, *this); }
NDArray& NDArray::negi() & { return update(*this, ND_DISPATCH(negative_op), *this); }

}  // namespace nd
#endif
