#include <nd/kernel/loop.h>

#include <cstdlib>
#include <utility>

namespace nd::kernel {

Loop::Loop(const Shape& shape, std::uint32_t axes) : axes_(axes) {
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    if ((axes >> axis & 1U) != 0) extents[rank++] = shape[axis];
  }
}

void Loop::add(const Strides& operand_strides) {
  for (int axis = operand_strides.rank() - 1, next = 0; axis >= 0; --axis) {
    if ((axes_ >> axis & 1U) != 0) strides[operands][next++] = operand_strides[axis];
  }
  origins[operands++] = 0;
}

void Loop::make_ascending() {
  for (int axis = 0; axis < rank; ++axis) {
    if (strides[0][axis] >= 0 || extents[axis] == 0) continue;
    for (int k = 0; k < operands; ++k) {
      origins[k] += (extents[axis] - 1) * strides[k][axis];
      strides[k][axis] = -strides[k][axis];
    }
  }
}

void Loop::sort_axes() {
  const auto belongs_inside = [&](int axis, int other) {
    if (extents[axis] == 1 || extents[other] == 1) return extents[axis] != 1;
    for (int k = 0; k < operands; ++k) {
      const std::int64_t a = std::abs(strides[k][axis]);
      const std::int64_t b = std::abs(strides[k][other]);
      if (a != 0 && b != 0 && a != b) return a < b;
    }
    return false;
  };
  for (int next = 1; next < rank; ++next) {
    for (int axis = next; axis > 0 && belongs_inside(axis, axis - 1); --axis) {
      std::swap(extents[axis], extents[axis - 1]);
      for (int k = 0; k < operands; ++k) std::swap(strides[k][axis], strides[k][axis - 1]);
    }
  }
}

void Loop::merge_axes() {
  int kept = 0;
  for (int axis = 0; axis < rank; ++axis) {
    if (extents[axis] == 1) continue;
    bool joins = kept > 0;
    for (int k = 0; joins && k < operands; ++k) {
      joins = strides[k][axis] == strides[k][kept - 1] * extents[kept - 1];
    }
    if (joins) {
      extents[kept - 1] *= extents[axis];
    } else {
      for (int k = 0; k < operands; ++k) strides[k][kept] = strides[k][axis];
      extents[kept++] = extents[axis];
    }
  }
  if (kept == 0) {
    extents[kept++] = 1;
    for (int k = 0; k < operands; ++k) strides[k][0] = 1;
  }
  rank = kept;
}

std::int64_t Loop::size() const {
  std::int64_t count = 1;
  for (int axis = 0; axis < rank; ++axis) count *= extents[axis];
  return count;
}

Cursor::Cursor(const Loop& loop, std::int64_t position) : loop_(loop) {
  for (int k = 0; k < loop.operands; ++k) offsets_[k] = loop.origins[k];
  for (int axis = 0; axis < loop.rank; ++axis) {
    indices_[axis] = 0;
    if (position == 0) continue;
    indices_[axis] = position % loop.extents[axis];
    position /= loop.extents[axis];
    for (int k = 0; k < loop.operands; ++k) offsets_[k] += indices_[axis] * loop.strides[k][axis];
  }
}

}  // namespace nd::kernel
