#include "validation/tensor.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "validation/runner/numbers.h"

namespace nd::validation {
namespace {

std::int64_t count_of(const Shape& shape) {
  std::int64_t count = 1;
  for (const std::int64_t extent : shape) count *= extent;
  return count;
}

[[noreturn]] void fail_outside(const Position& position, const Shape& shape) {
  throw std::out_of_range("the reference used " + to_string(position) + " of " + to_string(shape));
}

}  // namespace

Tensor::Tensor(const Shape& extents, Real fill) : shape(extents), values(count_of(extents), fill) {}

std::int64_t Tensor::offset_of(const Position& position) const {
  const int surplus = position.rank() - rank();
  if (surplus < 0) fail_outside(position, shape);
  std::int64_t offset = 0;
  for (int axis = 0; axis < rank(); ++axis) {
    const std::int64_t index = shape[axis] == 1 ? 0 : position[surplus + axis];
    if (index < 0 || index >= shape[axis]) fail_outside(position, shape);
    offset = offset * shape[axis] + index;
  }
  return offset;
}

Tensor read(const NDArray& array) {
  Tensor tensor(array.shape());
  Real* next = tensor.values.data();
  for_each_address(array, [&](std::byte* address) { *next++ = load(address, array.dtype()); });
  return tensor;
}

void write(const NDArray& array, const Tensor& values) {
  if (array.size() != values.size()) throw std::invalid_argument("write: the sizes differ");
  const Real* next = values.values.data();
  const DType dtype = array.dtype();
  for_each_address(array,
                   [&](std::byte* address) { store(address, dtype, round_to(*next++, dtype)); });
}

void for_each_position(const Shape& shape, FunctionRef<void(const Position&)> visit) {
  Position position = Position::filled(shape.rank(), 0);
  for (std::int64_t left = count_of(shape); left > 0; --left) {
    visit(position);
    for (int axis = shape.rank() - 1; axis >= 0 && ++position[axis] == shape[axis]; --axis) {
      position[axis] = 0;
    }
  }
}

Tensor tabulate(const Shape& shape, FunctionRef<Real(const Position&)> element) {
  Tensor tensor(shape);
  Real* next = tensor.values.data();
  for_each_position(shape, [&](const Position& position) { *next++ = element(position); });
  return tensor;
}

Tensor transform(Tensor x, FunctionRef<Real(Real)> function) {
  for (Real& value : x.values) value = function(value);
  return x;
}

Tensor central_differences(Tensor x, FunctionRef<Real(const Tensor&)> function) {
  Tensor gradient(x.shape);
  for (std::int64_t i = 0; i < x.size(); ++i) {
    const Real centre = x[i];
    const Real step = 0x1p-23L * std::max(1.0L, std::abs(centre));
    x[i] = centre + step;
    const Real above = function(x);
    x[i] = centre - step;
    gradient[i] = (above - function(x)) / (2 * step);
    x[i] = centre;
  }
  return gradient;
}

}  // namespace nd::validation
