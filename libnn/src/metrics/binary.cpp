#include <nd/kernel/fail.h>
#include <nd/nn/metrics.h>

#include <cmath>

#include "metrics/batch.h"

namespace nd::nn {
namespace {

using namespace tabular;

double threshold_of(const BinaryOptions& options) { return options.threshold.value_or(0.5); }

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

}  // namespace nd::nn
