#pragma once

#include "base/archive.h"

namespace nd::trainer {

/// The processes that train together. Without mpirun there is one, and MPI is not started.
class Ranks {
 public:
  Ranks();
  ~Ranks();
  Ranks(const Ranks&) = delete;
  Ranks& operator=(const Ranks&) = delete;

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int count() const { return count_; }
  /// True for the rank that prints and writes.
  [[nodiscard]] bool is_first() const { return rank_ == 0; }
  /// How many ranks may run on this one's cores, itself included.
  [[nodiscard]] int sharing_cores() const { return sharing_cores_; }

  /// Replaces a contiguous f32 or f64 array by its sum over all ranks.
  void sum(const NDArray& values) const;
  /// Gives every rank the first one's archive.
  void broadcast(Archive& archive) const;

  /// True if mpirun or its like started this process.
  [[nodiscard]] static bool is_launched();
  /// Ends all ranks after a failure on this one. It returns if there are no others.
  static void abort_others();
  /// The MPI library that was built in, for `info`.
  [[nodiscard]] static std::string library();

 private:
  int rank_ = 0;
  int count_ = 1;
  int sharing_cores_ = 1;
};

}  // namespace nd::trainer
