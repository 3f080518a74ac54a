#pragma once

#include "data/encoding.h"

namespace nd::trainer {

/// The rows of the training file to learn from, and those that are kept back.
struct Rows {
  NDArray train;
  NDArray held_out;  ///< Not defined if there are none.
};

/// How `data.holdout` and `train.seed` divide the training file.
struct Holdout {
  double share = 0;
  std::uint64_t seed = 0;

  /// Throws ValueError if either part would be empty.
  [[nodiscard]] Rows split(std::int64_t count) const;
};

/// What a model was trained on. It is saved, since a config or a file may have changed since.
class Provenance {
 public:
  Provenance(const Holdout& holdout, const Examples& train);
  explicit Provenance(const ArrayMap& state);
  [[nodiscard]] ArrayMap state() const;

  [[nodiscard]] const Holdout& holdout() const { return holdout_; }
  /// Throws ValueError unless `later` has the same examples.
  void check_unchanged(const Provenance& later) const;

 private:
  Holdout holdout_;
  std::int64_t examples_;
  std::uint32_t checksum_;
};

}  // namespace nd::trainer
