// Arrays from the caller's own memory.

#include <nd/kernel/arrays.h>
#include <nd/kernel/fail.h>
#include <nd/ops/create.h>

#include <cmath>

#include "core/elements.h"

namespace nd {

NDArray detail::wrap(StorageRef storage, const void* data, DType dtype, const Shape& shape,
                     const Strides& strides, bool is_read_only) {
  if (shape.rank() != strides.rank()) {
    fail<ShapeError>("wrap: shape {} and strides {} must have one rank", shape, strides);
  }
  if (element_count(checked_shape("wrap", shape)) > 0 && data == nullptr) {
    fail("wrap: the address of an array of shape {} must not be null", shape);
  }
  if (std::bit_cast<std::uintptr_t>(data) % static_cast<std::uintptr_t>(itemsize(dtype)) != 0) {
    fail("wrap: the address {} must be a multiple of {} for {}", data, itemsize(dtype), dtype);
  }
  double reach = 0;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    reach += std::abs(static_cast<double>(strides[axis])) * static_cast<double>(shape[axis]);
  }
  if (reach > 0x1p59) {
    fail<ShapeError>("wrap: shape {} with strides {} spans more than any memory", shape, strides);
  }
  return kernel::Internals::make(std::move(storage), const_cast<void*>(data), dtype, shape, strides,
                                 is_read_only);
}

}  // namespace nd
