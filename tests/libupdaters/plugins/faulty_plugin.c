/* A plugin with one fault, which the build chooses. */
#include <nd/updaters/c_api.h>
#include <stddef.h>

static const char* update(const nd_rule_call* call) { return call != NULL ? NULL : "no call"; }

static const nd_rule rules[] = {{.name = "innocent", .update = update},
                                {.name = "Adam", .update = update}};

#if defined(FAULT_no_entry)
ND_C_API const nd_rule* misnamed_entry(void) { return rules; }
#elif defined(FAULT_wrong_version)
const nd_plugin* nd_plugin_entry(void) {
  static const nd_plugin plugin = {ND_ABI_VERSION + 1, 1, rules};
  return &plugin;
}
#else
ND_PLUGIN(rules)
#endif
