#pragma once

#include <nd/kernel/gemm.h>
#include <nd/kernel/map.h>

#include <cstdint>

// The vector loops of the builtin product. Blocking and threads are in builtin.cpp.

namespace nd::products {

using kernel::Gemm;
using kernel::Matrix;

/// C = alpha A B + beta C + bias, where B and C have adjacent columns and are no wider than a tile.
template <class T>
struct Panel {
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t depth;
  Matrix<const T> a;
  const T* b;
  std::int64_t b_stride;
  T* c;
  std::int64_t c_stride;
  T alpha;
  T beta;
  const T* bias;
};

/// `Kernels::dots` rounds alike wherever its rows are cut, if the cuts are at multiples of this.
inline constexpr std::int64_t row_group = 4;

/// One SIMD target's loops for one element type.
template <class T>
struct Kernels {
  std::int64_t lanes;
  std::int64_t panel_width;
  /// False if `multiply` reads each row of B up to a whole number of vectors.
  bool masks_loads;

  /// Every element is one chain of multiply-adds, so its bits do not depend on the tile it is in.
  void (*multiply)(const Panel<T>& panel);
  /// Copies `rows` rows of `columns` adjacent values, padding each with zeros to whole vectors.
  void (*pack)(T* packed, const T* source, std::int64_t stride, std::int64_t rows,
               std::int64_t columns);
  /// `sums[i]` becomes the inner product of `x` and row `i` of `a`, both dense.
  void (*dots)(T* sums, const T* a, std::int64_t stride, std::int64_t rows, const T* x,
               std::int64_t depth);
  /// Adds `x[r * x_step]` times each dense row `r` of `b` to `sums`, which holds whole vectors.
  void (*combine_rows)(T* sums, const T* x, std::int64_t x_step, const T* b, std::int64_t stride,
                       std::int64_t depth, std::int64_t columns);
};

/// The active target's loops, for float, double, std::int32_t or std::int64_t.
template <class T>
const Kernels<T>& kernels();

/// The map kernel of `y += alpha * x` in f32 or f64. Its parameter is `alpha`, as a double.
kernel::MapFunction axpy_kernel(DType dtype);

}  // namespace nd::products
