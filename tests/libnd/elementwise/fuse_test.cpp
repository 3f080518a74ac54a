#include <nd/ops/create.h>
#include <nd/ops/fuse.h>
#include <nd/runtime/memory.h>
#include <nd/runtime/threads.h>

#include <random>

#include "support/expect.h"

namespace nd {
namespace {

using test::holds;
using test::matches;
using test::refuses;

NDArray wave(const Shape& shape, double frequency) {
  NDArray a = empty(shape);
  for (std::int64_t i = 0; i < a.size(); ++i)
    a.data<float>()[i] = static_cast<float>(std::sin(frequency * static_cast<double>(i)));
  return a;
}

TEST(Fuse, GivesTheBitsOfTheSameFormulaOnArrays) {
  const auto formula = [](const auto& x, const auto& y, const auto& z, double rate) {
    const auto mixed = rate * x + (1 - rate) * y * y;
    return where(x > z, mixed - tanh(z) * x, y * z - mixed) / sqrt(abs(mixed) + 1e-3);
  };
  const auto fused = fuse([&](Expr x, Expr y, Expr z) { return formula(x, y, z, 0.9); });
  const NDArray x = wave({301, 257}, 1);
  const NDArray y = wave({257, 301}, 2).t();
  for (const NDArray& z : {wave({257}, 3), wave({301, 1}, 3).astype(f64), ones({}, i32)}) {
    const NDArray wanted = formula(x, y, z, 0.9);
    EXPECT_EQ(fused(x, y, z).dtype(), wanted.dtype());
    EXPECT_TRUE(matches(fused(x, y, z), wanted));
  }
}

TEST(Fuse, AStagedInputOutlastsTheFirstOfSeveralResults) {
  const NDArray x = wave({5, 5}, 1), y = wave({5, 5}, 2).t();
  const auto results = fuse([](Expr a, Expr b) { return std::tuple(a + b, a - b); })(x, y);
  EXPECT_TRUE(matches(std::get<0>(results), x + y));
  EXPECT_TRUE(matches(std::get<1>(results), x - y));
}

TEST(Fuse, FollowsTheEagerRulesForExactComparisonsBoundsAndSquares) {
  constexpr std::int64_t last_exact = std::int64_t{1} << 53;
  const auto above = fuse([](Expr a, Expr b) { return a > b; });
  EXPECT_TRUE(holds(above(array({std::uint64_t{last_exact + 1}}), array({last_exact})), {1}));
  const NDArray bytes = array<std::uint8_t>({0, 255});
  EXPECT_TRUE(holds(above(bytes, -1), {1, 1}));
  EXPECT_TRUE(holds(above(-1, bytes.astype(u64)), {0, 0}));
  EXPECT_TRUE(holds(fuse([](Expr x) { return clip(x, -1, 300); })(bytes), {0, 255}));
  const NDArray x = wave({1000}, 1);
  EXPECT_TRUE(matches(fuse([](Expr base) { return pow(base, 2); })(x), pow(x, 2)));
}

// A random tree of the ops that fuse merges, on arrays or on Exprs.
template <class T>
T random_tree(std::mt19937& random, const std::array<T, 3>& leaves, int depth) {
  if (depth == 0 || random() % 5 == 0) return leaves[random() % 3];
  const T a = random_tree(random, leaves, depth - 1);
  if (random() % 6 == 0) return sqrt(a);
  if (random() % 8 == 0) return 0.3 * a;
  const T b = random_tree(random, leaves, depth - 1);
  const auto op = random() % 6;
  return op < 2 ? a + b : op < 4 ? a * b : op == 4 ? a - b : a / b;
}

TEST(Fuse, MergedKernelsKeepTheBitsOfRandomTrees) {
  const NDArray x = wave({37}, 1) + 2;
  const NDArray y = wave({37}, 2) + 3;
  for (unsigned seed = 0; seed < 1500; ++seed) {
    const NDArray z = (wave({37}, 3) + 4).astype(seed % 4 == 0 ? f64 : f32);
    std::mt19937 random(seed);
    const auto fused = fuse([&](Expr a, Expr b, Expr c) {
      return random_tree<Expr>(random, {a, b, c}, 6);
    });
    random.seed(seed);
    ASSERT_TRUE(matches(fused(x, y, z), random_tree<NDArray>(random, {x, y, z}, 6))) << seed;
  }
}

TEST(Fuse, WritesBackParametersTakenByReference) {
  const auto step = fuse([](Expr& weight, Expr& velocity, Expr g, Expr rate) {
    const Expr before = velocity;
    velocity = 0.5 * velocity - rate * g;
    weight += velocity - before;
  });
  NDArray state = array({{1.F, 2.F}, {3.F, 4.F}});
  step(state(all, 0), state(all, 1), array({1.F, 2.F}), 2);
  EXPECT_TRUE(holds(state, {-2, -1, -3, -2}));
}

TEST(Fuse, ReadsEveryArgumentAsItWasBefore) {
  NDArray a = array({1, 2});
  NDArray b = array({3, 4});
  fuse([](Expr& x, Expr& y) { std::swap(x, y); })(a, b);
  EXPECT_TRUE(holds(a, {3, 4}) && holds(b, {1, 2}));
  fuse([](Expr& x, Expr& y, Expr z) {
    x = x + 10;
    y = z * 2;
  })(a, b, a);
  EXPECT_TRUE(holds(a, {13, 14}) && holds(b, {6, 8}));
}

TEST(Fuse, ReturnsSeveralResultsOfTheirOwnDtypes) {
  const auto split = fuse([](Expr x) {
    const Expr doubled = x + x;
    return std::tuple(doubled / 2, doubled, doubled, x < 0, Expr(7));
  });
  const auto [halved, doubled, again, is_negative, seven] = split(array<std::int8_t>({100, -3}));
  EXPECT_TRUE(holds(halved, {-28, -3}) && holds(doubled, {-56, -6}) && holds(again, {-56, -6}));
  EXPECT_TRUE(holds(is_negative, {0, 1}) && holds(seven, {7, 7}));
  EXPECT_TRUE(halved.dtype() == f64 && doubled.dtype() == i8 && is_negative.dtype() == boolean);
}

TEST(Fuse, AWarmCallAsksTheSystemForNothing) {
  if (!pool_enabled()) GTEST_SKIP() << "sanitizer builds bypass the pool";
  const SerialScope serial;  // a worker takes its buffers whenever it first gets a part
  const auto decay = fuse([](Expr& x, Expr rho) { x = rho * x + exp(-x); });
  const NDArray x = ones({100'000});
  decay(x, 0.5);
  const std::int64_t before = pool_stats().system_allocations;
  decay(x, 0.25);
  EXPECT_EQ(pool_stats().system_allocations, before);
}

TEST(Fuse, RefusesMisuse) {
  const auto halve = fuse([](Expr& x, Expr y) { x = y / 2; });
  EXPECT_TRUE(refuses([&] { halve(1.0, ones({2})); }, "must be an array"));
  EXPECT_TRUE(refuses<ShapeError>([&] { halve(ones({1}), ones({2})); }, "output has [1]"));
  EXPECT_TRUE(refuses<DTypeError>([&] { halve(ones({2}, i32), 3); }, "cannot hold"));
  EXPECT_TRUE(refuses([] { return fuse([](Expr x) { x = x + 1; }); }, "nd::Expr&"));
  Expr escaped = 0;
  static_cast<void>(fuse([&](Expr x) { return escaped = x + 1; }));
  EXPECT_TRUE(refuses([&] { return escaped + 1; }, "only inside"));
  EXPECT_TRUE(refuses([&] { return fuse([&](Expr x) { return x + escaped; }); }, "only inside"));
  const auto endless = [](Expr& x) {
    for (int i = 0; i < 5000; ++i) x += 1;
  };
  EXPECT_TRUE(refuses([&] { return fuse(endless); }, "limit is 4096"));
}

}  // namespace
}  // namespace nd
