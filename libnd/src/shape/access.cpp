#include <nd/kernel/arrays.h>
#include <nd/kernel/fail.h>
#include <nd/kernel/loop.h>
#include <nd/ops/access.h>

namespace nd::detail {

void begin_access(std::string_view op, const NDArray& a, DType dtype, int rank, bool writes) {
  if (a.dtype() != dtype) fail<DTypeError>("{}: the array is {}, not {}", op, a.dtype(), dtype);
  if (rank >= 0 && a.rank() != rank) {
    fail<ShapeError>("{}: shape {} does not have rank {}", op, a.shape(), rank);
  }
  if (!writes) return;
  kernel::check_writable(op, a);
  kernel::mark_written(a);
}

Runs::Runs(const NDArray& a) {
  if (a.size() == 0) return;
  kernel::Loop loop(a.shape());
  loop.add(a.strides());
  loop.merge_axes();
  length = loop.extents[0];
  stride = loop.strides[0][0];
  for (int axis = 1; axis < loop.rank; ++axis) {
    outer_shape.push_back(loop.extents[axis]);
    outer_strides.push_back(loop.strides[0][axis]);
  }
}

std::int64_t Runs::offset(std::int64_t run) const {
  if (outer_shape.empty()) return 0;
  std::int64_t offset = 0;
  for (int axis = 0; axis + 1 < outer_shape.rank(); ++axis) {
    offset += run % outer_shape[axis] * outer_strides[axis];
    run /= outer_shape[axis];
  }
  return offset + run * outer_strides.back();
}

}  // namespace nd::detail
