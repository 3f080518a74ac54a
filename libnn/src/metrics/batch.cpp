#include "metrics/batch.h"

#include <nd/kernel/fail.h>

#include <cmath>

namespace nd::nn::tabular {

BinaryBatch::BinaryBatch(std::string_view op, const NDArray& labels, const NDArray& scores,
                         const NDArray& mask, int axis, bool needs_probabilities)
    : examples_(op, scores, axis),
      labels_(examples_, examples_.align("labels", labels)),
      scores_(examples_, examples_.data()),
      weights_(examples_, examples_.weights(mask)) {
  const std::int64_t columns = examples_.columns();
  const std::int64_t classes = labels_.columns() == columns ? 2 : columns;
  for (std::int64_t i = 0; i < examples_.count(); ++i) {
    for (std::int64_t k = 0; k < columns; ++k) {
      if (weights_(i, k) == 0) continue;
      checked_class(op, "label", labels_(i, k), classes);
      const double score = scores_(i, k);
      if (std::isnan(score) || (needs_probabilities && (score < 0 || score > 1))) {
        fail("{}: output {} of example {} is {}, but must be {}", op, k, i, score,
             needs_probabilities ? "a probability" : "a number");
      }
    }
  }
}

std::int64_t checked_class(std::string_view op, std::string_view what, double label,
                           std::int64_t classes) {
  if (!(label >= 0 && label < static_cast<double>(classes)) ||
      static_cast<double>(static_cast<std::int64_t>(label)) != label) {
    fail("{}: a {} is {}, but must be a whole number from 0 to {}", op, what, label, classes - 1);
  }
  return static_cast<std::int64_t>(label);
}

std::size_t checked_output(std::string_view op, std::int64_t output, std::size_t outputs) {
  if (output < 0 || static_cast<std::size_t>(output) >= outputs) {
    fail<IndexError>("{}: index {} is not among the {} that the metric has", op, output, outputs);
  }
  return static_cast<std::size_t>(output);
}

void check_outputs(std::string_view op, std::size_t known, std::size_t given) {
  if (known != 0 && known != given)
    fail("{}: {} outputs do not match the {} of earlier batches", op, given, known);
}

}  // namespace nd::nn::tabular
