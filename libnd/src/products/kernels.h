#pragma once

#include <nd/kernel/gemm.h>
#include <nd/kernel/map.h>

#include <cstdint>

// The vector loops of the builtin product. Blocking and threads are in builtin.cpp.

namespace nd::products {

using kernel::Gemm;
using kernel::Matrix;

/// One SIMD target's loops for one element type.
template <class T>
struct Kernels {
  std::int64_t lanes;
  std::int64_t panel_width;
  /// False if `multiply` reads each row of B up to a whole number of vectors.
  bool masks_loads;

  /// A product no wider than `panel_width`, whose B and C have adjacent columns; `finish` is left
  /// out. Each element is one chain of multiply-adds, so its bits do not depend on its tile.
  void (*multiply)(const Gemm<T>& panel);
  /// Copies `rows` rows of `columns` adjacent values, padding each with zeros to whole vectors.
  void (*pack)(T* packed, const T* source, std::int64_t stride, std::int64_t rows,
               std::int64_t columns);
  /// Writes to `sums` the inner products of `rows` dense rows of `a` with the dense run `x`.
  void (*dots)(T* sums, Matrix<const T> a, const T* x, std::int64_t rows, std::int64_t count);
  /// The inner product of two dense runs.
  T (*dot)(const T* x, const T* y, std::int64_t count);
  /// Adds `x[r * x_step]` times each dense row `r` of `b` to `sums`, which holds whole vectors.
  void (*combine_rows)(T* sums, const T* x, std::int64_t x_step, const T* b, std::int64_t stride,
                       std::int64_t depth, std::int64_t columns);
  /// Writes `columns` elements of a row of C, from column `left` on. Their sums of products are in
  /// `parts` dense rows of `sums`, which are added in order.
  void (*write_row)(const Gemm<T>& product, std::int64_t row, std::int64_t left,
                    Matrix<const T> sums, std::int64_t parts, std::int64_t columns);
};

/// The active target's loops, for float, double, std::int32_t or std::int64_t.
template <class T>
const Kernels<T>& kernels();

/// The longest side of a product that `multiply_small` may be offered.
inline constexpr std::int64_t small_side = 32;

/// Does a small product straight away, or returns false if it needs packing or has a `finish`.
template <class T>
[[nodiscard]] bool multiply_small(const Gemm<T>& product);

template <class T>
using SmallKernel = bool (*)(const Gemm<T>&);

/// What `multiply_small` would run for any product with these sizes, strides and factors.
template <class T>
[[nodiscard]] SmallKernel<T> small_kernel(const Gemm<T>& product);

/// The map kernel of `y += alpha * x` in f32 or f64. Its parameter is `alpha`, as a double.
kernel::MapFunction axpy_kernel(DType dtype);

}  // namespace nd::products
