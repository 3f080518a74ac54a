#pragma once

#include <nd/core/function_ref.h>

#include <string>
#include <vector>

// The rows run in a worker process. A library that crashes, exits (netlib's LAPACK does, with
// status 0) or hangs then takes down only the worker, and the report can say so.

namespace nd::validation {

/// What the worker tells the supervisor.
enum class News : char {
  alive = 'a',
  begins = 'b',  ///< The text names what is about to run.
  report = 'r',  ///< The text is part of the report.
  passed = 'p',  ///< The last news of a run, as is the next.
  failed = 'f',
};

using Listener = FunctionRef<void(News, const std::string&)>;

/// In the worker, sends news to the supervisor.
void tell_supervisor(News news, const std::string& text);

/// Runs this program again with `arguments`, and passes its news to `listener`. Returns how it
/// ended if that was not with status 0, or if it sent nothing for `timeout` seconds.
[[nodiscard]] std::string supervise(std::vector<std::string> arguments, double timeout,
                                    Listener listener);

}  // namespace nd::validation
