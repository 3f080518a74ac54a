// Comparisons, logic and selection.

#include <nd/kernel/dispatch.h>
#include <nd/ops/compare.h>

#include <cmath>

#define HWY_TARGET_INCLUDE "elementwise/compare.cpp"
#include <hwy/foreach_target.h>

#include "elementwise/op-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nd::HWY_NAMESPACE {
namespace {

// C++ would convert the signed one to unsigned.
template <class Formula>
struct AcrossSigns {
  template <class A, class B>
  bool operator()(A a, B b) const {
    return Formula()(std::cmp_greater(a, b) - std::cmp_less(a, b), 0);
  }
};

template <class Formula>
constexpr Op<2> comparison(std::string_view name, Formula formula) {
  Op<2> op = Op<2>(name, 1, Typing::comparison)
                 .integers<bool>(formula)
                 .template lanes<bool, float, double>(formula);
  op.across_signs = {lane_kernel<AcrossSigns<Formula>, bool, std::int64_t, std::uint64_t>,
                     lane_kernel<AcrossSigns<Formula>, bool, std::uint64_t, std::int64_t>};
  return op;
}

template <std::size_t arity, class Formula>
constexpr Op<arity> logical(std::string_view name, Formula formula) {
  return Op<arity>(name, 1, Typing::logical).template lanes<void, bool>(formula);
}

// Integers reach these through f64, where they are all finite.
template <class Formula>
constexpr Op<1> classifier(std::string_view name, Formula formula) {
  return Op<1>(name, 1, Typing::comparison).lanes<bool, float, double>(formula);
}

constexpr OpTable equal_op = comparison("equal", [](auto a, auto b) { return a == b; });
constexpr OpTable not_equal_op = comparison("not_equal", [](auto a, auto b) { return a != b; });
constexpr OpTable less_op = comparison("less", [](auto a, auto b) { return a < b; });
constexpr OpTable less_equal_op = comparison("less_equal", [](auto a, auto b) { return a <= b; });
constexpr OpTable greater_op = comparison("greater", [](auto a, auto b) { return a > b; });
constexpr OpTable greater_equal_op =
    comparison("greater_equal", [](auto a, auto b) { return a >= b; });

constexpr OpTable logical_and_op =
    logical<2>("logical_and", [](auto a, auto b) { return (a != 0) & (b != 0); });
constexpr OpTable logical_or_op =
    logical<2>("logical_or", [](auto a, auto b) { return (a | b) != 0; });
constexpr OpTable logical_xor_op =
    logical<2>("logical_xor", [](auto a, auto b) { return (a != 0) != (b != 0); });
constexpr OpTable logical_not_op = logical<1>("logical_not", [](auto x) { return x == 0; });

constexpr OpTable isnan_op = classifier("isnan", [](auto x) { return std::isnan(x); });
constexpr OpTable isinf_op = classifier("isinf", [](auto x) { return std::isinf(x); });
constexpr OpTable isfinite_op = classifier("isfinite", [](auto x) { return std::isfinite(x); });

// Selection moves bits, so one kernel serves all dtypes of a size.
constexpr OpTable where_op = [] {
  using Select =
      decltype([](auto condition, auto yes, auto no) { return condition != 0 ? yes : no; });
  Op<3> op("where", 1, Typing::selection);
  for (const DType dtype : all_dtypes) {
    using std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t;
    const std::int64_t size = itemsize(dtype);
    op = op.with(dtype, size == 1   ? lane_kernel<Select, uint8_t, bool, uint8_t, uint8_t>
                        : size == 2 ? lane_kernel<Select, uint16_t, bool, uint16_t, uint16_t>
                        : size == 4 ? lane_kernel<Select, uint32_t, bool, uint32_t, uint32_t>
                                    : lane_kernel<Select, uint64_t, bool, uint64_t, uint64_t>);
  }
  return op;
}();

}  // namespace
}  // namespace nd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nd {

using kernel::apply;

NDArray equal(Operand a, Operand b, Out out) { return apply(ND_DISPATCH(equal_op), a, b, out); }
NDArray not_equal(Operand a, Operand b, Out out) {
  return apply(ND_DISPATCH(not_equal_op), a, b, out);
}
NDArray less(Operand a, Operand b, Out out) { return apply(ND_DISPATCH(less_op), a, b, out); }
NDArray less_equal(Operand a, Operand b, Out out) {
  return apply(ND_DISPATCH(less_equal_op), a, b, out);
}
NDArray greater(Operand a, Operand b, Out out) { return apply(ND_DISPATCH(greater_op), a, b, out); }
NDArray greater_equal(Operand a, Operand b, Out out) {
  return apply(ND_DISPATCH(greater_equal_op), a, b, out);
}

NDArray logical_and(Operand a, Operand b, Out out) {
  return apply(ND_DISPATCH(logical_and_op), a, b, out);
}
NDArray logical_or(Operand a, Operand b, Out out) {
  return apply(ND_DISPATCH(logical_or_op), a, b, out);
}
NDArray logical_xor(Operand a, Operand b, Out out) {
  return apply(ND_DISPATCH(logical_xor_op), a, b, out);
}
NDArray logical_not(Operand x, Out out) { return apply(ND_DISPATCH(logical_not_op), x, out); }
NDArray isnan(Operand x, Out out) { return apply(ND_DISPATCH(isnan_op), x, out); }
NDArray isinf(Operand x, Out out) { return apply(ND_DISPATCH(isinf_op), x, out); }
NDArray isfinite(Operand x, Out out) { return apply(ND_DISPATCH(isfinite_op), x, out); }
NDArray where(Operand condition, Operand yes, Operand no, Out out) {
  return apply(ND_DISPATCH(where_op), condition, yes, no, out);
}

}  // namespace nd
#endif
