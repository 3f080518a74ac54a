#pragma once

#include <nd/core/function_ref.h>
#include <nd/core/ndarray.h>

#include <cstdint>

// Matrix products for people who write ops.

namespace nd::kernel {

/// A matrix in memory. Strides count elements; an input's may be zero or negative.
template <class T>
struct Matrix {
  T* data;
  std::int64_t row_stride;
  std::int64_t column_stride = 1;

  /// The transpose.
  [[nodiscard]] Matrix t() const { return {data, column_stride, row_stride}; }
  /// The part that starts at this element.
  [[nodiscard]] Matrix from(std::int64_t row, std::int64_t column) const {
    return {data + row * row_stride + column * column_stride, row_stride, column_stride};
  }
};

/// Called as `finish(offset, count)` on dense runs of an output, `offset` elements past its first,
/// as soon as they hold their final values and while they are in cache. The runs cover the output
/// once, in no set order and perhaps on several threads. It may rewrite its run.
using Finish = FunctionRef<void(std::int64_t, std::int64_t)>;

/// C = alpha A B + beta C + bias, where A is m by k, B is k by n, and C overlaps no input.
template <class T>
struct Gemm {
  std::int64_t m;
  std::int64_t n;
  std::int64_t k;
  Matrix<const T> a;
  Matrix<const T> b;
  Matrix<T> c;
  T alpha = 1;
  T beta = 0;                      ///< At 0, C is never read.
  const T* bias = nullptr;         ///< `n` adjacent values, added to every row.
  const Finish* finish = nullptr;  ///< It and `bias` need a C whose column stride is 1.
};

/// Runs a product on the back end in use, checking nothing. Inside `parallel_for` or a SerialScope
/// it stays on the calling thread.
ND_API void gemm(const Gemm<float>& product);
ND_API void gemm(const Gemm<double>& product);

/// A Dense layer: `out = matmul(x, weights) + bias`, then `finish` if there is one. `x` and
/// `weights` are matrices of any layout, `bias` is a vector or undefined, and `out` is a
/// C-contiguous matrix that overlaps none of them. All are f32, or all f64. Throws otherwise.
///
///   const auto activate = [&](std::int64_t offset, std::int64_t count) {
///     void* const runs[] = {y.data<float>() + offset, z.data<float>() + offset};
///     activation.function(runs, count, activation.parameters);
///   };
///   dense(x, weights, bias, z, activate);
ND_API void dense(const NDArray& x, const NDArray& weights, const NDArray& bias,
                  const NDArray& out);
ND_API void dense(const NDArray& x, const NDArray& weights, const NDArray& bias, const NDArray& out,
                  Finish finish);

}  // namespace nd::kernel
