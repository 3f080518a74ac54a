// Learns to continue a text, byte by byte, with an LSTM and truncated backpropagation through time.
//
//   nd-char-lstm FILE [STEPS]

#include <fmt/format.h>
#include <nd/nd.h>
#include <nd/nn.h>
#include <nd/updaters.h>

#include <CLI/CLI.hpp>
#include <fstream>

namespace nn = nd::nn;
using nd::NDArray;

namespace {

constexpr int alphabet = 256, streams = 32, window = 64;

class CharModel : public nn::Module {
 public:
  explicit CharModel(nd::Random& rng)
      : embedding_(add("embedding", nn::Embedding(alphabet, 32, rng))),
        lstm_(add("lstm", nn::LSTM(32, 256, rng))),
        head_(add("head", nn::Dense(256, alphabet, rng))) {}

  /// The logits of each next byte. The state carries on to the next call, but its gradient does
  /// not.
  nn::Variable forward(const nn::Variable& bytes) override {
    const auto [output, state] = lstm_.run(embedding_(bytes), state_);
    state_ = state.detach();
    return head_(output);
  }

  void forget() { state_ = {}; }

 private:
  nn::Embedding& embedding_;
  nn::LSTM& lstm_;
  nn::Dense& head_;
  nn::RecurrentState state_;
};

std::string sample(CharModel& model, NDArray byte, nd::Random& rng) {
  model.forget();
  std::string text;
  while (text.size() < 400) {
    const NDArray chances = nn::softmax(model.predict(byte).ravel());
    byte = rng.choice(alphabet, {1, 1}, {.weights = chances});
    text += static_cast<char>(byte.item<int>());
  }
  return text;
}

}  // namespace

int main(int argc, char** argv) {
  std::string path;
  int steps = 2000;
  CLI::App app("Trains a character LSTM on a text file, and prints a sample of what it learned.");
  app.add_option("file", path)->required()->check(CLI::ExistingFile);
  app.add_option("steps", steps)->check(CLI::PositiveNumber)->capture_default_str();
  CLI11_PARSE(app, argc, argv);

  std::ifstream file(path, std::ios::binary);
  const std::vector<std::uint8_t> bytes(std::istreambuf_iterator<char>(file), {});
  const std::int64_t length = std::ssize(bytes) / streams;
  if (length < 2) {
    fmt::print(stderr, "{} must be readable and hold at least {} bytes\n", path, 2 * streams);
    return 1;
  }
  // Each row is one stretch of the text, so a row's state carries over to its next window.
  const NDArray text = nd::array(bytes)(nd::range(0, streams * length)).reshape({streams, length});

  nd::Random rng(1);
  CharModel model(rng);
  const nn::Loss loss = nn::losses::sparse_mcxent();
  const nn::Activation softmax = nn::activations::softmax();
  auto adam = nd::updaters::make("adam", {{"learning_rate", 3e-3}, {"clip_global_norm", 1}});
  std::int64_t first = 0;
  for (int step = 1; step <= steps; ++step) {
    const NDArray part = text(nd::all, nd::range(first, first + window + 1));
    const NDArray inputs = part(nd::all, nd::range(0, -1));
    const NDArray targets = part(nd::all, nd::range(1, nd::none));
    const nn::Variable score = nn::score(loss, targets, model(inputs), softmax);
    model.backward(score);
    adam.step(model.parameters());
    if (step % 100 == 0) fmt::print("step {}: {:.3f} nats per byte\n", step, score.item<double>());
    if ((first += window) >= length - 1) {
      first = 0;
      model.forget();
    }
  }
  fmt::print("\n{}\n", sample(model, text(0, 0).reshape({1, 1}), rng));
}
