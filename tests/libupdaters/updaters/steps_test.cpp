#include <nd/ops/arithmetic.h>
#include <nd/ops/create.h>
#include <nd/random.h>
#include <nd/runtime/memory.h>
#include <nd/runtime/threads.h>
#include <nd/updaters/builtin.h>

#include "support/expect.h"

namespace nd::updaters {
namespace {

using test::holds;
using test::matches;
using test::refuses;

class EveryUpdater : public testing::TestWithParam<std::string> {
 protected:
  Random rng{5};
};

INSTANTIATE_TEST_SUITE_P(, EveryUpdater, testing::ValuesIn(names()),
                         [](const auto& each) { return each.param; });

TEST_P(EveryUpdater, MinimisesAQuadratic) {
  Updater updater = make(GetParam(), {{"weight_decay", 0}});
  const bool needs_large_rate = GetParam() == "adadelta" || GetParam() == "adagrad";
  updater.set("learning_rate", schedules::poly(needs_large_rate ? 3 : 0.1, 1, 1000));
  const NDArray target = rng.normal({3, 4});
  const NDArray curvature = rng.uniform({3, 4}, 0.3, 1);
  const NDArray w = zeros({3, 4});
  for (int step = 0; step < 1000; ++step) updater.step(w, (w - target) * curvature);
  EXPECT_TRUE(matches(w, target, 0.01));
}

TEST_P(EveryUpdater, ApplyThenSubtractGivesTheBitsOfStep) {
  const Settings stages{{"weight_decay", 0.1}, {"l1", 0.01}, {"clip_norm", 2}};
  Updater stepping = make(GetParam(), stages);
  Updater applying = make(GetParam(), stages);
  const NDArray stepped = rng.normal({5, 7});
  NDArray applied = stepped.dup();
  for (int step = 0; step < 8; ++step) {
    const NDArray gradient = rng.normal({5, 7});
    stepping.step(stepped, gradient);
    applying.apply(gradient, applied);
    applied -= gradient;
  }
  EXPECT_TRUE(matches(stepped, applied));
}

TEST_P(EveryUpdater, GivesTheSameBitsWhenLayoutsChangeBetweenSteps) {
  Updater plain = make(GetParam());
  Updater mixed = make(GetParam());
  const NDArray w = rng.normal({6, 9});
  NDArray columns = w.dup(Order::f);
  for (int step = 0; step < 4; ++step) {
    const NDArray gradient = rng.normal({6, 9});
    plain.step(w, gradient);
    mixed.step(columns, gradient.dup(step % 2 == 0 ? Order::f : Order::c));
  }
  EXPECT_TRUE(matches(plain.state().at("state"), mixed.state().at("state")));
  // The parameters change their order too, and then the state is looked at.
  const NDArray gradient = rng.normal({6, 9}), rows = columns.dup(Order::c);
  mixed.step(rows, gradient);
  mixed.step(columns.assign(rows), gradient);
  const NDArray view = mixed.state_view();
  mixed.step(columns, gradient);
  for (int step = 0; step < 3; ++step) plain.step(w, gradient);
  EXPECT_TRUE(matches(w, columns));
  EXPECT_TRUE(matches(plain.state_view(), view));
}

TEST_P(EveryUpdater, ResumesWithTheSameBits) {
  for (const DType dtype : {f32, bf16}) {
    const auto fresh = [&] {
      Updater updater = make(GetParam());
      updater.set("learning_rate", schedules::ramp(schedules::exponential(0.1, 0.5).by_epoch(), 9));
      return updater;
    };
    Updater first = fresh();
    const NDArray w = rng.normal({4, 5}).astype(dtype);
    const NDArray gradient = rng.normal({4, 5}).astype(dtype);
    first.set("gradient_scale", 0.5);
    first.set_epoch(2);
    for (int step = 0; step < 4; ++step) first.step(w, gradient);
    const ArrayMap saved = first.state();
    const NDArray resumed = w.dup();
    for (int step = 0; step < 4; ++step) first.step(w, gradient);

    Updater second = fresh();
    second.load_state(saved);
    for (int step = 0; step < 4; ++step) second.step(resumed, gradient);
    EXPECT_TRUE(matches(resumed, w));
    EXPECT_TRUE(matches(second.state_view(), first.state_view()));
  }
}

TEST_P(EveryUpdater, StandsStillAtRateZeroAndWithoutGradient) {
  const NDArray w = ones({2, 3});
  make(GetParam(), {{"weight_decay", 0}}).step(w, zeros({2, 3}));
  if (GetParam() != "noop") make(GetParam(), {{"learning_rate", 0}}).step(w, ones({2, 3}));
  EXPECT_TRUE(matches(w, ones({2, 3})));
}

TEST(Step, TypedOptionsAreTheSettingsOfTheSameName) {
  const Updater typed = nadam({0.5, 0.6, 0.7, 0.01, 0.02, 0.03}, {.clip_value = 4, .l1 = 0.04});
  const Updater named = make("NAdam", {{"learning_rate", 0.5},
                                       {"Beta1", 0.6},
                                       {"beta2", 0.7},
                                       {"epsilon", 0.01},
                                       {"momentum_decay", 0.02},
                                       {"weight_decay", 0.03},
                                       {"clip_value", 4},
                                       {"l1", 0.04}});
  for (const auto& [name, value] : named.settings()) EXPECT_EQ(typed.get(name), value) << name;

  const std::array all{noop(),     sgd(),       nesterovs(), adagrad(), rmsprop(),
                       adadelta(), adam(),      adamw(),     amsgrad(), adamax(),
                       nadam(),    adabelief(), radam(),     lion(),    muon()};
  ASSERT_EQ(all.size(), names().size());
  for (std::size_t k = 0; k < all.size(); ++k) EXPECT_EQ(all[k].name(), names()[k]);
}

TEST(Step, ManyArraysEqualOneLongArrayOnAnyThreadCount) {
  Random rng(1);
  const NDArray whole = rng.normal({70'000});
  const NDArray gradient = rng.normal({70'000});
  const NDArray start = whole.dup();
  adam({}, {.clip_global_norm = 1}).step(whole, gradient);

  std::vector<NDArray> results;
  for (const int threads : {1, 3}) {
    set_num_threads(threads);
    const NDArray cut = results.emplace_back(start.dup());
    std::vector<NDArray> parameters, gradients;
    for (std::int64_t at = 0, size = 0; at < cut.size(); at += size, size = size * 2 + 1) {
      parameters.push_back(cut(range(at, at + size)));
      gradients.push_back(gradient(range(at, at + size)));
    }
    adam({}, {.clip_global_norm = 1}).step(parameters, gradients);
  }
  set_num_threads(0);
  EXPECT_TRUE(matches(results[0], results[1]));
  EXPECT_TRUE(matches(results[0], whole, 1e-6));
}

TEST(Step, TakesNothingFromThePoolAfterTheFirst) {
  const ParameterSet set({{"w", {300, 200}}, {"b", {200}}});
  Updater updater =
      adamw({.learning_rate = schedules::cosine_warmup(1, 2, 9)}, {.clip_global_norm = 1});
  updater.step(set);
  const std::int64_t before = pool_stats().allocations;
  for (int step = 0; step < 3; ++step) updater.step(set);
  EXPECT_EQ(pool_stats().allocations, before);
}

TEST(Step, GivesItsTemporariesBack) {
  for (const char* name : {"adam", "muon"}) {
    for (const NDArray& w : {ones({40, 30}, bf16), ones({40, 60})(all, range(0, none, 2))}) {
      Updater updater = make(name, {{"clip_norm", 1}});
      updater.add_constraint({.max = 2});
      const NDArray gradient = ones({30, 40}, w.dtype()).t();
      updater.step(w, gradient);
      const std::int64_t before = pool_stats().bytes_in_use;
      for (int step = 0; step < 5; ++step) updater.step(w, gradient);
      EXPECT_EQ(pool_stats().bytes_in_use, before) << name;
    }
  }
}

TEST(Step, RadamStaysFiniteWhenASquareOverflows) {
  const NDArray w = ones({2});
  Updater updater = radam();
  for (int step = 0; step < 8; ++step) updater.step(w, array({1e30F, step == 0 ? 1e30F : 1.F}));
  EXPECT_TRUE(holds(w, {-5e27, -2.1448e27}, 1e23));  // from torch.optim
}

TEST(Step, ReadsAnOverlappingGradientAsItWas) {
  const NDArray w = array({1., 2., 3., 4.});
  sgd({.learning_rate = 0.5}).step(w, w);
  EXPECT_TRUE(holds(w, {0.5, 1, 1.5, 2}));
  noop().step(w(range(1, none)), w(range(0, 3)));
  EXPECT_TRUE(holds(w, {0.5, 0.5, 0.5, 0.5}));
  const std::vector<NDArray> pair{array({1.}), array({10.})};
  noop().step(pair, std::vector{pair[1], pair[0]});
  EXPECT_TRUE(holds(pair[0], {-9}) && holds(pair[1], {9}));
}

TEST(Step, SeesAnOverlapAtEveryStep) {
  const std::vector<NDArray> pair{array({1.}), array({10.})}, swapped{pair[1], pair[0]};
  Updater updater = noop();
  for (const double wanted : {9, 18, 36}) {
    updater.step(pair, swapped);
    EXPECT_TRUE(holds(pair[0], {-wanted}));
    EXPECT_TRUE(holds(pair[1], {wanted}));
  }
}

TEST(Step, RaisesTheVersionOfWhatItWrites) {
  const NDArray w = ones({3}), gradient = ones({3});
  const auto w_before = w.version(), gradient_before = gradient.version();
  sgd().step(w, gradient);
  EXPECT_GT(w.version(), w_before);
  EXPECT_EQ(gradient.version(), gradient_before);
}

TEST(Step, RefusesBadArraysAndChangesNothing) {
  Updater updater = adam();
  const NDArray w = ones({2, 3});
  updater.step(w, ones({2, 3}));
  const NDArray w_before = w.dup(), state_before = updater.state_view().dup();
  const NDArray g = ones({2, 3});
  EXPECT_TRUE(refuses<ShapeError>([&] { updater.step(w, ones({3})); },
                                  "[2, 3] but a gradient of shape [3]"));
  EXPECT_TRUE(refuses<ShapeError>([&] { updater.apply(ones({7})); }, "for 6 elements"));
  EXPECT_TRUE(refuses<DTypeError>([&] { updater.step(w, ones({2, 3}, i32)); }, "floating-point"));
  EXPECT_TRUE(refuses<DTypeError>([&] { updater.apply(ones({2, 3}, f64)); }, "for f32 parameters"));
  EXPECT_TRUE(refuses([&] { updater.step(w.read_only(), g); }, "read-only"));
  EXPECT_TRUE(refuses([&] { updater.step(std::vector{w, w}, std::vector{g, g}); }, "tied weights"));
  EXPECT_TRUE(refuses(
      [&] {
        updater.step(std::vector{w}, std::vector{g, g});
      },
      "as many gradients"));
  EXPECT_TRUE(refuses([&] { adamw().apply(g); }, "need the parameters"));
  EXPECT_TRUE(refuses([&] { muon().step(w(0), g(0)); }, "not a matrix"));
  EXPECT_TRUE(matches(w, w_before) && matches(updater.state_view(), state_before));
  EXPECT_TRUE(matches(g, ones({2, 3})));
  EXPECT_EQ(updater.iteration(), 1);
}

TEST(Step, RefusesBadSettings) {
  EXPECT_TRUE(refuses([] { return make("adan"); }, "adam"));
  EXPECT_TRUE(refuses([] { return make("adam", {{"momentum", 0.9}}); }, "beta1"));
  EXPECT_TRUE(refuses([] { return make("adam", {{"l1", 0}, {"L1", 0}}); }, "twice"));
  EXPECT_TRUE(
      refuses([] { return adam({.beta2 = 1}); }, "beta2 must be at least 0 and below 1, not 1"));
  EXPECT_TRUE(refuses([] { return sgd({.learning_rate = std::nan("")}); }, "learning_rate"));
  EXPECT_TRUE(refuses([] { return sgd({}, {.min_value = 1, .max_value = 0}); }, "min_value"));
  Updater updater = sgd({.learning_rate = schedules::map({{0, 1}, {1, -1}})});
  EXPECT_TRUE(refuses([&] { updater.set("clip_norm", 0); }, "above 0"));
  EXPECT_TRUE(refuses([&] { updater.set_iteration(-1); }, "at least 0"));
  const NDArray w = zeros({1});
  updater.step(w, ones({1}));
  EXPECT_TRUE(refuses([&] { updater.step(w, ones({1})); }, "not -1"));
  EXPECT_TRUE(holds(w, {-1}));
}

TEST(Rows, RepeatsAddUpAndOtherRowsKeepStill) {
  for (const Order order : {Order::c, Order::f}) {
    Updater updater = sgd({.learning_rate = 1, .momentum = 0.5});
    const NDArray table = zeros({4, 2}, f32, order);
    updater.step_rows(table, array({3, 0, -1}), array({{1., 2.}, {3., 4.}, {10., 20.}}));
    EXPECT_TRUE(holds(table, {-3, -4, 0, 0, 0, 0, -11, -22}));
    updater.step_rows(table, array({{0}, {1}}), ones({2, 1, 2}));
    EXPECT_TRUE(holds(table, {-5.5, -7, -1, -1, 0, 0, -11, -22}));
    EXPECT_TRUE(holds(updater.state_view(), {2.5, 3, 1, 1, 0, 0, 11, 22}));

    EXPECT_TRUE(refuses<IndexError>(
        [&] {
          updater.step_rows(table, array({0, 4}), ones({2, 2}));
        },
        "row 4"));
    EXPECT_TRUE(refuses<ShapeError>(
        [&] {
          updater.step_rows(table, array({0}), ones({1, 3}));
        },
        "[1, 2]"));
    updater.step_rows(table, zeros({0}, i64), zeros({0, 2}));
    EXPECT_TRUE(holds(table, {-5.5, -7, -1, -1, 0, 0, -11, -22}));
  }
}

TEST(Set, LeavesFrozenSegmentsUntouchedRowsAndGapsAlone) {
  for (const DType dtype : {f32, f16}) {
    ParameterSet set({{.name = "table", .shape = {3, 2}, .row_sparse = true},
                      {.name = "fixed", .shape = {2}, .frozen = true},
                      {"w", {2}},
                      {.name = "again", .shape = {2}, .tied_to = "w"}},
                     dtype);
    NDArray(set.gradients()).assign(1);
    set.touch_rows(0, array({2, 2}));
    const StepReport report =
        sgd({.learning_rate = 1, .momentum = 0.5}, {.clip_global_norm = 1}).step(set);
    EXPECT_EQ(report.gradient_norm, 2);
    EXPECT_TRUE(holds(set["table"].value, {0, 0, 0, 0, -0.5, -0.5}));
    EXPECT_TRUE(holds(set["again"].value, {-0.5, -0.5}));
    EXPECT_EQ(set.values().sum().item<double>(), -2);
  }
}

TEST(Set, AxisOrderChangesNoResultButBelongsToTheState) {
  for (const char* name : {"adam", "muon"}) {
    const ParameterSet plain({{"k", {4, 3, 2, 2}}});
    const ParameterSet last({{"k", {4, 3, 2, 2}, {0, 2, 3, 1}}});
    Updater first = make(name), second = make(name);
    Random rng(3);
    for (int step = 0; step < 3; ++step) {
      last["k"].gradient.assign(plain["k"].gradient.assign(rng.normal({4, 3, 2, 2})));
      first.step(plain);
      second.step(last);
    }
    EXPECT_TRUE(matches(plain["k"].value, last["k"].value));
    if (first.name() == "adam") {
      EXPECT_TRUE(refuses([&] { first.step(last); }, "axis order"));
    }
  }
}

}  // namespace
}  // namespace nd::updaters
