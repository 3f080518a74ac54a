#pragma once

#include "linalg/stack.h"

// Factoring and solving one square matrix, by the small kernels or by LAPACK.

namespace nd::linalg {

inline constexpr std::string_view overflows =
    "is singular to working precision: the solution overflows";

/// The LAPACK that serves matrices of order `n`, or null if the small kernels do.
inline const Lapack* lapack_for(std::int64_t n) {
  const blas::Choice& choice = blas::active();
  return n <= small_order && !choice.lapack_library ? nullptr : &blas::lapack_of(choice);
}

/// The effort of factoring a matrix of order `n`.
inline Effort effort_of(Method method, int n) {
  return {static_cast<double>(n),
          n <= (method == Method::cholesky ? serial_cholesky_order : serial_order)};
}

/// Room for the factors of one matrix.
template <class T>
class FactorSpace {
 public:
  FactorSpace(Method method, int n) : factors_{method, n, values_, pivots_} {
    if (n <= small_order) return;
    factors_.values = large_values_.emplace(std::int64_t{n} * n).data();
    factors_.pivots = large_pivots_.emplace(n + 1).data();
  }
  [[nodiscard]] const Factors<T>& get() const { return factors_; }

 private:
  alignas(64) T values_[small_order * small_order];
  int pivots_[small_order + 1];
  std::optional<Buffer<T>> large_values_;
  std::optional<Buffer<int>> large_pivots_;
  Factors<T> factors_;
};

/// Fills `factors` from `a`, and returns the first pivot that is 0 or overflows (for Cholesky, is
/// not positive), counted from 1, or 0 if there is none. Throws if `a` is not finite.
template <class T>
int factor(const Place& place, const Lapack* lapack, const Factors<T>& factors,
           const Matrix<const T>& a);

/// The first pivot of LU factors that is 0 or nothing but rounding error, counted from 1; else 0.
template <class T>
int first_lost_pivot(const Factors<T>& factors);

/// `factor`, which also throws if the matrix is singular or, for Cholesky, not positive definite.
template <class T>
void factor_to_solve(const Place& place, const Lapack* lapack, const Factors<T>& factors,
                     const Matrix<const T>& a);

/// Writes the dense inverse from LU factors, or returns false if it overflows. Up to `small_order`
/// it is row-major. Above, it is column-major and `inverse` is where the factors lie.
template <class T>
[[nodiscard]] bool invert(const Place& place, const Lapack* lapack, const Factors<T>& factors,
                          T* inverse);

/// Solves for the `columns` of `b`. `x` may overlap `b`, and is untouched if this throws.
template <class T>
void substitute(const Place& place, const Lapack* lapack, const Factors<T>& factors,
                const Matrix<const T>& b, const Matrix<T>& x, std::int64_t columns);

}  // namespace nd::linalg
