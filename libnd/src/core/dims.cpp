#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nd/core/axes.h>
#include <nd/core/dims.h>
#include <nd/kernel/fail.h>

#include <algorithm>
#include <ostream>

namespace nd {

void detail::fail_rank_limit() { fail<ShapeError>("an array can have at most {} axes", max_rank); }

void detail::copy_dims(std::int64_t* to, const std::int64_t* from, int rank) noexcept {
  std::copy_n(from, rank, to);
}

bool detail::same_dims(const std::int64_t* a, const std::int64_t* b, int rank) noexcept {
  return std::equal(a, a + rank, b);
}

std::string detail::format_dims(std::span<const std::int64_t> values) {
  return fmt::format("[{}]", fmt::join(values, ", "));
}

std::ostream& detail::print_dims(std::ostream& stream, std::span<const std::int64_t> values) {
  return stream << format_dims(values);
}

std::int64_t element_count(const Shape& shape) {
  // Low enough that strides and sizes in bytes cannot overflow either.
  constexpr std::int64_t limit = std::int64_t{1} << 59;
  std::int64_t count = 1;
  bool is_empty = false;
  for (const std::int64_t extent : shape) {
    if (extent < 0) fail<ShapeError>("shape {} has a negative extent", shape);
    is_empty = is_empty || extent == 0;
    if (__builtin_mul_overflow(count, std::max<std::int64_t>(extent, 1), &count) || count > limit) {
      fail<ShapeError>("shape {} is too large: an array has at most 2^59 elements", shape);
    }
  }
  return is_empty ? 0 : count;
}

Strides dense_strides(const Shape& shape, Order order) {
  Strides strides(shape);
  std::int64_t step = 1;
  for (int i = 0; i < shape.rank(); ++i) {
    const int axis = order == Order::f ? i : shape.rank() - 1 - i;
    strides[axis] = step;
    step *= std::max<std::int64_t>(shape[axis], 1);
  }
  return strides;
}

Shape broadcast_shapes(const Shape& a, const Shape& b, std::string_view op) {
  const Shape& shorter = a.rank() < b.rank() ? a : b;
  Shape result = a.rank() < b.rank() ? b : a;
  for (int axis = 0; axis < shorter.rank(); ++axis) {
    std::int64_t& extent = result[result.rank() - shorter.rank() + axis];
    if (extent == 1) extent = shorter[axis];
    if (shorter[axis] != extent && shorter[axis] != 1) {
      fail<ShapeError>(
          "{}: cannot broadcast {} with {}: counted from the last axis, extents must match or be 1",
          op, a, b);
    }
  }
  return result;
}

int normalize_axis(std::string_view op, std::int64_t axis, const Shape& shape) {
  if (axis < -shape.rank() || axis >= shape.rank()) {
    fail<ShapeError>("{}: axis {} is out of range for shape {}", op, axis, shape);
  }
  return static_cast<int>(axis < 0 ? axis + shape.rank() : axis);
}

std::uint32_t Axes::mask(std::string_view op, const Shape& shape) const {
  if (every_) return (1U << shape.size()) - 1;
  std::uint32_t bits = 0;
  for (const std::int64_t axis : list_) {
    const std::uint32_t bit = 1U << normalize_axis(op, axis, shape);
    if ((bits & bit) != 0)
      fail<ShapeError>("{}: axes {} name an axis of {} twice", op, list_, shape);
    bits |= bit;
  }
  return bits;
}

}  // namespace nd
