// Statistics that are built from other ops.

#include <nd/kernel/arrays.h>
#include <nd/kernel/fail.h>
#include <nd/ops/arithmetic.h>
#include <nd/ops/create.h>
#include <nd/ops/products.h>
#include <nd/ops/reduce.h>
#include <nd/ops/statistics.h>

#include <cmath>

#include "reduce/kernel.h"

namespace nd {
namespace {

// One row for each variable: its distances from its mean, as f64.
NDArray deviations(std::string_view op, const NDArray& a, bool rowvar) {
  if (a.rank() < 1 || a.rank() > 2)
    fail<ShapeError>("{}: shape {} is not that of a vector or a matrix", op, a.shape());
  NDArray rows = (a.rank() == 1 ? a(newaxis) : rowvar ? a : a.t()).astype(f64);
  if (rows.size() == 0) return rows;
  // Starting from one of the observations leaves a constant variable exactly 0.
  rows -= rows(all, range(0, 1));
  return rows -= mean(rows, 1, {.keepdims = true});
}

}  // namespace

NDArray ptp(const NDArray& a, const Axes& axes, ReduceOptions options) {
  return max(a, axes, options) - min(a, axes, options);
}

NDArray average(const NDArray& a, const NDArray& weights, const Axes& axes, ReduceOptions options) {
  NDArray aligned = weights.as(f64);
  if (weights.rank() == 1 && axes.list().rank() == 1) {
    Shape shape = Shape::filled(a.rank(), 1);
    shape[normalize_axis("average", axes.list()[0], a.shape())] = weights.size();
    aligned = aligned.reshape(shape);
  }
  const Strides strides = kernel::broadcast_strides("average", aligned, a.shape());
  const NDArray total = sum(kernel::view(aligned, a.shape(), strides), axes, options);
  if (!all(total).item<bool>())
    fail("average: the weights of shape {} add up to 0", weights.shape());
  const DType dtype = is_floating(a.dtype()) ? promote(a.dtype(), weights.dtype()) : f64;
  return (sum(a * aligned, axes, options) / total).as(dtype);
}

NDArray cov(const NDArray& a, CovarianceOptions options) {
  const NDArray rows = deviations("cov", a, options.rowvar);
  const double divisor = static_cast<double>(rows.dim(1)) - options.ddof;
  return (matmul(rows, rows.t()) / (divisor > 0 ? divisor : NAN)).as(reduce::real_dtype(a.dtype()));
}

NDArray corrcoef(const NDArray& a, CovarianceOptions options) {
  NDArray rows = deviations("corrcoef", a, options.rowvar);
  rows /= norm2(rows, 1, {.keepdims = true});
  const NDArray products =
      rows.dim(1) == 0 ? full({rows.dim(0), rows.dim(0)}, NAN, f64) : matmul(rows, rows.t());
  return clip(products, -1, 1).as(reduce::real_dtype(a.dtype()));
}

}  // namespace nd
