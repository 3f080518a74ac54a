#pragma once

#include "linalg/small.h"

namespace nd::linalg {

/// Up to this order a matrix fits the scalar registers, and vectors would only add latency.
inline constexpr int tiny_order = 6;

/// The small kernels, unrolled for one order. Their `solve` is for one right-hand side.
template <class T>
struct TinyKernels {
  int (*lu)(const Factors<T>& factors, const Matrix<const T>& a);
  int (*cholesky)(const Factors<T>& factors, const Matrix<const T>& a);
  int (*solve)(const Factors<T>& factors, const Matrix<const T>& b, const Matrix<T>& x);
};

/// The kernels for an order from 1 to `tiny_order`, for float or double.
template <class T>
const TinyKernels<T>& tiny_kernels(int order);

}  // namespace nd::linalg
