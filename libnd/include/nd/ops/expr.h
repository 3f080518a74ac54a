#pragma once

#include <nd/ops/arithmetic.h>
#include <nd/ops/compare.h>
#include <nd/ops/math.h>

namespace nd {

namespace detail {
struct Trace;
}

/// One element of an array, or a number, inside a formula given to `nd::fuse`. It has no value:
/// ops on it are recorded. It takes the operators and the element-wise functions of arrays.
class Expr {
 public:
  /// A constant.
  template <Element T>
  Expr(T number) : number_(number) {}

 private:
  friend struct detail::Trace;

  Expr(std::uint64_t trace, int node) : trace_(trace), node_(node) {}

  Scalar number_ = false;
  std::uint64_t trace_ = 0;  // 0 for a constant
  int node_ = 0;
};

/// Arguments that are Exprs or numbers, with at least one Expr.
template <class... T>
concept Traced = (std::is_same_v<T, Expr> || ...) && ((std::is_same_v<T, Expr> || Element<T>)&&...);

namespace detail {
ND_API Expr record(NDArray (*op)(Operand, Out), const Expr& x);
ND_API Expr record(NDArray (*op)(Operand, Operand, Out), const Expr& a, const Expr& b);
ND_API Expr record(NDArray (*op)(Operand, Operand, Operand, Out), const Expr& a, const Expr& b,
                   const Expr& c);
}  // namespace detail

/// @name Ops on Expr
/// Each records the op on arrays of the same name.
/// @{
// clang-format off
template <Traced X> Expr abs(const X& x) { return detail::record(abs, x); }
template <Traced X> Expr sign(const X& x) { return detail::record(sign, x); }
template <Traced X> Expr square(const X& x) { return detail::record(square, x); }
template <Traced X> Expr reciprocal(const X& x) { return detail::record(reciprocal, x); }
template <Traced X> Expr floor(const X& x) { return detail::record(floor, x); }
template <Traced X> Expr ceil(const X& x) { return detail::record(ceil, x); }
template <Traced X> Expr trunc(const X& x) { return detail::record(trunc, x); }
template <Traced X> Expr rint(const X& x) { return detail::record(rint, x); }
template <Traced X> Expr round(const X& x) { return detail::record(round, x); }
template <Traced X> Expr logical_not(const X& x) { return detail::record(logical_not, x); }
template <Traced X> Expr isnan(const X& x) { return detail::record(isnan, x); }
template <Traced X> Expr isinf(const X& x) { return detail::record(isinf, x); }
template <Traced X> Expr isfinite(const X& x) { return detail::record(isfinite, x); }
template <Traced X> Expr sqrt(const X& x) { return detail::record(sqrt, x); }
template <Traced X> Expr rsqrt(const X& x) { return detail::record(rsqrt, x); }
template <Traced X> Expr cbrt(const X& x) { return detail::record(cbrt, x); }
template <Traced X> Expr exp(const X& x) { return detail::record(exp, x); }
template <Traced X> Expr exp2(const X& x) { return detail::record(exp2, x); }
template <Traced X> Expr expm1(const X& x) { return detail::record(expm1, x); }
template <Traced X> Expr log(const X& x) { return detail::record(log, x); }
template <Traced X> Expr log2(const X& x) { return detail::record(log2, x); }
template <Traced X> Expr log10(const X& x) { return detail::record(log10, x); }
template <Traced X> Expr log1p(const X& x) { return detail::record(log1p, x); }
template <Traced X> Expr sin(const X& x) { return detail::record(sin, x); }
template <Traced X> Expr cos(const X& x) { return detail::record(cos, x); }
template <Traced X> Expr tan(const X& x) { return detail::record(tan, x); }
template <Traced X> Expr asin(const X& x) { return detail::record(asin, x); }
template <Traced X> Expr acos(const X& x) { return detail::record(acos, x); }
template <Traced X> Expr atan(const X& x) { return detail::record(atan, x); }
template <Traced X> Expr sinh(const X& x) { return detail::record(sinh, x); }
template <Traced X> Expr cosh(const X& x) { return detail::record(cosh, x); }
template <Traced X> Expr tanh(const X& x) { return detail::record(tanh, x); }
template <Traced X> Expr asinh(const X& x) { return detail::record(asinh, x); }
template <Traced X> Expr acosh(const X& x) { return detail::record(acosh, x); }
template <Traced X> Expr atanh(const X& x) { return detail::record(atanh, x); }
template <Traced X> Expr erf(const X& x) { return detail::record(erf, x); }
template <Traced X> Expr erfc(const X& x) { return detail::record(erfc, x); }
template <Traced X> Expr operator-(const X& x) { return detail::record(negative, x); }
template <Traced X> Expr operator~(const X& x) { return detail::record(bitwise_not, x); }
template <Traced X> Expr operator!(const X& x) { return detail::record(logical_not, x); }

template <class A, Traced<A> B> Expr floor_divide(const A& a, const B& b) { return detail::record(floor_divide, a, b); }
template <class A, Traced<A> B> Expr remainder(const A& a, const B& b) { return detail::record(remainder, a, b); }
template <class A, Traced<A> B> Expr fmod(const A& a, const B& b) { return detail::record(fmod, a, b); }
template <class A, Traced<A> B> Expr minimum(const A& a, const B& b) { return detail::record(minimum, a, b); }
template <class A, Traced<A> B> Expr maximum(const A& a, const B& b) { return detail::record(maximum, a, b); }
template <class A, Traced<A> B> Expr copysign(const A& a, const B& b) { return detail::record(copysign, a, b); }
template <class A, Traced<A> B> Expr pow(const A& a, const B& b) { return detail::record(pow, a, b); }
template <class A, Traced<A> B> Expr logaddexp(const A& a, const B& b) { return detail::record(logaddexp, a, b); }
template <class A, Traced<A> B> Expr hypot(const A& a, const B& b) { return detail::record(hypot, a, b); }
template <class A, Traced<A> B> Expr atan2(const A& a, const B& b) { return detail::record(atan2, a, b); }
template <class A, Traced<A> B> Expr logical_and(const A& a, const B& b) { return detail::record(logical_and, a, b); }
template <class A, Traced<A> B> Expr logical_or(const A& a, const B& b) { return detail::record(logical_or, a, b); }
template <class A, Traced<A> B> Expr logical_xor(const A& a, const B& b) { return detail::record(logical_xor, a, b); }
template <class A, Traced<A> B> Expr operator+(const A& a, const B& b) { return detail::record(add, a, b); }
template <class A, Traced<A> B> Expr operator-(const A& a, const B& b) { return detail::record(subtract, a, b); }
template <class A, Traced<A> B> Expr operator*(const A& a, const B& b) { return detail::record(multiply, a, b); }
template <class A, Traced<A> B> Expr operator/(const A& a, const B& b) { return detail::record(divide, a, b); }
template <class A, Traced<A> B> Expr operator%(const A& a, const B& b) { return detail::record(remainder, a, b); }
template <class A, Traced<A> B> Expr operator&(const A& a, const B& b) { return detail::record(bitwise_and, a, b); }
template <class A, Traced<A> B> Expr operator|(const A& a, const B& b) { return detail::record(bitwise_or, a, b); }
template <class A, Traced<A> B> Expr operator^(const A& a, const B& b) { return detail::record(bitwise_xor, a, b); }
template <class A, Traced<A> B> Expr operator<<(const A& a, const B& b) { return detail::record(left_shift, a, b); }
template <class A, Traced<A> B> Expr operator>>(const A& a, const B& b) { return detail::record(right_shift, a, b); }
template <class A, Traced<A> B> Expr operator==(const A& a, const B& b) { return detail::record(equal, a, b); }
template <class A, Traced<A> B> Expr operator!=(const A& a, const B& b) { return detail::record(not_equal, a, b); }
template <class A, Traced<A> B> Expr operator<(const A& a, const B& b) { return detail::record(less, a, b); }
template <class A, Traced<A> B> Expr operator<=(const A& a, const B& b) { return detail::record(less_equal, a, b); }
template <class A, Traced<A> B> Expr operator>(const A& a, const B& b) { return detail::record(greater, a, b); }
template <class A, Traced<A> B> Expr operator>=(const A& a, const B& b) { return detail::record(greater_equal, a, b); }

template <class A, class B, Traced<A, B> C> Expr clip(const A& x, const B& low, const C& high) { return detail::record(clip, x, low, high); }
template <class A, class B, Traced<A, B> C> Expr where(const A& condition, const B& yes, const C& no) { return detail::record(where, condition, yes, no); }

inline Expr& operator+=(Expr& a, const Expr& b) { return a = a + b; }
inline Expr& operator-=(Expr& a, const Expr& b) { return a = a - b; }
inline Expr& operator*=(Expr& a, const Expr& b) { return a = a * b; }
inline Expr& operator/=(Expr& a, const Expr& b) { return a = a / b; }
// clang-format on
/// @}

}  // namespace nd
