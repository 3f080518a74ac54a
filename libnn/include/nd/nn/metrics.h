#pragma once

#include <nd/core/ndarray.h>

#include <optional>
#include <string>
#include <vector>

// Metrics take batches one at a time with `add(labels, predictions, mask)`, and `merge` joins those
// of separate workers. Outputs lie along one axis and every other position is an example; a vector
// is N examples of one output. Masks are as for losses: their values are weights, and what is
// masked out is absent. A bad batch, such as one with a NaN that counts, is refused and changes
// nothing.

namespace nd::nn {

/// The summed weights of the four outcomes of a yes-or-no decision. Here 0 / 0 is 0.
struct ND_API Outcomes {
  double true_positives = 0;
  double false_positives = 0;
  double false_negatives = 0;
  double true_negatives = 0;

  /// The share of all examples that were judged rightly.
  [[nodiscard]] double accuracy() const;
  /// The share of predicted positives that are positive.
  [[nodiscard]] double precision() const;
  /// The share of positives that were found.
  [[nodiscard]] double recall() const;
  /// The harmonic mean of precision and recall, recall counting `beta` times as much.
  [[nodiscard]] double f_score(double beta = 1) const;
  /// The geometric mean of precision and recall.
  [[nodiscard]] double g_measure() const;
  /// The share of negatives that were taken for positive.
  [[nodiscard]] double false_positive_rate() const;
  /// The share of positives that were missed.
  [[nodiscard]] double false_negative_rate() const;
  /// Matthews' correlation; NaN if the labels or the decisions are all alike.
  [[nodiscard]] double mcc() const;

  Outcomes& operator+=(const Outcomes& other);
};

/// How the scores of several classes become one.
enum class Average : std::uint8_t {
  automatic,  ///< The score of class 1 if there are two classes, else `macro`.
  macro,      ///< The mean over the classes that occur as a label or a decision.
  micro,      ///< The score of the summed outcomes.
};

/// Options of a ClassificationMetrics.
struct ClassificationOptions {
  int axis = -1;           ///< The class axis of the predictions.
  std::int64_t top_n = 1;  ///< See `top_n_accuracy`.
  /// For two classes: decide for class 1 if its score is above this.
  std::optional<double> threshold = {};
  /// One number for each class: decide for the greatest `cost * score`.
  std::vector<double> costs = {};
};

/// The confusion matrix of examples that each have one class, and the scores that follow from it.
class ND_API ClassificationMetrics {
 public:
  /// Starts with no examples.
  explicit ClassificationMetrics(Int classes, ClassificationOptions options = {});

  /// `labels` are class indices, or one-hot in the shape of the predictions. `predictions` are one
  /// score for each class, of which the first greatest wins; or for two classes only the
  /// probability of class 1; or an integer vector of decisions. The mask is per example.
  void add(const NDArray& labels, const NDArray& predictions, const NDArray& mask = {});
  /// Adds what `other` has seen. Throws ValueError unless it has the same classes and options.
  void merge(const ClassificationMetrics& other);

  /// [label, decision], as f64.
  [[nodiscard]] NDArray confusion() const;
  /// The summed weight of the examples.
  [[nodiscard]] double count() const;
  /// One class against the rest. Throws IndexError.
  [[nodiscard]] Outcomes outcomes(Int label) const;
  /// Those of every class, for the cost of one.
  [[nodiscard]] std::vector<Outcomes> all_outcomes() const;

  /// The share of examples whose class was predicted.
  [[nodiscard]] double accuracy() const;
  /// How often the label is among the `top_n` greatest scores. Ties go to the lower class.
  [[nodiscard]] double top_n_accuracy() const;
  /// `Outcomes::precision`, over the classes as `average` says.
  [[nodiscard]] double precision(Average average = Average::automatic) const;
  /// `Outcomes::recall`, likewise.
  [[nodiscard]] double recall(Average average = Average::automatic) const;
  /// `Outcomes::f_score`, likewise.
  [[nodiscard]] double f_score(double beta = 1, Average average = Average::automatic) const;
  /// `Outcomes::g_measure`, likewise.
  [[nodiscard]] double g_measure(Average average = Average::automatic) const;
  /// `Outcomes::false_positive_rate`, likewise.
  [[nodiscard]] double false_positive_rate(Average average = Average::automatic) const;
  /// `Outcomes::false_negative_rate`, likewise.
  [[nodiscard]] double false_negative_rate(Average average = Average::automatic) const;
  /// Matthews' correlation over all classes; NaN if the labels or the decisions are all alike.
  [[nodiscard]] double mcc() const;

  /// A table of precision, recall, F1 and weight for each class, and the accuracy.
  [[nodiscard]] std::string report() const;

 private:
  std::int64_t classes_;
  ClassificationOptions options_;
  std::vector<double> confusion_;
  double top_n_hits_ = 0;
};

/// Options of a BinaryMetrics.
struct BinaryOptions {
  int axis = -1;  ///< The output axis.
  /// A score above it says yes. Without it, scores must be probabilities and it is 0.5.
  std::optional<double> threshold = {};
};

/// The outcomes of several yes-or-no outputs, each judged alone.
class ND_API BinaryMetrics {
 public:
  /// Starts with no examples.
  explicit BinaryMetrics(const BinaryOptions& options = {});

  /// `labels` are 0 or 1 for each output, or the index of the one output that is 1.
  void add(const NDArray& labels, const NDArray& predictions, const NDArray& mask = {});
  /// Adds what `other` has seen. Throws ValueError unless it has the same outputs and threshold.
  void merge(const BinaryMetrics& other);

  /// Those of one output. Throws IndexError.
  [[nodiscard]] Outcomes outcomes(Int output) const;
  /// Those of all outputs together.
  [[nodiscard]] Outcomes outcomes() const;

 private:
  BinaryOptions options_;
  std::vector<Outcomes> outputs_;
};

/// Options of a RocMetrics.
struct RocOptions {
  int axis = -1;  ///< The output axis.
  /// 0 keeps every score and is exact. Otherwise scores are probabilities, which are rounded down
  /// to multiples of `1 / steps`, and memory stays fixed.
  std::int64_t steps = 0;
};

/// One point for each distinct score, from the highest down, after one for infinity. A point says
/// yes to the scores at or above its threshold. All are f64 vectors.
struct RocCurve {
  NDArray thresholds;
  NDArray false_positive_rate;
  NDArray recall;  ///< The true positive rate.
  NDArray precision;
};

/// How well the scores of each output rank its positive examples above its negative ones. Tied
/// scores move together, so the order of the examples does not matter.
class ND_API RocMetrics {
 public:
  /// Starts with no examples.
  explicit RocMetrics(const RocOptions& options = {});

  /// `labels` are 0 or 1 for each output, or the index of the one output that is 1.
  void add(const NDArray& labels, const NDArray& scores, const NDArray& mask = {});
  /// Adds what `other` has seen. Throws ValueError unless it has the same outputs and steps.
  void merge(const RocMetrics& other);

  /// The ROC and precision-recall curves of one output. Throws IndexError.
  [[nodiscard]] RocCurve curve(Int output) const;
  /// The area under the ROC curve; NaN unless the output has had both kinds of example.
  [[nodiscard]] double roc_area(Int output) const;
  /// The average precision: the area under the stepped precision-recall curve. NaN without a
  /// positive.
  [[nodiscard]] double pr_area(Int output) const;
  /// The mean over the outputs that have one.
  [[nodiscard]] double roc_area() const;
  [[nodiscard]] double pr_area() const;

 private:
  struct Samples {
    std::vector<double> scores;
    std::vector<double> positives;
    std::vector<double> negatives;
  };

  void prepare(std::string_view op, std::size_t outputs);

  RocOptions options_;
  std::vector<Samples> outputs_;
};

/// Options of a CalibrationMetrics. The bins divide [0, 1] evenly.
struct CalibrationOptions {
  int axis = -1;  ///< The output axis.
  std::int64_t reliability_bins = 10;
  std::int64_t histogram_bins = 50;
};

/// A reliability diagram: f64 vectors with one value for each bin, which is 0 if the bin is empty.
struct Reliability {
  NDArray mean_prediction;
  NDArray fraction_positive;
  NDArray weight;
};

/// Whether predicted probabilities come true as often as they say.
class ND_API CalibrationMetrics {
 public:
  /// Starts with no examples.
  explicit CalibrationMetrics(const CalibrationOptions& options = {});

  /// `labels` are 0 or 1 for each output, or the index of the one output that is 1.
  void add(const NDArray& labels, const NDArray& probabilities, const NDArray& mask = {});
  /// Adds what `other` has seen. Throws ValueError unless it has the same outputs and bins.
  void merge(const CalibrationMetrics& other);

  /// The diagram of one output. Throws IndexError.
  [[nodiscard]] Reliability reliability(Int output) const;
  /// The weight of one output's probabilities in each histogram bin.
  [[nodiscard]] NDArray histogram(Int output) const;
  /// The expected calibration error: the weighted mean gap between the diagram and its diagonal.
  [[nodiscard]] double expected_error(Int output) const;

 private:
  struct Bins {
    std::vector<double> predictions;
    std::vector<double> positives;
    std::vector<double> weights;
    std::vector<double> histogram;
  };

  void prepare(std::string_view op, std::size_t outputs);

  CalibrationOptions options_;
  std::vector<Bins> outputs_;
};

/// Options of a RegressionMetrics.
struct RegressionOptions {
  int axis = -1;  ///< The output axis.
};

/// Errors of real-valued outputs. Each result is an f64 vector with one value for each output,
/// which is NaN where it would be 0 / 0.
class ND_API RegressionMetrics {
 public:
  /// Starts with no examples.
  explicit RegressionMetrics(const RegressionOptions& options = {}) : options_(options) {}

  /// `labels` have the shape of `predictions`, or for one output lack its axis.
  void add(const NDArray& labels, const NDArray& predictions, const NDArray& mask = {});
  /// Adds what `other` has seen. Throws ValueError unless it has the same outputs.
  void merge(const RegressionMetrics& other);

  /// The summed weight of the examples.
  [[nodiscard]] NDArray count() const;
  /// The mean squared error.
  [[nodiscard]] NDArray mse() const;
  /// The root of `mse()`.
  [[nodiscard]] NDArray rmse() const;
  /// The mean absolute error.
  [[nodiscard]] NDArray mae() const;
  /// The squared error relative to that of predicting the labels' mean.
  [[nodiscard]] NDArray relative_squared_error() const;
  /// 1 minus the relative squared error.
  [[nodiscard]] NDArray r_squared() const;
  /// Pearson's correlation of labels and predictions.
  [[nodiscard]] NDArray correlation() const;

 private:
  // Squares and products are of deviations from the means, so that large means do not cancel.
  struct Sums {
    double weight = 0;
    double label_mean = 0;
    double prediction_mean = 0;
    double label_squares = 0;
    double prediction_squares = 0;
    double products = 0;
    double squared_errors = 0;
    double absolute_errors = 0;
  };

  [[nodiscard]] NDArray each(double (*result)(const Sums&)) const;
  void absorb(std::string_view op, const std::vector<Sums>& others);

  RegressionOptions options_;
  std::vector<Sums> outputs_;
};

}  // namespace nd::nn
