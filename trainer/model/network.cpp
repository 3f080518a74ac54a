// Each layer is run on a small probe as soon as it is made. That gives the next one its input size,
// and leaves all rules about shapes to the library.

#include "model/network.h"

#include <nd/nn/sequences.h>
#include <nd/ops/create.h>

#include <algorithm>

#include "config/named.h"

namespace nd::trainer {
namespace {

using Kind = Value::Kind;
using Layer = std::unique_ptr<nn::Module>;

constexpr int most_depth = 32;
constexpr std::int64_t most_layers = 10'000;

class Residual : public nn::Module {
 public:
  explicit Residual(Layer inner) : inner_(add("inner", std::move(inner))) {}

  nn::Variable forward(const nn::Variable& x) override { return forward_masked(x, {}); }
  nn::Variable forward_masked(const nn::Variable& x, const NDArray& mask) override {
    return x + inner_(x, mask);
  }
  [[nodiscard]] std::string describe() const override { return "Residual"; }

 private:
  nn::Module& inner_;
};

template <class Type, class... Arguments>
Layer make(const Value& layer, Arguments&&... arguments) {
  return layer.blame([&]() -> Layer { return std::make_unique<Type>(arguments...); });
}

template <int N>
nn::PerAxis<N> per_axis(const Value& setting, std::int64_t otherwise, std::int64_t low = 1) {
  if (!setting.is(Kind::list)) return setting.integer_or(otherwise, low);
  if (setting.items.size() != N) setting.refuse("must be one integer, or a list of {}", N);
  nn::PerAxis<N> result = 0;
  for (int axis = 0; axis < N; ++axis) result.values[axis] = setting.items[axis].integer(low);
  return result;
}

template <int N>
nn::Padding<N> padding_of(const Value& setting) {
  if (!setting.is(Kind::text)) return per_axis<N>(setting, 0, 0);
  return setting.blame([&] { return nn::Padding<N>(setting.text()); });
}

// `value` with each "$name" replaced by that entry of `arguments`.
Value substitute(Value value, const Value& arguments) {
  for (Value& item : value.items) item = substitute(std::move(item), arguments);
  if (!value.is(Kind::text) || !value.characters.starts_with('$')) return value;
  Names names;
  for (const Value& argument : arguments.items) names.push_back(argument.key);
  Value argument =
      arguments.items[find_name(value.place, "parameter", value.characters.substr(1), names)];
  argument.key = value.key;
  return argument;
}

class Builder {
 public:
  Builder(const Value& description, const Encoding& encoding, Random& rng)
      : model_(description["model"]),
        blocks_(description["blocks"]),
        encoding_(encoding),
        rng_(rng) {
    for (const Type& type : types) type_names_.emplace_back(type.name);
    if (blocks_ && !blocks_.is(Kind::table)) blocks_.refuse("must be a table of blocks");
    for (const Value& block : blocks_.items) {
      block.allow({"layers", "parameters", "residual"});
      if (std::ranges::count(type_names_, block.key) > 0) block.refuse("a layer has this name");
      type_names_.push_back(block.key);
    }
    // Mistakes in these two are reported even if no layer takes them up.
    if (model_["activation"])
      inherited_activation_ = make_named(model_["activation"], nn::activation);
    if (model_["init"]) inherited_init_ = make_named(model_["init"], nn::initializer);

    network_.keeps_time = features_are_last_ = encoding.vocabulary_size() > 0;
    network_.input = encoding.example_shape();
    if (const Value& shape = description["data"]["shape"]) reshape_input(shape);
  }

  Network build() && {
    const Value& layers = model_.need("layers");
    if (!layers.is(Kind::list) || layers.items.empty())
      layers.refuse("must be a list of sizes or of layers");
    const Value listed = layers.items.front().is(Kind::integer) ? dense_layers(layers) : layers;
    Shape shape = network_.input;
    shape.insert(0, 2);
    probe_ = network_.keeps_time ? zeros({2, 1}, i32) : zeros(shape);
    network_.widest = probe_.size() / 2;
    network_.layers = sequence(listed, 0, true);
    network_.output = probe_.shape();
    network_.output.erase(0);
    if (network_.keeps_time) network_.output.erase(0);
    return std::move(network_);
  }

 private:
  struct Type {
    const char* name;
    Layer (Builder::*make)(const Value&);
    bool needs_fixed_shape;
    Names keys;
  };
  static const std::vector<Type> types;

  void reshape_input(const Value& setting) {
    Shape shape;
    if (setting.items.size() >= max_rank) setting.refuse("has too many axes");
    for (const Value& extent : setting.one_or_more()) shape.push_back(extent.integer());
    if (setting.blame([&] { return element_count(shape); }) != element_count(network_.input))
      setting.refuse("examples of shape {} cannot take the shape {}", network_.input, shape);
    network_.input = shape;
  }

  Value dense_layers(const Value& sizes) {
    if (network_.keeps_time)
      sizes.refuse("text needs a list of layers, starting with an embedding");
    if (sizes.items.size() < 2) sizes.refuse("must have an input size and an output size");
    network_.input = {element_count(network_.input)};
    if (sizes.items.front().integer() != network_.input[0]) {
      sizes.refuse("the first size is {}, but an example has {} features",
                   sizes.items.front().whole, network_.input[0]);
    }
    if (!model_["activation"]) inherited_activation_ = nn::activation("relu");
    Value layers{.kind = Kind::list};
    for (Value size : std::span(sizes.items).subspan(1)) {
      Value& layer = layers.items.emplace_back(empty_table(size.place));
      layer.set({.kind = Kind::text, .key = "type", .characters = "dense"});
      size.key = "outputs";
      layer.set(std::move(size));
    }
    return layers;
  }

  std::unique_ptr<nn::Sequential> sequence(const Value& layers, int depth, bool ends_network) {
    if (!layers.is(Kind::list) || layers.items.empty()) layers.refuse("must be a list of layers");
    if (depth > most_depth)
      layers.refuse("blocks nest over {} deep; does one use itself?", most_depth);
    auto result = std::make_unique<nn::Sequential>();
    for (const Value& written : layers.items) {
      const Value layer = as_table(written);
      const Value& type = layer.need("type");
      const std::size_t index = find_name(type.place, "layer", type.text(), type_names_);
      for (std::int64_t left = layer["repeat"].integer_or(1, 0); left-- > 0;) {
        if (++count_ > most_layers) layer.refuse("a network may have {} layers", most_layers);
        is_last_ = ends_network && &written == &layers.items.back() && left == 0;
        result->append(index < types.size() ? simple(types[index], layer)
                                            : block(blocks_[type_names_[index]], layer, depth));
      }
    }
    return result;
  }

  // "flatten" is short for { type = "flatten" }.
  static Value as_table(Value layer) {
    if (!layer.is(Kind::text)) return layer;
    Value table = empty_table(layer.place);
    layer.key = "type";
    table.set(std::move(layer));
    return table;
  }

  Layer simple(const Type& type, const Value& layer) {
    Names keys = type.keys;
    keys.insert(keys.end(), {"type", "repeat"});
    layer.allow(keys);
    if (type.needs_fixed_shape && network_.keeps_time)
      layer.refuse("{} cannot take texts, whose lengths differ", type.name);
    if (probe_.dtype() == i32 && type.make != &Builder::embedding)
      layer.refuse("text needs an embedding as its first layer");
    network_.ends_in_activation = false;
    Layer made = (this->*type.make)(layer);
    probe_ = layer.blame([&] { return made->predict(probe_); });
    network_.widest = std::max(network_.widest, probe_.size() / 2);
    if (made->ends_sequence()) network_.keeps_time = false;
    return made;
  }

  Layer block(const Value& definition, const Value& use, int depth) {
    const Value& defaults = definition["parameters"];
    Names keys{"type", "repeat"};
    if (defaults && !defaults.is(Kind::table)) defaults.refuse("must be a table of defaults");
    Value arguments = empty_table(use.place);
    for (const Value& parameter : defaults.items) {
      if (parameter.key == "type" || parameter.key == "repeat")
        parameter.refuse("the name is taken");
      keys.push_back(parameter.key);
      arguments.set(use[parameter.key] ? use[parameter.key] : parameter);
    }
    use.allow(keys);

    const Shape before = probe_.shape();
    Layer inner = sequence(substitute(definition.need("layers"), arguments), depth + 1, is_last_);
    if (!definition["residual"].flag_or(false)) return inner;
    if (probe_.shape() != before)
      use.refuse("a residual block must keep the shape, but turns {} into {}", before,
                 probe_.shape());
    return std::make_unique<Residual>(std::move(inner));
  }

  [[nodiscard]] std::int64_t outputs(const Value& layer) const {
    return is_last_ && !layer["outputs"] ? encoding_.label_width()
                                         : layer.need("outputs").integer();
  }

  // The last layer inherits none, since the loss applies the output activation.
  nn::Activation activation(const Value& layer) {
    if (!layer["activation"]) return is_last_ ? nn::Activation() : inherited_activation_;
    nn::Activation own = make_named(layer["activation"], nn::activation);
    network_.ends_in_activation = own.name() != nn::Activation().name();
    return own;
  }

  [[nodiscard]] std::optional<nn::Initializer> init(const Value& layer) const {
    if (!layer["init"]) return inherited_init_;
    return make_named(layer["init"], nn::initializer);
  }

  // A layer that sees later tokens would read the answer that it is to predict.
  bool looks_ahead(const Value& setting, bool looks) const {
    if (looks && encoding_.task() == Task::next_token)
      setting.refuse("a model of the next token must not look ahead");
    return looks;
  }

  Layer dense(const Value& layer) {
    const nn::DenseOptions options{activation(layer), layer["bias"].flag_or(true), init(layer)};
    return make<nn::Dense>(layer, probe_.dim(-1), outputs(layer), rng_, options);
  }

  template <int N>
  Layer conv(const Value& layer) {
    if (probe_.rank() != N + 2) {
      layer.refuse(
          "conv{}d takes a channel axis and {} more, but an example has {}; see data.shape", N, N,
          probe_.rank() - 1);
    }
    const nn::ConvLayerOptions<N> options{.stride = per_axis<N>(layer["stride"], 1),
                                          .padding = padding_of<N>(layer["padding"]),
                                          .dilation = per_axis<N>(layer["dilation"], 1),
                                          .groups = layer["groups"].integer_or(1),
                                          .activation = activation(layer),
                                          .bias = layer["bias"].flag_or(true),
                                          .init = init(layer)};
    return make<nn::Conv<N>>(layer, probe_.dim(1), outputs(layer),
                             per_axis<N>(layer.need("kernel"), 0), rng_, options);
  }

  template <nn::PoolKind kind, int N>
  Layer pool(const Value& layer) {
    const nn::PoolOptions<N> options{.kernel = per_axis<N>(layer["kernel"], 2),
                                     .stride = per_axis<N>(layer["stride"], 0),
                                     .padding = padding_of<N>(layer["padding"])};
    return make<nn::Pool<kind, N>>(layer, options);
  }

  Layer global_pool(const Value& layer) {
    const bool is_max = layer["kind"].choice({"average", "max"}) == 1;
    return make<nn::GlobalPool>(layer, is_max ? nn::PoolKind::max : nn::PoolKind::average);
  }

  Layer time_pool(const Value& layer) {
    const std::size_t kind = layer["kind"].choice({"average", "max", "sum", "last"});
    return make<nn::TimePool>(layer, static_cast<nn::TimePoolKind>(kind));
  }

  Layer flatten(const Value& layer) { return make<nn::Flatten>(layer); }

  Layer activate(const Value& layer) {
    static_cast<void>(layer.need("activation"));
    return make<nn::Activate>(layer, activation(layer), rng_);
  }

  Layer dropout(const Value& layer) {
    return make<nn::Dropout>(layer, layer.need("rate").number(), rng_);
  }

  Layer batch_norm(const Value& layer) {
    network_.has_batch_norm = true;
    const nn::BatchNormOptions options{.epsilon = layer["epsilon"].number_or(1e-5),
                                       .momentum = layer["momentum"].number_or(0.1),
                                       .axis = features_are_last_ ? -1 : 1};
    return make<nn::BatchNorm>(layer, probe_.dim(options.axis), options);
  }

  Layer layer_norm(const Value& layer) {
    const nn::LayerNormOptions options{.epsilon = layer["epsilon"].number_or(1e-5)};
    return make<nn::LayerNorm>(layer, probe_.dim(-1), options);
  }

  Layer embedding(const Value& layer) {
    if (probe_.dtype() != i32) layer.refuse("an embedding is the first layer of a text model");
    // Every row is stepped, so that the result does not depend on which rank looked it up.
    const nn::EmbeddingOptions options{.row_sparse = false,
                                       .init = layer["init"] ? init(layer) : std::nullopt};
    return make<nn::Embedding>(layer, encoding_.vocabulary_size(), outputs(layer), rng_, options);
  }

  template <class Cell>
  Layer recurrent(const Value& layer) {
    features_are_last_ = true;
    const Value& both_ways = layer["bidirectional"];
    const nn::RecurrentOptions options{
        .layers = layer["layers"].integer_or(1, 1, most_layers),
        .bidirectional = looks_ahead(both_ways, both_ways.flag_or(false)),
        .dropout = layer["dropout"].number_or(0)};
    return make<Cell>(layer, probe_.dim(-1), outputs(layer), rng_, options);
  }

  Layer attention(const Value& layer) {
    features_are_last_ = true;
    const Value& causal = layer["causal"];
    const nn::AttentionOptions options{
        .causal = !looks_ahead(causal, !causal.flag_or(encoding_.task() == Task::next_token)),
        .dropout = layer["dropout"].number_or(0)};
    return make<nn::MultiHeadAttention>(layer, probe_.dim(-1), layer["heads"].integer_or(1), rng_,
                                        options);
  }

  const Value& model_;
  const Value& blocks_;
  const Encoding& encoding_;
  Random& rng_;
  Names type_names_;
  nn::Activation inherited_activation_;
  std::optional<nn::Initializer> inherited_init_;

  Network network_;
  NDArray probe_;  ///< Two examples, as the layers so far leave them.
  std::int64_t count_ = 0;
  bool is_last_ = false;
  bool features_are_last_ = false;
};

const Names conv_keys = {"outputs", "kernel",     "stride", "padding", "dilation",
                         "groups",  "activation", "bias",   "init"};
const Names pool_keys = {"kernel", "stride", "padding"};
const Names recurrent_keys = {"outputs", "layers", "bidirectional", "dropout"};

const std::vector<Builder::Type> Builder::types = {
    {"dense", &Builder::dense, false, {"outputs", "activation", "bias", "init"}},
    {"conv1d", &Builder::conv<1>, true, conv_keys},
    {"conv2d", &Builder::conv<2>, true, conv_keys},
    {"max_pool1d", &Builder::pool<nn::PoolKind::max, 1>, true, pool_keys},
    {"max_pool2d", &Builder::pool<nn::PoolKind::max, 2>, true, pool_keys},
    {"avg_pool1d", &Builder::pool<nn::PoolKind::average, 1>, true, pool_keys},
    {"avg_pool2d", &Builder::pool<nn::PoolKind::average, 2>, true, pool_keys},
    {"global_pool", &Builder::global_pool, true, {"kind"}},
    {"flatten", &Builder::flatten, true, {}},
    {"activation", &Builder::activate, false, {"activation"}},
    {"dropout", &Builder::dropout, false, {"rate"}},
    {"batch_norm", &Builder::batch_norm, false, {"epsilon", "momentum"}},
    {"layer_norm", &Builder::layer_norm, false, {"epsilon"}},
    {"embedding", &Builder::embedding, false, {"outputs", "init"}},
    {"rnn", &Builder::recurrent<nn::RNN>, false, recurrent_keys},
    {"gru", &Builder::recurrent<nn::GRU>, false, recurrent_keys},
    {"lstm", &Builder::recurrent<nn::LSTM>, false, recurrent_keys},
    {"attention", &Builder::attention, false, {"heads", "causal", "dropout"}},
    {"time_pool", &Builder::time_pool, false, {"kind"}}};

}  // namespace

Network build_network(const Value& description, const Encoding& encoding, Random& rng) {
  return Builder(description, encoding, rng).build();
}

}  // namespace nd::trainer
