#pragma once

#include <nd/nn/losses.h>

#include "data/encoding.h"

namespace nd::trainer {

/// A model's loss and output activation, and what they make of labels.
class Objective {
 public:
  /// From the config's `model` table.
  explicit Objective(const Value& model);

  [[nodiscard]] const nn::Loss& loss() const { return loss_; }
  [[nodiscard]] const nn::Activation& activation() const { return activation_; }

  /// How to read a column of labels.
  [[nodiscard]] Labels label_kind() const {
    return takes_classes_ ? Labels::classes : Labels::numbers;
  }
  /// What there is to learn from these records.
  [[nodiscard]] Task task_for(const Records& records) const;
  /// True if one output can tell two classes apart.
  [[nodiscard]] bool is_binary() const { return is_binary_; }
  /// True if the outputs describe a distribution, and so are more than the labels.
  [[nodiscard]] bool is_mixture() const { return loss_.name() == "mixturedensity"; }

  /// Class indices in the form that the loss takes for the network's output `z`.
  [[nodiscard]] NDArray targets(const NDArray& classes, const NDArray& z) const;
  /// A score for each class, from the network's output.
  [[nodiscard]] NDArray class_scores(const NDArray& z) const;

 private:
  nn::Loss loss_;
  nn::Activation activation_;
  bool takes_classes_ = false;
  bool is_binary_ = false;
  bool is_signed_ = false;
};

}  // namespace nd::trainer
