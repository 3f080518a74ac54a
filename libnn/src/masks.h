#pragma once

#include <nd/kernel/map.h>

namespace nd::nn::detail {

/// The sum of `weights`, read as `dtype`. Throws ValueError, calling them `what`, if one is
/// negative or not finite.
double checked_total(std::string_view op, std::string_view what, const NDArray& weights,
                     DType dtype);

/// Throws IndexError unless each of `labels` that `mask` leaves is a whole number below `classes`.
/// The mask may be absent.
void check_class_indices(std::string_view op, const NDArray& labels, const NDArray& mask,
                         std::int64_t classes, DType dtype);

/// The kernel that zeroes its first run wherever its second is 0.
kernel::MapFunction zero_masked_kernel(DType dtype);

}  // namespace nd::nn::detail
