#include <nd/nn/losses.h>
#include <nd/ops/arithmetic.h>
#include <nd/ops/compare.h>
#include <nd/ops/create.h>
#include <nd/ops/math.h>
#include <nd/ops/reduce.h>
#include <nd/random.h>

#include <numbers>

#include "support/expect.h"

namespace nd::nn {
namespace {

using test::holds;
using test::matches;
using test::refuses;

constexpr float inf = std::numeric_limits<float>::infinity();
constexpr float nan = std::numeric_limits<float>::quiet_NaN();

TEST(Loss, GoesByNamesAndAliases) {
  EXPECT_EQ(loss("NEGATIVELOGLIKELIHOOD").name(), "mcxent");
  EXPECT_EQ(loss("squared_hinge").name(), "squaredhinge");
  EXPECT_TRUE(refuses([] { return loss("mcxnet"); }, "binary_xent"));
  EXPECT_TRUE(refuses([] { return loss("huber", {{"gamma", 1}}); }, "delta"));
  EXPECT_TRUE(refuses([] { return losses::mcxent(1.5); }, "label_smoothing is 1.5"));
}

TEST(Loss, NanUnderTheMaskChangesNothing) {
  const Loss summed = losses::mse().with_reduction(Reduction::sum);
  const NDArray mask = array({1, 0, 1});
  for (const bool is_in_labels : {true, false}) {
    const NDArray labels = array({0.F, is_in_labels ? nan : 0.F, 5.F});
    const NDArray z = array({1.F, is_in_labels ? 2.F : nan, 3.F});
    const auto [score, gradient] = summed.score_and_gradient(labels, z, {}, mask);
    EXPECT_EQ(score, 5);
    EXPECT_TRUE(holds(gradient, {2, 0, -4}));
  }
}

TEST(Loss, AFullyMaskedBatchScoresZero) {
  const auto [score, gradient] = losses::sparse_mcxent().score_and_gradient(
      array({0, 1}), array({{1.F, 2.F}, {3.F, 4.F}}), activations::softmax(), array({0, 0}));
  EXPECT_EQ(score, 0);
  EXPECT_TRUE(holds(gradient, {0, 0, 0, 0}));
}

TEST(Loss, PaddingDoesNotChangeTheMean) {
  EXPECT_EQ(losses::mse().score(zeros({2}), array({1.F, 3.F})), 5);
  const NDArray z = array({1.F, 3.F, 7.F, 7.F});
  const NDArray mask = array({true, true, false, false});
  EXPECT_EQ(losses::mse().score(zeros({4}), z, {}, mask), 5);
  EXPECT_TRUE(holds(losses::mse().gradient(zeros({4}), z, {}, mask), {1, 3, 0, 0}));
  EXPECT_EQ(losses::mse().with_reduction(Reduction::batch).score(zeros({4}), z, {}, mask), 2.5);
}

TEST(Loss, DivisorsOfASeries) {
  const NDArray z = zeros({2, 3, 4});  // batch, outputs, time
  const NDArray steps = array({{1, 1, 1, 0}, {2, 0, 0, 0}});
  const auto divisor = [&](const Loss& loss) { return loss.with_axis(1).divisor(z, {}, steps); };
  EXPECT_EQ(divisor(losses::l2()), 5);
  EXPECT_EQ(divisor(losses::mse()), 15);
  EXPECT_EQ(divisor(losses::l2().with_reduction(Reduction::batch)), 2);
  EXPECT_EQ(divisor(losses::l2().with_reduction(Reduction::sum)), 1);
}

TEST(Loss, LabelsAndMasksLeaveTheDtypeAlone) {
  for (const DType dtype : {f16, f32, f64}) {
    const NDArray z = zeros({2, 2}, dtype);
    EXPECT_EQ(losses::mse().gradient(ones({2, 2}, f64), z, {}, ones({2}, f64)).dtype(), dtype);
    EXPECT_EQ(losses::l1().score_array(ones({2, 2}, i64), z).dtype(), dtype);
  }
}

TEST(Loss, RefusesLabelsOfTheWrongShape) {
  const NDArray z = zeros({4, 3});
  EXPECT_TRUE(refuses<ShapeError>([&] { return losses::mse().score(zeros({3}), z); }, "[4, 3]"));
  EXPECT_TRUE(
      refuses<ShapeError>([&] { return losses::mcxent().score(zeros({4}), z); }, "sparse_mcxent"));
  EXPECT_TRUE(
      refuses<ShapeError>([&] { return losses::sparse_mcxent().score(z, z); }, "class index"));
  EXPECT_TRUE(refuses<ShapeError>(
      [&] {
        return losses::mixture_density().score(zeros({4, 2}), z);
      },
      "D + 2"));
}

TEST(Loss, RefusesBadMasksAndWeights) {
  const NDArray z = zeros({2, 3});
  const Loss mse = losses::mse();
  for (const float bad : {-1.F, nan, inf}) {
    EXPECT_TRUE(refuses<ValueError>(
        [&] {
          return mse.score(z, z, {}, array({1.F, bad}));
        },
        "mask value"));
  }
  EXPECT_TRUE(refuses<ShapeError>([&] { return mse.score(z, z, {}, ones({3})); }, "[3]"));
  EXPECT_TRUE(refuses<ShapeError>([&] { return mse.score(z, z, activations::softmax(), z); },
                                  "softmax couples"));
  EXPECT_TRUE(refuses<ShapeError>([&] { return losses::cosine_proximity().score(z, z, {}, z); },
                                  "per output"));
  EXPECT_TRUE(
      refuses<ShapeError>([&] { return mse.with_weights(ones({2})).score(z, z); }, "2 weights"));
  EXPECT_TRUE(refuses([&] { return mse.with_weights(-ones({3})); }, "weight value is -1"));
  EXPECT_TRUE(refuses([&] { return losses::multi_label().with_weights(ones({3})); }, "no weights"));
}

TEST(CrossEntropy, ChecksUnmaskedClassIndicesBeforeWriting) {
  const Loss loss = losses::sparse_mcxent();
  const Activation softmax = activations::softmax();
  const NDArray z = ones({2, 3});
  for (const float bad : {3.F, -1.F, 0.5F, nan}) {
    const NDArray labels = array({0.F, bad});
    EXPECT_TRUE(
        refuses<IndexError>([&] { return loss.gradient(labels, z, softmax, {}, z); }, "example 1"));
    EXPECT_NEAR(loss.score(labels, z, softmax, array({1, 0})), std::log(3), 1e-6);
  }
  EXPECT_TRUE(matches(z, ones({2, 3})));
}

TEST(CrossEntropy, IsNotClippedAndIgnoresImpossibleClasses) {
  const NDArray z = array({{0.F, 200.F, -inf}});
  const auto [score, gradient] =
      losses::mcxent().score_and_gradient(array({{1, 0, 0}}), z, activations::softmax());
  EXPECT_EQ(score, 200);
  EXPECT_TRUE(holds(gradient, {-1, 1, 0}));
  EXPECT_EQ(losses::sparse_mcxent().score(array({0}), z, activations::softmax()), 200);
}

TEST(CrossEntropy, TheClassAxisMayComeFromEitherSide) {
  Random rng(1);
  const NDArray z = rng.normal({2, 3, 4});
  const NDArray labels = rng.integers({2, 4}, 0, 3);
  const Loss loss = losses::sparse_mcxent();
  const double wanted = loss.score(labels, z.swap_axes(1, 2), activations::softmax());
  EXPECT_NEAR(loss.with_axis(1).score(labels, z, activations::softmax()), wanted, 1e-6);
  EXPECT_NEAR(loss.score(labels, z, activations::softmax(1)), wanted, 1e-6);
  EXPECT_TRUE(refuses([&] { return loss.with_axis(1).score(labels, z, activations::softmax(0)); },
                      "axis 0"));
  EXPECT_TRUE(
      refuses([&] { return loss.score(labels, z, activations::log_softmax(1)); }, "probabilities"));
}

TEST(CrossEntropy, AVectorUnderSoftmaxIsOneExample) {
  EXPECT_NEAR(losses::sparse_mcxent().score(scalar(2), zeros({4}), activations::softmax()),
              std::log(4), 1e-6);
}

TEST(BinaryCrossEntropy, KeepsItsGradientWhenMostWrong) {
  const Loss loss = losses::binary_xent().with_reduction(Reduction::sum);
  const NDArray z = array({50.F, -50.F, 50.F});
  const NDArray labels = array({0, 1, 1});
  const NDArray scores = loss.score_array(labels, z, activations::sigmoid());
  EXPECT_TRUE(holds(scores, {50, 50, 1.92874985e-22}, 1e-28));
  EXPECT_TRUE(holds(loss.gradient(labels, z, activations::sigmoid()), {1, -1, 0}, 1e-21));
}

TEST(Loss, DegenerateRowsStayFinite) {
  const NDArray z = array({{1.F, 2.F}, {3.F, 4.F}});
  const auto no_pairs = losses::multi_label().score_and_gradient(array({{1, 1}, {0, 0}}), z);
  EXPECT_EQ(no_pairs.score, 0);
  EXPECT_TRUE(holds(no_pairs.gradient, {0, 0, 0, 0}));
  EXPECT_EQ(losses::cosine_proximity().score(z, zeros({2, 2})), 0);
  EXPECT_NEAR(losses::cosine_proximity().score(z * 1e30, z * 1e30), -1, 1e-6);
  EXPECT_EQ(losses::f_measure().score(zeros({3}), zeros({3})), 0);
  EXPECT_EQ(losses::mape().score(zeros({3}), zeros({3})), 0);
  EXPECT_EQ(losses::poisson().score(zeros({3}), zeros({3})), 0);
  EXPECT_EQ(losses::kld(0).score(array({{0, 1}}), array({{0.F, 1.F}})), 0);
  EXPECT_EQ(losses::mse().score(zeros({0, 3}), zeros({0, 3})), 0);
}

TEST(CosineProximity, FloorsTheNormOfATinyPrediction) {
  const NDArray y = array({{3.0, 4.0}});
  const auto [score, gradient] = losses::cosine_proximity().score_and_gradient(y, y * 1e-6);
  EXPECT_NEAR(score, -0.5, 1e-12);
  EXPECT_TRUE(holds(gradient, {-0.6e5, -0.8e5}, 1e-6));
}

TEST(MixtureDensity, DoesNotUnderflowFarFromEveryComponent) {
  const auto [score, gradient] = losses::mixture_density(2).score_and_gradient(
      array({{100.F}}), array({{0.F, 0.F, 0.F, 0.F, 0.F, -50.F}}));
  EXPECT_NEAR(score, 5000 + std::log(2 * std::sqrt(2 * std::numbers::pi)), 1e-3);
  EXPECT_TRUE(holds(gradient, {-0.5, 0.5, -9999, 0, -100, 0}, 1e-3));
}

TEST(MixtureDensity, UnpacksAndSamples) {
  const NDArray one =
      array({0.0, std::log(3.0), std::log(0.5), std::log(0.1), -5.0, 1.0, 5.0, 2.0});
  const Mixture mixture = unpack_mixture(one.broadcast_to({20'000, 8}), 2);
  EXPECT_TRUE(holds(mixture.weights(0), {0.25, 0.75}, 1e-12));
  EXPECT_TRUE(holds(mixture.sigmas(0), {0.5, 0.1}, 1e-12));
  EXPECT_TRUE(matches(mixture.means(0), array({{-5.0, 1.0}, {5.0, 2.0}})));

  Random rng(2);
  const NDArray draws = sample_mixture(mixture, rng);
  const NDArray is_second = (draws(all, 0) > 0).expand_dims(1);
  EXPECT_NEAR(mean(is_second).item<double>(), 0.75, 0.01);
  const NDArray noise =
      where(is_second, (draws - array({5, 2})) / 0.1, (draws - array({-5, 1})) / 0.5);
  EXPECT_TRUE(holds(mean(noise, 0), {0, 0}, 0.03));
  EXPECT_TRUE(holds(stddev(noise, 0), {1, 1}, 0.03));
  EXPECT_TRUE(refuses<ShapeError>([&] { return unpack_mixture(one, 3); }, "3 components"));
}

TEST(CustomLoss, GetsMasksWeightsAndReductionsForFree) {
  const Loss mine = custom_loss(
      "mine", [](const NDArray& y, const NDArray& a) { return square(a - y); },
      [](const NDArray& y, const NDArray& a) { return 2 * (a - y); }, {.averages_outputs = true});
  const NDArray weights = array({1.F, 2.F, 3.F});
  const NDArray y = array({{0.F, nan, 1.F}, {1.F, 1.F, 0.F}});
  const NDArray z = array({{1.F, nan, -1.F}, {0.F, 2.F, 3.F}});
  const NDArray mask = array({{1.F, 0.F, 0.5F}, {1.F, 2.F, 1.F}});
  const Activation f = activations::tanh();
  const auto got = mine.with_weights(weights).score_and_gradient(y, z, f, mask);
  const auto wanted = losses::mse().with_weights(weights).score_and_gradient(y, z, f, mask);
  EXPECT_NEAR(got.score, wanted.score, 1e-6);
  EXPECT_TRUE(matches(got.gradient, wanted.gradient, 1e-6));
}

TEST(CustomLoss, MayCoupleOutputs) {
  const auto length = [](const NDArray& y, const NDArray& a) { return norm2(a - y, -1); };
  const auto slopes = [=](const NDArray& y, const NDArray& a) {
    return (a - y) / length(y, a).expand_dims(-1);
  };
  const Loss distance =
      custom_loss("distance", length, slopes, {.couples_outputs = true}).with_axis(0);
  const NDArray z = array({{3.F, 0.F}, {4.F, 0.F}});
  const NDArray mask = array({2, 0});
  EXPECT_TRUE(holds(distance.score_array(zeros({2, 2}), z, {}, mask), {10, 0}, 1e-6));
  EXPECT_TRUE(holds(distance.gradient(zeros({2, 2}), z, {}, mask), {0.6, 0, 0.8, 0}, 1e-6));
}

TEST(Loss, UsesTheDrawsOfARandomActivation) {
  Random rng(6);
  const NDArray z = rng.normal({5, 4}, f64);
  const Activation drawn = activations::rrelu().for_training(z, rng);
  const NDArray wanted = drawn.backward(z, 2 * drawn(z) / 5);
  EXPECT_TRUE(matches(losses::l2().gradient(zeros({5, 4}), z, drawn), wanted, 1e-14));
}

TEST(Loss, RefusesLogitsWithoutTheirActivation) {
  const NDArray labels = eye(2), z = array({{0.25F, 0.75F}, {-2.F, 3.F}});
  EXPECT_TRUE(refuses([&] { return losses::mcxent().score(labels, z); }, "pass the softmax"));
  EXPECT_TRUE(refuses([&] { return losses::kld().gradient(labels, z); }, "a prediction is -2"));
  EXPECT_TRUE(refuses([&] { return losses::binary_xent().score(labels, z); }, "pass the sigmoid"));
  EXPECT_NEAR(losses::mcxent().score(labels, z, activations::identity(), array({1, 0})),
              std::log(4.0), 1e-6);
}

TEST(Loss, RefusesImpossibleLabelsUnlessMaskedAndWritesNothing) {
  const std::pair<std::string, float> mistakes[] = {
      {"binary_xent", 2}, {"binary_xent", -1}, {"binary_xent", nan}, {"kld", 1.5}, {"kld", -1},
      {"fmeasure", 2},    {"poisson", -1},     {"msle", -1},         {"hinge", 2}};
  for (const auto& mistake : mistakes) {
    for (const char* activation_name : {"identity", "sigmoid", "tanh"}) {
      for (const int at : {0, 36}) {  // in a whole vector, and in the tail
        const Loss f = loss(mistake.first);
        const Activation last = activation(activation_name);
        const NDArray z = full({37}, 0.5), labels = ones({37}), mask = ones({37});
        labels(at).assign(mistake.second);
        mask(at).assign(0);
        const std::string words = f.name() + ": a label is";
        EXPECT_TRUE(refuses([&] { return f.score(labels, z, last); }, words));
        EXPECT_TRUE(refuses([&] { return f.gradient(labels, z, last, {}, z); }, words));
        EXPECT_TRUE(matches(z, full({37}, 0.5)));
        EXPECT_NEAR(f.score(labels, z, last, mask), f.score(ones({36}), z(range(0, 36)), last),
                    1e-6);
      }
    }
  }
}

TEST(Loss, ANanPredictionGivesANanScore) {
  for (const char* name : {"identity", "sigmoid"}) {
    EXPECT_TRUE(
        std::isnan(losses::binary_xent().score(ones({2}), array({0.5F, nan}), activation(name))));
  }
}

TEST(Loss, HingeRefusesLabelsOfZero) {
  const NDArray labels = array({0, 1}), z = array({-2.F, 0.25F});
  EXPECT_TRUE(refuses([&] { return losses::hinge().score(labels, z); }, "2 * labels - 1"));
  EXPECT_TRUE(refuses([&] { return losses::squared_hinge().score(labels, z); }, "a label is 0"));
  EXPECT_EQ(losses::hinge().score(labels, z, activations::identity(), array({0, 1})), 0.75);
}

}  // namespace
}  // namespace nd::nn
