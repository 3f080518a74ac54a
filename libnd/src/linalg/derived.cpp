// The ops that are a few array ops on top of a factorisation.

#include <nd/kernel/arrays.h>
#include <nd/ops/arithmetic.h>
#include <nd/ops/compare.h>
#include <nd/ops/products.h>
#include <nd/ops/reduce.h>
#include <nd/ops/shape.h>

#include "linalg/stack.h"

namespace nd::linalg {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

// True where a singular value counts as non-zero.
NDArray is_significant(const NDArray& values, double tolerance) {
  return values > values(ellipsis, range(0, 1)) * tolerance;
}

// Matrices times a power of two each, which keeps their norms and those of their inverses in range.
struct Scaled {
  NDArray matrices;
  std::optional<NDArray> factors;  // none if every matrix is as it was

  Scaled(std::string_view op, const NDArray& a) : matrices(a) {
    if (a.size() == 0 || (a.dtype() != f64 && a.dtype() != f32 && a.dtype() != bf16)) return;
    check_size(op, a, static_cast<double>(a.dim(-2) * a.dim(-1)));
    constexpr double limit = 0x1p64;
    const NDArray largest = norm_max(a, {-2, -1}, {.keepdims = true});
    if (max(largest).item<double>() <= limit && min(largest).item<double>() >= 1 / limit) return;
    factors = where(largest > limit, 1 / limit, where(largest < 1 / limit, limit, 1.0))
                  .astype(factored_dtype(a.dtype()));
    matrices = a * *factors;
  }
};

NDArray norm_for(std::string_view op, const NDArray& a, Norm norm) {
  check_matrix(op, a);
  const DType dtype = factored_dtype(a.dtype());
  if (a.size() == 0) return NDArray(leading_shape(a, 2), dtype).assign(0);
  switch (norm) {
    case Norm::nuclear:
      return sum(svd_for(op, a, false).s, -1);
    case Norm::two:
      return max(svd_for(op, a, false).s, -1);
    case Norm::one:
      return max(norm1(a.as(dtype), -2), -1);
    case Norm::infinity:
      return max(norm1(a.as(dtype), -1), -1);
    case Norm::frobenius:
      break;
  }
  return norm2(a.as(dtype), {-2, -1});
}

}  // namespace

NDArray pinv(const NDArray& a, RankOptions options) {
  const double tolerance = tolerance_of("pinv", a, factored_dtype(a.dtype()), options);
  const Scaled scaled("pinv", a);
  const auto [u, s, vt] = svd_for("pinv", scaled.matrices, true);
  const NDArray divisors = where(is_significant(s, tolerance), s, infinity);
  NDArray inverse = matmul(vt.swap_axes(-1, -2) / divisors.expand_dims(-2), u.swap_axes(-1, -2));
  if (scaled.factors) inverse *= *scaled.factors;
  return inverse;
}

NDArray matrix_rank(const NDArray& a, RankOptions options) {
  const double tolerance = tolerance_of("matrix_rank", a, factored_dtype(a.dtype()), options);
  const NDArray s = svd_for("matrix_rank", Scaled("matrix_rank", a).matrices, false).s;
  return count_nonzero(is_significant(s, tolerance), -1);
}

NDArray matrix_norm(const NDArray& a, Norm norm) { return norm_for("matrix_norm", a, norm); }

NDArray cond(const NDArray& a, Norm norm) {
  norm == Norm::two ? check_matrix("cond", a) : check_square("cond", a);
  if (a.dim(-1) == 0 || a.dim(-2) == 0)
    fail<ShapeError>("cond: shape {} holds empty matrices, which have no condition number",
                     a.shape());
  const NDArray scaled = Scaled("cond", a).matrices;
  if (norm == Norm::two) {
    const NDArray s = svd_for("cond", scaled, false).s;
    return where(s(ellipsis, -1) > 0, s(ellipsis, 0) / s(ellipsis, -1), infinity);
  }
  if (norm == Norm::nuclear) {
    const NDArray s = svd_for("cond", scaled, false).s;
    return where(s(ellipsis, -1) > 0, sum(s, -1) * sum(1 / s, -1), infinity);
  }
  const NDArray inverse_norm = norm_for("cond", inverse_for("cond", scaled, true), norm);
  return where(inverse_norm < infinity, norm_for("cond", scaled, norm) * inverse_norm, infinity);
}

NDArray matrix_power(const NDArray& a, Int exponent) {
  check_square("matrix_power", a);
  if (exponent == 0) {
    const NDArray identity(a.shape(), a.dtype());
    set_identity(identity);
    return identity;
  }
  if (exponent == 1) return a.dup();
  NDArray power = exponent < 0 ? inverse_for("matrix_power", a) : a;
  const auto bits = static_cast<std::uint64_t>(exponent.value);
  std::optional<NDArray> result;
  for (std::uint64_t left = exponent < 0 ? 0 - bits : bits; left != 0; left /= 2) {
    if (left % 2 != 0) result = result ? matmul(*result, power) : power;
    if (left > 1) power = matmul(power, power);
  }
  return *result;
}

NDArray trace(const NDArray& a, Int offset) {
  check_matrix("trace", a);
  return sum(diagonal(a, offset, -2, -1), -1);
}

}  // namespace nd::linalg
