#pragma once

#include <nd/core/api.h>

#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace nd {

/// A named number: a parameter of something that is made by name.
struct Setting {
  std::string name;
  double value;

  /// From a name and any arithmetic value, as in `{"rate", 1}`.
  template <class T, class = std::enable_if_t<std::is_arithmetic_v<T>>>
  Setting(std::string key, T number) : name(std::move(key)), value(static_cast<double>(number)) {}
};

/// Parameters by name, as in `{{"alpha", 0.2}}`. Names ignore letter case.
using Settings = std::vector<Setting>;

/// `defaults` with the values of `given` put in. Throws ValueError, naming `owner` and listing the
/// known names, for a name that `defaults` lacks or that is given twice.
[[nodiscard]] ND_API Settings merge_settings(std::string_view owner, Settings defaults,
                                             const Settings& given);

/// The value of `name`. Throws ValueError if `settings` lacks it.
[[nodiscard]] ND_API double setting(const Settings& settings, std::string_view name);

/// True if two names differ only in ASCII letter case.
[[nodiscard]] ND_API bool same_name(std::string_view a, std::string_view b);

/// The position of `name` in `known`, ignoring letter case. Otherwise throws ValueError:
/// "`op`: unknown `kind` 'name'; did you mean 'nearest'? Known: ...".
[[nodiscard]] ND_API std::size_t find_name(std::string_view op, std::string_view kind,
                                           std::string_view name,
                                           std::span<const std::string> known);

}  // namespace nd
