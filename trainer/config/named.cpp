#include "config/named.h"

namespace nd::trainer {

using Kind = Value::Kind;

const Value& name_of(const Value& named) {
  return named.is(Kind::table) ? named.need("name") : named;
}

Settings settings_of(const Value& named, std::string_view except) {
  Settings settings;
  for (const Value& entry : named.items) {
    if (entry.key == "name" || entry.key == except) continue;
    // The registries judge infinity, which stands for no bound.
    const bool is_plain = entry.is(Kind::boolean) || entry.is(Kind::real);
    settings.emplace_back(entry.key, is_plain ? entry.real : entry.number());
  }
  return settings;
}

void refuse_named(const Value& named, std::string_view complaint) {
  // A complaint names what is wrong first, and the alternatives after.
  const Value* culprit = &name_of(named);
  std::size_t earliest = complaint.find_first_of(";?");
  earliest = std::min(earliest, complaint.find("Known:"));
  for (const Value& entry : named.items) {
    const std::size_t at =
        std::min(complaint.find('\'' + entry.key + '\''), complaint.find(' ' + entry.key + ' '));
    if (entry.key == "name" || at >= earliest) continue;
    earliest = at;
    culprit = &entry;
  }
  culprit->refuse("{}", complaint);
}

}  // namespace nd::trainer
