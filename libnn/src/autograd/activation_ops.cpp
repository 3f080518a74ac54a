#include <nd/kernel/arrays.h>
#include <nd/kernel/dtypes.h>
#include <nd/kernel/fail.h>
#include <nd/kernel/gemm.h>
#include <nd/kernel/map.h>
#include <nd/nn/functions.h>
#include <nd/ops/arithmetic.h>
#include <nd/ops/compare.h>

#include "activations/rule.h"
#include "autograd/graph.h"

// Activations, and the two ops that have one fused in: dense layers and losses.

namespace nd::nn {
namespace {

using detail::is_exclusive;
using detail::save_if;

bool is_identity(const Activation& activation) {
  return activation.name() == std::string_view("identity");
}

/// The gradient of `z`, in the memory of `gradient` if that is free. `saved` is the output if the
/// activation can work from that, and otherwise `z`.
NDArray through(const Activation& activation, const Saved& saved, const NDArray& gradient) {
  const Out out = is_exclusive(gradient) ? Out(gradient) : Out();
  return activation.has_backward_from_output()
             ? activation.backward_from_output(*saved, gradient, out)
             : activation.backward(*saved, gradient, out);
}

void check_dense(const Variable& x, const Variable& weight, const Variable& bias) {
  if (weight.rank() != 2 || x.rank() == 0 || x.shape().back() != weight.shape()[1]) {
    fail<ShapeError>(
        "dense: input {} does not fit weight {}, which must be [outputs, inputs] for "
        "an input [..., inputs]",
        x.shape(), weight.shape());
  }
  if (bias.defined() && (bias.rank() != 1 || bias.size() != weight.shape()[0])) {
    fail<ShapeError>("dense: the bias has shape {}, but weight {} needs [{}]", bias.shape(),
                     weight.shape(), weight.dim(0));
  }
  if (weight.dtype() != f32 && weight.dtype() != f64) {
    fail<DTypeError>("dense: the weight must be f32 or f64, not {}", weight.dtype());
  }
}

/// `dense` on a matrix. `kernel` is the activation's, or has no function for the identity.
Variable fused_dense(const Variable& x, const Variable& weight, const Variable& bias,
                     const Activation& activation, const kernel::MapKernel& kernel) {
  const DType dtype = weight.dtype();
  const bool activates = kernel.function != nullptr;
  const bool keeps_z =
      activates && !activation.has_backward_from_output() && is_recorded({x, weight, bias});
  NDArray y({x.shape()[0], weight.shape()[0]}, dtype);
  const NDArray own_z = keeps_z ? NDArray(y.shape(), dtype) : NDArray();
  const NDArray& z = keeps_z ? own_z : y;
  if (activates) {
    kernel::dense(x.value(), weight.value().t(), bias.value(), z,
                  [&](std::int64_t offset, std::int64_t count) {
                    void* const runs[] = {kernel::advance(y.raw_data(), dtype, offset),
                                          kernel::advance(z.raw_data(), dtype, offset)};
                    kernel.function(runs, count, kernel.parameters);
                  });
  } else {
    kernel::dense(x.value(), weight.value().t(), bias.value(), y);
  }
  if (!is_recorded({x, weight, bias})) return y;
  auto rule = [x = save_if(weight.requires_grad(), x.value()),
               weight = save_if(x.requires_grad(), weight.value()), z = save_if(activates, z),
               activation, activates](Backward& b) {
    const NDArray dz = activates ? through(activation, z, b.gradient()) : b.gradient();
    if (b.wants(0)) detail::add_product(b, 0, dz, *weight);
    if (b.wants(1)) detail::add_product(b, 1, dz.t(), *x);
    detail::add_sum(b, 2, dz, 0);
  };
  return record("dense", std::move(y), {x, weight, bias}, std::move(rule));
}

}  // namespace

Variable dense(const Variable& x, const Variable& weight, const Variable& bias,
               const Activation& activation) {
  check_dense(x, weight, bias);
  const DType dtype = weight.dtype();
  if (x.dtype() != dtype) return dense(x.astype(dtype), weight, bias, activation);
  if (bias.defined() && bias.dtype() != dtype) {
    return dense(x, weight, bias.astype(dtype), activation);
  }
  kernel::MapKernel kernel{};
  if (!is_identity(activation)) {
    kernel = activation.forward_kernel(dtype);
    if (kernel.function == nullptr) return activate(dense(x, weight, bias), activation);
  }
  if (x.rank() == 2) return fused_dense(x, weight, bias, activation, kernel);
  Shape shape = x.shape();
  shape.erase(x.rank() - 1);
  const Variable rows = x.reshape({element_count(shape), weight.dim(1)});
  shape.push_back(weight.dim(0));
  return fused_dense(rows, weight, bias, activation, kernel).reshape(shape);
}

Variable activate(Variable z, const Activation& activation) {
  if (is_identity(activation) && is_floating(z.dtype())) return z;
  const bool keeps_z = !activation.has_backward_from_output() && is_recorded({z});
  const bool is_in_place = !keeps_z && is_floating(z.dtype()) && is_exclusive(z.value()) &&
                           detail::parameter_node(z) == nullptr;
  NDArray y = activation.forward(z.value(), is_in_place ? Out(z.value()) : Out());
  Saved saved(keeps_z ? z.value() : y);
  return record(activation.name(), std::move(y), {z},
                [activation, saved = std::move(saved)](Backward& b) {
                  b.add(0, through(activation, saved, b.gradient()));
                });
}

Variable relu(Variable z) {
  static const Activation function = activations::relu();
  return activate(std::move(z), function);
}

Variable sigmoid(Variable z) {
  static const Activation function = activations::sigmoid();
  return activate(std::move(z), function);
}

Variable gelu(Variable z) {
  static const Activation function = activations::gelu();
  return activate(std::move(z), function);
}

Variable softmax(Variable z, Int axis) {
  return activate(std::move(z), activations::softmax(axis));
}

Variable log_softmax(Variable z, Int axis) {
  return activate(std::move(z), activations::log_softmax(axis));
}

Variable masked_softmax(const Variable& z, const NDArray& mask, Int axis) {
  return record("masked_softmax", masked_softmax(z.value(), mask, axis), {z},
                [z = Saved(z.value()), mask = Saved(mask), axis](Backward& b) {
                  b.add(0, masked_softmax_backward(*z, *mask, b.gradient(), axis));
                });
}

Variable prelu(const Variable& z, const Variable& alpha) {
  return record("prelu", activations::prelu(alpha.value()).forward(z.value()), {z, alpha},
                [z = Saved(z.value()), alpha = Saved(alpha.value())](Backward& b) {
                  if (b.wants(0)) b.add(0, activations::prelu(*alpha).backward(*z, b.gradient()));
                  if (b.wants(1)) b.add(1, prelu_alpha_gradient(*z, *alpha, b.gradient()));
                });
}

Variable score(const Loss& loss, const NDArray& labels, const Variable& z,
               const Activation& activation, const NDArray& mask) {
  // Half precision could not hold the sum of a batch's losses.
  const DType dtype = kernel::compute_dtype(z.dtype());
  if (!is_recorded({z}))
    return detail::number(loss.score(labels, z.value(), activation, mask), dtype);
  auto [value, gradient] = loss.score_and_gradient(labels, z.value(), activation, mask);
  return record("score", detail::number(value, dtype), {z},
                [gradient = std::move(gradient)](Backward& b) {
                  const auto factor = b.gradient().item<double>();
                  b.add(0, factor == 1 ? gradient : gradient * factor);
                });
}

Variable score_array(const Loss& loss, const NDArray& labels, const Variable& z,
                     const Activation& activation, const NDArray& mask) {
  NDArray scores = loss.score_array(labels, z.value(), activation, mask);
  if (!is_recorded({z})) return scores;
  // Each example's score depends on its own row alone, so one gradient serves them all.
  NDArray slopes =
      loss.with_reduction(Reduction::sum).gradient(labels, z.value(), activation, mask);
  const bool has_class_axis = scores.rank() < z.rank();
  int axis = activation.rule().traits.axis;  // a softmax may name the class axis for the loss
  if (axis == -1) axis = static_cast<int>(setting(loss.settings(), "axis"));
  return record("score_array", std::move(scores), {z},
                [slopes = std::move(slopes), has_class_axis, axis](Backward& b) {
                  b.add(0,
                        slopes * (has_class_axis ? b.gradient().expand_dims(axis) : b.gradient()));
                });
}

}  // namespace nd::nn
