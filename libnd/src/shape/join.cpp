// Several arrays into one: concat and the stacks.

#include <nd/kernel/arrays.h>
#include <nd/kernel/fail.h>
#include <nd/kernel/parallel.h>
#include <nd/ops/shape.h>

#include <algorithm>
#include <cstring>

namespace nd {
namespace {

const NDArray& first_of(std::string_view op, ArraySpan arrays) {
  if (arrays.empty()) fail("{}: needs at least one array", op);
  return arrays.front();
}

/// Joins arrays whose shapes have been checked. They lack `axis` if they have a lower rank.
class Join {
 public:
  Join(ArraySpan arrays, const Shape& shape, int axis)
      : arrays_(arrays),
        shape_(shape),
        axis_(axis),
        is_new_axis_(arrays[0].rank() < shape.rank()) {}

  NDArray run(std::string_view op, Out out) const {
    DType dtype = arrays_[0].dtype();
    for (const NDArray& a : arrays_) dtype = promote(dtype, a.dtype());
    const NDArray* given = out.array();
    if (given != nullptr) kernel::check_output(op, *given, shape_, dtype);
    const auto overlaps = [&](const NDArray& a) { return kernel::may_overlap(a, *given); };
    const bool is_direct = given != nullptr && given->dtype() == dtype &&
                           std::none_of(arrays_.begin(), arrays_.end(), overlaps);
    NDArray result = is_direct ? *given : NDArray(shape_, dtype, common_order());
    if (result.size() > 0) fill(result);
    return is_direct || given == nullptr ? result : NDArray(*given).assign(result);
  }

 private:
  [[nodiscard]] Order common_order() const {
    const auto is_c = [](const NDArray& a) { return a.is_contiguous(); };
    const auto is_f = [](const NDArray& a) { return a.is_contiguous(Order::f); };
    const bool keeps_f = !is_new_axis_ && !std::all_of(arrays_.begin(), arrays_.end(), is_c) &&
                         std::all_of(arrays_.begin(), arrays_.end(), is_f);
    return keeps_f ? Order::f : Order::c;
  }

  [[nodiscard]] std::int64_t extent(const NDArray& a) const {
    return is_new_axis_ ? 1 : a.shape()[axis_];
  }

  void fill(const NDArray& result) const {
    const auto fill_range = [&](std::int64_t begin, std::int64_t end) {
      std::int64_t start = 0;
      for (std::int64_t k = 0; k < end; ++k) {
        const NDArray& a = arrays_[static_cast<std::size_t>(k)];
        if (k >= begin && a.size() > 0) place(result, a, start);
        start += extent(a);
      }
    };
    // A few arrays are each copied by all threads; of many, each thread takes some.
    constexpr std::int64_t many = 16;
    const std::int64_t count = std::ssize(arrays_);
    if (count < many || std::abs(result.strides()[axis_]) * itemsize(result.dtype()) < 64) {
      fill_range(0, count);
    } else {
      kernel::parallel_for(count, result.size() / count + 1, fill_range);
    }
    kernel::mark_written(result);
  }

  void place(const NDArray& result, const NDArray& a, std::int64_t start) const {
    const std::int64_t stride = result.strides()[axis_];
    const bool is_one_small_run = a.size() < kernel::work_per_thread && a.is_contiguous() &&
                                  result.is_contiguous() && a.dtype() == result.dtype() &&
                                  stride * shape_[axis_] == result.size();
    if (is_one_small_run) {
      std::memcpy(kernel::advance(result.raw_data(), a.dtype(), start * stride), a.raw_data(),
                  static_cast<std::size_t>(a.size() * itemsize(a.dtype())));
      return;
    }
    result.slice(axis_, is_new_axis_ ? Index(start) : range(start, start + extent(a))).assign(a);
  }

  ArraySpan arrays_;
  const Shape& shape_;
  int axis_;
  bool is_new_axis_;
};

NDArray join_along(std::string_view op, ArraySpan arrays, std::int64_t axis, Out out) {
  Shape shape = first_of(op, arrays).shape();
  const int place = normalize_axis(op, axis, shape);
  std::int64_t total = 0;
  for (const NDArray& a : arrays) {
    if (a.rank() == shape.rank()) shape[place] = a.shape()[place];
    if (a.shape() != shape) {
      fail<ShapeError>("{}: shapes {} and {} (array {}) must match on every axis but {}", op,
                       arrays[0].shape(), a.shape(), &a - arrays.data(), axis);
    }
    if (__builtin_add_overflow(total, shape[place], &total)) {
      fail<ShapeError>("{}: the extents along axis {} add up to too many", op, axis);
    }
  }
  shape[place] = total;
  return Join(arrays, shape, place).run(op, out);
}

std::vector<NDArray> with_rank(ArraySpan arrays, int least_rank) {
  std::vector<NDArray> raised(arrays.begin(), arrays.end());
  for (NDArray& a : raised) {
    while (a.rank() < least_rank) a = a.expand_dims(0);
  }
  return raised;
}

}  // namespace

NDArray concat(ArraySpan arrays, Int axis, Out out) {
  return join_along("concat", arrays, axis, out);
}

NDArray stack(ArraySpan arrays, Int axis, Out out) {
  Shape shape = first_of("stack", arrays).shape();
  for (const NDArray& a : arrays) {
    if (a.shape() != shape) {
      fail<ShapeError>("stack: shapes {} and {} (array {}) must match", shape, a.shape(),
                       &a - arrays.data());
    }
  }
  const int rank = shape.rank() + 1;
  if (axis.value < -rank || axis.value >= rank) {
    fail<ShapeError>("stack: axis {} is out of range for a result of rank {}", axis.value, rank);
  }
  const int place = static_cast<int>(axis.value < 0 ? axis.value + rank : axis.value);
  shape.insert(place, std::ssize(arrays));
  return Join(arrays, shape, place).run("stack", out);
}

NDArray hstack(ArraySpan arrays) {
  const int axis = first_of("hstack", arrays).rank() > 1 ? 1 : 0;
  return join_along("hstack", with_rank(arrays, 1), axis, {});
}

NDArray vstack(ArraySpan arrays) { return join_along("vstack", with_rank(arrays, 2), 0, {}); }

}  // namespace nd
