#pragma once

#include <nd/core/ndarray.h>

#include <string_view>

// How scalers and metrics find the examples and columns in an array, and line a mask up with them.

namespace nd::nn::tabular {

/// A batch seen as examples of several columns: features, outputs or classes.
class Examples {
 public:
  /// A vector is N examples of one column. Throws ShapeError for rank 0 or a bad axis.
  Examples(std::string_view op, const NDArray& data, int axis);

  /// The data with its column axis, even if it came as a vector.
  [[nodiscard]] const NDArray& data() const { return data_; }
  [[nodiscard]] int axis() const { return axis_; }
  [[nodiscard]] std::int64_t columns() const { return data_.shape()[axis_]; }
  [[nodiscard]] std::int64_t count() const { return count_; }
  /// Every axis but the columns'.
  [[nodiscard]] AxisList example_axes() const;

  /// `other` with the rank of `data()`: it must have that shape, or 1 or no axis for the columns.
  [[nodiscard]] NDArray align(std::string_view what, const NDArray& other) const;

  /// A mask with the rank of `data()`, to which it broadcasts; without one, a single 1. Throws
  /// ValueError for a value that is negative or not finite.
  [[nodiscard]] NDArray weights(const NDArray& mask) const;

  /// An array of the rank of `data()` as a matrix with one row for each example. Its column axis
  /// keeps its extent. It is a view where the strides allow.
  [[nodiscard]] NDArray rows(const NDArray& aligned) const;

 private:
  std::string_view op_;
  NDArray data_;
  int axis_;
  std::int64_t count_ = 1;
};

}  // namespace nd::nn::tabular
