// The factorisations that always go to LAPACK: SVD, QR, rectangular LU, eigenvalues, least squares.

#include <nd/ops/arithmetic.h>
#include <nd/ops/products.h>
#include <nd/ops/reduce.h>

#include <numeric>

#include "linalg/stack.h"

namespace nd::linalg {
namespace {

using std::int64_t;

// LAPACK's workspace queries overflow silently, so sizes are checked here, in floating point.
double square_of_side(const NDArray& a, bool is_longer) {
  const auto side = static_cast<double>(is_longer ? std::max(a.dim(-1), a.dim(-2))
                                                  : std::min(a.dim(-1), a.dim(-2)));
  return side * side;
}

Eigh eigh_for(std::string_view op, const NDArray& a, bool wants_vectors) {
  check_square(op, a);
  const Stack in(op, a, factored_dtype(a.dtype()),
                 wants_vectors ? 2.01 * square_of_side(a, false) : 0);
  const int n = in.n;
  Eigh result{in.new_vectors(n), in.new_matrices(n, n)};
  in.for_each([&]<class T>(T, const Lapack& lapack, const Place& place, int64_t i) {
    T* const vectors = entry<T>(result.vectors, i);
    in.load(vectors, place, i, Triangle::lower);
    const int integers = 3 + 5 * n;
    const Buffer<int> integer_work(integers);
    place.check_converged(with_workspace<T>(place, [&](T* work, int size) {
      return lapack.call<T>(Routine::syevd, wants_vectors ? 'V' : 'N', 'L', n, vectors, n,
                            entry<T>(result.values, i, 1), work, size, integer_work.data(),
                            integers);
    }));
  });
  return result;
}

// geev packs the vectors of a conjugate pair as one column of real and one of imaginary parts.
template <class T>
void unpack_pairs(const T* imaginary_values, T* real, T* imag, int64_t n) {
  std::fill_n(imag, n * n, T{0});
  for (int64_t j = 0; j + 1 < n; ++j) {
    if (imaginary_values[j] == 0) continue;
    for (int64_t at = j * n; at < (j + 1) * n; ++at) {
      imag[at] = real[at + n];
      imag[at + n] = -imag[at];
      real[at + n] = real[at];
    }
    ++j;
  }
}

Eig eig_for(std::string_view op, const NDArray& a, bool wants_vectors) {
  check_square(op, a);
  const Stack in(op, a);
  const int n = in.n;
  const int width = wants_vectors ? n : 0;
  Eig result{{in.new_vectors(n), in.new_vectors(n)},
             {in.new_matrices(n, width), in.new_matrices(n, width)}};
  in.for_each([&]<class T>(T unused, const Lapack& lapack, const Place& place, int64_t i) {
    const Buffer<T> copy(int64_t{n} * n);
    in.load(copy.data(), place, i);
    T* const imag = entry<T>(result.values.imag, i, 1);
    T* const vectors = wants_vectors ? entry<T>(result.vectors.real, i) : &unused;
    place.check_converged(with_workspace<T>(place, [&](T* work, int size) {
      return lapack.call<T>(Routine::geev, 'N', wants_vectors ? 'V' : 'N', n, copy.data(), n,
                            entry<T>(result.values.real, i, 1), imag, &unused, 1, vectors, n, work,
                            size);
    }));
    if (wants_vectors) unpack_pairs(imag, vectors, entry<T>(result.vectors.imag, i), n);
  });
  return result;
}

// Copies the upper triangle of the m by n `packed` factors into the `rows` by n matrix `upper`.
template <class T>
void copy_upper(T* upper, int64_t rows, const T* packed, int64_t m, int64_t n) {
  products::copy_matrix<T>({upper, rows}, {packed, m}, n, rows);
  keep_triangle(upper, rows, rows, n, Triangle::upper);
}

}  // namespace

Svd svd_for(std::string_view op, const NDArray& a, bool wants_vectors, bool full_matrices) {
  check_matrix(op, a);
  const double largest =
      std::max(4.01 * square_of_side(a, false), square_of_side(a, full_matrices));
  const Stack in(op, a, factored_dtype(a.dtype()), wants_vectors ? largest : 0);
  const int m = in.m;
  const int n = in.n;
  const char job = !wants_vectors ? 'N' : full_matrices ? 'A' : 'S';
  const int u_columns = job == 'N' ? 0 : job == 'A' ? m : in.k;
  const int vt_rows = job == 'N' ? 0 : job == 'A' ? n : in.k;
  Svd result{in.new_matrices(m, u_columns), in.new_vectors(in.k), in.new_matrices(vt_rows, n)};
  if (in.k == 0) {
    set_identity(result.u);
    set_identity(result.vt);
  }
  in.for_each([&]<class T>(T unused, const Lapack& lapack, const Place& place, int64_t i) {
    const Buffer<T> copy(int64_t{m} * n);
    const Buffer<int> integer_work(int64_t{8} * in.k);
    T* const s = entry<T>(result.s, i, 1);
    T* const u = wants_vectors ? entry<T>(result.u, i) : &unused;
    T* const vt = wants_vectors ? entry<T>(result.vt, i) : &unused;
    const int ldvt = std::max(vt_rows, 1);
    in.load(copy.data(), place, i);
    const int info = with_workspace<T>(place, [&](T* work, int size) {
      return lapack.call<T>(Routine::gesdd, job, m, n, copy.data(), m, s, u, m, vt, ldvt, work,
                            size, integer_work.data());
    });
    if (info == 0) return;
    // Divide and conquer fails on a few matrices that QR iteration takes.
    in.load(copy.data(), place, i);
    place.check_converged(with_workspace<T>(place, [&](T* work, int size) {
      return lapack.call<T>(Routine::gesvd, job, job, m, n, copy.data(), m, s, u, m, vt, ldvt, work,
                            size);
    }));
  });
  return result;
}

Svd svd(const NDArray& a, FactorOptions options) {
  return svd_for("svd", a, true, options.full_matrices);
}

NDArray svdvals(const NDArray& a) { return svd_for("svdvals", a, false).s; }

Qr qr(const NDArray& a, FactorOptions options) {
  check_matrix("qr", a);
  const auto rows = static_cast<double>(a.dim(-2));
  const Stack in("qr", a, factored_dtype(a.dtype()), options.full_matrices ? rows * rows : 0);
  const int m = in.m;
  const int n = in.n;
  const int width = options.full_matrices ? m : in.k;
  Qr result{in.new_matrices(m, width), in.new_matrices(width, n)};
  if (in.k == 0) set_identity(result.q);
  in.for_each([&]<class T>(T, const Lapack& lapack, const Place& place, int64_t i) {
    T* const q = entry<T>(result.q, i);
    T* const r = entry<T>(result.r, i);
    // The matrix is factored inside whichever result has room for it.
    T* const packed = m >= n ? q : r;
    const Buffer<T> scales(in.k);
    in.load(packed, place, i);
    place.check_converged(with_workspace<T>(place, [&](T* work, int size) {
      return lapack.call<T>(Routine::geqrf, m, n, packed, m, scales.data(), work, size);
    }));
    if (m >= n) {
      copy_upper(r, width, q, m, n);
    } else {
      std::copy_n(r, int64_t{m} * m, q);
      keep_triangle(r, m, m, n, Triangle::upper);
    }
    place.check_converged(with_workspace<T>(place, [&](T* work, int size) {
      return lapack.call<T>(Routine::orgqr, m, width, in.k, q, m, scales.data(), work, size);
    }));
  });
  return result;
}

Lu lu(const NDArray& a) {
  const Stack in("lu", a);
  const int64_t m = in.m;
  Lu result{in.new_matrices(m, m), in.new_matrices(m, in.k), in.new_matrices(in.k, in.n)};
  if (in.k == 0) set_identity(result.p);
  const auto factor = [&]<class T>(T, const Lapack& lapack, const Place& place, int64_t i) {
    const LuParts<T> parts{m, in.n, entry<T>(result.p, i), entry<T>(result.l, i),
                           entry<T>(result.u, i)};
    const Buffer<int> integers(m + in.k);
    int* const rows = integers.data();
    int* const pivots = rows + m;
    in.load(parts.packed(), place, i);
    // A zero pivot is no failure here: the factors exist.
    static_cast<void>(lapack.call<T>(Routine::getrf, in.m, in.n, parts.packed(), in.m, pivots));
    std::iota(rows, rows + m, 0);
    for (int j = 0; j < in.k; ++j) std::swap(rows[j], rows[pivots[j] - 1]);
    unpack_lu(parts, rows);
  };
  in.for_each(factor, serial_order);
  return result;
}

Eigh eigh(const NDArray& a) { return eigh_for("eigh", a, true); }

NDArray eigvalsh(const NDArray& a) { return eigh_for("eigvalsh", a, false).values; }

Eig eig(const NDArray& a) { return eig_for("eig", a, true); }

ComplexParts eigvals(const NDArray& a) { return eig_for("eigvals", a, false).values; }

LeastSquares lstsq(const NDArray& a, const NDArray& b, RankOptions options) {
  const DType dtype = factored_dtype(promote(a.dtype(), b.dtype()));
  const double tolerance = tolerance_of("lstsq", a, dtype, options);
  const System system("lstsq", leading_shape(a, 2), a.dim(-2), a.dim(-1), b);
  const Stack in("lstsq", a.broadcast_to(extended(system.stack, {a.dim(-2), a.dim(-1)})), dtype);
  const NDArray targets = (system.b_axes == 1 ? b.expand_dims(1) : b).as(dtype);
  const NDArray x = NDArray(extended(in.shape, {in.n, system.columns}), dtype).assign(0);
  LeastSquares result{x, {}, NDArray(in.shape, i64).assign(0), in.new_vectors(in.k)};

  in.for_each([&]<class T>(T, const Lapack& lapack, const Place& place, int64_t i) {
    const int ld = std::max(in.m, in.n);
    const int columns = static_cast<int>(std::max<int64_t>(system.columns, 1));  // gelsd needs one
    const Buffer<T> copy(int64_t{in.m} * in.n);
    const Buffer<T> sides(int64_t{ld} * columns);
    in.load(copy.data(), place, i);
    std::fill_n(sides.data(), ld, T{0});
    if (!load_columns(sides.data(), ld, matrix_at<const T>(targets, in.shape, i), in.m,
                      system.columns))
      place.refuse(fmt::format("has a right-hand side that {}", not_finite));

    // gelsd needs k (3 levels + 11) integers, and k has fewer than 32 levels of halving.
    const Buffer<int> integer_work(int64_t{in.k} * (3 * 32 + 11));
    // It would read a tolerance of 0 as epsilon.
    const T rcond = std::max(static_cast<T>(tolerance), std::numeric_limits<T>::min());
    int rank = 0;
    place.check_converged(with_workspace<T>(place, [&](T* work, int size) {
      return lapack.call<T>(Routine::gelsd, in.m, in.n, columns, copy.data(), in.m, sides.data(),
                            ld, entry<T>(result.singular_values, i, 1), rcond, &rank, work, size,
                            integer_work.data());
    }));
    result.rank.data<int64_t>()[i] = rank;
    products::copy_matrix(matrix_at<T>(x, in.shape, i), columns_of<const T>(sides.data(), ld), in.n,
                          system.columns);
  });

  result.residuals = sum(square(matmul(in.array, x) - targets), -2);
  if (system.b_axes == 1) {
    result.solution = x.squeeze(-1);
    result.residuals = result.residuals.squeeze(-1);
  }
  return result;
}

}  // namespace nd::linalg
