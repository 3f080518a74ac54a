#include <nd/nn/sequences.h>
#include <nd/ops/compare.h>
#include <nd/ops/create.h>
#include <nd/ops/index.h>

#include <cmath>

#include "layers/support.h"

namespace nd::nn {

namespace detail {

NDArray uniform_by_fan(const Shape& shape, std::int64_t fan, Random& rng) {
  return init::uniform(shape, rng, {.fans = {.in = static_cast<double>(fan)}});
}

Variable activate_randomly(Variable z, const Activation& activation, Random& rng) {
  const Activation drawn = activation.for_training(z.value(), rng);
  return activate(std::move(z), drawn);
}

}  // namespace detail

namespace {

using detail::activate_randomly;
using detail::check_size;

/// The first values of a layer's weight [outputs, inputs, kernel...], and of its bias.
struct FirstValues {
  NDArray weight;
  NDArray bias;

  FirstValues(const Shape& shape, const std::optional<Initializer>& init, Random& rng) {
    const std::int64_t size = element_count(shape), fan_in = size / shape[0];
    const std::int64_t fan_out = size / shape[1];
    if (init) {
      const init::Fans fans{static_cast<double>(fan_in), static_cast<double>(fan_out)};
      weight = (*init)(shape, rng, {.fans = fans});
      bias = zeros({shape[0]});
    } else {
      weight = detail::uniform_by_fan(shape, fan_in, rng);
      bias = detail::uniform_by_fan({shape[0]}, fan_in, rng);
    }
  }
};

/// ", relu", or nothing for the identity.
std::string mention(const Activation& activation) {
  return activation.name() == "identity" ? "" : ", " + activation.name();
}

template <int N>
std::string to_text(const PerAxis<N>& sizes) {
  return N == 1 ? std::to_string(sizes[0]) : fmt::format("{}x{}", sizes[0], sizes[N - 1]);
}

}  // namespace

Dense::Dense(Int inputs, Int outputs, Random& rng, const DenseOptions& options)
    : activation_(options.activation) {
  check_size("Dense", "inputs", inputs);
  check_size("Dense", "outputs", outputs);
  const FirstValues first({outputs, inputs}, options.init, rng);
  weight_ = add_parameter("weight", detail::by_inputs(first.weight));
  if (options.bias) bias_ = add_parameter("bias", first.bias);
  if (activation_.is_random()) seed(rng);
}

Variable Dense::forward(const Variable& x) {
  if (activation_.is_random() && is_training()) {
    return activate_randomly(dense(x, weight_, bias_), activation_, random());
  }
  return dense(x, weight_, bias_, activation_);
}

// Padding is zeroed on the way in because its gradient of 0, times a NaN, would reach the weights.
Variable Dense::forward_masked(const Variable& x, const NDArray& mask) {
  return forward(zero_masked(x, mask));
}

std::string Dense::describe() const {
  return fmt::format("Dense({} -> {}{})", weight_.dim(1), weight_.dim(0), mention(activation_));
}

template <int N>
Conv<N>::Conv(Int inputs, Int outputs, PerAxis<N> kernel, Random& rng,
              const ConvLayerOptions<N>& options)
    : options_{options.stride, options.padding, options.dilation, options.groups,
               options.algorithm},
      activation_(options.activation) {
  const std::string_view name = N == 1 ? "Conv1d" : "Conv2d";
  check_size(name, "inputs", inputs);
  check_size(name, "outputs", outputs);
  check_size(name, "groups", options.groups);
  if (inputs % options.groups != 0 || outputs % options.groups != 0) {
    fail("{}: {} groups must divide {} inputs and {} outputs", name, options.groups, inputs.value,
         outputs.value);
  }
  Shape shape{outputs, inputs / options.groups};
  for (int axis = 0; axis < N; ++axis) {
    check_size(name, "the kernel size", kernel[axis]);
    check_size(name, "the stride", options.stride[axis]);
    check_size(name, "the dilation", options.dilation[axis]);
    if (options.padding.sides[axis] < 0) {
      fail("{}: the padding must be at least 0, not {}", name, options.padding.sides[axis]);
    }
    shape.push_back(kernel[axis]);
  }
  const FirstValues first(shape, options.init, rng);
  // In memory the weight is [kernel..., inputs, outputs], which the forward pass reads as it is.
  const NDArray stored =
      N == 1 ? first.weight.contiguous(Order::f)
             : first.weight.permute({2, 3, 1, 0}).contiguous().permute({3, 2, 0, 1});
  weight_ = add_parameter("weight", stored);
  if (options.bias) bias_ = add_parameter("bias", first.bias);
  if (activation_.is_random()) seed(rng);
}

template <int N>
Variable Conv<N>::forward(const Variable& x) {
  Variable z;
  if constexpr (N == 1) {
    z = conv1d(x.as(weight_.dtype()), weight_, bias_, options_);
  } else {
    z = conv2d(x.as(weight_.dtype()), weight_, bias_, options_);
  }
  if (activation_.is_random() && is_training()) {
    return activate_randomly(std::move(z), activation_, random());
  }
  return activate(std::move(z), activation_);
}

template <int N>
Variable Conv<N>::forward_masked(const Variable& x, const NDArray& mask) {
  return forward(zero_masked(x, mask, 1));
}

template <int N>
std::string Conv<N>::describe() const {
  PerAxis<N> kernel = weight_.dim(2);
  kernel.values.back() = weight_.dim(-1);
  return fmt::format("Conv{}d({} -> {}, {}{})", N, weight_.dim(1) * options_.groups, weight_.dim(0),
                     to_text(kernel), mention(activation_));
}

template class Conv<1>;
template class Conv<2>;

template <PoolKind kind, int N>
Variable Pool<kind, N>::forward(const Variable& x) {
  if constexpr (N == 1) {
    return kind == PoolKind::max ? max_pool1d(x, options_) : avg_pool1d(x, options_);
  } else {
    return kind == PoolKind::max ? max_pool2d(x, options_) : avg_pool2d(x, options_);
  }
}

template <PoolKind kind, int N>
std::string Pool<kind, N>::describe() const {
  return fmt::format("{}Pool{}d({})", kind == PoolKind::max ? "Max" : "Avg", N,
                     to_text(options_.kernel));
}

template class Pool<PoolKind::max, 1>;
template class Pool<PoolKind::max, 2>;
template class Pool<PoolKind::average, 1>;
template class Pool<PoolKind::average, 2>;

Variable GlobalPool::forward(const Variable& x) {
  return kind_ == PoolKind::max ? global_max_pool(x) : global_avg_pool(x);
}

Variable GlobalPool::forward_masked(const Variable& x, const NDArray& mask) {
  if (!mask.defined()) return forward(x);
  const Variable kept = zero_masked(x, mask, 1);
  Shape pixels = mask.shape();
  pixels.erase(0);
  const std::int64_t steps = element_count(pixels);
  TimePool pool(kind_ == PoolKind::max ? TimePoolKind::max : TimePoolKind::average);
  return pool(kept.reshape({x.dim(0), x.dim(1), steps}).swap_axes(1, 2),
              mask.reshape({x.dim(0), steps}));
}

std::string GlobalPool::describe() const {
  return kind_ == PoolKind::max ? "GlobalPool(max)" : "GlobalPool(average)";
}

Variable Flatten::forward(const Variable& x) {
  if (x.rank() == 0) fail<ShapeError>("Flatten: the input has rank 0, so it has no batch axis");
  Shape features = x.shape();
  features.erase(0);
  return x.reshape({x.dim(0), element_count(features)});
}

Variable Flatten::forward_masked(const Variable& x, const NDArray& mask) {
  return forward(zero_masked(x, mask));
}

Variable Activate::forward(const Variable& x) {
  if (activation_.is_random() && is_training()) return activate_randomly(x, activation_, random());
  return activate(x, activation_);
}

std::string Activate::describe() const {
  if (activation_.name() != "dropout") return fmt::format("Activate({})", activation_.name());
  return fmt::format("Dropout({})", setting(activation_.settings(), "rate"));
}

Embedding::Embedding(Int count, Int width, Random& rng, const EmbeddingOptions& options)
    : padding_id_(options.padding_id) {
  check_size("Embedding", "the count", count);
  check_size("Embedding", "the width", width);
  if (padding_id_ && (*padding_id_ < 0 || *padding_id_ >= count)) {
    fail("Embedding: the padding id {} is outside [0, {})", *padding_id_, count.value);
  }
  const NDArray table = options.init ? (*options.init)({count, width}, rng).dup(Order::c)
                                     : rng.normal({count, width});
  if (padding_id_) table(*padding_id_).assign(0);
  weight_ = add_parameter("weight", table, {.row_sparse = options.row_sparse});
}

Variable Embedding::forward(const Variable& ids) {
  return embedding(ids.value(), weight_, padding_id_);
}

// Only real ids are looked up, so that padding touches no row and may hold anything.
Variable Embedding::forward_masked(const Variable& ids, const NDArray& mask) {
  if (!mask.defined()) return forward(ids);
  if (mask.shape() != ids.shape()) {
    fail<ShapeError>("Embedding: the mask has shape {}, but the ids have shape {}", mask.shape(),
                     ids.shape());
  }
  const NDArray places = flatnonzero(mask);
  const Variable rows = embedding(nd::take(ids.value(), places), weight_, padding_id_);
  Shape shape = ids.shape();
  shape.push_back(weight_.dim(1));
  return index_add(zeros({ids.size(), weight_.dim(1)}, weight_.dtype()), places, rows, 0)
      .reshape(shape);
}

std::string Embedding::describe() const {
  return fmt::format("Embedding({} -> {})", weight_.dim(0), weight_.dim(1));
}

}  // namespace nd::nn
