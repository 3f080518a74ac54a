/* An updater plugin in plain C: quasi-hyperbolic momentum, a blend of the gradient and its mean.
 *
 *   cc -O3 -shared -fPIC -I PREFIX/include qhm.c -o libnd-qhm.so
 */
#include <nd/updaters/c_api.h>
#include <stddef.h>

static const char* update(const nd_rule_call* call) {
  const double momentum = call->settings[0];
  const double nu = call->settings[1];
  const int is_f32 = call->dtype == ND_F32;
  for (int64_t i = 0; i < call->count; ++i) {
    const double g = is_f32 ? ((float*)call->update)[i] : ((double*)call->update)[i];
    const double old_mean = is_f32 ? ((float*)call->state[0])[i] : ((double*)call->state[0])[i];
    const double mean = momentum * old_mean + (1 - momentum) * g;
    const double change = call->learning_rate * ((1 - nu) * g + nu * mean);
    if (is_f32) {
      ((float*)call->state[0])[i] = (float)mean;
      ((float*)call->update)[i] = (float)change;
    } else {
      ((double*)call->state[0])[i] = mean;
      ((double*)call->update)[i] = change;
    }
  }
  return NULL;
}

static const nd_setting settings[] = {{"momentum", 0.999, 0, 1}, {"nu", 0.7, 0, 1}};

static const nd_rule rules[] = {{.name = "qhm",
                                 .update = update,
                                 .learning_rate = 0.1,
                                 .state_blocks = 1,
                                 .setting_count = 2,
                                 .settings = settings}};

ND_PLUGIN(rules)
