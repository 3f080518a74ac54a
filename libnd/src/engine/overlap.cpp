// Whether arrays share memory, with each other or with themselves, and whether they can be written.

#include <nd/kernel/arrays.h>
#include <nd/kernel/fail.h>

#include <algorithm>
#include <cstdlib>

namespace nd::kernel {
namespace {

// The distances that can be made from up to `count` steps of each of several sizes.
class Steps {
 public:
  void add(const NDArray& a) {
    add(1, itemsize(a.dtype()) - 1);
    for (int axis = 0; axis < a.rank(); ++axis) {
      add(std::abs(a.strides()[axis]) * itemsize(a.dtype()), a.shape()[axis] - 1);
    }
  }

  // The search is exponential at worst, so past a budget the answer is the safe one: yes.
  bool may_reach(std::int64_t distance) {
    std::sort(steps_, steps_ + size_, [](Step a, Step b) { return a.size > b.size; });
    return search(0, distance, total_);
  }

 private:
  struct Step {
    std::int64_t size;
    std::int64_t count;
  };

  void add(std::int64_t size, std::int64_t count) {
    if (size == 0 || count == 0) return;
    Step* step =
        std::find_if(steps_, steps_ + size_, [&](Step other) { return other.size == size; });
    if (step == steps_ + size_) steps_[size_++] = {size, 0};
    step->count += count;
    total_ += size * count;
  }

  bool search(int index, std::int64_t distance, std::int64_t reach) {
    if (index == size_) return distance == 0;
    const auto [size, count] = steps_[index];
    const std::int64_t rest = reach - size * count;
    for (std::int64_t n = std::min(count, distance / size); n >= 0 && distance - n * size <= rest;
         --n) {
      if (--budget_ < 0 || search(index + 1, distance - n * size, rest)) return true;
    }
    return false;
  }

  Step steps_[2 * max_rank + 1];
  int size_ = 0;
  std::int64_t total_ = 0;
  int budget_ = 1000;
};

// Each axis must step over everything that the axes with smaller strides reach.
bool overlaps_itself(const NDArray& a) {
  for (int axis = 0; axis < a.rank(); ++axis) {
    if (a.shape()[axis] == 1) continue;
    const std::int64_t stride = std::abs(a.strides()[axis]);
    std::int64_t reach = 0;
    for (int other = 0; other < a.rank(); ++other) {
      const std::int64_t step = std::abs(a.strides()[other]);
      if (other != axis && step <= stride) reach += step * (a.shape()[other] - 1);
    }
    if (stride <= reach) return true;
  }
  return false;
}

}  // namespace

Bounds bounds_of(const NDArray& a) {
  const std::int64_t item = itemsize(a.dtype());
  const auto origin = static_cast<std::int64_t>(reinterpret_cast<std::intptr_t>(a.raw_data()));
  if (a.is_contiguous()) return {origin, origin + a.size() * item - 1};
  Bounds bounds{origin, origin + item - 1};
  for (int axis = 0; axis < a.rank(); ++axis) {
    const std::int64_t reach = (a.shape()[axis] - 1) * a.strides()[axis] * item;
    (reach < 0 ? bounds.first : bounds.last) += reach;
  }
  return bounds;
}

bool may_overlap(const NDArray& a, const NDArray& b) {
  if (a.size() == 0 || b.size() == 0) return false;
  const Bounds x = bounds_of(a);
  const Bounds y = bounds_of(b);
  if (x.last < y.first || y.last < x.first) return false;
  // Interleaved views, such as two columns, pass the first test. They share a byte only if steps
  // up from the start of `a` and steps down from the end of `b` can meet.
  Steps steps;
  steps.add(a);
  steps.add(b);
  return steps.may_reach(y.last - x.first);
}

bool same_elements(const NDArray& a, const NDArray& b) {
  if (a.raw_data() != b.raw_data() || a.dtype() != b.dtype() || a.shape() != b.shape())
    return false;
  for (int axis = 0; axis < a.rank(); ++axis) {
    if (a.shape()[axis] > 1 && a.strides()[axis] != b.strides()[axis]) return false;
  }
  return true;
}

void check_writable(std::string_view op, const NDArray& a) {
  if (a.is_read_only()) fail("{}: cannot write to a read-only array of shape {}", op, a.shape());
  if (!a.is_contiguous() && overlaps_itself(a)) {
    fail("{}: cannot write to a broadcast or self-overlapping view (shape {}, strides {})", op,
         a.shape(), a.strides());
  }
}

void check_output(std::string_view op, const NDArray& out, const Shape& shape, DType result) {
  if (out.shape() != shape) {
    fail<ShapeError>("{}: the result has shape {}, but the output has {}", op, shape, out.shape());
  }
  if ((is_floating(result) && !is_floating(out.dtype())) ||
      (result != boolean && out.dtype() == boolean)) {
    fail<DTypeError>("{}: an output of {} cannot hold a result of {}; convert with astype", op,
                     out.dtype(), result);
  }
  check_writable(op, out);
}

}  // namespace nd::kernel
