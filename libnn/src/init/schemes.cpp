#include <nd/kernel/dtypes.h>
#include <nd/kernel/fail.h>
#include <nd/linalg.h>
#include <nd/nn/init.h>
#include <nd/ops/arithmetic.h>
#include <nd/ops/create.h>
#include <nd/ops/shape.h>
#include <nd/random.h>

#include <cmath>

namespace nd::nn::init {
namespace {

void check_options(double gain, DType dtype) {
  if (!is_floating(dtype)) fail<DTypeError>("init: weights must be floats, not {}", dtype);
  if (!std::isfinite(gain)) fail("init: the gain is {}, but must be finite", gain);
}

double chosen_fan(const Shape& shape, Fan fan, Fans given) {
  if (!(given.in >= 0 && given.out >= 0 && std::isfinite(given.in + given.out))) {
    fail("init: the fans are {} and {}, but must be finite and not negative", given.in, given.out);
  }
  const Fans own = fans(shape);
  const double in = given.in > 0 ? given.in : own.in;
  const double out = given.out > 0 ? given.out : own.out;
  return fan == Fan::in ? in : fan == Fan::out ? out : (in + out) / 2;
}

NDArray normal_of(double scale, Fan fan, const Shape& shape, Random& rng, const Options& options) {
  return variance_scaling(shape, rng, {scale, fan, Distribution::normal}, options);
}

NDArray uniform_of(double scale, Fan fan, const Shape& shape, Random& rng, const Options& options) {
  return variance_scaling(shape, rng, {scale, fan, Distribution::uniform}, options);
}

/// A matrix with orthonormal columns, from Gaussian draws that have at least as many rows.
NDArray orthonormal_columns(const NDArray& draws, Factorization method) {
  if (method == Factorization::svd) {
    const linalg::Svd svd = linalg::svd(draws);
    return svd.u.mmul(svd.vt);
  }
  // LAPACK's choice of signs would bias Q.
  const linalg::Qr qr = linalg::qr(draws);
  return qr.q * copysign(1, diagonal(qr.r));
}

}  // namespace

Fans fans(const Shape& shape, const Strides& stride) {
  const auto extent = [&](int axis) { return static_cast<double>(shape[axis]); };
  const auto size = static_cast<double>(element_count(shape));
  if (!stride.empty() && stride.rank() != shape.rank() - 2) {
    fail<ShapeError>("fans: the stride {} must have a step for each of the kernel axes of {}",
                     stride, shape);
  }
  if (shape.rank() < 2) return {size, size};
  if (shape.rank() == 2) return {extent(0), extent(1)};
  double window = 1;
  double steps = 1;
  for (int axis = 2; axis < shape.rank(); ++axis) window *= extent(axis);
  for (const std::int64_t step : stride) {
    if (step < 1) fail("fans: the stride is {}, but its steps must be at least 1", stride);
    steps *= static_cast<double>(step);
  }
  return {extent(1) * window, extent(0) * window / steps};
}

NDArray zero(const Shape& shape, const Options& options) {
  check_options(options.gain, options.dtype);
  return zeros(shape, options.dtype);
}

NDArray ones(const Shape& shape, const Options& options) {
  check_options(options.gain, options.dtype);
  return full(shape, options.gain, options.dtype);
}

NDArray identity(const Shape& shape, const Options& options) {
  bool fits = shape.rank() >= 2 && shape[0] == shape[1];
  for (int axis = 2; fits && axis < shape.rank(); ++axis) fits = shape[axis] % 2 == 1;
  if (!fits) {
    fail<ShapeError>(
        "identity: {} must be a square matrix, or a kernel with as many outputs as "
        "inputs and odd extents",
        shape);
  }
  NDArray weights = zero(shape, options);
  NDArray centre = weights;
  while (centre.rank() > 2) centre = centre.slice(-1, centre.dim(-1) / 2);
  diagonal(centre).assign(options.gain);
  return weights;
}

NDArray variance_scaling(const Shape& shape, Random& rng, const Scaling& scaling,
                         const Options& options) {
  check_options(options.gain, options.dtype);
  if (!(scaling.scale >= 0 && std::isfinite(scaling.scale))) {
    fail("variance_scaling: the scale is {}, but must be finite and not negative", scaling.scale);
  }
  const double fan = chosen_fan(shape, scaling.fan, options.fans);
  const double stddev = std::abs(options.gain) * std::sqrt(scaling.scale / fan);
  if (element_count(shape) == 0 || stddev == 0) return zeros(shape, options.dtype);
  if (scaling.distribution == Distribution::normal)
    return rng.normal(shape, 0, stddev, options.dtype);
  if (scaling.distribution == Distribution::uniform) {
    const double bound = std::sqrt(3.0) * stddev;
    return rng.uniform(shape, -bound, bound, options.dtype);
  }
  constexpr double truncated_stddev = 0.87962566103423978;  // of a standard normal cut at 2
  return rng.truncated_normal(shape, 0, stddev / truncated_stddev, options.dtype);
}

NDArray lecun_normal(const Shape& shape, Random& rng, const Options& options) {
  return normal_of(1, Fan::in, shape, rng, options);
}

NDArray lecun_uniform(const Shape& shape, Random& rng, const Options& options) {
  return uniform_of(1, Fan::in, shape, rng, options);
}

NDArray uniform(const Shape& shape, Random& rng, const Options& options) {
  return uniform_of(1.0 / 3, Fan::in, shape, rng, options);
}

NDArray xavier(const Shape& shape, Random& rng, const Options& options) {
  return normal_of(1, Fan::average, shape, rng, options);
}

NDArray xavier_uniform(const Shape& shape, Random& rng, const Options& options) {
  return uniform_of(1, Fan::average, shape, rng, options);
}

NDArray xavier_legacy(const Shape& shape, Random& rng, const Options& options) {
  if (shape.rank() < 2) fail<ShapeError>("xavier_legacy: {} must have at least 2 axes", shape);
  return normal_of(0.5, Fan::average, shape, rng,
                   {options.gain, options.dtype, fans({shape[0], shape[1]})});
}

NDArray sigmoid_uniform(const Shape& shape, Random& rng, const Options& options) {
  return uniform_of(16, Fan::average, shape, rng, options);
}

NDArray relu(const Shape& shape, Random& rng, const Options& options) {
  return normal_of(2, Fan::in, shape, rng, options);
}

NDArray relu_uniform(const Shape& shape, Random& rng, const Options& options) {
  return uniform_of(2, Fan::in, shape, rng, options);
}

NDArray orthogonal(const Shape& shape, Random& rng, const OrthogonalOptions& options) {
  check_options(options.gain, options.dtype);
  if (shape.rank() < 2) fail<ShapeError>("orthogonal: {} must have at least 2 axes", shape);
  const std::int64_t rows = shape[0];
  const NDArray& gains = options.row_gains;
  if (gains.defined() && gains.shape() != Shape{rows} && gains.shape() != Shape{rows, 1}) {
    fail<ShapeError>("orthogonal: the row gains are {}, but {} has {} rows", gains.shape(), shape,
                     rows);
  }
  NDArray weights(shape, options.dtype);
  if (weights.size() == 0) return weights;

  const std::int64_t columns = weights.size() / rows;
  const bool is_wide = rows < columns;
  const NDArray draws = rng.normal(is_wide ? Shape{columns, rows} : Shape{rows, columns},
                                   kernel::compute_dtype(options.dtype));
  NDArray matrix = orthonormal_columns(draws, options.method);
  if (is_wide) matrix = matrix.t();
  if (gains.defined()) matrix *= gains.reshape({rows, 1});
  multiply(matrix, options.gain, weights.reshape({rows, columns}));
  return weights;
}

}  // namespace nd::nn::init

namespace nd::nn {

NDArray Initializer::finish(const NDArray& draws, const Shape& shape,
                            const init::Options& options) {
  init::check_options(options.gain, options.dtype);
  if (draws.shape() != shape) {
    fail<ShapeError>("init: the distribution returned {} when asked for {}", draws.shape(), shape);
  }
  return multiply(draws, options.gain, NDArray(shape, options.dtype));
}

}  // namespace nd::nn
