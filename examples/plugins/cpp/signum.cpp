// An updater plugin in C++: Signum, which steps by the sign of the momentum.

#include <nd/ops/fuse.h>
#include <nd/updaters/plugin.h>

static void signum(const nd::updaters::RuleCall& call) {
  static const auto formula = nd::fuse([](nd::Expr& g, nd::Expr& m, nd::Expr beta, nd::Expr rate) {
    m = beta * m + (1 - beta) * g;
    g = rate * sign(m);
  });
  formula(call.update, call.state[0], call.settings[0], call.learning_rate);
}

static const nd_setting settings[] = {{"momentum", 0.9, 0, 1}};

static const nd_rule rules[] = {{.name = "signum",
                                 .update = nd::updaters::as_rule<signum>,
                                 .learning_rate = 1e-3,
                                 .state_blocks = 1,
                                 .setting_count = 1,
                                 .settings = settings,
                                 .whole_arrays = 0}};

ND_PLUGIN(rules)
