#include <nd/ops/arithmetic.h>
#include <nd/ops/create.h>
#include <nd/updaters/builtin.h>

#include "support/expect.h"

namespace nd::updaters {
namespace {

using test::holds;
using test::matches;
using test::refuses;

TEST(State, IsBlocksInRowMajorOrderInTheTrainersView) {
  for (const int stride : {1, -2}) {
    Updater updater = adam({.beta1 = 0.5, .beta2 = 0.75});
    ASSERT_EQ(updater.state_size(4), 8);
    const NDArray view = zeros({8 * std::abs(stride)})(range(none, none, stride));
    updater.set_state_view(view);
    updater.apply(array({{2.F, 4.F}, {6.F, 8.F}}).dup(Order::f));
    EXPECT_TRUE(holds(view, {1, 2, 3, 4, 1, 4, 9, 16}));
  }
}

TEST(State, SizeFollowsTheUpdaterAndThePrecision) {
  EXPECT_EQ(sgd().state_size(10), 0);
  EXPECT_EQ(sgd({.momentum = 0.9}).state_size(10, f64), 10);
  EXPECT_EQ(sgd().state_size(10, bf16), 10);
  EXPECT_EQ(amsgrad().state_size(10, f16), 40);
}

TEST(State, AViewAndTheIterationAreACheckpoint) {
  const NDArray w = ones({3}), resumed = ones({3}), gradient = array({1.F, -2.F, 3.F});
  const NDArray view = zeros({1, 6});
  Updater whole = nadam();
  for (int step = 0; step < 5; ++step) {
    whole.step(w, gradient);
    Updater brief = nadam();
    brief.set_state_view(view);
    brief.set_iteration(step);
    brief.step(resumed, gradient);
  }
  EXPECT_TRUE(matches(resumed, w));
}

TEST(State, ABadViewIsRefusedBeforeAnythingIsWritten) {
  const NDArray w = ones({4});
  const auto step_with = [&](const NDArray& view) {
    Updater updater = adagrad();
    updater.set_state_view(view);
    updater.step(w, ones({4}));
  };
  EXPECT_TRUE(refuses<ShapeError>([&] { step_with(zeros({5})); }, "4 elements, not 5"));
  EXPECT_TRUE(refuses<DTypeError>([&] { step_with(zeros({4}, f64)); }, "must be f32"));
  EXPECT_TRUE(refuses([&] { step_with(zeros({2, 2}).t()); }, "one vector"));
  EXPECT_TRUE(refuses([&] { step_with(w); }, "share memory"));
  EXPECT_TRUE(holds(w, {1, 1, 1, 1}));
}

TEST(State, GrowsWhenMomentumIsSwitchedOn) {
  Updater updater = sgd({.learning_rate = 0x1p-13});
  const NDArray w = ones({1}, f16);
  updater.step(w, ones({1}));
  updater.set("momentum", 0.5);
  updater.step(w, ones({1}));
  EXPECT_TRUE(holds(updater.state_view(), {1, 1 - 0x1p-12}));
}

TEST(HalfPrecision, EpsilonDoesNotRoundToZero) {
  const NDArray w = ones({2}, f16), gradient = array({0., 1e-4}).astype(f16);
  adam().step(w, gradient);
  EXPECT_TRUE(holds(w, {1, 0.9990234375}));
  adam().apply(gradient);
  EXPECT_TRUE(holds(gradient, {0, 0.0009999}, 1e-6));
}

TEST(HalfPrecision, SmallUpdatesAddUpAndOverwrittenParametersAreFollowed) {
  for (const DType dtype : {f16, bf16}) {
    Updater updater = sgd({.learning_rate = 0x1p-14});
    NDArray w = ones({2}, dtype);
    for (int step = 0; step < 1024; ++step) updater.step(w, ones({2}, dtype));
    EXPECT_TRUE(holds(w, {0.9375, 0.9375}));
    w.set({0}, 3);
    updater.step(w, zeros({2}, dtype));
    EXPECT_TRUE(holds(w, {3, 0.9375}));
  }
}

TEST(State, HoldsNoSubnormalsAndLeavesTheFloatingPointModeAlone) {
  for (const char* name : {"adam", "rmsprop", "nesterovs", "adadelta", "muon"}) {
    Updater updater = make(name);
    const NDArray w = ones({2, 10}), nothing = zeros({2, 10});
    updater.step(w, ones({2, 10}));
    for (int step = 0; step < 2000; ++step) updater.step(w, nothing);
    for (const float value : updater.state_view().to_vector<float>()) {
      EXPECT_NE(std::fpclassify(value), FP_SUBNORMAL) << name;
    }
  }
  const volatile float least = std::numeric_limits<float>::min();
  EXPECT_EQ(std::fpclassify(least / 2), FP_SUBNORMAL);
}

TEST(State, EpsilonZeroDoesNotDivideZeroByZero) {
  const NDArray w = ones({3});
  adam({.learning_rate = 0.5, .epsilon = 0}).step(w, array({0.F, 1e-30F, 2.F}));
  EXPECT_TRUE(holds(w, {1, 1, 0.5}, 1e-6));
}

TEST(Checkpoint, CarriesTheStepCount) {
  const NDArray w = ones({1}, f64), gradient = ones({1}, f64);
  Updater first = adam({.learning_rate = 0.1});
  for (int step = 0; step < 3; ++step) first.step(w, gradient);
  Updater second = adam({.learning_rate = 0.1});
  const NDArray view = zeros({2}, f64);
  second.set_state_view(view);
  second.load_state(first.state());
  EXPECT_TRUE(matches(view, first.state_view()));
  second.step(w, gradient);
  EXPECT_TRUE(holds(w, {0.600000004}, 1e-12));
  EXPECT_EQ(second.iteration(), 4);
}

TEST(Checkpoint, OneFromBeforeTheFirstStepStartsAfresh) {
  Updater updater = adagrad();
  const ArrayMap start = updater.state();
  updater.apply(ones({2}));
  updater.load_state(start);
  updater.apply(full({2}, 3));
  EXPECT_TRUE(holds(updater.state_view(), {9, 9}));
}

TEST(Checkpoint, LoadingKeepsAViewOfTheStateAlive) {
  Updater updater = adagrad();
  const ArrayMap start = updater.state();
  updater.apply(ones({2}));
  const ArrayMap saved = updater.state();
  const NDArray view = updater.state_view();
  updater.apply(ones({2}));
  updater.load_state(saved);
  updater.apply(full({2}, 3));
  EXPECT_TRUE(holds(view, {10, 10}));
  updater.load_state(start);
  updater.apply(full({2}, 2));
  EXPECT_TRUE(holds(view, {4, 4}));
}

TEST(Checkpoint, AWrongOneIsRefusedAndChangesNothing) {
  const auto state_of = [](Updater other, int size) {
    other.apply(ones({size}));
    return other.state();
  };
  const auto with = [&](const char* key, const NDArray& value) {
    ArrayMap saved = state_of(adam(), 2);
    saved[key] = value;
    return saved;
  };
  Updater updater = adam();
  updater.apply(full({2}, 5));
  updater.apply(full({2}, 5));
  const NDArray before = updater.state_view().dup();
  const auto refused = [&](const ArrayMap& saved, const char* words) {
    return refuses([&] { updater.load_state(saved); }, words);
  };
  EXPECT_TRUE(refused(state_of(adamax(), 2), "adamax"));
  EXPECT_TRUE(refused(state_of(adam(), 3), "3 elements"));
  EXPECT_TRUE(refused({}, "'version'"));
  EXPECT_TRUE(refused(with("version", scalar(2)), "format version 2"));
  EXPECT_TRUE(refused(with("iteration", scalar(-1)), "'iteration'"));
  EXPECT_TRUE(refused(with("state", zeros({3})), "'layout'"));
  EXPECT_TRUE(refused(with("setting.0.beta1", scalar(2.0)), "beta1"));
  EXPECT_TRUE(matches(updater.state_view(), before));
  EXPECT_EQ(updater.iteration(), 2);
}

TEST(State, ArraysOfOneShapeCannotTakeTurns) {
  const NDArray layers = arange(6.F).reshape({2, 3}), gradient = ones({3});
  Updater updater = adam();
  updater.step(layers(0), gradient);
  updater.step(layers(1), gradient);
  const NDArray before = layers.dup();
  EXPECT_TRUE(refuses([&] { updater.step(layers(0), gradient); }, "one updater for each"));
  EXPECT_TRUE(matches(layers, before));
  EXPECT_EQ(updater.iteration(), 2);

  Updater stateless = sgd({.learning_rate = 1});
  const NDArray plain = zeros({2, 3});
  for (const int row : {0, 1, 0}) stateless.step(plain(row), gradient);
  EXPECT_TRUE(holds(plain, {-2, -2, -2, -1, -1, -1}));
}

TEST(State, FollowsParametersThatAreReplaced) {
  const NDArray fixed = ones({3}), gradient = array({1.F, -2.F, 3.F});
  NDArray moving = ones({3});
  Updater of_fixed = adam(), of_moving = adam();
  for (int step = 0; step < 5; ++step) {
    of_fixed.step(fixed, gradient);
    moving = moving.dup();
    of_moving.step(moving, gradient);
  }
  EXPECT_TRUE(matches(moving, fixed));
}

}  // namespace
}  // namespace nd::updaters
