/* One right updater, and others that each break one of the rules for plugins. */

#include <nd/updaters/c_api.h>
#include <stddef.h>

static double get(const nd_rule_call* call, const void* buffer, int64_t i) {
  return call->dtype == ND_F32 ? ((const float*)buffer)[i] : ((const double*)buffer)[i];
}

static void set(const nd_rule_call* call, void* buffer, int64_t i, double value) {
  if (call->dtype == ND_F32) {
    ((float*)buffer)[i] = (float)value;
  } else {
    ((double*)buffer)[i] = value;
  }
}

static const char* right(const nd_rule_call* call) {
  for (int64_t i = 0; i < call->count; ++i) {
    const double velocity = 0.9 * get(call, call->state[0], i) + get(call, call->update, i);
    set(call, call->state[0], i, velocity);
    set(call, call->update, i, call->learning_rate * velocity);
  }
  return NULL;
}

static const char* overruns(const nd_rule_call* call) {
  set(call, call->update, call->count, 0);
  return right(call);
}

static const char* writes_parameters(const nd_rule_call* call) {
  set(call, (void*)call->parameters, 0, 7);
  return right(call);
}

static const char* forgets_f64(const nd_rule_call* call) {
  return call->dtype == ND_F32 ? right(call) : NULL;
}

static const char* hides_state(const nd_rule_call* call) {
  static _Thread_local double calls = 0;
  set(call, call->update, 0, ++calls);
  return right(call);
}

static const nd_rule rules[] = {
    {.name = "right", .update = right, .learning_rate = 0.1, .state_blocks = 1},
    {.name = "overruns", .update = overruns, .learning_rate = 0.1, .state_blocks = 1},
    {.name = "writes_parameters",
     .update = writes_parameters,
     .learning_rate = 0.1,
     .state_blocks = 1},
    {.name = "forgets_f64", .update = forgets_f64, .learning_rate = 0.1, .state_blocks = 1},
    {.name = "hides_state", .update = hides_state, .learning_rate = 0.1, .state_blocks = 1},
};
ND_PLUGIN(rules)
