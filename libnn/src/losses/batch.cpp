#include "losses/batch.h"

#include <nd/kernel/fail.h>
#include <nd/ops/reduce.h>
#include <nd/ops/shape.h>

#include "activations/rule.h"
#include "masks.h"
#include "precision.h"

namespace nd::nn::detail {
namespace {

/// The class axis: the one that the loss or a softmax names. If both do, they must agree.
int class_axis(const LossRule& loss, const NDArray& z, const Activation& activation) {
  const int own = normalize_axis(loss.name, loss.axis, z.shape());
  const int named = activation.rule().traits.axis;
  if (named == -1) return own;
  const int theirs = normalize_axis(activation.name(), named, z.shape());
  if (loss.axis != -1 && own != theirs) {
    fail<ShapeError>("{}: its classes are on axis {}, but {} runs along axis {}", loss.name, own,
                     activation.name(), theirs);
  }
  return theirs;
}

double as_double(std::int64_t count) { return static_cast<double>(count); }

}  // namespace

Batch::Batch(const LossRule& loss, const NDArray& z, const Activation& activation,
             const NDArray& given_mask)
    : loss(loss), z(z), dtype(working_dtype(z)) {
  const bool needs_rows = loss.parts == LossRule::Parts::rows || loss.takes_class_indices ||
                          activation.couples_outputs();
  examples = z.size();
  if (z.rank() > 1 || needs_rows) {
    axis = class_axis(loss, z, activation);
    outputs = z.dim(axis);
    examples = outputs > 0 ? z.size() / outputs : element_count(shape_with(1));
  }
  // Class indices travel as floats, and f32 counts exactly only so far.
  if (loss.takes_class_indices && outputs > (1 << 24)) dtype = f64;
  if (kernel::is_given(given_mask)) read_mask(given_mask, activation);
}

void Batch::read_mask(const NDArray& given, const Activation& activation) {
  mask = aligned_mask(loss.name, given, z.shape(), axis == no_axis ? 0 : axis);
  if (mask_is_per_output() &&
      (loss.parts != LossRule::Parts::terms || activation.couples_outputs())) {
    fail<ShapeError>(
        "{}: the mask {} is per output, but {} couples an example's outputs: give one "
        "value for each example",
        loss.name, given.shape(), activation.couples_outputs() ? activation.name() : loss.name);
  }
  mask_total_ = checked_total(loss.name, "mask", mask, dtype);
}

bool Batch::mask_is_per_output() const { return axis != no_axis && mask.dim(axis) > 1; }

double Batch::divisor(Reduction reduction) const {
  if (loss.parts == LossRule::Parts::whole_batch) return 1;
  const double per_example = loss.averages_outputs ? as_double(outputs) : 1;
  if (reduction == Reduction::sum) return per_example;
  if (reduction == Reduction::batch) {
    const int batch_axis = axis == 0 ? 1 : 0;
    return per_example * (batch_axis < z.rank() ? as_double(z.dim(batch_axis)) : 1);
  }
  if (!kernel::is_given(mask)) return per_example * as_double(examples);
  if (z.size() == 0) return 0;
  // Each value of a broadcast mask stands for several examples or entries.
  if (loss.averages_outputs) return mask_total_ * as_double(z.size() / mask.size());
  if (!mask_is_per_output()) return mask_total_ * as_double(examples / mask.size());
  const NDArray largest = max(mask, axis);
  return checked_total(loss.name, "mask", largest, dtype) * as_double(examples / largest.size());
}

Shape Batch::shape_with(std::int64_t extent) const {
  Shape shape = z.shape();
  shape[axis] = extent;
  return shape;
}

NDArray Batch::checked_labels(const NDArray& labels) const {
  if (loss.takes_class_indices) {
    NDArray indices = labels.rank() + 1 == z.rank() ? labels.expand_dims(axis) : labels;
    if (indices.shape() != shape_with(1)) {
      fail<ShapeError>(
          "{}: the labels are {} for an output of {}: they must be one class index for "
          "each example",
          loss.name, labels.shape(), z.shape());
    }
    const bool reduces = kernel::is_given(mask) && mask_is_per_output();
    check_class_indices(loss.name, indices, reduces ? max(mask, axis, {.keepdims = true}) : mask,
                        outputs, labels.dtype() == f64 ? f64 : dtype);
    return indices;
  }
  if (loss.is(RowFormula::mixture)) {
    const std::int64_t dimensions = labels.rank() == z.rank() ? labels.dim(axis) : 0;
    const std::int64_t components = outputs / (dimensions + 2);
    if (dimensions == 0 || labels.shape() != shape_with(dimensions) || components == 0 ||
        components * (dimensions + 2) != outputs ||
        (loss.parameter != 0 && loss.parameter != as_double(components))) {
      fail<ShapeError>(
          "{}: the labels are {} for an output of {}: with D labels, each example needs "
          "(D + 2) * {} outputs",
          loss.name, labels.shape(), z.shape(),
          loss.parameter != 0 ? std::to_string(static_cast<int>(loss.parameter)) : "M");
    }
  } else if (labels.shape() != z.shape()) {
    fail<ShapeError>(
        "{}: the labels are {} for an output of {}: the shapes must match{}", loss.name,
        labels.shape(), z.shape(),
        loss.is(TermFormula::cross_entropy) ? "; sparse_mcxent takes class indices" : "");
  }
  return labels;
}

NDArray Batch::output_weights() const {
  if (!kernel::is_given(loss.weights)) return {};
  if (loss.weights.size() != outputs) {
    fail<ShapeError>("{}: {} weights for an output of {}: there must be {}, one for each output",
                     loss.name, loss.weights.size(), z.shape(), outputs);
  }
  return axis == no_axis ? loss.weights.reshape({}) : along(loss.weights, axis, z);
}

}  // namespace nd::nn::detail
