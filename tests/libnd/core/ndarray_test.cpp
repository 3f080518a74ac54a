#include <nd/core/settings.h>
#include <nd/ops/arithmetic.h>
#include <nd/ops/create.h>

#include <limits>

#include "support/expect.h"

namespace nd {
namespace {

using test::holds;
using test::refuses;

static_assert(!std::is_assignable_v<NDArray&&, NDArray>, "a(0) = b must not compile");
static_assert(std::is_same_v<decltype(std::declval<NDArray>().addi(1)), NDArray>,
              "no dangling reference");
static_assert(!std::is_constructible_v<Index, double> && !std::is_constructible_v<Index, bool>);

NDArray two_by_three() { return array({{0.F, 1.F, 2.F}, {3.F, 4.F, 5.F}}); }

TEST(NDArray, IsAHandle) {
  NDArray a = two_by_three();
  NDArray shared;
  shared = a;
  const NDArray copy = a.dup();
  shared(1).assign(9);
  EXPECT_TRUE(holds(a, {0, 1, 2, 9, 9, 9}));
  EXPECT_TRUE(holds(copy, {0, 1, 2, 3, 4, 5}));
  EXPECT_FALSE(NDArray().defined());
}

TEST(NDArray, ViewKeepsItsMemoryAlive) { EXPECT_TRUE(holds(two_by_three().t()(2), {2, 5})); }

TEST(NDArray, OrdersHaveTheirStrides) {
  EXPECT_EQ(zeros({2, 3, 4}).strides(), (Strides{12, 4, 1}));
  EXPECT_EQ(zeros({2, 3, 4}, f32, Order::f).strides(), (Strides{1, 2, 6}));
  EXPECT_EQ(zeros({2, 3, 4}).permute({2, 0, 1}).dup().strides(), (Strides{1, 12, 4}));
  EXPECT_TRUE(two_by_three().t().is_contiguous(Order::f));
  EXPECT_TRUE(two_by_three().t().contiguous().is_contiguous());
}

TEST(NDArray, ElementAccessIsChecked) {
  NDArray a = two_by_three();
  a.set({-1, 0}, 7);
  EXPECT_EQ(a.at<int>({1, 0}), 7);
  EXPECT_TRUE(refuses<IndexError>([&] { return a.at<int>({2, 0}); }, "[2, 3]"));
  EXPECT_TRUE(refuses<IndexError>([&] { return a.at<int>({0}); }, "each axis"));
  EXPECT_TRUE(refuses<IndexError>([&] { return a(std::size_t{0} - 1); }, "out of range"));
  EXPECT_TRUE(refuses<ShapeError>([&] { return a.item<int>(); }, "exactly one"));
  EXPECT_TRUE(refuses<DTypeError>([&] { return a.data<double>(); }, "holds f32"));
  EXPECT_TRUE(refuses([&] { return a.read_only().data<float>(); }, "read-only"));
  EXPECT_TRUE(refuses([&] { zeros({1}, u8).set({0}, 256); }, "256 is out of range for u8"));
}

TEST(NDArray, ReshapeIsAViewWhereStridesAllow) {
  const NDArray a = zeros({4, 6});
  const NDArray stepped = a(range(none, none, 2));
  EXPECT_EQ(stepped.reshape({2, 1, 2, 3}).raw_data(), a.raw_data());
  EXPECT_NE(stepped.reshape({-1}).raw_data(), a.raw_data());
  EXPECT_TRUE(holds(two_by_three().t().reshape({2, 3}), {0, 3, 1, 4, 2, 5}));
  EXPECT_TRUE(refuses<ShapeError>([&] { return a.reshape({5, -1}); }, "24 elements"));
  EXPECT_TRUE(refuses<ShapeError>([&] { return a.reshape({-1, -1}); }, "only one"));
}

TEST(NDArray, ImpossibleShapesAreRefused) {
  constexpr std::int64_t big = std::int64_t{1} << 32;
  EXPECT_TRUE(refuses<ShapeError>([] { return empty({big, big}); }, "too large"));
  EXPECT_TRUE(refuses<ShapeError>([] { return empty({0, big, big}); }, "too large"));
  EXPECT_TRUE(refuses<ShapeError>([] { return scalar(1).broadcast_to({big, big}); }, "too large"));
  EXPECT_TRUE(refuses<ShapeError>([] { return empty({2, -3}); }, "negative"));
  EXPECT_TRUE(
      refuses<ShapeError>([] { return Shape::filled(max_rank + 1, 1); }, "at most 16 axes"));
  EXPECT_TRUE(refuses<MemoryError>([] { return empty({big, 1 << 26}, f64); }, "out of memory"));
}

TEST(NDArray, EveryWriteRaisesTheVersionOfAllViews) {
  NDArray a = two_by_three();
  const NDArray view = a.t();
  std::uint64_t seen = view.version();
  const auto has_risen = [&] { return std::exchange(seen, view.version()) < view.version(); };
  a += a;
  EXPECT_TRUE(has_risen());
  a(all, 1).muli(2);
  EXPECT_TRUE(has_risen());
  a.set({0, 0}, 1);
  EXPECT_TRUE(has_risen());
  static_cast<void>(a + 1);
  EXPECT_FALSE(has_risen());
}

TEST(Cast, FloatsTruncateAndSaturate) {
  constexpr double inf = std::numeric_limits<double>::infinity();
  const NDArray values = array({-1.9, 1.9, 300.0, -inf, inf, std::nan("")});
  EXPECT_TRUE(holds(values.astype(i8), {-1, 1, 127, -128, 127, 0}));
  EXPECT_TRUE(holds(values.astype(u8), {0, 1, 255, 0, 255, 0}));
  EXPECT_TRUE(holds(values.astype(boolean), {1, 1, 1, 1, 1, 1}));
  EXPECT_EQ(values.astype(i64).at<std::int64_t>({4}), INT64_MAX);
}

TEST(Cast, HalvesRoundOnce) {
  // Just above a tie: a detour through the nearest float would land on the tie and go down.
  EXPECT_TRUE(holds(array({1 + 0x1p-11 + 0x1p-40}).astype(f16), {1 + 0x1p-10}));
  EXPECT_TRUE(holds(array({1 + 0x1p-8 + 0x1p-40}).astype(bf16), {1 + 0x1p-7}));
}

TEST(Cast, IntegersRoundOnceToHalves) {
  constexpr int above_tie = (1 << 24) + (1 << 16) + 1;  // f32 would round it down to the tie
  for (const DType dtype : {i32, u32, i64, u64})
    EXPECT_TRUE(holds(full({1}, above_tie, dtype).astype(bf16), {(1 << 24) + (1 << 17)})) << dtype;
}

TEST(Cast, EveryHalfSurvivesARoundTrip) {
  for (int bits = 0; bits <= 0xFFFF; ++bits) {
    const auto half = std::bit_cast<Float16>(static_cast<std::uint16_t>(bits));
    const float value = half;
    ASSERT_EQ(std::isnan(value), (bits & 0x7FFF) > 0x7C00);
    ASSERT_TRUE(std::isnan(value) || Float16(value).bits == bits) << bits;
  }
}

TEST(DType, PromotesAsNumPyDoesButKeepsTheFloatType) {
  EXPECT_EQ(promote(boolean, i8), i8);
  EXPECT_EQ(promote(u8, i8), i16);
  EXPECT_EQ(promote(u16, i32), i32);
  EXPECT_EQ(promote(i64, u64), f64);
  EXPECT_EQ(promote(i64, f16), f16);
  EXPECT_EQ(promote(bf16, f16), f32);
  EXPECT_EQ(parse_dtype("Float32"), f32);
  EXPECT_TRUE(refuses([] { return parse_dtype("f23"); }, "Known: bool, i8"));
}

TEST(Settings, AbbreviationsGetTheFullName) {
  const std::vector<std::string> known{"l1", "learning_rate", "epsilon"};
  EXPECT_TRUE(
      refuses([&] { return find_name("op", "setting", "lr", known); }, "mean 'learning_rate'"));
  EXPECT_TRUE(refuses([&] { return find_name("op", "setting", "eps", known); }, "mean 'epsilon'"));
}

TEST(Settings, UnknownNamesGetTheNearest) {
  const Settings defaults{{"alpha", 1}, {"beta", 2}};
  EXPECT_EQ(setting(merge_settings("op", defaults, {{"Beta", 5}}), "beta"), 5);
  EXPECT_TRUE(refuses(
      [&] {
        return merge_settings("op", defaults, {{"alpah", 5}});
      },
      "did you mean 'alpha'?"));
  EXPECT_TRUE(refuses(
      [&] {
        return merge_settings("op", defaults, {{"beta", 5}, {"BETA", 6}});
      },
      "twice"));
}

}  // namespace
}  // namespace nd
