// Promotion, outputs, overlap and errors. Values are checked by the validation suite.

#include <nd/kernel/arrays.h>
#include <nd/kernel/map.h>
#include <nd/ops/arithmetic.h>
#include <nd/ops/compare.h>
#include <nd/ops/create.h>
#include <nd/ops/map.h>
#include <nd/ops/math.h>
#include <nd/runtime/memory.h>

#include <algorithm>

#include "support/expect.h"

namespace nd {
namespace {

using test::holds;
using test::refuses;

TEST(Promotion, NumbersFollowTheArrayUnlessTheirKindIsHigher) {
  EXPECT_EQ((ones({2}, f16) * 2.0).dtype(), f16);
  EXPECT_EQ((ones({2}, u8) + 2).dtype(), u8);
  EXPECT_EQ((ones({2}, boolean) + 2).dtype(), i64);
  EXPECT_EQ((ones({2}, i32) * 1.5).dtype(), f64);
  EXPECT_EQ((ones({2}, i32) / ones({2}, i32)).dtype(), f64);
  EXPECT_EQ((ones({2}, i64) + ones({2})).dtype(), f32);
  EXPECT_EQ((ones({2}) + scalar(1.0)).dtype(), f64);
  EXPECT_EQ(sqrt(ones({2}, i32)).dtype(), f64);
  EXPECT_TRUE(refuses([] { return ones({2}, u8) + 300; }, "300 is out of range for u8"));
  EXPECT_TRUE(refuses<DTypeError>([] { return ones({2}) & 1; }, "only integers"));
  EXPECT_TRUE(refuses<DTypeError>([] { return -ones({2}, boolean); }, "logical"));
}

TEST(Promotion, NumbersNeedNotFitAHalfOrBeAReachableBound) {
  EXPECT_TRUE(holds(full({1}, 0x1p-10, f16) * 65536, {64}));
  EXPECT_TRUE(holds(clip(array<std::uint8_t>({0, 9, 255}), -1000, 1000), {0, 9, 255}));
  EXPECT_TRUE(refuses([] { return clip(ones({1}, u8), 300, 400); }, "300 is out of range"));
}

TEST(Promotion, IntegersCompareExactly) {
  EXPECT_TRUE(holds(array<std::uint8_t>({0, 255}) < 300, {1, 1}));
  EXPECT_TRUE(holds(array<std::uint64_t>({0, UINT64_MAX}) == -1, {0, 0}));
  EXPECT_TRUE(
      holds(array<std::int64_t>({INT64_MAX, -1}) < array<std::uint64_t>({1ULL << 63U, 0}), {1, 1}));
  EXPECT_TRUE(holds(full({1}, 0.1, f16) == 0.1, {1}));
}

TEST(Promotion, NarrowResultsWrapBeforeTheyReachAWiderOutput) {
  EXPECT_TRUE(holds(add(full({1}, 100, i8), 100, empty({1}, i32)), {-56}));
}

TEST(Integers, DivisionRaisesNoSignal) {
  const NDArray lowest = array<std::int64_t>({INT64_MIN});
  EXPECT_EQ(floor_divide(lowest, -1).item<std::int64_t>(), INT64_MIN);
  EXPECT_TRUE(holds(lowest % -1, {0}));
  EXPECT_TRUE(
      holds(floor_divide(array({INT32_MIN, 7, -7}), array({-1, 0, 2})), {INT32_MIN, 0, -4}));
  EXPECT_TRUE(holds(array({INT32_MIN, 7, -7}) % array({-1, 0, 2}), {0, 0, 1}));
}

TEST(Overlap, InputsAreReadAsTheyWereBefore) {
  NDArray a = array({0, 1, 2, 3, 4});
  a(range(1, none)).assign(a(range(none, -1)));
  EXPECT_TRUE(holds(a, {0, 0, 1, 2, 3}));
  a.assign(a(range(none, none, -1)));
  EXPECT_TRUE(holds(a, {3, 2, 1, 0, 0}));
  a -= a(0);
  EXPECT_TRUE(holds(a, {0, -1, -2, -3, -3}));
  NDArray b = array({{1, 2}, {3, 4}});
  b += b.t();
  EXPECT_TRUE(holds(b, {2, 5, 5, 8}));
}

TEST(Overlap, IsJudgedByElementNotByRange) {
  const NDArray a = ones({8, 6});
  EXPECT_FALSE(kernel::may_overlap(a(all, 0), a(all, 1)));
  EXPECT_FALSE(kernel::may_overlap(a(all, range(0, 3)), a(all, range(3, 6)).t()));
  EXPECT_TRUE(kernel::may_overlap(a(all, range(0, 4)), a(range(7, 2, -1), 3)));
}

// The views meet only at their far ends, where the search for a common byte gives up first.
TEST(Overlap, IsAssumedWhereItIsTooCostlyToRuleOut) {
  const NDArray a = empty({1500 * 1500}, u8);
  EXPECT_TRUE(kernel::may_overlap(a(range(none, none, -1500)), a(range(none, none, -1501))));
}

TEST(Overlap, OneAddressUnderTwoDtypesIsConverted) {
  const NDArray floats = array({1.F, 2.F, 3.F});
  NDArray integers = wrap(floats.raw_data(), i32, floats.shape());
  EXPECT_TRUE(holds(integers.assign(floats), {1, 2, 3}));
}

TEST(Outputs, AxesOfEqualStrideAreRefused) {
  float values[] = {1, 2, 3};
  NDArray windows = wrap(values, {2, 2}, {1, 1});
  EXPECT_TRUE(refuses([&] { return windows += 1; }, "self-overlapping"));
  EXPECT_TRUE(holds(windows, {1, 2, 2, 3}));
}

TEST(Outputs, BadOnesAreRefusedBeforeAnythingIsWritten) {
  NDArray x = array({5.0});
  NDArray counts = ones({2, 3}, i32);
  EXPECT_TRUE(refuses([&] { return x.broadcast_to({4}) += 1; }, "broadcast"));
  EXPECT_TRUE(refuses([&] { return x.read_only().assign(1); }, "read-only"));
  EXPECT_TRUE(
      refuses<DTypeError>([&] { return counts *= 0.5; }, "i32 cannot hold a result of f64"));
  EXPECT_TRUE(refuses<DTypeError>([&] { return ones({2}, boolean) += 1; }, "bool"));
  EXPECT_TRUE(refuses<ShapeError>([&] { return counts += ones({4}, i32); }, "[2, 3] with [4]"));
  EXPECT_TRUE(refuses<ShapeError>([&] { return x += ones({3}); }, "output has [1]"));
  EXPECT_TRUE(holds(x, {5}));
  EXPECT_TRUE(holds(counts, {1, 1, 1, 1, 1, 1}));
}

TEST(Results, FollowTheAxisOrderOfTheFirstFullSizeInput) {
  const NDArray by_column = ones({4, 5}, f32, Order::f);
  EXPECT_TRUE((ones({5}) + by_column).is_contiguous(Order::f));
  EXPECT_TRUE((ones({4, 5}) + by_column).is_contiguous(Order::c));
  EXPECT_TRUE((by_column + ones({4, 5})).is_contiguous(Order::f));
}

TEST(Results, ReuseOnlyATemporaryThatIsTheirsAlone) {
  const NDArray a = full({100}, 3);
  const std::int64_t before = pool_stats().allocations;
  EXPECT_EQ((a * a + a - 2).at<int>({0}), 10);
  EXPECT_EQ(pool_stats().allocations, before + 1);
  static_cast<void>(a(all) + 1);
  EXPECT_EQ(a.at<int>({0}), 3);
}

TEST(Map, ConvertsBroadcastsAndPassesExceptionsOn) {
  const NDArray is_above =
      map([](double x, int limit) { return x > limit; }, array({{1.F}, {3.F}}), array({0, 2}));
  EXPECT_EQ(is_above.dtype(), boolean);
  EXPECT_TRUE(holds(is_above, {1, 0, 1, 1}));
  EXPECT_THROW(static_cast<void>(
                   map([](float) -> float { throw std::domain_error("mine"); }, ones({1 << 20}))),
               std::domain_error);
}

}  // namespace
}  // namespace nd
