#pragma once

#include <nd/kernel/map.h>

#include <optional>

namespace nd::nn::detail {

/// `mask` with the rank of `shape`, to which it broadcasts. One of a rank less gains `axis`. Throws
/// ShapeError if it does not fit.
NDArray aligned_mask(std::string_view op, const NDArray& mask, const Shape& shape, int axis);

/// The sum of `weights`, read as `dtype`. Throws ValueError, calling them `what`, if one is
/// negative or not finite.
double checked_total(std::string_view op, std::string_view what, const NDArray& weights,
                     DType dtype);

/// The numbers from `low` to `high`, or some of them.
struct Allowed {
  double low;
  double high;
  bool only_whole = false;
  bool but_zero = false;
};

/// An entry of an array, by its row-major position.
struct Outlier {
  std::int64_t position;
  double value;
};

/// The first of `values`, read as `dtype`, that `mask` leaves and that is not allowed. NaN never
/// is. The mask may be absent.
std::optional<Outlier> first_outlier(std::string_view op, const NDArray& values,
                                     const NDArray& mask, const Allowed& allowed, DType dtype);

/// Throws IndexError unless each of `labels` that `mask` leaves is a whole number below `classes`.
/// The mask may be absent.
void check_class_indices(std::string_view op, const NDArray& labels, const NDArray& mask,
                         std::int64_t classes, DType dtype);

/// The kernel that zeroes its first run wherever its second is 0.
kernel::MapFunction zero_masked_kernel(DType dtype);

}  // namespace nd::nn::detail
