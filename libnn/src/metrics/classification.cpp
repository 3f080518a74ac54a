#include <fmt/format.h>
#include <nd/kernel/fail.h>
#include <nd/nn/metrics.h>
#include <nd/ops/arithmetic.h>
#include <nd/ops/compare.h>
#include <nd/ops/create.h>
#include <nd/ops/reduce.h>
#include <nd/ops/shape.h>
#include <nd/ops/sort.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "metrics/batch.h"

namespace nd::nn {
namespace {

using namespace tabular;

constexpr std::string_view add_op = "ClassificationMetrics::add";
// The confusion matrix of this many classes takes 8 GiB.
constexpr std::int64_t most_classes = 1 << 15;
constexpr ReduceOptions keep{.keepdims = true};

// The class of each example, or NaN where its one-hot row names none.
NDArray label_classes(const Examples& batch, const NDArray& labels) {
  NDArray aligned = batch.align("labels", labels);
  if (aligned.dim(batch.axis()) == 1) return aligned;
  return where(max(aligned, batch.axis(), keep) > 0, argmax(aligned, batch.axis(), keep), NAN);
}

// The class that each example is given, or NaN where its scores are not usable.
NDArray decide(const Examples& batch, const ClassificationOptions& options) {
  const NDArray& scores = batch.data();
  const int axis = batch.axis();
  if (batch.columns() == 1 || options.threshold) {
    const NDArray second = scores.slice(axis, range(-1, none)).as(f64);
    if (options.threshold)
      return where(isnan(max(scores, axis, keep)), NAN, second > *options.threshold);
    const std::vector<double> costs = options.costs.empty() ? std::vector{1.0, 1.0} : options.costs;
    return where((second >= 0) & (second <= 1), second * costs[1] > (1 - second) * costs[0], NAN);
  }
  const NDArray weighted =
      options.costs.empty() ? scores : scores * along(array(options.costs), axis, scores);
  return where(isnan(max(weighted, axis, keep)), NAN, argmax(weighted, axis, keep));
}

template <class Score>
double averaged(const std::vector<Outcomes>& classes, Average average, const Score& score) {
  if (average == Average::automatic && classes.size() == 2) return std::invoke(score, classes[1]);
  Outcomes pooled;
  double total = 0;
  double occurring = 0;
  for (const Outcomes& outcomes : classes) {
    pooled += outcomes;
    if (outcomes.true_positives + outcomes.false_positives + outcomes.false_negatives == 0)
      continue;
    total += std::invoke(score, outcomes);
    occurring += 1;
  }
  return average == Average::micro ? std::invoke(score, pooled) : share(total, occurring);
}

}  // namespace

double Outcomes::accuracy() const {
  const double right = true_positives + true_negatives;
  return share(right, right + false_positives + false_negatives);
}

double Outcomes::precision() const {
  return share(true_positives, true_positives + false_positives);
}

double Outcomes::recall() const { return share(true_positives, true_positives + false_negatives); }

double Outcomes::f_score(double beta) const {
  if (!(beta >= 0 && std::isfinite(beta)))
    fail("f_score: beta is {}, but must be finite and not negative", beta);
  const double hits = (1 + beta * beta) * true_positives;
  return share(hits, hits + beta * beta * false_negatives + false_positives);
}

double Outcomes::g_measure() const { return std::sqrt(precision() * recall()); }

double Outcomes::false_positive_rate() const {
  return share(false_positives, false_positives + true_negatives);
}

double Outcomes::false_negative_rate() const {
  return share(false_negatives, false_negatives + true_positives);
}

double Outcomes::mcc() const {
  return (true_positives * true_negatives - false_positives * false_negatives) /
         std::sqrt((true_positives + false_positives) * (true_positives + false_negatives) *
                   (true_negatives + false_positives) * (true_negatives + false_negatives));
}

Outcomes& Outcomes::operator+=(const Outcomes& other) {
  true_positives += other.true_positives;
  false_positives += other.false_positives;
  false_negatives += other.false_negatives;
  true_negatives += other.true_negatives;
  return *this;
}

ClassificationMetrics::ClassificationMetrics(Int classes, ClassificationOptions options)
    : classes_(classes), options_(std::move(options)) {
  constexpr std::string_view op = "ClassificationMetrics";
  if (classes_ < 2 || classes_ > most_classes)
    fail("{}: {} classes; there must be from 2 to {}", op, classes_, most_classes);
  if (options_.top_n < 1 || options_.top_n > classes_)
    fail("{}: top_n is {}, but must be from 1 to {}", op, options_.top_n, classes_);
  const std::vector<double>& costs = options_.costs;
  if (options_.threshold && (classes_ != 2 || !costs.empty() || std::isnan(*options_.threshold))) {
    fail("{}: a threshold must be a number, and needs two classes and no costs", op);
  }
  const auto is_usable = [](double cost) { return cost >= 0 && std::isfinite(cost); };
  if (!costs.empty() &&
      (std::ssize(costs) != classes_ || !std::all_of(costs.begin(), costs.end(), is_usable))) {
    fail("{}: there must be one finite cost that is not negative for each of the {} classes", op,
         classes_);
  }
  confusion_.resize(static_cast<std::size_t>(classes_ * classes_));
}

void ClassificationMetrics::add(const NDArray& labels, const NDArray& predictions,
                                const NDArray& mask) {
  const Examples batch(add_op, predictions, options_.axis);
  const bool has_decisions = predictions.rank() == 1 && !is_floating(predictions.dtype());
  if (!has_decisions && batch.columns() != classes_ && !(batch.columns() == 1 && classes_ == 2)) {
    fail<ShapeError>(
        "{}: predictions of shape {} must have {} scores along axis {}, or be a vector of integer "
        "decisions",
        add_op, predictions.shape(), classes_, options_.axis);
  }
  const bool ranks = options_.top_n > 1 && options_.top_n < classes_;
  if (ranks && has_decisions)
    fail("{}: a top_n of {} needs scores, not decisions", add_op, options_.top_n);
  const Matrix weights(batch, batch.weights(mask));
  if (weights.columns() != 1)
    fail<ShapeError>("{}: a mask of shape {} must have one value for each example", add_op,
                     mask.shape());
  const Matrix actual(batch, label_classes(batch, labels));
  const Matrix decided(batch, has_decisions ? batch.data() : decide(batch, options_));
  const Matrix best =
      ranks ? Matrix(batch, top_k(batch.data(), options_.top_n, batch.axis()).indices) : decided;

  for (std::int64_t i = 0; i < batch.count(); ++i) {
    if (weights(i) == 0) continue;
    if (std::isnan(actual(i))) fail("{}: the labels of example {} name no class", add_op, i);
    if (std::isnan(decided(i))) {
      fail(
          "{}: example {} has a NaN score, or one score that is no probability; for logits, set "
          "threshold to 0",
          add_op, i);
    }
    checked_class(add_op, "label", actual(i), classes_);
    checked_class(add_op, "decision", decided(i), classes_);
  }
  for (std::int64_t i = 0; i < batch.count(); ++i) {
    if (weights(i) == 0) continue;
    confusion_[static_cast<std::size_t>(actual(i) * static_cast<double>(classes_) + decided(i))] +=
        weights(i);
    bool is_hit = options_.top_n == classes_;
    for (std::int64_t k = 0; k < best.columns(); ++k) is_hit |= best(i, k) == actual(i);
    top_n_hits_ += is_hit ? weights(i) : 0;
  }
}

void ClassificationMetrics::merge(const ClassificationMetrics& other) {
  if (classes_ != other.classes_ || options_.top_n != other.options_.top_n ||
      options_.threshold != other.options_.threshold || options_.costs != other.options_.costs) {
    fail(
        "ClassificationMetrics::merge: the classes ({} and {}), top_n, threshold and costs must "
        "match",
        classes_, other.classes_);
  }
  for (std::size_t i = 0; i < confusion_.size(); ++i) confusion_[i] += other.confusion_[i];
  top_n_hits_ += other.top_n_hits_;
}

NDArray ClassificationMetrics::confusion() const {
  return array(confusion_).reshape({classes_, classes_});
}

double ClassificationMetrics::count() const { return sum(wrap(confusion_)).item<double>(); }

std::vector<Outcomes> ClassificationMetrics::all_outcomes() const {
  const auto classes = static_cast<std::size_t>(classes_);
  std::vector<Outcomes> result(classes);
  for (std::size_t label = 0; label < classes; ++label) {
    for (std::size_t decision = 0; decision < classes; ++decision) {
      const double weight = confusion_[label * classes + decision];
      (label == decision ? result[label].true_positives : result[label].false_negatives) += weight;
      result[decision].false_positives += label == decision ? 0 : weight;
    }
  }
  const double total = count();
  for (Outcomes& own : result) {
    own.true_negatives =
        std::max(0.0, total - own.true_positives - own.false_positives - own.false_negatives);
  }
  return result;
}

Outcomes ClassificationMetrics::outcomes(Int label) const {
  return all_outcomes()[checked_output("ClassificationMetrics::outcomes", label,
                                       static_cast<std::size_t>(classes_))];
}

double ClassificationMetrics::accuracy() const { return recall(Average::micro); }

double ClassificationMetrics::top_n_accuracy() const { return share(top_n_hits_, count()); }

double ClassificationMetrics::precision(Average average) const {
  return averaged(all_outcomes(), average, &Outcomes::precision);
}

double ClassificationMetrics::recall(Average average) const {
  return averaged(all_outcomes(), average, &Outcomes::recall);
}

double ClassificationMetrics::f_score(double beta, Average average) const {
  return averaged(all_outcomes(), average, [&](const Outcomes& own) { return own.f_score(beta); });
}

double ClassificationMetrics::g_measure(Average average) const {
  return averaged(all_outcomes(), average, &Outcomes::g_measure);
}

double ClassificationMetrics::false_positive_rate(Average average) const {
  return averaged(all_outcomes(), average, &Outcomes::false_positive_rate);
}

double ClassificationMetrics::false_negative_rate(Average average) const {
  return averaged(all_outcomes(), average, &Outcomes::false_negative_rate);
}

// Gorodkin's form: the correlation of the one-hot labels with the one-hot decisions.
double ClassificationMetrics::mcc() const {
  double covariance = 0;
  double label_spread = 0;
  double decision_spread = 0;
  int labels = 0;
  int decisions = 0;
  for (const Outcomes& own : all_outcomes()) {
    const double labelled = own.true_positives + own.false_negatives;
    const double decided = own.true_positives + own.false_positives;
    covariance +=
        own.true_positives * own.true_negatives - own.false_positives * own.false_negatives;
    label_spread += labelled * (own.true_negatives + own.false_positives);
    decision_spread += decided * (own.true_negatives + own.false_negatives);
    labels += labelled > 0;
    decisions += decided > 0;
  }
  return labels < 2 || decisions < 2 ? NAN : covariance / std::sqrt(label_spread * decision_spread);
}

std::string ClassificationMetrics::report() const {
  std::string text = "class  precision  recall      f1      weight\n";
  int label = 0;
  for (const Outcomes& own : all_outcomes()) {
    text += fmt::format("{:5}  {:9.4f}  {:6.4f}  {:6.4f}  {:10.10g}\n", label++, own.precision(),
                        own.recall(), own.f_score(), own.true_positives + own.false_negatives);
  }
  return text + fmt::format("accuracy {:.4f}\n", accuracy());
}

}  // namespace nd::nn
