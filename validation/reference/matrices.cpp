#include "validation/reference/matrices.h"

#include <algorithm>
#include <cmath>

namespace nd::validation {

Shape stacked(Shape stack, std::initializer_list<Int> extents) {
  for (const Int extent : extents) stack.push_back(extent);
  return stack;
}

Shape stack_of(const Tensor& x, int axes) {
  return Shape(std::span(x.shape.data(), x.shape.size() - axes));
}

Tensor matrix_product(const Tensor& a, const Tensor& b, DType dtype) {
  const std::int64_t m = a.dim(-2), k = a.dim(-1), n = b.dim(-1);
  const Shape stack = broadcast_shapes(stack_of(a), stack_of(b));
  Tensor c(stacked(stack, {m, n}));
  if (c.size() == 0 || k == 0) return c;
  for_each_position(stacked(stack, {1, 1}), [&](const Position& corner) {
    const Real* const x = &a.values[a.offset_of(corner)];
    const Real* const y = &b.values[b.offset_of(corner)];
    Real* const z = &c.at(corner);
    for (std::int64_t i = 0; i < m; ++i) {
      for (std::int64_t j = 0; j < n; ++j) {
        if (is_floating(dtype)) {
          Real sum = 0;
          for (std::int64_t p = 0; p < k; ++p) sum += x[i * k + p] * y[p * n + j];
          z[i * n + j] = sum;
        } else {
          Wide sum = 0;
          for (std::int64_t p = 0; p < k; ++p)
            sum += static_cast<Wide>(x[i * k + p]) * static_cast<Wide>(y[p * n + j]);
          z[i * n + j] = wrap_to(sum, dtype);
        }
      }
    }
  });
  return c;
}

Tensor transposed(const Tensor& x) {
  const std::int64_t m = x.dim(-2), n = x.dim(-1);
  Tensor result(stacked(stack_of(x), {n, m}));
  for (std::int64_t at = 0; at < x.size(); ++at)
    result[at - at % (m * n) + at % n * m + at / n % m] = x[at];
  return result;
}

Tensor identities(const Shape& stack, std::int64_t order) {
  Tensor result(stacked(stack, {order, order}));
  for (std::int64_t at = 0; at < result.size(); ++at) result[at] = at % order == at / order % order;
  return result;
}

Tensor scaled_columns(const Tensor& x, const Tensor& factors) {
  const std::int64_t m = x.dim(-2), n = x.dim(-1);
  Tensor result = x;
  for (std::int64_t at = 0; at < x.size(); ++at) result[at] *= factors[at / (m * n) * n + at % n];
  return result;
}

Tensor triangle_of(const Tensor& x, bool is_lower) {
  const std::int64_t m = x.dim(-2), n = x.dim(-1);
  Tensor result = x;
  for (std::int64_t at = 0; at < x.size(); ++at) {
    const std::int64_t row = at / n % m, column = at % n;
    if (is_lower ? column > row : column < row) result[at] = 0;
  }
  return result;
}

Real largest_entry(const Tensor& x) {
  Real largest = 0;
  for (const Real value : x.values) largest = std::max(largest, std::abs(value));
  return largest;
}

}  // namespace nd::validation
