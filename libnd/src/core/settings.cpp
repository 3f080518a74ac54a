#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nd/core/settings.h>
#include <nd/kernel/fail.h>

#include <algorithm>
#include <numeric>
#include <utility>

namespace nd {
namespace {

// Not std::tolower, whose answer depends on the locale.
char lower(char letter) {
  return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
}

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 0; j < b.size(); ++j) {
      const std::size_t replace = diagonal + (lower(letter) == lower(b[j]) ? 0 : 1);
      diagonal = std::exchange(row[j + 1], std::min({replace, row[j] + 1, row[j + 1] + 1}));
    }
  }
  return row.back();
}

// As "lr" stands for "learning_rate", and "eps" for "epsilon".
bool abbreviates(std::string_view name, std::string_view word) {
  std::string initials;
  for (std::size_t i = 0; i < word.size(); ++i) {
    if (i == 0 || word[i - 1] == '_') initials += word[i];
  }
  return same_name(name, initials) ||
         (name.size() >= 3 && same_name(name, word.substr(0, name.size())));
}

std::string suggestion(std::string_view name, std::span<const std::string> known) {
  // An abbreviation beats any slip: "lr" is one letter from "l1", but does not mean it.
  const auto gap = [&](const std::string& word) {
    return abbreviates(name, word) ? 0 : edit_distance(name, word);
  };
  const auto nearest = std::ranges::min_element(known, {}, gap);
  if (nearest == known.end() || 2 * gap(*nearest) > nearest->size()) return ".";
  return fmt::format("; did you mean '{}'?", *nearest);
}

std::vector<std::string> names_of(const Settings& settings) {
  std::vector<std::string> names;
  for (const Setting& entry : settings) names.push_back(entry.name);
  return names;
}

}  // namespace

bool same_name(std::string_view a, std::string_view b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [](char x, char y) { return lower(x) == lower(y); });
}

std::size_t find_name(std::string_view op, std::string_view kind, std::string_view name,
                      std::span<const std::string> known) {
  for (std::size_t i = 0; i < known.size(); ++i) {
    if (same_name(name, known[i])) return i;
  }
  fail("{}: unknown {} '{}'{} Known: {}", op, kind, name, suggestion(name, known),
       known.empty() ? "none" : fmt::format("{}", fmt::join(known, ", ")));
}

Settings merge_settings(std::string_view owner, Settings defaults, const Settings& given) {
  const std::vector<std::string> names = names_of(defaults);
  std::vector<bool> is_set(names.size());
  for (const Setting& entry : given) {
    const std::size_t i = find_name(owner, "parameter", entry.name, names);
    if (is_set[i]) fail("{}: parameter '{}' is given twice", owner, names[i]);
    is_set[i] = true;
    defaults[i].value = entry.value;
  }
  return defaults;
}

double setting(const Settings& settings, std::string_view name) {
  return settings[find_name("setting", "parameter", name, names_of(settings))].value;
}

}  // namespace nd
