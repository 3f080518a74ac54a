#pragma once

#include <nd/core/ndarray.h>

#include <span>
#include <string_view>

// Products of arrays of any layout. Operands meet in `promote` of their dtypes; integers wrap, and
// f16 and bf16 accumulate in f32. An output may be any writable view, and may overlap the inputs.

namespace nd {

/// NumPy's `a @ b`. The last two axes are matrices and the others broadcast; a vector counts as a
/// row on the left and a column on the right. Throws ShapeError for rank 0 or unequal inner sizes.
ND_API NDArray matmul(const NDArray& a, const NDArray& b, Out out = {});

/// The factors of `gemm`.
struct GemmOptions {
  double alpha = 1;
  double beta = 0;  ///< At 0, what the output held is never read.
};

/// `c = alpha * matmul(a, b) + beta * c`. Pass `a.t()` for a transposed operand: it is not copied.
/// For integer matrices, `alpha` and `beta` must be whole numbers.
ND_API void gemm(const NDArray& a, const NDArray& b, const NDArray& c, GemmOptions options = {});

/// NumPy's `dot`: the inner product of vectors, the product of matrices and, in general, a sum over
/// the last axis of `a` and the second to last of `b`. With a rank-0 operand it multiplies.
[[nodiscard]] ND_API NDArray dot(const NDArray& a, const NDArray& b);

/// `y += alpha * x` in one pass. `x` broadcasts to `y`, which must be floating.
ND_API void axpy(double alpha, const NDArray& x, const NDArray& y);

/// The matrix of `a[i] * b[j]`. Both operands are flattened first.
ND_API NDArray outer(const NDArray& a, const NDArray& b, Out out = {});

/// The Kronecker product: a block `a[i, j] * b` for each element of `a`, at any rank.
[[nodiscard]] ND_API NDArray kron(const NDArray& a, const NDArray& b);

/// Sums products over the axes `a_axes[i]` of `a` and `b_axes[i]` of `b`. The result has the other
/// axes of `a`, then those of `b`. Throws ShapeError if paired extents differ.
[[nodiscard]] ND_API NDArray tensordot(const NDArray& a, const NDArray& b, const AxisList& a_axes,
                                       const AxisList& b_axes);

/// `tensordot` over the last `count` axes of `a` and the first `count` of `b`.
[[nodiscard]] ND_API NDArray tensordot(const NDArray& a, const NDArray& b, Int count = 2);

/// NumPy's `einsum`, with diagonals, `...` and an optional `->`. Operands are contracted in pairs,
/// cheapest first, each pair as one batch of matrix products. The result never shares memory with
/// an operand. Throws ValueError for bad subscripts and ShapeError for extents that disagree.
[[nodiscard]] ND_API NDArray einsum(std::string_view subscripts, std::span<const NDArray> operands);

/// `einsum` of the arrays that follow.
///
///   einsum("bij,bkj->bik", queries, keys)
template <class... Rest>
[[nodiscard]] NDArray einsum(std::string_view subscripts, const NDArray& first,
                             const Rest&... rest) {
  const NDArray operands[] = {first, rest...};
  return einsum(subscripts, std::span<const NDArray>(operands));
}

}  // namespace nd
