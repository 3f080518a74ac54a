#include <nd/ops/create.h>
#include <nd/updaters/builtin.h>

#include "support/expect.h"

namespace nd::updaters {
namespace {

using test::holds;
using test::refuses;

// Where two arrays at 0 end after one step with gradients of norms 5 and 12.
NDArray after_step(Updater updater) {
  const NDArray w = zeros({3}, f64), gradient = array({-3., -4., -12.});
  updater.step(std::vector{w(range(0, 2)), w(2)}, std::vector{gradient(range(0, 2)), gradient(2)});
  return w;
}

NDArray curve(const Schedule& schedule, std::initializer_list<int> iterations) {
  std::vector<double> values;
  for (const int iteration : iterations) values.push_back(schedule(iteration));
  return array(values);
}

TEST(Clipping, ByValuePerArrayAndGlobally) {
  EXPECT_TRUE(holds(after_step(noop({.clip_value = 3.5})), {3, 3.5, 3.5}));
  EXPECT_TRUE(holds(after_step(noop({.clip_norm = 6})), {3, 4, 6}));
  EXPECT_TRUE(holds(after_step(noop({.clip_global_norm = 6.5})), {1.5, 2, 6}));
  EXPECT_TRUE(holds(after_step(noop({.clip_global_norm = 13})), {3, 4, 12}));
  EXPECT_TRUE(holds(after_step(noop({.normalize = true})), {0.6, 0.8, 1}, 1e-15));
  EXPECT_TRUE(holds(after_step(noop({.gradient_scale = 0.5, .clip_norm = 5})), {1.5, 2, 5}, 1e-15));
  EXPECT_TRUE(holds(after_step(noop({.min_value = 3.5, .max_value = 5})), {3.5, 4, 5}));
}

TEST(Clipping, TheGlobalNormIsThatOfTheClippedArrays) {
  EXPECT_TRUE(holds(after_step(noop({.clip_norm = 6, .clip_global_norm = 8})), {3, 4, 6}));
  EXPECT_TRUE(holds(after_step(noop({.clip_norm = 5, .clip_global_norm = std::sqrt(2)})),
                    {0.6, 0.8, 1}, 1e-15));
}

TEST(Clipping, SurvivesGradientsWhoseSquaresOverflowOrAreZero) {
  for (const NDArray& gradient : {array({3e30F, 4e30F}), array({3e200, 4e200})}) {
    EXPECT_FALSE(noop({.skip_nonfinite = true, .clip_global_norm = 1}).apply(gradient).skipped);
    EXPECT_TRUE(holds(gradient, {0.6, 0.8}, 1e-6));
  }
  const NDArray nothing = zeros({2});
  noop({.normalize = true}).apply(nothing);
  EXPECT_TRUE(holds(nothing, {0, 0}));
  const NDArray faint = array({1e-42F, 0.F});
  noop({.normalize = true}).apply(faint);
  EXPECT_TRUE(holds(faint, {0.5, 0}, 0.5));
}

TEST(Skipping, LeavesEverythingAndIsReported) {
  for (const double bad : {std::nan(""), -unbounded}) {
    Updater updater = adam({}, {.skip_nonfinite = true});
    const NDArray w = ones({40});
    NDArray gradient = ones({40});
    gradient.set({37}, bad);
    EXPECT_TRUE(updater.step(w, gradient).skipped);
    EXPECT_TRUE(updater.apply(gradient).skipped);
    EXPECT_TRUE(holds(w, std::vector(40, 1.0)) && holds(gradient, std::vector(40, 0.0)));
    EXPECT_TRUE(holds(updater.state_view(), std::vector(80, 0.0)));
    EXPECT_EQ(updater.iteration(), 0);
    EXPECT_EQ(updater.skipped_steps(), 2);
    EXPECT_FALSE(updater.step(w, gradient).skipped);
  }
}

TEST(Skipping, IsOffByDefaultSoNanShows) {
  for (const char* name : {"adam", "amsgrad", "adamax", "lion"}) {
    const NDArray gradient = array({std::nan("")});
    make(name, {{"clip_value", 1}}).apply(gradient);
    EXPECT_TRUE(std::isnan(gradient.item<double>())) << name;
  }
}

TEST(Groups, OverrideSomeSettingsAndFollowTheRest) {
  const ParameterSet set({{"a.weight", {1}}, {"a.bias", {1}}, {"b.bias", {1}}}, f64);
  NDArray(set.gradients()).assign(1);
  Updater updater = sgd({.learning_rate = schedules::map({{0, 1}, {1, 10}})});
  const std::size_t last =
      updater.add_group({.positions = {2}, .settings = {{"learning_rate", 3}}});
  updater.add_group({.names = {"*.bias"}, .settings = {{"learning_rate_scale", 2}}});
  updater.step(set);
  updater.set("learning_rate", 4, last);
  updater.step(set);
  EXPECT_TRUE(holds(set["a.weight"].value, {-11}));
  EXPECT_TRUE(holds(set["a.bias"].value, {-22}));
  EXPECT_TRUE(holds(set["b.bias"].value, {-7}));
  EXPECT_EQ(updater.get("learning_rate", 2), 10);
}

TEST(Groups, CanUseAnotherUpdater) {
  const ParameterSet set({{"weight", {1, 1}}, {"bias", {1}}});
  NDArray(set.gradients()).assign(5);
  Updater updater = muon({.learning_rate = 0.1});
  updater.add_group({.names = {"bias"}, .updater = "adamw"});
  updater.step(set);
  EXPECT_TRUE(holds(set["bias"].value, {-0.1}, 1e-6));
  EXPECT_TRUE(holds(set["weight"].value, {-0.0696}, 1e-3));  // five rounds of the quintic, from 1
}

TEST(Groups, MistakesAreRefused) {
  Updater updater = sgd();
  EXPECT_TRUE(refuses([&] { updater.add_group({}); }, "names or positions"));
  EXPECT_TRUE(refuses(
      [&] {
        updater.add_group({{"w"}, {}, {{"clip_global_norm", 1}}});
      },
      "whole step"));
  EXPECT_TRUE(refuses([&] { updater.set("l1", 1, 1); }, "no group 1"));
  updater.add_group({.names = {"*.bais"}});
  EXPECT_TRUE(refuses([&] { updater.step(ParameterSet({{"a.bias", {1}}})); }, "'*.bais'"));
}

TEST(Constraints, BoundTheNormsOverTheirAxes) {
  const auto constrained = [](const NormConstraint& constraint) {
    const NDArray w = array({{3., 4.}, {0.3, 0.4}, {0., 0.}});
    Updater updater = sgd();
    updater.add_constraint(constraint);
    updater.step(w, zeros({3, 2}));
    return w;
  };
  EXPECT_TRUE(holds(constrained({.max = 1, .axes = 1}), {0.6, 0.8, 0.3, 0.4, 0, 0}, 1e-15));
  EXPECT_TRUE(holds(constrained({1, 1, 1}), {0.6, 0.8, 0.6, 0.8, 0, 0}, 1e-15));
  EXPECT_TRUE(holds(constrained({1, 1, 1, 0.5}), {1.8, 2.4, 0.45, 0.6, 0, 0}, 1e-15));
  EXPECT_TRUE(refuses([&] { return constrained({2, 1}); }, "min <= max"));
  EXPECT_TRUE(refuses<ShapeError>([&] { return constrained({.max = 1, .axes = 2}); }, "[3, 2]"));
  EXPECT_TRUE(refuses([] { sgd({}, {.min_value = 0}).apply(ones({1})); }, "need step"));
}

TEST(Constraints, ReachOnlyTheRowsOfASparseStep) {
  const NDArray table = full({2, 1}, 5);
  Updater updater = sgd();
  updater.add_group({.positions = {0}, .constraints = {{.max = 2, .axes = 1}}});
  updater.step_rows(table, array({1}), zeros({1, 1}));
  EXPECT_TRUE(holds(table, {5, 2}));
}

TEST(Schedules, FollowTheirFormulas) {
  using namespace schedules;
  EXPECT_TRUE(holds(curve(exponential(8, 0.5), {0, 1, 3}), {8, 4, 1}));
  EXPECT_TRUE(holds(curve(inverse(36, 0.5, 2), {0, 2, 4}), {36, 9, 4}));
  EXPECT_TRUE(holds(curve(step(8, 0.5, 10), {0, 9, 10, 25}), {8, 8, 4, 2}));
  EXPECT_TRUE(holds(curve(sigmoid(4, -std::log(3), 5), {4, 5, 6, 9999}), {3, 2, 1, 0}, 1e-15));
  EXPECT_TRUE(holds(curve(poly(16, 2, 4), {0, 1, 3, 4, 9}), {16, 9, 1, 0, 0}));
  EXPECT_TRUE(holds(curve(map({{5, 2}, {0, 1}}), {0, 4, 5, 99}), {1, 1, 2, 2}));
  EXPECT_TRUE(holds(curve(ramp(8, 4), {0, 2, 3, 9}), {2, 6, 8, 8}));
  EXPECT_TRUE(
      holds(curve(cosine_warmup(5, 2, 6, 1), {0, 1, 2, 4, 6, 9}), {0, 2.5, 5, 3, 1, 1}, 1e-15));
  EXPECT_TRUE(
      holds(curve(cycle(10, 20), {0, 3, 9, 15, 18, 19, 20}), {1, 4, 10, 4, 1, 0.1, 1}, 1e-15));
  EXPECT_TRUE(holds(curve(cycle(10, 10), {4, 8, 9}), {10, 1, 1}));
  EXPECT_EQ(exponential(8, 0.5).by_epoch()(100, 2), 2);
}

TEST(Schedules, AreMadeByName) {
  EXPECT_EQ(schedules::make("Step", {{"length", 10}, {"initial", 8}, {"rate", 0.5}})(25), 2);
  EXPECT_EQ(schedules::make("map", {{"0", 1}, {"5", 2}})(7), 2);
  EXPECT_EQ(schedules::make("cycle", {{"peak", 10}, {"length", 20}})(3), 4);
  EXPECT_TRUE(refuses([] { return schedules::make("poly", {{"initial", 1}}); }, "given for power"));
  EXPECT_TRUE(refuses([] { return schedules::make("map", {{"x", 1}}); }, "whole number"));
  EXPECT_TRUE(refuses([] { return schedules::map({{1, 1}}); }, "must be 0"));
  EXPECT_TRUE(refuses([] { return schedules::step(1, 0.5, 0); }, "length"));
}

TEST(Schedules, DriveAnySetting) {
  Updater updater = sgd({.learning_rate = 1});
  updater.set("momentum", Schedule([](auto, auto epoch) { return epoch == 0 ? 0.0 : 0.5; }));
  const NDArray w = zeros({1});
  for (const int epoch : {1, 1}) {
    updater.set_epoch(epoch);
    updater.step(w, ones({1}));
  }
  EXPECT_TRUE(holds(w, {-2.5}));
}

TEST(Stages, AGradientBeyondTheParametersRangeIsNotFinite) {
  const NDArray w = ones({2});
  EXPECT_TRUE(adam({}, {.skip_nonfinite = true}).step(w, array({1.0, 1e60})).skipped);
  EXPECT_TRUE(holds(w, {1, 1}));
}

}  // namespace
}  // namespace nd::updaters
