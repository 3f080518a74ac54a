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

NDArray norm_for(std::string_view op, const NDArray& a, Norm norm) {
  check_matrix(op, a);
  const DType dtype = real_dtype(a.dtype());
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
  const double tolerance = tolerance_of("pinv", a, real_dtype(a.dtype()), options);
  const auto [u, s, vt] = svd_for("pinv", a, true);
  const NDArray divisors = where(is_significant(s, tolerance), s, infinity);
  return matmul(vt.swap_axes(-1, -2) / divisors.expand_dims(-2), u.swap_axes(-1, -2));
}

NDArray matrix_rank(const NDArray& a, RankOptions options) {
  const double tolerance = tolerance_of("matrix_rank", a, real_dtype(a.dtype()), options);
  return count_nonzero(is_significant(svd_for("matrix_rank", a, false).s, tolerance), -1);
}

NDArray matrix_norm(const NDArray& a, Norm norm) { return norm_for("matrix_norm", a, norm); }

NDArray cond(const NDArray& a, Norm norm) {
  norm == Norm::two ? check_matrix("cond", a) : check_square("cond", a);
  if (a.dim(-1) == 0 || a.dim(-2) == 0)
    fail<ShapeError>("cond: shape {} holds empty matrices, which have no condition number",
                     a.shape());
  if (norm == Norm::two) {
    const NDArray s = svd_for("cond", a, false).s;
    return where(s(ellipsis, -1) > 0, s(ellipsis, 0) / s(ellipsis, -1), infinity);
  }
  if (norm == Norm::nuclear) {
    const NDArray s = svd_for("cond", a, false).s;
    return where(s(ellipsis, -1) > 0, sum(s, -1) * sum(1 / s, -1), infinity);
  }
  const NDArray inverse_norm = norm_for("cond", inverse_for("cond", a, true), norm);
  return where(inverse_norm < infinity, norm_for("cond", a, norm) * inverse_norm, infinity);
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
