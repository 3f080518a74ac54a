#pragma once

#include <nd/kernel/gemm.h>
#include <nd/linalg.h>

#include <cstdint>
#include <optional>

// The passes over a column-major matrix that come before and after a call to LAPACK. Those over a
// large matrix run on the threads that LAPACK uses. `T` is float or double.

namespace nd::linalg {

/// @name Orders up to which LAPACK's threads spend more time meeting than they save
/// @{
inline constexpr int serial_order = 100;  ///< For LU, and what is built on it.
inline constexpr int serial_cholesky_order = 220;
inline constexpr int serial_orthogonal_order = 200;  ///< For QR, SVD and eigenvalues.
/// @}

/// Copies `a`, or one triangle of it, into columns `ld` apart, and zeroes the rest of each. Returns
/// false if that part holds NaN or infinity, on which some LAPACK routines never return.
template <class T>
[[nodiscard]] bool load_columns(T* values, std::int64_t ld, kernel::Matrix<const T> a,
                                std::int64_t m, std::int64_t n,
                                std::optional<Triangle> triangle = {});

/// The dense factors of an m by n matrix: m by m, m by k and k by n, where k is min(m, n).
template <class T>
struct LuParts {
  std::int64_t m;
  std::int64_t n;
  T* p;
  T* l;
  T* u;

  /// The one of `l` and `u` that is m by n.
  [[nodiscard]] T* packed() const { return m >= n ? l : u; }
};

/// Fills `parts` from what getrf left in `parts.packed()`. Column j of `p` gets its 1 in `rows[j]`.
template <class T>
void unpack_lu(const LuParts<T>& parts, const int* rows);

/// The first pivot from `first` on, of dense LU factors of order `n`, that is no larger than
/// `noise` times the sum of the magnitudes above it; else `n`.
template <class T>
int next_small_pivot(const T* values, int n, int first, T noise);

}  // namespace nd::linalg
