#include <nd/nn/metrics.h>
#include <nd/ops/arithmetic.h>
#include <nd/ops/create.h>

#include "support/expect.h"

namespace nd::nn {
namespace {

using test::holds;
using test::refuses;

constexpr double nan = NAN;

TEST(ClassificationMetrics, ScoresOfAKnownConfusionMatrix) {
  ClassificationMetrics metrics(4);  // class 3 never occurs
  metrics.add(array({0, 0, 0, 1, 1, 2}), array({0, 0, 1, 1, 2, 2}));
  EXPECT_TRUE(holds(metrics.confusion()(range(0, 3), range(0, 3)), {2, 1, 0, 0, 1, 1, 0, 0, 1}));
  EXPECT_DOUBLE_EQ(metrics.accuracy(), 4.0 / 6);
  EXPECT_DOUBLE_EQ(metrics.precision(), (1 + 0.5 + 0.5) / 3);
  EXPECT_DOUBLE_EQ(metrics.recall(), (2.0 / 3 + 0.5 + 1) / 3);
  EXPECT_DOUBLE_EQ(metrics.f_score(), (0.8 + 0.5 + 2.0 / 3) / 3);
  EXPECT_DOUBLE_EQ(metrics.f_score(1, Average::micro), 4.0 / 6);
  EXPECT_DOUBLE_EQ(metrics.false_positive_rate(), (0 + 0.25 + 0.2) / 3);
  EXPECT_DOUBLE_EQ(metrics.false_negative_rate(), 1 - metrics.recall());
  EXPECT_DOUBLE_EQ(metrics.mcc(), 12 / std::sqrt(22.0 * 24));
  EXPECT_EQ(metrics.outcomes(3).precision(), 0);
  EXPECT_NE(metrics.report().find("    0     1.0000  0.6667  0.8000           3\n"),
            std::string::npos);
}

TEST(ClassificationMetrics, TwoClassesReportClassOne) {
  const NDArray labels = array({1, 1, 1, 0});
  const NDArray second = array({0.9, 0.6, 0.3, 0.1});
  ClassificationMetrics plain(2);
  plain.add(labels, second);
  EXPECT_EQ(plain.precision(), 1);
  EXPECT_DOUBLE_EQ(plain.f_score(2), 10.0 / 14);
  EXPECT_DOUBLE_EQ(plain.g_measure(), std::sqrt(2.0 / 3));
  EXPECT_DOUBLE_EQ(plain.mcc(), plain.outcomes(1).mcc());

  const NDArray both = array({{0.1, 0.9}, {0.4, 0.6}, {0.7, 0.3}, {0.9, 0.1}});
  for (const auto& options :
       {ClassificationOptions{.threshold = 0.2}, ClassificationOptions{.costs = {1, 4}}}) {
    ClassificationMetrics eager(2, options);
    eager.add(labels, second);
    eager.add(labels, both);
    EXPECT_TRUE(holds(eager.confusion(), {2, 0, 0, 6}));
  }
  EXPECT_TRUE(refuses([&] { plain.add(labels, second * 5); }, "probability"));
}

TEST(ClassificationMetrics, BadBatchesChangeNothing) {
  ClassificationMetrics metrics(3);
  const NDArray scores = array({{1.0, 0.0, 0.0}, {nan, 0.0, 0.0}});
  EXPECT_TRUE(refuses([&] { metrics.add(array({0, 0}), scores); }, "example 1"));
  EXPECT_TRUE(refuses([&] { metrics.add(array({0, 3}), ones({2, 3})); }, "label is 3"));
  EXPECT_TRUE(refuses([&] { metrics.add(zeros({2, 3}), ones({2, 3})); }, "no class"));
  EXPECT_TRUE(refuses<ShapeError>([&] { metrics.add(array({0}), scores); }, "[1]"));
  EXPECT_TRUE(refuses<ShapeError>([&] { metrics.add(array({0, 0}), ones({2, 4})); }, "3 scores"));
  EXPECT_TRUE(refuses<ShapeError>(
      [&] {
        metrics.add(array({0, 0}), scores, ones({2, 3}));
      },
      "each example"));
  EXPECT_TRUE(refuses([&] { metrics.merge(ClassificationMetrics(2)); }, "3 and 2"));
  EXPECT_EQ(metrics.count(), 0);
  EXPECT_EQ(metrics.accuracy(), 0);

  metrics.add(array({0, -100}), scores, array({true, false}));
  EXPECT_EQ(metrics.accuracy(), 1);
  EXPECT_TRUE(std::isnan(metrics.mcc()));
}

TEST(RocMetrics, TiedScoresMoveTogether) {
  for (const NDArray& labels : {array({1, 1, 0, 0}), array({1, 0, 1, 0})}) {
    RocMetrics metrics;
    metrics.add(labels, array({0.9, 0.5, 0.5, 0.1}));
    EXPECT_EQ(metrics.roc_area(), 0.875);
    EXPECT_DOUBLE_EQ(metrics.pr_area(), 0.5 + 0.5 * 2 / 3);
    EXPECT_TRUE(holds(metrics.curve(0).thresholds, {HUGE_VAL, 0.9, 0.5, 0.1}));
    metrics.merge(metrics);
    EXPECT_TRUE(holds(metrics.curve(0).false_positive_rate, {0, 0, 0.5, 1}));
  }
}

TEST(RocMetrics, AnOutputWithOneKindOfExampleHasNoArea) {
  RocMetrics metrics;
  metrics.add(array({0, 1}), array({{0.8, 0.1, 0.1}, {0.3, 0.6, 0.1}}));
  EXPECT_TRUE(std::isnan(metrics.roc_area(2)) && std::isnan(metrics.pr_area(2)));
  EXPECT_EQ(metrics.roc_area(), 1);
  EXPECT_TRUE(refuses<IndexError>([&] { return metrics.curve(3); }, "index 3"));
  EXPECT_TRUE(refuses([&] { metrics.add(array({0}), array({0.5})); }, "1 outputs"));
  EXPECT_TRUE(
      refuses([] { RocMetrics({.steps = 10}).add(array({0}), array({1.5})); }, "probability"));
}

TEST(CalibrationMetrics, BinsProbabilities) {
  CalibrationMetrics metrics({.reliability_bins = 2, .histogram_bins = 4});
  CalibrationMetrics other = metrics;
  metrics.add(array({0, 1}), array({0.125, 0.375}));
  other.add(array({1, 0, 1}), array({0.5, nan, 1.0}), array({1, 0, 1}));
  metrics.merge(other);
  EXPECT_TRUE(holds(metrics.reliability(0).mean_prediction, {0.25, 0.75}));
  EXPECT_TRUE(holds(metrics.reliability(0).fraction_positive, {0.5, 1}));
  EXPECT_TRUE(holds(metrics.histogram(0), {1, 1, 1, 1}));
  EXPECT_EQ(metrics.expected_error(0), 0.25);
}

TEST(RegressionMetrics, MergedScoresSurviveALargeMean) {
  RegressionMetrics first;
  RegressionMetrics second;
  first.add(array({1.0, 2.0}) + 1e12, array({1.0, 3.0}) + 1e12);
  second.add(array({3.0, 4.0}) + 1e12, array({3.0, 4.0}) + 1e12);
  first.merge(second);
  EXPECT_TRUE(holds(first.r_squared(), {0.8}, 1e-15));
  EXPECT_TRUE(holds(first.correlation(), {4.5 / std::sqrt(5 * 4.75)}, 1e-15));
  EXPECT_TRUE(refuses([&] { first.add(array({1.0}), array({nan})); }, "NaN"));
  EXPECT_TRUE(refuses<ShapeError>([&] { first.add(ones({2}), ones({2, 2})); }, "one shape"));
  EXPECT_TRUE(holds(first.count(), {4}));
}

TEST(BinaryMetrics, LogitsNeedAThreshold) {
  const NDArray labels = array({0, 1, 1}), logits = array({-2.0, 0.3, 4.0});
  EXPECT_TRUE(refuses([&] { BinaryMetrics().add(labels, logits); }, "-2"));
  BinaryMetrics metrics({.threshold = 0});
  metrics.add(labels, logits);
  EXPECT_EQ(metrics.outcomes().accuracy(), 1);
}

}  // namespace
}  // namespace nd::nn
