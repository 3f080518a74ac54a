#pragma once

#include "model/model.h"

namespace nd::trainer {

/// Named results, such as "loss" and "accuracy".
using Scores = std::vector<std::pair<std::string, double>>;

struct Evaluation {
  Scores scores;
  std::string details;  ///< Tables for each class or label column.
};

/// How well a model does on labelled examples. The details are made only on request.
[[nodiscard]] Evaluation evaluate(const Model& model, const Examples& examples, bool with_details);

/// What a model's label columns are called, with numbers for those that have no name.
[[nodiscard]] Names output_names(const Model& model, std::int64_t count);

}  // namespace nd::trainer
