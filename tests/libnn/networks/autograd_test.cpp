#include <nd/nn/functions.h>
#include <nd/nn/record.h>
#include <nd/ops/arithmetic.h>
#include <nd/ops/create.h>
#include <nd/runtime/memory.h>

#include <thread>

#include "support/expect.h"

namespace nd::nn {
namespace {

using test::holds;
using test::refuses;

TEST(Autograd, GradientsAddUpOverUsesAndPassesUntilZeroed) {
  const Variable v = parameter(array({1.0, 2.0}));
  const Variable shared = v * 3;
  sum(shared * shared + shared).backward();
  EXPECT_TRUE(holds(v.grad(), {21, 39}));
  sum(v).backward();
  EXPECT_TRUE(holds(v.grad(), {22, 40}));
  v.zero_grad();
  EXPECT_TRUE(holds(v.grad(), {0, 0}));
  EXPECT_TRUE(holds(v.value(), {1, 2}));
}

TEST(Autograd, AGradientSharedByTwoInputsIsNotOverwritten) {
  const Variable v = parameter(array({1.0, -2.0}));
  const NDArray seed = array({5.0, 7.0});
  const Variable a = v * 1, b = v * 2;
  (relu(a) + a(range(none, none, -1)) + (-b) + a).backward({.gradient = seed});
  EXPECT_TRUE(holds(v.grad(), {7, -2}));
  EXPECT_TRUE(holds(seed, {5, 7}));
}

TEST(Autograd, AnActivationLeavesAParameterAndAHeldValueAlone) {
  const Variable v = parameter(array({-1.0, 2.0})), held = v * 1;
  EXPECT_TRUE(holds((relu(v) + relu(held)).value(), {0, 4}));
  EXPECT_TRUE(holds(v.value(), {-1, 2}));
  EXPECT_TRUE(holds(held.value(), {-1, 2}));
}

TEST(Autograd, NoGradAndDetachStopTheRecording) {
  const Variable v = parameter(array({3.0}));
  {
    const NoGrad no_grad;
    EXPECT_FALSE((v * v).requires_grad());
    std::thread([&] { EXPECT_TRUE((v * v).requires_grad()); }).join();
  }
  (v * v.detach()).backward();
  EXPECT_TRUE(holds(v.grad(), {3}));
  v.set_frozen();
  EXPECT_TRUE(refuses([&] { (v * v).backward(); }, "nothing was recorded"));
}

TEST(Autograd, AFunctionOfYourOwnIsAskedOnlyForWhatIsNeeded) {
  const Variable v = parameter(array({1.0, 2.0})), data = array({3.0, 4.0});
  const Variable y =
      record("scaled cube", v.value() * v.value() * v.value() * data.value(), {v, data},
             [x = Saved(v.value()), c = Saved(data.value())](Backward& b) {
               EXPECT_FALSE(b.wants(1));
               b.add(0, 3 * *x * *x * *c * b.gradient());
             });
  sum(y).backward();
  EXPECT_TRUE(holds(v.grad(), {9, 48}));

  const Variable bad = record("bad", ones({1}), {v}, [](Backward& b) { b.add(0, ones({3})); });
  EXPECT_TRUE(refuses<ShapeError>([&] { bad.backward(); }, "bad gave a gradient of shape [3]"));
}

TEST(Autograd, ChangingASavedValueThroughAnotherViewIsAnError) {
  const NDArray x = array({{1.0, 2.0}});
  const Variable w = parameter(array({{3.0}, {4.0}}));
  const Variable y = sum(matmul(x, w));
  x.t() += 10;
  EXPECT_TRUE(refuses([&] { y.backward(); }, "that matmul saved was modified"));
}

TEST(Autograd, AValueThatNoGradientNeedsMayChange) {
  const Variable w = parameter(array({3.0, 4.0}));
  const Variable y = sum(w * array({1.0, 2.0}));
  NDArray(w.value()) += 10;
  y.backward();
  EXPECT_TRUE(holds(w.grad(), {1, 2}));
}

TEST(Autograd, AFailedPassLeavesNothingBehindForTheNext) {
  const Variable v = parameter(array({1.0}));
  NDArray factor = array({2.0});
  const Variable shared = v * 5, broken = shared * factor + shared;
  factor += 1;
  EXPECT_THROW(broken.backward(), ValueError);
  shared.backward();
  EXPECT_TRUE(holds(v.grad(), {5}));
}

TEST(Autograd, ASecondPassNeedsTheGraphKept) {
  const Variable v = parameter(array({{2.0}}));
  const Variable y = score(losses::l2(), zeros({1, 1}, f64), relu(v * 1));
  y.backward({.keep_graph = true});
  y.backward();
  EXPECT_TRUE(holds(v.grad(), {8}));
  EXPECT_TRUE(refuses([&] { y.backward(); }, "keep_graph"));
}

TEST(Autograd, SavedValuesAreFreedDuringThePass) {
  if (!pool_enabled()) GTEST_SKIP() << "the pool keeps no figures";
  constexpr std::int64_t count = 100'000, bytes = 4 * count;
  const Variable v = parameter(ones({count}));
  v.zero_grad();
  const std::int64_t before = pool_stats().bytes_in_use;
  std::int64_t near_the_end = 0;
  Variable y = record("spy", v.value(), {v}, [&](Backward& b) {
    near_the_end = pool_stats().bytes_in_use;
    b.add(0, b.gradient());
  });
  for (int i = 0; i < 20; ++i) y = sin(y) + 1;
  y = sum(y);
  EXPECT_GT(pool_stats().bytes_in_use - before, 18 * bytes);
  EXPECT_LT(pool_stats().bytes_in_use - before, 30 * bytes) << "only the inputs of sin are needed";
  y.backward();
  EXPECT_LT(near_the_end - before, 3 * bytes);
}

TEST(Autograd, DeepGraphsRunAndAreFreedWithoutRecursion) {
  constexpr int depth = 150'000;
  const Variable v = parameter(scalar(1.0));
  for (const bool runs : {true, false}) {
    Variable y = v;
    for (int i = 0; i < depth; ++i) y += v;
    if (runs) y.backward();
  }
  EXPECT_TRUE(holds(v.grad(), {depth + 1}));
}

TEST(Autograd, RefusesMisuse) {
  const Variable v = parameter(ones({2}));
  EXPECT_TRUE(refuses<DTypeError>([] { return parameter(array({1, 2})); }, "i32"));
  EXPECT_TRUE(refuses<ShapeError>([&] { (v * 2).backward(); }, "shape [2] needs"));
  EXPECT_TRUE(refuses<ShapeError>([&] { (v * 2).backward({.gradient = ones({3})}); }, "[3]"));
  EXPECT_TRUE(refuses([&] { return (v * 2).grad(); }, "not a parameter"));
  EXPECT_TRUE(refuses<ShapeError>([&] { return matmul(v, ones({3, 3})); }, "[2]"));
}

TEST(Autograd, LogsumexpSharesItsGradientAtAnyMagnitude) {
  const float lowest = -std::numeric_limits<float>::infinity();
  const Variable x = parameter(array({{1e8F, 1e8F}, {-1e9F, -1e9F}, {lowest, lowest}}));
  sum(logsumexp(x, 1)).backward();
  EXPECT_TRUE(holds(x.grad(), {0.5, 0.5, 0.5, 0.5, 0, 0}));
}

}  // namespace
}  // namespace nd::nn
