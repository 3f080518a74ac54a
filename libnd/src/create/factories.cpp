// Arrays of one value, and copies of C++ values.

#include <nd/kernel/arrays.h>
#include <nd/kernel/fail.h>
#include <nd/ops/create.h>

#include "core/elements.h"

namespace nd {

NDArray empty(const Shape& shape, DType dtype, Order order) {
  return NDArray(checked_shape("empty", shape), dtype, order);
}

NDArray zeros(const Shape& shape, DType dtype, Order order) {
  return NDArray(checked_shape("zeros", shape), dtype, order).assign(0);
}

NDArray ones(const Shape& shape, DType dtype, Order order) {
  return NDArray(checked_shape("ones", shape), dtype, order).assign(1);
}

NDArray full(const Shape& shape, Scalar value, DType dtype, Order order) {
  check_fits("full", value, dtype);
  return NDArray(checked_shape("full", shape), dtype, order).assign(value);
}

NDArray empty_like(const NDArray& like) {
  return kernel::allocate_like(like, like.shape(), like.dtype());
}

NDArray zeros_like(const NDArray& like) { return full_like(like, 0); }

NDArray ones_like(const NDArray& like) { return full_like(like, 1); }

NDArray full_like(const NDArray& like, Scalar value) {
  check_fits("full_like", value, like.dtype());
  return empty_like(like).assign(value);
}

NDArray detail::copy_of(const void* values, DType dtype, const Shape& shape) {
  return kernel::borrow(const_cast<void*>(values), dtype, shape, dense_strides(shape)).dup();
}

NDArray detail::stack_literal(std::span<const NDArray> rows, DType dtype) {
  Shape shape = rows.empty() ? Shape{0} : rows.front().shape();
  shape.insert(0, std::ssize(rows));
  NDArray result(shape, dtype);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (rows[i].shape() != rows.front().shape()) {
      fail<ShapeError>("array: row {} has shape {}, but row 0 has {}", i, rows[i].shape(),
                       rows.front().shape());
    }
    result(i).assign(rows[i]);
  }
  return result;
}

}  // namespace nd
