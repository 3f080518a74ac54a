#include <nd/nn/data.h>
#include <nd/nn/scalers.h>
#include <nd/ops/arithmetic.h>
#include <nd/ops/compare.h>
#include <nd/ops/create.h>
#include <nd/ops/reduce.h>
#include <nd/ops/sort.h>

#include "support/expect.h"

namespace nd::nn {
namespace {

using test::holds;
using test::matches;
using test::refuses;

constexpr double nan = NAN;

// Example i has features {i, -i} and label 10 i.
DataSet numbered(int count) {
  const NDArray ids = arange(count);
  return {.features = stack({ids, -ids}, 1), .labels = ids * 10};
}

bool is_paired(const DataSet& data) { return array_equal(data.features(all, 0) * 10, data.labels); }

TEST(DataSet, SplitsIntoViews) {
  const DataSet data = numbered(10);
  const auto [train, test] = data.split(0.7);
  EXPECT_EQ(train.features.raw_data(), data.features.raw_data());
  EXPECT_EQ(train.size(), 7);
  EXPECT_TRUE(holds(test.labels, {70, 80, 90}));
  EXPECT_FALSE(test.labels_mask.defined());
  EXPECT_TRUE(refuses([&] { return data.split(80); }, "both parts"));
  EXPECT_TRUE(refuses([&] { return data.split(0.01); }, "both parts"));
}

TEST(DataSet, FoldsHoldOutEachExampleOnce) {
  const DataSet data = numbered(8);
  EXPECT_TRUE(holds(data.fold(0, 3).test.labels, {0, 10, 20}));
  EXPECT_TRUE(holds(data.fold(1, 3).test.labels, {30, 40, 50}));
  EXPECT_TRUE(holds(data.fold(1, 3).train.labels, {0, 10, 20, 60, 70}));
  EXPECT_TRUE(holds(data.fold(2, 3).test.labels, {60, 70}));
  EXPECT_TRUE(refuses<IndexError>([&] { return data.fold(3, 3); }, "no fold 3"));
  EXPECT_TRUE(refuses([&] { return data.fold(0, 9); }, "9 folds"));
}

TEST(DataSet, ShufflingAndSamplingKeepExamplesWhole) {
  Random rng(1);
  const DataSet data = numbered(50);
  const DataSet shuffled = data.shuffled(rng);
  EXPECT_TRUE(is_paired(shuffled) && array_equal(sort(shuffled.labels), data.labels));
  EXPECT_FALSE(array_equal(shuffled.labels, data.labels));
  const DataSet sample = data.sample(20, rng, {.replace = false});
  EXPECT_TRUE(is_paired(sample));
  EXPECT_EQ(unique(sample.labels).size(), 20);
}

TEST(DataSet, MergesMasksAndRefusesMismatches) {
  DataSet masked = numbered(2);
  masked.labels_mask = array({0, 1});
  EXPECT_TRUE(holds(DataSet::merge({numbered(1), masked}).labels_mask, {1, 0, 1}));
  EXPECT_TRUE(refuses(
      [&] {
        return DataSet::merge({masked, {.features = ones({1, 2})}});
      },
      "lacks the labels"));
  masked.labels = ones({3});
  EXPECT_TRUE(refuses<ShapeError>([&] { return masked.size(); }, "labels of shape [3]"));
}

TEST(Minibatches, AnEpochVisitsEachExampleOnceInTheSameBuffers) {
  const DataSet data = numbered(23);
  Minibatches batches(data, {.batch_size = 5, .seed = 4, .dtype = f32});
  const void* buffer = batches.batch(0, 0).features.raw_data();
  std::vector<NDArray> seen;
  for (const DataSet& batch : batches.epoch(0)) {
    EXPECT_EQ(batch.features.raw_data(), buffer);
    EXPECT_EQ(batch.features.dtype(), f32);
    EXPECT_TRUE(is_paired(batch) && array_equal(batches.indices() * 10, batch.labels));
    seen.push_back(batch.labels.dup());
  }
  EXPECT_EQ(seen.back().size(), 3);
  EXPECT_TRUE(matches(sort(concat(seen)), data.labels));
}

TEST(Minibatches, OrderDependsOnlyOnSeedAndEpoch) {
  const auto labels = [](std::uint64_t seed, std::initializer_list<int> epochs) {
    Minibatches batches(numbered(40), {.batch_size = 10, .seed = seed});
    NDArray last;
    for (const int epoch : epochs) last = batches.batch(epoch, 2).labels;
    return last;
  };
  EXPECT_TRUE(matches(labels(1, {0, 1, 2}), labels(1, {2})));
  EXPECT_FALSE(array_equal(labels(1, {1}), labels(1, {2})));
  EXPECT_FALSE(array_equal(labels(1, {2}), labels(2, {2})));
}

TEST(Minibatches, ChangingABatchLeavesTheDataAlone) {
  const DataSet data = numbered(7);
  Minibatches batches(data, {.batch_size = 3, .shuffle = false, .drop_last = true});
  EXPECT_EQ(batches.size(), 2);
  NDArray(batches.batch(0, 1).labels).assign(0);
  EXPECT_TRUE(holds(batches.batch(0, 1).labels, {30, 40, 50}));
  EXPECT_TRUE(refuses<IndexError>([&] { return batches.batch(0, 2); }, "no batch 2"));
  EXPECT_TRUE(refuses([&] { return Minibatches(data, {.batch_size = 0}); }, "positive"));
  EXPECT_TRUE(refuses([&] { return Minibatches(data, {.drop_last = true}); }, "drop them all"));
}

TEST(PadSequences, PadsCutsAndMasks) {
  const std::vector<NDArray> ragged{array({1, 2, 3}), zeros({0}, i32), array({4})};
  const auto [values, mask] = pad_sequences(ragged, {.value = -1});
  EXPECT_TRUE(holds(values, {1, 2, 3, -1, -1, -1, 4, -1, -1}));
  EXPECT_TRUE(holds(mask, {1, 1, 1, 0, 0, 0, 1, 0, 0}));
  EXPECT_TRUE(
      holds(pad_sequences(ragged, {.length = 2, .truncate = true, .align_end = true}).values,
            {2, 3, 0, 0, 0, 4}));
  EXPECT_EQ(pad_sequences({ones({4, 2}), ones({4, 6})}, {.time_axis = -1}).values.shape(),
            (Shape{2, 4, 6}));
  EXPECT_TRUE(refuses([&] { return pad_sequences(ragged, {.length = 2}); }, "truncate"));
  EXPECT_TRUE(refuses<ShapeError>(
      [] {
        return pad_sequences({ones({4, 2}), ones({4, 6})});
      },
      "[4, 6]"));
}

TEST(Undersampling, ReachesTheTargetAndKeepsTheMinority) {
  Random rng(2);
  const NDArray labels = rng.bernoulli({50, 2000}, 0.05, f32);
  const NDArray mask = undersampling_mask(labels, rng, {.target = 0.25});
  EXPECT_TRUE(matches(mask * labels, labels));
  EXPECT_NEAR((sum(labels) / sum(mask)).item<double>(), 0.25, 0.01);
}

TEST(Undersampling, JudgesEachExampleAndWindowFromTheEnd) {
  Random rng(3);
  const NDArray labels = array({{0.0, 0.0, 0.0, 1.0, 0.0}, {1.0, nan, 1.0, 0.0, 0.0}});
  const NDArray mask = array({{1.0, 1.0, 1.0, 1.0, 0.5}, {1.0, 0.0, 1.0, 1.0, 1.0}});
  const std::vector<double> wanted{0, 0, 0, 1, 0.5, 1, 0, 1, 0, 0};
  EXPECT_TRUE(holds(undersampling_mask(labels, rng, {.window = 2}, mask), wanted));
  EXPECT_TRUE(holds(undersampling_mask(stack({labels, 1 - labels}, 1), rng,
                                       {.window = 2, .minority_class = 0, .axis = 1}, mask),
                    wanted));
  EXPECT_TRUE(
      matches(undersampling_mask(labels, rng, {.spare_minority_windows = true}, mask), mask));
  const NDArray kept =
      undersampling_mask(zeros({1, 20000}), rng, {.target = 0.3, .keep_majority_windows = true});
  EXPECT_NEAR(mean(kept).item<double>(), 0.7, 0.015);
  EXPECT_TRUE(refuses([&] { return undersampling_mask(labels, rng); }, "0 or 1"));
  EXPECT_TRUE(refuses([&] { return undersampling_mask(labels, rng, {.target = 0.6}); }, "0.6"));
}

TEST(Scalers, ConstantFeaturesStayFiniteAtAnyMagnitude) {
  const NDArray x = array({{1e6F, 0.1F, 1.F}, {1e6F, 0.1F, 2.F}, {1e6F, 0.1F, 3.F}});
  EXPECT_TRUE(holds(MinMaxScaler().fit(x).transform(x), {0, 0, 0, 0, 0, 0.5, 0, 0, 1}));
  const NDArray tenths = full({7, 1}, 0.1, f64);
  StandardScaler scaler;
  scaler.fit(tenths).partial_fit(tenths, linspace(0.1, 0.9, 7));
  EXPECT_TRUE(holds(scaler.transform(array({0.1, 1.1})), {0, 1}, 1e-15));
}

TEST(Scalers, AConstantStaysOneOverBatchesOfAnySize) {
  StandardScaler scaler;
  for (const int rows : {3, 1000, 77, 40'001}) scaler.partial_fit(full({rows, 3}, 0.1F));
  EXPECT_TRUE(holds(scaler.transform(array({0.1F, 1.1F, -0.9F})), {0, 1, -1}, 1e-6));
}

TEST(Scalers, ALargeMeanCostsNoAccuracy) {
  const NDArray x = array({1e7F, 1e7F + 1});
  EXPECT_TRUE(holds(StandardScaler().fit(x).transform(x), {-1, 1}));
}

TEST(Scalers, TransformInPlaceAndOneExample) {
  const NDArray x = array({{0.F, 10.F}, {4.F, 30.F}});
  MinMaxScaler scaler({.low = -1, .high = 1});
  scaler.fit(x).transform(x, {}, x);
  EXPECT_TRUE(holds(x, {-1, -1, 1, 1}));
  EXPECT_TRUE(holds(scaler.transform(array({2, 40})), {0, 2}));
  EXPECT_TRUE(holds(scaler.revert(x), {0, 10, 4, 30}));
}

TEST(Scalers, ImagesGoThereAndBack) {
  const NDArray pixels = arange(256, u8).reshape({1, 16, 16});
  const NDArray scaled = ImageScaler().transform(pixels);
  EXPECT_TRUE(matches(scaled, pixels.astype(f32) / 255));
  EXPECT_EQ(scaled.dtype(), f32);
  EXPECT_TRUE(matches(ImageScaler().revert(scaled), pixels));
  EXPECT_TRUE(holds(ImageScaler({.low = -1, .bits = 16}).transform(array({0, 65535})), {-1, 1}));
  EXPECT_TRUE(
      holds(vgg16_scaler().transform(zeros({1, 3, 1, 1}, f64)), {-123.68, -116.779, -103.939}));
}

TEST(Scalers, StateCarriesOptionsAndAStreamedFit) {
  const NDArray x = Random(5).normal({6, 3, 4}, f64);
  StandardScaler first({.axis = 1});
  StandardScaler second;
  second.load_state(first.state());
  second.load_state(first.fit(x(range(0, 2))).state());
  EXPECT_TRUE(
      matches(second.partial_fit(x(range(2, 6))).transform(x), first.fit(x).transform(x), 1e-14));

  MinMaxScaler ranged({.low = 2, .high = 5, .axis = 1});
  MinMaxScaler restored;
  restored.load_state(ranged.fit(x).state());
  EXPECT_TRUE(matches(restored.transform(x), ranged.transform(x)));
  ImageScaler image;
  image.load_state(ImageScaler({.bits = 4}).state());
  EXPECT_TRUE(holds(image.transform(array({15})), {1}));

  ArrayMap broken = first.state();
  broken["squares"].assign(-1);
  EXPECT_TRUE(refuses([&] { second.load_state(broken); }, "not negative"));
  EXPECT_TRUE(refuses([&] { second.load_state(ranged.state()); }, "lacks"));
  EXPECT_TRUE(matches(second.mean(), first.mean(), 1e-15));
}

TEST(Scalers, BadDataIsRefusedAndChangesNothing) {
  StandardScaler scaler;
  EXPECT_TRUE(refuses([&] { return scaler.transform(ones({2, 2})); }, "fitted"));
  EXPECT_TRUE(refuses([&] { return scaler.mean(); }, "fitted"));
  scaler.fit(array({{1.0, 2.0}}));
  EXPECT_TRUE(refuses([&] { return scaler.fit(array({{1.0, nan}})); }, "feature 1"));
  EXPECT_TRUE(refuses([] { return MinMaxScaler().fit(array({{1.0, HUGE_VAL}})); }, "feature 1"));
  EXPECT_TRUE(refuses<ShapeError>([&] { return scaler.partial_fit(ones({2, 3})); }, "fitted to 2"));
  EXPECT_TRUE(refuses<ShapeError>(
      [&] {
        return scaler.partial_fit(ones({2, 2}), ones({3}));
      },
      "[3]"));
  EXPECT_TRUE(refuses([&] { return scaler.partial_fit(ones({1, 2}), array({-1})); }, "-1"));
  EXPECT_TRUE(holds(scaler.mean(), {1, 2}));
  EXPECT_TRUE(refuses([] { return MinMaxScaler({.low = 1}); }, "ascending"));
}

}  // namespace
}  // namespace nd::nn
