#include <nd/kernel/arrays.h>
#include <nd/kernel/fail.h>
#include <nd/ops/create.h>
#include <nd/ops/reduce.h>

#include "reduce/driver.h"

namespace nd {
namespace {

using namespace reduce;

constexpr bool least = false;
constexpr bool greatest = true;

// An f64 output asks for more digits than the quick paths for narrow floats keep.
bool widens(const Call& call) {
  return call.out.array() != nullptr && call.out.array()->dtype() == f64;
}

const Kernel& total_kernel(const Call& call, Total formula) {
  const bool is_sum = formula == Total::sum || formula == Total::real_sum;
  const DType dtype = call.a.dtype();
  return kernel_for(is_sum && widens(call) && is_floating(dtype) ? Total::precise_sum : formula,
                    dtype);
}

NDArray real_total(const Call& call, Total formula, const Parameters& parameters = {}) {
  return run_in_range(call, real_dtype(call.a.dtype()), total_kernel(call, formula), parameters);
}

NDArray variance(const Call& call, double ddof, bool root, bool skips_nan) {
  const DType dtype = call.a.dtype();
  skips_nan = skips_nan && is_floating(dtype);
  const Kernel& deviations =
      kernel_for(skips_nan ? Total::nan_deviations : Total::deviations, widens(call) ? f64 : dtype);
  const Kernel& total =
      kernel_for(skips_nan ? Total::nan_sum : Total::precise_sum, deviations.input);
  return run(call, real_dtype(dtype), deviations, [&](const Block& block) {
    // Centering on any one element costs at most log2(length) bits, which f64 sums of f32 can
    // spare.
    const bool is_narrow = deviations.input == f32;
    const bool centers_on_first = is_narrow && block.length() > 0 && block.length() <= 1 << 22;
    if (!centers_on_first) {
      const Results means =
          run_in_range(block, total, {.average = true}, is_narrow ? Block::spare : Block::centers);
      if (is_narrow)
        kernel::convert(block.states(Block::centers).data, f32, means.data, f64, block.count());
    }
    return run_in_range(
        block, deviations,
        {.average = true, .root = root, .centers_on_first = centers_on_first, .ddof = ddof});
  });
}

NDArray pick_value(Call call, Pick formula, bool side) {
  const DType dtype = call.a.dtype();
  call.needs_elements = true;
  return run(call, dtype, kernel_for(is_floating(dtype) ? formula : Pick::value, side, dtype));
}

NDArray pick_index(Call call, bool side);

// Reading a transposed array in row-major order is slow, and taking its extremes is not. So the
// first slice that holds the extreme is found, and only that one is searched.
NDArray pick_index_by_slices(const Call& call, bool side) {
  const NDArray a = call.a.squeeze();
  AxisList inner;
  for (int axis = 1; axis < a.rank(); ++axis) inner.push_back(axis);
  const NDArray extremes = pick_value({call.op, a, inner}, Pick::value, side);
  const auto slice = pick_index({call.op, extremes, {}}, side).item<std::int64_t>();
  const auto within = pick_index({call.op, a(slice), {}}, side).item<std::int64_t>();
  return full(Shape::filled(call.keepdims ? call.a.rank() : 0, 1),
              slice * (a.size() / a.dim(0)) + within, i64);
}

NDArray pick_index(Call call, bool side) {
  if (call.axes.is_every() && !call.a.is_contiguous() && call.a.size() > 4096 &&
      call.out.array() == nullptr && call.a.squeeze().rank() > 1) {
    return pick_index_by_slices(call, side);
  }
  call.needs_elements = true;
  // Positions share the width of the values, so very long arrays need the 64-bit kernels.
  const bool is_long = call.a.size() > INT32_MAX && itemsize(call.a.dtype()) < 8;
  return run(call, i64, kernel_for(Pick::index, side, is_long ? f64 : call.a.dtype()));
}

NDArray pick_index_skipping_nan(Call call, bool side) {
  if (!is_floating(call.a.dtype())) return pick_index(call, side);
  const NDArray* out = call.out.array();
  call.out = {};
  call.needs_elements = true;
  NDArray indices = run(call, i64, kernel_for(Pick::nan_index, side, f64));
  if (indices.size() != 0 && min(indices).item<std::int64_t>() < 0) {
    fail("{}: a slice of the array of shape {} holds only NaN, so it has no index to give", call.op,
         call.a.shape());
  }
  if (out == nullptr) return indices;
  kernel::check_output(call.op, *out, indices.shape(), i64);
  return NDArray(*out).assign(indices);
}

NDArray pick_magnitude(const Call& call, bool side) {
  return run(call, real_dtype(call.a.dtype()), kernel_for(Pick::magnitude, side, call.a.dtype()));
}

NDArray total(const Call& call, Total formula) {
  return run_in_range(call, total_dtype(call.a.dtype()), total_kernel(call, formula), {});
}

NDArray product(const Call& call, Total formula) {
  const DType dtype = call.a.dtype();
  return run(call, total_dtype(dtype),
             kernel_for(is_floating(dtype) ? formula : Total::product, dtype));
}

}  // namespace

NDArray sum(const NDArray& a, const Axes& axes, ReduceOptions options, Out out) {
  return total({"sum", a, axes, options.keepdims, out}, Total::sum);
}

NDArray prod(const NDArray& a, const Axes& axes, ReduceOptions options, Out out) {
  return product({"prod", a, axes, options.keepdims, out}, Total::product);
}

NDArray mean(const NDArray& a, const Axes& axes, ReduceOptions options, Out out) {
  return real_total({"mean", a, axes, options.keepdims, out}, Total::real_sum, {.average = true});
}

NDArray min(const NDArray& a, const Axes& axes, ReduceOptions options, Out out) {
  return pick_value({"min", a, axes, options.keepdims, out}, Pick::value, least);
}

NDArray max(const NDArray& a, const Axes& axes, ReduceOptions options, Out out) {
  return pick_value({"max", a, axes, options.keepdims, out}, Pick::value, greatest);
}

NDArray argmin(const NDArray& a, const Axes& axes, ReduceOptions options, Out out) {
  return pick_index({"argmin", a, axes, options.keepdims, out}, least);
}

NDArray argmax(const NDArray& a, const Axes& axes, ReduceOptions options, Out out) {
  return pick_index({"argmax", a, axes, options.keepdims, out}, greatest);
}

NDArray any(const NDArray& a, const Axes& axes, ReduceOptions options, Out out) {
  return run({.op = "any",
              .a = a,
              .axes = axes,
              .keepdims = options.keepdims,
              .out = out,
              .as_truth = true},
             boolean, kernel_for(Pick::value, greatest, boolean));
}

NDArray count_nonzero(const NDArray& a, const Axes& axes, ReduceOptions options, Out out) {
  return run({.op = "count_nonzero",
              .a = a,
              .axes = axes,
              .keepdims = options.keepdims,
              .out = out,
              .as_truth = true},
             i64, kernel_for(Total::sum, boolean));
}

NDArray norm1(const NDArray& a, const Axes& axes, ReduceOptions options, Out out) {
  return real_total({"norm1", a, axes, options.keepdims, out}, Total::magnitudes);
}

NDArray norm2(const NDArray& a, const Axes& axes, ReduceOptions options, Out out) {
  return real_total({"norm2", a, axes, options.keepdims, out}, Total::squares, {.root = true});
}

NDArray norm_max(const NDArray& a, const Axes& axes, ReduceOptions options, Out out) {
  return pick_magnitude({"norm_max", a, axes, options.keepdims, out}, greatest);
}

NDArray entropy(const NDArray& a, const Axes& axes, ReduceOptions options, Out out) {
  return run({"entropy", a, axes, options.keepdims, out}, real_dtype(a.dtype()),
             kernel_for(Total::entropy, f64));
}

NDArray amax(const NDArray& a, const Axes& axes, ReduceOptions options, Out out) {
  return pick_magnitude({"amax", a, axes, options.keepdims, out}, greatest);
}

NDArray amin(const NDArray& a, const Axes& axes, ReduceOptions options, Out out) {
  return pick_magnitude({.op = "amin",
                         .a = a,
                         .axes = axes,
                         .keepdims = options.keepdims,
                         .out = out,
                         .needs_elements = true},
                        least);
}

NDArray amean(const NDArray& a, const Axes& axes, ReduceOptions options, Out out) {
  return real_total({"amean", a, axes, options.keepdims, out}, Total::magnitudes,
                    {.average = true});
}

NDArray nansum(const NDArray& a, const Axes& axes, ReduceOptions options, Out out) {
  return total({"nansum", a, axes, options.keepdims, out},
               is_floating(a.dtype()) ? Total::nan_sum : Total::sum);
}

NDArray nanprod(const NDArray& a, const Axes& axes, ReduceOptions options, Out out) {
  return product({"nanprod", a, axes, options.keepdims, out}, Total::nan_product);
}

NDArray nanmean(const NDArray& a, const Axes& axes, ReduceOptions options, Out out) {
  return real_total({"nanmean", a, axes, options.keepdims, out}, Total::nan_sum, {.average = true});
}

NDArray nanmin(const NDArray& a, const Axes& axes, ReduceOptions options, Out out) {
  return pick_value({"nanmin", a, axes, options.keepdims, out}, Pick::nan_value, least);
}

NDArray nanmax(const NDArray& a, const Axes& axes, ReduceOptions options, Out out) {
  return pick_value({"nanmax", a, axes, options.keepdims, out}, Pick::nan_value, greatest);
}

NDArray nanargmin(const NDArray& a, const Axes& axes, ReduceOptions options, Out out) {
  return pick_index_skipping_nan({"nanargmin", a, axes, options.keepdims, out}, least);
}

NDArray nanargmax(const NDArray& a, const Axes& axes, ReduceOptions options, Out out) {
  return pick_index_skipping_nan({"nanargmax", a, axes, options.keepdims, out}, greatest);
}

NDArray var(const NDArray& a, const Axes& axes, VarianceOptions options, Out out) {
  return variance({"var", a, axes, options.keepdims, out}, options.ddof, /*root=*/false,
                  /*skips_nan=*/false);
}

NDArray stddev(const NDArray& a, const Axes& axes, VarianceOptions options, Out out) {
  return variance({"stddev", a, axes, options.keepdims, out}, options.ddof, /*root=*/true,
                  /*skips_nan=*/false);
}

NDArray nanvar(const NDArray& a, const Axes& axes, VarianceOptions options, Out out) {
  return variance({"nanvar", a, axes, options.keepdims, out}, options.ddof, /*root=*/false,
                  /*skips_nan=*/true);
}

NDArray nanstddev(const NDArray& a, const Axes& axes, VarianceOptions options, Out out) {
  return variance({"nanstddev", a, axes, options.keepdims, out}, options.ddof, /*root=*/true,
                  /*skips_nan=*/true);
}

NDArray logsumexp(const NDArray& a, const Axes& axes, ReduceOptions options, Out out) {
  const Kernel& exponentials = kernel_for(Total::exponentials, a.dtype());
  const Kernel& maximum = kernel_for(Pick::value, greatest, exponentials.input);
  const auto recipe = [&](const Block& block) {
    block.run(maximum, {}, Block::centers);
    return Results{block.run(exponentials).data, exponentials.lane};
  };
  return run({"logsumexp", a, axes, options.keepdims, out}, real_dtype(a.dtype()), exponentials,
             recipe);
}

NDArray All::operator()(const NDArray& a, const Axes& axes, ReduceOptions options) const {
  return run({.op = "all", .a = a, .axes = axes, .keepdims = options.keepdims, .as_truth = true},
             boolean, kernel_for(Pick::value, least, boolean));
}

NDArray All::operator()(const NDArray& a, ReduceOptions options) const {
  return (*this)(a, Axes(), options);
}

// clang-format off
NDArray NDArray::sum(const Axes& axes, ReduceOptions options) const { return nd::sum(*this, axes, options); }
NDArray NDArray::sum(ReduceOptions options) const { return nd::sum(*this, options); }
NDArray NDArray::prod(const Axes& axes, ReduceOptions options) const { return nd::prod(*this, axes, options); }
NDArray NDArray::prod(ReduceOptions options) const { return nd::prod(*this, options); }
NDArray NDArray::mean(const Axes& axes, ReduceOptions options) const { return nd::mean(*this, axes, options); }
NDArray NDArray::mean(ReduceOptions options) const { return nd::mean(*this, options); }
NDArray NDArray::min(const Axes& axes, ReduceOptions options) const { return nd::min(*this, axes, options); }
NDArray NDArray::min(ReduceOptions options) const { return nd::min(*this, options); }
NDArray NDArray::max(const Axes& axes, ReduceOptions options) const { return nd::max(*this, axes, options); }
NDArray NDArray::max(ReduceOptions options) const { return nd::max(*this, options); }
NDArray NDArray::argmin(const Axes& axes, ReduceOptions options) const { return nd::argmin(*this, axes, options); }
NDArray NDArray::argmin(ReduceOptions options) const { return nd::argmin(*this, options); }
NDArray NDArray::argmax(const Axes& axes, ReduceOptions options) const { return nd::argmax(*this, axes, options); }
NDArray NDArray::argmax(ReduceOptions options) const { return nd::argmax(*this, options); }
NDArray NDArray::var(const Axes& axes, VarianceOptions options) const { return nd::var(*this, axes, options); }
NDArray NDArray::var(VarianceOptions options) const { return nd::var(*this, options); }
NDArray NDArray::stddev(const Axes& axes, VarianceOptions options) const { return nd::stddev(*this, axes, options); }
NDArray NDArray::stddev(VarianceOptions options) const { return nd::stddev(*this, options); }
// clang-format on

}  // namespace nd
