// Bit operations on integers and bool.

#include <nd/kernel/dispatch.h>
#include <nd/ops/arithmetic.h>

#define HWY_TARGET_INCLUDE "elementwise/bits.cpp"
#include <hwy/foreach_target.h>

#include "elementwise/op-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nd::HWY_NAMESPACE {
namespace {

template <class T>
bool is_within_width(T count) {
  return static_cast<std::make_unsigned_t<T>>(count) < 8 * sizeof(T);
}

constexpr OpTable bitwise_and_op =
    Op<2>("bitwise_and").integers([](auto a, auto b) { return a & b; });
constexpr OpTable bitwise_or_op =
    Op<2>("bitwise_or").integers([](auto a, auto b) { return a | b; });
constexpr OpTable bitwise_xor_op =
    Op<2>("bitwise_xor").integers([](auto a, auto b) { return a ^ b; });
constexpr OpTable bitwise_not_op =
    Op<1>("bitwise_not").integers([](auto x) { return ~x; }).lanes<void, bool>([](auto x) {
      return x == 0;
    });
constexpr OpTable left_shift_op = Op<2>("left_shift").integers([]<class T>(T a, T b) {
  return is_within_width(b) ? static_cast<std::make_unsigned_t<T>>(a) << b : 0;
});
constexpr OpTable right_shift_op = Op<2>("right_shift").integers([]<class T>(T a, T b) {
  if constexpr (std::is_signed_v<T>)
    return a >> (is_within_width(b) ? b : static_cast<T>(8 * sizeof(T) - 1));
  else
    return is_within_width(b) ? a >> b : 0;
});

}  // namespace
}  // namespace nd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nd {

using kernel::apply;

NDArray bitwise_and(Operand a, Operand b, Out out) {
  return apply(ND_DISPATCH(bitwise_and_op), a, b, out);
}
NDArray bitwise_or(Operand a, Operand b, Out out) {
  return apply(ND_DISPATCH(bitwise_or_op), a, b, out);
}
NDArray bitwise_xor(Operand a, Operand b, Out out) {
  return apply(ND_DISPATCH(bitwise_xor_op), a, b, out);
}
NDArray bitwise_not(Operand x, Out out) { return apply(ND_DISPATCH(bitwise_not_op), x, out); }
NDArray left_shift(Operand a, Operand b, Out out) {
  return apply(ND_DISPATCH(left_shift_op), a, b, out);
}
NDArray right_shift(Operand a, Operand b, Out out) {
  return apply(ND_DISPATCH(right_shift_op), a, b, out);
}

}  // namespace nd
#endif
