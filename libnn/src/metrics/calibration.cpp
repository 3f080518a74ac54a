#include <nd/kernel/fail.h>
#include <nd/nn/metrics.h>
#include <nd/ops/arithmetic.h>
#include <nd/ops/compare.h>
#include <nd/ops/create.h>
#include <nd/ops/reduce.h>

#include <algorithm>

#include "metrics/batch.h"
#include "metrics/bins.h"

namespace nd::nn {
namespace {

using namespace tabular;

std::size_t bin_of(double probability, std::int64_t bins) {
  return std::min(step_of(probability, bins), static_cast<std::size_t>(bins - 1));
}

}  // namespace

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
