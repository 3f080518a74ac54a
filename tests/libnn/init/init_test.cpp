#include <nd/nn/init.h>
#include <nd/ops/arithmetic.h>
#include <nd/ops/create.h>
#include <nd/ops/reduce.h>
#include <nd/random.h>

#include <map>

#include "support/expect.h"

namespace nd::nn {
namespace {

using init::Factorization;
using test::holds;
using test::matches;
using test::refuses;

TEST(Init, EachSchemeHasItsVarianceAndBound) {
  constexpr double in = 200, out = 300, average = 250;
  constexpr double normal = 6, truncated = 2.28,
                   uniform = 1.7321;  // bounds, in standard deviations
  const std::map<std::string, std::pair<double, double>> wanted{
      {"normal", {1 / in, normal}},
      {"lecun_uniform", {1 / in, uniform}},
      {"uniform", {1 / (3 * in), uniform}},
      {"xavier", {1 / average, normal}},
      {"xavier_uniform", {1 / average, uniform}},
      {"xavier_legacy", {1 / (in + out), normal}},
      {"sigmoid_uniform", {16 / average, uniform}},
      {"relu", {2 / in, normal}},
      {"relu_uniform", {2 / in, uniform}},
      {"distribution", {1, normal}},
      {"orthogonal", {1 / out, normal}},
      {"var_scaling_normal_fan_in", {1 / in, truncated}},
      {"var_scaling_normal_fan_out", {1 / out, truncated}},
      {"var_scaling_normal_fan_avg", {1 / average, truncated}},
      {"var_scaling_uniform_fan_in", {1 / in, uniform}},
      {"var_scaling_uniform_fan_out", {1 / out, uniform}},
      {"var_scaling_uniform_fan_avg", {1 / average, uniform}}};
  Random rng(1);
  for (const auto& [name, rule] : wanted) {
    const NDArray w =
        initializer(name, {{"gain", 2}})({200, 300}, rng) / (2 * std::sqrt(rule.first));
    EXPECT_NEAR(mean(w).item<double>(), 0, 0.02) << name;
    EXPECT_NEAR(var(w).item<double>(), 1, 0.03) << name;
    EXPECT_LE(norm_max(w).item<double>(), rule.second) << name;
  }
}

TEST(Init, FansOfAConvolution) {
  const init::Fans fans = init::fans({8, 3, 5, 5}, {2, 2});
  EXPECT_EQ(fans.in, 75);
  EXPECT_EQ(fans.out, 50);
  Random rng(2);
  EXPECT_NEAR(var(init::relu({50'000}, rng, {.fans = {.in = 8}})).item<double>(), 0.25, 0.01);
}

TEST(Init, FixedSchemes) {
  EXPECT_TRUE(holds(init::zero({2}), {0, 0}));
  EXPECT_TRUE(holds(init::ones({2}, {.gain = 3}), {3, 3}));
  EXPECT_TRUE(holds(init::identity({2, 2}), {1, 0, 0, 1}));
  EXPECT_TRUE(holds(init::identity({2, 2, 3}), {0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0}));
}

TEST(Init, TakesYourOwnDistribution) {
  Random rng(3);
  const Initializer sevens(
      [](const Shape& shape, Random& source) { return source.integers(shape, 7, 8); });
  const NDArray w = sevens({2}, rng, {.gain = 2, .dtype = f64});
  EXPECT_EQ(w.dtype(), f64);
  EXPECT_TRUE(holds(w, {14, 14}));
  const Initializer typed = init::xavier;
  EXPECT_EQ(typed({3, 4}, rng).shape(), (Shape{3, 4}));
}

TEST(Init, RefusesBadArguments) {
  Random rng(4);
  EXPECT_TRUE(refuses<ShapeError>([] { return init::identity({2, 3}); }, "square"));
  EXPECT_TRUE(refuses<ShapeError>([&] { return init::orthogonal({4}, rng); }, "2 axes"));
  EXPECT_TRUE(refuses<ShapeError>(
      [&] {
        return init::orthogonal({2, 3}, rng, {.row_gains = ones({3})});
      },
      "2 rows"));
  EXPECT_TRUE(refuses<DTypeError>(
      [&] {
        return init::xavier({2, 2}, rng, {.dtype = i32});
      },
      "i32"));
  EXPECT_TRUE(refuses([] { return initializer("xaviar"); }, "relu_uniform"));
  EXPECT_EQ(rng, Random(4));
}

TEST(Orthogonal, WideTallAndConvolutionShapes) {
  Random rng(5);
  for (const Factorization method : {Factorization::svd, Factorization::qr}) {
    for (const Shape& shape : {Shape{3, 5}, Shape{5, 3}, Shape{1, 4}, Shape{4, 2, 3, 3}}) {
      const NDArray w = init::orthogonal(shape, rng, {.gain = 2, .dtype = f64, .method = method});
      ASSERT_EQ(w.shape(), shape);
      NDArray rows = w.reshape({shape[0], -1});
      if (rows.dim(0) > rows.dim(1)) rows = rows.t();
      EXPECT_TRUE(matches(rows.mmul(rows.t()), 4 * eye(rows.dim(0), f64), 1e-12)) << shape;
    }
  }
}

TEST(Orthogonal, TakesAGainForEachRow) {
  Random rng(6);
  const NDArray w = init::orthogonal({2, 6}, rng, {.row_gains = array({2.0, 3.0})});
  EXPECT_TRUE(holds(w.mmul(w.t()), {4, 0, 0, 9}, 1e-5));
}

TEST(Orthogonal, FavoursNoDirection) {
  Random rng(7);
  for (const Factorization method : {Factorization::svd, Factorization::qr}) {
    NDArray total = zeros({3, 3});
    for (int draw = 0; draw < 500; ++draw)
      total += init::orthogonal({3, 3}, rng, {.method = method});
    EXPECT_LT(norm_max(total / 500).item<double>(), 0.1);
  }
}

}  // namespace
}  // namespace nd::nn
