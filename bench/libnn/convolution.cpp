// Convolution and pooling, forward and backward. Peers get both memory formats, and the faster
// counts; rows that end in "nchw" hold everyone to row-major images.

#include <nd/nn/conv.h>
#include <nd/nn/pool.h>

#include "bench/workload.h"

namespace nd::bench {
namespace {

struct Layer {
  std::int64_t batch, inputs, size, outputs, kernel, stride = 1, groups = 1;
  bool is_channels_last = true;

  [[nodiscard]] std::string name() const {
    const auto n = [](std::int64_t value) { return std::to_string(value); };
    return " " + n(batch) + "x" + n(inputs) + "x" + n(size) + "x" + n(size) +
           (outputs > 0 ? " to " + n(outputs) : "") + " k" + n(kernel) + " s" + n(stride) +
           (groups > 1 ? " g" + n(groups) : "") + (is_channels_last ? "" : " nchw");
  }

  [[nodiscard]] NDArray images(Work& work, const Shape& shape) const {
    const NDArray a = work.input(shape);
    work.parameter("any_format", is_channels_last ? 1 : 0);
    return is_channels_last ? a.permute({0, 2, 3, 1}).dup(Order::c).permute({0, 3, 1, 2}) : a;
  }
};

void add_convolution(const Layer& layer, bool has_backward, const std::string& suffix = "",
                     nn::ConvAlgorithm algorithm = nn::ConvAlgorithm::automatic) {
  const std::string op = has_backward ? "conv2d_and_backward" : "conv2d";
  add(suffix.empty() ? Group::convolution : Group::other, op + layer.name() + suffix,
      [=](Work& work) {
        const std::int64_t padding = layer.kernel / 2;
        const nn::Conv2dOptions options{layer.stride, padding, 1, layer.groups, algorithm};
        const NDArray x = layer.images(work, {work.vary(layer.batch), layer.inputs,
                                              work.vary(layer.size), work.vary(layer.size)});
        // The weight lies in memory as a Conv2d layer keeps it.
        const NDArray w =
            work.input({layer.outputs, layer.inputs / layer.groups, layer.kernel, layer.kernel})
                .permute({2, 3, 1, 0})
                .dup(Order::c)
                .permute({3, 2, 0, 1});
        const NDArray b = work.input({layer.outputs});
        const Shape output = nn::conv2d(x, w, b, options).shape();
        work.parameter("stride", static_cast<double>(layer.stride));
        work.parameter("padding", static_cast<double>(padding));
        work.parameter("groups", static_cast<double>(layer.groups));
        const std::int64_t products = element_count(output) * (w.size() / layer.outputs);
        work.flops((has_backward ? 6.0 : 2.0) * static_cast<double>(products));
        if (!has_backward) return work.time([&] { return nn::conv2d(x, w, b, options); });
        const NDArray dy = layer.images(work, output);
        work.time([&] {
          const NDArray y = nn::conv2d(x, w, b, options);
          const auto [dx, dw, db] = nn::conv2d_backward(x, w, dy, options);
          return Results{y, dx, dw, db};
        });
      });
}

void add_pooling(const Layer& layer, bool is_max) {
  const std::string op = is_max ? "max_pool2d_and_backward" : "avg_pool2d_and_backward";
  add(Group::convolution, op + layer.name(), [=](Work& work) {
    const std::int64_t padding = (layer.kernel - 1) / 2;
    const nn::Pool2dOptions options{layer.kernel, layer.stride, padding};
    const auto forward = is_max ? nn::max_pool2d : nn::avg_pool2d;
    const auto backward = is_max ? nn::max_pool2d_backward : nn::avg_pool2d_backward;
    const NDArray x = layer.images(
        work, {work.vary(layer.batch), layer.inputs, work.vary(layer.size), work.vary(layer.size)});
    const NDArray dy = layer.images(work, forward(x, options).shape());
    work.parameter("kernel", static_cast<double>(layer.kernel));
    work.parameter("stride", static_cast<double>(layer.stride));
    work.parameter("padding", static_cast<double>(padding));
    work.time([&] { return Results{forward(x, options), backward(x, dy, options)}; });
  });
}

const Family family("convolution", [] {
  const Layer middle{64, 32, 14, 64, 3};
  const Layer layers[] = {middle,
                          {64, 32, 14, 64, 3, 1, 1, false},
                          {64, 1, 28, 32, 3},
                          {4, 3, 112, 64, 7, 2},
                          {8, 64, 28, 128, 3, 2},
                          {4, 256, 14, 256, 3},
                          {8, 256, 14, 128, 1},
                          {16, 96, 28, 96, 3, 1, 96}};
  for (const Layer& layer : layers) {
    add_convolution(layer, false);
    add_convolution(layer, true);
  }
  add_convolution(middle, true, " im2col", nn::ConvAlgorithm::im2col);
  if (nn::has_onednn_convolution()) {
    add_convolution(middle, true, " onednn", nn::ConvAlgorithm::onednn);
  }
  for (const bool is_max : {true, false}) {
    add_pooling({64, 32, 28, 0, 2, 2}, is_max);
    add_pooling({64, 32, 28, 0, 2, 2, 1, false}, is_max);
    add_pooling({8, 64, 56, 0, 3, 2}, is_max);
  }
});

}  // namespace
}  // namespace nd::bench
