#include "elementwise/op.h"

#include <nd/kernel/arrays.h>
#include <nd/kernel/dispatch.h>
#include <nd/kernel/fail.h>

#include <cstdlib>

#include "core/elements.h"
#include "engine/assign.h"
#include "engine/result.h"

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

// A temporary lives to the end of its statement, and would keep the next op from reusing its
// memory.
NDArray take_over(const NDArray& temporary) { return std::move(const_cast<NDArray&>(temporary)); }

// A call on small C-contiguous arrays of one shape and of a dtype that the op has a kernel for,
// and on numbers that take that dtype. Nothing is left to promote, broadcast or plan.
class SmallCall {
 public:
  SmallCall(const ElementwiseOp& op, std::span<const Operand> inputs) : op_(op), inputs_(inputs) {
    for (const Operand& input : inputs) model_ = model_ != nullptr ? model_ : input.array();
  }

  [[nodiscard]] bool applies(Out out) const {
    if (model_ == nullptr || op_.typing > Typing::no_bool ||
        op_.kernel(model_->dtype()) == nullptr || model_->size() > most_elements)
      return false;
    const NDArray* given = out.array();
    if (given != nullptr && (given->is_read_only() || !is_like_model(*given))) return false;
    for (const Operand& input : inputs_) {
      const NDArray* array = input.array();
      if (array == nullptr
              ? !takes_model_dtype(input.scalar())
              : !is_like_model(*array) || (given != nullptr && is_shifted_over(*array, *given)))
        return false;
    }
    return true;
  }

  NDArray run(Out out) const {
    const DType dtype = model_->dtype();
    const std::int64_t size = model_->size();
    alignas(64) std::uint64_t numbers[max_arity][most_elements];
    void* runs[1 + max_arity];
    const NDArray* reused = nullptr;
    for (std::size_t k = 0; k < inputs_.size(); ++k) {
      const Operand& input = inputs_[k];
      runs[1 + k] = input.array() != nullptr ? input.array()->raw_data() : numbers[k];
      if (input.array() == nullptr) fill(numbers[k], dtype, input.scalar(), size);
      if (input.is_temporary() && owns_whole_block(*input.array())) reused = input.array();
    }
    NDArray result = out.array() != nullptr ? *out.array()
                     : reused != nullptr    ? take_over(*reused)
                                            : NDArray(model_->shape(), dtype);
    runs[0] = result.raw_data();
    op_.kernel(dtype)(runs, size, nullptr);
    mark_written(result);
    return result;
  }

 private:
  static constexpr std::int64_t most_elements = 512;

  [[nodiscard]] bool is_like_model(const NDArray& a) const {
    return a.is_contiguous() &&
           (&a == model_ || (a.dtype() == model_->dtype() && a.shape() == model_->shape()));
  }

  [[nodiscard]] bool takes_model_dtype(Scalar number) const {
    const DType dtype = model_->dtype();
    return is_floating(dtype) || (is_integer(dtype) && number.dtype() != f64 && number.fits(dtype));
  }

  static bool is_shifted_over(const NDArray& a, const NDArray& b) {
    const std::int64_t distance = std::abs(reinterpret_cast<std::intptr_t>(a.raw_data()) -
                                           reinterpret_cast<std::intptr_t>(b.raw_data()));
    return distance != 0 && distance < a.size() * itemsize(a.dtype());
  }

  const ElementwiseOp& op_;
  std::span<const Operand> inputs_;
  const NDArray* model_ = nullptr;  // the first array
};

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
    const bool was_reused = out.array() == nullptr && input.is_temporary() &&
                            input.array()->raw_data() == result.raw_data();
    if (was_reused) take_over(*input.array());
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
  // Arithmetic on halves keeps the number in f32, so that a factor such as 65536 does not overflow.
  if (signature.common == signature.computed || op.typing != Typing::comparison) return number;
  std::uint64_t rounded = 0;
  number.store(&rounded, signature.common);
  return load_scalar(&rounded, signature.common);
}

NDArray apply(const ElementwiseOp& op, std::span<const Operand> inputs, Out out) {
  const SmallCall small(op, inputs);
  return small.applies(out) ? small.run(out) : run_planned(op, inputs, out);
}

const ElementwiseOp& op_behind(FunctionRef<void()> call) {
  static_cast<void>(active_target());  // the one thing in `call` that could throw
  const ElementwiseOp* op = nullptr;
  asked_op = &op;
  call();
  return *op;
}

}  // namespace nd::kernel
