#pragma once

#include <nd/io.h>
#include <nd/updaters/updater.h>

#include "config/value.h"

namespace nd::trainer {

/// A config file with its overrides. `read_config` checks all but the parts that depend on the
/// data, and the updater, which may come from a plugin.
struct Config {
  /// What a saved model keeps: `model`, `blocks`, and the keys of `data` that outlast a file.
  Value description;
  Value training_source;
  Value test_source;  ///< Absent if there is none.
  double holdout = 0;

  Value train;
  std::int64_t epochs = 0;
  std::uint64_t seed = 0;
  bool shuffle = true;
  int threads = 0;  ///< 0 for the default.
  updaters::Schedule batch_size = 0;

  std::string folder;
  double checkpoint_seconds = 0;
};

[[nodiscard]] Config read_config(const std::string& path, const Names& overrides);

/// The source for `eval` or `predict`: a file, read as the model's description and `overrides` say.
[[nodiscard]] Value source_for(const Value& description, const std::string& file,
                               const Names& overrides);

/// The updater that `train.updater` and `train.learning_rate` ask for.
[[nodiscard]] updaters::Updater make_updater(const Config& config);

/// The settings that decide what a step does, as text. A run may go on with others, and says so.
[[nodiscard]] Metadata step_settings(const Config& config);

}  // namespace nd::trainer
