#pragma once

#include <nd/nn/layers.h>

// Layers over sequences [batch, time, features], which is PyTorch's `batch_first=True`.
//
// A mask is [batch, time], and 0 marks padding, which may be anywhere and hold anything. Padding
// changes no other output and no gradient, and its own output is 0.

namespace nd::nn {

/// Options of `RNN`, `GRU` and `LSTM`.
struct RecurrentOptions {
  std::int64_t layers = 1;
  bool bidirectional = false;  ///< The output then has the forward half, then the backward half.
  bool bias = true;
  double dropout = 0;  ///< Between layers.
  bool relu = false;   ///< For `RNN` only: ReLU rather than tanh.
};

/// What a recurrent layer carries from step to step. Each is [layers * directions, batch, hidden],
/// or not `defined()` for zeros. Only an LSTM has a cell.
struct RecurrentState {
  Variable hidden;
  Variable cell;

  /// The same values, through which no gradient flows: truncated backpropagation through time.
  [[nodiscard]] RecurrentState detach() const { return {hidden.detach(), cell.detach()}; }
};

/// A recurrent layer's output at every step, and its state after each sequence's last real step.
struct RecurrentOutput {
  Variable output;
  RecurrentState state;
};

/// What `RNN`, `GRU` and `LSTM` share: [batch, time, inputs] to [batch, time, hidden * directions].
///
/// Parameters: `weight_ih_l0`, `weight_hh_l0`, `bias_ih_l0` and `bias_hh_l0`, and so on for each
/// layer, with `_reverse` appended for the backward direction.
class ND_API Recurrent : public Module {
 public:
  /// The rule of one step.
  enum class Cell : std::uint8_t { rnn, gru, lstm };

  /// For a cell that is chosen at run time. Draws the first parameters from `rng`.
  Recurrent(Cell cell, Int inputs, Int hidden, Random& rng, const RecurrentOptions& options = {});

  /// Runs the sequences from `state`. Throws ShapeError if an argument does not fit.
  [[nodiscard]] RecurrentOutput run(const Variable& x, const RecurrentState& state = {},
                                    const NDArray& mask = {});

  Variable forward(const Variable& x) override { return run(x).output; }
  Variable forward_masked(const Variable& x, const NDArray& mask) override {
    return run(x, {}, mask).output;
  }
  [[nodiscard]] std::string describe() const override;

 private:
  struct Weights {
    Variable input, hidden, input_bias, hidden_bias;
  };

  void check(const Variable& x, const RecurrentState& state) const;

  Cell cell_;
  RecurrentOptions options_;
  std::vector<Weights> weights_;
};

/// Elman's network: `h = tanh(W x + U h + b)`.
class ND_API RNN : public Recurrent {
 public:
  /// Draws the first parameters from `rng`.
  RNN(Int inputs, Int hidden, Random& rng, const RecurrentOptions& options = {})
      : Recurrent(Cell::rnn, inputs, hidden, rng, options) {}
};

/// A gated recurrent unit. Its gates are stacked as reset, update, new.
class ND_API GRU : public Recurrent {
 public:
  /// Draws the first parameters from `rng`.
  GRU(Int inputs, Int hidden, Random& rng, const RecurrentOptions& options = {})
      : Recurrent(Cell::gru, inputs, hidden, rng, options) {}
};

/// Long short-term memory. Its gates are stacked as input, forget, cell, output.
class ND_API LSTM : public Recurrent {
 public:
  /// Draws the first parameters from `rng`.
  LSTM(Int inputs, Int hidden, Random& rng, const RecurrentOptions& options = {})
      : Recurrent(Cell::lstm, inputs, hidden, rng, options) {}
};

/// Options of `MultiHeadAttention`.
struct AttentionOptions {
  bool causal = false;  ///< Query `i` sees only keys up to `i`.
  bool bias = true;
  double dropout = 0;  ///< Of the attention weights.
};

/// Scaled dot-product attention with `heads` heads, which must divide `width`. As a layer, it is
/// self-attention. Time and memory grow with queries times keys.
///
/// Parameters: `in_proj_weight` [3 * width, width], `in_proj_bias`, `out_proj.weight` and
/// `out_proj.bias`.
class ND_API MultiHeadAttention : public Module {
 public:
  /// `heads` must divide `width`. Draws the first parameters from `rng`.
  MultiHeadAttention(Int width, Int heads, Random& rng, const AttentionOptions& options = {});

  /// `queries` [batch, Q, width] attend to `keys` and `values` [batch, K, width]. `key_mask` is
  /// [batch, K], and 0 marks padding: the opposite of PyTorch's `key_padding_mask`.
  [[nodiscard]] Variable attend(const Variable& queries, const Variable& keys,
                                const Variable& values, const NDArray& key_mask = {});

  Variable forward(const Variable& x) override { return forward_masked(x, {}); }
  Variable forward_masked(const Variable& x, const NDArray& mask) override;
  [[nodiscard]] std::string describe() const override;

 private:
  void check(const Variable& x) const;
  Variable mix(const Variable& queries, const Variable& keys, const Variable& values,
               const NDArray& key_mask);

  std::int64_t heads_;
  bool is_causal_;
  Activation dropout_;
  Variable weight_;
  Variable bias_;
  Dense* projection_;
};

/// What `TimePool` keeps of a sequence.
enum class TimePoolKind : std::uint8_t { average, max, sum, last };

/// [batch, time, features] to [batch, features], over the steps that the mask keeps. A sequence
/// with no such step gives 0.
class ND_API TimePool : public Module {
 public:
  /// Takes the average, the maximum, the sum or the last step.
  explicit TimePool(TimePoolKind kind = TimePoolKind::average) : kind_(kind) {}

  Variable forward(const Variable& x) override { return forward_masked(x, {}); }
  Variable forward_masked(const Variable& x, const NDArray& mask) override;
  [[nodiscard]] bool ends_sequence() const override { return true; }
  [[nodiscard]] std::string describe() const override;

 private:
  TimePoolKind kind_;
};

}  // namespace nd::nn
