// The metrics that judge each output as a yes-or-no question.

#include <nd/kernel/fail.h>
#include <nd/nn/metrics.h>
#include <nd/ops/arithmetic.h>
#include <nd/ops/compare.h>
#include <nd/ops/create.h>
#include <nd/ops/reduce.h>
#include <nd/ops/sort.h>

#include <algorithm>
#include <cmath>

#include "metrics/batch.h"

namespace nd::nn {
namespace {

using namespace tabular;

constexpr std::int64_t most_bins = 1 << 24;

void add_to(std::vector<double>& totals, const std::vector<double>& more) {
  for (std::size_t i = 0; i < totals.size(); ++i) totals[i] += more[i];
}

// `more` may be `values` itself.
void append(std::vector<double>& values, const std::vector<double>& more) {
  const std::size_t count = more.size();
  values.resize(values.size() + count);
  std::copy_n(more.begin(), count, values.end() - static_cast<std::ptrdiff_t>(count));
}

// The greatest k for which `k / steps` is at most `probability`, however their product rounds.
std::size_t step_of(double probability, std::int64_t steps) {
  const auto scale = static_cast<double>(steps);
  const auto nearest = static_cast<std::size_t>(std::lrint(probability * scale));
  return static_cast<double>(nearest) / scale > probability ? nearest - 1 : nearest;
}

std::size_t bin_of(double probability, std::int64_t bins) {
  return std::min(step_of(probability, bins), static_cast<std::size_t>(bins - 1));
}

template <class Area>
double mean_area(std::size_t outputs, const Area& area) {
  std::vector<double> areas;
  for (std::size_t output = 0; output < outputs; ++output) areas.push_back(area(output));
  return nanmean(array(areas)).item<double>();
}

double threshold_of(const BinaryOptions& options) { return options.threshold.value_or(0.5); }

// Without its first point, and without its last.
NDArray later(const NDArray& curve) { return curve(range(1, none)); }
NDArray earlier(const NDArray& curve) { return curve(range(0, -1)); }

}  // namespace

BinaryMetrics::BinaryMetrics(const BinaryOptions& options) : options_(options) {
  if (std::isnan(threshold_of(options))) fail("BinaryMetrics: the threshold must be a number");
}

void BinaryMetrics::add(const NDArray& labels, const NDArray& predictions, const NDArray& mask) {
  constexpr std::string_view op = "BinaryMetrics::add";
  const BinaryBatch batch(op, labels, predictions, mask, options_.axis,
                          /*needs_probabilities=*/!options_.threshold);
  const double threshold = threshold_of(options_);
  check_outputs(op, outputs_.size(), batch.outputs());
  outputs_.resize(batch.outputs());
  constexpr double Outcomes::*outcome[2][2] = {
      {&Outcomes::true_negatives, &Outcomes::false_positives},
      {&Outcomes::false_negatives, &Outcomes::true_positives}};
  batch.for_each([&](std::size_t output, bool is_positive, double score, double weight) {
    outputs_[output].*outcome[is_positive][score > threshold] += weight;
  });
}

void BinaryMetrics::merge(const BinaryMetrics& other) {
  constexpr std::string_view op = "BinaryMetrics::merge";
  if (threshold_of(options_) != threshold_of(other.options_)) {
    fail("{}: thresholds {} and {} must match", op, threshold_of(options_),
         threshold_of(other.options_));
  }
  if (other.outputs_.empty()) return;
  check_outputs(op, outputs_.size(), other.outputs_.size());
  outputs_.resize(other.outputs_.size());
  for (std::size_t k = 0; k < outputs_.size(); ++k) outputs_[k] += other.outputs_[k];
}

Outcomes BinaryMetrics::outcomes(Int output) const {
  return outputs_[checked_output("BinaryMetrics::outcomes", output, outputs_.size())];
}

Outcomes BinaryMetrics::outcomes() const {
  Outcomes pooled;
  for (const Outcomes& own : outputs_) pooled += own;
  return pooled;
}

RocMetrics::RocMetrics(const RocOptions& options) : options_(options) {
  if (options.steps < 0 || options.steps > most_bins) {
    fail("RocMetrics: {} steps; there must be from 0 to {}", options.steps, most_bins);
  }
}

// A stepped metric has one sample for each step from the start.
void RocMetrics::prepare(std::string_view op, std::size_t outputs) {
  check_outputs(op, outputs_.size(), outputs);
  if (!outputs_.empty()) return;
  Samples blank;
  for (std::int64_t step = 0; options_.steps != 0 && step <= options_.steps; ++step) {
    blank.scores.push_back(static_cast<double>(step) / static_cast<double>(options_.steps));
  }
  blank.positives = blank.negatives = std::vector<double>(blank.scores.size());
  outputs_.assign(outputs, blank);
}

void RocMetrics::add(const NDArray& labels, const NDArray& scores, const NDArray& mask) {
  constexpr std::string_view op = "RocMetrics::add";
  const BinaryBatch batch(op, labels, scores, mask, options_.axis,
                          /*needs_probabilities=*/options_.steps != 0);
  prepare(op, batch.outputs());
  batch.for_each([&](std::size_t output, bool is_positive, double score, double weight) {
    Samples& own = outputs_[output];
    if (options_.steps != 0) {
      (is_positive ? own.positives : own.negatives)[step_of(score, options_.steps)] += weight;
      return;
    }
    own.scores.push_back(score);
    own.positives.push_back(is_positive ? weight : 0);
    own.negatives.push_back(is_positive ? 0 : weight);
  });
}

void RocMetrics::merge(const RocMetrics& other) {
  constexpr std::string_view op = "RocMetrics::merge";
  if (options_.steps != other.options_.steps)
    fail("{}: {} and {} steps must match", op, options_.steps, other.options_.steps);
  if (other.outputs_.empty()) return;
  prepare(op, other.outputs_.size());
  const auto join = options_.steps == 0 ? append : add_to;
  for (std::size_t k = 0; k < outputs_.size(); ++k) {
    if (options_.steps == 0) append(outputs_[k].scores, other.outputs_[k].scores);
    join(outputs_[k].positives, other.outputs_[k].positives);
    join(outputs_[k].negatives, other.outputs_[k].negatives);
  }
}

RocCurve RocMetrics::curve(Int output) const {
  const Samples& own = outputs_[checked_output("RocMetrics", output, outputs_.size())];
  std::vector<double> thresholds{HUGE_VAL};
  std::vector<double> hits{0};
  std::vector<double> alarms{0};
  for (const std::size_t i :
       argsort(array(own.scores), 0, {.descending = true}).to_vector<std::size_t>()) {
    if (own.positives[i] + own.negatives[i] == 0) continue;
    if (thresholds.size() == 1 || own.scores[i] != thresholds.back()) {
      thresholds.push_back(own.scores[i]);
      hits.push_back(hits.back());
      alarms.push_back(alarms.back());
    }
    hits.back() += own.positives[i];
    alarms.back() += own.negatives[i];
  }
  RocCurve result{array(thresholds), wrap(alarms) / alarms.back(), wrap(hits) / hits.back(),
                  wrap(hits) / (wrap(hits) + wrap(alarms))};
  result.precision.set({0}, 1);
  return result;
}

double RocMetrics::roc_area(Int output) const {
  const RocCurve points = curve(output);
  if (points.recall.size() == 1) return NAN;
  const NDArray widths = later(points.false_positive_rate) - earlier(points.false_positive_rate);
  return sum(widths * (later(points.recall) + earlier(points.recall))).item<double>() / 2;
}

double RocMetrics::pr_area(Int output) const {
  const RocCurve points = curve(output);
  if (points.recall.size() == 1) return NAN;
  return sum((later(points.recall) - earlier(points.recall)) * later(points.precision))
      .item<double>();
}

double RocMetrics::roc_area() const {
  return mean_area(outputs_.size(), [&](std::size_t output) { return roc_area(output); });
}

double RocMetrics::pr_area() const {
  return mean_area(outputs_.size(), [&](std::size_t output) { return pr_area(output); });
}

CalibrationMetrics::CalibrationMetrics(const CalibrationOptions& options) : options_(options) {
  for (const std::int64_t bins : {options.reliability_bins, options.histogram_bins}) {
    if (bins < 1 || bins > most_bins)
      fail("CalibrationMetrics: {} bins; there must be from 1 to {}", bins, most_bins);
  }
}

void CalibrationMetrics::prepare(std::string_view op, std::size_t outputs) {
  check_outputs(op, outputs_.size(), outputs);
  if (!outputs_.empty()) return;
  const std::vector<double> blank(static_cast<std::size_t>(options_.reliability_bins));
  outputs_.assign(outputs,
                  {blank, blank, blank,
                   std::vector<double>(static_cast<std::size_t>(options_.histogram_bins))});
}

void CalibrationMetrics::add(const NDArray& labels, const NDArray& probabilities,
                             const NDArray& mask) {
  constexpr std::string_view op = "CalibrationMetrics::add";
  const BinaryBatch batch(op, labels, probabilities, mask, options_.axis,
                          /*needs_probabilities=*/true);
  prepare(op, batch.outputs());
  batch.for_each([&](std::size_t output, bool is_positive, double probability, double weight) {
    Bins& own = outputs_[output];
    const std::size_t bin = bin_of(probability, options_.reliability_bins);
    own.predictions[bin] += weight * probability;
    own.positives[bin] += is_positive ? weight : 0;
    own.weights[bin] += weight;
    own.histogram[bin_of(probability, options_.histogram_bins)] += weight;
  });
}

void CalibrationMetrics::merge(const CalibrationMetrics& other) {
  constexpr std::string_view op = "CalibrationMetrics::merge";
  if (options_.reliability_bins != other.options_.reliability_bins ||
      options_.histogram_bins != other.options_.histogram_bins) {
    fail("{}: {} and {} bins must match {} and {}", op, options_.reliability_bins,
         options_.histogram_bins, other.options_.reliability_bins, other.options_.histogram_bins);
  }
  if (other.outputs_.empty()) return;
  prepare(op, other.outputs_.size());
  for (std::size_t k = 0; k < outputs_.size(); ++k) {
    for (const auto totals :
         {&Bins::predictions, &Bins::positives, &Bins::weights, &Bins::histogram}) {
      add_to(outputs_[k].*totals, other.outputs_[k].*totals);
    }
  }
}

Reliability CalibrationMetrics::reliability(Int output) const {
  const Bins& own = outputs_[checked_output("CalibrationMetrics", output, outputs_.size())];
  const NDArray weight = array(own.weights);
  const NDArray divisor = where(weight == 0, 1, weight);
  return {wrap(own.predictions) / divisor, wrap(own.positives) / divisor, weight};
}

NDArray CalibrationMetrics::histogram(Int output) const {
  return array(outputs_[checked_output("CalibrationMetrics", output, outputs_.size())].histogram);
}

double CalibrationMetrics::expected_error(Int output) const {
  const Reliability bins = reliability(output);
  const NDArray gaps = (bins.mean_prediction - bins.fraction_positive) * bins.weight;
  return share(norm1(gaps).item<double>(), sum(bins.weight).item<double>());
}

}  // namespace nd::nn
