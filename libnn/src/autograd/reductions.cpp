#include <nd/nn/functions.h>
#include <nd/ops/arithmetic.h>
#include <nd/ops/compare.h>
#include <nd/ops/math.h>
#include <nd/ops/reduce.h>
#include <nd/ops/scan.h>
#include <nd/ops/shape.h>

#include <cmath>

#include "autograd/graph.h"

namespace nd::nn {
namespace {

constexpr ReduceOptions keep{.keepdims = true};

/// What a reduction did to the shape of its input.
struct Reduced {
  Shape input;
  Shape kept;  ///< With extent 1 along the reduced axes.
  double count = 1;

  Reduced(const Shape& shape, const Axes& axes) : input(shape), kept(shape) {
    const std::uint32_t mask = axes.mask("reduce", shape);
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if ((mask >> axis & 1U) != 0) count *= static_cast<double>(std::exchange(kept[axis], 1));
    }
  }
};

/// What the gradient of a reduction is computed from. `y` and `g` keep the reduced axes.
struct Parts {
  const NDArray& x;
  const NDArray& y;
  const NDArray& g;
  const Axes& axes;
  double freedom;  ///< The count of each reduction, less a variance's `ddof`.
};

Variable reduction(std::string_view name, const Variable& x, const NDArray& y, const Axes& axes,
                   NDArray (*gradient)(const Parts&), double ddof = 0) {
  return record(
      name, y, {x}, [x = Saved(x.value()), y = Saved(y), axes, gradient, ddof](Backward& b) {
        const Reduced reduced(x->shape(), axes);
        b.add(0, gradient({*x, y->reshape(reduced.kept), b.gradient().reshape(reduced.kept), axes,
                           reduced.count - ddof}));
      });
}

NDArray extreme_gradient(const Parts& p) {
  const NDArray is_extreme = (p.x == p.y) | nd::isnan(p.x);
  return nd::where(is_extreme, p.g / nd::count_nonzero(is_extreme, p.axes, keep), 0);
}

// A large result has rounded away its logarithm, so the shares must be made to add up to 1 again.
NDArray logsumexp_gradient(const Parts& p) {
  const NDArray shares = nd::exp(p.x - nd::where(p.y == -INFINITY, 0, p.y));
  const NDArray total = nd::sum(shares, p.axes, keep);
  return shares * nd::where(total == 0, 0, p.g / total);
}

// Dividing the product by a zero would lose the product of the others.
NDArray product_gradient(const Parts& p) {
  const NDArray is_zero = p.x == 0, factors = nd::where(is_zero, 1, p.x);
  const NDArray other_zeros = nd::count_nonzero(is_zero, p.axes, keep) - is_zero;
  return nd::where(other_zeros, 0, nd::prod(factors, p.axes, keep) / factors) * p.g;
}

NDArray centred(const Parts& p) { return p.x - nd::mean(p.x, p.axes, keep); }

/// `x / y`, or 0 where `y` is 0.
NDArray direction(const NDArray& x, const NDArray& y) { return nd::where(y == 0, 0, x / y); }

}  // namespace

Variable sum(const Variable& x, const Axes& axes, ReduceOptions options) {
  NDArray y = nd::sum(x.value(), axes, options);
  return record("sum", std::move(y), {x}, [reduced = Reduced(x.shape(), axes)](Backward& b) {
    b.add(0, b.gradient().reshape(reduced.kept).broadcast_to(reduced.input));
  });
}

Variable mean(const Variable& x, const Axes& axes, ReduceOptions options) {
  NDArray y = nd::mean(x.value(), axes, options);
  return record("mean", std::move(y), {x}, [reduced = Reduced(x.shape(), axes)](Backward& b) {
    b.add(0, (b.gradient() / reduced.count).reshape(reduced.kept).broadcast_to(reduced.input));
  });
}

Variable prod(const Variable& x, const Axes& axes, ReduceOptions options) {
  return reduction("prod", x, nd::prod(x.value(), axes, options), axes, product_gradient);
}

Variable max(const Variable& x, const Axes& axes, ReduceOptions options) {
  return reduction("max", x, nd::max(x.value(), axes, options), axes, extreme_gradient);
}

Variable min(const Variable& x, const Axes& axes, ReduceOptions options) {
  return reduction("min", x, nd::min(x.value(), axes, options), axes, extreme_gradient);
}

Variable norm1(const Variable& x, const Axes& axes, ReduceOptions options) {
  return reduction("norm1", x, nd::norm1(x.value(), axes, options), axes,
                   [](const Parts& p) { return nd::sign(p.x) * p.g; });
}

Variable norm2(const Variable& x, const Axes& axes, ReduceOptions options) {
  return reduction("norm2", x, nd::norm2(x.value(), axes, options), axes,
                   [](const Parts& p) { return direction(p.x, p.y) * p.g; });
}

Variable logsumexp(const Variable& x, const Axes& axes, ReduceOptions options) {
  return reduction("logsumexp", x, nd::logsumexp(x.value(), axes, options), axes,
                   logsumexp_gradient);
}

Variable var(const Variable& x, const Axes& axes, VarianceOptions options) {
  return reduction(
      "var", x, nd::var(x.value(), axes, options), axes,
      [](const Parts& p) { return centred(p) * (p.g * (2 / p.freedom)); }, options.ddof);
}

Variable stddev(const Variable& x, const Axes& axes, VarianceOptions options) {
  return reduction(
      "stddev", x, nd::stddev(x.value(), axes, options), axes,
      [](const Parts& p) { return direction(centred(p), p.y) * (p.g / p.freedom); }, options.ddof);
}

Variable cumsum(const Variable& x, Int axis) {
  return record("cumsum", nd::cumsum(x.value(), axis), {x}, [axis = axis.value](Backward& b) {
    b.add(0, flip(nd::cumsum(flip(b.gradient(), axis), axis), axis));
  });
}

}  // namespace nd::nn
