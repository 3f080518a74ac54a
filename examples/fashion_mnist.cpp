// Trains a 784-256-128-10 network on Fashion-MNIST, with a hand-written backward pass.
//
//   nd-fashion-mnist [FOLDER OF THE FOUR IDX FILES]

#include <nd/nd.h>
#include <nd/nn.h>
#include <nd/updaters.h>

#include <chrono>
#include <cstdio>
#include <string>
#include <vector>

namespace {

using nd::NDArray;
namespace nn = nd::nn;

constexpr int epochs = 8;
constexpr int batch_size = 128;

struct Examples {
  NDArray images;  // u8 [N, 784]
  NDArray labels;  // u8 [N]
};

Examples load(const std::string& prefix) {
  const NDArray images = nd::load(prefix + "-images-idx3-ubyte.gz");
  const NDArray labels = nd::load(prefix + "-labels-idx1-ubyte.gz");
  if (images.rank() != 3 || labels.shape() != nd::Shape{images.dim(0)}) {
    throw nd::Error(prefix + "-*.gz must hold images, and one label for each");
  }
  return {images.reshape({images.dim(0), -1}), labels};
}

NDArray scaled(const NDArray& pixels) { return pixels.astype(nd::f32).muli(1.0 / 255); }

class Network {
 public:
  // Every weight and bias is a view of one flat array, so a single pass updates them all.
  nd::ParameterSet parameters{{"w1", {784, 256}}, {"b1", {256}},  //
                              {"w2", {256, 128}}, {"b2", {128}},  //
                              {"w3", {128, 10}},  {"b3", {10}}};

  explicit Network(nd::Random& rng) {
    for (const std::string number : {"1", "2", "3"}) {
      Layer layer{parameters["w" + number], parameters["b" + number]};
      layer.weights.value.assign(nn::init::orthogonal(layer.weights.value.shape(), rng));
      layers_.push_back(layer);
    }
  }

  // Returns the scores of each class, before softmax.
  NDArray forward(NDArray x) {
    for (Layer& layer : layers_) {
      layer.input = x;
      x = nd::matmul(x, layer.weights.value).addi(layer.bias.value);
      if (&layer != &layers_.back()) relu_.forward_in_place(x);
    }
    return x;
  }

  // Fills the parameters' gradients from the gradient of the last `forward`'s result.
  void backward(NDArray gradient) {
    for (auto layer = layers_.rbegin(); layer != layers_.rend(); ++layer) {
      nd::matmul(layer->input.t(), gradient, layer->weights.gradient);
      nd::sum(gradient, 0, {}, layer->bias.gradient);
      if (layer + 1 == layers_.rend()) break;  // the images need no gradient
      gradient = nd::matmul(gradient, layer->weights.value.t());
      relu_.backward_from_output(layer->input, gradient, gradient);
    }
  }

 private:
  struct Layer {
    nd::Parameter weights;
    nd::Parameter bias;
    NDArray input;
  };

  std::vector<Layer> layers_;
  nn::Activation relu_ = nn::activation("relu");
};

// One pass over the examples in a fresh order. Returns the mean loss.
double train_epoch(Network& network, nd::updaters::Updater& updater, const Examples& train,
                   nd::Random& rng) {
  const auto softmax = nn::activation("softmax");
  const auto cross_entropy = nn::loss("sparse_mcxent");

  // The last batch is padded to full size, and its mask hides the padding from the loss.
  const std::int64_t count = train.labels.size();
  const std::int64_t batches = (count + batch_size - 1) / batch_size;
  NDArray order = nd::zeros({batches, batch_size}, nd::i64);
  NDArray masks = nd::zeros({batches, batch_size});
  order.ravel()(nd::range(0, count)).assign(rng.permutation(count));
  masks.ravel()(nd::range(0, count)).assign(1);

  double total = 0;
  for (std::int64_t batch = 0; batch < batches; ++batch) {
    const NDArray scores = network.forward(scaled(nd::take(train.images, order(batch), 0)));
    const NDArray labels = nd::take(train.labels, order(batch), 0);
    const auto [loss, gradient] =
        cross_entropy.score_and_gradient(labels, scores, softmax, masks(batch));
    network.backward(gradient);
    updater.step(network.parameters);
    total += loss * masks(batch).sum().item<double>();
  }
  return total / static_cast<double>(count);
}

double accuracy(Network& network, const Examples& test) {
  double right = 0;
  for (std::int64_t first = 0; first < test.labels.size(); first += 1000) {
    const nd::Range rows = nd::range(first, first + 1000);
    const NDArray guesses = network.forward(scaled(test.images(rows))).argmax(1);
    right += nd::sum(guesses == test.labels(rows)).item<double>();
  }
  return right / static_cast<double>(test.labels.size());
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string folder = argc > 1 ? argv[1] : "/usr/share/datasets/fashion-mnist";
  const Examples train = load(folder + "/train");
  const Examples test = load(folder + "/t10k");
  std::printf("SIMD target: %s, %d threads\n%s\n", nd::simd_target().c_str(), nd::num_threads(),
              nd::blas::describe().c_str());

  nd::Random rng(42);
  Network network(rng);
  auto updater = nd::updaters::make("adam", {{"learning_rate", 1e-3}});
  for (int epoch = 1; epoch <= epochs; ++epoch) {
    const auto start = std::chrono::steady_clock::now();
    const double loss = train_epoch(network, updater, train, rng);
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    std::printf("epoch %d/%d  loss %.4f  %.3f s\n", epoch, epochs, loss, time.count());
    std::fflush(stdout);
  }
  std::printf("test accuracy %.4f\n", accuracy(network, test));
} catch (const nd::Error& error) {
  std::fprintf(stderr, "nd-fashion-mnist: %s\n", error.what());
  return 1;
}
