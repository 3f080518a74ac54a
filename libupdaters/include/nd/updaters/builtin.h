#pragma once

#include <nd/updaters/updater.h>

// The built-in updaters, with typed options. Defaults are ND4J's and formulas are torch.optim's.
// As in torch.optim, `weight_decay` is L2 unless the options say that it is decoupled.
//
//   auto updater = nd::updaters::adam({.learning_rate = 3e-4}, {.clip_global_norm = 1});

namespace nd::updaters {

/// The gradient itself is the update. The learning rate, 1, only scales decoupled decay.
[[nodiscard]] ND_API Updater noop(const Stages& stages = {});

/// The options of `sgd`.
struct SgdOptions {
  Schedule learning_rate = 1e-3;
  double momentum = 0;
  double weight_decay = 0;
};
/// Gradient descent. With momentum, the state is [velocity]; without, there is none.
[[nodiscard]] ND_API Updater sgd(const SgdOptions& options = {}, const Stages& stages = {});

/// The options of `nesterovs`.
struct NesterovsOptions {
  Schedule learning_rate = 0.1;
  double momentum = 0.9;
  double weight_decay = 0;
};
/// Gradient descent with Nesterov's momentum. State: [velocity].
[[nodiscard]] ND_API Updater nesterovs(const NesterovsOptions& options = {},
                                       const Stages& stages = {});

/// The options of `adagrad`.
struct AdagradOptions {
  Schedule learning_rate = 0.1;
  double epsilon = 1e-6;
  double weight_decay = 0;
};
/// AdaGrad. State: [sum of squares].
[[nodiscard]] ND_API Updater adagrad(const AdagradOptions& options = {}, const Stages& stages = {});

/// The options of `rmsprop`.
struct RmspropOptions {
  Schedule learning_rate = 0.1;
  double rms_decay = 0.95;
  double epsilon = 1e-8;
  double weight_decay = 0;
};
/// RMSProp. State: [mean square].
[[nodiscard]] ND_API Updater rmsprop(const RmspropOptions& options = {}, const Stages& stages = {});

/// The options of `adadelta`.
struct AdadeltaOptions {
  Schedule learning_rate = 1;
  double rho = 0.95;
  double epsilon = 1e-6;
  double weight_decay = 0;
};
/// AdaDelta. State: [mean square of gradients, mean square of updates].
[[nodiscard]] ND_API Updater adadelta(const AdadeltaOptions& options = {},
                                      const Stages& stages = {});

/// The options of `adam`, `amsgrad`, `adamax` and `radam`.
struct AdamOptions {
  Schedule learning_rate = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double weight_decay = 0;
};
/// Adam. State: [m, v].
[[nodiscard]] ND_API Updater adam(const AdamOptions& options = {}, const Stages& stages = {});
/// Adam with the largest v so far. State: [m, v, largest v].
[[nodiscard]] ND_API Updater amsgrad(const AdamOptions& options = {}, const Stages& stages = {});
/// Adam with a decaying maximum of magnitudes for v. State: [m, maximum].
[[nodiscard]] ND_API Updater adamax(const AdamOptions& options = {}, const Stages& stages = {});
/// Rectified Adam. State: [m, v].
[[nodiscard]] ND_API Updater radam(const AdamOptions& options = {}, const Stages& stages = {});

/// The options of `adamw`.
struct AdamwOptions {
  Schedule learning_rate = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double weight_decay = 0.01;  ///< Decoupled.
};
/// Adam with decoupled weight decay. State: [m, v].
[[nodiscard]] ND_API Updater adamw(const AdamwOptions& options = {}, const Stages& stages = {});

/// The options of `nadam`.
struct NadamOptions {
  Schedule learning_rate = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double momentum_decay = 0.004;
  double weight_decay = 0;
};
/// Adam with Nesterov's momentum. State: [m, v].
[[nodiscard]] ND_API Updater nadam(const NadamOptions& options = {}, const Stages& stages = {});

/// The options of `adabelief`.
struct AdabeliefOptions {
  Schedule learning_rate = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-14;
  double weight_decay = 0;  ///< Decoupled.
};
/// Adam with the variance of the gradient for v. State: [m, s].
[[nodiscard]] ND_API Updater adabelief(const AdabeliefOptions& options = {},
                                       const Stages& stages = {});

/// The options of `lion`.
struct LionOptions {
  Schedule learning_rate = 1e-4;
  double beta1 = 0.9;
  double beta2 = 0.99;
  double weight_decay = 0;  ///< Decoupled.
};
/// Steps by the sign of the momentum. State: [m].
[[nodiscard]] ND_API Updater lion(const LionOptions& options = {}, const Stages& stages = {});

/// The options of `muon`.
struct MuonOptions {
  Schedule learning_rate = 1e-3;
  double momentum = 0.95;
  double epsilon = 1e-7;
  int ns_steps = 5;           ///< Newton-Schulz iterations.
  double weight_decay = 0.1;  ///< Decoupled.
};
/// Steps by the orthogonalised momentum of each matrix. An array of higher rank counts as a matrix
/// of `dim(0)` rows. One of lower rank is refused: put it in a Group with another updater.
/// State: [m].
[[nodiscard]] ND_API Updater muon(const MuonOptions& options = {}, const Stages& stages = {});

}  // namespace nd::updaters
