#pragma once

#include <nd/core/ndarray.h>

#include <optional>

// Factorisations and solvers. The last two axes of an argument are a matrix, of any layout, and any
// axes before them are a stack. Inputs are never overwritten. f32 and f64 keep their dtype; f16 and
// bf16 give f32, and integers f64. A matrix that holds NaN or infinity, or is too large for
// LAPACK's 32-bit integers, is refused with LinalgError. Below, a matrix is m by n, and k is min(m,
// n).

namespace nd::linalg {

/// `a = matmul(u * s, vt)`, with `s` descending.
struct Svd {
  NDArray u;
  NDArray s;
  NDArray vt;
};

/// Options of `svd` and `qr`.
struct FactorOptions {
  bool full_matrices = false;  ///< Make the orthogonal factors square, rather than k wide.
};

/// The singular value decomposition: `u` is m by k and `vt` is k by n, unless they are full.
[[nodiscard]] ND_API Svd svd(const NDArray& a, FactorOptions options = {});
/// The singular values alone, descending.
[[nodiscard]] ND_API NDArray svdvals(const NDArray& a);

/// `a = matmul(q, r)`: the columns of `q` are orthonormal and `r` is upper triangular.
struct Qr {
  NDArray q;
  NDArray r;
};

/// The QR factorisation: `q` is m by k and `r` is k by n or, if full, m by m and m by n.
[[nodiscard]] ND_API Qr qr(const NDArray& a, FactorOptions options = {});

/// `a = p l u`: `p` is a permutation matrix, `l` is m by k and unit lower triangular, and `u` is k
/// by n and upper triangular.
struct Lu {
  NDArray p;
  NDArray l;
  NDArray u;
};

/// The LU factorisation with row pivoting. A singular matrix has one too. To solve, see LuSolver.
[[nodiscard]] ND_API Lu lu(const NDArray& a);

/// The lower triangular `l` for which `a = matmul(l, l.t())`. Only the lower triangle of `a` is
/// used. Throws LinalgError unless `a` is positive definite.
[[nodiscard]] ND_API NDArray cholesky(const NDArray& a);

/// Ascending eigenvalues, and the orthonormal eigenvectors as columns.
struct Eigh {
  NDArray values;
  NDArray vectors;
};

/// The eigendecomposition of a symmetric matrix, of which only the lower triangle is used.
[[nodiscard]] ND_API Eigh eigh(const NDArray& a);
/// The eigenvalues of `eigh` alone.
[[nodiscard]] ND_API NDArray eigvalsh(const NDArray& a);

/// A complex array, as its two parts.
struct ComplexParts {
  NDArray real;
  NDArray imag;
};

/// Eigenvalues in no set order, and the right eigenvectors as columns of length 1.
struct Eig {
  ComplexParts values;
  ComplexParts vectors;
};

/// The eigendecomposition of any square matrix.
[[nodiscard]] ND_API Eig eig(const NDArray& a);
/// The eigenvalues of `eig` alone.
[[nodiscard]] ND_API ComplexParts eigvals(const NDArray& a);

/// The `x` for which `matmul(a, x) = b`. A rank-1 `b` is one vector; any other holds matrices, and
/// its stack broadcasts with that of `a`. `out` may be `b`, and is untouched after a failure.
/// Throws LinalgError if `a` is singular: if a pivot is 0 to within rounding, or the solution
/// overflows.
ND_API NDArray solve(const NDArray& a, const NDArray& b, Out out = {});

/// Which half of a matrix holds its values.
enum class Triangle : std::uint8_t { lower, upper };

/// Options of `solve_triangular`.
struct TriangularOptions {
  bool unit_diagonal = false;  ///< Take the diagonal as ones, whatever it holds.
};

/// `solve` for a triangular `a`, whose other half is ignored.
ND_API NDArray solve_triangular(const NDArray& a, const NDArray& b, Triangle triangle,
                                TriangularOptions options = {}, Out out = {});

/// The kept LU factors of a square matrix or a stack of them. Under `auto`, up to 32 by 32, a warm
/// `factor` or `solve` makes no system allocation and takes no shared lock. Copies are independent,
/// and several threads may solve with one object.
class ND_API LuSolver {
 public:
  /// Holds no factors until `factor` is called.
  LuSolver() = default;
  /// Throws as `factor` does.
  explicit LuSolver(const NDArray& a) { factor(a); }

  /// Replaces the factors by those of `a`. Throws LinalgError, keeping the old ones, if `a` is
  /// singular.
  void factor(const NDArray& a);
  /// As `linalg::solve(a, b, out)`, in the dtype of the factors.
  NDArray solve(const NDArray& b, Out out = {}) const;

 private:
  NDArray factors_;
  NDArray pivots_;
};

/// As LuSolver, for symmetric positive definite matrices, of which the lower triangle is used.
class ND_API CholeskySolver {
 public:
  /// Holds no factor until `factor` is called.
  CholeskySolver() = default;
  /// Throws as `factor` does.
  explicit CholeskySolver(const NDArray& a) { factor(a); }

  /// Replaces the factor by that of `a`. Throws LinalgError, keeping the old one, unless `a` is
  /// positive definite.
  void factor(const NDArray& a);
  /// As `linalg::solve(a, b, out)`, in the dtype of the factor.
  NDArray solve(const NDArray& b, Out out = {}) const;

 private:
  NDArray factor_;
};

/// When a singular value counts as zero.
struct RankOptions {
  /// At or below this fraction of the largest. The default is max(m, n) times the dtype's epsilon.
  std::optional<double> rtol;
};

/// The result of `lstsq`.
struct LeastSquares {
  NDArray solution;
  NDArray residuals;  ///< The squared length of each column of `b - matmul(a, solution)`.
  NDArray rank;       ///< i64.
  NDArray singular_values;
};

/// The shortest `x` that minimises `|matmul(a, x) - b|`, for any shape and rank. `b` is read as by
/// `solve`.
[[nodiscard]] ND_API LeastSquares lstsq(const NDArray& a, const NDArray& b,
                                        RankOptions options = {});

/// The inverse. Throws LinalgError if `a` is singular.
[[nodiscard]] ND_API NDArray inv(const NDArray& a);
/// The Moore-Penrose pseudo-inverse, n by m.
[[nodiscard]] ND_API NDArray pinv(const NDArray& a, RankOptions options = {});

/// The determinant; 0 for a singular matrix.
[[nodiscard]] ND_API NDArray det(const NDArray& a);

/// A determinant as `sign * exp(logabsdet)`. A singular matrix has 0 and minus infinity.
struct SignedLogDet {
  NDArray sign;
  NDArray logabsdet;
};

/// The determinant in a form that neither overflows nor underflows.
[[nodiscard]] ND_API SignedLogDet slogdet(const NDArray& a);

/// The number of singular values that count as non-zero, as i64.
[[nodiscard]] ND_API NDArray matrix_rank(const NDArray& a, RankOptions options = {});

/// The matrix norms.
enum class Norm : std::uint8_t {
  frobenius,  ///< The root of the sum of squares.
  nuclear,    ///< The sum of the singular values.
  one,        ///< The largest sum of magnitudes in a column.
  two,        ///< The largest singular value.
  infinity    ///< The largest sum of magnitudes in a row.
};

/// A norm of each matrix; 0 for an empty one. NaN propagates through those that need no SVD.
[[nodiscard]] ND_API NDArray matrix_norm(const NDArray& a, Norm norm = Norm::frobenius);

/// The norm of `a` times that of its inverse; infinity for a singular matrix. Only `Norm::two`
/// takes a matrix that is not square.
[[nodiscard]] ND_API NDArray cond(const NDArray& a, Norm norm = Norm::two);

/// `a` multiplied by itself `exponent` times, in its own dtype. A negative exponent inverts first,
/// and gives the dtype of `inv`.
[[nodiscard]] ND_API NDArray matrix_power(const NDArray& a, Int exponent);

/// The sum of the diagonal, or of the one `offset` places above it, in the dtype that `sum` gives.
[[nodiscard]] ND_API NDArray trace(const NDArray& a, Int offset = 0);

}  // namespace nd::linalg
