#include <nd/kernel/fail.h>

#include <deque>
#include <mutex>

#include "rule.h"

namespace nd::updaters {
namespace {

struct Registry {
  std::mutex mutex;
  std::deque<Rule> rules;  // updaters point into it
  std::vector<std::string> names;

  Registry() { add(builtin_rules()); }

  void add(std::vector<Rule> more) {
    for (Rule& rule : more) {
      names.push_back(rule.name);
      rules.push_back(std::move(rule));
    }
  }
};

// Never destroyed: an updater may be used by the destructor of another static object.
Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

}  // namespace

const Rule& find_rule(std::string_view name) {
  const std::scoped_lock lock(registry().mutex);
  return registry().rules[find_name("updaters::make", "updater", name, registry().names)];
}

const Rule* rule_at(std::size_t index) {
  const std::scoped_lock lock(registry().mutex);
  return index < registry().rules.size() ? &registry().rules[index] : nullptr;
}

void add_rules(std::string_view source, std::vector<Rule> rules) {
  const std::scoped_lock lock(registry().mutex);
  std::vector<std::string> taken = registry().names;
  for (const Rule& rule : rules) {
    for (const std::string& name : taken) {
      if (same_name(name, rule.name)) {
        fail<BackendError>("{}: an updater called '{}' is already registered", source, name);
      }
    }
    taken.push_back(rule.name);
  }
  registry().add(std::move(rules));
}

Updater make(std::string_view name, const Settings& settings) {
  return find_rule(name).make(settings);
}

std::vector<std::string> names() {
  const std::scoped_lock lock(registry().mutex);
  return registry().names;
}

std::size_t Rule::find(std::string_view setting) const {
  for (std::size_t k = 0; k < knobs.size(); ++k) {
    if (same_name(knobs[k].name, setting)) return k;
  }
  std::vector<std::string> known;
  for (const Knob& knob : knobs) known.push_back(knob.name);
  return find_name(name, "setting", setting, known);
}

}  // namespace nd::updaters
