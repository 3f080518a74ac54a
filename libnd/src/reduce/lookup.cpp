// Ops that look values up in a sorted table.

#include <nd/kernel/fail.h>
#include <nd/kernel/parallel.h>
#include <nd/ops/arithmetic.h>
#include <nd/ops/compare.h>
#include <nd/ops/create.h>
#include <nd/ops/index.h>
#include <nd/ops/sort.h>

#include <cmath>

#include "reduce/interpolate.h"

namespace nd {

NDArray isin(const NDArray& a, const NDArray& set) {
  if (set.size() == 0) return zeros(a.shape(), boolean);
  // A narrow float would round the integers that it met.
  const NDArray members =
      unique(is_floating(a.dtype()) == is_floating(set.dtype()) ? set : set.as(f64));
  return take(members, minimum(searchsorted(members, a), members.size() - 1)) == a;
}

NDArray interp(const NDArray& x, const NDArray& known_x, const NDArray& known_y,
               const InterpOptions& options) {
  if (known_x.rank() != 1 || known_x.size() == 0 || known_y.shape() != known_x.shape()) {
    fail<ShapeError>(
        "interp: the known points must be two vectors of one length, and not empty, but are {} and "
        "{}",
        known_x.shape(), known_y.shape());
  }
  const std::vector<double> xs = known_x.to_vector<double>();
  const std::vector<double> ys = known_y.to_vector<double>();
  for (std::size_t k = 0; k < xs.size(); ++k) {
    if (!std::isfinite(xs[k]) || (k > 0 && xs[k] < xs[k - 1])) {
      fail("interp: the known x must be finite and ascending, but element {} is {}", k, xs[k]);
    }
  }
  NDArray result = NDArray(x.shape(), f64).assign(x);
  const NDArray places = searchsorted(wrap(xs), result, Side::right);
  auto* values = result.data<double>();
  const auto* next = places.data<std::int64_t>();
  kernel::parallel_for(x.size(), 32, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i) {
      const auto k = static_cast<std::size_t>(next[i]);
      double& value = values[i];
      if (k == 0) {
        value = options.left.value_or(ys.front());
      } else if (k < xs.size()) {
        value = reduce::interpolate(ys[k - 1], ys[k], (value - xs[k - 1]) / (xs[k] - xs[k - 1]));
      } else if (!std::isnan(value)) {
        value = value == xs.back() ? ys.back() : options.right.value_or(ys.back());
      }
    }
  });
  return result;
}

}  // namespace nd
