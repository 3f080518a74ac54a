#include "model/evaluation.h"

#include <nd/nn/metrics.h>
#include <nd/ops/compare.h>
#include <nd/ops/reduce.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace nd::trainer {
namespace {

/// A confusion matrix grows with the square of this.
constexpr std::int64_t most_detailed_classes = 1000;

// The first column is set to the left and the others to the right.
std::string format_table(const std::vector<Names>& rows) {
  const auto width_of = [](const std::string& cell) { return split_characters(cell).size(); };
  std::vector<std::size_t> widths(rows.front().size());
  for (const Names& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], width_of(row[i]));
  }
  std::string text;
  for (const Names& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string gap(widths[i] - width_of(row[i]), ' ');
      text += i == 0 ? row[i] + gap : "  " + gap + row[i];
    }
    text += '\n';
  }
  return text;
}

std::string rounded(double value) { return fmt::format("{:.4f}", value); }

std::string class_details(const nn::ClassificationMetrics& metrics, const Names& classes) {
  std::vector<Names> scores{{"class", "precision", "recall", "f1"}}, counts{{""}};
  const NDArray confusion = metrics.confusion();
  const std::vector<nn::Outcomes> outcomes = metrics.all_outcomes();
  for (std::size_t i = 0; i < classes.size(); ++i) {
    const nn::Outcomes& own = outcomes[i];
    scores.push_back(
        {classes[i], rounded(own.precision()), rounded(own.recall()), rounded(own.f_score())});
    counts.front().push_back(classes[i]);
    counts.push_back({classes[i]});
    for (const std::int64_t count : confusion(i).to_vector<std::int64_t>())
      counts.back().push_back(std::to_string(count));
  }
  return format_table(scores) + "\nconfusion matrix (a row for each true class)\n" +
         format_table(counts);
}

std::string number_details(const Model& model, const nn::RegressionMetrics& metrics) {
  const NDArray columns[] = {metrics.rmse(), metrics.mae(), metrics.r_squared()};
  std::vector<Names> rows{{"label", "rmse", "mae", "r2"}};
  for (const std::string& name : output_names(model, columns[0].size())) {
    Names row{name};
    for (const NDArray& column : columns)
      row.push_back(fmt::format("{:.6g}", column.at<double>({rows.size() - 1})));
    rows.push_back(std::move(row));
  }
  return format_table(rows);
}

}  // namespace

Names output_names(const Model& model, std::int64_t count) {
  const Names& names = model.encoding().header().labels;
  if (std::ssize(names) == count && !names.front().empty()) return names;
  Names numbered;
  for (std::int64_t i = 0; i < count; ++i) numbered.push_back(fmt::format("output_{}", i));
  return numbered;
}

Evaluation evaluate(const Model& model, const Examples& examples, bool with_details) {
  const Encoding& encoding = model.encoding();
  const Task task = encoding.task();
  std::optional<nn::ClassificationMetrics> classes;
  if (with_details && task == Task::classes && encoding.label_width() <= most_detailed_classes)
    classes.emplace(encoding.label_width());
  nn::RegressionMetrics numbers;
  double total = 0, weight = 0, right = 0, decisions = 0;

  model.infer(examples, [&](const nn::DataSet& batch, const NDArray& z) {
    const BatchLoss loss = model.loss(batch, z);
    total += loss.mean.item<double>() * loss.weight;
    weight += loss.weight;
    if (!std::isfinite(total)) fail("the loss on the test data is not finite");
    if (model.objective().is_mixture()) return;
    const NDArray predictions = model.predictions(z);
    if (task == Task::numbers)
      return numbers.add(encoding.revert_labels(batch.labels), predictions);

    const NDArray& mask = batch.labels_mask;
    const NDArray hits = argmax(predictions, -1) == batch.labels;
    right += count_nonzero(mask.defined() ? logical_and(hits, mask) : hits).item<double>();
    decisions += mask.defined() ? count_nonzero(mask).item<double>() : double(hits.size());
    if (classes) classes->add(batch.labels, predictions);
  });

  Evaluation result{{{"loss", total / weight}}};
  Scores& scores = result.scores;
  if (task != Task::numbers) scores.emplace_back("accuracy", right / decisions);
  if (task == Task::next_token) scores.emplace_back("perplexity", std::exp(total / weight));
  if (classes) result.details = class_details(*classes, encoding.classes());
  if (task == Task::numbers && !model.objective().is_mixture()) {
    scores.emplace_back("rmse", std::sqrt(mean(numbers.mse()).item<double>()));
    scores.emplace_back("r2", mean(numbers.r_squared()).item<double>());
    if (with_details) result.details = number_details(model, numbers);
  }
  return result;
}

}  // namespace nd::trainer
