#pragma once

#include <nd/kernel/parallel.h>
#include <nd/kernel/stage.h>

#include <algorithm>

#include "products/kernels.h"

namespace nd::products {

/// The register-tiled product. No size is 0, and C's column stride is 1. The bits of the result do
/// not depend on the thread count.
template <class T>
void builtin_gemm(const Gemm<T>& product);

/// True for a large product of a matrix and its own transpose. It is symmetric, so `builtin_gemm`
/// computes little more than half of it.
template <class T>
bool is_gram(const Gemm<T>& p) {
  return p.a.data == p.b.data && p.m == p.n && p.m >= 192 && p.k >= 64 &&
         p.a.row_stride == p.b.column_stride && p.a.column_stride == p.b.row_stride &&
         p.beta == 0 && p.bias == nullptr && p.finish == nullptr;
}

/// The same product, as one of transposes: C' = B' A'. It has no bias and no finish.
template <class T>
Gemm<T> transposed(const Gemm<T>& p) {
  return {p.n, p.m, p.k, p.b.t(), p.a.t(), p.c.t(), p.alpha, p.beta};
}

/// The terms [first, first + depth) of each sum. Those after the first add to what C holds.
template <class T>
Gemm<T> depth_slice(Gemm<T> p, std::int64_t first, std::int64_t depth) {
  if (first + depth < p.k) p.finish = nullptr;
  p.k = std::min(depth, p.k - first);
  p.a = p.a.from(0, first);
  p.b = p.b.from(first, 0);
  if (first > 0) {
    p.beta = 1;
    p.bias = nullptr;
  }
  return p;
}

/// The time of a product in the unit of `kernel::work_per_thread`: arithmetic plus memory traffic.
template <class T>
std::int64_t work_of(const Gemm<T>& p) {
  const auto m = static_cast<double>(p.m);
  const auto n = static_cast<double>(p.n);
  const auto k = static_cast<double>(p.k);
  const double work = (m * n * k / 16 + (m * k + k * n + m * n) / 2) * sizeof(T) / 4;
  return static_cast<std::int64_t>(std::min(work, 1e12));
}

/// Copies a matrix between two places that do not overlap.
template <class T>
void copy_matrix(Matrix<T> to, Matrix<const T> from, std::int64_t rows, std::int64_t columns) {
  if (rows * columns <= 64) {  // less than planning a vector copy costs
    for (std::int64_t r = 0; r < rows; ++r) {
      for (std::int64_t c = 0; c < columns; ++c) *to.from(r, c).data = *from.from(r, c).data;
    }
    return;
  }
  const std::int64_t box[] = {columns, rows};
  const std::int64_t to_strides[] = {to.column_stride, to.row_stride};
  const std::int64_t from_strides[] = {from.column_stride, from.row_stride};
  kernel::copy_box({to.data, dtype_of<T>, to_strides},
                   {const_cast<T*>(from.data), dtype_of<T>, from_strides}, box);
}

/// A block of C: rows [top, bottom) and columns [left, right).
struct Block {
  std::int64_t top;
  std::int64_t bottom;
  std::int64_t left;
  std::int64_t right;
};

/// Hands a finished block to the product's `finish`, if it has one, in runs as long as can be.
template <class T>
void finish_block(const Gemm<T>& p, const Block& block) {
  if (p.finish == nullptr) return;
  const std::int64_t width = block.right - block.left;
  if (width == p.c.row_stride)
    return (*p.finish)(block.top * width, (block.bottom - block.top) * width);
  for (std::int64_t r = block.top; r < block.bottom; ++r)
    (*p.finish)(r* p.c.row_stride + block.left, width);
}

}  // namespace nd::products
