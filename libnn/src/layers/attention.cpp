#include <nd/nn/sequences.h>
#include <nd/ops/arithmetic.h>
#include <nd/ops/compare.h>
#include <nd/ops/create.h>

#include <cmath>

#include "layers/support.h"

namespace nd::nn {

constexpr std::string_view attention_name = "MultiHeadAttention";

MultiHeadAttention::MultiHeadAttention(Int width, Int heads, Random& rng,
                                       const AttentionOptions& options)
    : heads_(heads), is_causal_(options.causal) {
  detail::check_size(attention_name, "the width", width);
  detail::check_size(attention_name, "heads", heads);
  if (width % heads != 0) {
    fail("{}: {} heads must divide the width {}", attention_name, heads.value, width.value);
  }
  if (options.dropout != 0) {
    dropout_ = activations::dropout(options.dropout);
    seed(rng);
  }
  const std::int64_t stacked = element_count({3, width});
  weight_ = add_parameter("in_proj_weight",
                          detail::by_inputs(init::xavier_uniform({stacked, width}, rng)));
  if (options.bias) bias_ = add_parameter("in_proj_bias", zeros({stacked}));
  projection_ =
      &add("out_proj", Dense(width, width, rng, {.bias = options.bias, .init = init::uniform}));
}

void MultiHeadAttention::check(const Variable& x) const {
  if (x.rank() != 3 || x.dim(2) != weight_.dim(1)) {
    fail<ShapeError>("{}: input {} must be [batch, time, {}]", attention_name, x.shape(),
                     weight_.dim(1));
  }
}

Variable MultiHeadAttention::attend(const Variable& queries, const Variable& keys,
                                    const Variable& values, const NDArray& key_mask) {
  check(queries);
  check(keys);
  if (values.shape() != keys.shape() || queries.dim(0) != keys.dim(0)) {
    fail<ShapeError>(
        "{}: queries {}, keys {} and values {} must have one batch size, and the last "
        "two one shape",
        attention_name, queries.shape(), keys.shape(), values.shape());
  }
  const auto project = [&](const Variable& x, std::int64_t part) {
    const Range rows = range(part * weight_.dim(1), (part + 1) * weight_.dim(1));
    return dense(x, weight_(rows), bias_.defined() ? bias_(rows) : bias_);
  };
  return mix(project(queries, 0), project(zero_masked(keys, key_mask), 1),
             project(zero_masked(values, key_mask), 2), key_mask);
}

Variable MultiHeadAttention::forward_masked(const Variable& x, const NDArray& mask) {
  check(x);
  const Variable parts =
      dense(zero_masked(x, mask), weight_, bias_).reshape({x.dim(0), x.dim(1), 3, x.dim(2)});
  return zero_masked(mix(parts.slice(2, 0), parts.slice(2, 1), parts.slice(2, 2), mask), mask);
}

Variable MultiHeadAttention::mix(const Variable& queries, const Variable& keys,
                                 const Variable& values, const NDArray& key_mask) {
  const std::int64_t head_width = weight_.dim(1) / heads_;
  const auto by_heads = [&](const Variable& x) {  // [batch, heads, time, head_width]
    return x.reshape({x.dim(0), x.dim(1), heads_, head_width}).swap_axes(1, 2);
  };
  NDArray visible;
  if (key_mask.defined()) visible = key_mask(all, newaxis, newaxis, all) != 0;
  if (is_causal_) {
    const NDArray is_past = arange(keys.dim(1)) <= arange(queries.dim(1)).expand_dims(1);
    visible = visible.defined() ? visible & is_past : is_past;
  }
  Variable weights =
      matmul(by_heads(queries * (1 / std::sqrt(head_width))), by_heads(keys).swap_axes(2, 3));
  weights = visible.defined() ? masked_softmax(weights, visible) : softmax(std::move(weights));
  if (dropout_.is_random() && is_training()) {
    weights = detail::activate_randomly(std::move(weights), dropout_, random());
  }
  return (*projection_)(matmul(weights, by_heads(values)).swap_axes(1, 2).reshape(queries.shape()));
}

std::string MultiHeadAttention::describe() const {
  return fmt::format("{}({}, {} heads{})", attention_name, weight_.dim(1), heads_,
                     is_causal_ ? ", causal" : "");
}

}  // namespace nd::nn
