#include <nd/ops/arithmetic.h>
#include <nd/ops/create.h>
#include <nd/ops/reduce.h>
#include <nd/random.h>
#include <nd/updaters.h>

#include "support/expect.h"

namespace nd::updaters {
namespace {

using test::holds;
using test::matches;
using test::refuses;

std::string plugin(const std::string& name) { return ND_TEST_PLUGINS "/" + name + ".so"; }

void load_examples() {
  static const auto added = std::pair{load_plugin(plugin("qhm")), load_plugin(plugin("signum"))};
  ASSERT_EQ(added.first, std::vector<std::string>{"qhm"});
}

// Steps two updaters side by side, with every kind of stage and a checkpoint on the way.
void expect_same_course(const char* name, Settings own, const char* twin_name, Settings twin_own) {
  const auto staged = [](const char* which, Settings settings) {
    settings.insert(settings.end(),
                    {{"clip_global_norm", 50}, {"l2", 0.1}, {"decoupled_decay", 0.1}});
    Updater updater = make(which, settings);
    updater.set("learning_rate", schedules::exponential(0.1, 0.9));
    return updater;
  };
  Random rng(2);
  for (const DType dtype : {f64, f32, f16}) {
    Updater updater = staged(name, own), twin = staged(twin_name, twin_own);
    const NDArray w = rng.normal({150, 200}).astype(dtype), twin_w = w.dup();
    for (const Order order : {Order::c, Order::f, Order::c}) {
      const NDArray gradient = rng.normal({150, 200}).astype(dtype).dup(order);
      updater.step(w, gradient);
      twin.step(twin_w, gradient);
      const ArrayMap saved = updater.state();
      updater = staged(name, own);
      updater.load_state(saved);
    }
    EXPECT_TRUE(matches(w, twin_w, dtype == f16 ? 4e-3 : 1e-6)) << dtype;
  }
}

TEST(Plugin, TheCExampleGetsStagesAndCheckpoints) {
  load_examples();
  // With nu equal to the momentum, QHM is Nesterov's method at a lower rate.
  Updater twin = make("qhm", {{"momentum", 0.5}, {"nu", 0.5}, {"learning_rate", 2}});
  const NDArray gradient = ones({1});
  twin.apply(gradient);
  EXPECT_TRUE(holds(gradient, {1.5}));
  expect_same_course("qhm", {{"nu", 0}}, "sgd", {});
  EXPECT_TRUE(refuses([] { return make("qhm", {{"nu", 2}}); }, "nu must be from 0 to 1, not 2"));
}

TEST(Plugin, TheCppExampleIsLionWithEqualBetas) {
  load_examples();
  expect_same_course("signum", {{"momentum", 0.5}}, "lion", {{"beta1", 0.5}, {"beta2", 0.5}});
}

TEST(Plugin, AFaultyOneAddsNothing) {
  load_examples();
  const auto refused = [](const std::string& path, const char* words) {
    return refuses<BackendError>([&] { return load_plugin(path); }, words);
  };
  const std::vector<std::string> before = names();
  EXPECT_TRUE(refused(plugin("absent"), "cannot be loaded"));
  EXPECT_TRUE(refused("libm.so.6", "cannot be loaded"));  // no search path is tried
  EXPECT_TRUE(refused(plugin("no_entry"), "nd_plugin_entry"));
  EXPECT_TRUE(refused(plugin("wrong_version"), "ABI version 2"));
  EXPECT_TRUE(refused(plugin("taken_name"), "'adam' is already registered"));
  EXPECT_TRUE(refused(plugin("qhm"), "already registered"));
  EXPECT_EQ(names(), before);
}

void lars(const RuleCall& call) {
  if (call.parameters.size() == 0) throw ValueError("it needs the parameters");
  multiply(call.update, norm2(call.parameters) / norm2(call.update) * call.learning_rate,
           call.update);
}

TEST(Plugin, ARuleCanSeeWholeArraysAndFail) {
  register_rule({.name = "lars", .update = as_rule<lars>, .learning_rate = 0.5, .whole_arrays = 1});
  Updater updater = make("lars");
  const NDArray w = full({100, 100}, 4, f64, Order::f);
  updater.step(w, full({100, 100}, 7));
  EXPECT_TRUE(matches(w, full({100, 100}, 2), 1e-12));
  EXPECT_TRUE(refuses<BackendError>([&] { updater.apply(w); }, "it needs the parameters"));
  EXPECT_EQ(updater.iteration(), 1);
}

TEST(Plugin, ABadlyDescribedRuleIsRefused) {
  const auto refused = [](const nd_rule& rule, const char* words) {
    return refuses<BackendError>([&] { register_rule(rule); }, words);
  };
  const nd_setting outside{"beta", 2, 0, 1}, taken{"weight_decay", 0, 0, 1};
  EXPECT_TRUE(refused({"a"}, "update function"));
  EXPECT_TRUE(refused({"a", as_rule<lars>, 1, 9}, "limit is 8"));
  EXPECT_TRUE(refused({"a", as_rule<lars>, 1, 0, 1, &outside}, "within its range"));
  EXPECT_TRUE(refused({"a", as_rule<lars>, 1, 0, 1, &taken}, "already has"));
}

using Handle = std::unique_ptr<nd_updater, decltype(&nd_updater_destroy)>;

Handle create(const char* name) {
  nd_updater* updater = nullptr;
  EXPECT_EQ(nd_updater_create(ND_ABI_VERSION, name, &updater), ND_OK) << nd_last_error();
  return {updater, nd_updater_destroy};
}

nd_buffer buffer_of(const NDArray& a) {
  return {a.raw_data(), ND_F32, a.rank(), a.shape().data(), a.strides().data()};
}

testing::AssertionResult fails(int status, const std::string& words) {
  const std::string message = nd_last_error();
  return testing::AssertionResult(status == ND_ERROR && message.find(words) != std::string::npos)
         << message;
}

TEST(CApi, DrivesEveryUpdaterOnTheCallersMemory) {
  load_examples();
  Random rng(4);
  std::int64_t index = 0;
  for (; const char* name = nd_updater_name(index); ++index) {
    const NDArray w = rng.normal({3, 5}).t(), gradient = rng.normal({5, 3}), twin_w = w.dup();
    const Handle updater = create(name);
    std::int64_t size = -1;
    ASSERT_EQ(nd_updater_state_size(updater.get(), w.size(), ND_F32, &size), ND_OK);
    const NDArray state = zeros({size});
    const nd_buffer values = buffer_of(w), slopes = buffer_of(gradient), memory = buffer_of(state);
    ASSERT_EQ(nd_updater_set_state_view(updater.get(), &memory), ND_OK);
    Updater twin = make(name);
    for (int step = 0; step < 2; ++step) {
      ASSERT_EQ(nd_updater_step(updater.get(), &values, &slopes, 1), ND_OK) << nd_last_error();
      twin.step(twin_w, gradient);
    }
    EXPECT_TRUE(matches(w, twin_w) && matches(state, twin.state_view())) << name;
  }
  EXPECT_EQ(index, std::ssize(names()));
}

TEST(CApi, SchedulesAppliesStepsRowsAndSkips) {
  const Handle sgd = create("sgd");
  const char* const keys[] = {"initial", "gamma"};
  const double numbers[] = {8, 0.5};
  ASSERT_EQ(nd_updater_schedule(sgd.get(), "learning_rate", "exponential", keys, numbers, 2, 1),
            ND_OK);
  ASSERT_EQ(nd_updater_set(sgd.get(), "epoch", 2), ND_OK);
  ASSERT_EQ(nd_updater_set(sgd.get(), "skip_nonfinite", 1), ND_OK);

  float table[] = {0, 0, 0}, rows[] = {1, 2};
  const std::int64_t three = 3, two = 2, indices[] = {2, 2};
  const nd_buffer whole{table, ND_F32, 1, &three}, some{rows, ND_F32, 1, &two};
  EXPECT_EQ(nd_updater_step_rows(sgd.get(), &whole, indices, 2, &some), ND_OK);
  EXPECT_EQ(table[2], -6);
  EXPECT_EQ(nd_updater_apply(sgd.get(), &some, nullptr), ND_OK);
  EXPECT_EQ(rows[1], 4);
  rows[0] = std::nanf("");
  EXPECT_EQ(nd_updater_apply(sgd.get(), &some, nullptr), ND_SKIPPED);
  double iteration = 0;
  EXPECT_EQ(nd_updater_get(sgd.get(), "iteration", &iteration), ND_OK);
  EXPECT_EQ(iteration, 2);
}

TEST(CApi, TurnsEveryFailureIntoAStatus) {
  nd_updater* none = nullptr;
  EXPECT_EQ(nd_abi_version(), ND_ABI_VERSION);
  EXPECT_TRUE(fails(nd_updater_create(0, "adam", &none), "ABI version 0"));
  EXPECT_TRUE(fails(nd_updater_create(ND_ABI_VERSION, "adan", &none), "adam"));
  EXPECT_TRUE(fails(nd_updater_set(none, "beta1", 0), "must not be null"));
  EXPECT_TRUE(fails(nd_load_plugin(plugin("no_entry").c_str()), "nd_plugin_entry"));

  const Handle adam = create("adam");
  EXPECT_TRUE(fails(nd_updater_set(adam.get(), "beta1", 1), "below 1"));
  EXPECT_TRUE(fails(nd_updater_set(adam.get(), "iteration", 0.5), "whole number"));
  const NDArray w = ones({2}), longer = ones({3});
  nd_buffer values = buffer_of(w);
  const nd_buffer slopes = buffer_of(longer);
  EXPECT_TRUE(fails(nd_updater_step(adam.get(), &values, &slopes, 1), "shape [3]"));
  values.dtype = 0;
  EXPECT_TRUE(fails(nd_updater_apply(adam.get(), &values, nullptr), "dtype"));
  EXPECT_TRUE(holds(w, {1, 1}));
}

}  // namespace
}  // namespace nd::updaters
