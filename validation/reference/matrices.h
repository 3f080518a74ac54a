#pragma once

#include "validation/tensor.h"

// Plain loops over stacks of matrices, which are the last two axes of a tensor.

namespace nd::validation {

/// `stack` followed by `extents`.
[[nodiscard]] Shape stacked(Shape stack, std::initializer_list<Int> extents);

/// The shape without its last `axes` axes.
[[nodiscard]] Shape stack_of(const Tensor& x, int axes = 2);

/// The matrix products, with stacks broadcast. For an integer or bool `dtype` they are exact, and
/// then wrapped.
[[nodiscard]] Tensor matrix_product(const Tensor& a, const Tensor& b, DType dtype = f64);

/// Each matrix transposed.
[[nodiscard]] Tensor transposed(const Tensor& x);

/// A stack of identity matrices.
[[nodiscard]] Tensor identities(const Shape& stack, std::int64_t order);

/// Each column `j` of `x` times `factors[j]`.
[[nodiscard]] Tensor scaled_columns(const Tensor& x, const Tensor& factors);

/// `x` with zeros above the diagonal, or if not `is_lower` below it.
[[nodiscard]] Tensor triangle_of(const Tensor& x, bool is_lower);

/// The largest magnitude; 0 if there are no elements.
[[nodiscard]] Real largest_entry(const Tensor& x);

}  // namespace nd::validation
