#include <nd/kernel/arrays.h>
#include <nd/kernel/scratch.h>
#include <nd/kernel/stage.h>

#include <algorithm>
#include <cstdlib>

#include "engine/plane.h"

namespace nd::kernel {
namespace {

// Runs this long are worth a call each.
constexpr std::int64_t long_run = 32;

// A copy with its axes merged and ordered by the destination's stride.
class Copy {
 public:
  Copy(Strided destination, Strided source, Box box) : destination_(destination), source_(source) {
    for (std::size_t k = 0; k < box.size(); ++k) {
      is_empty_ = is_empty_ || box[k] == 0;
      if (box[k] <= 1) continue;
      axes_[rank_] = {box[k], destination.strides[k], source.strides[k]};
      if (axes_[rank_].to < 0) reverse(axes_[rank_]);
      for (int i = rank_++; i > 0 && axes_[i].to < axes_[i - 1].to; --i)
        std::swap(axes_[i], axes_[i - 1]);
    }
    merge_axes();
  }

  [[nodiscard]] bool has_dense_runs() const {
    return axes_[0].to == 1 && axes_[0].from == 1 &&
           (axes_[0].extent >= long_run || axes_[1].extent == 1);
  }

  void convert_runs() {
    visit(1, [&](void* to, const void* from) {
      convert(to, destination_.dtype, from, source_.dtype, axes_[0].extent);
    });
  }

  void copy_planes() {
    std::swap(axes_[1], axes_[best_partner()]);
    if (axes_[1].from < 0) reverse(axes_[1]);
    const PlaneCopier copier = plane_copier(itemsize(source_.dtype));
    visit(2, [&](void* to, const void* from) { copier(to, from, axes_[0], axes_[1]); });
  }

 private:
  void reverse(CopyAxis& axis) {
    destination_.data = advance(destination_.data, destination_.dtype, (axis.extent - 1) * axis.to);
    source_.data = advance(source_.data, source_.dtype, (axis.extent - 1) * axis.from);
    axis = {axis.extent, -axis.to, -axis.from};
  }

  void merge_axes() {
    int last = 0;
    for (int i = 1; i < rank_; ++i) {
      CopyAxis& inner = axes_[last];
      if (axes_[i].to == inner.to * inner.extent && axes_[i].from == inner.from * inner.extent) {
        inner.extent *= axes_[i].extent;
      } else {
        axes_[++last] = axes_[i];
      }
    }
    rank_ = std::min(rank_, last + 1);
    while (rank_ < 2) axes_[rank_++] = {1, 1, 1};
  }

  // The axis that makes the best plane with axis 0: one that allows a transpose, else the longest.
  [[nodiscard]] int best_partner() const {
    int best = 1;
    for (int i = 1; i < rank_; ++i) {
      const bool is_transposed = std::abs(axes_[0].from) > 1 && std::abs(axes_[i].from) == 1;
      if (is_transposed && axes_[0].extent * axes_[i].extent >= long_run) return i;
      if (axes_[i].extent > axes_[best].extent) best = i;
    }
    return best;
  }

  // Calls `body` at each position of the axes from `first` on.
  template <class Body>
  void visit(int first, const Body& body) const {
    if (is_empty_) return;
    std::int64_t indices[max_rank];
    for (int i = first; i < rank_; ++i) indices[i] = 0;
    std::int64_t to = 0;
    std::int64_t from = 0;
    for (int i = -1; i != rank_;) {
      body(advance(destination_.data, destination_.dtype, to),
           advance(source_.data, source_.dtype, from));
      for (i = first; i < rank_; ++i) {
        const bool wraps = ++indices[i] == axes_[i].extent;
        const std::int64_t steps = wraps ? 1 - axes_[i].extent : 1;
        to += steps * axes_[i].to;
        from += steps * axes_[i].from;
        if (!wraps) break;
        indices[i] = 0;
      }
    }
  }

  Strided destination_;
  Strided source_;
  CopyAxis axes_[max_rank];
  int rank_ = 0;
  bool is_empty_ = false;
};

// The strides and size of a Box in a dense buffer.
struct DenseBox {
  std::int64_t strides[max_rank];
  std::int64_t size = 1;

  explicit DenseBox(Box box) {
    for (std::size_t k = 0; k < box.size(); ++k) strides[k] = std::exchange(size, size * box[k]);
  }
};

// Copies in one step if it can: without a conversion, or converting long dense runs.
bool copy_directly(Strided destination, Strided source, Box box) {
  Copy copy(destination, source, box);
  if (destination.dtype == source.dtype) {
    copy.copy_planes();
  } else if (copy.has_dense_runs()) {
    copy.convert_runs();
  } else {
    return false;
  }
  return true;
}

}  // namespace

void copy_box(Strided destination, Strided source, Box box) {
  Copy(destination, source, box).copy_planes();
}

void gather(void* destination, DType dtype, Strided source, Box box) {
  const DenseBox dense(box);
  if (copy_directly({destination, dtype, dense.strides}, source, box)) return;
  const Scratch packed(dense.size * itemsize(source.dtype));
  copy_box({packed.data(), source.dtype, dense.strides}, source, box);
  convert(destination, dtype, packed.data(), source.dtype, dense.size);
}

void scatter(Strided destination, const void* source, DType dtype, Box box) {
  const DenseBox dense(box);
  if (copy_directly(destination, {const_cast<void*>(source), dtype, dense.strides}, box)) return;
  const Scratch converted(dense.size * itemsize(destination.dtype));
  convert(converted.data(), destination.dtype, source, dtype, dense.size);
  copy_box(destination, {converted.data(), destination.dtype, dense.strides}, box);
}

}  // namespace nd::kernel
