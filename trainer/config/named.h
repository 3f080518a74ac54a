#pragma once

#include <nd/core/settings.h>

#include "config/value.h"

namespace nd::trainer {

/// The name in `"relu"` or in `{ name = "leakyrelu", alpha = 0.2 }`.
[[nodiscard]] const Value& name_of(const Value& named);

/// The numbers and booleans beside that name, but for the key `except`.
[[nodiscard]] Settings settings_of(const Value& named, std::string_view except = {});

/// Reports a registry's complaint at the entry of `named` that it is about.
[[noreturn]] void refuse_named(const Value& named, std::string_view complaint);

/// Returns `make(name, settings)`, where `make` looks the name up in one of the registries.
template <class Make>
auto make_named(const Value& named, const Make& make, std::string_view except = {}) {
  const std::string& name = name_of(named).text();
  const Settings settings = settings_of(named, except);
  try {
    return make(name, settings);
  } catch (const Error& error) {
    refuse_named(named, error.what());
  }
}

}  // namespace nd::trainer
