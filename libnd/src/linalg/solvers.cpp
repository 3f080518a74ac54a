// The ops that rest on LU, Cholesky or triangular factors of square matrices.

#include <nd/kernel/arrays.h>

#include "linalg/square.h"

namespace nd::linalg {
namespace {

using std::int64_t;

// The order of the square matrices of `a`, checked.
int order_of(std::string_view op, const NDArray& a) {
  if (a.rank() < 2 || a.shape().back() != a.shape()[a.rank() - 2]) check_square(op, a);
  const int64_t n = a.shape().back();
  if (n > small_order) check_size(op, a, static_cast<double>(n) * static_cast<double>(n));
  return static_cast<int>(n);
}

// Calls `body(place, lapack, factors, a's matrix, index)` with room for the factors of each matrix.
template <class Body>
void for_each_square(std::string_view op, const NDArray& a, Method method, const Body& body) {
  const int n = order_of(op, a);
  const NDArray real = a.as(factored_dtype(a.dtype()));
  const Shape stack = leading_shape(a, 2);
  const Lapack* const lapack = lapack_for(n);
  with_real(real.dtype(), [&]<class T>(T) {
    for_each_matrix(op, stack, effort_of(method, n), lapack, [&](const Place& place, int64_t i) {
      const FactorSpace<T> space(method, n);
      body(place, lapack, space.get(), matrix_at<const T>(real, stack, i), i);
    });
  });
}

// The factors of a stack, kept as arrays of shape [..., n, ld] and [..., n + 1].
struct Kept {
  NDArray values;
  NDArray pivots;
};

template <class T>
Factors<T> factors_at(const NDArray& values, const NDArray& pivots, Method method,
                      const Shape& stack, int64_t index) {
  return {method, static_cast<int>(values.shape()[values.rank() - 2]),
          matrix_at<T>(values, stack, index).data,
          method == Method::lu ? matrix_at<int>(pivots, stack, index, 1).data : nullptr};
}

Kept factor_all(std::string_view op, const NDArray& a, Method method) {
  const int n = order_of(op, a);
  const DType dtype = factored_dtype(a.dtype());
  if (a.dtype() != dtype) return factor_all(op, a.astype(dtype), method);
  const Shape stack = leading_shape(a, 2);
  const Lapack* const lapack = lapack_for(n);
  return with_real(dtype, [&]<class T>(T) {
    Kept kept{NDArray(extended(stack, {n, Factors<T>::ld(n)}), dtype),
              method == Method::lu ? NDArray(extended(stack, {n + 1}), i32) : NDArray()};
    for_each_matrix(op, stack, effort_of(method, n), lapack, [&](const Place& place, int64_t i) {
      factor_to_solve(place, lapack, factors_at<T>(kept.values, kept.pivots, method, stack, i),
                      matrix_at<const T>(a, stack, i));
    });
    return kept;
  });
}

// True if one system of order `n` can be solved straight into `out`, with no further check.
bool is_plain(int64_t n, DType dtype, const NDArray& b, const NDArray* out) {
  return out != nullptr && (b.rank() == 1 || b.rank() == 2) && b.shape()[0] == n &&
         b.size() <= blas::max_size && b.dtype() == dtype && out->dtype() == dtype &&
         out->shape() == b.shape() && out->is_contiguous() && !out->is_read_only();
}

// Solves one plain system by factors that are at hand.
template <class T>
NDArray solve_plain(std::string_view op, const Lapack* lapack, const Factors<T>& factors,
                    const NDArray& b, const NDArray& out) {
  const int64_t columns = b.rank() == 2 ? b.shape()[1] : 1;
  substitute<T>({op}, lapack, factors,
                {static_cast<const T*>(b.raw_data()), b.strides()[0], b.strides().back()},
                {static_cast<T*>(out.raw_data()), columns}, columns);
  kernel::mark_written(out);
  return out;
}

// Solves into a new array, so that `out` is written only once every matrix has succeeded.
// `solve_one(zero, place, index, b's matrix, x's matrix)` solves one system.
template <class Solve>
NDArray solve_stack(std::string_view op, const System& system, int n, DType dtype,
                    const Lapack* lapack, const NDArray& b, Out out, const Solve& solve_one) {
  if (out.array() != nullptr) kernel::check_output(op, *out.array(), system.solution, dtype);
  const NDArray sides = b.as(dtype);
  NDArray x(system.solution, dtype);
  with_real(dtype, [&]<class T>(T zero) {
    for_each_matrix(
        op, system.stack, effort_of(Method::lu, n), lapack, [&](const Place& place, int64_t i) {
          solve_one(zero, place, i, matrix_at<const T>(sides, system.stack, i, system.b_axes),
                    matrix_at<T>(x, system.stack, i, system.b_axes));
        });
  });
  return out.array() != nullptr ? NDArray(*out.array()).assign(x) : x;
}

NDArray solve_kept(std::string_view op, const NDArray& values, const NDArray& pivots, Method method,
                   const NDArray& b, Out out) {
  if (values.rank() < 2) fail("{}: there are no factors yet; call factor first", op);
  const auto n = static_cast<int>(values.shape()[values.rank() - 2]);
  const Lapack* const lapack = lapack_for(n);
  if (values.rank() == 2 && is_plain(n, values.dtype(), b, out.array())) {
    return with_real(values.dtype(), [&]<class T>(T) {
      const Factors<T> factors{method, n, static_cast<T*>(values.raw_data()),
                               static_cast<int*>(pivots.raw_data())};
      return solve_plain(op, lapack, factors, b, *out.array());
    });
  }
  const System system(op, leading_shape(values, 2), n, n, b);
  return solve_stack(
      op, system, n, values.dtype(), lapack, b, out,
      [&]<class T>(T, const Place& place, int64_t i, Matrix<const T> side, Matrix<T> x) {
        substitute(place, lapack, factors_at<T>(values, pivots, method, system.stack, i), side, x,
                   system.columns);
      });
}

NDArray solve_by(std::string_view op, Method method, const NDArray& a, const NDArray& b, Out out) {
  const int n = order_of(op, a);
  const Lapack* const lapack = lapack_for(n);
  if (a.rank() == 2 && a.dtype() == factored_dtype(a.dtype()) &&
      is_plain(n, a.dtype(), b, out.array())) {
    return with_real(a.dtype(), [&]<class T>(T) {
      const FactorSpace<T> space(method, n);
      factor_to_solve({op}, lapack, space.get(), matrix_at<const T>(a, {}, 0));
      return solve_plain(op, lapack, space.get(), b, *out.array());
    });
  }

  const System system(op, leading_shape(a, 2), n, n, b);
  const NDArray real = a.as(factored_dtype(promote(a.dtype(), b.dtype())));
  // A matrix that serves several right-hand sides of a stack is factored once.
  if (b.rank() > 2 && element_count(system.stack) > element_count(leading_shape(a, 2))) {
    const Kept kept = factor_all(op, real, method);
    return solve_kept(op, kept.values, kept.pivots, method, b, out);
  }
  return solve_stack(
      op, system, n, real.dtype(), lapack, b, out,
      [&]<class T>(T, const Place& place, int64_t i, Matrix<const T> side, Matrix<T> x) {
        const FactorSpace<T> space(method, n);
        factor_to_solve(place, lapack, space.get(), matrix_at<const T>(real, system.stack, i));
        substitute(place, lapack, space.get(), side, x, system.columns);
      });
}

// A determinant as `fraction * 2^exponent`, which no product of pivots can overflow.
struct Determinant {
  double fraction = 1;
  int exponent;

  template <class T>
  explicit Determinant(const Factors<T>& factors) : exponent(factors.n * factors.shift()) {
    for (int j = 0; j < factors.n; ++j) {
      const double pivot =
          factors.pivots[j] == j + 1 ? factors.column(j)[j] : -factors.column(j)[j];
      fraction = tamed(fraction * tamed(pivot));
    }
    if (fraction == 0) fraction = 0;  // not -0
  }

  // Moves the exponent of `x` out of it, if its product with another could leave double's range.
  double tamed(double x) {
    if (std::abs(x) > 0x1p-500 && std::abs(x) < 0x1p500) return x;
    int moved = 0;
    x = std::frexp(x, &moved);
    exponent += moved;
    return x;
  }
};

NDArray new_scalars(std::string_view op, const NDArray& a) {
  order_of(op, a);
  return NDArray(leading_shape(a, 2), factored_dtype(a.dtype()));
}

}  // namespace

NDArray solve(const NDArray& a, const NDArray& b, Out out) {
  return solve_by("solve", Method::lu, a, b, out);
}

NDArray solve_triangular(const NDArray& a, const NDArray& b, Triangle triangle,
                         TriangularOptions options, Out out) {
  const Method lower = options.unit_diagonal ? Method::unit_lower : Method::lower;
  const Method upper = options.unit_diagonal ? Method::unit_upper : Method::upper;
  return solve_by("solve_triangular", triangle == Triangle::lower ? lower : upper, a, b, out);
}

void LuSolver::factor(const NDArray& a) {
  Kept kept = factor_all("LuSolver", a, Method::lu);
  factors_ = std::move(kept.values);
  pivots_ = std::move(kept.pivots);
}

NDArray LuSolver::solve(const NDArray& b, Out out) const {
  return solve_kept("LuSolver", factors_, pivots_, Method::lu, b, out);
}

void CholeskySolver::factor(const NDArray& a) {
  factor_ = factor_all("CholeskySolver", a, Method::cholesky).values;
}

NDArray CholeskySolver::solve(const NDArray& b, Out out) const {
  return solve_kept("CholeskySolver", factor_, {}, Method::cholesky, b, out);
}

NDArray cholesky(const NDArray& a) {
  // LAPACK's factor is dense, with zeros above its diagonal, and so is the result as it stands.
  if (const int n = order_of("cholesky", a); n > small_order) {
    if (a.rank() > 2 || a.dtype() != factored_dtype(a.dtype()))
      return factor_all("cholesky", a, Method::cholesky).values.swap_axes(-1, -2);
    NDArray lower(a.shape(), a.dtype(), Order::f);
    with_real(a.dtype(), [&]<class T>(T) {
      factor_to_solve<T>({"cholesky"}, lapack_for(n),
                         {Method::cholesky, n, entry<T>(lower, 0), nullptr},
                         matrix_at<const T>(a, {}, 0));
    });
    return lower;
  }

  const NDArray lower(a.shape(), factored_dtype(a.dtype()));
  for_each_square("cholesky", a, Method::cholesky,
                  [&]<class T>(const Place& place, const Lapack* lapack, const Factors<T>& f,
                               Matrix<const T> matrix, int64_t index) {
                    factor_to_solve(place, lapack, f, matrix);
                    T* next = entry<T>(lower, index);
                    for (int i = 0; i < f.n; ++i) {
                      for (int j = 0; j < f.n; ++j) *next++ = j <= i ? f.column(i)[j] : 0;
                    }
                  });
  return lower;
}

NDArray inverse_for(std::string_view op, const NDArray& a, bool marks_singular) {
  const int64_t n = order_of(op, a);
  const NDArray inverse(a.shape(), factored_dtype(a.dtype()));
  // LAPACK factors and inverts inside the result, which is then column-major.
  const bool is_in_place = n > small_order;
  const auto invert_one = [&]<class T>(const Place& place, const Lapack* lapack, Factors<T> f,
                                       Matrix<const T> matrix, int64_t i) {
    T* const x = entry<T>(inverse, i);
    if (is_in_place) f.values = x;
    if (!marks_singular) {
      factor_to_solve(place, lapack, f, matrix);
      if (!invert(place, lapack, f, x)) place.refuse(overflows);
    } else if (factor(place, lapack, f, matrix) != 0 || first_lost_pivot(f) != 0 ||
               !invert(place, lapack, f, x)) {
      std::fill_n(x, n * n, std::numeric_limits<T>::infinity());
    }
  };
  for_each_square(op, a, Method::lu, invert_one);
  return is_in_place ? inverse.swap_axes(-1, -2) : inverse;
}

NDArray inv(const NDArray& a) { return inverse_for("inv", a); }

NDArray det(const NDArray& a) {
  const NDArray result = new_scalars("det", a);
  for_each_square("det", a, Method::lu,
                  [&]<class T>(const Place& place, const Lapack* lapack, const Factors<T>& f,
                               Matrix<const T> matrix, int64_t i) {
                    factor(place, lapack, f, matrix);
                    const Determinant d(f);
                    result.data<T>()[i] = static_cast<T>(std::ldexp(d.fraction, d.exponent));
                  });
  return result;
}

SignedLogDet slogdet(const NDArray& a) {
  SignedLogDet result{new_scalars("slogdet", a), new_scalars("slogdet", a)};
  for_each_square("slogdet", a, Method::lu,
                  [&]<class T>(const Place& place, const Lapack* lapack, const Factors<T>& f,
                               Matrix<const T> matrix, int64_t i) {
                    factor(place, lapack, f, matrix);
                    const Determinant d(f);
                    result.sign.data<T>()[i] = static_cast<T>((d.fraction > 0) - (d.fraction < 0));
                    result.logabsdet.data<T>()[i] = static_cast<T>(
                        (std::log2(std::abs(d.fraction)) + d.exponent) * std::log(2.0));
                  });
  return result;
}

}  // namespace nd::linalg
