#include <nd/kernel/arrays.h>
#include <nd/kernel/scratch.h>
#include <nd/kernel/stage.h>

#include <algorithm>
#include <cstdlib>

#include "engine/narrow.h"
#include "engine/plane.h"
#include "engine/transpose.h"

namespace nd::kernel {
namespace {

// Runs this long are worth a call each.
constexpr std::int64_t long_run = 32;

// One side of a transpose: axes that are one run in one array, and where each of the run's elements
// lies in the other. A table holds those offsets, for a part of the last axis if that is long.
class Side {
 public:
  Side(std::int64_t extent, std::int64_t stride) {
    offsets_[0] = 0;
    widen(extent, stride);
  }

  [[nodiscard]] std::int64_t length() const { return inner_ * extent_; }
  [[nodiscard]] bool is_short() const { return length() <= capacity / 4; }

  void widen(std::int64_t extent, std::int64_t stride) {
    inner_ = length();
    extent_ = extent;
    stride_ = stride;
    part_ = length() <= capacity ? extent : capacity / inner_;
    if (inner_ == 1) {
      for (std::int64_t k = 1; k < part_; ++k) offsets_[k] = k * stride;
      return;
    }
    for (std::int64_t k = 1; k < part_; ++k) {
      for (std::int64_t i = 0; i < inner_; ++i) offsets_[k * inner_ + i] = offsets_[i] + k * stride;
    }
  }

  // Calls `body` with each part's place in the run, its offset, and its table. A last part that is
  // too short for the widest square steps back.
  template <class Body>
  void for_each_part(const Body& body) const {
    for (std::int64_t first = 0; first < extent_; first += part_) {
      std::int64_t count = std::min(part_, extent_ - first);
      for (; first > 0 && count * inner_ < 16; ++count) --first;
      body(first * inner_, first * stride_,
           RowOffsets(offsets_, static_cast<std::size_t>(count * inner_)));
    }
  }

 private:
  static constexpr std::int64_t capacity = 512;

  std::int64_t offsets_[capacity];
  std::int64_t inner_ = 1;  // the length without the last axis
  std::int64_t extent_ = 1;
  std::int64_t stride_ = 0;
  std::int64_t part_ = 1;  // how much of the last axis the table holds
};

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

  void copy() {
    if (is_empty_) return;
    const int across = transposed_axis();
    if (across == 0) return copy_planes();
    if (axes_[across].from < 0) reverse(axes_[across]);
    std::swap(axes_[1], axes_[across]);
    if (!transpose_narrow() && !transpose_squares()) copy_planes();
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

  // The source's fastest axis, if that is not the destination's and both are dense or nearly so.
  [[nodiscard]] int transposed_axis() const {
    if (axes_[0].to != 1 || std::abs(axes_[0].from) <= 1) return 0;
    int fastest = 0;
    for (int i = 1; i < rank_; ++i) {
      const std::int64_t step = std::abs(axes_[i].from);
      if (axes_[i].extent > 1 && step != 0 && step < std::abs(axes_[fastest].from)) fastest = i;
    }
    return std::abs(axes_[fastest].from) <= 2 ? fastest : 0;
  }

  void copy_planes() {
    const auto is_shorter = [](const CopyAxis& a, const CopyAxis& b) {
      return a.extent < b.extent;
    };
    if (axes_[1].extent < long_run)
      std::swap(axes_[1], *std::max_element(axes_ + 1, axes_ + rank_, is_shorter));
    if (axes_[1].from < 0) reverse(axes_[1]);
    const PlaneCopier copier = plane_copier(itemsize(source_.dtype));
    visit(2, [&](void* to, const void* from) { copier(to, from, axes_[0], axes_[1]); });
  }

  // Serves short rows that lie end to end on one side.
  bool transpose_narrow() {
    const CopyAxis down = axes_[0];
    const CopyAxis across = axes_[1];
    const bool to_columns = down.from == across.extent && down.extent >= least_narrow_rows;
    const bool to_rows = across.to == down.extent && across.extent >= least_narrow_rows;
    if (across.from != 1 || !(to_columns || to_rows)) return false;
    const bool splits = to_columns && (!to_rows || across.extent < down.extent);
    const NarrowTransposer transpose =
        narrow_transposer(itemsize(source_.dtype), splits ? across.extent : down.extent,
                          splits ? Towards::columns : Towards::rows);
    if (transpose == nullptr) return false;
    visit(2, [&](void* to, const void* from) {
      transpose(to, from, splits ? down.extent : across.extent, splits ? across.to : down.from);
    });
    return true;
  }

  // Moves the axis that carries on a side's run to place `used`. False if there is none.
  bool find_next(int used, std::int64_t CopyAxis::*side, std::int64_t stride) {
    for (int i = used; i < rank_; ++i) {
      if (std::abs(axes_[i].*side) != stride || axes_[i].extent == 1) continue;
      if (axes_[i].*side < 0) reverse(axes_[i]);
      std::swap(axes_[i], axes_[used]);
      return true;
    }
    return false;
  }

  // Axis 0 is dense in the destination and axis 1 in the source. Each takes in the further axes
  // that carry on its run, the shorter first, so that short axes still fill whole vectors.
  bool transpose_squares() {
    const std::int64_t step = axes_[1].from;
    Side down(axes_[0].extent, axes_[0].from);
    Side across(axes_[1].extent, axes_[1].to);
    int used = 2;
    const auto widen_down = [&] {
      if (!down.is_short() || !find_next(used, &CopyAxis::to, down.length())) return false;
      down.widen(axes_[used].extent, axes_[used].from);
      return true;
    };
    const auto widen_across = [&] {
      if (!across.is_short() || !find_next(used, &CopyAxis::from, across.length() * step))
        return false;
      across.widen(axes_[used].extent, axes_[used].to);
      return true;
    };
    while (down.length() <= across.length() ? widen_down() || widen_across()
                                            : widen_across() || widen_down())
      ++used;
    if (std::min(down.length(), across.length()) * itemsize(source_.dtype) < 16 &&
        std::min(down.length(), across.length()) < 4)
      return false;
    const Transposer transpose = transposer(itemsize(source_.dtype), step);
    visit(used, [&](void* to, void* from) {
      down.for_each_part([&](std::int64_t i, std::int64_t from_offset, RowOffsets source_rows) {
        across.for_each_part([&](std::int64_t j, std::int64_t to_offset, RowOffsets rows) {
          transpose(advance(to, source_.dtype, i + to_offset), rows,
                    advance(from, source_.dtype, j * step + from_offset), source_rows);
        });
      });
    });
    return true;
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
    copy.copy();
  } else if (copy.has_dense_runs()) {
    copy.convert_runs();
  } else {
    return false;
  }
  return true;
}

}  // namespace

void copy_box(Strided destination, Strided source, Box box) {
  Copy(destination, source, box).copy();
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
