#include <nd/ops/arithmetic.h>
#include <nd/ops/create.h>
#include <nd/ops/index.h>
#include <nd/ops/limits.h>
#include <nd/ops/math.h>
#include <nd/ops/reduce.h>
#include <nd/ops/shape.h>

#include <algorithm>
#include <cmath>

#include "autograd/graph.h"
#include "layers/norm_kernels.h"
#include "layers/support.h"

namespace nd::nn {
namespace {

void check_epsilon(std::string_view op, double epsilon) {
  if (!(epsilon >= 0) || std::isinf(epsilon)) {
    fail("{}: epsilon must be finite and at least 0, not {}", op, epsilon);
  }
}

AxisList all_axes_but(int axis, int rank) {
  AxisList axes;
  for (int other = 0; other < rank; ++other) {
    if (other != axis) axes.push_back(other);
  }
  return axes;
}

/// The backward pass of batch normalisation. The vectors are shaped to broadcast along the input.
struct BatchNormRule {
  Saved x;
  NDArray mean;
  NDArray inverse_deviation;
  NDArray scale;  ///< The weight times `inverse_deviation`.
  AxisList others;
  bool uses_batch_statistics;

  void operator()(Backward& b) const {
    const NDArray& dy = b.gradient();
    const NDArray room = empty_like(*x);
    detail::recentre(*x, mean, dy, 0, room);
    const NDArray d_weight = room.sum(others, {.keepdims = true}) * inverse_deviation;
    const NDArray d_bias = dy.sum(others, {.keepdims = true});
    b.add(1, d_weight.ravel());
    b.add(2, d_bias.ravel());
    if (!b.wants(0)) return;
    if (!uses_batch_statistics) return b.add(0, nd::multiply(dy, scale, room));
    const std::int64_t count = dy.size() / mean.size();
    detail::batch_norm_backward(*x, dy, mean, d_bias / count, d_weight * inverse_deviation / count,
                                scale, room);
    b.add(0, room);
  }
};

}  // namespace

Variable layer_norm(const Variable& x, const Variable& weight, const Variable& bias,
                    double epsilon) {
  check_epsilon("layer_norm", epsilon);
  if (x.rank() == 0) fail<ShapeError>("layer_norm: the input has rank 0, so it has no last axis");
  for (const Variable* vector : {&weight, &bias}) {
    if (vector->defined() && vector->shape() != Shape{x.dim(-1)}) {
      fail<ShapeError>("layer_norm: input {} needs a weight and a bias of shape [{}], not {}",
                       x.shape(), x.dim(-1), vector->shape());
    }
  }
  if (x.dtype() != f32 && x.dtype() != f64) {
    const Variable y = layer_norm(x.astype(f32), weight, bias, epsilon);
    return is_floating(x.dtype()) ? y.astype(x.dtype()) : y;
  }
  NDArray y = empty_like(x.value());
  detail::layer_norm_forward(x.value(), weight.value(), bias.value(), epsilon, y);
  return record("layer_norm", std::move(y), {x, weight, bias},
                [x = Saved(x.value()), weight = Saved(weight.value()), epsilon](Backward& b) {
                  const NDArray dx = empty_like(*x), products = empty_like(*x);
                  detail::layer_norm_backward(*x, *weight, b.gradient(), epsilon, dx, products);
                  const AxisList examples = all_axes_but(dx.rank() - 1, dx.rank());
                  b.add(0, dx);
                  detail::add_sum(b, 1, products, examples);
                  detail::add_sum(b, 2, b.gradient(), examples);
                });
}

LayerNorm::LayerNorm(const Shape& features, const LayerNormOptions& options)
    : features_(features), epsilon_(options.epsilon) {
  check_epsilon("LayerNorm", epsilon_);
  detail::check_size("LayerNorm", "the number of axes", features.rank());
  for (const std::int64_t extent : features) detail::check_size("LayerNorm", "an extent", extent);
  if (!options.affine) return;
  weight_ = add_parameter("weight", ones(features));
  bias_ = add_parameter("bias", zeros(features));
}

Variable LayerNorm::forward(const Variable& x) {
  const int leading = x.rank() - features_.rank();
  if (leading < 0 || !std::equal(features_.begin(), features_.end(), x.shape().begin() + leading)) {
    fail<ShapeError>("LayerNorm: input {} must end in the extents {}", x.shape(), features_);
  }
  const Variable cast = weight_.defined() ? x.as(weight_.dtype()) : x;
  if (features_.rank() == 1) return layer_norm(cast, weight_, bias_, epsilon_);
  const auto flat = [](const Variable& v) { return v.defined() ? v.ravel() : v; };
  return layer_norm(cast.reshape({-1, element_count(features_)}), flat(weight_), flat(bias_),
                    epsilon_)
      .reshape(x.shape());
}

Variable LayerNorm::forward_masked(const Variable& x, const NDArray& mask) {
  return forward(zero_masked(x, mask));
}

std::string LayerNorm::describe() const { return fmt::format("LayerNorm({})", features_); }

BatchNorm::BatchNorm(Int features, const BatchNormOptions& options) : options_(options) {
  detail::check_size("BatchNorm", "features", features);
  check_epsilon("BatchNorm", options.epsilon);
  if (!(options.momentum >= 0 && options.momentum <= 1)) {
    fail("BatchNorm: the momentum must be from 0 to 1, not {}", options.momentum);
  }
  if (options.affine) {
    weight_ = add_parameter("weight", ones({features}));
    bias_ = add_parameter("bias", zeros({features}));
  }
  running_mean_ = add_buffer("running_mean", zeros({features}));
  running_var_ = add_buffer("running_var", ones({features}));
  batches_ = add_buffer("num_batches_tracked", zeros({}, i64));
}

Variable BatchNorm::forward(const Variable& x) { return forward_masked(x, {}); }

Variable BatchNorm::forward_masked(const Variable& x, const NDArray& mask) {
  const int axis = normalize_axis("BatchNorm", options_.axis, x.shape());
  const std::int64_t features = running_mean_.size();
  if (x.dim(axis) != features) {
    fail<ShapeError>("BatchNorm: input {} must have {} features on axis {}", x.shape(), features,
                     options_.axis);
  }
  const Variable cast = x.as(running_mean_.dtype());
  if (!mask.defined()) return normalize(cast, axis);

  // The real positions are packed into a matrix, normalised, and put back among zeros.
  AxisList features_last = all_axes_but(axis, x.rank()), restored = all_axes_but(-1, x.rank() - 1);
  features_last.push_back(axis);
  restored.insert(axis, x.rank() - 1);
  const Variable moved = zero_masked(cast, mask, axis).permute(features_last);
  const NDArray places = flatnonzero(mask);
  const Variable packed = normalize(take(moved.reshape({-1, features}), places, 0), 1);
  return index_add(zeros({mask.size(), features}, cast.dtype()), places, packed, 0)
      .reshape(moved.shape())
      .permute(restored);
}

Variable BatchNorm::normalize(const Variable& x, int axis) {
  const NDArray& values = x.value();
  const AxisList others = all_axes_but(axis, x.rank());
  NDArray mean = running_mean_.value(), variance = running_var_.value(), inverse;
  if (is_training()) {
    const std::int64_t count = x.size() / x.dim(axis);
    if (count < 2) {
      fail(
          "BatchNorm: training needs at least 2 values of each feature, not {}; for single "
          "examples call eval() or predict()",
          count);
    }
    const NDArray batch_mean = values.mean(others),
                  batch_variance = values.var(others, {.ddof = 0});
    const double unbias = static_cast<double>(count) / static_cast<double>(count - 1);
    NDArray unbiased = batch_variance * unbias;
    if (std::isfinite(unbiased.sum().item<double>())) {
      inverse = nd::rsqrt(batch_variance + options_.epsilon);
    } else {
      // A deviation is in range whenever the values are. An infinite running variance would stay
      // so.
      inverse = 1 / nd::hypot(nd::stddev(values, others, {.ddof = 0}), std::sqrt(options_.epsilon));
      unbiased = nd::minimum(unbiased, limits(unbiased.dtype()).highest);
    }
    mean += (batch_mean - mean) * options_.momentum;
    variance += (unbiased - variance) * options_.momentum;
    NDArray(batches_.value()).addi(1);
    mean = batch_mean;
  } else {
    inverse = nd::rsqrt(variance + options_.epsilon);
  }
  const auto spread = [&](const NDArray& vector) { return along(vector, axis, values); };
  const NDArray centre = spread(mean.dup());
  const NDArray inverse_deviation = spread(inverse);
  const NDArray scale =
      options_.affine ? inverse_deviation * spread(weight_.value()) : inverse_deviation;
  NDArray y = empty_like(values);
  detail::recentre(values, centre, scale,
                   options_.affine ? spread(bias_.value()) : detail::number(0, y.dtype()), y);
  return record(
      "BatchNorm", std::move(y), {x, weight_, bias_},
      BatchNormRule{Saved(values), centre, inverse_deviation, scale, others, is_training()});
}

std::string BatchNorm::describe() const {
  return fmt::format("BatchNorm({})", running_mean_.size());
}

}  // namespace nd::nn
