#pragma once

#include <nd/core/ndarray.h>

// Element-wise comparisons and logic, which give bool, and `where`. Integers compare exactly,
// whatever their signs and widths. NaN is unequal to everything.

namespace nd {

/// `a == b`.
ND_API NDArray equal(Operand a, Operand b, Out out = {});
/// `a != b`.
ND_API NDArray not_equal(Operand a, Operand b, Out out = {});
/// `a < b`.
ND_API NDArray less(Operand a, Operand b, Out out = {});
/// `a <= b`.
ND_API NDArray less_equal(Operand a, Operand b, Out out = {});
/// `a > b`.
ND_API NDArray greater(Operand a, Operand b, Out out = {});
/// `a >= b`.
ND_API NDArray greater_equal(Operand a, Operand b, Out out = {});

/// True where both are non-zero.
ND_API NDArray logical_and(Operand a, Operand b, Out out = {});
/// True where either is non-zero.
ND_API NDArray logical_or(Operand a, Operand b, Out out = {});
/// True where exactly one is non-zero.
ND_API NDArray logical_xor(Operand a, Operand b, Out out = {});
/// True where `x` is zero.
ND_API NDArray logical_not(Operand x, Out out = {});
/// True where `x` is NaN.
ND_API NDArray isnan(Operand x, Out out = {});
/// True where `x` is infinite.
ND_API NDArray isinf(Operand x, Out out = {});
/// True where `x` is neither NaN nor infinite.
ND_API NDArray isfinite(Operand x, Out out = {});
/// `yes` where `condition` is non-zero, else `no`.
ND_API NDArray where(Operand condition, Operand yes, Operand no, Out out = {});

/// @name Operators
/// @{
[[nodiscard]] inline NDArray operator==(Operand a, Operand b) { return equal(a, b); }
[[nodiscard]] inline NDArray operator!=(Operand a, Operand b) { return not_equal(a, b); }
[[nodiscard]] inline NDArray operator<(Operand a, Operand b) { return less(a, b); }
[[nodiscard]] inline NDArray operator<=(Operand a, Operand b) { return less_equal(a, b); }
[[nodiscard]] inline NDArray operator>(Operand a, Operand b) { return greater(a, b); }
[[nodiscard]] inline NDArray operator>=(Operand a, Operand b) { return greater_equal(a, b); }
[[nodiscard]] inline NDArray operator!(Operand x) { return logical_not(x); }
/// @}

}  // namespace nd
