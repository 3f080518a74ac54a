#include <nd/kernel/fail.h>
#include <nd/nn/metrics.h>
#include <nd/ops/arithmetic.h>
#include <nd/ops/create.h>
#include <nd/ops/reduce.h>
#include <nd/ops/sort.h>

#include <algorithm>

#include "metrics/batch.h"
#include "metrics/bins.h"

namespace nd::nn {
namespace {

using namespace tabular;

// `more` may be `values` itself.
void append(std::vector<double>& values, const std::vector<double>& more) {
  const std::size_t count = more.size();
  values.resize(values.size() + count);
  std::copy_n(more.begin(), count, values.end() - static_cast<std::ptrdiff_t>(count));
}

template <class Area>
double mean_area(std::size_t outputs, const Area& area) {
  std::vector<double> areas;
  for (std::size_t output = 0; output < outputs; ++output) areas.push_back(area(output));
  return nanmean(array(areas)).item<double>();
}

// Without its first point, and without its last.
NDArray later(const NDArray& curve) { return curve(range(1, none)); }
NDArray earlier(const NDArray& curve) { return curve(range(0, -1)); }

}  // namespace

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

}  // namespace nd::nn
