// Views: new shapes and strides over the same memory.

#include <nd/kernel/arrays.h>
#include <nd/kernel/fail.h>

#include <algorithm>
#include <optional>

#include "core/elements.h"

namespace nd {
namespace {

// Collects the axes of a view, one index at a time.
class Slicer {
 public:
  explicit Slicer(const NDArray& source) : source_(source) {}

  void keep(int axes) {
    for (; axes > 0; --axes, ++axis_) add_axis(source_.shape()[axis_], source_.strides()[axis_]);
  }

  void apply(const Index& index) {
    switch (index.kind) {
      case Index::Kind::point:
        return take_point(index.range.start.value);
      case Index::Kind::range:
        return take_range(index.range);
      case Index::Kind::new_axis:
        return add_axis(1, 1);
      case Index::Kind::ellipsis:
        return;
    }
  }

  NDArray finish() {
    keep(source_.rank() - axis_);
    return kernel::view(source_, shape_, strides_, source_.size() == 0 ? 0 : offset_);
  }

 private:
  void add_axis(std::int64_t extent, std::int64_t stride) {
    shape_.push_back(extent);
    strides_.push_back(stride);
  }

  void take_point(std::int64_t index) {
    const std::int64_t extent = source_.shape()[axis_];
    if (index < -extent || index >= extent) {
      fail<IndexError>("slice: index {} is out of range for axis {} of shape {}", index, axis_,
                       source_.shape());
    }
    offset_ += (index < 0 ? index + extent : index) * source_.strides()[axis_++];
  }

  void take_range(const Range& range) {
    if (range.step == 0) fail("slice: the step of a range must not be 0");
    const std::int64_t extent = source_.shape()[axis_];
    const std::int64_t stride = source_.strides()[axis_++];
    const bool forward = range.step > 0;
    const std::int64_t low = forward ? 0 : -1;
    const std::int64_t high = forward ? extent : extent - 1;
    const auto place = [&](Bound bound, std::int64_t open) {
      return bound.is_open
                 ? open
                 : std::clamp(bound.value < 0 ? bound.value + extent : bound.value, low, high);
    };
    const std::int64_t start = place(range.start, forward ? low : high);
    const std::int64_t span = place(range.stop, forward ? high : low) - start;
    if (forward ? span <= 0 : span >= 0) return add_axis(0, stride);
    const std::int64_t count = (forward ? span - 1 : span + 1) / range.step + 1;
    offset_ += start * stride;
    add_axis(count, count > 1 ? stride * range.step : stride);
  }

  const NDArray& source_;
  int axis_ = 0;
  Shape shape_;
  Strides strides_;
  std::int64_t offset_ = 0;
};

Shape with_inferred_extent(const NDArray& a, const Shape& wanted) {
  Shape shape = wanted;
  std::int64_t* unknown = std::find(shape.begin(), shape.end(), -1);
  if (unknown != shape.end()) *unknown = 1;
  if (std::any_of(shape.begin(), shape.end(), [](std::int64_t extent) { return extent < 0; })) {
    fail<ShapeError>("reshape: cannot make {} into {}: only one extent may be -1, and none less",
                     a.shape(), wanted);
  }
  const std::int64_t known = element_count(checked_shape("reshape", shape));
  if (unknown == shape.end() ? known != a.size() : known == 0 || a.size() % known != 0) {
    fail<ShapeError>("reshape: cannot make {} into {}: the new shape must hold exactly {} elements",
                     a.shape(), wanted, a.size());
  }
  if (unknown != shape.end()) *unknown = a.size() / known;
  return shape;
}

// Works from the last axis: old axes that are walked as one form a run, which new axes divide.
std::optional<Strides> strides_for_reshape(const NDArray& a, const Shape& shape) {
  Strides strides(shape);
  int old_axis = a.rank();
  std::int64_t run = 1;
  std::int64_t step = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    while (run % shape[axis] != 0) {
      const std::int64_t extent = a.shape()[--old_axis];
      if (extent == 1) continue;
      if (run == 1) step = a.strides()[old_axis];
      if (a.strides()[old_axis] != step * run) return std::nullopt;
      run *= extent;
    }
    strides[axis] = step;
    step *= shape[axis];
    run /= shape[axis];
  }
  return strides;
}

}  // namespace

NDArray kernel::view(const NDArray& a, const Shape& shape, const Strides& strides,
                     std::int64_t offset) {
  return Internals::make(Internals::storage(a), advance(a.raw_data(), a.dtype(), offset), a.dtype(),
                         shape, strides, a.is_read_only());
}

NDArray kernel::borrow(void* data, DType dtype, const Shape& shape, const Strides& strides) {
  return Internals::make({}, data, dtype, shape, strides, false);
}

Strides kernel::broadcast_strides(std::string_view op, const NDArray& a, const Shape& shape) {
  const int added = shape.rank() - a.rank();
  Strides strides = Strides::filled(shape.rank(), 0);
  bool fits = added >= 0;
  for (int axis = 0; fits && axis < a.rank(); ++axis) {
    const bool is_same = a.shape()[axis] == shape[added + axis];
    if (is_same) strides[added + axis] = a.strides()[axis];
    fits = is_same || a.shape()[axis] == 1;
  }
  if (!fits) {
    fail<ShapeError>(
        "{}: cannot broadcast {} to {}: counted from the last axis, extents must match or be 1", op,
        a.shape(), shape);
  }
  return strides;
}

NDArray NDArray::slice(std::span<const Index> indices) const {
  int consumed = 0;
  int ellipses = 0;
  for (const Index& index : indices) {
    consumed += index.kind == Index::Kind::point || index.kind == Index::Kind::range ? 1 : 0;
    ellipses += index.kind == Index::Kind::ellipsis ? 1 : 0;
  }
  if (consumed > rank())
    fail<IndexError>("slice: {} indices are too many for shape {}", consumed, shape_);
  if (ellipses > 1) fail<IndexError>("slice: there may be only one ellipsis");
  Slicer slicer(*this);
  for (const Index& index : indices) {
    if (index.kind == Index::Kind::ellipsis) slicer.keep(rank() - consumed);
    slicer.apply(index);
  }
  return slicer.finish();
}

NDArray NDArray::slice(Int axis, Index index) const {
  Slicer slicer(*this);
  slicer.keep(normalize_axis("slice", axis, shape_));
  slicer.apply(index);
  return slicer.finish();
}

NDArray NDArray::t() const {
  Shape shape = shape_;
  Strides strides = strides_;
  std::reverse(shape.begin(), shape.end());
  std::reverse(strides.begin(), strides.end());
  return kernel::view(*this, shape, strides);
}

NDArray NDArray::permute(const AxisList& axes) const {
  if (Axes(axes).mask("permute", shape_) != Axes().mask("permute", shape_)) {
    fail<ShapeError>("permute: axes {} must name every axis of {}", axes, shape_);
  }
  Shape shape;
  Strides strides;
  for (const std::int64_t axis : axes) {
    shape.push_back(dim(axis));
    strides.push_back(stride(axis));
  }
  return kernel::view(*this, shape, strides);
}

NDArray NDArray::swap_axes(Int first, Int second) const {
  const int a = normalize_axis("swap_axes", first, shape_);
  const int b = normalize_axis("swap_axes", second, shape_);
  Shape shape = shape_;
  Strides strides = strides_;
  std::swap(shape[a], shape[b]);
  std::swap(strides[a], strides[b]);
  return kernel::view(*this, shape, strides);
}

NDArray NDArray::squeeze(const Axes& axes) const {
  const std::uint32_t named = axes.mask("squeeze", shape_);
  Slicer slicer(*this);
  for (int axis = 0; axis < rank(); ++axis) {
    const bool is_named = (named >> axis & 1U) != 0;
    if (is_named && shape_[axis] != 1 && !axes.is_every()) {
      fail<ShapeError>("squeeze: axis {} of {} must have extent 1", axis, shape_);
    }
    slicer.apply(is_named && shape_[axis] == 1 ? Index(0) : Index(all));
  }
  return slicer.finish();
}

NDArray NDArray::expand_dims(Int axis) const {
  if (axis < -rank() - 1 || axis > rank()) {
    fail<ShapeError>("expand_dims: axis {} is out of range for a new axis of shape {}", axis.value,
                     shape_);
  }
  Slicer slicer(*this);
  slicer.keep(static_cast<int>(axis < 0 ? axis + rank() + 1 : axis.value));
  slicer.apply(newaxis);
  return slicer.finish();
}

NDArray NDArray::broadcast_to(const Shape& shape) const {
  checked_shape("broadcast_to", shape);
  return kernel::view(*this, shape, kernel::broadcast_strides("broadcast_to", *this, shape));
}

NDArray NDArray::read_only() const { return {storage_, data_, dtype_, shape_, strides_, true}; }

NDArray NDArray::reshape(const Shape& shape) const {
  const Shape full = with_inferred_extent(*this, shape);
  if (!is_c_contiguous_) {
    if (const auto strides = strides_for_reshape(*this, full))
      return kernel::view(*this, full, *strides);
    return kernel::view(dup(Order::c), full, dense_strides(full));
  }
  return kernel::view(*this, full, dense_strides(full));
}

NDArray NDArray::ravel() const { return reshape({size_}); }

}  // namespace nd
