// Builds an ElementwiseOp from formulas. Compiled once per target.

#if defined(ND_ELEMENTWISE_OP_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ND_ELEMENTWISE_OP_INL_H
#undef ND_ELEMENTWISE_OP_INL_H
#else
#define ND_ELEMENTWISE_OP_INL_H
#endif

#include <nd/kernel/map-inl.h>

#include "elementwise/op.h"
#include "elementwise/slab-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nd::HWY_NAMESPACE {

using kernel::Typing;

/// An op of `arity` inputs. Each call adds the kernels that a captureless formula gives.
template <std::size_t arity>
struct Op : kernel::ElementwiseOp {
  constexpr explicit Op(std::string_view op_name, int op_cost = 1, Typing op_typing = Typing::usual)
      : ElementwiseOp{op_name, op_cost, op_typing} {}

  /// f32 and f64, from a formula on Vec.
  template <class Formula>
  constexpr Op floats(Formula /*formula*/) const {
    return with(f32, function_kernel<float, Formula, arity>)
        .with(f64, function_kernel<double, Formula, arity>);
  }

  /// `floats`, for a formula so cheap that staging a broadcast input would take longer than it
  /// does.
  template <class Formula>
  constexpr Op cheap_floats(Formula formula) const {
    Op op = floats(formula);
    op.on_slabs = {slab_kernel<float, Formula>, slab_kernel<double, Formula>};
    return op;
  }

  /// The given types, from a formula on plain numbers. `Result` is theirs unless it is named.
  template <class Result, class... Types, class Formula>
  constexpr Op lanes(Formula /*formula*/) const {
    Op op = *this;
    ((op = op.with(
          dtype_of<Types>,
          lanes_of<Formula, std::conditional_t<std::is_void_v<Result>, Types, Result>, Types>(
              std::make_index_sequence<arity>()))),
     ...);
    return op;
  }

  /// The integer types that have kernels of their own, from a formula on plain numbers.
  template <class Result = void, class Formula>
  constexpr Op integers(Formula formula) const {
    return lanes<Result, std::uint8_t, std::int32_t, std::int64_t, std::uint64_t>(formula);
  }

  /// Floats and integers, from a cheap formula that suits both.
  template <class Formula>
  constexpr Op numbers(Formula formula) const {
    if constexpr (arity == 2) return cheap_floats(formula).integers(formula);
    return floats(formula).integers(formula);
  }

  constexpr Op with(DType dtype, kernel::MapFunction function) const {
    Op op = *this;
    op.kernels[static_cast<std::size_t>(dtype)] = function;
    return op;
  }

 private:
  template <class T, std::size_t>
  using Repeat = T;

  template <class Formula, class Result, class T, std::size_t... input>
  static constexpr kernel::MapFunction lanes_of(std::index_sequence<input...> /*inputs*/) {
    return lane_kernel<Formula, Result, Repeat<T, input>...>;
  }
};

/// The type in which a finished op is kept, which is the same on every target.
using OpTable = const kernel::ElementwiseOp;

}  // namespace nd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
