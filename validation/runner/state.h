#pragma once

#include <stdexcept>
#include <string>

#include "validation/trial.h"

namespace nd::validation {

/// SplitMix64. The runner has its own generator because nd's is among the things it checks.
class Generator {
 public:
  explicit Generator(std::uint64_t seed) : state_(seed) {}

  std::uint64_t bits() {
    std::uint64_t word = state_ += 0x9E3779B97F4A7C15U;
    word = (word ^ (word >> 30U)) * 0xBF58476D1CE4E5B9U;
    word = (word ^ (word >> 27U)) * 0x94D049BB133111EBU;
    return word ^ (word >> 31U);
  }
  /// From 0 up to, but not including, `count`.
  std::int64_t below(std::int64_t count) {
    return static_cast<std::int64_t>(bits() % static_cast<std::uint64_t>(count));
  }
  /// From 0 up to, but not including, 1.
  double unit() { return static_cast<double>(bits() >> 11U) * 0x1p-53; }

 private:
  std::uint64_t state_;
};

/// What one trial is to test.
struct Plan {
  DType dtype = f32;
  Layout layout = Layout::c;
  bool is_large = false;
  bool wants_special = false;
  bool on_dense_copies = false;  ///< The same values, with every array dense and apart.
  std::uint64_t seed = 0;
};

/// The verdict of a trial that failed.
class Mismatch : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// An array given to the op, with the memory around it.
struct Placed {
  NDArray view;
  NDArray buffer;
  std::vector<std::byte> before;  ///< The buffer's bytes before the op ran.
  std::vector<NDArray> writable;  ///< The views through which the op may change them.
  std::string_view role;
};

struct Trial::State {
  explicit State(const Plan& trial_plan) : plan(trial_plan), random(plan.seed) {}

  /// Throws Mismatch if any byte changed outside the outputs.
  void check_untouched();
  /// One line for each array and each note.
  [[nodiscard]] std::string describe() const;

  Plan plan;
  Generator random;
  std::vector<Placed> arrays;
  std::string notes;
  std::int64_t compared = 0;
  double worst_ulp = 0;
  /// Set by a benchmark, to be handed the op.
  const FunctionRef<void(FunctionRef<NDArray()>)>* timer = nullptr;
};

}  // namespace nd::validation
