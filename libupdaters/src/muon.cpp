#include <nd/ops/arithmetic.h>
#include <nd/ops/products.h>
#include <nd/ops/reduce.h>
#include <nd/updaters/plugin.h>

#include <algorithm>
#include <cmath>

#include "rule.h"

namespace nd::updaters {
namespace {

void newton_schulz(const RuleCall& call) {
  // A quintic that is steep at 0: it takes the singular values to about 1 in few iterations.
  constexpr double linear = 3.4445;
  constexpr double cubic = -4.775;
  constexpr double quintic = 2.0315;
  const double epsilon = call.settings[1];
  const auto steps = static_cast<int>(call.settings[2]);

  const NDArray matrix = call.update.reshape({call.update.dim(0), -1});
  const double aspect = static_cast<double>(matrix.dim(0)) / static_cast<double>(matrix.dim(1));
  const auto norm = norm2(matrix).item<double>();
  if (norm == 0) return;

  // The Gram matrix is formed over the shorter side.
  const NDArray wide = aspect > 1 ? matrix.t() : matrix;
  NDArray x = wide / std::max(norm, epsilon);
  for (int step = 0; step < steps; ++step) {
    const NDArray gram = matmul(x, x.t());
    const NDArray polynomial = gram.dup();
    gemm(gram, gram, polynomial, {.alpha = quintic, .beta = cubic});
    NDArray next = x.dup();
    gemm(polynomial, x, next, {.beta = linear});
    x = std::move(next);
  }
  multiply(x, call.learning_rate * std::sqrt(std::max(1.0, aspect)), wide);
}

}  // namespace

const char* orthogonalize(const nd_rule_call* call) { return as_rule<newton_schulz>(call); }

}  // namespace nd::updaters
