#include <nd/nn/sequences.h>
#include <nd/ops/arithmetic.h>
#include <nd/ops/compare.h>
#include <nd/ops/create.h>
#include <nd/ops/reduce.h>

#include <limits>

#include "libnn/networks/gradient_check.h"

namespace nd::nn {
namespace {

using Cell = Recurrent::Cell;
using test::differentiates;
using test::holds;
using test::matches;
using test::refuses;

constexpr double nan = std::numeric_limits<double>::quiet_NaN();

class Sequences : public testing::Test {
 protected:
  Variable draw(const Shape& shape) { return parameter(rng.normal(shape, f64)); }

  /// Checks that `model` gives `x` [batch, 3, ...] the same outputs and gradients when it is padded
  /// with `junk` at the given places of a longer time axis.
  static void expect_padding_is_absent(Module&& model, const NDArray& x, Scalar junk,
                                       Range real = range(1, 7, 2)) {
    model.to(f64);
    Shape longer = x.shape();
    longer[1] = 7;
    const NDArray padded = full(longer, junk, x.dtype()), mask = zeros({x.dim(0), 7});
    padded(all, real).assign(x);
    mask(all, real).assign(1);

    const Variable plain = model(x);
    model.backward(test::probe(plain));
    const NDArray gradients = model.parameters().gradients().dup();
    Variable masked = model(padded, mask);
    if (!model.ends_sequence()) masked = masked(all, real);
    model.backward(test::probe(masked));
    EXPECT_TRUE(matches(masked.value(), plain.value(), 1e-12)) << model.summary();
    EXPECT_TRUE(matches(model.parameters().gradients(), gradients, 1e-11)) << model.summary();
    EXPECT_GT(norm_max(gradients).item<double>(), 1e-3);
  }

  Random rng{5};
  const NDArray ragged = array({{1, 1, 1, 1}, {0, 1, 0, 1}, {0, 0, 0, 0}});
};

/// One layer's outputs, from the textbook equations, a step at a time.
NDArray by_equations(Cell cell, ArrayMap w, const NDArray& x) {
  const std::int64_t width = w["weight_hh_l0"].dim(1);
  Variable h = zeros({x.dim(0), width}, f64), c = h;
  std::vector<Variable> outputs;
  for (std::int64_t t = 0; t < x.dim(1); ++t) {
    const Variable a = x(all, t).mmul(w["weight_ih_l0"].t()) + w["bias_ih_l0"];
    const Variable b = matmul(h, w["weight_hh_l0"].t()) + w["bias_hh_l0"];
    const auto gate = [&](const Variable& v, int k) {
      return v(all, range(k * width, (k + 1) * width));
    };
    if (cell == Cell::rnn) {
      h = tanh(a + b);
    } else if (cell == Cell::gru) {
      const Variable update = sigmoid(gate(a + b, 1));
      h = (1 - update) * tanh(gate(a, 2) + sigmoid(gate(a + b, 0)) * gate(b, 2)) + update * h;
    } else {
      c = sigmoid(gate(a + b, 1)) * c + sigmoid(gate(a + b, 0)) * tanh(gate(a + b, 2));
      h = sigmoid(gate(a + b, 3)) * tanh(c);
    }
    outputs.push_back(h);
  }
  return stack(outputs, 1).value();
}

TEST_F(Sequences, RecurrentLayersFollowTheirEquations) {
  const NDArray x = rng.normal({3, 5, 4}, f64);
  for (const Cell cell : {Cell::rnn, Cell::gru, Cell::lstm}) {
    Recurrent layer(cell, 4, 19, rng);
    const NDArray narrow = layer.predict(x);
    layer.to(f64);
    const NDArray wanted = by_equations(cell, layer.state(), x);
    EXPECT_TRUE(matches(layer.predict(x), wanted, 1e-13));
    EXPECT_TRUE(matches(narrow, wanted, 1e-5));
  }
}

TEST_F(Sequences, RecurrentLayersPassAGradientCheckThroughOutputsAndStates) {
  const Variable x = draw({3, 4, 2}), h = draw({4, 3, 2}), c = draw({4, 3, 2});
  for (const Cell cell : {Cell::rnn, Cell::gru, Cell::lstm}) {
    Recurrent layer(cell, 2, 2, rng, {.layers = 2, .bidirectional = true, .dropout = 0.2});
    const bool has_cell = cell == Cell::lstm;
    EXPECT_TRUE(differentiates(layer, {x, h, c}, [&] {
      Random same_draws(1);
      layer.use_random(same_draws);
      const auto [y, last] = layer.run(x, {h, has_cell ? c : Variable()}, ragged);
      return concat({y.ravel(), last.hidden.ravel(), (has_cell ? last.cell : c).ravel()});
    })) << layer.describe();
  }
  RNN rectified(2, 3, rng, {.bias = false, .relu = true});
  EXPECT_TRUE(differentiates(rectified, {x}, [&] { return rectified(x); }));
}

TEST_F(Sequences, TheBackwardDirectionIsAForwardPassOverReversedTime) {
  GRU both(2, 3, rng, {.bidirectional = true}), single(2, 3, rng);
  ArrayMap reverse_half = single.state();
  for (auto& [name, array] : reverse_half) array = both.state().at(name + "_reverse");
  single.load_state(reverse_half);
  const NDArray x = rng.normal({2, 4, 2});
  const Range reversed = range(none, none, -1);
  EXPECT_TRUE(matches(both.predict(x)(all, all, range(3, 6)),
                      single.predict(x(all, reversed))(all, reversed), 1e-6));
}

TEST_F(Sequences, ADetachedStateCarriesValuesButNoGradient) {
  LSTM layer(2, 3, rng);
  const Variable early = draw({2, 3, 2}), late = draw({2, 2, 2});
  const RecurrentState carried = layer.run(early).state;
  const Variable y = layer.run(late, carried.detach()).output;
  EXPECT_TRUE(matches(y.value(), layer(concat({early, late}, 1)).value()(all, range(3, 5)), 1e-6));
  sum(y).backward();
  EXPECT_EQ(norm_max(early.grad()).item<double>(), 0);
  EXPECT_GT(norm_max(late.grad()).item<double>(), 0);
}

TEST_F(Sequences, AttentionFollowsItsEquation) {
  MultiHeadAttention attention(6, 2, rng, {.causal = true});
  attention.to(f64);
  rng.fill_normal(attention.parameters().values());
  ArrayMap w = attention.state();
  const NDArray x = rng.normal({1, 4, 6}, f64), mixed = zeros({4, 6}, f64);
  const NDArray parts = x(0).mmul(w["in_proj_weight"].t()) + w["in_proj_bias"];
  for (int head = 0; head < 6; head += 3) {
    for (int t = 0; t < 4; ++t) {
      const auto past = [&](int first) { return parts(range(0, t + 1), range(first, first + 3)); };
      const NDArray scores = past(6 + head).mmul(past(head)(t)) / std::sqrt(3.0);
      mixed(t, range(head, head + 3)).assign(softmax(scores).mmul(past(12 + head)));
    }
  }
  const NDArray wanted = mixed.mmul(w["out_proj.weight"].t()) + w["out_proj.bias"];
  EXPECT_TRUE(matches(attention.predict(x)(0), wanted, 1e-11));
  EXPECT_TRUE(matches(attention.attend(x, x, x).value()(0), wanted, 1e-11));
}

TEST_F(Sequences, MaskedLayersPassAGradientCheck) {
  const Variable x = draw({3, 4, 4}), queries = draw({3, 2, 4}), values = draw({3, 4, 4});
  MultiHeadAttention self(4, 2, rng, {.causal = true, .dropout = 0.3}), cross(4, 1, rng);
  EXPECT_TRUE(differentiates(self, {x}, [&] {
    Random same_draws(1);
    self.use_random(same_draws);
    return self(x, ragged);
  }));
  EXPECT_TRUE(differentiates(cross, {queries, x, values},
                             [&] { return cross.attend(queries, x, values, ragged); }));
  for (const std::int64_t axis : {1, -1}) {
    BatchNorm norm(4, {.axis = axis});
    EXPECT_TRUE(differentiates(norm, {x}, [&] { return norm(x, ragged); }));
  }
  using enum TimePoolKind;
  for (const TimePoolKind kind : {average, max, sum, last}) {
    TimePool pool(kind);
    EXPECT_TRUE(differentiates({x}, [&] { return pool(x, ragged) * pool(x); }));
  }
}

TEST_F(Sequences, TimePoolsSeeOnlyRealSteps) {
  const NDArray x =
      array({{1., 2., 4., 3.}, {nan, -2., nan, -6.}, {nan, nan, nan, nan}}).expand_dims(2);
  EXPECT_TRUE(holds(TimePool().predict(x, ragged), {2.5, -4, 0}));
  EXPECT_TRUE(holds(TimePool(TimePoolKind::max).predict(x, ragged), {4, -2, 0}));
  EXPECT_TRUE(holds(TimePool(TimePoolKind::sum).predict(x, ragged), {10, -8, 0}));
  EXPECT_TRUE(holds(TimePool(TimePoolKind::last).predict(x, ragged), {3, -6, 0}));
  EXPECT_TRUE(holds(GlobalPool(PoolKind::max).predict(x.swap_axes(1, 2), ragged), {4, -2, 0}));
}

TEST_F(Sequences, PaddingChangesNoOutputAndNoGradient) {
  const NDArray x = rng.normal({2, 3, 4}, f64), ids = rng.integers({2, 3}, 0, 9);
  for (const Cell cell : {Cell::rnn, Cell::gru, Cell::lstm}) {
    expect_padding_is_absent(Recurrent(cell, 4, 3, rng, {.layers = 2, .bidirectional = true}), x,
                             nan);
  }
  expect_padding_is_absent(MultiHeadAttention(4, 2, rng), x, nan);
  expect_padding_is_absent(MultiHeadAttention(4, 2, rng, {.causal = true}), x, nan);
  expect_padding_is_absent(BatchNorm(4, {.axis = -1}), x, nan);
  expect_padding_is_absent(LayerNorm(4), x, nan);
  expect_padding_is_absent(
      Sequential(Dense(4, 2, rng), Activate(activations::gelu()), TimePool(TimePoolKind::max)), x,
      nan);
  expect_padding_is_absent(
      Sequential(Embedding(9, 4, rng), Sequential(LSTM(4, 5, rng), TimePool()), Dense(5, 2, rng)),
      ids, -1);
}

TEST_F(Sequences, CrossAttentionIgnoresWhatMaskedKeysAndValuesHold) {
  MultiHeadAttention attention(4, 2, rng);
  const NDArray queries = rng.normal({2, 5, 4}), real = rng.normal({2, 3, 4});
  const NDArray padded = full({2, 4, 4}, nan), mask = (arange(4) < 3).broadcast_to({2, 4});
  padded(all, range(0, 3)).assign(real);
  const Variable plain = attention.attend(queries, real, real);
  attention.backward(test::probe(plain));
  const NDArray gradients = attention.parameters().gradients().dup();
  const Variable masked = attention.attend(queries, padded, padded, mask);
  attention.backward(test::probe(masked));
  EXPECT_TRUE(matches(masked.value(), plain.value(), 1e-5));
  EXPECT_TRUE(matches(attention.parameters().gradients(), gradients, 1e-4));
}

TEST_F(Sequences, PaddingAtTheEndDoesNotLeakIntoAConvolution) {
  Sequential model(Conv1d(2, 3, 3, rng, {.padding = "same"}), BatchNorm(3),
                   Conv1d(3, 2, 3, rng, {.padding = "same"}), GlobalPool());
  const NDArray x = rng.normal({2, 2, 4}), padded = full({2, 2, 6}, nan);
  padded(ellipsis, range(0, 4)).assign(x);
  const NDArray mask = (arange(6) < 4).broadcast_to({2, 6});
  EXPECT_TRUE(matches(model(padded, mask).value(), model(x).value(), 1e-5));
}

TEST_F(Sequences, EmptyBatchesAndEmptySequencesWork) {
  Sequential model(LSTM(2, 4, rng, {.bidirectional = true}), MultiHeadAttention(8, 2, rng),
                   TimePool(), Dense(8, 1, rng));
  for (const Shape& shape : {Shape{0, 3, 2}, Shape{2, 0, 2}}) {
    const Variable y = model(zeros(shape));
    EXPECT_EQ(y.shape(), (Shape{shape[0], 1}));
    model.backward(sum(y));
    EXPECT_EQ(model.parameters().gradients().sum().item<double>(), shape[0]);
  }
}

TEST_F(Sequences, RefuseWhatDoesNotFit) {
  GRU layer(2, 3, rng);
  const NDArray x = ones({4, 5, 2});
  EXPECT_TRUE(refuses<ShapeError>([&] { return layer(x(0)); }, "[batch, time, features]"));
  EXPECT_TRUE(refuses<ShapeError>([&] { return layer(x, ones({5, 4})); }, "[4, 5], not [5, 4]"));
  EXPECT_TRUE(refuses<ShapeError>([&] { return layer.run(x, {ones({4, 3})}); }, "[1, 4, 3]"));
  EXPECT_TRUE(refuses([&] { return MultiHeadAttention(6, 4, rng); }, "4 heads"));
  EXPECT_TRUE(refuses([&] { return MaxPool1d(2)(x, ones({4, 2})); }, "takes no mask"));
}

}  // namespace
}  // namespace nd::nn
