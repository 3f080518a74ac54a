#include "elementwise/op.h"

#include <nd/kernel/arrays.h>
#include <nd/kernel/dispatch.h>
#include <nd/kernel/fail.h>
#include <nd/kernel/parallel.h>

#include "core/elements.h"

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

// The input if all are small C-contiguous arrays of one shape and one dtype that `op` has a kernel
// for, so that nothing is left to promote, broadcast or plan.
const NDArray* small_alike(const ElementwiseOp& op, std::span<const Operand> inputs) {
  const NDArray* first = inputs[0].array();
  if (first == nullptr || op.typing > Typing::no_bool || op.kernel(first->dtype()) == nullptr ||
      first->size() * op.cost >= work_per_thread / 16) {
    return nullptr;
  }
  for (const Operand& input : inputs) {
    const NDArray* array = input.array();
    if (array == nullptr || !array->is_contiguous() || array->dtype() != first->dtype() ||
        array->shape() != first->shape())
      return nullptr;
    if (input.is_temporary()) return nullptr;
  }
  return first;
}

bool takes_result_directly(const NDArray& out, std::span<const Operand> inputs) {
  const NDArray& first = *inputs[0].array();
  if (!out.is_contiguous() || out.is_read_only() || out.dtype() != first.dtype() ||
      out.shape() != first.shape())
    return false;
  for (const Operand& input : inputs) {
    if (input.array()->raw_data() != out.raw_data() && may_overlap(out, *input.array()))
      return false;
  }
  return true;
}

NDArray run_small(const ElementwiseOp& op, std::span<const Operand> inputs, Out out) {
  const NDArray& first = *inputs[0].array();
  NDArray result = out.array() != nullptr ? *out.array() : NDArray(first.shape(), first.dtype());
  void* runs[1 + max_arity] = {result.raw_data()};
  for (std::size_t k = 0; k < inputs.size(); ++k) runs[1 + k] = inputs[k].array()->raw_data();
  op.kernel(first.dtype())(runs, first.size(), nullptr);
  mark_written(result);
  return result;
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
    map(op.name, {op.kernel(signature.computed), nullptr, op.cost},
        std::span(operands, 1 + inputs.size()));
  }
  for (const Operand& input : inputs) {
    // A temporary lives to the end of its statement, and would keep the next op from reusing it.
    const bool was_reused = out.array() == nullptr && input.is_temporary() &&
                            input.array()->raw_data() == result.raw_data();
    if (was_reused) const_cast<NDArray&>(*input.array()) = NDArray();
  }
  return result;
}

}  // namespace

Signature resolve(const ElementwiseOp& op, std::span<const Operand> inputs) {
  const bool selects = op.typing == Typing::selection;
  DType common =
      op.typing == Typing::logical ? boolean : common_dtype(inputs.subspan(selects ? 1 : 0));
  if (common == boolean && op.typing == Typing::no_bool) {
    fail<DTypeError>("{}: bool is not taken; use the logical ops, or convert with astype", op.name);
  }
  if (!is_floating(common) && op.kernel(i64) == nullptr && op.kernel(f64) != nullptr) common = f64;
  DType computed = common;
  while (op.kernel(computed) == nullptr) {
    if (computed == wider(computed))
      fail<DTypeError>("{}: {} is not taken, only integers and bool", op.name, common);
    computed = wider(computed);
  }
  const bool compares = op.typing == Typing::comparison;
  return {.common = common,
          .result = compares ? boolean : common,
          .computed = computed,
          .written = compares ? boolean : computed,
          .read_as = {selects ? boolean : computed, computed, computed}};
}

Scalar rounded_number(const ElementwiseOp& op, const Signature& signature, Scalar number,
                      std::size_t index) {
  if (op.typing == Typing::selection && index == 0) return number;
  check_fits(op.name, number, signature.common);
  if (signature.common == signature.computed) return number;
  std::uint64_t rounded = 0;
  number.store(&rounded, signature.common);
  return load_scalar(&rounded, signature.common);
}

NDArray apply(const ElementwiseOp& op, std::span<const Operand> inputs, Out out) {
  const bool is_small = small_alike(op, inputs) != nullptr &&
                        (out.array() == nullptr || takes_result_directly(*out.array(), inputs));
  return is_small ? run_small(op, inputs, out) : run_planned(op, inputs, out);
}

const ElementwiseOp& op_behind(FunctionRef<void()> call) {
  static_cast<void>(active_target());  // the one thing in `call` that could throw
  const ElementwiseOp* op = nullptr;
  asked_op = &op;
  call();
  return *op;
}

}  // namespace nd::kernel
