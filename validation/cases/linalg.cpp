// Factorisations and solvers, judged by residuals and orthogonality, or on matrices built from
// known factors.

#include <nd/linalg.h>

#include <algorithm>
#include <cmath>

#include "validation/reference/matrices.h"
#include "validation/table.h"

namespace nd::validation {
namespace {

using std::int64_t;

Shape any_stack(Trial& trial) {
  Shape stack;
  for (int64_t axes = trial.is_large() ? trial.integer(0, 1) : trial.integer(-1, 2); axes > 0;
       --axes)
    stack.push_back(trial.extent(3, 2));
  return stack;
}

// Either side of the order at which LAPACK takes over from the small kernels.
int64_t any_side(Trial& trial) { return trial.extent(trial.integer(0, 7) == 0 ? 36 : 9, 64); }

Shape any_matrices(Trial& trial) {
  return stacked(any_stack(trial), {any_side(trial), any_side(trial)});
}

Shape any_squares(Trial& trial) {
  const int64_t n = any_side(trial);
  return stacked(any_stack(trial), {n, n});
}

// A backward-stable factorisation errs by a few units for each row, at the size of its entries.
Tolerance stable(const Tensor& a, Real size = 1) {
  return {.ulp = 8.0 * static_cast<double>(a.dim(-1) + a.dim(-2) + 2), .scale = size};
}

void expect_orthonormal_columns(Trial& trial, const Tensor& q, std::string_view what) {
  trial.expect(matrix_product(transposed(q), q), identities(stack_of(q), q.dim(-1)), stable(q),
               what);
}

// The first `count` columns.
Tensor columns(const Tensor& x, int64_t count) {
  return tabulate(stacked(stack_of(x), {x.dim(-2), count}),
                  [&](const Position& p) { return x.at(p); });
}

// The rows of a stack of vectors, each reduced to one number.
Tensor for_rows(const Tensor& x, Real (*reduce)(Lane)) {
  Tensor result(stack_of(x, 1));
  for (int64_t i = 0; i < result.size(); ++i)
    result[i] = reduce(Lane(x.values).subspan(i * x.dim(-1), x.dim(-1)));
  return result;
}

// Householder reflections: orthogonal, symmetric, and of determinant -1.
Tensor reflections(Trial& trial, const Shape& stack, int64_t n) {
  Tensor v = trial.draw(stacked(stack, {n, 1}), {-1, 1});
  for (Real& value : v.values) value += value < 0 ? -0.1 : 0.1;
  const Tensor squares = matrix_product(transposed(v), v);
  Tensor result = identities(stack, n);
  const Tensor outer = matrix_product(v, transposed(v));
  for (int64_t i = 0; i < result.size(); ++i) result[i] -= 2 * outer[i] / squares[i / (n * n)];
  return result;
}

// Matrices u diag(s) v' with known singular values, `rank` of them from 1 to 2 and the rest 0.
struct Built {
  Tensor s;
  Tensor matrix;
  Tensor pseudo_inverse;

  Built(Trial& trial, const Shape& shape, int64_t rank, bool is_symmetric = false) {
    const Shape stack(std::span(shape.data(), shape.size() - 2));
    const Tensor u = columns(reflections(trial, stack, shape[shape.rank() - 2]), rank);
    const Tensor v = is_symmetric ? u : columns(reflections(trial, stack, shape.back()), rank);
    s = trial.draw(stacked(stack, {rank}), {1, 2});
    matrix = matrix_product(scaled_columns(u, s), transposed(v));
    pseudo_inverse = matrix_product(scaled_columns(v, transform(s, [](Real x) { return 1 / x; })),
                                    transposed(u));
  }
};

Built invertible(Trial& trial, bool is_symmetric = false) {
  const Shape shape = any_squares(trial);
  return {trial, shape, shape.back(), is_symmetric};
}

Built of_any_rank(Trial& trial) {
  const Shape shape = any_matrices(trial);
  const int64_t most = std::min(shape.back(), shape[shape.rank() - 2]);
  return {trial, shape, trial.coin() ? most : trial.integer(0, most)};
}

// Rounding a built matrix lifts its zero singular values to about epsilon.
constexpr linalg::RankOptions clear_gap{.rtol = 1e-3};

// `x` with NaN in the half that an op must ignore.
Tensor with_unused_half(const Tensor& x, bool uses_lower) {
  const Tensor used = triangle_of(Tensor(x.shape, 1), uses_lower);
  return tabulate(x.shape, [&](const Position& p) { return used.at(p) != 0 ? x.at(p) : NAN; });
}

void check_svd(Trial& trial) {
  const NDArray a = trial.input(any_matrices(trial), {-1, 1});
  const bool is_full = trial.coin();
  const auto got = trial.call([&] { return linalg::svd(a, {.full_matrices = is_full}); });
  const Tensor x = read(a), u = read(got.u), s = read(got.s), v = transposed(read(got.vt));
  const int64_t k = std::min(x.dim(-1), x.dim(-2));
  trial.require(u.dim(-1) == (is_full ? x.dim(-2) : k) && v.dim(-1) == (is_full ? x.dim(-1) : k),
                "the factors are thin or full, as asked");
  const Tensor is_ordered = for_rows(s, [](Lane row) -> Real {
    return std::is_sorted(row.rbegin(), row.rend()) && (row.empty() || row.back() >= 0);
  });
  trial.expect(is_ordered, Tensor(is_ordered.shape, 1), {}, "s descends to 0 or more");
  const Tolerance tolerance = stable(x, largest_entry(s));
  trial.expect(matrix_product(scaled_columns(columns(u, k), s), transposed(columns(v, k))), x,
               tolerance, "u s vt");
  expect_orthonormal_columns(trial, u, "u' u");
  expect_orthonormal_columns(trial, v, "v' v");
  trial.expect(linalg::svdvals(a), s, tolerance, "svdvals");
}

void check_qr(Trial& trial) {
  const NDArray a = trial.input(any_matrices(trial), {-1, 1});
  const bool is_full = trial.coin();
  const auto got = trial.call([&] { return linalg::qr(a, {.full_matrices = is_full}); });
  const Tensor x = read(a), q = read(got.q), r = read(got.r);
  trial.require(q.dim(-1) == (is_full ? x.dim(-2) : std::min(x.dim(-1), x.dim(-2))),
                "q is thin or full, as asked");
  trial.expect(matrix_product(q, r), x, stable(x, largest_entry(r)), "q r");
  trial.expect(r, triangle_of(r, false), {}, "r is upper triangular");
  expect_orthonormal_columns(trial, q, "q' q");
}

void check_lu(Trial& trial) {
  const NDArray a = trial.input(any_matrices(trial), {-1, 1});
  const auto got = trial.call([&] { return linalg::lu(a); });
  const Tensor x = read(a), p = read(got.p), l = read(got.l), u = read(got.u);
  trial.expect(matrix_product(p, matrix_product(l, u)), x, stable(x, largest_entry(u)), "p l u");
  trial.expect(matrix_product(transposed(p), p), identities(stack_of(p), p.dim(-1)), {}, "p' p");
  trial.expect(triangle_of(l, false), columns(identities(stack_of(l), l.dim(-2)), l.dim(-1)), {},
               "l is unit lower triangular");
  trial.expect(u, triangle_of(u, false), {}, "u is upper triangular");
}

void check_cholesky(Trial& trial) {
  const Tensor x = invertible(trial, true).matrix;
  const NDArray a = trial.input_of(with_unused_half(x, true));
  const Tensor l = read(trial.call([&] { return linalg::cholesky(a); }));
  trial.expect(matrix_product(l, transposed(l)), x, stable(x), "l l'");
  trial.expect(l, triangle_of(l, true), {}, "l is lower triangular");
}

void check_eigh(Trial& trial) {
  Built built = invertible(trial, true);
  const NDArray a = trial.input_of(with_unused_half(built.matrix, true));
  const auto got = trial.call([&] { return linalg::eigh(a); });
  const int64_t n = a.dim(-1);
  for (int64_t at = 0; at < built.s.size(); at += n) std::sort(&built.s[at], &built.s[at] + n);
  const Tolerance tolerance = stable(built.matrix, 2);
  const Tensor v = read(got.vectors);
  trial.expect(got.values, built.s, tolerance, "values");
  trial.expect(linalg::eigvalsh(a), built.s, tolerance, "eigvalsh");
  trial.expect(matrix_product(built.matrix, v), scaled_columns(v, built.s), tolerance, "a v");
  expect_orthonormal_columns(trial, v, "v' v");
}

Tensor traces(const Tensor& x, int64_t offset = 0) {
  Tensor result(stack_of(x));
  const int64_t m = x.dim(-2), n = x.dim(-1);
  for (int64_t at = 0; at < x.size(); ++at) {
    if (at % n - at / n % m == offset) result[at / (m * n)] += x[at];
  }
  return result;
}

Real total(Lane lane) {
  Real sum = 0;
  for (const Real value : lane) sum += value;
  return sum;
}

void check_eig(Trial& trial) {
  const NDArray a = trial.input(any_squares(trial), {-1, 1});
  const auto got = trial.call([&] { return linalg::eig(a); });
  const Tensor x = read(a), re = read(got.values.real), im = read(got.values.imag);
  const Tensor p = read(got.vectors.real), q = read(got.vectors.imag);
  const auto combined = [](Tensor first, Real sign, const Tensor& second) {
    for (int64_t i = 0; i < first.size(); ++i) first[i] += sign * second[i];
    return first;
  };
  const Tolerance tolerance = stable(x, static_cast<Real>(x.dim(-1)));
  trial.expect(matrix_product(x, p), combined(scaled_columns(p, re), -1, scaled_columns(q, im)),
               tolerance, "real part of a v");
  trial.expect(matrix_product(x, q), combined(scaled_columns(p, im), 1, scaled_columns(q, re)),
               tolerance, "imaginary part of a v");
  const auto squares = [](const Tensor& t) {
    return transform(t, [](Real value) { return value * value; });
  };
  trial.expect(for_rows(transposed(combined(squares(p), 1, squares(q))), total),
               Tensor(re.shape, 1), stable(x), "lengths");
  // Eigenvalues may be ill-conditioned, and come in any order; their sum is neither.
  trial.expect(for_rows(read(linalg::eigvals(a).real), total), traces(x), tolerance,
               "sum of eigvals");
}

// A right-hand side for `a`: a vector, a matrix, or a stack that broadcasts with that of `a`.
NDArray any_sides(Trial& trial, const Tensor& a) {
  const int64_t m = a.dim(-2);
  const int64_t kind = trial.integer(0, 3);
  if (kind == 0) return trial.input({m}, {-1, 1});
  Shape stack = kind == 1 ? Shape{} : stack_of(a);
  if (kind == 3) stack.insert(0, 2);
  return trial.input(stacked(stack, {m, trial.extent(18, 20)}), {-1, 1});
}

// `matrix` times a right-hand side, which may be a vector.
Tensor applied(const Tensor& matrix, Tensor sides, bool is_vector) {
  if (is_vector) sides.shape.push_back(1);
  Tensor result = matrix_product(matrix, sides);
  if (is_vector) result.shape.erase(result.rank() - 1);
  return result;
}

template <class Solve>
void compare_solution(Trial& trial, const Built& built, const Solve& solve) {
  const NDArray b = any_sides(trial, built.matrix);
  const Tensor wanted = applied(built.pseudo_inverse, read(b), b.rank() == 1);
  trial.expect(trial.call([&] { return solve(b, Out{}); }), wanted, stable(built.matrix, 2));
  const NDArray out = trial.output_over(b, wanted.shape);
  solve(b, out);
  trial.expect(out, wanted, stable(built.matrix, 2), "given output");
}

void check_solve(Trial& trial) {
  const Built built = invertible(trial);
  const NDArray a = trial.input_of(built.matrix);
  compare_solution(trial, built,
                   [&](const NDArray& b, Out out) { return linalg::solve(a, b, out); });
}

template <class Solver, bool is_symmetric>
void check_solver(Trial& trial) {
  const Built built = invertible(trial, is_symmetric);
  const Solver solver(
      trial.input_of(is_symmetric ? with_unused_half(built.matrix, true) : built.matrix));
  compare_solution(trial, built, [&](const NDArray& b, Out out) { return solver.solve(b, out); });
}

void check_solve_triangular(Trial& trial) {
  const bool is_lower = trial.coin(), is_unit = trial.coin();
  Tensor x = triangle_of(trial.draw(any_squares(trial), {-0.125, 0.125}), is_lower);
  Tensor given = with_unused_half(x, is_lower);
  const Tensor diagonal = identities(stack_of(x), x.dim(-1));
  for (int64_t i = 0; i < x.size(); ++i) {
    if (diagonal[i] == 0) continue;
    x[i] = is_unit ? 1 : round_to(x[i] + 1.5, f32);
    given[i] = is_unit ? NAN : x[i];
  }
  const NDArray a = trial.input_of(given);
  const NDArray b = any_sides(trial, x);
  const auto triangle = is_lower ? linalg::Triangle::lower : linalg::Triangle::upper;
  const NDArray got = trial.call(
      [&] { return linalg::solve_triangular(a, b, triangle, {.unit_diagonal = is_unit}); });
  trial.expect(applied(x, read(got), b.rank() == 1), applied(diagonal, read(b), b.rank() == 1),
               stable(x), "a x");
}

void check_lstsq(Trial& trial) {
  const Built built = of_any_rank(trial);
  const NDArray a = trial.input_of(built.matrix);
  const NDArray b = any_sides(trial, built.matrix);
  const bool is_vector = b.rank() == 1;
  const auto got = trial.call([&] { return linalg::lstsq(a, b, clear_gap); });
  const Tensor sides = read(b), wanted = applied(built.pseudo_inverse, sides, is_vector);
  const Tolerance tolerance = stable(built.matrix, static_cast<Real>(a.dim(-2)));
  trial.expect(got.solution, wanted, tolerance, "solution");
  trial.expect(got.rank,
               Tensor(stack_of(wanted, is_vector ? 1 : 2), static_cast<Real>(built.s.dim(-1))), {},
               "rank");
  const Tensor fitted = applied(built.matrix, wanted, is_vector);
  const Tensor squares = tabulate(
      fitted.shape, [&](const Position& p) { return std::pow(fitted.at(p) - sides.at(p), 2); });
  trial.expect(got.residuals, for_rows(is_vector ? squares : transposed(squares), total), tolerance,
               "residuals");
}

void check_inv(Trial& trial) {
  const Built built = invertible(trial);
  const NDArray a = trial.input_of(built.matrix);
  trial.expect(trial.call([&] { return linalg::inv(a); }), built.pseudo_inverse,
               stable(built.matrix));
}

void check_pinv(Trial& trial) {
  const Built built = of_any_rank(trial);
  const NDArray a = trial.input_of(built.matrix);
  trial.expect(trial.call([&] { return linalg::pinv(a, clear_gap); }), built.pseudo_inverse,
               stable(built.matrix));
  trial.expect(linalg::matrix_rank(a, clear_gap),
               Tensor(stack_of(built.matrix), static_cast<Real>(built.s.dim(-1))), {},
               "matrix_rank");
}

void check_det(Trial& trial) {
  Built built = invertible(trial);
  // The two reflections cancel each other's sign. Negating a column brings one back.
  const Real sign = built.s.dim(-1) > 0 && trial.coin() ? -1 : 1;
  for (int64_t at = 0; at < built.matrix.size(); at += built.matrix.dim(-1))
    built.matrix[at] *= sign;
  const NDArray a = trial.input_of(built.matrix);
  const Tensor logs = for_rows(transform(built.s, [](Real x) { return std::log(x); }), total);
  trial.expect(trial.call([&] { return linalg::det(a); }),
               transform(logs, [&](Real x) { return sign * std::exp(x); }),
               stable(built.matrix, 0));
  const auto got = linalg::slogdet(a);
  trial.expect(got.sign, Tensor(logs.shape, sign), {}, "sign");
  trial.expect(got.logabsdet, logs, stable(built.matrix), "logabsdet");
}

Real largest(Lane lane) { return lane.empty() ? 0 : *std::max_element(lane.begin(), lane.end()); }

Tensor norms(const Tensor& x, const Tensor& s, linalg::Norm norm) {
  using enum linalg::Norm;
  if (norm == one || norm == infinity)
    return for_rows(for_rows(norm == one ? transposed(x) : x, sum_of_magnitudes), largest);
  if (norm != frobenius) return for_rows(s, norm == two ? largest : total);
  const Tensor squares = for_rows(transform(s, [](Real value) { return value * value; }), total);
  return transform(squares, [](Real value) { return std::sqrt(value); });
}

linalg::Norm any_norm(Trial& trial) {
  const int64_t norm = trial.integer(0, 4);
  trial.note("norm", static_cast<double>(norm));
  return static_cast<linalg::Norm>(norm);
}

void check_matrix_norm(Trial& trial) {
  const Built built = of_any_rank(trial);
  const NDArray a = trial.input_of(built.matrix);
  const linalg::Norm norm = any_norm(trial);
  trial.expect(trial.call([&] { return linalg::matrix_norm(a, norm); }),
               norms(built.matrix, built.s, norm), stable(built.matrix));
}

void check_cond(Trial& trial) {
  const Built built = invertible(trial);
  const NDArray a = trial.input_of(built.matrix);
  const linalg::Norm norm = any_norm(trial);
  Tensor wanted = norms(built.matrix, built.s, norm);
  const Tensor inverse =
      norms(built.pseudo_inverse, transform(built.s, [](Real x) { return 1 / x; }), norm);
  for (int64_t i = 0; i < wanted.size(); ++i) wanted[i] *= inverse[i];
  trial.expect(trial.call([&] { return linalg::cond(a, norm); }), wanted, stable(built.matrix));
}

void check_matrix_power(Trial& trial) {
  const Built built = invertible(trial);
  const NDArray a = trial.input_of(built.matrix);
  const int64_t exponent = trial.integer(-3, 6);
  Tensor wanted = identities(stack_of(built.matrix), a.dim(-1));
  for (int64_t i = 0; i < std::abs(exponent); ++i)
    wanted = matrix_product(wanted, exponent < 0 ? built.pseudo_inverse : built.matrix);
  trial.expect(trial.call([&] { return linalg::matrix_power(a, exponent); }), wanted,
               stable(wanted, std::exp2(static_cast<Real>(std::abs(exponent)))));
}

void check_trace(Trial& trial) {
  const NDArray a = trial.input(any_matrices(trial));
  const int64_t offset = trial.integer(-3, 3);
  trial.expect(trial.call([&] { return linalg::trace(a, offset); }), traces(read(a), offset),
               {.ulp = 4, .scale = static_cast<Real>(a.dim(-1))});
}

const Family family("linalg", [](Table& table) {
  const auto add = [&](const char* name, void (*run)(Trial&), const char* covers = "") {
    table.add(Case{.name = name,
                   .run = run,
                   .takes_empty = run != check_cond,
                   .effort = 0.5,
                   .covers = covers});
  };
  add("svd", check_svd, "svdvals");
  add("qr", check_qr);
  add("lu", check_lu);
  add("cholesky", check_cholesky);
  add("eigh", check_eigh, "eigvalsh");
  add("eig", check_eig, "eigvals");
  add("solve", check_solve);
  add("LuSolver", check_solver<linalg::LuSolver, false>);
  add("CholeskySolver", check_solver<linalg::CholeskySolver, true>);
  add("solve_triangular", check_solve_triangular);
  add("lstsq", check_lstsq);
  add("inv", check_inv);
  add("pinv", check_pinv, "matrix_rank");
  add("det", check_det, "slogdet");
  add("matrix_norm", check_matrix_norm);
  add("cond", check_cond);
  add("matrix_power", check_matrix_power);
  add("trace", check_trace);
});

}  // namespace
}  // namespace nd::validation
