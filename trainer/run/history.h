#pragma once

#include <nd/core/array_map.h>

#include <vector>

#include "model/evaluation.h"

namespace nd::trainer {

/// What was measured in each epoch so far.
class History {
 public:
  History() = default;
  explicit History(const ArrayMap& state);
  [[nodiscard]] ArrayMap state() const;

  /// Adds an epoch. A measure that other epochs have and this one lacks is NaN.
  void add(const Scores& measures);
  [[nodiscard]] std::int64_t epochs() const { return epochs_; }

  /// A line of JSON for each epoch from `first` on, counting from 0.
  [[nodiscard]] std::string json_lines(std::int64_t first) const;
  /// An SVG picture of the losses, and below them of the accuracy or the error.
  [[nodiscard]] std::string curves() const;

 private:
  std::int64_t epochs_ = 0;
  std::map<std::string, std::vector<double>> measures_;
};

}  // namespace nd::trainer
