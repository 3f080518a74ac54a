#include <nd/ops/access.h>
#include <nd/ops/create.h>
#include <nd/ops/shape.h>
#include <nd/random.h>

#include <memory>
#include <numeric>

#include "support/expect.h"

namespace nd {
namespace {

using test::holds;
using test::refuses;

TEST(Factories, NameThemselvesWhenTheyRefuseAShape) {
  constexpr std::int64_t huge = std::int64_t{1} << 58;
  const auto names = [](const std::string& op, NDArray (*make)()) {
    return refuses<ShapeError>(make, op + ": shape [");
  };
  EXPECT_TRUE(names("empty", [] { return empty({-1}); }));
  EXPECT_TRUE(names("zeros", [] { return zeros({-1}); }));
  EXPECT_TRUE(names("ones", [] { return ones({huge, huge}); }));
  EXPECT_TRUE(names("full", [] { return full({-1}, 2); }));
  EXPECT_TRUE(names("eye", [] { return eye(-1); }));
  EXPECT_TRUE(names("tri", [] { return tri(2, -1); }));
  EXPECT_TRUE(names("diag", [] { return diag(ones({1}), 1 << 30); }));
  EXPECT_TRUE(names("logspace", [] { return logspace(0, 1, 4 * huge); }));
  EXPECT_TRUE(names("one_hot", [] { return one_hot(arange(4), huge); }));
  EXPECT_TRUE(names("wrap", [] { return wrap(static_cast<float*>(nullptr), {-1}); }));
  EXPECT_TRUE(names("broadcast_to", [] { return ones({1}).broadcast_to({-1}); }));
  EXPECT_TRUE(names("tile", [] { return tile(ones({4}), {huge}); }));
  EXPECT_TRUE(names("pad", [] { return pad(ones({1, 1}), huge); }));
  EXPECT_TRUE(names("normal", [] { return Random(1).normal({-1}); }));
  EXPECT_TRUE(names("choice", [] { return Random(1).choice(3, {-1}); }));
}

TEST(Array, KeepsTheShapeAndTypeOfNestedValues) {
  EXPECT_EQ(array({{{1, 2}}, {{3, 4}}}).shape(), (Shape{2, 1, 2}));
  const NDArray rows = array(std::vector<std::vector<float>>{{1, 2}, {3, 4}, {5, 6}});
  EXPECT_EQ(rows.shape(), (Shape{3, 2}));
  EXPECT_EQ(rows.dtype(), f32);
  EXPECT_TRUE(holds(rows, {1, 2, 3, 4, 5, 6}));
  EXPECT_EQ(array(std::vector<std::vector<double>>{}).dtype(), f64);
  EXPECT_TRUE(holds(array(std::vector<bool>{true, false}), {1, 0}));
  EXPECT_TRUE(refuses<ShapeError>([] { return array({{1, 2}, {3}}); }, "row 1 has shape [1]"));
}

TEST(Wrap, WritesThroughToTheCallersMemory) {
  std::vector<double> mine{1, 2, 3, 4};
  wrap(mine.data(), {2, 2}, Order::f)(0).assign(9);
  EXPECT_EQ(mine, (std::vector<double>{9, 2, 9, 4}));
  EXPECT_EQ(wrap(mine).data<double>(), mine.data());
  EXPECT_TRUE(holds(wrap(&mine[3], {2}, {-2}), {4, 2}));
}

TEST(Wrap, ConstMemoryIsReadOnly) {
  const std::vector<float> mine{1, 2};
  EXPECT_TRUE(refuses<ValueError>([&] { return wrap(mine).assign(0); }, "read-only"));
  EXPECT_TRUE(wrap(std::span(mine)).is_read_only());
}

TEST(Wrap, KeepsTheOwnerUntilTheLastViewIsGone) {
  auto owner = std::make_shared<float>(5);
  const std::weak_ptr<float> watcher = owner;
  float* data = owner.get();
  NDArray view = wrap(data, {1}, {1}, std::move(owner))(0);
  EXPECT_EQ(view.item<float>(), 5);
  EXPECT_FALSE(watcher.expired());
  view = NDArray();
  EXPECT_TRUE(watcher.expired());
}

TEST(Wrap, RefusesMemoryThatCannotHoldTheArray) {
  alignas(4) char bytes[8] = {};
  EXPECT_TRUE(refuses([] { return wrap(static_cast<float*>(nullptr), {2}); }, "null"));
  EXPECT_TRUE(refuses([&] { return wrap(bytes + 1, f32, {1}); }, "multiple of 4"));
  EXPECT_TRUE(refuses<ShapeError>([&] { return wrap(bytes, u8, {2, 2}, Strides{1}); }, "one rank"));
  EXPECT_EQ(wrap(static_cast<float*>(nullptr), {0, 3}).size(), 0);
}

TEST(Arange, KeepsTheTypeOfItsArguments) {
  EXPECT_EQ(arange(6).dtype(), i32);
  EXPECT_EQ(arange(std::size_t{6}).dtype(), u64);
  EXPECT_EQ(arange(0, 1, 0.25).dtype(), f64);
  EXPECT_TRUE(holds(arange(0.F, 1.F, 0.25F), {0, 0.25, 0.5, 0.75}));
  EXPECT_TRUE(holds(arange(3, -3, -2), {3, 1, -1}));
  EXPECT_EQ(arange(3, 0).size(), 0);
}

TEST(Arange, IsExactIn64Bits) {
  EXPECT_EQ(arange(INT64_MAX - 2, INT64_MAX).to_vector<std::int64_t>(),
            (std::vector<std::int64_t>{INT64_MAX - 2, INT64_MAX - 1}));
  EXPECT_EQ(arange(INT64_MIN, INT64_MAX, INT64_MAX).size(), 3);
  EXPECT_EQ(arange(UINT64_MAX - 1, UINT64_MAX).item<std::uint64_t>(), UINT64_MAX - 1);
}

TEST(Arange, FloatArgumentsDoNotReachTheStop) { EXPECT_EQ(arange(0.F, 0.3F, 0.1F).size(), 3); }

TEST(Arange, RefusesRangesThatNeverEndOrDoNotFit) {
  EXPECT_TRUE(refuses([] { return arange(0, 5, 0); }, "step"));
  EXPECT_TRUE(refuses([] { return arange(HUGE_VAL); }, "finite"));
  EXPECT_TRUE(refuses([] { return arange(0, 1, 1e-300); }, "too many"));
  EXPECT_TRUE(refuses([] { return arange(300, u8); }, "299"));
}

TEST(Linspace, HitsBothEndsExactly) {
  const NDArray points = linspace(0.1, 0.7, 50, f64);
  EXPECT_EQ(points.at<double>({0}), 0.1);
  EXPECT_EQ(points.at<double>({-1}), 0.7);
  EXPECT_TRUE(holds(linspace(2, 3, 1), {2}));
  EXPECT_TRUE(holds(linspace(-1, 1, 5, i32), {-1, -1, 0, 0, 1}));
  EXPECT_TRUE(refuses([] { return linspace(0, 1, -1); }, "-1"));
}

TEST(OneHot, RefusesLabelsThatNameNoClass) {
  EXPECT_TRUE(holds(one_hot(array({true, false}), 2), {0, 1, 1, 0}));
  EXPECT_TRUE(refuses<IndexError>([] { return one_hot(array({0, 3}), 3); }, "index 3"));
  EXPECT_TRUE(refuses<IndexError>([] { return one_hot(array({-1}), 3); }, "index -1"));
  EXPECT_TRUE(refuses<DTypeError>([] { return one_hot(array({1.0}), 3); }, "integers"));
}

TEST(Triangles, TakeAnyOffset) {
  EXPECT_TRUE(holds(tri(2, 2, INT64_MAX), {1, 1, 1, 1}));
  EXPECT_TRUE(holds(tri(2, 2, INT64_MIN), {0, 0, 0, 0}));
  EXPECT_TRUE(holds(eye(2, 2, INT64_MIN), {0, 0, 0, 0}));
  EXPECT_TRUE(refuses<ShapeError>([] { return tril(ones({3})); }, "[3]"));
}

TEST(Accessor, FollowsTheStridesOfAView) {
  const NDArray a = arange(6.F).reshape({2, 3});
  const std::uint64_t version = a.version();
  const Accessor<float, 2> columns(a.t());
  EXPECT_EQ(columns.dim(0), 3);
  columns(2, 0) = columns(1, 1) * 10;
  EXPECT_TRUE(holds(a, {0, 1, 40, 3, 4, 5}));
  EXPECT_GT(a.version(), version);
  EXPECT_EQ((Accessor<const int, 0>(scalar(7))()), 7);
}

TEST(Accessor, ChecksDtypeRankAndWritabilityOnce) {
  const NDArray a = ones({2, 3});
  EXPECT_TRUE(refuses<DTypeError>([&] { return Accessor<double, 2>(a); }, "f32, not f64"));
  EXPECT_TRUE(refuses<ShapeError>([&] { return Accessor<float, 3>(a); }, "rank 3"));
  EXPECT_TRUE(refuses([&] { return Accessor<float, 2>(a.read_only()); }, "read-only"));
  EXPECT_EQ((Accessor<const float, 2>(a.read_only())(1, 2)), 1);
}

TEST(Iteration, WritesInRowMajorOrderAndOutlivesATemporary) {
  const NDArray a = zeros({2, 3}, i32);
  const auto cells = elements<int>(a.t());
  std::iota(cells.begin(), cells.end(), 0);
  EXPECT_TRUE(holds(a, {0, 2, 4, 1, 3, 5}));

  std::vector<int> firsts;
  for (const NDArray column : slices(a.dup(), 1)) firsts.push_back(column.at<int>({0}));
  EXPECT_EQ(firsts, (std::vector<int>{0, 2, 4}));
  static_assert(std::forward_iterator<Elements<int>::Iterator>);
}

}  // namespace
}  // namespace nd
