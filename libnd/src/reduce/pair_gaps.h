#pragma once

#include <nd/ops/distance.h>

namespace nd::reduce {

/// The Euclidean, squared Euclidean or Manhattan distance from every row of `a` to every row of
/// `b`. Both are dense matrices of f32 or of f64, and not empty. It computes in that dtype,
/// unscaled.
NDArray pair_gaps(const NDArray& a, const NDArray& b, Metric metric);

}  // namespace nd::reduce
