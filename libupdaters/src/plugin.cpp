#include <dlfcn.h>
#include <fmt/format.h>
#include <nd/kernel/arrays.h>
#include <nd/kernel/fail.h>
#include <nd/updaters/plugin.h>

#include <cmath>

#include "last_error.h"
#include "rule.h"

namespace nd::updaters {
namespace {

bool is_blank(const char* text) { return text == nullptr || *text == '\0'; }

Knob knob_from(std::string_view source, const Rule& rule, const nd_setting& setting) {
  if (is_blank(setting.name) || !(setting.min <= setting.value && setting.value <= setting.max)) {
    fail<BackendError>("{}: each setting of '{}' needs a name, and a default within its range",
                       source, rule.name);
  }
  for (const Knob& knob : rule.knobs) {
    if (same_name(knob.name, setting.name)) {
      fail<BackendError>("{}: '{}' already has a setting called {}", source, rule.name, knob.name);
    }
  }
  return {setting.name,
          setting.value,
          {setting.min, setting.max, fmt::format("from {} to {}", setting.min, setting.max)}};
}

Rule rule_from(std::string_view source, const nd_rule& given) {
  if (is_blank(given.name) || given.update == nullptr) {
    fail<BackendError>("{}: each rule needs a name and an update function", source);
  }
  if (given.state_blocks < 0 || given.state_blocks > max_state_blocks) {
    fail<BackendError>("{}: '{}' asks for {} blocks of state, and the limit is {}", source,
                       given.name, given.state_blocks, max_state_blocks);
  }
  if (!std::isfinite(given.learning_rate) || given.learning_rate < 0) {
    fail<BackendError>("{}: the learning rate of '{}' must be finite and at least 0, not {}",
                       source, given.name, given.learning_rate);
  }
  if (given.setting_count < 0 || (given.setting_count > 0 && given.settings == nullptr)) {
    fail<BackendError>("{}: '{}' counts {} settings that it does not have", source, given.name,
                       given.setting_count);
  }
  Rule rule{.name = given.name,
            .knobs = common_knobs(given.learning_rate, 0),
            .state_blocks = given.state_blocks,
            .decouples_decay = true,
            .callback = given.update,
            .needs_whole_arrays = given.whole_arrays != 0};
  for (int k = 0; k < given.setting_count; ++k) {
    rule.knobs.push_back(knob_from(source, rule, given.settings[k]));
  }
  return rule;
}

struct CloseLibrary {
  void operator()(void* handle) const { dlclose(handle); }
};

}  // namespace

std::vector<std::string> load_plugin(const std::string& path) {
  const std::string source = "load_plugin: '" + path + "'";
  // Without a slash, dlopen would search the system's folders.
  const std::string exact = path.find('/') == std::string::npos ? "./" + path : path;
  std::unique_ptr<void, CloseLibrary> library(dlopen(exact.c_str(), RTLD_NOW | RTLD_LOCAL));
  if (!library) fail<BackendError>("{} cannot be loaded: {}", source, std::string(dlerror()));

  const auto entry =
      reinterpret_cast<decltype(&nd_plugin_entry)>(dlsym(library.get(), "nd_plugin_entry"));
  if (entry == nullptr) fail<BackendError>("{} does not export nd_plugin_entry", source);
  const nd_plugin* plugin = entry();
  if (plugin != nullptr && plugin->abi_version != ND_ABI_VERSION) {
    fail<BackendError>("{} was built for ABI version {}, and this library has version {}", source,
                       plugin->abi_version, ND_ABI_VERSION);
  }
  if (plugin == nullptr || plugin->rule_count <= 0 || plugin->rules == nullptr) {
    fail<BackendError>("{} holds no updaters", source);
  }

  std::vector<Rule> rules;
  std::vector<std::string> added;
  for (int k = 0; k < plugin->rule_count; ++k) {
    added.push_back(rules.emplace_back(rule_from(source, plugin->rules[k])).name);
  }
  add_rules(source, std::move(rules));
  static_cast<void>(library.release());  // the registry points into it
  return added;
}

void register_rule(const nd_rule& rule) {
  add_rules("register_rule", {rule_from("register_rule", rule)});
}

const char* detail::call_rule(void (*function)(const RuleCall&),
                              const nd_rule_call& call) noexcept {
  thread_local LastError error;
  const bool succeeded = error.guard([&] {
    const Shape shape(std::span(call.shape, static_cast<std::size_t>(call.rank)));
    const Strides strides = dense_strides(shape);
    const auto view = [&](const void* data) {
      return kernel::borrow(const_cast<void*>(data), call.dtype == ND_F64 ? f64 : f32, shape,
                            strides);
    };
    std::array<NDArray, max_state_blocks> state;
    for (int block = 0; block < call.state_blocks; ++block) state[block] = view(call.state[block]);
    function(
        {.update = view(call.update),
         .parameters = call.parameters != nullptr ? view(call.parameters).read_only() : NDArray(),
         .state = std::span(state.data(), call.state_blocks),
         .settings = std::span(call.settings, call.setting_count),
         .learning_rate = call.learning_rate,
         .iteration = call.iteration,
         .epoch = call.epoch});
  });
  return succeeded ? nullptr : error.message();
}

}  // namespace nd::updaters
