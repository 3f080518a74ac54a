#include <nd/kernel/arrays.h>
#include <nd/kernel/dtypes.h>
#include <nd/kernel/fail.h>
#include <nd/nn/conv.h>

#include <algorithm>

#include "conv/passes.h"

namespace nd::nn {
namespace {

using conv::as_images;

/// A convolution whose arguments have been checked.
struct Plan {
  conv::Problem problem;
  const conv::Passes* passes;
  Shape output;
  DType result;
  DType work;  ///< Sums in i64 wrap to the same low bits as those of any narrower integer.
};

/// True if Winograd's transforms cost less than the products that they save.
bool repays_winograd(const Shape& output, const NDArray& weight) {
  constexpr std::int64_t fewest_channels = 16, fewest_pixels = 512, shortest_side = 4;
  return std::min(weight.dim(0), weight.dim(1)) >= fewest_channels &&
         std::min(output[2], output[3]) >= shortest_side &&
         element_count(output) / output[1] >= fewest_pixels;
}

ConvAlgorithm choose(std::string_view op, const conv::Problem& problem, const Shape& output,
                     const NDArray& weight, DType result) {
  const ConvAlgorithm asked = problem.algorithm;
  const auto is_plain_3 = [](const conv::Slide& slide) {
    return slide.kernel == 3 && slide.stride == 1 && slide.dilation == 1;
  };
  const bool suits_winograd = problem.groups == 1 && is_plain_3(problem.geometry.height) &&
                              is_plain_3(problem.geometry.width);
  if (asked == ConvAlgorithm::automatic) {
    if (!is_floating(result)) return ConvAlgorithm::im2col;
    return suits_winograd && repays_winograd(output, weight) ? ConvAlgorithm::winograd
                                                             : ConvAlgorithm::direct;
  }
  if (asked == ConvAlgorithm::winograd && !suits_winograd) {
    fail("{}: the winograd algorithm needs a 3x3 kernel, with stride, dilation and groups of 1",
         op);
  }
  if (asked == ConvAlgorithm::onednn && !has_onednn_convolution()) {
    fail<BackendError>("{}: the onednn algorithm needs a build with oneDNN installed", op);
  }
  if (asked == ConvAlgorithm::onednn && result == f64) {
    fail<DTypeError>("{}: the onednn algorithm does not take f64; use direct or im2col", op);
  }
  if (asked != ConvAlgorithm::im2col && !is_floating(result)) {
    fail<DTypeError>("{}: only the im2col algorithm takes {}", op, result);
  }
  return asked;
}

/// `third` is the bias or the output's gradient, which take part in the promotion.
template <int N>
Plan plan_for(std::string_view op, const NDArray& x, const NDArray& weight, const NDArray& third,
              const ConvOptions<N>& options) {
  conv::check_rank(op, "input", x, N);
  conv::check_rank(op, "weight", weight, N);
  const std::int64_t groups = options.groups;
  if (groups < 1) fail("{}: groups must be at least 1, not {}", op, groups);
  if (x.dim(1) % groups != 0 || x.dim(1) / groups != weight.dim(1) || weight.dim(0) % groups != 0) {
    fail<ShapeError>(
        "{}: cannot convolve input {} with weight {} in {} group(s): the weight must be "
        "[outputs, channels / groups, ...], and groups must divide channels and outputs",
        op, x.shape(), weight.shape(), groups);
  }
  PerAxis<N> kernel = weight.dim(2);
  kernel.values.back() = weight.dim(-1);
  const conv::Geometry geometry =
      conv::geometry_of(op, x.shape(), kernel, options.stride, options.padding, options.dilation);

  DType result = promote(x.dtype(), weight.dtype());
  if (third.defined()) result = promote(result, third.dtype());
  if (result == boolean) fail<DTypeError>("{}: cannot convolve bool with bool; cast one first", op);
  const Shape output = conv::output_shape(x.shape(), weight.dim(0), geometry);
  const ConvAlgorithm algorithm =
      choose(op, {geometry, groups, options.algorithm}, output, weight, result);
  const DType floating = kernel::compute_dtype(result);
  return {{geometry, groups, algorithm},
          algorithm == ConvAlgorithm::onednn ? conv::onednn_passes() : &conv::tiled_passes(),
          output,
          result,
          is_floating(result) ? floating : i64};
}

template <int N>
NDArray forward(std::string_view op, const NDArray& x, const NDArray& weight, const NDArray& bias,
                const ConvOptions<N>& options) {
  const Plan plan = plan_for(op, x, weight, bias, options);
  if (bias.defined() && bias.shape() != Shape{weight.dim(0)}) {
    fail<ShapeError>("{}: the bias has shape {}, but weight {} needs [{}]", op, bias.shape(),
                     weight.shape(), weight.dim(0));
  }
  NDArray y = conv::allocate_images(x, plan.output, plan.work);
  if (y.size() > 0 && x.size() > 0) {
    plan.passes->forward(plan.problem, as_images(x).as(plan.work), as_images(weight).as(plan.work),
                         bias.defined() ? bias.as(plan.work).contiguous() : bias, as_images(y));
  } else if (bias.defined()) {
    y.swap_axes(1, -1).assign(bias);
  } else {
    y.assign(0);
  }
  return y.as(plan.result);
}

template <int N>
ConvGradients backward(std::string_view op, const NDArray& x, const NDArray& weight,
                       const NDArray& output_gradient, const ConvOptions<N>& options,
                       ConvWanted wanted) {
  const Plan plan = plan_for(op, x, weight, output_gradient, options);
  conv::check_output_gradient(op, output_gradient, plan.output);
  const NDArray dy = as_images(output_gradient).as(plan.work);
  const bool is_empty = x.size() == 0 || dy.size() == 0;
  ConvGradients gradients;
  if (wanted.input) {
    NDArray dx = conv::allocate_images(x, x.shape(), plan.work);
    if (is_empty) {
      dx.assign(0);
    } else {
      plan.passes->input_gradient(plan.problem, dy, as_images(weight).as(plan.work), as_images(dx));
    }
    gradients.input = dx.as(plan.result);
  }
  if (wanted.weight) {
    NDArray d_weight = kernel::allocate_like(weight, weight.shape(), plan.work);
    if (is_empty) {
      d_weight.assign(0);
    } else {
      plan.passes->weight_gradient(plan.problem, as_images(x).as(plan.work), dy,
                                   as_images(d_weight));
    }
    gradients.weight = d_weight.as(plan.result);
  }
  if (wanted.bias) gradients.bias = dy.sum({0, 2, 3}).as(plan.result);
  return gradients;
}

}  // namespace

bool has_onednn_convolution() { return conv::onednn_passes() != nullptr; }

NDArray conv2d(const NDArray& input, const NDArray& weight, const NDArray& bias,
               const Conv2dOptions& options) {
  return forward("conv2d", input, weight, bias, options);
}

ConvGradients conv2d_backward(const NDArray& input, const NDArray& weight,
                              const NDArray& output_gradient, const Conv2dOptions& options,
                              ConvWanted wanted) {
  return backward("conv2d_backward", input, weight, output_gradient, options, wanted);
}

NDArray conv1d(const NDArray& input, const NDArray& weight, const NDArray& bias,
               const Conv1dOptions& options) {
  return forward("conv1d", input, weight, bias, options);
}

ConvGradients conv1d_backward(const NDArray& input, const NDArray& weight,
                              const NDArray& output_gradient, const Conv1dOptions& options,
                              ConvWanted wanted) {
  return backward("conv1d_backward", input, weight, output_gradient, options, wanted);
}

}  // namespace nd::nn
