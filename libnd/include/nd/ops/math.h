#pragma once

#include <nd/core/ndarray.h>

// Element-wise maths under C's names: within 4 ULP over the whole range, with C's special values.
// Integers give f64. Each op returns a new array, or writes to `out` and returns that.

namespace nd {

/// The square root.
ND_API NDArray sqrt(Operand x, Out out = {});
/// `1 / sqrt(x)`.
ND_API NDArray rsqrt(Operand x, Out out = {});
/// The cube root.
ND_API NDArray cbrt(Operand x, Out out = {});
/// `base` to the power `exponent`. Integers stay integers, exact and wrapping; a negative
/// exponent then gives the truncated result, which is 0 unless `base` is 1 or -1.
ND_API NDArray pow(Operand base, Operand exponent, Out out = {});
/// `sqrt(a * a + b * b)`, without overflow.
ND_API NDArray hypot(Operand a, Operand b, Out out = {});
/// e^x.
ND_API NDArray exp(Operand x, Out out = {});
/// 2^x.
ND_API NDArray exp2(Operand x, Out out = {});
/// e^x - 1, accurate near 0.
ND_API NDArray expm1(Operand x, Out out = {});
/// The natural logarithm.
ND_API NDArray log(Operand x, Out out = {});
/// The base-2 logarithm.
ND_API NDArray log2(Operand x, Out out = {});
/// The base-10 logarithm.
ND_API NDArray log10(Operand x, Out out = {});
/// log(1 + x), accurate near 0.
ND_API NDArray log1p(Operand x, Out out = {});
/// `log(exp(a) + exp(b))`, without overflow. Its error is 4 ULP of the larger of the result and 1.
ND_API NDArray logaddexp(Operand a, Operand b, Out out = {});
/// The sine, of radians.
ND_API NDArray sin(Operand x, Out out = {});
/// The cosine, of radians.
ND_API NDArray cos(Operand x, Out out = {});
/// The tangent, of radians.
ND_API NDArray tan(Operand x, Out out = {});
/// The inverse sine.
ND_API NDArray asin(Operand x, Out out = {});
/// The inverse cosine.
ND_API NDArray acos(Operand x, Out out = {});
/// The inverse tangent.
ND_API NDArray atan(Operand x, Out out = {});
/// The angle of the point (x, y), in [-pi, pi].
ND_API NDArray atan2(Operand y, Operand x, Out out = {});
/// The hyperbolic sine.
ND_API NDArray sinh(Operand x, Out out = {});
/// The hyperbolic cosine.
ND_API NDArray cosh(Operand x, Out out = {});
/// The hyperbolic tangent.
ND_API NDArray tanh(Operand x, Out out = {});
/// The inverse hyperbolic sine.
ND_API NDArray asinh(Operand x, Out out = {});
/// The inverse hyperbolic cosine.
ND_API NDArray acosh(Operand x, Out out = {});
/// The inverse hyperbolic tangent.
ND_API NDArray atanh(Operand x, Out out = {});
/// The error function.
ND_API NDArray erf(Operand x, Out out = {});
/// `1 - erf(x)`, accurate for large x.
ND_API NDArray erfc(Operand x, Out out = {});

}  // namespace nd
