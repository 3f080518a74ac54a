// Checked access to single elements.

#include "core/elements.h"

#include <nd/kernel/arrays.h>
#include <nd/kernel/fail.h>

#include <cstring>

namespace nd {

Scalar load_scalar(const void* address, DType dtype) {
  return visit_dtype(dtype, [&]<class T>(T value) {
    std::memcpy(&value, address, sizeof(value));
    return Scalar(value);
  });
}

void check_fits(std::string_view op, Scalar value, DType dtype) {
  if (!is_integer(dtype) || value.fits(dtype)) return;
  if (value.dtype() == i64)
    fail("{}: {} is out of range for {}", op, value.as<std::int64_t>(), dtype);
  fail("{}: {} is out of range for {}", op, value.as<double>(), dtype);
}

const Shape& checked_shape(std::string_view op, const Shape& shape) {
  try {
    static_cast<void>(element_count(shape));
  } catch (const ShapeError& error) {
    fail<ShapeError>("{}: {}", op, error.what());
  }
  return shape;
}

void* NDArray::address_of(std::string_view op, const Position& position) const {
  if (position.rank() != rank()) {
    fail<IndexError>("{}: position {} needs one index for each axis of {}", op, position, shape_);
  }
  std::int64_t offset = 0;
  for (int axis = 0; axis < rank(); ++axis) {
    const std::int64_t index = position[axis] < 0 ? position[axis] + shape_[axis] : position[axis];
    if (index < 0 || index >= shape_[axis]) {
      fail<IndexError>("{}: position {} is out of range for shape {}", op, position, shape_);
    }
    offset += index * strides_[axis];
  }
  return kernel::advance(data_, dtype_, offset);
}

Scalar NDArray::element(const Position& position) const {
  return load_scalar(address_of("at", position), dtype_);
}

Scalar NDArray::only_element() const {
  if (size_ != 1) fail<ShapeError>("item: shape {} must have exactly one element", shape_);
  return load_scalar(data_, dtype_);
}

void NDArray::set(const Position& position, Scalar value) {
  void* address = address_of("set", position);
  kernel::check_writable("set", *this);
  check_fits("set", value, dtype_);
  value.store(address, dtype_);
  kernel::mark_written(*this);
}

void NDArray::fail_data(DType wanted) const {
  if (wanted != dtype_) fail<DTypeError>("data: the array holds {}, not {}", dtype_, wanted);
  fail("data: the array is read-only; ask for a const element type");
}

}  // namespace nd
