#pragma once

#include <nd/core/ndarray.h>
#include <nd/updaters/c_api.h>

#include <span>
#include <string>
#include <vector>

namespace nd::updaters {

/// Adds the updaters of the shared library at `path` to those that `make` knows, and returns their
/// names. No search path is tried. The library's code runs in this process, and stays loaded.
/// Throws BackendError, adding nothing, if it cannot be loaded, lacks the entry point, has another
/// ABI version, describes a rule badly or uses a name that is taken.
ND_API std::vector<std::string> load_plugin(const std::string& path);

/// Adds an updater whose code is part of this program. Throws as `load_plugin` does.
ND_API void register_rule(const nd_rule& rule);

/// An nd_rule_call as arrays, for rules written in C++. They last only as long as the call.
struct RuleCall {
  NDArray update;      ///< Holds the gradient. Overwrite it with what is to be subtracted.
  NDArray parameters;  ///< Read-only. Empty in an `apply` that was not given them.
  std::span<const NDArray> state;
  std::span<const double> settings;
  double learning_rate;
  std::int64_t iteration;
  std::int64_t epoch;
};

namespace detail {
ND_API const char* call_rule(void (*function)(const RuleCall&), const nd_rule_call& call) noexcept;
}

/// A C++ function as an `nd_rule::update`. What it throws becomes the rule's error message.
template <void (*function)(const RuleCall&)>
const char* as_rule(const nd_rule_call* call) {
  return detail::call_rule(function, *call);
}

}  // namespace nd::updaters
