#pragma once

#include <nd/random.h>

#include "config/config.h"
#include "model/evaluation.h"
#include "run/history.h"
#include "run/ranks.h"

namespace nd::trainer {

/// How far a run has come.
struct Position {
  std::int64_t epoch = 0;       ///< Those completed.
  std::int64_t batch = 0;       ///< Those completed in the current epoch, of which the rest tells.
  std::int64_t batch_size = 0;  ///< An epoch ends as it began, even if the config has changed.
  double loss_total = 0;
  double loss_weight = 0;
  double seconds = 0;
};

/// A run's data and all that changes as it goes on. It prints and writes nothing.
class Training {
 public:
  /// Reads the data and builds the model, refusing whatever is wrong with either.
  Training(const Config& config, const Ranks& ranks);
  Training(const Training&) = delete;
  Training& operator=(const Training&) = delete;

  /// A copy of the whole state, which includes `model().archive()`.
  [[nodiscard]] Archive checkpoint() const;
  /// Goes on from a checkpoint. Refuses that of another model, another updater or other data.
  void restore(const Archive& checkpoint);
  /// A sentence for each way in which this run differs from the one that wrote `checkpoint`.
  [[nodiscard]] Names changes_since(const Archive& checkpoint) const;

  /// Trains on the next batch, unless `signal` is set on some rank; then it returns that signal.
  int step(int signal);
  [[nodiscard]] bool is_epoch_done() const;
  /// Tests the model on the first rank, moves on to the next epoch and returns the measures.
  Scores end_epoch();

  [[nodiscard]] const Model& model() const { return *model_; }
  [[nodiscard]] const Position& position() const { return position_; }
  [[nodiscard]] const History& history() const { return history_; }
  [[nodiscard]] std::int64_t example_count() const { return train_.size(); }
  [[nodiscard]] std::int64_t test_count() const { return test_.size(); }

 private:
  [[nodiscard]] Metadata conditions() const;
  [[nodiscard]] NDArray next_indices();
  [[nodiscard]] NDArray own_share(const NDArray& indices) const;

  const Config& config_;
  const Ranks& ranks_;
  updaters::Updater updater_;
  Random rng_;
  Random step_rng_;  ///< What dropout draws from: this rank's own, made anew for each step.
  std::optional<Model> model_;
  Examples train_;
  Examples test_;
  std::optional<nn::Minibatches> batches_;  ///< Of positions in `train_`.
  Position position_;
  History history_;
};

}  // namespace nd::trainer
