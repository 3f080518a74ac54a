// Reading and sampling the output of a mixture density network.

#include <nd/kernel/fail.h>
#include <nd/nn/losses.h>
#include <nd/ops/arithmetic.h>
#include <nd/ops/index.h>
#include <nd/ops/math.h>
#include <nd/ops/reduce.h>
#include <nd/ops/shape.h>
#include <nd/random.h>

#include "precision.h"

namespace nd::nn {

Mixture unpack_mixture(const NDArray& output, Int components, Int axis) {
  const NDArray rows =
      move_axis(output, normalize_axis("unpack_mixture", axis, output.shape()), -1);
  const std::int64_t count = components;
  if (count < 1 || rows.dim(-1) % count != 0 || rows.dim(-1) / count < 3) {
    fail<ShapeError>(
        "unpack_mixture: {} values cannot be {} components: they need (D + 2) values "
        "each, for some D of at least 1",
        rows.dim(-1), count);
  }
  Shape means = rows.shape();
  means[means.rank() - 1] = count;
  means.push_back(rows.dim(-1) / count - 2);
  return {
      softmax(rows.slice(-1, range(0, count))), exp(rows.slice(-1, range(count, 2 * count))),
      rows.slice(-1, range(2 * count, none)).astype(detail::result_dtype(output)).reshape(means)};
}

NDArray sample_mixture(const Mixture& mixture, Random& rng) {
  const auto& [weights, sigmas, means] = mixture;
  Shape leading = means.shape();
  if (means.rank() > 0) leading.erase(means.rank() - 1);
  if (leading.empty() || leading.back() == 0 || weights.shape() != leading ||
      sigmas.shape() != leading) {
    fail<ShapeError>(
        "sample_mixture: weights {}, sigmas {} and means {} must be [..., M], [..., M] "
        "and [..., M, D]",
        weights.shape(), sigmas.shape(), means.shape());
  }
  // Of exponential clocks whose rates are the weights, each rings first in proportion to its own.
  const NDArray chosen = argmax(weights / rng.exponential(leading, 1, f64), -1, {.keepdims = true});
  Shape picks = means.shape();
  picks[picks.rank() - 2] = 1;
  const NDArray centre =
      take_along_axis(means, chosen.expand_dims(-1).broadcast_to(picks), -2).squeeze(-2);
  return centre + take_along_axis(sigmas, chosen, -1) *
                      rng.normal(centre.shape(), detail::result_dtype(means));
}

}  // namespace nd::nn
