#include <nd/ops/arithmetic.h>
#include <nd/ops/create.h>
#include <nd/ops/reduce.h>
#include <nd/ops/shape.h>

#include "support/expect.h"

namespace nd {
namespace {

using test::holds;
using test::refuses;

TEST(Overlap, TheSourceIsReadAsIfCopiedFirst) {
  const NDArray a = arange(5);
  a(range(1, none)).assign(a(range(none, -1)));
  EXPECT_TRUE(holds(a, {0, 0, 1, 2, 3}));

  NDArray b = array({{1, 2}, {3, 4}});
  b += b.t();
  EXPECT_TRUE(holds(b, {2, 5, 5, 8}));

  NDArray c = arange(4);
  c.assign(flip(c));
  EXPECT_TRUE(holds(c, {3, 2, 1, 0}));
}

TEST(Broadcast, AViewCannotBeWrittenThrough) {
  const NDArray x = array({5.0});
  NDArray stretched = broadcast_to(x, {4});
  EXPECT_THROW(stretched += 1, ValueError);
  EXPECT_THROW(concat({ones({2}, f64), ones({2}, f64)}, 0, stretched), ValueError);
  EXPECT_TRUE(holds(x, {5}));
}

TEST(Slice, BoundsThatRunAgainstTheStepGiveNothing) {
  const NDArray a = arange(5);
  EXPECT_EQ(a(range(3, 0, 1)).size(), 0);
  EXPECT_EQ(a(range(0, 3, -1)).size(), 0);
  EXPECT_TRUE(holds(a(range(3, 0, -1)), {3, 2, 1}));
  EXPECT_TRUE(holds(a(range(10, -10, -2)), {4, 2, 0}));
}

TEST(Views, ShareMemoryWithTheirArray) {
  const NDArray a = zeros({2, 3});
  diagonal(a, 1).assign(1);
  flip(a, 1)(0, 0).assign(2);
  rot90(a)(2, 1).assign(3);
  split(a, 3, 1)[1](1).assign(4);
  sub_array(a, 0, 0)(0).assign(5);
  EXPECT_TRUE(holds(a, {5, 1, 2, 3, 4, 1}));
  EXPECT_TRUE(may_share_memory(a, a(1)));
  EXPECT_FALSE(may_share_memory(a(0), a(1)));
}

TEST(InsertAt, TakesASliceOrANumber) {
  const NDArray a = array({{1, 2}, {3, 4}});
  EXPECT_TRUE(holds(insert_at(a, -1, array({8, 9}), 1), {1, 8, 2, 3, 9, 4}));
  EXPECT_TRUE(holds(insert_at(a, 2, 0, 0), {1, 2, 3, 4, 0, 0}));
  EXPECT_TRUE(refuses<IndexError>([&] { return insert_at(a, 3, 0, 0); }, "index 3"));
}

TEST(SlidingWindows, AreWritableOnlyIfApart) {
  const NDArray a = arange(4);
  EXPECT_THROW(sliding_windows(a, 2).addi(1), ValueError);
  sliding_windows(a, 2, 0, 2)(all, 0).assign(9);
  EXPECT_TRUE(holds(a, {9, 1, 9, 3}));
  EXPECT_TRUE(refuses<ShapeError>([&] { return sliding_windows(a, 5); }, "1 to 4 elements, not 5"));
}

TEST(Along, BroadcastsAVectorOverTheNamedAxis) {
  NDArray a = zeros({2, 2});
  a += along(array({1.F, 2.F}), 0, a);
  a *= along(array({{1.F}, {10.F}}), -1, a);
  EXPECT_TRUE(holds(a, {1, 10, 2, 20}));
  EXPECT_TRUE(refuses<ShapeError>([&] { return along(ones({3}), 0, a); }, "vector of 2 elements"));
  EXPECT_THROW(static_cast<void>(along(a, 0, zeros({4}))), ShapeError);
}

TEST(Concat, PromotesAndNamesTheArrayThatDoesNotFit) {
  const NDArray mixed = concat({array({1, 2}), array({0.5})});
  EXPECT_EQ(mixed.dtype(), f64);
  EXPECT_TRUE(holds(mixed, {1, 2, 0.5}));
  EXPECT_TRUE(refuses<ShapeError>(
      [] {
        return concat({ones({2, 3}), ones({2, 4})});
      },
      "[2, 3] and [2, 4] (array 1)"));
  EXPECT_TRUE(refuses<ShapeError>([] { return stack({ones({2}), ones({3})}); }, "[2] and [3]"));
  EXPECT_TRUE(refuses([] { return concat(std::vector<NDArray>()); }, "at least one"));
  EXPECT_THROW(concat({array({0.5})}, 0, zeros({1}, i32)), DTypeError);
}

TEST(Concat, JoinsManyShortRowsWithinItsOutput) {
  constexpr std::int64_t rows = 9001;
  const std::vector<std::vector<std::int64_t>> joins{{1, 1},     {5, 5},    {16, 1},
                                                     {3, 0, 13}, {2, 7, 1}, {4, 1, 8, 2},
                                                     {17, 3},    {0, 3},    {1, 2, 3, 2, 1}};
  for (const DType dtype : {u8, i32, f64}) {
    for (const auto& widths : joins) {
      std::int64_t width = 0;
      for (const std::int64_t part : widths) width += part;
      const NDArray whole = arange(rows * width).astype(dtype).reshape({rows, width});
      std::vector<NDArray> parts;
      for (std::int64_t start = 0; const std::int64_t part : widths) {
        parts.push_back(whole(all, range(start, start + part)).dup(Order::c));
        start += part;
      }
      const NDArray room = ones({rows + 64, width}, dtype);
      EXPECT_TRUE(test::matches(concat(parts, 1, room(range(0, rows))), whole));
      EXPECT_TRUE(test::matches(room(range(rows, none)), ones({64, width}, dtype)));
    }
  }
}

TEST(Concat, MayWriteOverItsInputs) {
  const NDArray a = arange(4);
  concat({a(range(2, 4)), a(range(0, 2))}, 0, a);
  EXPECT_TRUE(holds(a, {2, 3, 0, 1}));
}

TEST(Stacks, RaiseLowRanksAsNumPyDoes) {
  EXPECT_EQ(vstack({ones({3}), ones({2, 3})}).shape(), (Shape{3, 3}));
  EXPECT_TRUE(holds(hstack({scalar(1), array({2, 3})}), {1, 2, 3}));
  EXPECT_TRUE(holds(stack({scalar(1), scalar(2)}, -1), {1, 2}));
}

TEST(Split, RefusesUnequalParts) {
  EXPECT_TRUE(refuses<ShapeError>([] { return split(ones({5}), 2); }, "array_split"));
  EXPECT_TRUE(refuses([] { return split(ones({5}), 0); }, "0 parts"));
}

TEST(Tile, WorksAtAHighRank) {
  const NDArray a = arange(512).reshape(Shape::filled(9, 2));
  const NDArray tiled = tile(a, Shape::filled(9, 2));
  EXPECT_EQ(tiled.shape(), Shape::filled(9, 4));
  EXPECT_EQ(tiled.at<int>({3, 2, 1, 0, 3, 2, 1, 0, 3}), 0b101010101);
}

TEST(Copies, RefuseCountsThatAreNegativeOrOverflow) {
  const NDArray a = ones({4});
  EXPECT_TRUE(refuses([&] { return repeat(a, -1, 0); }, "negative"));
  EXPECT_TRUE(refuses([&] { return repeat(a, array({1, -2, 1, 1}), 0); }, "-2"));
  EXPECT_TRUE(refuses<ShapeError>([&] { return tile(a, {INT64_MAX / 2}); }, "too many"));
  EXPECT_TRUE(refuses([&] { return pad(a, {{1, -1}}); }, "1 and -1"));
  EXPECT_TRUE(refuses([&] { return pad(a, INT64_MAX); }, "widths"));
  EXPECT_TRUE(holds(roll(arange(3), INT64_MIN, 0), {2, 0, 1}));  // -2^63 is 1 modulo 3.
}

TEST(Pad, EachModeMatchesItsPicture) {
  const auto padded = [](PadMode mode) { return pad(array({1, 2, 3}), 2, {.mode = mode}); };
  EXPECT_TRUE(holds(padded(PadMode::constant), {0, 0, 1, 2, 3, 0, 0}));
  EXPECT_TRUE(holds(padded(PadMode::edge), {1, 1, 1, 2, 3, 3, 3}));
  EXPECT_TRUE(holds(padded(PadMode::reflect), {3, 2, 1, 2, 3, 2, 1}));
  EXPECT_TRUE(holds(padded(PadMode::symmetric), {2, 1, 1, 2, 3, 3, 2}));
  EXPECT_TRUE(holds(padded(PadMode::wrap), {2, 3, 1, 2, 3, 1, 2}));
  EXPECT_TRUE(refuses([] { return pad(ones({0}), 1, {.mode = PadMode::edge}); }, "empty axis"));
}

TEST(Pad, ALargeBatchMatchesItsImages) {
  const NDArray batch = arange(37.F * 150 * 150).reshape({37, 150, 150});
  const NDArray padded = pad(batch, {{0, 0}, {1, 2}, {3, 0}}, {.mode = PadMode::reflect});
  for (int i = 0; i < 37; ++i) {
    EXPECT_TRUE(
        array_equal(padded(i), pad(batch(i), {{1, 2}, {3, 0}}, {.mode = PadMode::reflect})));
  }
}

}  // namespace
}  // namespace nd
