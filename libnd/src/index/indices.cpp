#include "index/indices.h"

#include <nd/kernel/arrays.h>
#include <nd/kernel/fail.h>
#include <nd/kernel/loop.h>
#include <nd/kernel/parallel.h>
#include <nd/ops/arithmetic.h>
#include <nd/ops/create.h>
#include <nd/ops/index.h>

#include <algorithm>
#include <atomic>

#include "index/kernels.h"

namespace nd {
namespace {

/// The sum of `coordinates[k] * strides[k]`.
NDArray weighted_sum(const std::vector<NDArray>& coordinates, const Strides& strides) {
  NDArray sum = zeros({}, i64);
  int axis = 0;
  for (const NDArray& coordinate : coordinates) sum = coordinate * strides[axis++] + sum;
  return sum;
}

std::vector<NDArray> each_coordinate(const NDArray& positions, const Shape& shape) {
  const NDArray stacked = detail::coordinates_of(positions, shape);
  std::vector<NDArray> coordinates;
  for (int axis = 0; axis < shape.rank(); ++axis) coordinates.push_back(stacked(axis));
  return coordinates;
}

}  // namespace

NDArray detail::checked_indices(std::string_view op, const NDArray& indices, std::int64_t extent,
                                Negatives negatives) {
  if (!is_integer(indices.dtype()) && indices.size() > 0) {
    fail<DTypeError>("{}: indices must be integers, not {}{}", op, indices.dtype(),
                     indices.dtype() == boolean ? "; masked_select and compress take masks" : "");
  }
  NDArray wide = indices.as(i64).contiguous();
  const auto* given = wide.data<const std::int64_t>();
  std::atomic<bool> are_inside = true;
  kernel::parallel_for(wide.size(), 1, [&](std::int64_t begin, std::int64_t end) {
    if (!index_kernels().are_below(given + begin, end - begin, extent)) are_inside = false;
  });
  if (are_inside) return wide;

  const bool is_huge_if_negative = indices.dtype() == u64;
  const std::int64_t lowest = negatives == Negatives::refuse || is_huge_if_negative ? 0 : -extent;
  NDArray from_front(wide.shape(), i64);
  auto* fixed = from_front.data<std::int64_t>();
  for (std::int64_t i = 0; i < wide.size(); ++i) {
    const std::int64_t index = given[i];
    if (index < lowest || index >= extent) {
      const std::string shown = is_huge_if_negative
                                    ? std::to_string(static_cast<std::uint64_t>(index))
                                    : std::to_string(index);
      fail<IndexError>("{}: index {} at position {} is out of range for extent {}", op, shown, i,
                       extent);
    }
    fixed[i] = index + (index < 0 ? extent : 0);
  }
  return from_front;
}

NDArray detail::coordinates_of(const NDArray& positions, const Shape& shape) {
  Shape stacked = positions.shape();
  stacked.insert(0, shape.rank());
  NDArray coordinates(stacked, i64);
  if (coordinates.size() == 0) return coordinates;
  const std::int64_t count = positions.size();
  const std::int64_t limit = element_count(shape);
  auto* first = coordinates.data<std::int64_t>();
  kernel::parallel_for(count, 2 * shape.rank(), [&](std::int64_t begin, std::int64_t end) {
    constexpr std::int64_t tile = 1024;
    for (std::int64_t at = begin; at < end; at += tile) {
      const std::int64_t length = std::min(tile, end - at);
      std::copy_n(positions.data<const std::int64_t>() + at, length, first + at);
      for (int axis = shape.rank() - 1; axis > 0; --axis) {
        index_kernels().divide(first + at, first + axis * count + at, length, shape[axis], limit);
      }
    }
  });
  return coordinates;
}

detail::Indexed detail::by_position(const NDArray& a, int axes, const NDArray& positions) {
  Shape shape = a.shape();
  Strides strides = a.strides();
  kernel::Loop leading(shape, (1U << axes) - 1);
  leading.add(strides);
  leading.merge_axes();
  for (int axis = 0; axis < axes; ++axis) {
    shape.erase(0);
    strides.erase(0);
  }
  const bool is_one_axis = leading.rank == 1 || a.size() == 0;
  shape.insert(0, leading.size());
  strides.insert(0, is_one_axis ? leading.strides[0][0] : 1);
  const NDArray table = kernel::view(a, shape, strides);
  if (is_one_axis) return {table, positions};

  Shape extents;
  Strides steps;
  for (int axis = leading.rank - 1; axis >= 0; --axis) {
    extents.push_back(leading.extents[axis]);
    steps.push_back(leading.strides[0][axis]);
  }
  return {table, weighted_sum(each_coordinate(positions, extents), steps).contiguous()};
}

NDArray ravel_multi_index(const std::vector<NDArray>& indices, const Shape& shape) {
  constexpr std::string_view op = "ravel_multi_index";
  if (indices.size() != shape.size()) {
    fail<ShapeError>("{}: shape {} needs {} index arrays, not {}", op, shape, shape.rank(),
                     indices.size());
  }
  static_cast<void>(element_count(shape));  // Refuses a shape whose positions would overflow.
  std::vector<NDArray> checked;
  Shape points;
  for (const NDArray& coordinate : indices) {
    points = broadcast_shapes(points, coordinate.shape(), op);
    checked.push_back(detail::checked_indices(op, coordinate, shape[std::ssize(checked)]));
  }
  return weighted_sum(checked, dense_strides(shape));
}

std::vector<NDArray> unravel_index(const NDArray& positions, const Shape& shape) {
  return each_coordinate(detail::checked_indices("unravel_index", positions, element_count(shape)),
                         shape);
}

}  // namespace nd
