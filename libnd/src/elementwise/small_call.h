#pragma once

#include <nd/kernel/arrays.h>

#include <cstdlib>
#include <utility>

#include "elementwise/op.h"
#include "engine/assign.h"
#include "engine/result.h"

namespace nd::kernel {

/// Empties a temporary input. It lives to the end of its statement, and would keep the next op from
/// reusing its memory.
inline NDArray take_over(const NDArray& temporary) {
  return std::move(const_cast<NDArray&>(temporary));
}

/// A call on small C-contiguous arrays of one shape and of a dtype that the op has a kernel for,
/// and on numbers that take that dtype. Nothing is left to promote, broadcast or plan. Every step
/// is unrolled and inlined, so that the inputs stay in registers.
template <std::size_t arity>
class SmallCall {
 public:
  template <class... Operands>
  explicit SmallCall(const ElementwiseOp& op, Operands... inputs) : op_(op), inputs_{inputs...} {
    ((model_ = model_ != nullptr ? model_ : inputs.array()), ...);
  }

  /// `out` is null for a new result.
  [[nodiscard, gnu::always_inline]] bool applies(const NDArray* out) const {
    if (model_ == nullptr || op_.typing > (out == nullptr ? Typing::comparison : Typing::no_bool) ||
        !model_->is_contiguous() || op_.kernel(model_->dtype()) == nullptr ||
        model_->size() > most_elements)
      return false;
    if (out != nullptr && (out->is_read_only() || !is_like_model(*out))) return false;
#pragma GCC unroll 3
    for (const Operand& input : inputs_) {
      const NDArray* array = input.array();
      if (array == nullptr
              ? !takes_model_dtype(input.scalar())
              : !is_like_model(*array) || (out != nullptr && is_shifted_over(*array, *out)))
        return false;
    }
    return true;
  }

  [[nodiscard, gnu::always_inline]] NDArray run(const NDArray* out) const {
    const NDArray* reused = nullptr;
#pragma GCC unroll 3
    for (const Operand& input : inputs_) {
      if (input.is_temporary() && owns_whole_block(*input.array())) reused = input.array();
    }
    if (out == nullptr && (reused == nullptr || compares())) return run_into_new();
    run_into(out != nullptr ? *out : *reused);
    return out != nullptr ? *out : take_over(*reused);
  }

  [[gnu::always_inline]] void run_into(const NDArray& out) const {
    call_kernel(out.raw_data());
    mark_written(out);
  }

 private:
  static constexpr std::int64_t most_elements = 512;

  [[nodiscard]] bool compares() const { return op_.typing == Typing::comparison; }

  [[nodiscard, gnu::always_inline]] NDArray run_into_new() const {
    NDArray result(model_->shape(), compares() ? boolean : model_->dtype());
    call_kernel(result.raw_data());
    return result;
  }

  [[gnu::always_inline]] void call_kernel(void* result) const {
    alignas(64) std::uint64_t numbers[arity][most_elements];
    void* runs[1 + arity] = {result};
#pragma GCC unroll 3
    for (std::size_t k = 0; k < arity; ++k) {
      const NDArray* array = inputs_[k].array();
      runs[1 + k] = array != nullptr ? array->raw_data() : numbers[k];
      if (array == nullptr) fill(numbers[k], model_->dtype(), inputs_[k].scalar(), model_->size());
    }
    op_.kernel(model_->dtype())(runs, model_->size(), nullptr);
  }

  [[nodiscard, gnu::always_inline]] bool is_like_model(const NDArray& a) const {
    return &a == model_ ||
           (a.is_contiguous() && a.dtype() == model_->dtype() && a.shape() == model_->shape());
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
  Operand inputs_[arity];
  const NDArray* model_ = nullptr;  // the first array
};

template <class... Operands>
SmallCall(const ElementwiseOp&, Operands...) -> SmallCall<sizeof...(Operands)>;

}  // namespace nd::kernel
