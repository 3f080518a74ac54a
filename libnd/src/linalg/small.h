#pragma once

#include <nd/kernel/gemm.h>

#include <cstdint>

// LU, Cholesky and substitution for matrices so small that a call to LAPACK, with its locks and
// allocations, costs more than the arithmetic.

namespace nd::linalg {

using kernel::Matrix;

/// The largest order that the kernels take.
inline constexpr int small_order = 32;

/// `count` rounded up to whole cache lines of `T`, which are whole vectors on every target.
template <class T>
constexpr std::int64_t padded(std::int64_t count) {
  constexpr std::int64_t line = 64 / sizeof(T);
  return (count + line - 1) & -line;
}

/// How a square matrix is, or is to be, factored.
enum class Method : std::uint8_t { lu, cholesky, lower, upper, unit_lower, unit_upper };

/// Which triangles of the factors a method substitutes with, and whether their diagonals count.
struct Sweeps {
  bool forward;
  bool forward_divides;
  bool backward;
  bool backward_divides;

  explicit Sweeps(Method method)
      : forward(method != Method::upper && method != Method::unit_upper),
        forward_divides(method == Method::cholesky || method == Method::lower),
        backward(method != Method::lower && method != Method::unit_lower),
        backward_divides(method != Method::unit_upper) {}
};

/// The factors of one matrix, as LAPACK lays them out: column-major, with 1-based row swaps. The
/// kernels also need the transpose of a Cholesky factor above its diagonal.
template <class T>
struct Factors {
  Method method;
  int n;
  T* values;
  int* pivots;  ///< For LU alone: `n` row swaps, then `shift()`.

  /// The leading dimension for order `n`. The small kernels need padded columns.
  static constexpr int ld(int n) { return n <= small_order ? static_cast<int>(padded<T>(n)) : n; }
  [[nodiscard]] int ld() const { return ld(n); }
  [[nodiscard]] T* column(int j) const { return values + std::int64_t{j} * ld(); }
  /// These are the factors of the matrix divided by 2 to this power. It is 0 unless the matrix's
  /// own factors overflow.
  [[nodiscard]] int shift() const { return method == Method::lu ? pivots[n] : 0; }
};

/// What a kernel found. Positive values are LAPACK's `info`: the first pivot that failed.
enum Outcome : int { fine = 0, input_not_finite = -1, solution_not_finite = -2 };

/// One SIMD target's kernels.
template <class T>
struct SmallKernels {
  int (*lu)(const Factors<T>& factors, const Matrix<const T>& a);
  int (*cholesky)(const Factors<T>& factors, const Matrix<const T>& a);
  /// Solves for `columns` right-hand sides. `x` is written last, and only on success.
  int (*solve)(const Factors<T>& factors, const Matrix<const T>& b, const Matrix<T>& x,
               std::int64_t columns);
  /// Takes a dense run of any length.
  bool (*all_finite)(const T* values, std::int64_t count);
};

/// The active target's kernels, for float or double.
template <class T>
const SmallKernels<T>& small_kernels();

}  // namespace nd::linalg
