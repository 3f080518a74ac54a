// The shape, dtype and memory of an element-wise result.

#include "engine/result.h"

#include <nd/kernel/map.h>

#include <algorithm>

#include "core/elements.h"

namespace nd::kernel {
namespace {

int kind_of(DType dtype) { return is_floating(dtype) ? 2 : is_integer(dtype) ? 1 : 0; }

bool is_stretched(const NDArray& a) {
  for (int axis = 0; axis < a.rank(); ++axis) {
    if (a.strides()[axis] == 0 && a.shape()[axis] > 1) return true;
  }
  return false;
}

// The first input that has an element of its own for each of the result's.
const NDArray* first_full_size(std::span<const Operand> inputs, const Shape& shape) {
  for (const Operand& input : inputs) {
    const NDArray* array = input.array();
    if (array != nullptr && array->shape() == shape &&
        (array->is_contiguous() || !is_stretched(*array)))
      return array;
  }
  return nullptr;
}

// True if `input` alone owns a whole pool block that is laid out as a new result would be.
bool is_reusable(const Operand& input, const NDArray& model, DType dtype) {
  if (!input.is_temporary()) return false;
  const NDArray& array = *input.array();
  return owns_whole_block(array) && array.dtype() == dtype && array.shape() == model.shape() &&
         array.strides() == model.strides() &&
         std::all_of(array.strides().begin(), array.strides().end(),
                     [](std::int64_t stride) { return stride > 0; });
}

}  // namespace

Shape common_shape(std::string_view op, std::span<const Operand> inputs) {
  Shape shape;
  for (const Operand& input : inputs) {
    const NDArray* array = input.array();
    if (array == nullptr || array->shape() == shape) continue;
    shape = shape.empty() ? array->shape() : broadcast_shapes(shape, array->shape(), op);
  }
  return shape;
}

DType common_dtype(std::span<const Operand> inputs) {
  DType of_arrays = boolean;
  DType of_numbers = boolean;
  for (const Operand& input : inputs) {
    if (input.array() == nullptr) {
      of_numbers = std::max(of_numbers, input.scalar().dtype());
    } else if (input.array()->dtype() != of_arrays) {
      of_arrays = promote(of_arrays, input.array()->dtype());
    }
  }
  return kind_of(of_numbers) > kind_of(of_arrays) ? of_numbers : of_arrays;
}

NDArray result_for(std::string_view op, std::span<const Operand> inputs, DType dtype, Out out) {
  const Shape shape = common_shape(op, inputs);
  if (const NDArray* given = out.array()) {
    // As in NumPy, the inputs may broadcast up to the output's shape.
    const bool stretches =
        given->shape() != shape && broadcast_shapes(shape, given->shape(), op) == given->shape();
    check_output(op, *given, stretches ? given->shape() : shape, dtype);
    return *given;
  }
  const NDArray* model = first_full_size(inputs, shape);
  if (model == nullptr) return NDArray(checked_shape(op, shape), dtype);
  for (const Operand& input : inputs) {
    if (is_reusable(input, *model, dtype)) return *input.array();
  }
  return allocate_like(*model, shape, dtype);
}

}  // namespace nd::kernel
