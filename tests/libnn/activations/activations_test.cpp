#include <nd/kernel/map.h>
#include <nd/nn/activations.h>
#include <nd/ops/arithmetic.h>
#include <nd/ops/compare.h>
#include <nd/ops/create.h>
#include <nd/ops/math.h>
#include <nd/ops/reduce.h>
#include <nd/ops/shape.h>
#include <nd/random.h>

#include "support/expect.h"

namespace nd::nn {
namespace {

using test::holds;
using test::matches;
using test::refuses;

constexpr float inf = std::numeric_limits<float>::infinity();
constexpr float nan = std::numeric_limits<float>::quiet_NaN();

TEST(Activation, NamesIgnoreCaseAndUnderscores) {
  EXPECT_EQ(activation("Leaky_ReLU").name(), "leakyrelu");
  EXPECT_EQ(activation("SiLU").name(), "swish");
  EXPECT_TRUE(holds(activation("lrelu", {{"alpha", 0.5}})(array({-2.0, 2.0})), {-1, 2}));
}

TEST(Activation, NameAndSettingsMakeItAgain) {
  const NDArray z = linspace(-3, 3, 13);
  for (const std::string& name : activation_names()) {
    const Activation f = activation(name);
    EXPECT_TRUE(matches(activation(f.name(), f.settings())(z), f(z))) << name;
  }
}

TEST(Activation, UnknownNamesAndParametersListTheKnownOnes) {
  EXPECT_TRUE(refuses([] { return activation("rellu"); }, "softsign"));
  EXPECT_TRUE(refuses([] { return activation("elu", {{"beta", 1}}); }, "alpha"));
}

TEST(Activation, RefusesBadParameters) {
  EXPECT_TRUE(refuses([] { return activations::dropout(1.5); }, "rate is 1.5"));
  EXPECT_TRUE(refuses([] { return activations::rrelu(0.5, 0.25); }, "lower"));
  EXPECT_TRUE(refuses([] { return activations::leaky_relu(nan); }, "finite"));
  EXPECT_TRUE(refuses([] { return activation("softmax", {{"axis", 0.5}}); }, "whole"));
}

TEST(Activation, RefusesBadShapesBeforeWriting) {
  const NDArray z = ones({2, 3});
  const NDArray out = zeros({2, 3});
  for (const Activation& f : {activations::tanh(), activations::softmax()}) {
    EXPECT_TRUE(refuses<ShapeError>(
        [&] {
          return f.backward(z, ones({4, 2, 3}), out);
        },
        "[4, 2, 3]"));
    EXPECT_TRUE(refuses<ShapeError>([&] { return f.forward(z, zeros({3, 2})); }, "[3, 2]"));
    EXPECT_TRUE(refuses<DTypeError>([&] { return f.forward(z, zeros({2, 3}, i32)); }, "i32"));
  }
  EXPECT_TRUE(refuses<ShapeError>([&] { return softmax(z, 2, out); }, "axis 2"));
  EXPECT_TRUE(matches(out, zeros({2, 3})));
}

TEST(Activation, WorksInPlaceAndOverTheIncomingGradient) {
  Random rng(1);
  const NDArray z = rng.normal({37, 11});
  const NDArray g = rng.normal({37, 11});
  for (const std::string& name : activation_names()) {
    const Activation f = activation(name);
    const NDArray overwritten = z.dup();
    f.forward_in_place(overwritten);
    EXPECT_TRUE(matches(overwritten, f(z))) << name;
    const NDArray gradient = g.dup();
    f.backward(z, gradient, gradient);
    EXPECT_TRUE(matches(gradient, f.backward(z, g))) << name;
  }
}

TEST(Activation, BackwardFromTheOutputAgreesWithBackward) {
  const NDArray z = linspace(-7, 7, 57, f64);
  const NDArray g = cos(z);
  for (const std::string& name : activation_names()) {
    const Activation f = activation(name);
    if (!f.has_backward_from_output()) continue;
    EXPECT_TRUE(matches(f.backward_from_output(f(z), g), f.backward(z, g), 1e-14)) << name;
  }
  EXPECT_TRUE(activations::relu().has_backward_from_output());
  EXPECT_TRUE(
      refuses([&] { return activations::leaky_relu(-1).backward_from_output(z, g); }, "slope"));
}

TEST(Activation, LendsItsKernelsToOtherOps) {
  const Activation f = activations::leaky_relu(0.5);
  float values[] = {-2, 4, -6};
  void* const runs[] = {values, values};
  const kernel::MapKernel forward = f.forward_kernel(f32);
  forward.function(runs, 3, forward.parameters);
  EXPECT_TRUE(holds(wrap(values, {3}), {-1, 4, -3}));
  EXPECT_EQ(activations::softmax().forward_kernel(f32).function, nullptr);
}

TEST(Activation, NanStaysNanAndInfinityDoesNotBecomeIt) {
  for (const std::string& name : activation_names()) {
    const Activation f = activation(name);
    if (f.couples_outputs()) continue;
    const NDArray z = array({nan, inf, -inf, 3e38F, -3e38F});
    EXPECT_TRUE(holds(isnan(f(z)), {1, 0, 0, 0, 0})) << name;
    EXPECT_TRUE(holds(isnan(f.backward(z, ones({5}))(range(1, 5))), {0, 0, 0, 0})) << name;
  }
}

TEST(Relu, KeepsNanInTheVectorBodyAndTheTail) {
  const NDArray got = activations::relu()(tile(array({nan, -1.F, 2.F, -inf, inf}), {7}));
  EXPECT_TRUE(matches(got, tile(array({nan, 0.F, 2.F, 0.F, inf}), {7})));
}

TEST(Relu, SlopesAtTheKinks) {
  const NDArray z = array({0.F, 6.F, 7.F});
  EXPECT_TRUE(holds(activations::relu().backward(z, ones({3})), {0, 1, 1}));
  EXPECT_TRUE(holds(activations::leaky_relu().backward(z, ones({3})), {1, 1, 1}));
  EXPECT_TRUE(holds(activations::relu6().backward(z, ones({3})), {0, 0, 0}));
}

TEST(Softplus, NeitherOverflowsNorLosesSmallValues) {
  const NDArray z = array({100.F, -20.F});
  EXPECT_TRUE(holds(activations::softplus()(z), {100, 2.0611536e-9}, 1e-15));
  EXPECT_TRUE(holds(activations::softplus().backward(z, ones({2})), {1, 2.0611536e-9}, 1e-15));
  EXPECT_TRUE(holds(activations::mish()(z), {100, -4.1223072e-8}, 2e-14));
  EXPECT_NEAR(activations::mish().backward(z, ones({2})).at<double>({0}), 1, 1e-6);
}

TEST(Softmax, AFullyMaskedRowGivesZeros) {
  const NDArray z = array({{1000.F, 1001.F, 5.F}, {1.F, 2.F, 3.F}});
  const NDArray mask = array({{1, 1, 0}, {0, 0, 0}});
  EXPECT_TRUE(holds(masked_softmax(z, mask), {0.2689414214, 0.7310585786, 0, 0, 0, 0}, 1e-7));
  const NDArray g = array({{1.F, 0.F, nan}, {nan, 1.F, 2.F}});
  EXPECT_TRUE(
      holds(masked_softmax_backward(z, mask, g), {0.196611933, -0.196611933, 0, 0, 0, 0}, 1e-7));
}

TEST(Softmax, RefusesAnAdditiveMask) {
  EXPECT_TRUE(refuses([] { return masked_softmax(ones({2}), array({0.F, -inf})); }, "-inf"));
}

TEST(Softmax, NanSpoilsOnlyItsOwnRow) {
  for (const int width : {3, 50}) {
    NDArray z = zeros({20, width});
    z.set({7, 1}, nan);
    EXPECT_TRUE(matches(any(isnan(softmax(z)), 1), arange(20) == 7));
  }
}

TEST(Softmax, StaysAccurateOnAVeryLongRow) {
  const NDArray z = tile(array({0.F, -0.1F, -0.7F}), {1'000'000});
  EXPECT_NEAR(sum(softmax(z).astype(f64)).item<double>(), 1, 2e-6);
  EXPECT_TRUE(holds(log_softmax(array({1e30F, 1e30F})), {-std::log(2), -std::log(2)}, 1e-7));
}

TEST(RRelu, UsesTheMeanSlopeAtInferenceAndTheSameDrawsBackward) {
  const NDArray z = -ones({1000}, f64);
  const Activation f = activations::rrelu(0.25, 0.75);
  EXPECT_TRUE(matches(f(z), z / 2));
  Random rng(3);
  const Activation drawn = f.for_training(z, rng);
  EXPECT_TRUE(matches(drawn.backward(z, z), drawn(z)));
  EXPECT_NEAR(stddev(drawn(z)).item<double>(), 0.5 / std::sqrt(12), 0.01);
}

TEST(Dropout, KeepsTheMean) {
  Random rng(4);
  const NDArray z = ones({100'000});
  const NDArray dropped = activations::dropout(0.2).for_training(z, rng)(z);
  EXPECT_NEAR(mean(dropped).item<double>(), 1, 0.01);
  EXPECT_NEAR(mean(dropped == 0).item<double>(), 0.2, 0.01);
  EXPECT_TRUE(matches(activations::dropout(1).for_training(z, rng)(z), zeros_like(z)));
  EXPECT_EQ(max(activations::dropout(0.2, false).for_training(z, rng)(z)).item<double>(), 1);
}

TEST(Dropout, AlphaKeepsTheMeanAndTheVariance) {
  Random rng(5);
  const NDArray z = rng.normal({100'000});
  const NDArray dropped = activations::alpha_dropout(0.2).for_training(z, rng)(z);
  EXPECT_NEAR(mean(dropped).item<double>(), 0, 0.02);
  EXPECT_NEAR(var(dropped).item<double>(), 1, 0.02);
}

TEST(CustomActivation, WorksLikeABuiltInOne) {
  const Activation sine = custom_activation(
      "sine", [](const NDArray& z) { return sin(z); },
      [](const NDArray& z, const NDArray& g) { return g * cos(z); });
  const NDArray z = array({0.0, 1.0});
  EXPECT_TRUE(holds(sine.backward(z, full({2}, 2)), {2, 2 * std::cos(1)}, 1e-14));
  sine.forward_in_place(z);
  EXPECT_TRUE(holds(z, {0, std::sin(1)}, 1e-14));

  const Activation total = custom_activation(
      "total", [](const NDArray& x) { return sum(x); },
      [](const NDArray&, const NDArray& g) { return g; });
  EXPECT_TRUE(refuses<ShapeError>([&] { return total(z); }, "total"));
}

}  // namespace
}  // namespace nd::nn
