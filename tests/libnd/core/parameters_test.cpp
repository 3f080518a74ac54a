#include <nd/ops/create.h>
#include <nd/parameters.h>

#include "support/expect.h"

namespace nd {
namespace {

using test::holds;
using test::refuses;

TEST(ParameterSet, SegmentsAreAlignedViewsOfTheFlatArrays) {
  const ParameterSet set({{"w", {3, 3}}, {"none", {0, 2}}, {"scale", {}}}, f64);
  EXPECT_EQ(set.count(), 10);
  EXPECT_EQ(set.values().size(), 24);
  auto [value, gradient] = set["scale"];
  value.assign(2);
  gradient.assign(3);
  EXPECT_EQ(set.values().at<double>({16}), 2);
  EXPECT_EQ(set.gradients().at<double>({16}), 3);
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(value.raw_data()) % 64, 0U);
}

TEST(ParameterSet, AxisOrderSetsTheStrides) {
  const ParameterSet set({{"kernel", {8, 3, 5, 5}, {0, 2, 3, 1}}});
  EXPECT_EQ(set["kernel"].value.strides(), (Strides{75, 1, 15, 3}));
  EXPECT_EQ(set["kernel"].gradient.strides(), (Strides{75, 1, 15, 3}));
}

TEST(ParameterSet, TiedWeightsAppearOnceAndADenseUseMakesThemDense) {
  const ParameterSet set({{.name = "embedding", .shape = {4, 2}, .row_sparse = true},
                          {.name = "output", .shape = {4, 2}, .tied_to = "embedding"}});
  ASSERT_EQ(set.segments().size(), 1U);
  EXPECT_EQ(set["output"].value.raw_data(), set["embedding"].value.raw_data());
  EXPECT_FALSE(set.segments()[0].row_sparse);
}

TEST(ParameterSet, ZeroingVisitsOnlyTouchedRows) {
  ParameterSet set(
      {{"a", {1}}, {.name = "table", .shape = {3, 2}, .row_sparse = true}, {"b", {1}}});
  for (const char* name : {"a", "table", "b"}) set[name].gradient.assign(1);
  set.touch_rows(set.index("table"), array({2, -1, 0}));
  EXPECT_EQ(set.segments()[1].touched_rows, (std::vector<std::int64_t>{2, 0}));
  set.zero_gradients();
  EXPECT_TRUE(holds(set["a"].gradient, {0}) && holds(set["b"].gradient, {0}));
  EXPECT_TRUE(holds(set["table"].gradient, {0, 0, 1, 1, 0, 0}));
  EXPECT_TRUE(set.segments()[1].touched_rows.empty());
  set.touch_all_rows(1);
  EXPECT_EQ(set.segments()[1].touched_rows.size(), 3U);
}

TEST(ParameterSet, MistakesAreRefused) {
  EXPECT_TRUE(refuses([] { return ParameterSet({{"w", {1}}, {"w", {2}}}); }, "twice"));
  EXPECT_TRUE(refuses([] { return ParameterSet({{"w", {1}}}, i32); }, "floating"));
  EXPECT_TRUE(refuses([] { return ParameterSet({{"w", {1, 2}, {1, 1}}}); }, "each axis"));
  EXPECT_TRUE(refuses(
      [] {
        return ParameterSet({{"w", {1}}, {.name = "v", .shape = {2}, .tied_to = "w"}});
      },
      "tied"));
  ParameterSet set({{.name = "table", .shape = {3, 2}, .row_sparse = true}});
  EXPECT_TRUE(refuses([&] { return set["tabel"]; }, "Known: table"));
  EXPECT_TRUE(refuses<IndexError>([&] { set.touch_rows(0, array({0, 3})); }, "row 3"));
  EXPECT_TRUE(set.segments()[0].touched_rows.empty());
}

}  // namespace
}  // namespace nd
