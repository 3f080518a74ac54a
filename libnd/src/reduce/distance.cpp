#include <nd/kernel/arrays.h>
#include <nd/kernel/fail.h>
#include <nd/ops/arithmetic.h>
#include <nd/ops/compare.h>
#include <nd/ops/distance.h>
#include <nd/ops/reduce.h>

#include <cmath>

#include "reduce/pair.h"
#include "reduce/pair_gaps.h"

namespace nd {
namespace {

using namespace reduce;

double scale_for(double sum_of_squares) {
  if (std::isinf(sum_of_squares)) return shrinking_scale;
  return sum_of_squares < least_safe_root * least_safe_root ? growing_scale : 1;
}

// Each side of a cosine may need a scale of its own.
Results cosine_in_range(const Block& block, const Kernel& kernel, Parameters parameters) {
  const States states = block.run(kernel, parameters);
  auto* results = states.field<double>(0);
  auto* x = states.field<double>(1);
  auto* y = states.field<double>(2);
  for (std::int64_t first = 0; kernel.input == f64 && first < block.count(); ++first) {
    parameters.scales[0] = scale_for(x[first]);
    parameters.scales[1] = scale_for(y[first]);
    if (parameters.scales[0] == 1 && parameters.scales[1] == 1) continue;
    const double* scaled = block.run(kernel, parameters, Block::spare).field<double>(0);
    for (std::int64_t i = first; i < block.count(); ++i) {
      if (scale_for(x[i]) != parameters.scales[0] || scale_for(y[i]) != parameters.scales[1])
        continue;
      results[i] = scaled[i];
      x[i] = y[i] = 1;
    }
  }
  return {results, f64};
}

Results fraction_unequal(const Block& block, const Kernel& kernel) {
  auto* fractions = block.states(Block::spare).field<double>(0);
  kernel::convert(fractions, f64, block.run(kernel).data, kernel.lane, block.count());
  for (std::int64_t i = 0; i < block.count(); ++i)
    fractions[i] /= static_cast<double>(block.length());
  return {fractions, f64};
}

NDArray measure(const Call& call, DType common, Metric metric) {
  const DType dtype = real_dtype(common);
  switch (metric) {
    case Metric::euclidean:
    case Metric::squared_euclidean:
      return run_in_range(call, dtype, kernel_for(Comparison::squares, common),
                          {.root = metric == Metric::euclidean});
    case Metric::manhattan:
      return run(call, dtype, kernel_for(Comparison::magnitudes, common));
    case Metric::chebyshev:
      return run(call, dtype, kernel_for(Comparison::greatest, common));
    case Metric::jaccard:
      return run_in_range(call, dtype, kernel_for(Comparison::jaccard, common), {});
    case Metric::hamming: {
      const Kernel& kernel = kernel_for(Comparison::unequal, common);
      return run(call, dtype, kernel,
                 [&](const Block& block) { return fraction_unequal(block, kernel); });
    }
    case Metric::cosine_similarity:
    case Metric::cosine:
      break;
  }
  const Kernel& kernel = kernel_for(Comparison::cosine, common);
  return run(call, dtype, kernel, [&](const Block& block) {
    return cosine_in_range(block, kernel, {.complement = metric == Metric::cosine});
  });
}

// True if the gaps between the values of `a`, and sums of their squares, neither overflow nor
// vanish.
bool is_moderate(const NDArray& a) {
  const double bound = a.dtype() == f32 ? 0x1p40 : 0x1p440;
  return norm_max(a).item<double>() < bound && amin(where(a == 0, 1, a)).item<double>() > 1 / bound;
}

// Between unit vectors, the cosine distance is half the squared gap.
NDArray all_cosines(const NDArray& a, const NDArray& b, Metric metric) {
  NDArray halves =
      pair_gaps(unit_vector(a, 1), unit_vector(b, 1), Metric::squared_euclidean).muli(0.5);
  if (!all(any(a, 1)).item<bool>() || !all(any(b, 1)).item<bool>()) {
    where(any(a, 1).expand_dims(1) & any(b, 1), halves, 1, halves);
  }
  minimum(halves, 2, halves);
  return metric == Metric::cosine ? halves : halves.rsubi(1);
}

}  // namespace

NDArray distance(const NDArray& a, const NDArray& b, Metric metric, const Axes& axes,
                 ReduceOptions options) {
  const Pair pair("distance", a, b);
  return measure(pair.over(axes, options.keepdims), pair.dtype(), metric);
}

NDArray all_pairs(const NDArray& a, const NDArray& b, Metric metric) {
  if (a.rank() != 2 || b.rank() != 2 || a.dim(1) != b.dim(1)) {
    fail<ShapeError>(
        "all_pairs: cannot compare the rows of {} and {}: both must be matrices with "
        "the same number of columns",
        a.shape(), b.shape());
  }
  // Each row is read many times, so it is converted and made dense once.
  const DType common = promote(a.dtype(), b.dtype());
  const bool has_f32_kernel =
      metric != Metric::chebyshev && metric != Metric::jaccard && metric != Metric::hamming;
  const DType dense = metric == Metric::hamming && !is_floating(common) ? i64
                      : has_f32_kernel && is_narrow_float(common)       ? f32
                                                                        : f64;
  const NDArray x = a.as(dense).contiguous();
  const NDArray y = b.as(dense).contiguous();
  // With few rows on a side, packing the other would cost more than it saves.
  if (has_f32_kernel && a.dim(0) >= 8 && b.dim(0) >= 8 && a.dim(1) > 0 && is_moderate(x) &&
      is_moderate(y)) {
    const bool is_cosine = metric == Metric::cosine || metric == Metric::cosine_similarity;
    return (is_cosine ? all_cosines(x, y, metric) : pair_gaps(x, y, metric)).as(real_dtype(common));
  }
  const Pair pair("all_pairs", x.expand_dims(1), y);
  return measure(pair.over(2), common, metric).contiguous();
}

NDArray unit_vector(const NDArray& a, const Axes& axes) {
  const DType dtype = real_dtype(a.dtype());
  const auto norm_of = [&](const NDArray& values) {
    return run_in_range({"unit_vector", values, axes, true}, f64,
                        kernel_for(Total::squares, values.dtype()), {.root = true});
  };
  const NDArray norm = norm_of(a);
  // The direction of f64 values is in range even where their norm is too large or subnormal.
  const auto is_subnormal = [&] { return (norm > 0) & (norm < 0x1p-1022); };
  if (a.dtype() == f64 && any(isinf(norm) | is_subnormal()).item<bool>()) {
    const NDArray scaled = a * where(isinf(norm), 0x1p-64, where(is_subnormal(), 0x1p64, 1.0));
    const NDArray scaled_norm = norm_of(scaled);
    return scaled / where(scaled_norm == 0, 1.0, scaled_norm);
  }
  // Dividing in f32 is quicker, but the norm of floats may not fit one.
  NDArray divisor = where(norm == 0, 1.0, norm);
  if (dtype != f64 && all((divisor > 0x1p-126) & (divisor < 0x1p127)).item<bool>())
    divisor = divisor.as(f32);
  return divide(a, divisor, kernel::allocate_like(a, a.shape(), dtype));
}

}  // namespace nd
