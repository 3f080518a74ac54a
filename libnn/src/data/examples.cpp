#include "data/examples.h"

#include <nd/kernel/fail.h>
#include <nd/ops/create.h>
#include <nd/ops/shape.h>

#include "masks.h"

namespace nd::nn::tabular {

Examples::Examples(std::string_view op, const NDArray& data, int axis)
    : op_(op),
      data_(data.rank() == 1 ? data.expand_dims(1) : data),
      axis_(data.rank() == 1 ? 1 : normalize_axis(op, axis, data.shape())) {
  for (const std::int64_t other : example_axes()) count_ *= data_.shape()[other];
}

AxisList Examples::example_axes() const {
  AxisList axes;
  for (int axis = 0; axis < data_.rank(); ++axis) {
    if (axis != axis_) axes.push_back(axis);
  }
  return axes;
}

NDArray Examples::align(std::string_view what, const NDArray& other) const {
  NDArray aligned = other.rank() + 1 == data_.rank() ? other.expand_dims(axis_) : other;
  Shape one_column = data_.shape();
  one_column[axis_] = 1;
  if (aligned.shape() != data_.shape() && aligned.shape() != one_column) {
    fail<ShapeError>(
        "{}: {} of shape {} do not fit {}: they need that shape, or one value for each example",
        op_, what, other.shape(), data_.shape());
  }
  return aligned;
}

NDArray Examples::weights(const NDArray& mask) const {
  if (!mask.defined()) return ones(Shape::filled(data_.rank(), 1), f64);
  NDArray aligned = detail::aligned_mask(op_, mask, data_.shape(), axis_);
  if (mask.dtype() != boolean) detail::checked_total(op_, "mask", mask, f64);
  return aligned;
}

NDArray Examples::rows(const NDArray& aligned) const {
  Shape shape = data_.shape();
  shape[axis_] = aligned.dim(axis_);
  return move_axis(aligned.broadcast_to(shape), axis_, -1).reshape({count_, shape[axis_]});
}

}  // namespace nd::nn::tabular
