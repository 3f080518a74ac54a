#pragma once

#include <nd/nn/functions.h>
#include <nd/nn/init.h>
#include <nd/nn/module.h>

// Feed-forward layers. Parameters have PyTorch's names, shapes and first values. A layer casts its
// input to the dtype of its parameters, and its constructor throws ValueError for a bad size or
// option.

namespace nd::nn {

/// Options of `Dense`.
struct DenseOptions {
  Activation activation = {};
  bool bias = true;
  /// For the weights; the bias then starts at 0. By default both are uniform within 1 / sqrt(in).
  std::optional<Initializer> init = {};
};

/// PyTorch's Linear and an activation, in one pass: [..., inputs] to [..., outputs].
/// Parameters: `weight` [outputs, inputs] and `bias` [outputs].
class ND_API Dense : public Module {
 public:
  /// Draws the first parameters from `rng`.
  Dense(Int inputs, Int outputs, Random& rng, const DenseOptions& options = {});

  Variable forward(const Variable& x) override;
  Variable forward_masked(const Variable& x, const NDArray& mask) override;
  [[nodiscard]] std::string describe() const override;

  /// The parameter `weight`.
  [[nodiscard]] const Variable& weight() const { return weight_; }
  /// Not `defined()` if the layer has none.
  [[nodiscard]] const Variable& bias() const { return bias_; }

 private:
  Activation activation_;
  Variable weight_;
  Variable bias_;
};

/// Options of `Conv1d` and `Conv2d`. The first five are those of ConvOptions.
template <int N>
struct ConvLayerOptions {
  PerAxis<N> stride = 1;
  Padding<N> padding = 0;
  PerAxis<N> dilation = 1;
  std::int64_t groups = 1;
  ConvAlgorithm algorithm = ConvAlgorithm::automatic;
  Activation activation = {};
  bool bias = true;
  std::optional<Initializer> init = {};  ///< As for Dense.
};

/// A convolution and an activation: [batch, inputs, ...] to [batch, outputs, ...].
/// Parameters: `weight` [outputs, inputs / groups, kernel...] and `bias` [outputs].
/// With a mask, padded positions are read as 0.
template <int N>
class ND_API Conv : public Module {
 public:
  /// `inputs` and `outputs` count channels. Draws the first parameters from `rng`.
  Conv(Int inputs, Int outputs, PerAxis<N> kernel, Random& rng,
       const ConvLayerOptions<N>& options = {});

  Variable forward(const Variable& x) override;
  Variable forward_masked(const Variable& x, const NDArray& mask) override;
  [[nodiscard]] std::string describe() const override;

  /// The parameter `weight`.
  [[nodiscard]] const Variable& weight() const { return weight_; }
  /// Not `defined()` if the layer has none.
  [[nodiscard]] const Variable& bias() const { return bias_; }

 private:
  ConvOptions<N> options_;
  Activation activation_;
  Variable weight_;
  Variable bias_;
};
extern template class Conv<1>;
extern template class Conv<2>;
/// Over [batch, channels, length].
using Conv1d = Conv<1>;
/// Over [batch, channels, height, width].
using Conv2d = Conv<2>;

/// What a pooling layer keeps of each window.
enum class ND_API PoolKind : std::uint8_t { max, average };

/// Pooling over windows. It refuses a mask.
template <PoolKind kind, int N>
class ND_API Pool : public Module {
 public:
  explicit Pool(const PoolOptions<N>& options = {}) : options_(options) {}
  /// Windows of `kernel` along each axis, which do not overlap.
  template <Integer T>
  explicit Pool(T kernel) : options_{.kernel = kernel} {}

  Variable forward(const Variable& x) override;
  [[nodiscard]] std::string describe() const override;

 private:
  PoolOptions<N> options_;
};
extern template class Pool<PoolKind::max, 1>;
extern template class Pool<PoolKind::max, 2>;
extern template class Pool<PoolKind::average, 1>;
extern template class Pool<PoolKind::average, 2>;
/// `max_pool1d` as a layer.
using MaxPool1d = Pool<PoolKind::max, 1>;
/// `max_pool2d` as a layer.
using MaxPool2d = Pool<PoolKind::max, 2>;
/// `avg_pool1d` as a layer.
using AvgPool1d = Pool<PoolKind::average, 1>;
/// `avg_pool2d` as a layer.
using AvgPool2d = Pool<PoolKind::average, 2>;

/// Pooling over all spatial axes: [batch, channels, ...] to [batch, channels]. With a mask, of
/// shape [batch, ...], over the positions that it keeps.
class ND_API GlobalPool : public Module {
 public:
  /// Takes the average or the maximum.
  explicit GlobalPool(PoolKind kind = PoolKind::average) : kind_(kind) {}

  Variable forward(const Variable& x) override;
  Variable forward_masked(const Variable& x, const NDArray& mask) override;
  [[nodiscard]] bool ends_sequence() const override { return true; }
  [[nodiscard]] std::string describe() const override;

 private:
  PoolKind kind_;
};

/// [batch, ...] to [batch, features], in row-major order whatever the layout. With a mask,
/// [batch, time, features] has its padding zeroed first.
class ND_API Flatten : public Module {
 public:
  Variable forward(const Variable& x) override;
  Variable forward_masked(const Variable& x, const NDArray& mask) override;
  [[nodiscard]] bool ends_sequence() const override { return true; }
  [[nodiscard]] std::string describe() const override { return "Flatten"; }
};

/// An activation as a layer of its own.
class ND_API Activate : public Module {
 public:
  explicit Activate(Activation activation) : activation_(std::move(activation)) {}
  /// For an activation that draws in training, such as RReLU or alpha dropout.
  Activate(Activation activation, Random& rng) : Activate(std::move(activation)) { seed(rng); }

  Variable forward(const Variable& x) override;
  Variable forward_masked(const Variable& x, const NDArray& /*mask*/) override {
    return forward(x);
  }
  [[nodiscard]] std::string describe() const override;

 private:
  Activation activation_;
};

/// In training, zeroes each element with probability `rate` and divides the rest by `1 - rate`.
class ND_API Dropout : public Activate {
 public:
  /// Seeds its own draws from `rng`.
  Dropout(double rate, Random& rng) : Activate(activations::dropout(rate), rng) {}
};

/// Options of `BatchNorm`.
struct BatchNormOptions {
  double epsilon = 1e-5;
  double momentum = 0.1;  ///< The share of each batch in the running statistics.
  bool affine = true;     ///< Whether there are `weight` and `bias`.
  std::int64_t axis = 1;  ///< Where the features are: -1 for sequences [batch, time, features].
};

/// Normalises each feature over all other axes: by the batch's statistics in training, and by the
/// running ones at inference. Positions that a mask drops stay out of the statistics, and give 0.
/// Training on fewer than two values of each feature throws ValueError.
///
/// Parameters: `weight` and `bias`. Buffers: `running_mean`, `running_var`, `num_batches_tracked`.
class ND_API BatchNorm : public Module {
 public:
  /// `features` is the extent of the feature axis.
  explicit BatchNorm(Int features, const BatchNormOptions& options = {});

  Variable forward(const Variable& x) override;
  Variable forward_masked(const Variable& x, const NDArray& mask) override;
  [[nodiscard]] std::string describe() const override;

 private:
  Variable normalize(const Variable& x, int axis);

  BatchNormOptions options_;
  Variable weight_;
  Variable bias_;
  Variable running_mean_;
  Variable running_var_;
  Variable batches_;
};

/// Options of `LayerNorm`.
struct LayerNormOptions {
  double epsilon = 1e-5;
  bool affine = true;  ///< Whether there are `weight` and `bias`.
};

/// Normalises each example over its last axes, whose extents are `features`.
/// Parameters: `weight` and `bias`, of that shape.
class ND_API LayerNorm : public Module {
 public:
  /// `features` is a shape, or the extent of the last axis.
  explicit LayerNorm(const Shape& features, const LayerNormOptions& options = {});
  template <Integer T>
  explicit LayerNorm(T features, const LayerNormOptions& options = {})
      : LayerNorm(Shape{features}, options) {}

  Variable forward(const Variable& x) override;
  Variable forward_masked(const Variable& x, const NDArray& mask) override;
  [[nodiscard]] std::string describe() const override;

 private:
  Shape features_;
  double epsilon_;
  Variable weight_;
  Variable bias_;
};

/// Options of `Embedding`.
struct EmbeddingOptions {
  std::optional<std::int64_t> padding_id = {};  ///< Its row starts at 0, and is never trained.
  bool row_sparse = true;  ///< Updaters leave alone the rows that a batch does not look up.
  std::optional<Initializer> init = {};  ///< By default, standard normal.
};

/// Integer ids [...] to vectors [..., width]. Throws IndexError for an id outside [0, count),
/// unless a mask drops it. Parameter: `weight` [count, width].
class ND_API Embedding : public Module {
 public:
  /// Draws the first parameters from `rng`.
  Embedding(Int count, Int width, Random& rng, const EmbeddingOptions& options = {});

  Variable forward(const Variable& ids) override;
  Variable forward_masked(const Variable& ids, const NDArray& mask) override;
  [[nodiscard]] std::string describe() const override;

  /// The parameter `weight`.
  [[nodiscard]] const Variable& weight() const { return weight_; }

 private:
  std::optional<std::int64_t> padding_id_;
  Variable weight_;
};

}  // namespace nd::nn
