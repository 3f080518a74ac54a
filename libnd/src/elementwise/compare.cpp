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

template <std::size_t arity, class Formula>
constexpr Op<arity> predicate(std::string_view name, Formula formula) {
  return Op<arity>(name, 1, Typing::comparison)
      .template integers<bool>(formula)
      .template lanes<bool, float, double>(formula);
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

constexpr OpTable equal_op = predicate<2>("equal", [](auto a, auto b) { return a == b; });
constexpr OpTable not_equal_op = predicate<2>("not_equal", [](auto a, auto b) { return a != b; });
constexpr OpTable less_op = predicate<2>("less", [](auto a, auto b) { return a < b; });
constexpr OpTable less_equal_op = predicate<2>("less_equal", [](auto a, auto b) { return a <= b; });
constexpr OpTable greater_op = predicate<2>("greater", [](auto a, auto b) { return a > b; });
constexpr OpTable greater_equal_op =
    predicate<2>("greater_equal", [](auto a, auto b) { return a >= b; });

struct ThreeWay {
  template <class A, class B>
  int operator()(A a, B b) const {
    return std::cmp_greater(a, b) - std::cmp_less(a, b);
  }
};

template <class A>
constexpr std::array<kernel::MapFunction, 2> three_way_from{
    lane_kernel<ThreeWay, std::int8_t, A, std::int64_t>,
    lane_kernel<ThreeWay, std::int8_t, A, std::uint64_t>};
constexpr std::array three_way_kernels{three_way_from<std::int64_t>, three_way_from<std::uint64_t>};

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

namespace {

DType own_dtype(const Operand& x) {
  return x.array() != nullptr ? x.array()->dtype() : x.scalar().dtype();
}

// Integers that promotion cannot hold exactly: u64 beside a signed type, or a number out of the
// range of its array.
bool needs_exact_order(const Operand& a, const Operand& b) {
  if (is_floating(own_dtype(a)) || is_floating(own_dtype(b))) return false;
  const DType common = kernel::common_dtype(std::array{a, b});
  const auto fits = [&](const Operand& x) {
    return x.array() != nullptr || x.scalar().fits(common);
  };
  return common == f64 || !fits(a) || !fits(b);
}

NDArray compare(const kernel::ElementwiseOp& op, Operand a, Operand b, Out out) {
  if (!needs_exact_order(a, b)) return apply(op, a, b, out);
  const auto wide = [](const Operand& x) { return own_dtype(x) == u64 ? u64 : i64; };
  const NDArray order = kernel::result_for(op.name, std::array{a, b}, i8);
  const kernel::MapFunction three_way =
      ND_DISPATCH(three_way_kernels)[wide(a) == u64][wide(b) == u64];
  kernel::map(op.name, {three_way},
              {kernel::writes(order, i8), kernel::reads(a, wide(a)), kernel::reads(b, wide(b))});
  return apply(op, order, 0, out);
}

}  // namespace

NDArray equal(Operand a, Operand b, Out out) { return compare(ND_DISPATCH(equal_op), a, b, out); }
NDArray not_equal(Operand a, Operand b, Out out) {
  return compare(ND_DISPATCH(not_equal_op), a, b, out);
}
NDArray less(Operand a, Operand b, Out out) { return compare(ND_DISPATCH(less_op), a, b, out); }
NDArray less_equal(Operand a, Operand b, Out out) {
  return compare(ND_DISPATCH(less_equal_op), a, b, out);
}
NDArray greater(Operand a, Operand b, Out out) {
  return compare(ND_DISPATCH(greater_op), a, b, out);
}
NDArray greater_equal(Operand a, Operand b, Out out) {
  return compare(ND_DISPATCH(greater_equal_op), a, b, out);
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
