#include "elementwise/op.h"

#include <nd/kernel/arrays.h>
#include <nd/kernel/dispatch.h>
#include <nd/kernel/fail.h>
#include <nd/ops/limits.h>

#include <algorithm>

#include "core/elements.h"
#include "elementwise/small_call.h"

namespace nd::kernel {
namespace {

// Set while `op_behind` is asking: `apply` then names its op here and runs nothing.
[[gnu::tls_model("initial-exec")]] thread_local const ElementwiseOp** asked_op = nullptr;

DType wider(DType dtype) {
  switch (dtype) {
    case boolean:
      return u8;
    case i8:
    case i16:
    case u8:
    case u16:
      return i32;
    case i32:
    case u32:
      return i64;
    case f16:
    case bf16:
      return f32;
    default:
      return dtype;
  }
}

DType own_dtype(const Operand& x) {
  return x.array() != nullptr ? x.array()->dtype() : x.scalar().dtype();
}

// Integers that promotion cannot hold exactly: u64 beside a signed type, or a number out of the
// range of its array.
bool needs_exact_order(std::span<const Operand> inputs, DType common) {
  const auto is_float = [](const Operand& x) { return is_floating(own_dtype(x)); };
  const auto fits = [&](const Operand& x) {
    return x.array() != nullptr || x.scalar().fits(common);
  };
  return std::ranges::none_of(inputs, is_float) &&
         (common == f64 || !std::ranges::all_of(inputs, fits));
}

Signature exact_comparison(const ElementwiseOp& op, std::span<const Operand> inputs) {
  const DType a = own_dtype(inputs[0]) == u64 ? u64 : i64;
  const DType b = own_dtype(inputs[1]) == u64 ? u64 : i64;
  return {.common = a,
          .result = boolean,
          .computed = a,
          .written = boolean,
          .read_as = {a, b},
          .kernel = a == b ? op.kernel(a) : op.across_signs[a == u64 ? 1 : 0]};
}

NDArray run_planned(const ElementwiseOp& op, std::span<const Operand> inputs, Out out) {
  if (asked_op != nullptr) {
    *std::exchange(asked_op, nullptr) = &op;
    return {};
  }
  const Signature signature = resolve(op, inputs);
  MapOperand operands[1 + max_arity];
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    const Operand& input = inputs[k];
    operands[1 + k] =
        reads(input.array() != nullptr ? input : rounded_number(op, signature, input.scalar(), k),
              signature.read_as[k]);
  }
  NDArray result = result_for(op.name, inputs, signature.result, out);
  if (signature.written != signature.result && result.dtype() != signature.result) {
    // The wider kernel's values must wrap or round to the result's dtype before the output's.
    result.assign(run_planned(op, inputs, {}));
  } else {
    operands[0] = writes(result, signature.written);
    const SlabFunction on_slabs =
        is_floating(signature.computed) ? op.on_slabs[signature.computed == f64 ? 1 : 0] : nullptr;
    map(op.name, {signature.kernel, nullptr, op.cost, on_slabs},
        std::span(operands, 1 + inputs.size()));
  }
  for (const Operand& input : inputs) {
    const bool was_reused = out.array() == nullptr && input.is_temporary() &&
                            input.array()->raw_data() == result.raw_data();
    if (was_reused) take_over(*input.array());
  }
  return result;
}

template <class... Operands>
NDArray run(const ElementwiseOp& op, Out out, Operands... inputs) {
  const SmallCall small(op, inputs...);
  if (!small.applies(out.array())) return run_planned(op, std::array{inputs...}, out);
  return small.run(out.array());
}

template <class... Operands>
NDArray& run_into(NDArray& out, const ElementwiseOp& op, Operands... inputs) {
  const SmallCall small(op, inputs...);
  if (small.applies(&out)) {
    small.run_into(out);
  } else {
    run_planned(op, std::array{inputs...}, out);
  }
  return out;
}

}  // namespace

Signature resolve(const ElementwiseOp& op, std::span<const Operand> inputs) {
  const bool selects = op.typing == Typing::selection;
  DType common =
      op.typing == Typing::logical ? boolean : common_dtype(inputs.subspan(selects ? 1 : 0));
  if (common == boolean && op.typing == Typing::no_bool) {
    fail<DTypeError>("{}: bool is not taken; use the logical ops, or convert with astype", op.name);
  }
  const bool compares = op.typing == Typing::comparison;
  if (compares && inputs.size() == 2 && needs_exact_order(inputs, common))
    return exact_comparison(op, inputs);
  if (!is_floating(common) && op.kernel(i64) == nullptr && op.kernel(f64) != nullptr) common = f64;
  DType computed = common;
  while (op.kernel(computed) == nullptr) {
    if (computed == wider(computed))
      fail<DTypeError>("{}: {} is not taken, only integers and bool", op.name, common);
    computed = wider(computed);
  }
  return {.common = common,
          .result = compares ? boolean : common,
          .computed = computed,
          .written = compares ? boolean : computed,
          .read_as = {selects ? boolean : computed, computed, computed},
          .kernel = op.kernel(computed)};
}

Scalar rounded_number(const ElementwiseOp& op, const Signature& signature, Scalar number,
                      std::size_t index) {
  if (op.typing == Typing::selection && index == 0) return number;
  if (op.typing == Typing::comparison && !is_floating(signature.common)) return number;
  if (op.typing == Typing::clipping && !number.fits(signature.common)) {
    // A bound beyond the range on its own side holds nothing back.
    if (index == 1 && number.as<double>() < 0) return limits(signature.common).lowest;
    if (index == 2 && number.as<double>() > 0) return limits(signature.common).highest;
  }
  check_fits(op.name, number, signature.common);
  // Arithmetic on halves keeps the number in f32, so that a factor such as 65536 does not overflow.
  if (signature.common == signature.computed || op.typing != Typing::comparison) return number;
  std::uint64_t rounded = 0;
  number.store(&rounded, signature.common);
  return load_scalar(&rounded, signature.common);
}

NDArray apply(const ElementwiseOp& op, Operand x, Out out) { return run(op, out, x); }

NDArray apply(const ElementwiseOp& op, Operand a, Operand b, Out out) { return run(op, out, a, b); }

NDArray apply(const ElementwiseOp& op, Operand a, Operand b, Operand c, Out out) {
  return run(op, out, a, b, c);
}

NDArray& update(NDArray& out, const ElementwiseOp& op, Operand x) { return run_into(out, op, x); }

NDArray& update(NDArray& out, const ElementwiseOp& op, Operand a, Operand b) {
  return run_into(out, op, a, b);
}

const ElementwiseOp& op_behind(FunctionRef<void()> call) {
  static_cast<void>(active_target());  // the one thing in `call` that could throw
  const ElementwiseOp* op = nullptr;
  asked_op = &op;
  call();
  return *op;
}

}  // namespace nd::kernel
