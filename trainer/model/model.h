#pragma once

#include <nd/core/function_ref.h>

#include "base/archive.h"
#include "data/provenance.h"
#include "model/network.h"
#include "model/objective.h"

namespace nd::trainer {

/// A batch's loss, and what to weigh it by among other batches.
struct BatchLoss {
  nn::Variable mean;
  double weight = 0;
};

/// All that `predict` needs: how to read a file, the network, and what its outputs mean.
class Model {
 public:
  /// A model with fresh weights. Refuses a network whose output does not suit the labels.
  Model(Value description, Encoding encoding, const Provenance& provenance, Random& rng);
  /// The model in a file, or in a run's folder.
  [[nodiscard]] static Model load(const std::string& path);

  /// A copy of the description, the weights and the encoding.
  [[nodiscard]] Archive archive() const;
  /// Takes the weights and scaling from an archive. Refuses that of another model or other data.
  void restore(const Archive& archive);

  /// Reads a file other than the training data.
  [[nodiscard]] Records read(const Value& source, bool with_labels) const;
  /// Some of the examples, as the network takes them.
  [[nodiscard]] nn::DataSet batch(const Examples& examples, const NDArray& indices) const;
  /// The loss of the network's output `z` for `batch`.
  [[nodiscard]] BatchLoss loss(const nn::DataSet& batch, const nn::Variable& z) const;
  /// Calls `visit(batch, z)` for all examples in order, with the network in inference mode.
  void infer(const Examples& examples,
             FunctionRef<void(const nn::DataSet&, const NDArray&)> visit) const;
  /// From the network's output: a score for each class, or numbers in the units of the labels.
  [[nodiscard]] NDArray predictions(const NDArray& z) const;

  [[nodiscard]] const Value& description() const { return description_; }
  [[nodiscard]] const Encoding& encoding() const { return encoding_; }
  [[nodiscard]] const Provenance& provenance() const { return provenance_; }
  [[nodiscard]] const Objective& objective() const { return objective_; }
  [[nodiscard]] nn::Module& layers() const { return *network_.layers; }
  [[nodiscard]] bool has_batch_norm() const { return network_.has_batch_norm; }

 private:
  void check_output() const;

  Value description_;
  Encoding encoding_;
  Provenance provenance_;
  Objective objective_;
  DType dtype_;
  Network network_;
};

/// The name of the model's file in a run's folder.
inline constexpr const char* model_file_name = "model.safetensors";

/// The model's file, given that or a run's folder.
[[nodiscard]] std::string model_file(const std::string& path);

}  // namespace nd::trainer
