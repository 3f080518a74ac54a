#pragma once

#include "validation/table.h"

// What the rows of ops that only move elements share.

namespace nd::validation {

/// One dtype of each size, which is all that such an op can tell apart.
inline constexpr DTypes each_size{u8, f16, f32, i64};

/// An input whose values seldom repeat, so that a misplaced one shows.
inline NDArray varied_input(Trial& trial, const Shape& shape) {
  return trial.input(shape, {.low = -400, .high = 400, .special = trial.wants_special()});
}

/// The tensor of `shape` whose element at `p` is that of `x` at `p` once `move` has changed it.
inline Tensor rearranged(const Tensor& x, const Shape& shape, FunctionRef<void(Position&)> move) {
  return tabulate(shape, [&](Position position) {
    move(position);
    return x.at(position);
  });
}

/// `shape` with another extent along `axis`.
inline Shape with_extent(Shape shape, int axis, std::int64_t extent) {
  shape[axis] = extent;
  return shape;
}

/// `axis` as an op is given it: half of the time counted from the end.
inline int spelled(Trial& trial, int axis, int rank) {
  trial.note("axis", axis);
  return trial.coin() ? axis : axis - rank;
}

}  // namespace nd::validation
