#include "names.h"

#include <nd/kernel/fail.h>

#include <cmath>

namespace nd::nn::detail {
namespace {

std::string without_underscores(std::string_view name) {
  std::string letters(name);
  std::erase(letters, '_');
  return letters;
}

}  // namespace

std::size_t look_up(std::string_view kind, std::string_view name,
                    std::span<const std::string> known, std::span<const Alias> aliases) {
  const std::string letters = without_underscores(name);
  for (std::size_t i = 0; i < known.size(); ++i) {
    if (same_name(letters, without_underscores(known[i]))) return i;
  }
  for (const Alias& other : aliases) {
    if (same_name(letters, without_underscores(other.alias))) name = other.name;
  }
  return find_name(kind, kind, name, known);
}

double setting_within(std::string_view owner, const Settings& settings, std::string_view name,
                      double low, double high) {
  const double value = setting(settings, name);
  if (!(value >= low && value <= high)) {
    fail("{}: {} is {}, but must be from {} to {}", owner, name, value, low, high);
  }
  return value;
}

double finite_setting(std::string_view owner, const Settings& settings, std::string_view name) {
  const double value = setting(settings, name);
  if (!std::isfinite(value)) fail("{}: {} is {}, but must be finite", owner, name, value);
  return value;
}

int whole_setting(std::string_view owner, const Settings& settings, std::string_view name, int low,
                  int high) {
  const double value = setting_within(owner, settings, name, low, high);
  if (value != std::floor(value)) fail("{}: {} is {}, but must be whole", owner, name, value);
  return static_cast<int>(value);
}

}  // namespace nd::nn::detail
