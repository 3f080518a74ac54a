// Scalers and metrics. Each row streams a masked batch in two parts, with NaN under the mask.

#include <nd/nn/metrics.h>
#include <nd/nn/scalers.h>

#include <algorithm>
#include <cmath>

#include "validation/table.h"

namespace nd::validation {
namespace {

// One entry that counts.
struct Entry {
  Real label;
  Real value;
  Real weight;
};

// [N, K, T] values and labels, with a mask of [N, T], of [N, K, T], or none.
struct Series {
  std::int64_t columns;
  Tensor labels;
  Tensor values;
  Tensor weights;
  NDArray label_array;
  NDArray value_array;
  NDArray mask;

  Series(Trial& trial, const Domain& label_domain, const Domain& value_domain,
         bool masks_outputs = true)
      : columns(2 + trial.extent(6, 16)) {
    const Shape shape{2 + trial.extent(6, 64), columns, 1 + trial.extent(4, 16)};
    const std::int64_t kind = trial.integer(0, masks_outputs ? 2 : 1);
    const Shape mask_shape{shape[0], kind == 2 ? columns : 1, shape[2]};
    labels = trial.draw(shape, label_domain);
    values = trial.draw(shape, value_domain);
    // The first and last examples always count, so that no column is left with too little.
    weights = tabulate(mask_shape, [&](const Position& at) {
      return kind == 0 || at[0] % (shape[0] - 1) == 0 ? 1 : Real(trial.integer(0, 3)) / 2;
    });
    for_each_position(shape, [&](const Position& at) {
      if (weights.at(at) == 0) labels.at(at) = values.at(at) = NAN;
    });
    value_array = trial.input_of(values);
    label_array = trial.input_of(labels);
    values = read(value_array);
    labels = read(label_array);
    if (kind != 0) mask = kind == 1 ? trial.input_of(weights)(all, 0) : trial.input_of(weights);
  }

  [[nodiscard]] std::vector<Entry> column(std::int64_t k) const {
    std::vector<Entry> entries;
    for_each_position(values.shape, [&](const Position& at) {
      if (at[1] == k && weights.at(at) != 0)
        entries.push_back({labels.at(at), values.at(at), weights.at(at)});
    });
    return entries;
  }

  [[nodiscard]] NDArray mask_of(Range part) const { return mask.defined() ? mask(part) : mask; }

  // The first example goes to one metric and the rest to another, which is merged into it.
  template <class Metrics>
  Metrics stream(Trial& trial, const Metrics& blank, const NDArray& given_labels) const {
    return trial.call([&] {
      Metrics first = blank;
      Metrics rest = blank;
      first.add(given_labels(range(0, 1)), value_array(range(0, 1)), mask_of(range(0, 1)));
      rest.add(given_labels(range(1, none)), value_array(range(1, none)), mask_of(range(1, none)));
      first.merge(rest);
      return first;
    });
  }
};

Real weighted_mean(const std::vector<Entry>& entries, FunctionRef<Real(const Entry&)> term) {
  Real total = 0;
  Real weight = 0;
  for (const Entry& entry : entries) {
    total += entry.weight * term(entry);
    weight += entry.weight;
  }
  return total / weight;
}

template <class Scaler>
void check_scaler(Trial& trial) {
  const Series data(trial, {}, {5, 9});
  Scaler scaler({.axis = 1});
  for (const Range part : {range(0, 1), range(1, none)})
    scaler.partial_fit(data.value_array(part), data.mask_of(part));

  Tensor centers({data.columns, 1});
  Tensor spreads({data.columns, 1});
  for (std::int64_t k = 0; k < data.columns; ++k) {
    const std::vector<Entry> entries = data.column(k);
    if constexpr (std::is_same_v<Scaler, nn::StandardScaler>) {
      centers[k] = weighted_mean(entries, [](const Entry& e) { return e.value; });
      spreads[k] = std::sqrt(weighted_mean(
          entries, [&](const Entry& e) { return std::pow(e.value - centers[k], 2); }));
    } else {
      centers[k] = INFINITY;
      for (const Entry& entry : entries) centers[k] = std::min(centers[k], entry.value);
      for (const Entry& entry : entries)
        spreads[k] = std::max(spreads[k], entry.value - centers[k]);
    }
    if (spreads[k] < 1e-12) spreads[k] = 1;
  }
  const NDArray scaled = trial.call([&] { return scaler.transform(data.value_array, data.mask); });
  const Tensor wanted = tabulate(data.values.shape, [&](const Position& at) {
    return data.weights.at(at) == 0 ? 0 : (data.values.at(at) - centers.at(at)) / spreads.at(at);
  });
  const Tensor scales = transform(spreads, [](Real spread) { return 9 / spread; });
  trial.expect(scaled, wanted, {.ulp = 8, .scales = &scales});
  trial.expect(scaler.revert(scaled, data.mask),
               transform(data.values, [](Real x) { return std::isnan(x) ? 0 : x; }), {.ulp = 4},
               "reverted");
}

void check_image_scaler(Trial& trial) {
  const int bits = static_cast<int>(trial.integer(1, 16));
  const Real brightest = (1 << bits) - 1;
  const NDArray pixels = trial.input(trial.shape(1), {0, double(brightest), false, true});
  const nn::ImageScaler scaler({.low = -1, .high = 2, .bits = bits});
  trial.expect(trial.call([&] { return scaler.transform(pixels); }),
               transform(read(pixels), [&](Real x) { return 3 * x / brightest - 1; }),
               {.ulp = 2, .scale = 2});
}

void check_vgg16_scaler(Trial& trial) {
  const NDArray images = trial.input({trial.extent(4), 3, trial.extent()}, {0, 255});
  const Tensor pixels = read(images);
  const Real means[] = {123.68, 116.779, 103.939};
  trial.expect(
      trial.call([&] { return nn::vgg16_scaler().transform(images); }),
      tabulate(pixels.shape, [&](const Position& at) { return pixels.at(at) - means[at[1]]; }),
      {.ulp = 1, .scale = 128});
}

void check_classification(Trial& trial) {
  const Series data(trial, {0.5, 1}, {.low = 0, .high = 4, .whole = true}, /*masks_outputs=*/false);
  const std::int64_t top_n = trial.integer(1, data.columns);
  Tensor classes({data.values.dim(0), data.values.dim(2)}, -1);
  Tensor confusion({data.columns, data.columns});
  Real hits = 0;
  Real total = 0;
  for_each_position(classes.shape, [&](const Position& at) {
    const Real weight = data.weights(at[0], 0, at[1]);
    if (weight == 0) return;
    const auto score = [&](std::int64_t k) { return data.values(at[0], k, at[1]); };
    std::int64_t label = 0;
    std::int64_t decision = 0;
    for (std::int64_t k = 0; k < data.columns; ++k) {
      if (data.labels(at[0], k, at[1]) > data.labels(at[0], label, at[1])) label = k;
      if (score(k) > score(decision)) decision = k;
    }
    std::int64_t ahead = 0;
    for (std::int64_t k = 0; k < data.columns; ++k)
      ahead += score(k) > score(label) || (score(k) == score(label) && k < label);
    classes.at(at) = label;
    confusion(label, decision) += weight;
    hits += ahead < top_n ? weight : 0;
    total += weight;
  });
  const NDArray labels = trial.coin() ? data.label_array : trial.input_of(classes, i32);
  const auto got = data.stream(
      trial, nn::ClassificationMetrics(data.columns, {.axis = 1, .top_n = top_n}), labels);
  trial.expect(got.confusion(), confusion);
  trial.expect(got.top_n_accuracy(), hits / total, {.ulp = 1}, "top-N accuracy");
}

constexpr Domain yes_or_no{.low = 0, .high = 1, .whole = true};

void check_binary(Trial& trial) {
  const Series data(trial, yes_or_no, {0, 1});
  const auto got =
      data.stream(trial, nn::BinaryMetrics({.axis = 1, .threshold = 0.25}), data.label_array);
  for (std::int64_t k = 0; k < data.columns; ++k) {
    Real weights[2][2] = {};
    for (const Entry& entry : data.column(k))
      weights[entry.label == 1][entry.value > 0.25] += entry.weight;
    const nn::Outcomes outcomes = got.outcomes(k);
    trial.expect(outcomes.true_negatives, weights[0][0]);
    trial.expect(outcomes.false_positives, weights[0][1]);
    trial.expect(outcomes.false_negatives, weights[1][0]);
    trial.expect(outcomes.true_positives, weights[1][1]);
  }
}

// The ROC area is the chance that a positive outscores a negative, a tie counting half. The average
// precision is the mean, over the positives, of the precision at their own score.
void check_roc(Trial& trial) {
  const Series data(trial, yes_or_no, {0, 1});
  const std::int64_t steps = trial.coin() ? 0 : 8;
  const auto got =
      data.stream(trial, nn::RocMetrics({.axis = 1, .steps = steps}), data.label_array);
  const std::int64_t k = trial.integer(0, data.columns - 1);
  std::vector<Entry> entries = data.column(k);
  std::vector<Entry> kinds[2];
  for (Entry& entry : entries) {
    if (steps != 0) entry.value = std::floor(entry.value * steps);
    kinds[entry.label == 1].push_back(entry);
  }
  const Real roc = weighted_mean(kinds[1], [&](const Entry& yes) {
    return weighted_mean(kinds[0], [&](const Entry& no) {
      return yes.value == no.value ? 0.5L : yes.value > no.value;
    });
  });
  const Real precision = weighted_mean(kinds[1], [&](const Entry& yes) {
    const auto passes = [&](const Entry& e) { return e.value >= yes.value; };
    return weighted_mean(entries, [&](const Entry& e) { return passes(e) * e.label; }) /
           weighted_mean(entries, passes);
  });
  trial.expect(got.roc_area(k), roc, {.ulp = 4, .scale = 1}, "ROC area");
  trial.expect(got.pr_area(k), precision, {.ulp = 4, .scale = 1}, "PR area");
}

void check_calibration(Trial& trial) {
  const Series data(trial, yes_or_no, {0, 1});
  const std::int64_t bins = trial.integer(1, 12), columns = trial.integer(1, 20);
  const auto got = data.stream(trial, nn::CalibrationMetrics({1, bins, columns}), data.label_array);
  const std::int64_t k = trial.integer(0, data.columns - 1);
  const auto bin_of = [](Real probability, std::int64_t count) {
    return std::min(static_cast<std::int64_t>(probability * count), count - 1);
  };
  std::vector<std::vector<Entry>> binned(bins);
  Tensor weights({bins}), predictions({bins}), positives({bins}), histogram({columns});
  Real gaps = 0, total = 0;
  for (const Entry& entry : data.column(k)) {
    binned[bin_of(entry.value, bins)].push_back(entry);
    weights[bin_of(entry.value, bins)] += entry.weight;
    histogram[bin_of(entry.value, columns)] += entry.weight;
    total += entry.weight;
  }
  for (std::int64_t bin = 0; bin < bins; ++bin) {
    if (binned[bin].empty()) continue;
    predictions[bin] = weighted_mean(binned[bin], [](const Entry& e) { return e.value; });
    positives[bin] = weighted_mean(binned[bin], [](const Entry& e) { return e.label; });
    gaps += weights[bin] * std::abs(predictions[bin] - positives[bin]);
  }
  const Tolerance of_a_mean{.ulp = 16, .scale = 1};
  const nn::Reliability diagram = got.reliability(k);
  trial.expect(diagram.weight, weights, {}, "weights");
  trial.expect(diagram.mean_prediction, predictions, of_a_mean, "mean predictions");
  trial.expect(diagram.fraction_positive, positives, of_a_mean, "fractions of positives");
  trial.expect(got.histogram(k), histogram, {}, "histogram");
  trial.expect(got.expected_error(k), gaps / total, of_a_mean, "expected error");
}

void check_regression(Trial& trial) {
  const Series data(trial, {}, {});
  const auto got = data.stream(trial, nn::RegressionMetrics({.axis = 1}), data.label_array);
  const std::int64_t k = trial.integer(0, data.columns - 1);
  const std::vector<Entry> entries = data.column(k);
  const Real y = weighted_mean(entries, [](const Entry& e) { return e.label; });
  const Real p = weighted_mean(entries, [](const Entry& e) { return e.value; });
  const Real yy =
      weighted_mean(entries, [&](const Entry& e) { return (e.label - y) * (e.label - y); });
  const Real pp =
      weighted_mean(entries, [&](const Entry& e) { return (e.value - p) * (e.value - p); });
  const Real yp =
      weighted_mean(entries, [&](const Entry& e) { return (e.label - y) * (e.value - p); });
  const Real mse =
      weighted_mean(entries, [](const Entry& e) { return std::pow(e.label - e.value, 2); });
  const Real mae =
      weighted_mean(entries, [](const Entry& e) { return std::abs(e.label - e.value); });
  trial.expect(got.mse().at<double>({k}), mse, {.ulp = 8}, "MSE");
  trial.expect(got.rmse().at<double>({k}), std::sqrt(mse), {.ulp = 8}, "RMSE");
  trial.expect(got.mae().at<double>({k}), mae, {.ulp = 8}, "MAE");
  trial.expect(got.r_squared().at<double>({k}), 1 - mse / yy, {.ulp = 32, .scale = 1}, "R squared");
  trial.expect(got.correlation().at<double>({k}), yp / std::sqrt(yy * pp), {.ulp = 32, .scale = 1},
               "correlation");
}

const Family family("data", [](Table& table) {
  const auto add = [&](const char* name, void (*run)(Trial&)) {
    table.add(Case{.name = name, .run = run, .effort = 0.5});
  };
  add("StandardScaler", check_scaler<nn::StandardScaler>);
  add("MinMaxScaler", check_scaler<nn::MinMaxScaler>);
  add("ImageScaler", check_image_scaler);
  add("vgg16_scaler", check_vgg16_scaler);
  add("ClassificationMetrics", check_classification);
  add("BinaryMetrics", check_binary);
  add("RocMetrics", check_roc);
  add("CalibrationMetrics", check_calibration);
  add("RegressionMetrics", check_regression);
});

}  // namespace
}  // namespace nd::validation
