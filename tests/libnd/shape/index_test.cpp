#include <nd/ops/compare.h>
#include <nd/ops/create.h>
#include <nd/ops/index.h>
#include <nd/random.h>
#include <nd/runtime/threads.h>

#include "support/expect.h"

namespace nd {
namespace {

using test::holds;
using test::matches;
using test::refuses;

TEST(Take, FillsAGivenBatch) {
  const NDArray batch = empty({2, 2});
  const NDArray result = take(arange(6.F).reshape({3, 2}), array({-1, 0}), 0, batch);
  EXPECT_EQ(result.raw_data(), batch.raw_data());
  EXPECT_TRUE(holds(batch, {4, 5, 0, 1}));
  EXPECT_GT(batch.version(), 0U);
}

TEST(Take, ConvertsForAWiderOutput) {
  EXPECT_TRUE(holds(take(arange(3, u8), array({2, 1}), 0, empty({2}, f32)), {2, 1}));
  EXPECT_THROW(take(arange(3.F), array({2, 1}), 0, empty({2}, u8)), DTypeError);
}

TEST(Take, MayWriteOverItsIndices) {
  const NDArray order = array<std::int64_t>({2, 0, 1});
  take(order, order, 0, order);
  EXPECT_TRUE(holds(order, {1, 2, 0}));
}

TEST(Indices, AreAllCheckedBeforeAnythingIsWritten) {
  const NDArray a = zeros({3});
  EXPECT_TRUE(refuses<IndexError>(
      [&] {
        return put(a, array({0, 3}), 1, 0);
      },
      "put: index 3 at position 1 is out of range for extent 3"));
  EXPECT_TRUE(refuses<IndexError>([&] { return scatter_add(a, array({0, -4}), 1); }, "index -4"));
  EXPECT_TRUE(refuses<IndexError>([&] { return take(a, array({INT64_MIN})); }, "out of range"));
  EXPECT_TRUE(
      refuses<IndexError>([&] { return take(a, array({UINT64_MAX})); }, "18446744073709551615"));
  EXPECT_TRUE(refuses<IndexError>([] { return take(zeros({0}), array({0}), 0); }, "extent 0"));
  EXPECT_TRUE(refuses<ShapeError>([&] { return put(a, array({0, 1}), ones({3}), 0); }, "[3]"));
  EXPECT_TRUE(holds(a, {0, 0, 0}));
}

TEST(Indices, MustBeIntegers) {
  EXPECT_TRUE(refuses<DTypeError>([] { return take(ones({2}), array({0.0})); }, "f64"));
  EXPECT_TRUE(refuses<DTypeError>(
      [] {
        return take(ones({2}), array({true, false}));
      },
      "masked_select"));
}

TEST(Put, KeepsTheLastOfRepeatedIndicesAndReadsOldValues) {
  EXPECT_TRUE(holds(put(zeros({2}), array({1, 1, 1}), array({4, 5, 6})), {0, 6}));
  const NDArray a = arange(3);
  EXPECT_TRUE(holds(put(a, array({1, 2, 0}), a, 0), {2, 0, 1}));
  EXPECT_TRUE(refuses([] { return put(zeros({2}, u8), array({0}), 300); }, "300"));
  EXPECT_THROW(put(a.broadcast_to({2, 3}), array({0}), 1, 1), ValueError);
}

TEST(ScatterAdd, AddsEveryValueOfARepeatedIndex) {
  EXPECT_TRUE(
      holds(scatter_add(zeros({3}), array({0, 0, 2, 0}), array({1, 2, 3, 4}), 0), {7, 0, 3}));
  EXPECT_THROW(scatter_add(zeros({3}, i32), array({0}), 0.5), DTypeError);
}

TEST(ScatterAdd, GivesTheSameBitsForAnyThreadCount) {
  Random rng(1);
  const NDArray rows = rng.integers({3000}, 0, 50);
  const NDArray values = rng.normal({3000, 40});
  const auto sum_with = [&](int threads) {
    set_num_threads(threads);
    return scatter_add(zeros({50, 40}), rows, values, 0);
  };
  const NDArray serial = sum_with(1);
  for (const int threads : {2, 3, 8}) EXPECT_TRUE(matches(sum_with(threads), serial));
  set_num_threads(0);
}

TEST(TakeAlongAxis, BroadcastsTheOtherAxesBothWays) {
  EXPECT_TRUE(holds(take_along_axis(array({{1, 2, 3}}), array({{2}, {0}}), 1), {3, 1}));
  EXPECT_TRUE(refuses<ShapeError>(
      [] {
        return take_along_axis(ones({2, 3}), array({0, 1}), 1);
      },
      "rank"));
  EXPECT_THROW(put_along_axis(ones({1, 3}), array({{2}, {0}}), 0, 1), ShapeError);
}

TEST(TakeAlongAxis, ChecksEveryIndexOfLongLanes) {
  const NDArray a = arange(900).reshape({3, 300});
  NDArray reversed = arange(299, -1, -1, i64).broadcast_to({3, 300}).dup(Order::c);
  EXPECT_TRUE(matches(take_along_axis(a, reversed, 1), a(all, range(none, none, -1))));
  EXPECT_TRUE(
      matches(put_along_axis(zeros_like(a), reversed, a, 1), a(all, range(none, none, -1))));
  reversed.set({0, 40}, 300);
  EXPECT_TRUE(refuses<IndexError>([&] { return take_along_axis(a, reversed, 1); }, "position 40"));
}

TEST(RavelMultiIndex, PicksPoints) {
  const NDArray a = arange(6).reshape({2, 3});
  EXPECT_TRUE(
      holds(take(a, ravel_multi_index({array({0, 1}), array({-1, 1})}, a.shape())), {2, 4}));
  EXPECT_THROW(static_cast<void>(ravel_multi_index({array({2}), array({0})}, a.shape())),
               IndexError);
}

TEST(UnravelIndex, IsExactForHugeShapes) {
  for (const std::int64_t extent : {(std::int64_t{1} << 25) - 1, (std::int64_t{1} << 29) - 3}) {
    const auto points =
        unravel_index(array({extent * extent - 1, extent * (extent - 1)}), {extent, extent});
    const auto last = static_cast<double>(extent - 1);
    EXPECT_TRUE(holds(points[0], {last, last}));
    EXPECT_TRUE(holds(points[1], {last, 0}));
  }
}

TEST(Masks, SelectAndAssignAsNumPyDoes) {
  const NDArray a = arange(6).reshape({3, 2});
  EXPECT_TRUE(holds(masked_select(a.t(), a.t() > 2), {4, 3, 5}));
  EXPECT_EQ(masked_select(a, array({true, false, true})).shape(), (Shape{2, 2}));
  EXPECT_TRUE(holds(masked_assign(a, a > 3, array({8, 9})), {0, 1, 2, 3, 8, 9}));
  EXPECT_TRUE(holds(masked_assign(a, a, 1), {0, 1, 1, 1, 1, 1}));
  EXPECT_TRUE(refuses<ShapeError>(
      [&] {
        return masked_select(a, array({true, false}));
      },
      "leading axes of [3, 2]"));
  EXPECT_THROW(masked_assign(a, a, array({1, 2})), ShapeError);
}

TEST(Masks, RemoveNaN) {
  const NDArray a = array({1.0, std::nan(""), HUGE_VAL});
  EXPECT_TRUE(holds(apply_mask(a.dup(), array({0.5, 0.0, 0.0})), {0.5, 0, 0}));
  EXPECT_TRUE(holds(flatnonzero(a), {0, 1, 2}));
  EXPECT_TRUE(holds(replace_where(a, !isfinite(a), -1), {1, -1, -1}));
  EXPECT_TRUE(refuses<ShapeError>(
      [&] {
        return replace_where(a, ones({2, 3}), 0);
      },
      "replace_where"));
}

}  // namespace
}  // namespace nd
