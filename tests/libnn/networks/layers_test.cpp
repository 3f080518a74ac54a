#include <nd/nn/sequences.h>
#include <nd/ops/arithmetic.h>
#include <nd/ops/compare.h>
#include <nd/ops/create.h>
#include <nd/ops/math.h>
#include <nd/ops/reduce.h>
#include <nd/runtime/memory.h>
#include <nd/updaters.h>

#include "libnn/networks/gradient_check.h"

namespace nd::nn {
namespace {

using test::differentiates;
using test::holds;
using test::matches;
using test::refuses;

/// A language model whose output layer is tied to its embedding.
class Tied : public Module {
 public:
  explicit Tied(Random& rng)
      : table_(add("table", Embedding(5, 3, rng))), head_(add_parameter("head", table_.weight())) {}
  Variable forward(const Variable& ids) override { return dense(tanh(table_(ids)), head_); }

 private:
  Embedding& table_;
  Variable head_;
};

class Layers : public testing::Test {
 protected:
  testing::AssertionResult passes_check(Module&& layer, const Shape& input) {
    const Variable x = parameter(rng.normal(input, f64));
    return differentiates(layer, {x}, [&] {
      Random same_draws(5);
      layer.use_random(same_draws);
      return layer(x);
    });
  }

  Sequential small_cnn() {
    return Sequential(Conv2d(2, 3, 3, rng, {.padding = 1}), BatchNorm(3), Dropout(0.5, rng),
                      MaxPool2d(2), Flatten(), Dense(12, 2, rng));
  }

  Random rng{4};
};

TEST_F(Layers, PassAGradientCheck) {
  const Activation gelu = activations::gelu(), rrelu = activations::rrelu();
  EXPECT_TRUE(
      passes_check(Dense(3, 4, rng, {.activation = gelu, .init = init::xavier}), {2, 5, 3}));
  EXPECT_TRUE(passes_check(Dense(3, 4, rng, {.activation = rrelu, .bias = false}), {3}));
  EXPECT_TRUE(passes_check(Conv1d(4, 2, 3, rng, {.groups = 2, .activation = rrelu}), {2, 4, 5}));
  EXPECT_TRUE(
      passes_check(Conv2d(2, 3, {2, 3}, rng, {.stride = 2, .activation = gelu}), {2, 2, 4, 5}));
  EXPECT_TRUE(passes_check(Sequential(MaxPool1d(2), AvgPool1d(2), GlobalPool()), {2, 2, 8}));
  EXPECT_TRUE(passes_check(Sequential(AvgPool2d(2), GlobalPool(PoolKind::max)), {2, 2, 4, 4}));
  EXPECT_TRUE(passes_check(Sequential(Dense(3, 4, rng), BatchNorm(4, {.affine = false})), {5, 3}));
  EXPECT_TRUE(passes_check(LayerNorm(19), {2, 3, 19}));
  EXPECT_TRUE(passes_check(LayerNorm(4, {.affine = false}), {4}));
  EXPECT_TRUE(passes_check(LayerNorm({3, 2}), {2, 3, 2}));
  EXPECT_TRUE(passes_check(small_cnn(), {3, 2, 4, 4}));
  Sequential at_inference = small_cnn();
  at_inference.eval();
  EXPECT_TRUE(passes_check(std::move(at_inference), {3, 2, 4, 4}));
}

TEST_F(Layers, NormsPassAGradientCheckAwayFromTheirFirstValues) {
  Sequential norms(BatchNorm(3), LayerNorm(4));
  rng.fill_normal(norms.parameters().values());
  EXPECT_TRUE(passes_check(std::move(norms), {2, 3, 4}));
}

TEST_F(Layers, StateHasPyTorchsNamesAndShapes) {
  std::string text;
  for (const auto& [name, array] : small_cnn().state())
    text += name + to_string(array.shape()) + ' ';
  EXPECT_EQ(text,
            "0.bias[3] 0.weight[3, 2, 3, 3] 1.bias[3] 1.num_batches_tracked[] 1.running_mean[3] "
            "1.running_var[3] 1.weight[3] 5.bias[2] 5.weight[2, 12] ");
}

TEST_F(Layers, ALoadedStateGivesTheSameOutputs) {
  Sequential first = small_cnn(), second = small_cnn();
  const NDArray x = rng.normal({4, 2, 4, 4});
  static_cast<void>(first(x));  // moves the running statistics
  static_cast<void>(second.parameters());
  second.load_state(first.state());
  EXPECT_TRUE(matches(second.predict(x), first.predict(x)));
  EXPECT_TRUE(first.is_training());
}

TEST_F(Layers, AStateThatDoesNotFitChangesNothing) {
  Dense layer(2, 3, rng);
  const NDArray bias = layer.bias().value().dup();
  EXPECT_TRUE(refuses(
      [&] {
        layer.load_state({{"bias", ones({3})}, {"w", ones({3, 2})}});
      },
      "missing: 'weight'; unknown: 'w'"));
  EXPECT_TRUE(refuses<ShapeError>(
      [&] {
        layer.load_state({{"bias", ones({3})}, {"weight", ones({2, 3})}});
      },
      "[2, 3]"));
  EXPECT_TRUE(matches(layer.bias().value(), bias));
}

TEST_F(Layers, ModuleBackwardReplacesGradientsAndZeroesTheUnreached) {
  Sequential model(Dense(2, 2, rng), Dense(2, 1, rng));
  const NDArray x = rng.normal({3, 2});
  sum(model(x)).backward();
  const NDArray once = model.parameters().gradients().dup();
  model.backward(sum(model(x)));
  EXPECT_TRUE(matches(model.parameters().gradients(), once));
  sum(model(x)).backward();
  EXPECT_TRUE(matches(model.parameters().gradients(), 2 * once, 1e-6));
  model.backward(sum(model[0](x)));
  EXPECT_TRUE(holds(model.parameters()["1.weight"].gradient, {0, 0}));
  EXPECT_TRUE(holds(model.parameters()["0.bias"].gradient, {3, 3}));
}

TEST_F(Layers, FrozenLayersAreNotStepped) {
  Sequential model(Dense(2, 2, rng), Dense(2, 1, rng));
  model[0].set_frozen();
  const ArrayMap before = model.state();
  model.backward(sum(model(ones({3, 2}))));
  updaters::make("adamw").step(model.parameters());
  EXPECT_TRUE(array_equal(model.state()["0.weight"], before.at("0.weight")));
  EXPECT_FALSE(array_equal(model.state()["1.weight"], before.at("1.weight")));
  EXPECT_TRUE(refuses([&] { return model[1].parameters(); }, "enclosing module"));
}

TEST_F(Layers, TiedWeightsAppearOnceAndGetBothGradients) {
  Tied model(rng);
  EXPECT_EQ(model.parameters().count(), 15);
  EXPECT_TRUE(differentiates(model, {}, [&] { return model(array({1, 1, 4})); }));
  EXPECT_EQ(model.parameters().segments()[0].touched_rows.size(), 5U);
}

TEST_F(Layers, EmbeddingTouchesOnlyTheRowsThatItLooksUp) {
  Embedding table(6, 2, rng, {.padding_id = 0});
  auto adam = updaters::make("adam");
  sum(table(array({{3, 0}, {3, 5}}))).backward();
  EXPECT_TRUE(holds(table.weight().grad(), {0, 0, 0, 0, 0, 0, 2, 2, 0, 0, 1, 1}));
  EXPECT_EQ(table.parameters().segments()[0].touched_rows.size(), 2U);
  adam.step(table.parameters());

  const NDArray before = table.weight().value().dup();
  table.backward(sum(table(array({1, 0}))));
  adam.step(table.parameters());
  EXPECT_TRUE(holds(any(table.weight().value() != before, 1), {0, 1, 0, 0, 0, 0}));
  EXPECT_TRUE(holds(table.weight().value()(0), {0, 0}));
  EXPECT_TRUE(refuses<IndexError>([&] { return table(array({6})); }, "id 6 is outside [0, 6)"));
  EXPECT_TRUE(refuses<IndexError>([&] { return table(array({-1})); }, "id -1"));
  EXPECT_TRUE(refuses<DTypeError>([&] { return table(array({1.F})); }, "integers"));
}

TEST_F(Layers, DropoutDrawsOnlyInTrainingAndFromTheGivenGenerator) {
  Sequential model(Dropout(0.25, rng));
  const NDArray x = ones({4000});
  Random given(1), copy = given;
  model.use_random(given);
  const NDArray y = model(x).value();
  EXPECT_NEAR(count_nonzero(y).item<double>(), 3000, 120);
  EXPECT_NEAR(y.max().item<double>(), 4.0 / 3, 1e-6);
  EXPECT_FALSE(array_equal(model(x).value(), y));
  model.use_random(copy);
  EXPECT_TRUE(array_equal(model(x).value(), y));
  EXPECT_TRUE(array_equal(model.predict(x), x));
  model.eval();
  EXPECT_TRUE(array_equal(model(x).value(), x));
}

TEST_F(Layers, BatchNormTracksItsStatisticsAndUsesThemAtInference) {
  BatchNorm norm(2, {.epsilon = 0, .momentum = 0.5});
  const NDArray x = array({{1.F, 10.F}, {3.F, 30.F}});
  EXPECT_TRUE(holds(norm(x).value(), {-1, -1, 1, 1}, 1e-6));
  ArrayMap state = norm.state();
  EXPECT_TRUE(holds(state["running_mean"], {1, 10}));
  EXPECT_TRUE(holds(state["running_var"], {1.5, 100.5}));
  EXPECT_TRUE(holds(state["num_batches_tracked"], {1}));
  EXPECT_TRUE(holds(norm.predict(x), {0, 0, 2 / std::sqrt(1.5), 20 / std::sqrt(100.5)}, 1e-6));
  EXPECT_TRUE(refuses([&] { return norm(ones({1, 2})); }, "at least 2 values"));
}

TEST_F(Layers, LayerNormStandardisesDataFarFromZero) {
  const NDArray x = array({{1.F, 2.F, 3.F}, {10001.F, 10002.F, 10003.F}});
  const double edge = std::sqrt(1.5);
  EXPECT_TRUE(holds(LayerNorm(3).predict(x), {-edge, 0, edge, -edge, 0, edge}, 1e-4));
}

TEST_F(Layers, NormsStandardiseValuesWhoseVarianceOverflows) {
  for (const auto& [dtype, huge] : {std::pair{f32, 0x1p100}, std::pair{f64, 0x1p900}}) {
    for (const std::int64_t width : {5, 300}) {
      const NDArray x = rng.normal({40, width}, dtype), dy = rng.normal(x.shape(), dtype);
      const auto expect_no_effect_of = [&](const NDArray& factors, Module&& norm) {
        norm.to(x.dtype());
        const Variable plain = parameter(x), scaled = parameter(x * factors);
        EXPECT_TRUE(allclose(norm(scaled).value(), norm(plain).value(), {.atol = 1e-5}));
        for (const Variable& input : {plain, scaled}) sum(norm(input) * dy).backward();
        EXPECT_TRUE(allclose(scaled.grad() * factors, plain.grad(), {.atol = 1e-5}));
        for (const auto& [name, array] : norm.state())
          EXPECT_TRUE(std::isfinite(norm_max(array).item<double>())) << name;
      };
      // Huge rows or features lie among ordinary ones.
      const NDArray by_row = ones({40, 1}, dtype), by_feature = ones({width}, dtype);
      by_row(range(0, none, 3)).assign(huge);
      by_feature(range(0, none, 3)).assign(huge);
      expect_no_effect_of(by_row, LayerNorm(width, {.epsilon = 0}));
      expect_no_effect_of(by_feature, BatchNorm(width, {.epsilon = 0}));
    }
  }
  EXPECT_TRUE(
      holds(LayerNorm(4).predict(array({3e38F, -3e38F, 3e38F, -3e38F})), {1, -1, 1, -1}, 1e-6));
  EXPECT_TRUE(matches(LayerNorm(77).predict(full({77}, 3e38, f32)), zeros({77})));
}

TEST_F(Layers, SummaryListsLayersAndCounts) {
  Sequential model(Dense(4, 8, rng, {.activation = activations::relu()}), Dropout(0.5, rng),
                   Dense(8, 2, rng));
  model[0].set_frozen();
  EXPECT_EQ(model.summary(),
            "Layer                     Shapes      Parameters\n"
            "Sequential\n"
            "  0: Dense(4 -> 8, relu)  [8, 4] [8]          40\n"
            "  1: Dropout(0.5)\n"
            "  2: Dense(8 -> 2)        [2, 8] [2]          18\n"
            "58 parameters, 18 of them trainable\n");
}

TEST_F(Layers, TrainingConvergesAndMemoryStaysFlatOverTenThousandSteps) {
  const DenseOptions hidden{.activation = activations::leaky_relu()};
  Sequential model(Dense(1, 16, rng, hidden), Dense(16, 32, rng, hidden), Dense(32, 1, rng));
  auto sgd = updaters::make("sgd", {{"learning_rate", 0.05}});
  const NDArray x = rng.uniform({100, 1}), y = nd::exp(x);
  const Loss mse = losses::mse();
  PoolStats early;
  for (int step = 0; step < 10'000; ++step) {
    if (step == 10) early = pool_stats();
    model.backward(score(mse, y, model(x)));
    sgd.step(model.parameters());
  }
  if (pool_enabled()) {
    EXPECT_EQ(pool_stats().bytes_in_use, early.bytes_in_use);
    EXPECT_EQ(pool_stats().system_allocations, early.system_allocations);
  }
  EXPECT_LT(mse.score(y, model.predict(x)), 1e-3);
}

TEST_F(Layers, RefuseBadSizesAndInputs) {
  EXPECT_TRUE(refuses([&] { return Dense(0, 3, rng); }, "inputs must be at least 1"));
  EXPECT_TRUE(refuses([&] { return Conv2d(3, 4, 3, rng, {.groups = 2}); }, "2 groups"));
  EXPECT_TRUE(refuses([&] { return Dropout(1.5, rng); }, "rate"));
  EXPECT_TRUE(refuses<ShapeError>([&] { return Dense(4, 3, rng)(ones({2, 5})); }, "[2, 5]"));
  EXPECT_TRUE(refuses<ShapeError>([&] { return BatchNorm(4)(ones({2, 5})); }, "4 features"));
  EXPECT_TRUE(refuses<ShapeError>([&] { return LayerNorm(4)(ones({2, 5})); }, "[4]"));
  EXPECT_TRUE(refuses<IndexError>([&] { return &small_cnn()[6]; }, "no layer 6"));
  EXPECT_TRUE(refuses<DTypeError>([&] { small_cnn().to(i32); }, "i32"));
  EXPECT_TRUE(refuses([&] { return Activate(activations::rrelu())(ones({2})); }, "generator"));
}

}  // namespace
}  // namespace nd::nn
