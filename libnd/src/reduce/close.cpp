// Whether two arrays are equal, or nearly so.

#include <nd/kernel/fail.h>
#include <nd/ops/compare.h>
#include <nd/ops/fuse.h>
#include <nd/ops/reduce.h>

#include "reduce/pair.h"

namespace nd {
namespace {

using namespace reduce;

void check_tolerances(std::string_view op, const CloseOptions& options) {
  if (!(options.rtol >= 0 && options.atol >= 0)) {
    fail("{}: rtol {} and atol {} must not be negative", op, options.rtol, options.atol);
  }
}

bool all_within(const Pair& pair, const Parameters& tolerances) {
  const Kernel& kernel = kernel_for(Comparison::not_close, pair.dtype());
  const auto count = [&](const Block& block) {
    return Results{block.run(kernel, tolerances).data, f64};
  };
  return run(pair.over({}), f64, kernel, count).item<double>() == 0;
}

}  // namespace

NDArray isclose(const NDArray& a, const NDArray& b, CloseOptions options) {
  static const auto test = fuse([](Expr x, Expr y, Expr rtol, Expr atol, Expr equal_nan) {
    const Expr is_within = abs(x - y) <= atol + rtol * abs(y);
    return (x == y) | (is_within & isfinite(x) & isfinite(y)) | (isnan(x) & isnan(y) & equal_nan);
  });
  check_tolerances("isclose", options);
  static_cast<void>(broadcast_shapes(a.shape(), b.shape(), "isclose"));
  return test(a.as(f64), b.as(f64), options.rtol, options.atol, options.equal_nan);
}

bool allclose(const NDArray& a, const NDArray& b, CloseOptions options) {
  check_tolerances("allclose", options);
  return all_within(Pair("allclose", a, b),
                    {.equal_nan = options.equal_nan, .rtol = options.rtol, .atol = options.atol});
}

bool array_equal(const NDArray& a, const NDArray& b, EqualOptions options) {
  if (a.shape() != b.shape()) return false;
  // f64 does not hold every 64-bit integer.
  if (!is_floating(a.dtype()) || !is_floating(b.dtype())) return all(equal(a, b)).item<bool>();
  return all_within(Pair("array_equal", a, b), {.equal_nan = options.equal_nan});
}

}  // namespace nd
