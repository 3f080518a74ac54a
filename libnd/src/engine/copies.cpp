// The members of NDArray that copy elements.

#include <nd/kernel/arrays.h>

#include "core/elements.h"
#include "engine/assign.h"

namespace nd {
namespace {

NDArray filled_from(NDArray destination, const NDArray& source) {
  kernel::assign("copy", destination, source);
  return destination;
}

}  // namespace

NDArray NDArray::dup() const { return astype(dtype_); }

NDArray NDArray::dup(Order order) const {
  return filled_from(NDArray(shape_, dtype_, order), *this);
}

NDArray NDArray::contiguous(Order order) const { return is_contiguous(order) ? *this : dup(order); }

NDArray NDArray::astype(DType dtype) const {
  return filled_from(kernel::allocate_like(*this, shape_, dtype), *this);
}

NDArray NDArray::as(DType dtype) const { return dtype == dtype_ ? *this : astype(dtype); }

NDArray& NDArray::assign(Operand b) & {
  if (b.array() == nullptr) check_fits("assign", b.scalar(), dtype_);
  kernel::assign("assign", *this, b);
  return *this;
}

void NDArray::copy_to(void* destination, DType dtype) const {
  kernel::assign("to_vector", kernel::borrow(destination, dtype, shape_, dense_strides(shape_)),
                 *this);
}

}  // namespace nd
