#include <nd/nn/conv.h>
#include <nd/nn/pool.h>
#include <nd/ops/arithmetic.h>
#include <nd/ops/create.h>
#include <nd/ops/reduce.h>
#include <nd/random.h>
#include <nd/runtime/memory.h>
#include <nd/runtime/threads.h>

#include <limits>

#include "support/expect.h"

namespace nd::nn {
namespace {

using test::holds;
using test::matches;
using test::refuses;

constexpr double nan = std::numeric_limits<double>::quiet_NaN();
constexpr double inf = std::numeric_limits<double>::infinity();

NDArray signal(std::initializer_list<double> values) { return array(values).reshape({1, 1, -1}); }

std::vector<ConvAlgorithm> algorithms() {
  std::vector<ConvAlgorithm> list{ConvAlgorithm::direct, ConvAlgorithm::im2col};
  if (has_onednn_convolution()) list.push_back(ConvAlgorithm::onednn);
  return list;
}

bool is_channels_last(const NDArray& a) { return a.permute({0, 2, 3, 1}).is_contiguous(); }

TEST(Conv, DepthwiseOverChannelsLastAgreesWithIm2col) {
  Random rng(6);
  const Conv2dOptions windows[] = {{.padding = 1},
                                   {},
                                   {.padding = {0, 4}},
                                   {.stride = {2, 1}, .padding = 3, .dilation = {2, 1}}};
  for (const DType dtype : {f32, f64}) {
    for (const std::int64_t channels : {2, 16, 37}) {
      for (Conv2dOptions options : windows) {
        const NDArray x = rng.normal({3, 9, 22, channels}, dtype)(all, all, range(none, none, -2))
                              .permute({0, 3, 1, 2});
        const NDArray w = rng.normal({channels, 1, 3, 3}, dtype), b = rng.normal({channels}, dtype);
        options.groups = channels;
        const NDArray y = conv2d(x, w, b, options);
        const auto [dx, dw, db] = conv2d_backward(x, w, y, options);
        options.algorithm = ConvAlgorithm::im2col;
        const auto [other_dx, other_dw, other_db] = conv2d_backward(x, w, y, options);
        EXPECT_TRUE(allclose(y, conv2d(x, w, b, options), {.atol = 1e-5}));
        EXPECT_TRUE(allclose(dx, other_dx, {.atol = 1e-4}));
      }
    }
  }
}

TEST(Conv, SamePaddingFollowsEachAxisOwnDilation) {
  const std::vector<double> edge{2, 2, 3, 3, 3, 3, 3, 2, 2}, middle{4, 4, 6, 6, 6, 6, 6, 4, 4};
  for (const ConvAlgorithm algorithm : algorithms()) {
    const NDArray y = conv2d(ones({1, 1, 6, 9}), ones({1, 1, 2, 3}), {},
                             {.padding = "same", .dilation = {3, 2}, .algorithm = algorithm});
    ASSERT_EQ(y.shape(), (Shape{1, 1, 6, 9}));
    for (int row = 0; row < 6; ++row)
      EXPECT_TRUE(holds(y(0, 0, row), row % 5 == 0 || row == 4 ? edge : middle));
  }
}

TEST(Conv, IntegersAreExactBeyondFloatingPoint) {
  const std::int64_t big = (std::int64_t{1} << 60) + 1;
  const NDArray y = conv1d(array({big, big + 2}).reshape({1, 1, 2}), full({1, 1, 2}, 3, i64));
  EXPECT_EQ(y.item<std::int64_t>(), 6 * big + 6);
}

TEST(Conv, ResultsKeepTheLayoutOfTheInput) {
  const NDArray first = ones({2, 3, 6, 5}), last = ones({2, 6, 5, 3}).permute({0, 3, 1, 2});
  const NDArray weight = ones({4, 3, 2, 2});
  EXPECT_TRUE(conv2d(first, weight).is_contiguous());
  EXPECT_TRUE(max_pool2d(first).is_contiguous());
  EXPECT_TRUE(is_channels_last(conv2d(last, weight)));
  EXPECT_TRUE(is_channels_last(avg_pool2d(last)));
  EXPECT_TRUE(is_channels_last(conv2d_backward(last, weight, ones({2, 4, 5, 4})).input));
  EXPECT_TRUE(is_channels_last(conv2d(ones({2, 1, 6, 5}), ones({4, 1, 2, 2}))));
}

// The validation table's loops would be too slow for these, so the algorithms check each other.
TEST(Conv, AlgorithmsAgreeOnManyTilesAndChannels) {
  Random rng(1);
  const std::pair<Shape, Shape> shapes[] = {{{9, 24, 14, 13}, {70, 24, 3, 3}},
                                            {{1, 130, 5, 4}, {200, 130, 3, 2}},
                                            {{2, 3, 2, 2100}, {5, 3, 2, 5}},
                                            {{1, 6, 9, 9}, {150, 2, 3, 3}},
                                            {{3, 19, 50, 41}, {19, 1, 3, 3}}};
  for (const auto& [images, filters] : shapes) {
    const NDArray x = rng.normal(images), w = rng.normal(filters), b = rng.normal({filters[0]});
    Conv2dOptions options{.padding = 1, .groups = images[1] / filters[1]};
    // One image and one group at a time, in f64, is a different tiling and a different kernel.
    NDArray y = conv2d(x, w, b, options).astype(f64), dw = zeros(filters, f64);
    const NDArray dy = rng.normal(y.shape()), dx = zeros(images, f64);
    const std::int64_t ins = filters[1], outs = filters[0] / options.groups;
    for (std::int64_t job = 0; job < images[0] * options.groups; ++job) {
      const std::int64_t n = job / options.groups, g = job % options.groups;
      const Range image = range(n, n + 1), in = range(g * ins, (g + 1) * ins),
                  out = range(g * outs, (g + 1) * outs);
      const Conv2dOptions plain{.padding = 1, .algorithm = ConvAlgorithm::im2col};
      y(image, out).assign(conv2d(x(image, in).as(f64), w(out), b(out), plain));
      const auto part = conv2d_backward(x(image, in).as(f64), w(out), dy(image, out), plain);
      dx(image, in).assign(part.input);
      dw(out).addi(part.weight);
    }
    std::vector<ConvAlgorithm> suited = algorithms();
    if (filters[2] == 3 && filters[3] == 3 && options.groups == 1)
      suited.push_back(ConvAlgorithm::winograd);
    for (const ConvAlgorithm algorithm : suited) {
      options.algorithm = algorithm;
      const ConvGradients got = conv2d_backward(x, w, dy, options);
      EXPECT_TRUE(allclose(conv2d(x, w, b, options), y, {.atol = 1e-3})) << images;
      EXPECT_TRUE(allclose(got.input, dx, {.atol = 1e-3})) << images;
      EXPECT_TRUE(allclose(got.weight, dw, {.atol = 2e-3})) << images;
    }
  }
}

// A convolution is linear, so `sum(dy * conv(x))` equals `sum(dx * x)`.
TEST(Conv, TheInputGradientOfLongStridedRowsIsTheAdjoint) {
  Random rng(3);
  const NDArray x = rng.normal({1, 2, 3, 1300}, f64), w = rng.normal({3, 2, 2, 3}, f64);
  for (const ConvAlgorithm algorithm : {ConvAlgorithm::direct, ConvAlgorithm::im2col}) {
    const Conv2dOptions options{.stride = 2, .algorithm = algorithm};
    const NDArray y = conv2d(x, w, {}, options);
    const NDArray dy = rng.normal(y.shape(), f64);
    const NDArray dx = conv2d_backward(x, w, dy, options).input;
    EXPECT_TRUE(matches(sum(dx * x), sum(dy * y), 1e-9));
  }
}

TEST(Conv, BitsDoNotDependOnTheThreadCount) {
  Random rng(2);
  const NDArray x = rng.normal({11, 8, 20, 17}), w = rng.normal({20, 8, 3, 3});
  const NDArray dy = rng.normal({11, 20, 18, 15});
  for (const ConvAlgorithm algorithm : {ConvAlgorithm::direct, ConvAlgorithm::winograd}) {
    const Conv2dOptions options{.algorithm = algorithm};
    set_num_threads(1);
    const NDArray y = conv2d(x, w, {}, options);
    const ConvGradients serial = conv2d_backward(x, w, dy, options);
    for (const int threads : {2, 3, 7}) {
      set_num_threads(threads);
      const ConvGradients threaded = conv2d_backward(x, w, dy, options);
      EXPECT_TRUE(array_equal(conv2d(x, w, {}, options), y));
      EXPECT_TRUE(array_equal(threaded.input, serial.input));
      EXPECT_TRUE(array_equal(threaded.weight, serial.weight));
    }
  }
  set_num_threads(0);
}

TEST(Conv, WinogradKeepsInfinitiesAsTheDefinitionGivesThem) {
  NDArray x = ones({1, 8, 6, 6});
  x.set({0, 3, 2, 3}, inf);
  const NDArray w = ones({8, 8, 3, 3});
  const Conv2dOptions winograd{.padding = 1, .algorithm = ConvAlgorithm::winograd};
  const Conv2dOptions direct{.padding = 1, .algorithm = ConvAlgorithm::direct};
  EXPECT_EQ(conv2d(x, w, {}, winograd).at<double>({0, 0, 1, 2}), inf);
  EXPECT_TRUE(matches(conv2d(x, w, {}, winograd), conv2d(x, w, {}, direct)));
  const auto got = conv2d_backward(x, w, x, winograd), wanted = conv2d_backward(x, w, x, direct);
  EXPECT_TRUE(matches(got.input, wanted.input));
  EXPECT_TRUE(matches(got.weight, wanted.weight));
}

TEST(Conv, Im2colNeverHoldsTheWholeMatrix) {
  if (!pool_enabled()) GTEST_SKIP() << "the pool keeps no figures";
  const NDArray x = ones({1, 4, 400, 400}), w = ones({1, 4, 9, 9});  // the matrix is 190 MB
  const std::int64_t before = pool_stats().peak_bytes;
  const SerialScope serial;
  EXPECT_EQ(conv2d(x, w, {}, {.algorithm = ConvAlgorithm::im2col}).min().item<int>(), 324);
  EXPECT_LT(pool_stats().peak_bytes - before, 16 << 20);
}

TEST(Conv, ComputesOnlyTheWantedGradients) {
  const auto got =
      conv1d_backward(ones({1, 1, 3}), ones({1, 1, 2}), ones({1, 1, 2}), {}, {.input = false});
  EXPECT_FALSE(got.input.defined());
  EXPECT_TRUE(holds(got.weight, {2, 2}));
}

TEST(Conv, RefusesWhatDoesNotFit) {
  const NDArray x = ones({2, 4, 5, 5}), w = ones({6, 4, 3, 3});
  EXPECT_TRUE(refuses<ShapeError>([&] { return conv2d(x(0), w); }, "4 axes, not shape [4, 5, 5]"));
  EXPECT_TRUE(refuses<ShapeError>([&] { return conv2d(x, w, {}, {.groups = 2}); }, "[6, 4, 3, 3]"));
  EXPECT_TRUE(refuses<ShapeError>([&] { return conv2d(x, w, ones({5})); }, "needs [6]"));
  EXPECT_TRUE(refuses<ShapeError>([&] { return conv2d(x, w, {}, {.dilation = 3}); }, "spans 7"));
  EXPECT_TRUE(refuses<ShapeError>([&] { return conv2d_backward(x, w, x); }, "[2, 6, 3, 3]"));
  EXPECT_TRUE(refuses<ValueError>([&] { return conv2d(x, w, {}, {.stride = 0}); }, "stride"));
  EXPECT_TRUE(refuses<ValueError>([&] { return conv2d(x, w, {}, {.padding = -1}); }, "padding"));
  EXPECT_TRUE(refuses<ValueError>([&] { return conv2d(x, w, {}, {.padding = "full"}); }, "same"));
  EXPECT_TRUE(refuses<DTypeError>(
      [&] { return conv2d(x.as(i32), w.as(i32), {}, {.algorithm = ConvAlgorithm::direct}); },
      "i32"));
}

TEST(Pool, MaximumKeepsNanAndNeverReturnsItsStartingValue) {
  const NDArray x = signal({1, nan, nan, 2, -inf, -inf});
  const auto [values, indices] = max_pool1d_with_indices(x);
  EXPECT_TRUE(holds(values, {nan, nan, -inf}));
  EXPECT_TRUE(holds(indices, {1, 2, 4}));
  EXPECT_TRUE(holds(max_pool1d_backward(x, ones_like(values)), {0, 1, 1, 0, 1, 0}));
  EXPECT_TRUE(holds(max_pool1d(signal({-3, -1}), {.padding = 1}), {-3, -1}));
}

TEST(Pool, AverageLeavesTheOverhangOutOfItsDivisor) {
  EXPECT_TRUE(holds(avg_pool1d(signal({2, 4, 6, 8, 10}), {.ceil_mode = true}), {3, 7, 10}));
  const Pool1dOptions padded{.kernel = 3, .stride = 2, .padding = 1, .ceil_mode = true};
  EXPECT_TRUE(holds(avg_pool1d(signal({3, 6, 9, 12}), padded), {3, 9, 6}));
}

TEST(Pool, IntegersKeepTheirMaximumAndAverageInDouble) {
  const NDArray x = arange(8).reshape({1, 1, 2, 4});
  EXPECT_EQ(max_pool2d(x).dtype(), i32);
  EXPECT_TRUE(matches(avg_pool2d(x), array({2.5, 4.5}).reshape({1, 1, 1, 2})));
}

TEST(Pool, RefusesWhatDoesNotFit) {
  const NDArray x = ones({1, 2, 4, 4});
  EXPECT_TRUE(refuses<ShapeError>([&] { return max_pool2d(x, {.kernel = 5}); }, "[1, 2, 4, 4]"));
  EXPECT_TRUE(refuses<ValueError>([&] { return max_pool2d(x, {.kernel = 0}); }, "kernel size"));
  EXPECT_TRUE(refuses<ValueError>([&] { return avg_pool2d(x, {.padding = 2}); }, "only padding"));
  EXPECT_TRUE(refuses<ShapeError>([&] { return max_pool2d_backward(x, x); }, "[1, 2, 2, 2]"));
  EXPECT_TRUE(refuses<ShapeError>([&] { return global_avg_pool(x(0, 0)); }, "[4, 4]"));
}

}  // namespace
}  // namespace nd::nn
