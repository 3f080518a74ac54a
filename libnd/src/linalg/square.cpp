#include "linalg/square.h"

#include "linalg/tiny.h"

namespace nd::linalg {
namespace {

bool is_unit(Method method) { return method == Method::unit_lower || method == Method::unit_upper; }

bool is_upper(Method method) { return method == Method::upper || method == Method::unit_upper; }

// A triangular matrix is its own factor.
template <class T>
int load_triangle(const Factors<T>& f, const Matrix<const T>& a) {
  const Triangle triangle = is_upper(f.method) ? Triangle::upper : Triangle::lower;
  const bool is_finite = load_columns(f.values, f.ld(), a, f.n, f.n, triangle);
  for (int j = 0; is_unit(f.method) && j < f.n; ++j) f.column(j)[j] = 1;
  if (!is_finite && !small_kernels<T>().all_finite(f.values, std::int64_t{f.n} * f.ld()))
    return input_not_finite;
  for (int j = 0; j < f.n; ++j) {
    if (f.column(j)[j] == 0) return j + 1;
  }
  return fine;
}

template <class T>
int factor_by_lapack(const Lapack& lapack, const Factors<T>& f, const Matrix<const T>& a) {
  const blas::SerialScopeIf serial(effort_of(f.method, f.n).is_serial);
  if (f.method == Method::lu) {
    if (!load_columns(f.values, f.ld(), a, f.n, f.n)) return input_not_finite;
    return lapack.call<T>(Routine::getrf, f.n, f.n, f.values, f.ld(), f.pivots);
  }
  if (!load_columns(f.values, f.ld(), a, f.n, f.n, Triangle::lower)) return input_not_finite;
  const int info = lapack.call<T>(Routine::potrf, 'L', f.n, f.values, f.ld());
  // Kept factors may meet the small kernels later, under another back end.
  for (int j = 1; f.n <= small_order && j < f.n; ++j) {
    for (int i = 0; i < j; ++i) f.column(j)[i] = f.column(i)[j];
  }
  return info;
}

template <class T>
int solve_by_lapack(const Lapack& lapack, const Factors<T>& f, const Matrix<const T>& b,
                    const Matrix<T>& x, int columns) {
  const std::int64_t count = std::int64_t{f.n} * columns;
  const Buffer<T> space(count);
  T* const sides = space.data();
  if (!load_columns(sides, f.n, b, f.n, columns)) return input_not_finite;
  const blas::SerialScopeIf serial(count * f.n <= serial_order * serial_order * serial_order);
  int info = 0;
  if (f.method == Method::lu) {
    info =
        lapack.call<T>(Routine::getrs, 'N', f.n, columns, f.values, f.ld(), f.pivots, sides, f.n);
  } else if (f.method == Method::cholesky) {
    info = lapack.call<T>(Routine::potrs, 'L', f.n, columns, f.values, f.ld(), sides, f.n);
  } else {
    info = lapack.call<T>(Routine::trtrs, is_upper(f.method) ? 'U' : 'L', 'N', 'N', f.n, columns,
                          f.values, f.ld(), sides, f.n);
  }
  if (info != 0 || !small_kernels<T>().all_finite(sides, count)) return solution_not_finite;
  products::copy_matrix(x, columns_of<const T>(sides, f.n), f.n, columns);
  return fine;
}

template <class T>
[[gnu::always_inline]] inline int run_factor(const Lapack* lapack, const Factors<T>& f,
                                             const Matrix<const T>& a) {
  if (f.method != Method::lu && f.method != Method::cholesky) return load_triangle(f, a);
  if (lapack != nullptr) return factor_by_lapack(*lapack, f, a);
  const auto run = [&](const auto& kernels) {
    return (f.method == Method::lu ? kernels.lu : kernels.cholesky)(f, a);
  };
  return f.n <= tiny_order ? run(tiny_kernels<T>(f.n)) : run(small_kernels<T>());
}

template <class T>
[[gnu::always_inline]] inline int run_solve(const Lapack* lapack, const Factors<T>& f,
                                            const Matrix<const T>& b, const Matrix<T>& x,
                                            std::int64_t columns) {
  if (lapack != nullptr) return solve_by_lapack(*lapack, f, b, x, static_cast<int>(columns));
  if (columns == 1 && f.n <= tiny_order) return tiny_kernels<T>(f.n).solve(f, b, x);
  return small_kernels<T>().solve(f, b, x, columns);
}

// Values near the dtype's maximum can overflow on the way to a result that fits. The work is then
// done again on values that are smaller by 2 to this power, which changes none of their digits.
constexpr int headroom = 16;

template <class T>
void shift_all(T* values, std::int64_t count, int shift) {
  const T scale = std::ldexp(T{1}, shift);
  for (std::int64_t i = 0; i < count; ++i) values[i] *= scale;
}

// Counted from 1; else 0. An overflow anywhere in a column of LU factors reaches its pivot.
template <class T>
int first_overflowed_pivot(const Factors<T>& f) {
  const std::int64_t step = f.ld() + 1;
  for (int j = 0; j < f.n; ++j) {
    if (!std::isfinite(f.values[j * step])) return j + 1;
  }
  return 0;
}

template <class T>
[[gnu::cold]] int factor_with_headroom(const Lapack* lapack, const Factors<T>& f,
                                       const Matrix<const T>& a) {
  const std::int64_t count = std::int64_t{f.n} * f.n;
  const Buffer<T> copy(count);
  products::copy_matrix<T>({copy.data(), f.n}, a, f.n, f.n);
  shift_all(copy.data(), count, -headroom);
  f.pivots[f.n] = headroom;
  const int outcome = run_factor<T>(lapack, f, {copy.data(), f.n});
  return outcome != fine ? outcome : first_overflowed_pivot(f);
}

template <class T>
[[gnu::cold]] int solve_with_headroom(const Lapack* lapack, const Factors<T>& f,
                                      const Matrix<const T>& b, const Matrix<T>& x,
                                      std::int64_t columns) {
  const std::int64_t count = f.n * columns;
  const Buffer<T> space(count);
  T* const sides = space.data();
  products::copy_matrix<T>({sides, columns}, b, f.n, columns);
  shift_all(sides, count, -headroom);
  const int outcome = run_solve<T>(lapack, f, {sides, columns}, {sides, columns}, columns);
  if (outcome != fine) return outcome;
  shift_all(sides, count, headroom - f.shift());
  if (!small_kernels<T>().all_finite(sides, count)) return solution_not_finite;
  products::copy_matrix<T>(x, {sides, columns}, f.n, columns);
  return fine;
}

template <class T>
[[gnu::always_inline]] inline int solve_in_range(const Lapack* lapack, const Factors<T>& f,
                                                 const Matrix<const T>& b, const Matrix<T>& x,
                                                 std::int64_t columns) {
  if (f.n == 0 || columns == 0) return fine;
  const int outcome = f.shift() == 0 ? run_solve(lapack, f, b, x, columns) : solution_not_finite;
  return outcome == solution_not_finite ? solve_with_headroom(lapack, f, b, x, columns) : outcome;
}

}  // namespace

template <class T>
int factor(const Place& place, const Lapack* lapack, const Factors<T>& factors,
           const Matrix<const T>& a) {
  const bool is_lu = factors.method == Method::lu;
  if (is_lu) factors.pivots[factors.n] = 0;
  if (factors.n == 0) return fine;
  const int outcome = run_factor(lapack, factors, a);
  if (outcome < 0) place.refuse(not_finite);
  if (is_lu && first_overflowed_pivot(factors) != 0)
    return factor_with_headroom(lapack, factors, a);
  return outcome;
}

template <class T>
int first_lost_pivot(const Factors<T>& factors) {
  constexpr T noise = 2 * std::numeric_limits<T>::epsilon();
  for (int k = 0; k < factors.n; ++k) {
    if (factors.n > small_order) k = next_small_pivot(factors.values, factors.n, k, noise);
    if (k == factors.n) break;
    // A pivot is what is left after subtracting the products l[k, j] u[j, k]. As no |l| exceeds 1,
    // the column of u alone clears nearly every pivot.
    const T* const u = factors.column(k);
    T bound = 0;
#pragma omp simd reduction(+ : bound)
    for (int j = 0; j < k; ++j) bound += noise * std::abs(u[j]);
    if (std::abs(u[k]) > bound) continue;
    bound = 0;
    for (int j = 0; j < k; ++j) bound += noise * std::abs(factors.column(j)[k] * u[j]);
    if (!(std::abs(u[k]) > bound)) return k + 1;
  }
  return 0;
}

template <class T>
void factor_to_solve(const Place& place, const Lapack* lapack, const Factors<T>& factors,
                     const Matrix<const T>& a) {
  int failed = factor(place, lapack, factors, a);
  if (failed == 0 && factors.method == Method::lu) failed = first_lost_pivot(factors);
  if (failed == 0) return;
  if (factors.method == Method::cholesky)
    place.refuse(
        fmt::format("is not positive definite: its leading {0} by {0} block is not", failed));
  place.refuse(
      fmt::format("is singular: pivot {} of {} is zero to within rounding", failed, factors.n));
}

template <class T>
bool invert(const Place& place, const Lapack* lapack, const Factors<T>& f, T* inverse) {
  const std::int64_t count = std::int64_t{f.n} * f.n;
  if (f.n <= small_order) {
    std::fill_n(inverse, count, T{0});
    for (std::int64_t at = 0; at < count; at += f.n + 1) inverse[at] = 1;
    return solve_in_range<T>(lapack, f, {inverse, f.n}, {inverse, f.n}, f.n) == fine;
  }
  const blas::SerialScopeIf serial(f.n <= serial_order);
  const int info = with_workspace<T>(place, [&](T* work, int size) {
    return lapack->call<T>(Routine::getri, f.n, inverse, f.n, f.pivots, work, size);
  });
  if (info != 0 || !small_kernels<T>().all_finite(inverse, count)) return false;
  if (f.shift() != 0) shift_all(inverse, count, -f.shift());
  return true;
}

template <class T>
void substitute(const Place& place, const Lapack* lapack, const Factors<T>& factors,
                const Matrix<const T>& b, const Matrix<T>& x, std::int64_t columns) {
  const int outcome = solve_in_range(lapack, factors, b, x, columns);
  if (outcome == input_not_finite)
    place.refuse(fmt::format("has a right-hand side that {}", not_finite));
  if (outcome != fine) place.refuse(overflows);
}

template int factor(const Place&, const Lapack*, const Factors<float>&, const Matrix<const float>&);
template int factor(const Place&, const Lapack*, const Factors<double>&,
                    const Matrix<const double>&);
template int first_lost_pivot(const Factors<float>&);
template int first_lost_pivot(const Factors<double>&);
template void factor_to_solve(const Place&, const Lapack*, const Factors<float>&,
                              const Matrix<const float>&);
template void factor_to_solve(const Place&, const Lapack*, const Factors<double>&,
                              const Matrix<const double>&);
template bool invert(const Place&, const Lapack*, const Factors<float>&, float*);
template bool invert(const Place&, const Lapack*, const Factors<double>&, double*);
template void substitute(const Place&, const Lapack*, const Factors<float>&,
                         const Matrix<const float>&, const Matrix<float>&, std::int64_t);
template void substitute(const Place&, const Lapack*, const Factors<double>&,
                         const Matrix<const double>&, const Matrix<double>&, std::int64_t);

}  // namespace nd::linalg
