// Several arrays into one: concat and the stacks.

#include <nd/kernel/arrays.h>
#include <nd/kernel/fail.h>
#include <nd/kernel/parallel.h>
#include <nd/kernel/scratch.h>
#include <nd/kernel/stage.h>
#include <nd/ops/shape.h>
#include <nd/runtime/threads.h>

#include <algorithm>
#include <cstring>

#include "index/gather.h"

namespace nd {
namespace {

const NDArray& first_of(std::string_view op, ArraySpan arrays) {
  if (arrays.empty()) fail("{}: needs at least one array", op);
  return arrays.front();
}

/// How many rows of `width` elements are worked on together: those that fit the first-level cache.
std::int64_t band_of(std::int64_t width, DType dtype) {
  return std::max<std::int64_t>((16 << 10) / (width * itemsize(dtype)), 16);
}

/// The dense rows of one array.
struct Rows {
  const std::byte* data;
  std::int64_t bytes;  ///< Of each row.
};

constexpr std::int64_t longest_move = 32;
constexpr std::size_t most_parts = 4;

/// Joins `rows` rows of `count` parts, none longer than `move` bytes, with one move each. What
/// comes next writes over the excess, so `move` more bytes must follow in every array.
template <std::size_t move, std::size_t count>
void join_short_rows(std::byte* to, const Rows* given, std::int64_t rows) {
  Rows parts[count];
  std::copy_n(given, count, parts);
  for (; rows > 0; --rows) {
#pragma GCC unroll 4
    for (Rows& part : parts) {
      std::memcpy(to, part.data, move);
      part.data += part.bytes;
      to += part.bytes;
    }
  }
}

template <std::size_t move>
auto short_row_joiner(std::size_t count) {
  if (count == 2) return &join_short_rows<move, 2>;
  return count == 3 ? &join_short_rows<move, 3> : &join_short_rows<move, most_parts>;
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
    kernel::mark_written(result);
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
    std::int64_t rows = 1;
    for (int axis = 0; axis < axis_; ++axis) rows *= shape_[axis];
    const auto is_plain = [&](const NDArray& a) {
      return a.is_contiguous() && a.dtype() == result.dtype();
    };
    if (is_plain(result) && std::all_of(arrays_.begin(), arrays_.end(), is_plain)) {
      if (rows == 1) return copy_runs(result);
      if (is_new_axis_ && rows == arrays_[0].size()) return interleave(result);
      if (rows >= num_threads()) return copy_rows(result, rows);
    }
    std::int64_t start = 0;
    for (const NDArray& a : arrays_) {
      result.slice(axis_, is_new_axis_ ? Index(start) : range(start, start + extent(a))).assign(a);
      start += extent(a);
    }
  }

  /// The arrays lie end to end in `result`. Each thread copies its part of that.
  void copy_runs(const NDArray& result) const {
    const DType dtype = result.dtype();
    kernel::parallel_for(result.size(), 1, [&](std::int64_t begin, std::int64_t end) {
      std::int64_t start = 0;
      for (const NDArray& a : arrays_) {
        const std::int64_t first = std::max(begin, start);
        const std::int64_t count = std::min(end, start + a.size()) - first;
        if (count > 0) {
          kernel::convert(kernel::advance(result.raw_data(), dtype, first), dtype,
                          kernel::advance(a.raw_data(), dtype, first - start), dtype, count);
        }
        start += a.size();
      }
    });
  }

  /// The arrays lie side by side in the rows of `result`. A band of rows is finished while it is in
  /// the cache, so the result is written to memory once.
  void copy_rows(const NDArray& result, std::int64_t rows) const {
    const DType dtype = result.dtype();
    const std::int64_t width = result.size() / rows;
    const std::int64_t band = band_of(width, dtype);
    kernel::parallel_for(rows, width, [&](std::int64_t begin, std::int64_t end) {
      for (auto row = copy_short_rows(result, rows, begin, end); row < end; row += band) {
        std::int64_t start = row * width;
        for (const NDArray& a : arrays_) {
          const std::int64_t box[] = {a.size() / rows, std::min(band, end - row)};
          if (box[0] == 0) continue;
          const std::int64_t to[] = {1, width};
          const std::int64_t from[] = {1, box[0]};
          kernel::copy_box({kernel::advance(result.raw_data(), dtype, start), dtype, to},
                           {kernel::advance(a.raw_data(), dtype, row * box[0]), dtype, from}, box);
          start += box[0];
        }
      }
    });
  }

  /// Short rows of a few arrays are written strictly in order, which keeps every stream from memory
  /// moving. Returns the first of rows [begin, end) that is left to do.
  [[nodiscard]] std::int64_t copy_short_rows(const NDArray& result, std::int64_t rows,
                                             std::int64_t begin, std::int64_t end) const {
    if (arrays_.size() > most_parts) return begin;
    Rows parts[most_parts];
    std::size_t count = 0;
    std::int64_t shortest = longest_move;
    std::int64_t longest = 0;
    for (const NDArray& a : arrays_) {
      const std::int64_t bytes = a.size() / rows * itemsize(a.dtype());
      if (bytes == 0) continue;
      parts[count++] = {static_cast<const std::byte*>(a.raw_data()) + begin * bytes, bytes};
      shortest = std::min(shortest, bytes);
      longest = std::max(longest, bytes);
    }
    const std::int64_t stop = end - kernel::ceil_div(longest_move, shortest);
    if (count < 2 || longest > longest_move || stop <= begin) return begin;
    const auto join =
        longest <= 16 ? short_row_joiner<16>(count) : short_row_joiner<longest_move>(count);
    void* to = kernel::advance(result.raw_data(), result.dtype(), result.size() / rows * begin);
    join(static_cast<std::byte*>(to), parts, stop - begin);
    return stop;
  }

  /// Each array is one column of `result`. Bands of them are lined up, and transposed in registers.
  void interleave(const NDArray& result) const {
    const DType dtype = result.dtype();
    const std::int64_t width = std::ssize(arrays_);
    const std::int64_t band = band_of(width, dtype);
    kernel::parallel_for(result.size() / width, width, [&](std::int64_t begin, std::int64_t end) {
      const kernel::Scratch lined_up(width * std::min(band, end - begin) * itemsize(dtype));
      for (std::int64_t row = begin; row < end; row += band) {
        const std::int64_t length = std::min(band, end - row);
        std::int64_t start = 0;
        for (const NDArray& a : arrays_) {
          kernel::convert(kernel::advance(lined_up.data(), dtype, start), dtype,
                          kernel::advance(a.raw_data(), dtype, row), dtype, length);
          start += length;
        }
        const std::int64_t box[] = {width, length};
        const std::int64_t to[] = {1, width};
        const std::int64_t from[] = {length, 1};
        kernel::copy_box({kernel::advance(result.raw_data(), dtype, row * width), dtype, to},
                         {lined_up.data(), dtype, from}, box);
      }
    });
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
  std::vector<NDArray> raised;
  for (const NDArray& a : arrays) {
    Shape shape = a.shape();
    while (shape.rank() < least_rank) shape.insert(0, 1);
    raised.push_back(a.broadcast_to(shape));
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

NDArray insert_at(const NDArray& a, Int index, Operand values, Int axis) {
  constexpr std::string_view op = "insert_at";
  const int place = normalize_axis(op, axis, a.shape());
  Shape shape = a.shape();
  if (index.value < -shape[place] || index.value > shape[place]) {
    fail<IndexError>("{}: index {} is out of range for extent {}", op, index.value, shape[place]);
  }
  NDArray block = detail::converted_for(op, a, values);
  if (block.rank() < a.rank()) {
    shape.erase(place);
    block =
        kernel::view(block, shape, kernel::broadcast_strides(op, block, shape)).expand_dims(place);
  }
  return join_along(
      op, {a.slice(place, range(0, index.value)), block, a.slice(place, range(index.value, none))},
      place, {});
}

NDArray hstack(ArraySpan arrays) {
  const int axis = first_of("hstack", arrays).rank() > 1 ? 1 : 0;
  return join_along("hstack", with_rank(arrays, 1), axis, {});
}

NDArray vstack(ArraySpan arrays) { return join_along("vstack", with_rank(arrays, 2), 0, {}); }

}  // namespace nd
