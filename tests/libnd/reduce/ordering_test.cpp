#include <nd/ops/arithmetic.h>
#include <nd/ops/create.h>
#include <nd/ops/reduce.h>
#include <nd/ops/sort.h>
#include <nd/ops/statistics.h>
#include <nd/random.h>
#include <nd/runtime/threads.h>

#include "support/expect.h"

namespace nd {
namespace {

using test::holds;
using test::matches;
using test::refuses;

constexpr double nan = NAN;
constexpr double inf = INFINITY;

TEST(Sort, NansOfEitherSignGoLast) {
  for (const DType dtype : {f16, f32, f64}) {
    const NDArray a = array({2.0, nan, -1.0, inf, -nan, 0.0}).astype(dtype);
    EXPECT_TRUE(holds(sort(a), {-1, 0, 2, inf, nan, nan}));
    EXPECT_TRUE(holds(argsort(a), {2, 5, 0, 3, 1, 4}));
    EXPECT_TRUE(holds(top_k(a, 3).indices, {1, 4, 3}));
    EXPECT_TRUE(holds(unique(a), {-1, 0, 2, inf, nan}));
  }
}

TEST(Sort, LongLinesAreSharedAmongThreads) {
  const NDArray shuffled = Random(3).permutation(200'000);
  const NDArray ordered = arange(200'000, i64);
  for (const int threads : {1, 2, 5}) {
    set_num_threads(threads);
    EXPECT_TRUE(array_equal(sort(shuffled.astype(f32)), ordered));
    EXPECT_TRUE(array_equal(argsort(argsort(shuffled)), shuffled));
    EXPECT_TRUE(array_equal(sort(floor_divide(shuffled, 150'000)), floor_divide(ordered, 150'000)));
  }
  set_num_threads(0);
}

TEST(Sort, KeysThatDifferOnlyInTheirLastBitsAreTold) {
  const NDArray a = array({1 + 0x2p-52, -1e300, 1 + 0x1p-52, 1e300, 1.0, 1 + 0x1p-52});
  EXPECT_TRUE(holds(argsort(a), {1, 4, 2, 5, 0, 3}));
}

TEST(Sort, BadArgumentsAreRefused) {
  const NDArray a = ones({2, 3});
  EXPECT_TRUE(refuses<ShapeError>([&] { return sort(a, 2); }, "sort"));
  EXPECT_TRUE(refuses<ValueError>([&] { return top_k(a, 4); }, "from 0 to 3"));
  EXPECT_TRUE(refuses<IndexError>([&] { return sort_rows(a, 3); }, "no column 3"));
  EXPECT_TRUE(refuses<ShapeError>([&] { return searchsorted(a, a); }, "vector"));
}

TEST(Searchsorted, IntegersAreNotRoundedToANarrowFloat) {
  EXPECT_TRUE(holds(searchsorted(array({0x1p24F}), array({(1 << 24) + 1})), {1}));
}

TEST(Interp, EndsStepsAndBadPoints) {
  const NDArray known_x = array({0, 1, 1, 3});
  const NDArray known_y = array({0.0, 2.0, 5.0, 1.0});
  const NDArray x = array({-1.0, 0.5, 1.0, 2.0, 3.0, 4.0, nan});
  EXPECT_TRUE(holds(interp(x, known_x, known_y), {0, 1, 5, 3, 1, 1, nan}));
  EXPECT_TRUE(
      holds(interp(x, known_x, known_y, {.left = -9, .right = 9}), {-9, 1, 5, 3, 1, 9, nan}));
  EXPECT_TRUE(refuses([&] { return interp(x, known_y, known_y); }, "ascending"));
  EXPECT_TRUE(refuses<ShapeError>([&] { return interp(x, known_x, x); }, "[7]"));
}

TEST(Statistics, WeightsFollowTheNamedAxis) {
  const NDArray a = array({{1, 2}, {3, 4}});
  EXPECT_TRUE(holds(average(a, array({3, 1}), 0), {1.5, 2.5}));
  EXPECT_TRUE(holds(average(a, array({3, 1}), 1), {1.25, 3.25}));
  EXPECT_TRUE(refuses([&] { return average(a, array({1, -1}), 0); }, "add up to 0"));
  EXPECT_TRUE(refuses<ShapeError>([&] { return average(a, ones({3}), 0); }, "average"));
  EXPECT_TRUE(
      holds(corrcoef(array({{0.1, 0.1, 0.1}, {1.0, 2.0, 4.0}})), {nan, nan, nan, 1}, 1e-15));
  EXPECT_TRUE(refuses<ShapeError>([] { return cov(ones({2, 2, 2})); }, "[2, 2, 2]"));
}

TEST(Quantile, SeveralAtOnceComeFirstInTheResult) {
  const NDArray a = array({{4, 1, 3, 2}, {10, 40, 20, 30}});
  EXPECT_TRUE(matches(quantile(a, array({0.0, 0.5, 1.0}), 1),
                      array({{1.0, 10.0}, {2.5, 25.0}, {4.0, 40.0}})));
  EXPECT_TRUE(matches(median(a, {.keepdims = true}), full({1, 1}, 7)));
}

TEST(Quantile, EveryRankOfALongLineIsFound) {
  const NDArray shuffled = Random(5).permutation(4097);
  for (int rank = 0; rank <= 4096; rank += 16) {
    EXPECT_EQ(quantile(shuffled, rank / 4096.0).item<double>(), rank);
  }
}

TEST(Quantile, ExtremesAndBadFractions) {
  EXPECT_TRUE(holds(median(array({-1e308, 1e308})), {0}));
  EXPECT_TRUE(holds(median(array({1.0, inf, inf, inf})), {inf}));
  EXPECT_TRUE(holds(median(zeros({0})), {nan}));
  EXPECT_TRUE(refuses<ValueError>([] { return quantile(ones({2}), 50); }, "from 0 to 1"));
  EXPECT_TRUE(refuses<ValueError>([] { return percentile(ones({2}), nan); }, "from 0 to 100"));
}

TEST(Histogram, SpansTheNumbersByDefault) {
  const auto [counts, edges] = histogram(array({1.0, 2.0, nan, 2.0, 4.0}), 3);
  EXPECT_TRUE(holds(counts, {1, 2, 1}));
  EXPECT_TRUE(holds(edges, {1, 2, 3, 4}));
  EXPECT_TRUE(holds(histogram(full({3}, 7), 1).edges, {6.5, 7.5}));
  EXPECT_TRUE(holds(histogram(zeros({0}), 2).edges, {0, 0.5, 1}));
}

TEST(Histogram, BadBinsAreRefused) {
  EXPECT_TRUE(refuses([] { return histogram(array({0.0, inf})); }, "finite"));
  EXPECT_TRUE(refuses([] { return histogram(ones({2}), 0); }, "0 bins"));
  EXPECT_TRUE(refuses([] { return histogram(ones({2}), array({2, 1})); }, "ascend"));
  EXPECT_TRUE(refuses([] { return histogram(array({1.0, 1 + 0x1p-52})); }, "too narrow"));
}

}  // namespace
}  // namespace nd
