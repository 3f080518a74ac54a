#include <nd/blas.h>
#include <nd/linalg.h>
#include <nd/ops/arithmetic.h>
#include <nd/ops/create.h>
#include <nd/ops/products.h>
#include <nd/ops/reduce.h>
#include <nd/random.h>
#include <nd/runtime/memory.h>

#include <bit>
#include <functional>

#include "support/expect.h"

namespace nd::linalg {
namespace {

using test::holds;
using test::matches;
using test::refuses;

using Op = std::function<void(const NDArray&)>;

template <class Function>
Op op(Function function) {
  return [function](const NDArray& a) { static_cast<void>(function(a)); };
}

// Every op that factors a square matrix.
std::vector<std::pair<std::string, Op>> factorisations() {
  const auto sides = [](const NDArray& a) { return a(all, -1); };
  return {{"svd", op([](auto& a) { return svd(a); })},
          {"svdvals", op(svdvals)},
          {"qr", op([](auto& a) { return qr(a); })},
          {"lu", op(lu)},
          {"cholesky", op(cholesky)},
          {"eigh", op(eigh)},
          {"eig", op(eig)},
          {"inv", op(inv)},
          {"det", op(det)},
          {"slogdet", op(slogdet)},
          {"pinv", op([](auto& a) { return pinv(a); })},
          {"matrix_rank", op([](auto& a) { return matrix_rank(a); })},
          {"cond", op([](auto& a) { return cond(a, Norm::one); })},
          {"lstsq", op([=](auto& a) { return lstsq(a, sides(a)); })},
          {"solve", op([=](auto& a) { return solve(a, sides(a)); })},
          {"solve_triangular",
           op([=](auto& a) { return solve_triangular(a, sides(a), Triangle::lower); })},
          {"LuSolver", op([](auto& a) { return LuSolver(a); })}};
}

// `auto` has its own kernels for small matrices; a named back end gets them all.
class Factorisations : public testing::TestWithParam<const char*> {
  blas::Scope scope_{GetParam()};
};

INSTANTIATE_TEST_SUITE_P(Linalg, Factorisations, testing::Values("auto", "openblas"),
                         [](const auto& test) { return test.param; });

TEST_P(Factorisations, NonFiniteInputIsRefusedBeforeLapackCanHang) {
  for (const double bad : {INFINITY, NAN}) {
    for (const int n : {3, 40}) {
      NDArray a = ones({n, n}, f64);
      a.set({0, 0}, bad);
      for (const auto& [name, run] : factorisations()) {
        const Op& call = run;
        EXPECT_TRUE(refuses<LinalgError>([&] { call(a); }, name + ": the matrix is not finite"));
      }
    }
    for (const NDArray& b : {full({2}, bad), full({2, 3}, bad)}) {
      EXPECT_TRUE(refuses<LinalgError>([&] { return solve(eye(2), b); }, "right-hand side"));
      EXPECT_TRUE(refuses<LinalgError>([&] { return lstsq(eye(2), b); }, "right-hand side"));
    }
  }
}

TEST_P(Factorisations, OversizedInputIsRefusedBeforeAnythingIsAllocated) {
  const NDArray huge = scalar(1).broadcast_to({50'000, 50'000});
  for (const auto& [name, run] : factorisations()) {
    const Op& call = run;
    EXPECT_TRUE(refuses<LinalgError>([&] { call(huge); }, "too large")) << name;
  }
  // These fit, but LAPACK's count of their workspace does not.
  EXPECT_TRUE(refuses<LinalgError>([&] { return svd(huge(range(0, 27000), range(0, 27000))); },
                                   "too large"));
  EXPECT_TRUE(refuses<LinalgError>([&] { return eigh(huge(range(0, 32767), range(0, 32767))); },
                                   "too large"));
}

TEST_P(Factorisations, SingularMatricesAreNamed) {
  for (const DType dtype : {f32, f64}) {
    for (const NDArray& a : {zeros({3, 3}, dtype), full({3, 3}, 49, dtype),
                             arange(1, 10).reshape({3, 3}).astype(dtype),
                             arange(1, 10).reshape({3, 3}).astype(dtype) / 10}) {
      EXPECT_TRUE(refuses<LinalgError>([&] { return inv(a); }, "inv: the matrix is singular"));
      EXPECT_TRUE(refuses<LinalgError>([&] { return solve(a, ones({3}, dtype)); }, "is singular"));
      EXPECT_TRUE(holds(cond(a, Norm::one), {INFINITY}));
      EXPECT_TRUE(holds(det(a), {0}, 1e-5));
    }
  }
  EXPECT_TRUE(refuses<LinalgError>(
      [] {
        return solve_triangular(zeros({2, 2}), ones({2}), Triangle::upper);
      },
      "pivot 1"));
  const auto [sign, logarithm] = slogdet(ones({2, 2}));
  EXPECT_TRUE(holds(sign, {0}) && holds(logarithm, {-INFINITY}));
}

TEST_P(Factorisations, BadScalingIsNotSingularity) {
  const NDArray a = array({{1e-200, 2e-200}, {3.0, 1.0}});
  EXPECT_TRUE(holds(solve(a, array({5e-200, 5.0})), {1, 2}, 1e-14));
  EXPECT_TRUE(holds(det(diag(array({1e200, 1e200, 1e-200, 1e-200}))), {1}, 1e-14));
  EXPECT_TRUE(holds(slogdet(eye(40) * 1e10).logabsdet, {400 * std::log(10.0)}, 1e-3));
}

TEST_P(Factorisations, EntriesNearTheMaximumAreNotSingularity) {
  for (const auto& [dtype, top, tolerance] :
       {std::tuple{f32, 0x1p127, 1e-4}, {f64, 0x1p1023, 1e-12}}) {
    for (const int n : {2, 8, 64}) {
      // Hadamard's matrix is orthogonal but for its scale, and its last pivot is n times its first.
      NDArray signs = empty({n, n}, dtype);
      for (int i = 0; i < n * n; ++i)
        signs.set({i / n, i % n}, std::popcount(0U + (i / n & i % n)) % 2 == 0 ? 1 : -1);
      const NDArray a = signs * top;
      const NDArray b = full({n}, top, dtype);
      const NDArray x = eye(n, dtype)(0);
      EXPECT_TRUE(matches(solve(a, b), x, tolerance)) << n;
      EXPECT_TRUE(matches(LuSolver(a).solve(a), eye(n, dtype), tolerance)) << n;
      EXPECT_TRUE(matches(inv(a) * top, signs / n, tolerance)) << n;
      const double logarithm = n * (std::log(top) + std::log(n) / 2);
      EXPECT_TRUE(holds(slogdet(a).logabsdet / logarithm, {1}, tolerance)) << n;
      // Here the factors fit, and only the substitution overflows.
      EXPECT_TRUE(matches(solve(signs, a(1)) / top, eye(n, dtype)(1), tolerance)) << n;
      EXPECT_TRUE(refuses<LinalgError>([&] { return solve(signs / 4, b); }, "overflows")) << n;
    }
  }
}

TEST_P(Factorisations, RankConditionAndPseudoInverseHoldAtAnyScale) {
  for (const auto& [dtype, top, bottom] :
       {std::tuple{f32, 0x1.8p127, 0x1p-140}, {f64, 0x1.8p1023, 0x1p-1060}}) {
    const NDArray scales = array({top, 1.0, bottom}).astype(dtype).reshape({3, 1, 1});
    const NDArray a = array({{1, 1}, {-1, 1}}) * scales;
    EXPECT_TRUE(holds(matrix_rank(a), {2, 2, 2}));
    EXPECT_TRUE(holds(matmul(pinv(a(0)), a(0)), {1, 0, 0, 1}, 1e-5));
    EXPECT_TRUE(holds(cond(a), {1, 1, 1}, 1e-5));
    EXPECT_TRUE(holds(cond(a, Norm::one), {2, 2, 2}, 1e-5));
    EXPECT_TRUE(holds(cond(a, Norm::nuclear), {4, 4, 4}, 1e-5));
    for (const int n : {2, 40}) {
      NDArray steep = eye(n, dtype);
      steep.set({1, 1}, bottom);
      EXPECT_TRUE(holds(cond(steep, Norm::one), {INFINITY}));
    }
  }
}

TEST_P(Factorisations, AFailureLeavesTheOutputAndTheKeptFactorsAlone) {
  const NDArray stack = eye(2).broadcast_to({3, 2, 2}).dup();
  stack(2).assign(1);
  const NDArray out = full({3, 2}, 7);
  EXPECT_TRUE(refuses<LinalgError>([&] { return solve(stack, ones({2}), out); },
                                   "matrix 2 of the stack is singular"));
  EXPECT_TRUE(refuses<LinalgError>([&] { return solve(eye(2) * 1e-30, full({2}, 1e30), out(0)); },
                                   "overflows"));
  EXPECT_TRUE(matches(out, full({3, 2}, 7)));

  CholeskySolver solver(eye(2) * 4);
  EXPECT_TRUE(refuses<LinalgError>(
      [&] {
        solver.factor(array({{1.0, 2.0}, {2.0, 1.0}}));
      },
      "not positive definite: its leading 2 by 2 block"));
  EXPECT_TRUE(holds(solver.solve(ones({2})), {0.25, 0.25}));
}

TEST_P(Factorisations, SolversPivotOnRandomMatrices) {
  Random rng(3);
  for (int n = 1; n <= 34; ++n) {
    const NDArray a = rng.normal({n, n}, f64);
    const NDArray x = rng.normal({n, n % 3 + 1}, f64);
    EXPECT_TRUE(matches(solve(a, matmul(a, x)), x, 1e-9)) << n;
  }
}

// These are copied and unpacked in strips, the largest on several threads.
TEST_P(Factorisations, LargeMatricesAreWholeInEveryStrip) {
  Random rng(4);
  for (const auto& [m, n] : {std::pair{70, 70}, {290, 261}, {261, 290}, {3, 2000}, {300, 17}}) {
    const NDArray a = rng.normal({m, n}, f64);
    const auto [p, l, u] = lu(a);
    EXPECT_TRUE(matches(matmul(p, matmul(l, u)), a, 1e-10)) << m << " by " << n;
  }
  for (const int n : {33, 70, 130, 290}) {
    const NDArray x = rng.normal({n, n}, f64);
    NDArray a = matmul(x, x.t()) / n + eye(n, f64);
    EXPECT_TRUE(matches(matmul(x, inv(x)), eye(n, f64), 1e-9)) << n;
    const NDArray l = cholesky(a);
    EXPECT_TRUE(matches(matmul(l, l.t()), a, 1e-12)) << n;
    a.set({n - 2, n - 1}, NAN);
    EXPECT_TRUE(matches(cholesky(a), l)) << n;
    EXPECT_TRUE(refuses<LinalgError>([&] { return inv(a); }, "not finite")) << n;
    EXPECT_TRUE(refuses<LinalgError>([&] { return cholesky(a.t()); }, "not finite")) << n;
  }
  NDArray nearly = eye(40, f64);
  nearly(range(20, 23), range(20, 23)).assign(arange(1, 10).reshape({3, 3}).astype(f64) / 10);
  EXPECT_TRUE(refuses<LinalgError>([&] { return inv(nearly); }, "pivot 23 of 40"));
  EXPECT_TRUE(refuses<LinalgError>([] { return inv(eye(40, f64) * 1e-310); }, "is singular"));
}

TEST(Linalg, AWarmControlLoopMakesNoSystemAllocation) {
  if (!pool_enabled()) GTEST_SKIP() << "this build bypasses the pool";
  const NDArray a = eye(32, f64) * 3 + 1;
  const NDArray state = ones({32}, f64);
  const NDArray gain = ones({32, 32}, f64);
  const NDArray next = zeros({32}, f64);
  LuSolver lu;
  CholeskySolver cholesky;
  std::int64_t warm = 0;
  for (int step = 0; step < 10; ++step) {
    if (step == 2) warm = pool_stats().system_allocations;
    lu.factor(a);
    cholesky.factor(a);
    cholesky.solve(a, gain);
    matmul(gain, state, next);
    lu.solve(next, next);
  }
  EXPECT_EQ(pool_stats().system_allocations, warm);
  EXPECT_TRUE(matches(next, state / 35, 1e-14));
}

TEST(Linalg, CopiesOfASolverAreIndependent) {
  LuSolver solver(eye(2) * 2);
  const LuSolver copy = solver;
  solver.factor(eye(2));
  EXPECT_TRUE(holds(copy.solve(ones({2})), {0.5, 0.5}));
  EXPECT_TRUE(refuses([] { return LuSolver().solve(ones({2})); }, "no factors yet"));
}

TEST(Linalg, RankDeficientLeastSquaresGivesTheShortestSolution) {
  const LeastSquares fit = lstsq(ones({3, 2}, f64), array({1.0, 2.0, 3.0}));
  EXPECT_TRUE(holds(fit.solution, {1, 1}, 1e-14) && holds(fit.rank, {1}));
  EXPECT_TRUE(holds(fit.residuals, {2}, 1e-14));
  EXPECT_TRUE(holds(fit.singular_values, {std::sqrt(6.0), 0}, 1e-14));
  EXPECT_TRUE(holds(matrix_rank(ones({3, 2})), {1}) && holds(matrix_rank(zeros({3, 2})), {0}));
  EXPECT_TRUE(matches(pinv(ones({3, 2})), full({2, 3}, 1.0 / 6), 1e-6));
}

TEST(Linalg, ARotationHasImaginaryEigenvalues) {
  const ComplexParts values = eigvals(array({{0.0, -1.0}, {1.0, 0.0}}));
  EXPECT_TRUE(holds(values.real, {0, 0}, 1e-15) && holds(values.imag, {1, -1}, 1e-15));
}

TEST(Linalg, OtherDtypesAreWidened) {
  EXPECT_EQ(inv(eye(2, i32)).dtype(), f64);
  EXPECT_EQ(svd(eye(2, f16)).u.dtype(), f32);
  EXPECT_EQ(solve(eye(2), ones({2}, f64)).dtype(), f64);
  const NDArray fibonacci = matrix_power(array({{1, 1}, {1, 0}}).astype(i64), 90);
  EXPECT_EQ(fibonacci.at<std::int64_t>({0, 1}), 2880067194370816120);
}

TEST(Linalg, BadArgumentsAreRefused) {
  EXPECT_TRUE(refuses<ShapeError>([] { return svd(ones({3})); }, "svd: shape [3] is not a matrix"));
  EXPECT_TRUE(refuses<ShapeError>([] { return inv(ones({2, 3})); }, "[2, 3] is not a square"));
  EXPECT_TRUE(refuses<ShapeError>([] { return solve(eye(2), ones({3})); }, "2 rows, not [3]"));
  EXPECT_TRUE(refuses<ShapeError>([] { return solve(eye(2), ones({2}), zeros({3})); }, "[3]"));
  EXPECT_TRUE(
      refuses([] { return solve(eye(2), ones({2}), zeros({2}).read_only()); }, "read-only"));
  EXPECT_TRUE(refuses([] { return pinv(eye(2), {.rtol = -1}); }, "rtol -1"));
}

}  // namespace
}  // namespace nd::linalg
