// Whole training steps through the layers: forward, loss, backward and update. Peers get the same
// first weights, and the loss of the first step is compared.

#include <nd/nn/sequences.h>
#include <nd/ops/math.h>
#include <nd/updaters.h>

#include "bench/workload.h"

namespace nd::bench {
namespace {

/// Times steps on one batch. Classes are learned by Adam, and real targets by SGD.
void time_steps(Work& work, nn::Sequential model, const NDArray& x, const NDArray& y) {
  for (const Segment& segment : model.parameters().segments())
    work.share(segment.value.dup(Order::c));
  const bool has_classes = is_integer(y.dtype());
  const nn::Loss loss = has_classes ? nn::losses::sparse_mcxent() : nn::losses::mse();
  const nn::Activation last = has_classes ? nn::activations::softmax() : nn::Activation();
  // The rate is low so that no library's time depends on how soon it has memorised the batch.
  auto updater = updaters::make(has_classes ? "adam" : "sgd", {{"learning_rate", 1e-5}});
  work.time([&] {
    const nn::Variable score = nn::score(loss, y, model(x), last);
    model.backward(score);
    updater.step(model.parameters());
    return score.value();
  });
}

const Family family("training", [] {
  add(Group::training, "step_tiny 1-16-32-1", [](Work& work) {
    Random rng(1);
    const nn::DenseOptions hidden{.activation = nn::activations::leaky_relu()};
    const NDArray x = work.input({work.vary(100), 1}, {0, 1}), y = work.share(nd::exp(x));
    time_steps(work,
               nn::Sequential(nn::Dense(1, 16, rng, hidden), nn::Dense(16, 32, rng, hidden),
                              nn::Dense(32, 1, rng)),
               x, y);
  });
  add(Group::training, "step_mlp 784-256-128-10", [](Work& work) {
    Random rng(1);
    const nn::DenseOptions hidden{.activation = nn::activations::relu()};
    const NDArray x = work.input({work.vary(128), 784}, {0, 1});
    const NDArray y = work.input({x.dim(0)}, {0, 10, i32});
    time_steps(work,
               nn::Sequential(nn::Dense(784, 256, rng, hidden), nn::Dense(256, 128, rng, hidden),
                              nn::Dense(128, 10, rng)),
               x, y);
  });
  add(Group::training, "step_cnn 32-64-128-10", [](Work& work) {
    Random rng(1);
    const nn::Activation relu = nn::activations::relu();
    const nn::ConvLayerOptions<2> conv{.padding = 1, .activation = relu};
    const NDArray x = work.input({work.vary(64), 1, 28, 28}, {0, 1});
    const NDArray y = work.input({x.dim(0)}, {0, 10, i32});
    time_steps(work,
               nn::Sequential(nn::Conv2d(1, 32, 3, rng, conv), nn::MaxPool2d(2),
                              nn::Conv2d(32, 64, 3, rng, conv), nn::MaxPool2d(2), nn::Flatten(),
                              nn::Dense(64 * 7 * 7, 128, rng, {.activation = relu}),
                              nn::Dense(128, 10, rng)),
               x, y);
  });
  add(Group::other, "step_lstm 32x50x64 to 128", [](Work& work) {
    Random rng(1);
    const NDArray x = work.input({work.vary(32), work.vary(50), 64});
    const NDArray y = work.input({x.dim(0)}, {0, 10, i32});
    time_steps(work,
               nn::Sequential(nn::LSTM(64, 128, rng), nn::TimePool(), nn::Dense(128, 10, rng)), x,
               y);
  });
  add(Group::other, "step_attention 32x64x128", [](Work& work) {
    Random rng(1);
    const NDArray x = work.input({work.vary(32), work.vary(64), 128});
    const NDArray y = work.input({x.dim(0)}, {0, 10, i32});
    time_steps(work,
               nn::Sequential(nn::LayerNorm(128), nn::MultiHeadAttention(128, 4, rng),
                              nn::TimePool(), nn::Dense(128, 10, rng)),
               x, y);
  });
  add(Group::other, "step_batch_norm 32x16x28x28", [](Work& work) {
    Random rng(1);
    const NDArray x = work.input({work.vary(32), 16, 28, 28});
    const NDArray y = work.input({x.dim(0)}, {0, 10, i32});
    time_steps(work,
               nn::Sequential(nn::Conv2d(16, 32, 3, rng, {.padding = 1}), nn::BatchNorm(32),
                              nn::Activate(nn::activations::relu()), nn::GlobalPool(),
                              nn::Dense(32, 10, rng)),
               x, y);
  });
});

}  // namespace
}  // namespace nd::bench
