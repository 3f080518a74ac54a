// The shape ops that only compute new strides.

#include <nd/kernel/arrays.h>
#include <nd/kernel/fail.h>
#include <nd/ops/shape.h>

#include <algorithm>

#include "core/elements.h"

namespace nd {
namespace {

bool has_axis(std::uint32_t mask, int axis) { return (mask >> axis & 1U) != 0; }

std::pair<int, int> two_axes(std::string_view op, const NDArray& a, Int first, Int second) {
  const int one = normalize_axis(op, first, a.shape());
  const int other = normalize_axis(op, second, a.shape());
  if (one == other) {
    fail<ShapeError>("{}: axes {} and {} of shape {} must differ", op, first.value, second.value,
                     a.shape());
  }
  return {one, other};
}

std::int64_t count_outside(const Shape& shape, std::uint32_t spanned) {
  std::int64_t count = 1;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (!has_axis(spanned, axis)) count *= shape[axis];
  }
  return count;
}

std::vector<NDArray> near_equal_pieces(std::string_view op, const NDArray& a, std::int64_t parts,
                                       int axis) {
  constexpr std::int64_t max_empty_pieces = 1 << 20;
  const std::int64_t extent = a.shape()[axis];
  if (parts < 1 || parts - extent > max_empty_pieces) {
    fail("{}: cannot cut axis {} of shape {} into {} parts", op, axis, a.shape(), parts);
  }
  std::vector<NDArray> pieces;
  pieces.reserve(static_cast<std::size_t>(parts));
  for (std::int64_t part = 0, start = 0; part < parts; ++part) {
    const std::int64_t stop = start + extent / parts + (part < extent % parts ? 1 : 0);
    pieces.push_back(a.slice(axis, range(start, stop)));
    start = stop;
  }
  return pieces;
}

}  // namespace

bool may_share_memory(const NDArray& a, const NDArray& b) { return kernel::may_overlap(a, b); }

std::vector<NDArray> broadcast_arrays(ArraySpan arrays) {
  Shape shape;
  for (const NDArray& a : arrays) shape = broadcast_shapes(shape, a.shape(), "broadcast_arrays");
  std::vector<NDArray> views;
  for (const NDArray& a : arrays) views.push_back(a.broadcast_to(shape));
  return views;
}

NDArray along(const NDArray& vector, Int axis, const NDArray& like) {
  const int place = normalize_axis("along", axis, like.shape());
  // A row or column matrix is a vector too, as in ND4J.
  const NDArray line = vector.rank() > 1 ? vector.squeeze() : vector;
  if (line.rank() > 1 || line.size() != like.shape()[place]) {
    fail<ShapeError>("along: axis {} of shape {} needs a vector of {} elements, not shape {}",
                     axis.value, like.shape(), like.shape()[place], vector.shape());
  }
  Shape shape = Shape::filled(like.rank(), 1);
  shape[place] = line.size();
  return line.reshape(shape);
}

NDArray move_axis(const NDArray& a, Int from, Int to) {
  const int source = normalize_axis("move_axis", from, a.shape());
  const int destination = normalize_axis("move_axis", to, a.shape());
  AxisList order;
  for (int axis = 0; axis < a.rank(); ++axis) {
    if (axis != source) order.push_back(axis);
  }
  order.insert(destination, source);
  return a.permute(order);
}

NDArray flip(const NDArray& a, const Axes& axes) {
  const std::uint32_t flipped = axes.mask("flip", a.shape());
  if (a.size() == 0) return a;
  Strides strides = a.strides();
  std::int64_t offset = 0;
  for (int axis = 0; axis < a.rank(); ++axis) {
    if (!has_axis(flipped, axis)) continue;
    offset += (a.shape()[axis] - 1) * strides[axis];
    strides[axis] = -strides[axis];
  }
  return kernel::view(a, a.shape(), strides, offset);
}

NDArray rot90(const NDArray& a, Int turns, Int first, Int second) {
  const auto [from, towards] = two_axes("rot90", a, first, second);
  const std::int64_t quarters = turns.value & 3;
  if (quarters == 0) return a;
  if (quarters == 2) return flip(a, {from, towards});
  return flip(a, quarters == 1 ? towards : from).swap_axes(from, towards);
}

NDArray diagonal(const NDArray& a, Int offset, Int first, Int second) {
  const auto [down, across] = two_axes("diagonal", a, first, second);
  Shape shape = a.shape();
  Strides strides = a.strides();
  const std::int64_t row = -std::clamp<std::int64_t>(offset, -shape[down], 0);
  const std::int64_t column = std::clamp<std::int64_t>(offset, 0, shape[across]);
  const std::int64_t length = std::min(shape[down] - row, shape[across] - column);
  const std::int64_t start = row * strides[down] + column * strides[across];
  const std::int64_t step = strides[down] + strides[across];
  for (const int axis : {std::max(down, across), std::min(down, across)}) {
    shape.erase(axis);
    strides.erase(axis);
  }
  shape.push_back(length);
  strides.push_back(step);
  return kernel::view(a, shape, strides, element_count(shape) > 0 ? start : 0);
}

NDArray sliding_windows(const NDArray& a, Int window, Int axis, Int step) {
  const int place = normalize_axis("sliding_windows", axis, a.shape());
  const std::int64_t extent = a.shape()[place];
  if (step.value < 1) fail("sliding_windows: the step must be positive, not {}", step.value);
  if (window.value < 1 || window.value > extent) {
    fail<ShapeError>(
        "sliding_windows: a window along axis {} of shape {} holds 1 to {} elements, not {}",
        axis.value, a.shape(), extent, window.value);
  }
  Shape shape = a.shape();
  Strides strides = a.strides();
  shape[place] = (extent - window.value) / step.value + 1;
  shape.push_back(window);
  strides.push_back(strides[place]);
  strides[place] *= std::min(step.value, extent);
  const NDArray windows = kernel::view(a, checked_shape("sliding_windows", shape), strides);
  const bool overlap = windows.size() > 0 && shape[place] > 1 && step.value < window.value;
  return overlap ? windows.read_only() : windows;
}

std::int64_t sub_array_count(const NDArray& a, const Axes& axes) {
  return count_outside(a.shape(), axes.mask("sub_array_count", a.shape()));
}

NDArray sub_array(const NDArray& a, Int index, const Axes& axes) {
  const std::uint32_t spanned = axes.mask("sub_array", a.shape());
  const std::int64_t count = count_outside(a.shape(), spanned);
  if (index.value < -count || index.value >= count) {
    fail<IndexError>("sub_array: index {} is out of range for the {} sub-arrays of shape {}",
                     index.value, count, a.shape());
  }
  NDArray view = a;
  std::int64_t rest = index.value < 0 ? index.value + count : index.value;
  for (int axis = a.rank() - 1; axis >= 0; --axis) {
    if (has_axis(spanned, axis)) continue;
    view = view.slice(axis, rest % a.shape()[axis]);
    rest /= a.shape()[axis];
  }
  return view;
}

std::vector<NDArray> split(const NDArray& a, Int parts, Int axis) {
  const int place = normalize_axis("split", axis, a.shape());
  if (parts.value > 0 && a.shape()[place] % parts.value != 0) {
    fail<ShapeError>(
        "split: axis {} of shape {} does not divide into {} equal parts; see array_split",
        axis.value, a.shape(), parts.value);
  }
  return near_equal_pieces("split", a, parts, place);
}

std::vector<NDArray> array_split(const NDArray& a, Int parts, Int axis) {
  return near_equal_pieces("array_split", a, parts, normalize_axis("array_split", axis, a.shape()));
}

std::vector<NDArray> split_at(const NDArray& a, const std::vector<std::int64_t>& cuts, Int axis) {
  const int place = normalize_axis("split_at", axis, a.shape());
  std::vector<NDArray> pieces;
  std::int64_t start = 0;
  for (const std::int64_t cut : cuts) {
    pieces.push_back(a.slice(place, range(std::exchange(start, cut), cut)));
  }
  pieces.push_back(a.slice(place, range(start, none)));
  return pieces;
}

std::vector<NDArray> unstack(const NDArray& a, Int axis) {
  const int place = normalize_axis("unstack", axis, a.shape());
  std::vector<NDArray> pieces;
  for (std::int64_t i = 0; i < a.shape()[place]; ++i) pieces.push_back(a.slice(place, i));
  return pieces;
}

}  // namespace nd
