#pragma once

#include <nd/core/ndarray.h>

// Element-wise arithmetic. Operands are arrays or plain numbers, and broadcast. Each op returns a
// new array, or writes to `out` and returns that. Integers wrap and never raise a signal.

namespace nd {

/// `a + b`. For bool, `or`.
ND_API NDArray add(Operand a, Operand b, Out out = {});
/// `a - b`. Bool is refused.
ND_API NDArray subtract(Operand a, Operand b, Out out = {});
/// `a * b`. For bool, `and`.
ND_API NDArray multiply(Operand a, Operand b, Out out = {});
/// `a / b`. Integers give f64.
ND_API NDArray divide(Operand a, Operand b, Out out = {});
/// `-x`. Bool is refused.
ND_API NDArray negative(Operand x, Out out = {});
/// `a / b` rounded down, as Python's `//`. An integer divided by 0 gives 0.
ND_API NDArray floor_divide(Operand a, Operand b, Out out = {});
/// The remainder with the sign of `b`, as Python's `%`. For integers, 0 if `b` is 0.
ND_API NDArray remainder(Operand a, Operand b, Out out = {});
/// The remainder with the sign of `a`, as C's. For integers, 0 if `b` is 0.
ND_API NDArray fmod(Operand a, Operand b, Out out = {});
/// The smaller of `a` and `b`, or NaN if either is.
ND_API NDArray minimum(Operand a, Operand b, Out out = {});
/// The larger of `a` and `b`, or NaN if either is.
ND_API NDArray maximum(Operand a, Operand b, Out out = {});
/// `minimum(maximum(x, low), high)`, in one pass.
ND_API NDArray clip(Operand x, Operand low, Operand high, Out out = {});
/// `x` with NaN replaced by `nan`, and infinities by the largest finite values of its dtype.
ND_API NDArray nan_to_num(const NDArray& x, double nan = 0, Out out = {});
/// The magnitude.
ND_API NDArray abs(Operand x, Out out = {});
/// -1, 0 or 1; NaN stays.
ND_API NDArray sign(Operand x, Out out = {});
/// `x * x`.
ND_API NDArray square(Operand x, Out out = {});
/// `1 / x`. Integers give f64.
ND_API NDArray reciprocal(Operand x, Out out = {});
/// The magnitude of `a` with the sign of `b`.
ND_API NDArray copysign(Operand a, Operand b, Out out = {});
/// Rounded down. Integers stay as they are, here and in the other roundings.
ND_API NDArray floor(Operand x, Out out = {});
/// Rounded up.
ND_API NDArray ceil(Operand x, Out out = {});
/// Rounded towards 0.
ND_API NDArray trunc(Operand x, Out out = {});
/// Rounded to the nearest integer, ties to even.
ND_API NDArray rint(Operand x, Out out = {});
/// `rint`, as in NumPy. C's `round` sends ties away from 0 instead.
ND_API NDArray round(Operand x, Out out = {});
/// `a & b`, for integers and bool.
ND_API NDArray bitwise_and(Operand a, Operand b, Out out = {});
/// `a | b`, for integers and bool.
ND_API NDArray bitwise_or(Operand a, Operand b, Out out = {});
/// `a ^ b`, for integers and bool.
ND_API NDArray bitwise_xor(Operand a, Operand b, Out out = {});
/// `~x`. For bool, `not`.
ND_API NDArray bitwise_not(Operand x, Out out = {});
/// `a << b`. A count outside the dtype's width gives 0.
ND_API NDArray left_shift(Operand a, Operand b, Out out = {});
/// `a >> b`. A count outside the dtype's width gives 0, or -1 if `a` is negative.
ND_API NDArray right_shift(Operand a, Operand b, Out out = {});

/// @name Operators
/// @{
[[nodiscard]] inline NDArray operator+(Operand a, Operand b) { return add(a, b); }
[[nodiscard]] inline NDArray operator-(Operand a, Operand b) { return subtract(a, b); }
[[nodiscard]] inline NDArray operator*(Operand a, Operand b) { return multiply(a, b); }
[[nodiscard]] inline NDArray operator/(Operand a, Operand b) { return divide(a, b); }
[[nodiscard]] inline NDArray operator%(Operand a, Operand b) { return remainder(a, b); }
[[nodiscard]] inline NDArray operator&(Operand a, Operand b) { return bitwise_and(a, b); }
[[nodiscard]] inline NDArray operator|(Operand a, Operand b) { return bitwise_or(a, b); }
[[nodiscard]] inline NDArray operator^(Operand a, Operand b) { return bitwise_xor(a, b); }
[[nodiscard]] inline NDArray operator-(Operand x) { return negative(x); }
[[nodiscard]] inline NDArray operator~(Operand x) { return bitwise_not(x); }
[[nodiscard]] inline NDArray operator<<(const NDArray& a, Operand b) { return left_shift(a, b); }
[[nodiscard]] inline NDArray operator>>(const NDArray& a, Operand b) { return right_shift(a, b); }

inline NDArray& operator+=(NDArray& a, Operand b) { return a.addi(b); }
inline NDArray operator+=(NDArray&& a, Operand b) { return add(a, b, a); }
inline NDArray& operator-=(NDArray& a, Operand b) { return a.subi(b); }
inline NDArray operator-=(NDArray&& a, Operand b) { return subtract(a, b, a); }
inline NDArray& operator*=(NDArray& a, Operand b) { return a.muli(b); }
inline NDArray operator*=(NDArray&& a, Operand b) { return multiply(a, b, a); }
inline NDArray& operator/=(NDArray& a, Operand b) { return a.divi(b); }
inline NDArray operator/=(NDArray&& a, Operand b) { return divide(a, b, a); }
inline NDArray& operator%=(NDArray& a, Operand b) {
  remainder(a, b, a);
  return a;
}
inline NDArray operator%=(NDArray&& a, Operand b) { return remainder(a, b, a); }
inline NDArray& operator&=(NDArray& a, Operand b) {
  bitwise_and(a, b, a);
  return a;
}
inline NDArray operator&=(NDArray&& a, Operand b) { return bitwise_and(a, b, a); }
inline NDArray& operator|=(NDArray& a, Operand b) {
  bitwise_or(a, b, a);
  return a;
}
inline NDArray operator|=(NDArray&& a, Operand b) { return bitwise_or(a, b, a); }
inline NDArray& operator^=(NDArray& a, Operand b) {
  bitwise_xor(a, b, a);
  return a;
}
inline NDArray operator^=(NDArray&& a, Operand b) { return bitwise_xor(a, b, a); }
inline NDArray& operator<<=(NDArray& a, Operand b) {
  left_shift(a, b, a);
  return a;
}
inline NDArray operator<<=(NDArray&& a, Operand b) { return left_shift(a, b, a); }
inline NDArray& operator>>=(NDArray& a, Operand b) {
  right_shift(a, b, a);
  return a;
}
inline NDArray operator>>=(NDArray&& a, Operand b) { return right_shift(a, b, a); }
/// @}

}  // namespace nd
