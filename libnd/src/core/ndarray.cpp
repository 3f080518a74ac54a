// Making arrays.

#include <nd/core/ndarray.h>
#include <nd/kernel/arrays.h>

#include <algorithm>
#include <cstdlib>
#include <new>

#include "runtime/pool.h"

namespace nd {
namespace {

static_assert(sizeof(detail::Storage) <= pool::alignment);

detail::StorageRef pooled_storage(std::int64_t bytes) {
  auto* storage = new (pool::allocate(pool::alignment + bytes)) detail::Storage;
  storage->pooled_bytes = bytes;
  storage->destroy = [](detail::Storage* self) noexcept {
    pool::deallocate(self, pool::alignment + self->pooled_bytes);
  };
  return detail::StorageRef(storage);
}

void* elements_of(const detail::StorageRef& pooled) {
  return reinterpret_cast<std::byte*>(pooled.get()) + pool::alignment;
}

}  // namespace

NDArray::NDArray(const Shape& shape, DType dtype, Order order)
    : size_(element_count(shape)),
      dtype_(dtype),
      shape_(shape),
      strides_(dense_strides(shape, order)) {
  storage_ = pooled_storage(size_ * itemsize(dtype));
  data_ = elements_of(storage_);
  is_c_contiguous_ = order == Order::c || has_dense_strides(Order::c);
}

NDArray::NDArray(detail::StorageRef storage, void* data, DType dtype, const Shape& shape,
                 const Strides& strides, bool is_read_only)
    : storage_(std::move(storage)),
      data_(data),
      size_(1),
      dtype_(dtype),
      is_read_only_(is_read_only),
      shape_(shape),
      strides_(strides) {
  for (const std::int64_t extent : shape) size_ *= extent;
  is_c_contiguous_ = has_dense_strides(Order::c);
}

bool NDArray::has_dense_strides(Order order) const {
  std::int64_t step = 1;
  for (int i = 0; i < rank(); ++i) {
    const int axis = order == Order::f ? i : rank() - 1 - i;
    if (shape_[axis] != 1 && strides_[axis] != step) return size_ == 0;
    step *= shape_[axis];
  }
  return true;
}

NDArray kernel::allocate_like(const NDArray& like, const Shape& shape, DType dtype) {
  if (like.is_contiguous()) return NDArray(shape, dtype);
  // Unit and broadcast axes say nothing about order, so they keep their places.
  AxisList ordered;
  const auto has_order = [&](int axis) {
    return like.shape()[axis] > 1 && like.strides()[axis] != 0;
  };
  for (int axis = 0; axis < like.rank(); ++axis) {
    if (!has_order(axis)) continue;
    const auto is_faster = [&](std::int64_t other) {
      return std::abs(like.strides()[other]) < std::abs(like.strides()[axis]);
    };
    ordered.insert(
        static_cast<int>(std::find_if(ordered.begin(), ordered.end(), is_faster) - ordered.begin()),
        axis);
  }
  detail::StorageRef storage = pooled_storage(element_count(shape) * itemsize(dtype));
  Strides strides(shape);
  std::int64_t step = 1;
  for (int place = shape.rank() - 1, next = ordered.rank(); place >= 0; --place) {
    const std::int64_t axis = has_order(place) ? ordered[--next] : place;
    strides[axis] = step;
    step *= std::max<std::int64_t>(shape[axis], 1);
  }
  void* data = elements_of(storage);
  return Internals::make(std::move(storage), data, dtype, shape, strides, false);
}

}  // namespace nd
