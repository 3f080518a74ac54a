#include <nd/nn/functions.h>

#include "autograd/graph.h"

namespace nd::nn {
namespace {

template <int N>
using ConvBackward = ConvGradients (*)(const NDArray&, const NDArray&, const NDArray&,
                                       const ConvOptions<N>&, ConvWanted);

template <int N>
Variable convolved(std::string_view name, NDArray y, const Variable& x, const Variable& weight,
                   const Variable& bias, const ConvOptions<N>& options, ConvBackward<N> backward) {
  return record(
      name, std::move(y), {x, weight, bias},
      [x = Saved(x.value()), weight = Saved(weight.value()), options, backward](Backward& b) {
        auto [dx, d_weight, d_bias] =
            backward(*x, *weight, b.gradient(), options, {b.wants(0), b.wants(1), b.wants(2)});
        b.add(0, std::move(dx));
        b.add(1, std::move(d_weight));
        b.add(2, std::move(d_bias));
      });
}

template <class... Options>
Variable pooled(std::string_view name, NDArray y, const Variable& x,
                NDArray (*backward)(const NDArray&, const NDArray&, const Options&...),
                const Options&... options) {
  return record(name, std::move(y), {x}, [x = Saved(x.value()), backward, options...](Backward& b) {
    b.add(0, backward(*x, b.gradient(), options...));
  });
}

}  // namespace

Variable conv1d(const Variable& input, const Variable& weight, const Variable& bias,
                const Conv1dOptions& options) {
  return convolved("conv1d", conv1d(input.value(), weight.value(), bias.value(), options), input,
                   weight, bias, options, conv1d_backward);
}

Variable conv2d(const Variable& input, const Variable& weight, const Variable& bias,
                const Conv2dOptions& options) {
  return convolved("conv2d", conv2d(input.value(), weight.value(), bias.value(), options), input,
                   weight, bias, options, conv2d_backward);
}

Variable max_pool1d(const Variable& input, const Pool1dOptions& options) {
  return pooled("max_pool1d", max_pool1d(input.value(), options), input, max_pool1d_backward,
                options);
}

Variable max_pool2d(const Variable& input, const Pool2dOptions& options) {
  return pooled("max_pool2d", max_pool2d(input.value(), options), input, max_pool2d_backward,
                options);
}

Variable avg_pool1d(const Variable& input, const Pool1dOptions& options) {
  return pooled("avg_pool1d", avg_pool1d(input.value(), options), input, avg_pool1d_backward,
                options);
}

Variable avg_pool2d(const Variable& input, const Pool2dOptions& options) {
  return pooled("avg_pool2d", avg_pool2d(input.value(), options), input, avg_pool2d_backward,
                options);
}

Variable global_max_pool(const Variable& input) {
  return pooled("global_max_pool", global_max_pool(input.value()), input, global_max_pool_backward);
}

Variable global_avg_pool(const Variable& input) {
  return pooled("global_avg_pool", global_avg_pool(input.value()), input, global_avg_pool_backward);
}

}  // namespace nd::nn
