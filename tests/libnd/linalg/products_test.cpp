#include <nd/blas.h>
#include <nd/kernel/gemm.h>
#include <nd/ops/arithmetic.h>
#include <nd/ops/create.h>
#include <nd/ops/products.h>
#include <nd/ops/reduce.h>
#include <nd/ops/shape.h>
#include <nd/random.h>
#include <nd/runtime/threads.h>

#include "support/expect.h"

namespace nd {
namespace {

using test::holds;
using test::matches;
using test::refuses;

class OnEveryBackend : public testing::TestWithParam<const char*> {
 protected:
  blas::Scope scope_{GetParam()};
  NDArray a_ = array({{1.F, 2.F}, {3.F, 4.F}});
  NDArray b_ = array({{5.F, 6.F}, {7.F, 8.F}});
};

INSTANTIATE_TEST_SUITE_P(Products, OnEveryBackend,
                         testing::Values("auto", "openblas", "blis", "netlib", "onednn"),
                         [](const auto& test) { return test.param; });

TEST_P(OnEveryBackend, AProductLandsInTheCellsOfItsOutputView) {
  for (const NDArray& o :
       {zeros({2, 2, 2}, f32, Order::f), zeros({2, 2, 2}), zeros({2, 2, 2}).swap_axes(1, 2)}) {
    matmul(a_, b_, o(0));
    EXPECT_TRUE(holds(o, {19, 22, 43, 50, 0, 0, 0, 0}));
  }
}

TEST_P(OnEveryBackend, ZeroAndNegativeStridesAreMultipliedQuietly) {
  testing::internal::CaptureStdout();
  testing::internal::CaptureStderr();
  const auto backwards = range(none, none, -1);
  EXPECT_TRUE(holds(matmul(a_, scalar(2.F).broadcast_to({2})), {6, 14}));
  EXPECT_TRUE(holds(matmul(a_, array({1.F, 2.F})(backwards)), {4, 10}));
  EXPECT_TRUE(holds(matmul(a_(backwards), b_), {43, 50, 19, 22}));
  EXPECT_EQ(testing::internal::GetCapturedStdout() + testing::internal::GetCapturedStderr(), "");
}

TEST_P(OnEveryBackend, RowsThatOverlapEachOtherAreMultiplied) {
  const NDArray windows = sliding_windows(array({1.F, 2.F, 3.F, 4.F}), 2);
  EXPECT_TRUE(holds(matmul(windows, b_), {19, 22, 31, 36, 43, 50}));
  EXPECT_TRUE(holds(matmul(a_, windows.t()), {5, 8, 11, 11, 18, 25}));
}

TEST_P(OnEveryBackend, AReversedInputUnderTheOutputIsReadAsItWas) {
  const NDArray memory = arange(41 * 40).astype(f32).reshape({41, 40});
  const NDArray reversed = memory(range(39, none, -1));
  const NDArray wanted = reversed.dup();
  EXPECT_TRUE(matches(matmul(reversed, eye(40), memory(range(1, none))), wanted));
}

TEST_P(OnEveryBackend, AnEmptyInnerAxisGivesZeros) {
  EXPECT_TRUE(matches(matmul(ones({2, 0}), ones({0, 3})), zeros({2, 3})));
  EXPECT_TRUE(matches(matmul(ones({4, 2, 0}), ones({4, 0, 3})), zeros({4, 2, 3})));
  EXPECT_TRUE(holds(matmul(ones({2, 0}), ones({0}), full({2}, NAN)), {0, 0}));
  const NDArray c = ones({2, 3});
  gemm(ones({2, 0}), ones({0, 3}), c, {.beta = 2});
  EXPECT_TRUE(matches(c, full({2, 3}, 2)));
}

TEST_P(OnEveryBackend, BetaZeroNeverReadsTheOutput) {
  for (const auto& [m, n] : {std::pair{2, 2}, {7, 13}, {1, 13}, {7, 1}, {1, 1}}) {
    const NDArray b = arange(m * n).astype(f32).reshape({m, n});
    const NDArray c = full({m, n}, NAN);
    gemm(eye(m), b, c);
    EXPECT_TRUE(matches(c, b));
  }
}

TEST_P(OnEveryBackend, AnOutputMayBeAnInput) {
  EXPECT_TRUE(holds(matmul(a_, a_, a_), {7, 10, 15, 22}));
  gemm(b_.t(), b_, b_, {.beta = 1});
  EXPECT_TRUE(holds(b_, {79, 92, 93, 108}));
}

TEST_P(OnEveryBackend, DenseAddsTheBiasAndFinishesEachElementOnce) {
  set_num_threads(2);
  Random rng(1);
  const std::vector<std::array<int, 3>> sizes{{3, 5, 4},   {100, 1, 32},    {1, 300, 70},
                                              {2, 90, 64}, {130, 200, 500}, {9, 32, 6000},
                                              {4, 3, 0}};
  for (const auto& [m, n, k] : sizes) {
    const NDArray x = rint(rng.uniform({m, k}, -3, 3));
    const NDArray bias = rint(rng.uniform({n, 2}, -3, 3))(all, 0);
    const NDArray weights = rint(rng.uniform({k, n}, -3, 3));
    for (const NDArray& w : {weights, weights.dup(Order::f)}) {
      const NDArray out = full({m, n}, NAN);
      kernel::dense(x, w, bias, out, [&](std::int64_t offset, std::int64_t count) {
        for (float& value : std::span(out.data<float>() + offset, count)) value = 2 * value + 1;
      });
      EXPECT_TRUE(array_equal(out, 2 * (matmul(x, weights) + bias) + 1))
          << m << ' ' << n << ' ' << k;
    }
  }
  set_num_threads(0);
}

TEST(Products, ADotLongerThan32BitsIsWhole) {
  const NDArray x = scalar(1.0).broadcast_to({(std::int64_t{1} << 31) + 8});
  EXPECT_TRUE(holds(dot(x, x), {2147483656.0}));
}

TEST(Products, ALongF32DotKeepsGrowing) {
  const NDArray x = scalar(1.F).broadcast_to({20'000'000});
  EXPECT_TRUE(holds(dot(x, x), {2e7}));
}

// Each shape takes another route: tiles, packed and streamed operands, inner products, split sums.
TEST(Products, BuiltinIsRightAndHasTheSameBitsOnAnyThreadCount) {
  const blas::Scope scope("builtin");
  Random rng(2);
  const std::vector<std::array<int, 3>> sizes{{50, 700, 400}, {700, 130, 400}, {7, 900, 300},
                                              {1, 5000, 60},  {1, 70, 4500},   {1001, 2, 300},
                                              {9, 33, 20000}, {1, 1, 300000}};
  for (const auto& [m, n, k] : sizes) {
    for (const Order order : {Order::c, Order::f}) {
      const NDArray a = rng.uniform({m, k}, -1, 1).dup(order);
      const NDArray b = rng.uniform({k, n}, -1, 1).dup(m == 700 ? Order::c : order);
      set_num_threads(1);
      const NDArray wanted = matmul(a, b);
      const NDArray probe = rng.uniform({n}, -1, 1, f64);
      EXPECT_TRUE(matches(sum(wanted * probe, 1), sum(a * sum(b * probe, 1), 1), 1e-2));
      for (const int threads : {2, 3, 6}) {
        set_num_threads(threads);
        EXPECT_TRUE(array_equal(matmul(a, b), wanted)) << m << ' ' << n << ' ' << k;
      }
    }
  }
  set_num_threads(0);
}

TEST(Products, AMatrixTimesItsOwnTransposeIsWhole) {
  const NDArray x = rint(Random(4).uniform({70, 421}, -9, 9));
  EXPECT_TRUE(array_equal(matmul(x.t(), x), matmul(x.t(), x.dup())));
  const NDArray y = x.t().contiguous();
  EXPECT_TRUE(array_equal(matmul(y, y.t()), matmul(y.dup(), y.t())));
}

TEST(Products, AFewRowsTimesALargeMatrix) {
  const NDArray rows = arange(8).astype(f32).expand_dims(1);
  const NDArray got = matmul(rows * ones({8, 1024}), ones({1024, 2048}));
  EXPECT_TRUE(array_equal(got, rows * full({8, 2048}, 1024)));
}

TEST(Products, NanTimesZeroIsNan) {
  const NDArray x = array({NAN, 1.F});
  EXPECT_TRUE(holds(matmul(zeros({2, 2}), x), {NAN, NAN}));
  const NDArray y = ones({2});
  axpy(0, x, y);
  EXPECT_TRUE(holds(y, {NAN, 1}));
}

TEST(Products, DtypesArePromotedAndAWideOutputKeepsItsDigits) {
  EXPECT_EQ(matmul(ones({2, 2}, i32), ones({2, 2}, f32)).dtype(), f32);
  EXPECT_TRUE(holds(matmul(full({2}, 100, u8), full({2}, 2, u8), zeros({}, i64)), {400 % 256}));
  const NDArray c = full({1, 1}, 1e-12, f64);
  gemm(ones({1, 1}), ones({1, 1}), c, {.beta = 1});
  EXPECT_TRUE(holds(c, {1 + 1e-12}));
}

TEST(Products, WritesRaiseTheVersion) {
  const NDArray c = zeros({2, 2});
  for (const NDArray& out : {c, c.t()}) {
    const std::uint64_t before = c.version();
    matmul(eye(2), eye(2), out);
    EXPECT_GT(c.version(), before);
  }
}

TEST(Products, BadArgumentsAreRefused) {
  const NDArray a = ones({2, 3});
  EXPECT_TRUE(refuses<ShapeError>([&] { return matmul(a, a); },
                                  "matmul: cannot multiply [2, 3] by [2, 3]: inner sizes 3 and 2"));
  EXPECT_TRUE(refuses<ShapeError>([&] { return matmul(a, scalar(1.F)); }, "both need an axis"));
  EXPECT_TRUE(refuses<ShapeError>(
      [] {
        return matmul(ones({2, 1, 1}), ones({3, 1, 1}));
      },
      "stack sizes 2 and 3"));
  EXPECT_TRUE(refuses<ShapeError>([&] { return matmul(a, a.t(), zeros({3, 3})); }, "[2, 2]"));
  EXPECT_TRUE(refuses<DTypeError>([&] { return matmul(a, a.t(), zeros({2, 2}, i32)); }, "i32"));
  EXPECT_TRUE(refuses([&] { gemm(a, a.t(), zeros({2, 2}).read_only()); }, "read-only"));
  EXPECT_TRUE(refuses([&] { gemm(a, a.t(), zeros({2}).broadcast_to({2, 2})); }, "broadcast"));
  EXPECT_TRUE(
      refuses([] { gemm(eye(2, i32), eye(2, i32), eye(2, i32), {.alpha = 0.5}); }, "whole"));
  EXPECT_TRUE(refuses<ShapeError>([&] { return dot(a, a); }, "dot: cannot sum"));
  EXPECT_TRUE(refuses<ShapeError>([&] { return tensordot(a, a, 3); }, "3 axes"));
  EXPECT_TRUE(refuses<ShapeError>([&] { return tensordot(a, a, {0, 0}, {0, 1}); }, "tensordot"));
  EXPECT_TRUE(refuses<ShapeError>(
      [&] {
        kernel::dense(a, a.t(), ones({3}), zeros({2, 2}));
      },
      "bias [3]"));
}

TEST(Einsum, FollowsNumPy) {
  const NDArray a = arange(4).reshape({2, 2});
  EXPECT_TRUE(holds(einsum("ii", a), {3}));
  EXPECT_TRUE(holds(einsum("ba", a), {0, 2, 1, 3}));
  EXPECT_TRUE(holds(einsum("aB", a), {0, 2, 1, 3}));
  EXPECT_TRUE(holds(einsum(" ij , jk ", a, a), {2, 3, 6, 11}));
  EXPECT_TRUE(holds(einsum(",i->i", scalar(2), a(1)), {4, 6}));
  EXPECT_TRUE(holds(einsum("i,i", ones({1}), a(1)), {5}));
  const NDArray x = arange(24).reshape({2, 1, 3, 4});
  const NDArray y = arange(40).reshape({5, 4, 2});
  EXPECT_TRUE(matches(einsum("...ij,...jk", x, y), matmul(x, y)));
  EXPECT_TRUE(matches(einsum("i...->...i", y), y.permute({1, 2, 0})));
}

TEST(Einsum, NeverReturnsAView) {
  const NDArray a = ones({2, 2});
  for (const char* subscripts : {"ij", "ji", "ii->i"}) einsum(subscripts, a).assign(0);
  EXPECT_TRUE(holds(a, {1, 1, 1, 1}));
}

TEST(Einsum, AvoidsAHugeIntermediate) {
  const NDArray v = ones({300'000}, f64);
  EXPECT_TRUE(holds(einsum("i,j,i,j", v, v, v, v), {9e10}));
}

TEST(Einsum, NamesWhatIsWrong) {
  const NDArray a = ones({2, 3});
  const auto one = [&](const char* subscripts) {
    return [&, subscripts] { return einsum(subscripts, a); };
  };
  EXPECT_TRUE(refuses(one("ij,jk"), "they name 2 operands, but 1 were given"));
  EXPECT_TRUE(refuses(one("i1"), "ASCII letters"));
  EXPECT_TRUE(refuses(one("ij->k"), "no operand has the output's 'k'"));
  EXPECT_TRUE(refuses(one("ij->ii"), "repeats 'i'"));
  EXPECT_TRUE(refuses(one("...j->j"), "lacks the inputs' '...'"));
  EXPECT_TRUE(refuses<ShapeError>(one("ijk"), "does not fit operand 0, of shape [2, 3]"));
  EXPECT_TRUE(refuses<ShapeError>(one("ii"), "'i' has size 3"));
  EXPECT_TRUE(
      refuses<ShapeError>([&] { return einsum("ij,jk", a, a); }, "'j' has size 2 in operand 1"));
}

}  // namespace
}  // namespace nd
