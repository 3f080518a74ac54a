#pragma once

#include <nd/core/array_map.h>
#include <nd/kernel/fail.h>

namespace nd::kernel {

/// The array called `name` in a saved `state`. Throws ValueError, naming `op`, if there is none.
inline NDArray saved_array(std::string_view op, const ArrayMap& state, const std::string& name) {
  const auto found = state.find(name);
  if (found == state.end()) fail("{}: the state lacks '{}'", op, name);
  return found->second;
}

}  // namespace nd::kernel
