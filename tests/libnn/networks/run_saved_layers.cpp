// For each layer NAME, loads FOLDER/NAME.weights.safetensors and runs NAME.inputs.safetensors.
// NAME.results.safetensors gets the outputs in both modes, the gradients and the state afterwards.

#include <nd/io.h>
#include <nd/nn/sequences.h>

#include <iostream>

namespace {

void run(const std::string& stem, nd::nn::Module&& layer) {
  layer.load_state(nd::load_all(stem + ".weights.safetensors"));
  nd::ArrayMap inputs = nd::load_all(stem + ".inputs.safetensors");
  const nd::NDArray predicted = layer.predict(inputs["x"], inputs["mask"]);
  const nd::nn::Variable y = layer(inputs["x"], inputs["mask"]);
  layer.backward(nd::nn::sum(y * inputs["gradient"]));

  nd::ArrayMap results = layer.state();
  results["inference"] = predicted;
  results["training"] = y.value();
  for (const nd::Segment& segment : layer.parameters().segments()) {
    results["gradient of " + segment.name] = segment.gradient;
  }
  nd::save_all(stem + ".results.safetensors", results);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "Usage: run-saved-layers FOLDER\n";
    return 2;
  }
  using namespace nd::nn;
  const std::string folder = std::string(argv[1]) + '/';
  const RecurrentOptions deep{.layers = 2, .bidirectional = true};
  nd::Random rng(1);
  run(folder + "dense", Dense(5, 7, rng));
  run(folder + "conv1d", Conv1d(4, 6, 3, rng, {.stride = 2, .padding = 2, .groups = 2}));
  run(folder + "cnn",
      Sequential(Conv2d(3, 8, {2, 3}, rng, {.padding = "same", .dilation = {3, 2}}), BatchNorm(8),
                 Activate(activations::relu()), MaxPool2d(2), Flatten(), Dense(96, 4, rng)));
  run(folder + "layer_norm", LayerNorm({3, 5}));
  run(folder + "embedding", Embedding(9, 4, rng, {.padding_id = 2}));
  run(folder + "rnn", RNN(5, 6, rng, deep));
  run(folder + "gru", GRU(5, 6, rng, deep));
  run(folder + "lstm", LSTM(5, 6, rng, deep));
  run(folder + "attention", MultiHeadAttention(8, 2, rng, {.causal = true}));
}
