#include <nd/ops/arithmetic.h>
#include <nd/ops/products.h>
#include <nd/ops/reduce.h>
#include <nd/ops/shape.h>
#include <nd/updaters/plugin.h>

#include <algorithm>
#include <cmath>

#include "rule.h"

namespace nd::updaters {
namespace {

// The matrix by which one Newton-Schulz iteration multiplies `x`, given `gram = x * x^T`.
NDArray iteration_matrix(const NDArray& gram) {
  // A quintic that is steep at 0: it takes the singular values to about 1 in few iterations.
  constexpr double linear = 3.4445;
  constexpr double cubic = -4.775;
  constexpr double quintic = 2.0315;
  NDArray factor = gram.dup();
  gemm(gram, gram, factor, {.alpha = quintic, .beta = cubic});
  diagonal(factor) += linear;
  return factor;
}

// Several iterations on the Gram matrix alone, which costs less if `x` is much wider than tall.
NDArray iterate(const NDArray& x, int count) {
  NDArray gram = matmul(x, x.t());
  NDArray factor = iteration_matrix(gram);
  NDArray product = factor;
  for (int done = 1; done < count; ++done) {
    gram = matmul(matmul(factor, gram), factor);
    factor = iteration_matrix(gram);
    product = matmul(factor, product);
  }
  return matmul(product, x);
}

void newton_schulz(const RuleCall& call) {
  const double epsilon = call.settings[1];
  const auto steps = static_cast<int>(call.settings[2]);
  const NDArray matrix = call.update.reshape({call.update.dim(0), -1});
  const double aspect = static_cast<double>(matrix.dim(0)) / static_cast<double>(matrix.dim(1));
  const auto norm = norm2(matrix).item<double>();
  if (norm == 0) return;

  const NDArray wide = aspect > 1 ? matrix.t() : matrix;
  // Rounding in the Gram matrix grows twelvefold an iteration, so it is soon formed afresh.
  const int at_once = wide.dim(1) >= 2 * wide.dim(0) ? 3 : 1;
  NDArray x = wide / std::max(norm, epsilon);
  for (int done = 0; done < steps; done += at_once) x = iterate(x, std::min(at_once, steps - done));
  multiply(x, call.learning_rate * std::sqrt(std::max(1.0, aspect)), wide);
}

}  // namespace

const char* orthogonalize(const nd_rule_call* call) { return as_rule<newton_schulz>(call); }

}  // namespace nd::updaters
