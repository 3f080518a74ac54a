#include <nd/derivatives.h>
#include <nd/ops/arithmetic.h>
#include <nd/ops/create.h>
#include <nd/ops/math.h>

#include "support/expect.h"

namespace nd {
namespace {

using test::holds;
using test::matches;
using test::refuses;

double sum_of_cubes(const NDArray& x) {
  double sum = 0;
  for (const double value : x.to_vector<double>()) sum += value * value * value;
  return sum;
}

const auto cubes = [](const NDArray& x) { return sum_of_cubes(x); };

TEST(NumericalGradient, CentralIsMoreAccurateThanForward) {
  const NDArray x = array({{1.0, -2.0}, {0.0, 0.5}}).t();
  EXPECT_TRUE(matches(numerical_gradient(cubes, x), 3 * x * x, 1e-9));
  EXPECT_TRUE(
      matches(numerical_gradient(cubes, x, {.method = Difference::forward}), 3 * x * x, 1e-6));
  EXPECT_TRUE(holds(x, {1, 0, -2, 0.5}));
}

TEST(NumericalGradient, ScalesTheStepToEachElementAndTheDtype) {
  const auto logarithm = [](const NDArray& x) { return log(x); };
  EXPECT_TRUE(holds(numerical_gradient(logarithm, scalar(1e15)) * 1e15, {1}, 1e-8));
  const NDArray narrow = numerical_gradient(logarithm, scalar(2.F));
  EXPECT_EQ(narrow.dtype(), f32);
  EXPECT_TRUE(holds(narrow, {0.5}, 1e-4));
  const auto narrowed = [](const NDArray& x) { return log(x).astype(f32); };
  EXPECT_TRUE(holds(numerical_gradient(narrowed, scalar(2.0)), {0.5}, 1e-4));
}

TEST(NumericalGradient, NeverLeavesTheBounds) {
  const NDArray lower = array({1.0, 0.0, 2 - 1e-7});
  const NDArray upper = array({5.0, 1.0, 2 + 1e-6});
  const auto checked = [&](const NDArray& x) {
    EXPECT_TRUE(matches(clip(x, lower, upper), x));
    return sum_of_cubes(x);
  };
  const NDArray x = array({1.0, 1.0, 2.0});
  EXPECT_TRUE(
      holds(numerical_gradient(checked, x, {.lower = lower, .upper = upper}), {3, 3, 12}, 1e-7));
  EXPECT_TRUE(holds(numerical_gradient(checked, x, {Difference::forward, 0, lower, upper}),
                    {3, 3, 12}, 1e-6));
}

TEST(NumericalGradient, StaysInsideBoundsThatFloatCannotHold) {
  const auto checked = [](const NDArray& x) {
    EXPECT_LE(x.item<double>(), 0.1);
    return 2 * x.item<double>();
  };
  EXPECT_TRUE(holds(numerical_gradient(checked, scalar(0.0999F),
                                       {.lower = scalar(0.0998999), .upper = scalar(0.1)}),
                    {2}, 1e-6));
}

TEST(NumericalGradient, RefusesWhatHasNone) {
  const NDArray x = array({1.0, 2.0});
  EXPECT_TRUE(refuses<DTypeError>([] { return numerical_gradient(cubes, arange(2)); }, "i32"));
  EXPECT_TRUE(
      refuses([&] { return numerical_gradient(cubes, x, {.upper = scalar(1.5)}); }, "element 1"));
  EXPECT_TRUE(refuses([&] { return numerical_gradient(cubes, x, {.lower = x, .upper = x}); },
                      "cannot move"));
  EXPECT_TRUE(
      refuses<ShapeError>([&] { return numerical_gradient([](const NDArray& v) { return v; }, x); },
                          "numerical_jacobian"));
}

TEST(NumericalJacobian, HasTheAxesOfTheResultThenOfX) {
  const auto f = [](const NDArray& x) { return x(0) * array({1.0, 2.0, 3.0}) + x(1) * x(1); };
  EXPECT_TRUE(
      matches(numerical_jacobian(f, array({1.0, 5.0})), array({{1, 10}, {2, 10}, {3, 10}}), 1e-8));
}

TEST(NumericalJacobian, AllowsAFunctionThatReusesItsOutput) {
  const NDArray buffer = empty({2}, f64);
  const auto f = [&](const NDArray& x) { return multiply(x, 3, buffer); };
  EXPECT_TRUE(holds(numerical_jacobian(f, array({1.0, 5.0})), {3, 0, 0, 3}, 1e-9));
}

TEST(CheckGradient, PassesTheRightGradientAndLocatesAWrongOne) {
  const NDArray x = array({{1.0, -2.0}, {0.0, 0.5}});
  NDArray gradient = 3 * x * x;
  EXPECT_TRUE(check_gradient(cubes, x, gradient));

  gradient.set({0, 1}, 12.01);
  const GradientCheck check = check_gradient(cubes, x, gradient);
  EXPECT_EQ(check.failures, 1);
  EXPECT_EQ(check.worst, (Position{0, 1}));
  EXPECT_NEAR(check.max_error, 0.01, 1e-8);
  EXPECT_NE(check.message.find("at [0, 1], is 12.01"), std::string::npos) << check.message;
}

TEST(CheckGradient, FailsNaNAndRefusesFloat) {
  EXPECT_FALSE(check_gradient(cubes, scalar(1.0), scalar(std::nan(""))));
  EXPECT_TRUE(
      refuses<DTypeError>([] { return check_gradient(cubes, ones({1}), ones({1})); }, "f64"));
}

}  // namespace
}  // namespace nd
