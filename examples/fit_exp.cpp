// Fits exp(x) on [0, 1] with a 1-16-32-1 network, by SGD on the squared error.

#include <fmt/format.h>
#include <nd/nd.h>
#include <nd/nn.h>
#include <nd/updaters.h>

#include <chrono>
#include <cmath>

namespace nn = nd::nn;
using Clock = std::chrono::steady_clock;

int main() {
  constexpr int steps = 10'000, predictions = 10'000;
  nd::Random rng(1);
  const nd::NDArray x = rng.permutation(nd::linspace(0, 1, 100)).reshape({-1, 1});
  const nd::NDArray y = nd::exp(x);

  const nn::DenseOptions hidden{.activation = nn::activations::leaky_relu()};
  nn::Sequential model(nn::Dense(1, 16, rng, hidden), nn::Dense(16, 32, rng, hidden),
                       nn::Dense(32, 1, rng));
  const nn::Loss loss = nn::losses::mse();
  auto sgd = nd::updaters::sgd({.learning_rate = 0.05});

  const auto start = Clock::now();
  for (int step = 0; step < steps; ++step) {
    model.backward(nn::score(loss, y, model(x)));
    sgd.step(model.parameters());
  }
  const auto trained = Clock::now();

  const nd::NDArray point = nd::array({{0.2F}});
  double prediction = 0;
  for (int i = 0; i < predictions; ++i) prediction = model.predict(point).item<double>();
  const std::chrono::duration<double, std::micro> predicting = Clock::now() - trained;
  const std::chrono::duration<double, std::milli> training = trained - start;

  fmt::print("exp(0.2): predicted {:.4f}, true {:.4f}\n", prediction, std::exp(0.2));
  fmt::print("training: {:.1f} ms for {} steps\n", training.count(), steps);
  fmt::print("one prediction: {:.2f} us\n", predicting.count() / predictions);
}
