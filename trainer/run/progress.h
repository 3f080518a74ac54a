#pragma once

#include <cstdint>
#include <string>

#include "run/ranks.h"

namespace nd::trainer {

/// Seconds on a steady clock.
[[nodiscard]] double now();

/// What training prints: on a terminal a bar that is redrawn, and otherwise plain lines.
class Progress {
 public:
  /// Where a run stands.
  struct Status {
    std::int64_t epoch;  ///< From 0.
    std::int64_t epochs;
    std::int64_t done;  ///< Examples of this epoch.
    std::int64_t examples;
    double loss;
    double seconds;  ///< That the examples done have taken.
  };

  /// Only the first rank prints.
  explicit Progress(const Ranks& ranks);
  ~Progress() { erase(); }
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  /// Shows `status`, unless something was shown a moment ago.
  void update(const Status& status);
  /// Prints a line that stays.
  void say(const std::string& line);

 private:
  void erase();

  bool is_silent_;
  bool is_terminal_;
  bool has_bar_ = false;
  double last_shown_;
};

}  // namespace nd::trainer
