// Activations, and masked losses with their gradients.

#include <nd/nn/losses.h>
#include <nd/ops/create.h>

#include "bench/workload.h"

namespace nd::bench {
namespace {

constexpr std::int64_t k64 = 1 << 16;
constexpr std::int64_t m1 = 1 << 20;
constexpr Values logits{-4, 4};

/// The number of examples varies with the seed; that of classes only if it is large.
Shape varied(Work& work, Shape shape) {
  for (std::int64_t& extent : shape) extent = extent > 10 ? work.vary(extent) : extent;
  return shape;
}

void add_elementwise(const std::string& name, std::int64_t count, bool is_backward) {
  const std::string op = is_backward ? "activation_backward " : "activation ";
  add(Group::activations, op + name + " " + short_count(count), [=](Work& work) {
    const nn::Activation f = nn::activation(name);
    const NDArray z = work.input({work.vary(count)}, logits);
    work.parameter("name", name);
    if (!is_backward) return work.time([&] { return f.forward(z); });
    const NDArray gradient = work.input(z.shape());
    work.time([&] { return f.backward(z, gradient); });
  });
}

void add_softmax(const std::string& op, const Shape& shape, int axis) {
  add(Group::activations, op + " " + to_string(shape) + " axis " + std::to_string(axis),
      [=](Work& work) {
        const NDArray z = work.input(varied(work, shape), logits);
        work.parameter("axis", axis);
        if (op == "softmax") return work.time([&] { return nn::softmax(z, axis); });
        if (op == "log_softmax") return work.time([&] { return nn::log_softmax(z, axis); });
        const NDArray mask = work.input(z.shape(), {.dtype = boolean});
        mask.slice(axis, 0).assign(true);
        work.time([&] { return nn::masked_softmax(z, mask, axis); });
      });
}

void add_loss(const std::string& name, const std::string& activation, const Shape& nominal) {
  add(Group::activations, "masked_" + name + " " + to_string(nominal), [=](Work& work) {
    const nn::Loss loss = nn::loss(name, {{"axis", 1}});
    const nn::Activation f = nn::activation(activation);
    const NDArray z = work.input(varied(work, nominal), logits);
    Shape examples = z.shape();
    examples.erase(1);
    const NDArray labels = loss.takes_class_indices()
                               ? work.input(examples, {0, static_cast<double>(z.dim(1)), i64})
                               : work.input(z.shape(), {0, 1});
    // Few examples are masked, so skipping them saves little.
    const NDArray mask = work.share(ones(examples));
    mask(range(0, none, 8)).assign(0);
    nn::ScoreAndGradient result;
    work.time([&] { result = {}, result = loss.score_and_gradient(labels, z, f, mask); },
              [&] {
                return Results{scalar(static_cast<float>(result.score)), result.gradient};
              });
  });
}

const Family family("activations", [] {
  for (const char* name :
       {"relu", "sigmoid", "tanh", "elu", "softplus", "swish", "mish", "gelu", "gelu_tanh"}) {
    add_elementwise(name, m1, false);
  }
  for (const char* name : {"relu", "gelu"}) add_elementwise(name, k64, false);
  for (const char* name : {"relu", "swish", "gelu"}) add_elementwise(name, m1, true);

  const Shape wide{512, 1000}, narrow{k64, 10}, batch{128, 10}, series{64, 20, 500};
  for (const Shape& shape : {wide, narrow, batch, Shape{8192, 64}, series})
    add_softmax("softmax", shape, 1);
  add_softmax("softmax", wide, 0);
  add_softmax("log_softmax", wide, 1);
  add_softmax("masked_softmax", {4096, 128}, 1);

  for (const Shape& shape : {wide, narrow, batch, series})
    add_loss("sparse_mcxent", "softmax", shape);
  for (const Shape& shape : {wide, narrow}) {
    add_loss("mcxent", "softmax", shape);
    add_loss("binary_xent", "sigmoid", shape);
    add_loss("mse", "identity", shape);
  }
  add_loss("mse", "identity", {100, 1});
});

}  // namespace
}  // namespace nd::bench
