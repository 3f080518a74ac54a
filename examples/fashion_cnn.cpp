// Trains a small convolutional network on Fashion-MNIST.
//
//   nd-fashion-cnn [FOLDER]

#include <fmt/format.h>
#include <nd/nd.h>
#include <nd/nn.h>
#include <nd/updaters.h>

#include <chrono>

namespace nn = nd::nn;
using nd::NDArray;

namespace {

constexpr int epochs = 3, batch_size = 64;

struct Images {
  NDArray pixels;  // [count, 1, 28, 28], from 0 to 1
  NDArray labels;

  explicit Images(const std::string& stem)
      : pixels(nd::load(stem + "-images-idx3-ubyte.gz").astype(nd::f32).divi(255).expand_dims(1)),
        labels(nd::load(stem + "-labels-idx1-ubyte.gz")) {}
};

double accuracy(nn::Module& model, const Images& images) {
  double correct = 0;
  for (std::int64_t first = 0; first < images.labels.size(); first += batch_size) {
    const nd::Range batch = nd::range(first, first + batch_size);
    const NDArray guesses = model.predict(images.pixels(batch)).argmax(1);
    correct += nd::sum(guesses == images.labels(batch)).item<double>();
  }
  return correct / static_cast<double>(images.labels.size());
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string folder = argc > 1 ? argv[1] : "/usr/share/datasets/fashion-mnist";
  const Images train(folder + "/train"), test(folder + "/t10k");

  nd::Random rng(1);
  const nn::Activation relu = nn::activations::relu(), softmax = nn::activations::softmax();
  const nn::ConvLayerOptions<2> conv{.padding = "same", .activation = relu, .init = nn::init::relu};
  nn::Sequential model(nn::Conv2d(1, 32, 3, rng, conv), nn::MaxPool2d(2),
                       nn::Conv2d(32, 64, 3, rng, conv), nn::MaxPool2d(2), nn::Flatten(),
                       nn::Dense(64 * 7 * 7, 128, rng, {.activation = relu}),
                       nn::Dense(128, 10, rng));
  fmt::print("{}\n", model.summary());

  const nn::Loss loss = nn::losses::sparse_mcxent();
  auto adam = nd::updaters::adam({.learning_rate = 1e-3});
  for (int epoch = 1; epoch <= epochs; ++epoch) {
    const auto start = std::chrono::steady_clock::now();
    const NDArray order = rng.permutation(train.labels.size());
    for (std::int64_t first = 0; first < order.size(); first += batch_size) {
      const NDArray batch = order(nd::range(first, first + batch_size));
      const nn::Variable logits = model(nd::take(train.pixels, batch, 0));
      model.backward(nn::score(loss, nd::take(train.labels, batch, 0), logits, softmax));
      adam.step(model.parameters());
    }
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    fmt::print("epoch {}: {:.1f} s, test accuracy {:.4f}\n", epoch, time.count(),
               accuracy(model, test));
  }
} catch (const nd::Error& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
