// Fits a mixture density network to a function with several values, on plain arrays.
//
// x = y + 0.3 sin(2 pi y) folds back on itself, so near x = 0.5 there are three right answers for
// y. Squared error would predict their average. A mixture puts a component on each.

#include <nd/nd.h>
#include <nd/nn.h>
#include <nd/updaters.h>

#include <cstdio>
#include <numbers>

namespace {

namespace nn = nd::nn;
using nd::NDArray;

constexpr int examples = 500;
constexpr int hidden = 32;
constexpr int components = 3;
constexpr int outputs = 3 * components;  // a logit, a log sigma and a mean for each

NDArray curve(const NDArray& y) { return y + 0.3 * nd::sin(2 * std::numbers::pi * y); }

}  // namespace

int main() {
  nd::Random rng(1);
  const NDArray y = rng.uniform({examples, 1});
  const NDArray x = curve(y) + rng.normal({examples, 1}, 0, 0.02);

  nd::ParameterSet parameters(
      {{"w1", {1, hidden}}, {"b1", {hidden}}, {"w2", {hidden, outputs}}, {"b2", {outputs}}});
  auto [w1, dw1] = parameters["w1"];
  auto [b1, db1] = parameters["b1"];
  auto [w2, dw2] = parameters["w2"];
  auto [b2, db2] = parameters["b2"];
  w1.assign(nn::init::lecun_normal(w1.shape(), rng, {.gain = 4}));
  b1.assign(-w1(0) * rng.uniform({hidden}));  // each unit turns somewhere within the data
  w2.assign(nn::init::xavier(w2.shape(), rng, {.gain = 0.3}));

  const nn::Activation tanh = nn::activations::tanh();
  const nn::Loss loss = nn::losses::mixture_density(components);
  auto updater = nd::updaters::adam({.learning_rate = 0.005});
  for (int step = 0; step <= 4000; ++step) {
    const NDArray h = tanh(x.mmul(w1) + b1);
    const auto [score, dz] = loss.score_and_gradient(y, h.mmul(w2) + b2);
    const NDArray dh = tanh.backward_from_output(h, dz.mmul(w2.t()));
    dw2.assign(h.t().mmul(dz));
    db2.assign(dz.sum(0));
    dw1.assign(x.t().mmul(dh));
    db1.assign(dh.sum(0));
    updater.step(parameters);
    if (step % 1000 == 0) std::printf("step %4d  negative log-likelihood %6.3f\n", step, score);
  }

  const NDArray middle = nd::full({1000, 1}, 0.5);
  const nn::Mixture mixture =
      nn::unpack_mixture(tanh(middle.mmul(w1) + b1).mmul(w2) + b2, components);
  std::printf("\nat x = 0.5 the answers are 0.21, 0.50 and 0.79; the network has\n");
  for (int i = 0; i < components; ++i) {
    std::printf("  %.2f +- %.2f with weight %.2f\n", mixture.means.at<double>({0, i, 0}),
                mixture.sigmas.at<double>({0, i}), mixture.weights.at<double>({0, i}));
  }

  const NDArray samples = nn::sample_mixture(mixture, rng);
  const auto on_curve = nd::mean(nd::abs(curve(samples) - middle) < 0.06).item<double>();
  std::printf("%.0f%% of its samples lie on the curve\n", 100 * on_curve);
  return on_curve > 0.9 && nd::min(mixture.weights).item<double>() > 0.1 ? 0 : 1;
}
