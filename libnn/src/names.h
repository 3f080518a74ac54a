#pragma once

#include <nd/core/dims.h>
#include <nd/core/settings.h>

#include <span>

namespace nd::nn::detail {

/// Another name for something that is made by name.
struct Alias {
  std::string_view alias;
  std::string_view name;
};

/// The position in `known` of `name` or of what it is an alias for. Letter case and underscores do
/// not count. Otherwise throws ValueError, listing `known`.
std::size_t look_up(std::string_view kind, std::string_view name,
                    std::span<const std::string> known, std::span<const Alias> aliases);

/// The `name` of each entry of a table.
template <class Table>
std::vector<std::string> names_in(const Table& table) {
  std::vector<std::string> names;
  for (const auto& entry : table) names.emplace_back(entry.name);
  return names;
}

/// The value of setting `name`. Throws ValueError, naming `owner`, unless it is in [low, high].
double setting_within(std::string_view owner, const Settings& settings, std::string_view name,
                      double low, double high);

/// The same for a setting that must be finite.
double finite_setting(std::string_view owner, const Settings& settings, std::string_view name);

/// The same for a setting that must be a whole number in [low, high].
int whole_setting(std::string_view owner, const Settings& settings, std::string_view name, int low,
                  int high);

/// The setting "axis", which must be one that an array can have.
inline int axis_setting(std::string_view owner, const Settings& settings) {
  return whole_setting(owner, settings, "axis", -max_rank, max_rank - 1);
}

}  // namespace nd::nn::detail
