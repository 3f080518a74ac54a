// The products that come down to matmul or to one element-wise pass.

#include <nd/kernel/arrays.h>
#include <nd/kernel/dtypes.h>
#include <nd/kernel/fail.h>
#include <nd/ops/arithmetic.h>
#include <nd/ops/products.h>

#include "blas/registry.h"
#include "products/contract.h"
#include "products/kernels.h"

namespace nd {
namespace {

using std::int64_t;

// The step that walks `a` in row-major order, if BLAS takes it; else 0.
int64_t blas_step(const NDArray& a) {
  if (a.is_contiguous()) return 1;
  return a.rank() == 1 && a.stride(0) > 0 && a.stride(0) <= blas::max_size ? a.stride(0) : 0;
}

// False, having done nothing, unless the back end takes these arrays as they lie.
template <class T>
bool axpy_on(blas::Backend& backend, double alpha, const NDArray& x, const NDArray& y) {
  const blas::AxpyCall<T> call{y.size(),     static_cast<T>(alpha), x.data<const T>(),
                               blas_step(x), y.data<T>(),           blas_step(y)};
  // At alpha 0 BLAS skips the pass, and with it any NaN in x.
  if (call.x_step == 0 || call.y_step == 0 || call.alpha == 0 || call.n == 0 ||
      call.n > blas::max_size || kernel::may_overlap(x, y)) {
    return false;
  }
  const blas::Turn turn(backend.is_reentrant());
  return backend.axpy(call);
}

NDArray contract_axes(std::string_view op, const NDArray& a, const NDArray& b,
                      const AxisList& a_axes, const AxisList& b_axes) {
  if (a_axes.size() != b_axes.size())
    fail<ShapeError>("{}: the axis lists {} and {} must be equally long", op, a_axes, b_axes);
  const std::uint32_t a_summed = Axes(a_axes).mask(op, a.shape());
  const std::uint32_t b_summed = Axes(b_axes).mask(op, b.shape());

  products::Labelled left{a};
  products::Labelled right{b};
  products::Labels kept;
  for (int axis = 0; axis < a.rank(); ++axis) {
    left.labels.push_back(static_cast<char>(axis));
    if ((a_summed >> axis & 1) == 0) kept += left.labels.back();
  }
  for (int axis = 0; axis < b.rank(); ++axis) {
    right.labels.push_back(static_cast<char>(max_rank + axis));
    if ((b_summed >> axis & 1) == 0) kept += right.labels.back();
  }
  for (int i = 0; i < a_axes.rank(); ++i) {
    if (a.dim(a_axes[i]) != b.dim(b_axes[i])) {
      fail<ShapeError>(
          "{}: cannot sum over axis {} of {} and axis {} of {}: sizes {} and {} must match", op,
          a_axes[i], a.shape(), b_axes[i], b.shape(), a.dim(a_axes[i]), b.dim(b_axes[i]));
    }
    right.labels[normalize_axis(op, b_axes[i], b.shape())] =
        left.labels[normalize_axis(op, a_axes[i], a.shape())];
  }
  return products::contract(left, right, kept).array;
}

}  // namespace

NDArray dot(const NDArray& a, const NDArray& b) {
  if (a.rank() == 0 || b.rank() == 0) return multiply(a, b);
  const int b_axis = std::max(b.rank() - 2, 0);
  if (b.rank() <= 2 && a.shape().back() == b.shape()[0]) return matmul(a, b);
  return contract_axes("dot", a, b, {a.rank() - 1}, {b_axis});
}

void axpy(double alpha, const NDArray& x, const NDArray& y) {
  if (!is_floating(y.dtype())) fail<DTypeError>("axpy: y is {}, and must be floating", y.dtype());
  const DType dtype = kernel::compute_dtype(promote(x.dtype(), y.dtype()));
  blas::Backend* const backend = blas::active().backend;
  if (backend != nullptr && x.dtype() == dtype && y.dtype() == dtype && x.shape() == y.shape()) {
    kernel::check_writable("axpy", y);
    if ((dtype == f32 ? axpy_on<float> : axpy_on<double>)(*backend, alpha, x, y))
      return kernel::mark_written(y);
  }
  kernel::map("axpy", {products::axpy_kernel(dtype), &alpha},
              {kernel::updates(y, dtype), kernel::reads(x, dtype)});
}

NDArray outer(const NDArray& a, const NDArray& b, Out out) {
  const Shape shape{a.size(), b.size()};
  const DType dtype = promote(a.dtype(), b.dtype());
  if (out.array() != nullptr) kernel::check_output("outer", *out.array(), shape, dtype);
  return multiply(a.ravel().expand_dims(1), b.ravel(),
                  out.array() != nullptr ? *out.array() : NDArray(shape, dtype));
}

NDArray kron(const NDArray& a, const NDArray& b) {
  if (a.rank() < b.rank()) return kron(a.expand_dims(0), b);
  if (b.rank() < a.rank()) return kron(a, b.expand_dims(0));
  // Each axis of the result is an axis of a, then the same axis of b. Those of extent 1 are left
  // out, which keeps the pairs within the rank limit.
  Shape shape;
  Shape paired;
  Strides a_strides;
  Strides b_strides;
  const auto add_axis = [&](int64_t extent, int64_t a_stride, int64_t b_stride) {
    if (extent == 1) return;
    paired.push_back(extent);
    a_strides.push_back(a_stride);
    b_strides.push_back(b_stride);
  };
  for (int axis = 0; axis < a.rank(); ++axis) {
    shape.push_back(element_count({a.dim(axis), b.dim(axis)}));
    add_axis(a.dim(axis), a.stride(axis), 0);
    add_axis(b.dim(axis), 0, b.stride(axis));
  }
  const NDArray result(shape, promote(a.dtype(), b.dtype()));
  multiply(kernel::view(a, paired, a_strides), kernel::view(b, paired, b_strides),
           result.reshape(paired));
  return result;
}

NDArray tensordot(const NDArray& a, const NDArray& b, const AxisList& a_axes,
                  const AxisList& b_axes) {
  return contract_axes("tensordot", a, b, a_axes, b_axes);
}

NDArray tensordot(const NDArray& a, const NDArray& b, Int count) {
  if (count < 0 || count > std::min(a.rank(), b.rank())) {
    fail<ShapeError>("tensordot: cannot sum over {} axes of {} and {}", count.value, a.shape(),
                     b.shape());
  }
  AxisList a_axes;
  AxisList b_axes;
  for (int64_t i = 0; i < count; ++i) {
    a_axes.push_back(a.rank() - count + i);
    b_axes.push_back(i);
  }
  return tensordot(a, b, a_axes, b_axes);
}

}  // namespace nd
