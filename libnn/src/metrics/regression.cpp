#include <nd/kernel/fail.h>
#include <nd/nn/metrics.h>
#include <nd/ops/arithmetic.h>
#include <nd/ops/compare.h>
#include <nd/ops/create.h>
#include <nd/ops/reduce.h>

#include <algorithm>
#include <cmath>

#include "metrics/batch.h"

namespace nd::nn {

void RegressionMetrics::add(const NDArray& labels, const NDArray& predictions,
                            const NDArray& mask) {
  constexpr std::string_view op = "RegressionMetrics::add";
  const tabular::Examples batch(op, predictions, options_.axis);
  const NDArray aligned = batch.align("labels", labels);
  if (aligned.shape() != batch.data().shape()) {
    fail<ShapeError>("{}: labels {} and predictions {} must have one shape", op, labels.shape(),
                     predictions.shape());
  }
  const NDArray weights = batch.weights(mask).as(f64).broadcast_to(aligned.shape());
  if (batch.count() == 0) return;

  // Each `x` has a 0 wherever the mask has.
  const AxisList axes = batch.example_axes();
  const auto total = [&](const NDArray& x) {
    return sum(mask.defined() ? x * weights : x, axes, {.keepdims = true});
  };
  const auto unmasked = [&](const NDArray& x, double filler) {
    return mask.defined() ? where(weights != 0, x, filler) : x;
  };
  const NDArray weight = sum(weights, axes, {.keepdims = true});
  // Averaging the distances from one of the values makes the mean of a constant exact.
  const auto average = [&](const NDArray& x) {
    const NDArray top = max(unmasked(x, -HUGE_VAL), axes, {.keepdims = true});
    return where(weight == 0, 0, top + total(unmasked(x - top, 0)) / weight);
  };
  const NDArray y = aligned.as(f64);
  const NDArray p = batch.data().as(f64);
  const NDArray y_mean = average(y);
  const NDArray p_mean = average(p);
  const NDArray dy = unmasked(y - y_mean, 0);
  const NDArray dp = unmasked(p - p_mean, 0);
  const NDArray error = unmasked(p - y, 0);

  std::vector<Sums> sums(static_cast<std::size_t>(batch.columns()));
  const auto fill = [&](double Sums::*field, const NDArray& values) {
    std::size_t k = 0;
    for (const double value : values.to_vector<double>()) {
      if (!std::isfinite(value))
        fail("{}: output {} has a label or prediction that is NaN, infinite or too large to square",
             op, k);
      sums[k++].*field = value;
    }
  };
  fill(&Sums::weight, weight);
  fill(&Sums::label_mean, y_mean);
  fill(&Sums::prediction_mean, p_mean);
  fill(&Sums::label_squares, total(dy * dy));
  fill(&Sums::prediction_squares, total(dp * dp));
  fill(&Sums::products, total(dy * dp));
  fill(&Sums::squared_errors, total(error * error));
  fill(&Sums::absolute_errors, total(abs(error)));
  absorb(op, sums);
}

void RegressionMetrics::merge(const RegressionMetrics& other) {
  if (!other.outputs_.empty()) absorb("RegressionMetrics::merge", other.outputs_);
}

void RegressionMetrics::absorb(std::string_view op, const std::vector<Sums>& others) {
  tabular::check_outputs(op, outputs_.size(), others.size());
  outputs_.resize(others.size());
  for (std::size_t k = 0; k < others.size(); ++k) {
    Sums& own = outputs_[k];
    const Sums other = others[k];
    const double part = tabular::share(other.weight, own.weight + other.weight);
    const double label_gap = other.label_mean - own.label_mean;
    const double prediction_gap = other.prediction_mean - own.prediction_mean;
    own.label_squares += other.label_squares + own.weight * part * label_gap * label_gap;
    own.prediction_squares +=
        other.prediction_squares + own.weight * part * prediction_gap * prediction_gap;
    own.products += other.products + own.weight * part * label_gap * prediction_gap;
    own.label_mean += part * label_gap;
    own.prediction_mean += part * prediction_gap;
    own.squared_errors += other.squared_errors;
    own.absolute_errors += other.absolute_errors;
    own.weight += other.weight;
  }
}

NDArray RegressionMetrics::each(double (*result)(const Sums&)) const {
  std::vector<double> values(outputs_.size());
  std::transform(outputs_.begin(), outputs_.end(), values.begin(), result);
  return array(values);
}

NDArray RegressionMetrics::count() const {
  return each([](const Sums& s) { return s.weight; });
}

NDArray RegressionMetrics::mse() const {
  return each([](const Sums& s) { return s.squared_errors / s.weight; });
}

NDArray RegressionMetrics::rmse() const {
  return each([](const Sums& s) { return std::sqrt(s.squared_errors / s.weight); });
}

NDArray RegressionMetrics::mae() const {
  return each([](const Sums& s) { return s.absolute_errors / s.weight; });
}

NDArray RegressionMetrics::relative_squared_error() const {
  return each([](const Sums& s) { return s.squared_errors / s.label_squares; });
}

NDArray RegressionMetrics::r_squared() const { return 1 - relative_squared_error(); }

NDArray RegressionMetrics::correlation() const {
  return each([](const Sums& s) {
    return std::clamp(s.products / (std::sqrt(s.label_squares) * std::sqrt(s.prediction_squares)),
                      -1.0, 1.0);
  });
}

}  // namespace nd::nn
