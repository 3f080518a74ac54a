// Floor division and remainders.

#include <nd/kernel/dispatch.h>
#include <nd/ops/arithmetic.h>

#include <cmath>

#define HWY_TARGET_INCLUDE "elementwise/division.cpp"
#include <hwy/foreach_target.h>

#include "elementwise/op-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nd::HWY_NAMESPACE {
namespace {

template <class T>
Vec<T> exact_fmod(Vec<T> a, Vec<T> b) {
  const Vec<T> dividend = abs(a);
  const Vec<T> divisor = abs(b);
  const Vec<T> quotient = floor(dividend / divisor);
  // A small quotient is right or one too large, and a fused multiply-add leaves the rest exact.
  if (HWY_NATIVE_FMA &&
      all_lanes((quotient < 1 / std::numeric_limits<T>::epsilon()) & isfinite(divisor))) {
    const Vec<T> rest = fma(-quotient, divisor, dividend);
    return copysign(where(rest < 0, rest + divisor, rest), a);
  }
  T left[Vec<T>::lanes];
  T right[Vec<T>::lanes];
  a.store(left);
  b.store(right);
  for (int lane = 0; lane < Vec<T>::lanes; ++lane) left[lane] = std::fmod(left[lane], right[lane]);
  return Vec<T>::load(left);
}

// True where the truncated remainder `rest` has the wrong sign for a floored one.
template <class T>
Mask<T> needs_flooring(Vec<T> rest, Vec<T> b) {
  return (rest != 0) & ((rest < 0) ^ (b < 0));
}

constexpr auto float_remainder = [](auto a, auto b) {
  const auto rest = exact_fmod(a, b);
  return copysign(where(needs_flooring(rest, b), rest + b, rest), b);
};

constexpr auto float_floor_divide = [](auto a, auto b) {
  // floor(a / b) would give 10 for 1 and 0.1, where the remainder says 9.
  const auto rest = exact_fmod(a, b);
  const auto quotient = (a - rest) / b - where(needs_flooring(rest, b), 1, 0);
  const auto whole = floor(quotient);
  return where(b == 0, a / b, copysign(where(quotient - whole > 0.5, whole + 1, whole), a / b));
};

// The CPU would trap on a divisor of 0, and on the lowest value over -1.
template <class T>
T truncated_quotient(T a, T b) {
  const bool negates = std::is_signed_v<T> && b == static_cast<T>(-1);
  const T divisor = b == 0 || negates ? 1 : b;
  T quotient;
  if constexpr (sizeof(T) < 8) {
    quotient =
        static_cast<T>(static_cast<double>(a) / divisor);  // exact, and has vector instructions
  } else {
    quotient = a / divisor;
  }
  return b == 0 ? 0 : negates ? -quotient : quotient;
}

constexpr auto integer_floor_divide = []<class T>(T a, T b) -> T {
  const T quotient = truncated_quotient(a, b);
  if constexpr (std::is_unsigned_v<T>)
    return quotient;
  else
    return quotient - ((b != 0) & (quotient * b != a) & ((a ^ b) < 0));
};

constexpr OpTable floor_divide_op =
    Op<2>("floor_divide", 8).floats(float_floor_divide).integers(integer_floor_divide);
constexpr OpTable remainder_op =
    Op<2>("remainder", 8).floats(float_remainder).integers([](auto a, auto b) {
      return b == 0 ? 0 : a - integer_floor_divide(a, b) * b;
    });
constexpr OpTable fmod_op =
    Op<2>("fmod", 8)
        .floats([](auto a, auto b) { return exact_fmod(a, b); })
        .integers([](auto a, auto b) { return b == 0 ? 0 : a - truncated_quotient(a, b) * b; });

}  // namespace
}  // namespace nd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nd {

using kernel::apply;

NDArray floor_divide(Operand a, Operand b, Out out) {
  return apply(ND_DISPATCH(floor_divide_op), a, b, out);
}
NDArray remainder(Operand a, Operand b, Out out) {
  return apply(ND_DISPATCH(remainder_op), a, b, out);
}
NDArray fmod(Operand a, Operand b, Out out) { return apply(ND_DISPATCH(fmod_op), a, b, out); }

}  // namespace nd
#endif
