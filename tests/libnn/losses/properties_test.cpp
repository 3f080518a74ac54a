// What must hold for every loss, with every activation that suits it.

#include <nd/derivatives.h>
#include <nd/nn/losses.h>
#include <nd/ops/arithmetic.h>
#include <nd/ops/compare.h>
#include <nd/ops/create.h>
#include <nd/ops/index.h>
#include <nd/ops/reduce.h>
#include <nd/random.h>
#include <nd/runtime/threads.h>

#include "support/expect.h"

namespace nd::nn {
namespace {

using test::matches;

constexpr double nan = std::numeric_limits<double>::quiet_NaN();

class EveryLoss : public testing::TestWithParam<std::string> {
 protected:
  /// Draws `count` examples. Every activation maps `z` into the range that all losses take.
  void draw(std::int64_t count, std::int64_t width, DType dtype = f64) {
    const std::string& name = loss_.name();
    if (name == "fmeasure") width = 2;
    z_ = rng_.uniform({count, width}, 0.1, 0.6, dtype);
    labels_ = name == "sparse_mcxent"    ? rng_.integers({count, 1}, 0, width, dtype)
              : name == "mixturedensity" ? rng_.normal({count, 1}, dtype)
              : name == "multilabel"     ? rng_.bernoulli({count, width}, 0.5, dtype)
                                         : rng_.uniform({count, width}, 0.1, 1, dtype);
  }

  static std::vector<Activation> usual_activations() {
    return {activations::identity(), activations::sigmoid(), activations::tanh(),
            activations::softmax()};
  }

  const Loss loss_ = loss(GetParam());
  Random rng_{11};
  NDArray z_;
  NDArray labels_;
};

TEST_P(EveryLoss, MaskingAnExampleEqualsDeletingIt) {
  for (const Activation& f : usual_activations()) {
    for (const Reduction reduction : {Reduction::mean, Reduction::sum}) {
      for (const int width : {6, 39}) {
        SCOPED_TRACE(f.name());
        draw(rng_.integers({}, 2, 70).item<int>(), width);
        const NDArray kept = rng_.bernoulli({z_.dim(0)}, 0.6);
        const auto spoiled = [&](const NDArray& a) { return where(kept.expand_dims(1), a, nan); };
        const Loss reduced = loss_.with_reduction(reduction);
        const auto masked = reduced.score_and_gradient(spoiled(labels_), spoiled(z_), f, kept);
        const auto deleted =
            reduced.score_and_gradient(compress(labels_, kept, 0), compress(z_, kept, 0), f);
        EXPECT_NEAR(masked.score, deleted.score, 1e-12 * (1 + std::abs(deleted.score)));
        EXPECT_TRUE(matches(compress(masked.gradient, kept, 0), deleted.gradient, 1e-11));
        EXPECT_EQ(count_nonzero(compress(masked.gradient, !kept, 0)).item<int>(), 0);
      }
    }
  }
}

TEST_P(EveryLoss, AWeightOfTwoEqualsRepeatingTheExample) {
  draw(3, 6);
  const NDArray repeats = array({0, 1, 1, 2});
  for (const Activation& f : usual_activations()) {
    EXPECT_NEAR(loss_.score(labels_, z_, f, array({1, 2, 1})),
                loss_.score(take(labels_, repeats, 0), take(z_, repeats, 0), f), 1e-12)
        << f.name();
  }
}

TEST_P(EveryLoss, TheGradientIsTheDerivativeOfTheScoreWithAnyActivation) {
  draw(3, 6);
  const NDArray mask = array({0.5, 0.0, 2.0});
  for (const std::string& name : activation_names()) {
    // Logarithms of these two's outputs are not finite.
    if (name == "logsoftmax" || name == "thresholdedrelu") continue;
    const Activation f = activation(name);
    const NDArray gradient = loss_.gradient(labels_, z_, f, mask);
    const NDArray wanted =
        numerical_gradient([&](const NDArray& z) { return loss_.score(labels_, z, f, mask); }, z_);
    EXPECT_TRUE(matches(gradient, wanted, 1e-6 * (1 + norm_max(wanted).item<double>()))) << name;
  }
}

TEST_P(EveryLoss, GivesTheSameBitsOnAnyNumberOfThreads) {
  const int threads = num_threads();
  for (const int width : {9, 99}) {
    draw(60'000 / width, width, f32);
    const NDArray mask = rng_.uniform({z_.dim(0)});
    const Activation f = activation(loss_.name().ends_with("mcxent") ? "softmax" : "sigmoid");
    set_num_threads(1);
    const auto serial = loss_.score_and_gradient(labels_, z_, f, mask);
    set_num_threads(3);
    const auto shared = loss_.score_and_gradient(labels_, z_, f, mask);
    EXPECT_EQ(serial.score, shared.score);
    EXPECT_FALSE(any(serial.gradient != shared.gradient).item<bool>());
  }
  set_num_threads(threads);
}

INSTANTIATE_TEST_SUITE_P(Losses, EveryLoss, testing::ValuesIn(loss_names()),
                         [](const auto& named) { return named.param; });

}  // namespace
}  // namespace nd::nn
