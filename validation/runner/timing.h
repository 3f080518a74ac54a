#pragma once

#include "validation/table.h"

// Rows as benchmarks.

namespace nd::validation {

/// The op that a row passes to `Trial::call`, ready to be timed.
struct TimedCall {
  FunctionRef<NDArray()> op;
  std::int64_t bytes;  ///< In its arrays and its result.
  std::string label;   ///< Their shapes, and the row's notes.
};

/// True if `row` has a call to time. It tries one small trial.
[[nodiscard]] bool has_timed_call(const Case& row, DType dtype);

/// Makes large dense inputs for `row`, and hands its call to `timer`. Returns false if it has none.
bool time_row(const Case& row, DType dtype, FunctionRef<void(const TimedCall&)> timer);

}  // namespace nd::validation
