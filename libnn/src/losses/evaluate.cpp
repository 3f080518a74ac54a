// Routes a loss and its activation to kernels.

#include "losses/evaluate.h"

#include <nd/kernel/arrays.h>
#include <nd/kernel/fail.h>
#include <nd/ops/arithmetic.h>
#include <nd/ops/compare.h>
#include <nd/ops/create.h>
#include <nd/ops/reduce.h>
#include <nd/ops/shape.h>

#include <cmath>

#include "activations/rule.h"
#include "losses/labels.h"

namespace nd::nn::detail {
namespace {

using kernel::is_given;
using kernel::row_input;
using kernel::row_output;
using kernel::RowExtent;
using Role = ActivationTraits::Role;

/// A term kernel with an element-wise activation around it, all within one tile.
struct ActivatedTerms {
  static constexpr int activations = loss_operand::scores + 1;  // the operand that is scratch space

  kernel::RunKernel terms;
  kernel::MapKernel forward;
  kernel::MapKernel backward;
  kernel::MapFunction zero_masked;

  static double run(const kernel::RowTile& tile, const void* parameters) {
    using namespace loss_operand;
    const auto& self = *static_cast<const ActivatedTerms*>(parameters);
    void* const forward_runs[] = {tile.data[activations], tile.data[predictions]};
    self.forward.function(forward_runs, tile.rows, self.forward.parameters);
    kernel::RowTile activated = tile;
    activated.data[predictions] = tile.data[activations];
    const double total = self.terms.function(activated, self.terms.parameters);
    if (!tile.data[gradient]) return total;
    void* const backward_runs[] = {tile.data[gradient], tile.data[predictions],
                                   tile.data[gradient]};
    self.backward.function(backward_runs, tile.rows, self.backward.parameters);
    void* const mask_runs[] = {tile.data[gradient], tile.data[mask]};
    if (tile.data[mask]) self.zero_masked(mask_runs, tile.rows, nullptr);
    return total;
  }
};

/// One call of a loss. Its methods return the weighted sum of the terms, and fill `outputs`.
class Evaluation {
 public:
  Evaluation(const Batch& batch, const NDArray& labels, double divisor, bool wants_gradient)
      : batch_(batch),
        loss_(batch.loss),
        labels_(batch.checked_labels(labels)),
        weights_(batch.output_weights()) {
    const double outcomes =
        loss_.is(TermFormula::binary_entropy) ? 2 : static_cast<double>(batch.outputs);
    constants_ = {.scale = divisor > 0 ? 1 / divisor : 0,
                  .parameter = loss_.parameter,
                  .label_keep = 1 - loss_.label_smoothing,
                  .label_add = loss_.label_smoothing / outcomes,
                  .wants_gradient = wants_gradient};
    if (loss_.is(RowFormula::mixture)) {
      const std::int64_t components = batch.outputs / (labels_.dim(batch.axis) + 2);
      constants_.parameter = static_cast<double>(components);
    }
  }

  [[nodiscard]] double run(const Activation& activation, LossOutputs outputs) const {
    const NDArray& z = batch_.z;
    const Role role = activation.rule().traits.role;
    if (loss_.is(TermFormula::cross_entropy) && role == Role::log_softmax) {
      fail("{}: it takes probabilities, not their logarithms; softmax is computed in log space",
           loss_.name);
    }
    if (loss_.is(TermFormula::cross_entropy) && role == Role::softmax) {
      if (!loss_.takes_class_indices) return rows(RowFormula::softmax_entropy, z, outputs);
      const bool is_plain = loss_.label_smoothing == 0 && !is_given(weights_);
      return rows(is_plain ? RowFormula::one_hot_entropy : RowFormula::sparse_softmax_entropy, z,
                  outputs);
    }
    if (loss_.is(TermFormula::binary_entropy) && role == Role::sigmoid) {
      return terms(TermFormula::logit_entropy, labels_, z, nullptr, outputs);
    }
    if (role == Role::identity) {
      check_probabilities();
      return of_predictions(z, outputs);
    }
    if (loss_.parts == LossRule::Parts::terms && !loss_.custom &&
        activation.forward_kernel(batch_.dtype).function) {
      return terms(loss_.term, dense_labels(), z, &activation, outputs);
    }
    // A softmax that names no axis follows the loss's.
    if (activation.rule().traits.axis != -1 || batch_.axis == z.rank() - 1)
      return in_stages(activation, outputs);
    if (role == Role::softmax) return in_stages(activations::softmax(batch_.axis), outputs);
    if (role == Role::log_softmax) return in_stages(activations::log_softmax(batch_.axis), outputs);
    return in_stages(activation, outputs);
  }

  void check_labels() const {
    const LabelRule rule =
        loss_.parts == LossRule::Parts::whole_batch ? probabilities : label_rule(loss_.term);
    if (rule.text == nullptr) return;
    if (const auto bad =
            first_outlier(loss_.name, labels_, batch_.mask, rule.allowed, batch_.dtype))
      fail("{}: a label is {}, but must be {}", loss_.name, bad->value, rule.text);
  }

 private:
  /// Logits without their activation would be clipped, or give NaN, and train nothing.
  void check_probabilities() const {
    const bool is_binary = loss_.is(TermFormula::binary_entropy);
    if (!is_binary && !loss_.is(TermFormula::cross_entropy) && !loss_.is(TermFormula::divergence))
      return;
    // The slack lets rounding and the steps of a gradient check pass.
    constexpr Allowed nearly_probabilities{-0.01, 1.01};
    const auto bad =
        first_outlier(loss_.name, batch_.z, batch_.mask, nearly_probabilities, batch_.dtype);
    // A NaN says that the model has diverged, and goes on into the score.
    if (!bad || std::isnan(bad->value)) return;
    fail(
        "{}: a prediction is {}, but must be a probability from 0 to 1; for logits, pass the {} "
        "activation",
        loss_.name, bad->value, is_binary ? "sigmoid" : "softmax");
  }

  /// For an activation that cannot run within the loss's own pass.
  [[nodiscard]] double in_stages(const Activation& activation, LossOutputs outputs) const {
    const NDArray z = batch_.z.as(batch_.dtype);
    const NDArray slopes = constants_.wants_gradient ? empty_like(z) : NDArray();
    const double total = of_predictions(activation.forward(z), {slopes, outputs.scores});
    if (!constants_.wants_gradient) return total;
    if (is_given(batch_.mask)) {
      where(batch_.mask != 0, activation.backward(z, slopes, slopes), 0, outputs.gradient);
    } else {
      activation.backward(z, slopes, outputs.gradient);
    }
    return total;
  }

  [[nodiscard]] double of_predictions(const NDArray& a, LossOutputs outputs) const {
    if (loss_.custom) return custom(a, outputs);
    if (loss_.parts == LossRule::Parts::whole_batch) return f_measure(a, outputs.gradient);
    if (loss_.parts == LossRule::Parts::rows) return rows(loss_.row, a, outputs);
    return terms(loss_.term, dense_labels(), a, nullptr, outputs);
  }

  [[nodiscard]] NDArray dense_labels() const {
    if (!loss_.takes_class_indices) return labels_;
    return labels_.as(f64) == along(arange(batch_.outputs), batch_.axis, batch_.z);
  }

  [[nodiscard]] double rows(RowFormula formula, const NDArray& a, LossOutputs outputs) const {
    const RowExtent label_extent = loss_.takes_class_indices        ? RowExtent::one
                                   : formula == RowFormula::mixture ? RowExtent::own
                                                                    : RowExtent::full;
    return kernel::rows(
        loss_.name, kernel_of(formula, batch_.dtype, constants_), a.shape(), batch_.axis,
        batch_.dtype,
        {row_input(a), row_input(labels_, label_extent), row_input(batch_.mask, RowExtent::one),
         row_input(weights_),
         constants_.wants_gradient ? row_output(outputs.gradient) : kernel::row_scratch(),
         row_output(outputs.scores, RowExtent::one)});
  }

  /// `activation`, if not null, has compiled kernels and is applied to `input` first.
  [[nodiscard]] double terms(TermFormula formula, const NDArray& labels, const NDArray& input,
                             const Activation* activation, LossOutputs outputs) const {
    const DType dtype = batch_.dtype;
    kernel::RunKernel pass = kernel_of(formula, dtype, constants_);
    ActivatedTerms activated{pass};
    if (activation) {
      activated = {pass, activation->forward_kernel(dtype), activation->backward_kernel(dtype),
                   zero_masked_kernel(dtype)};
      pass = {ActivatedTerms::run, &activated, pass.cost + 2 * activated.forward.cost};
    }
    const NDArray absent;
    const NDArray each =
        is_given(outputs.scores) ? kernel::allocate_like(input, input.shape(), dtype) : absent;
    const double total =
        kernel::total_of_runs(loss_.name, pass, input.shape(), dtype,
                              {row_input(input), row_input(labels), row_input(batch_.mask),
                               row_input(weights_), row_output(outputs.gradient), row_output(each),
                               activation ? kernel::row_scratch() : row_output(absent)});
    if (is_given(each))
      sum(each, batch_.axis == Batch::no_axis ? Axes(AxisList()) : Axes(batch_.axis), {},
          outputs.scores);
    return total;
  }

  [[nodiscard]] double custom(const NDArray& predictions, LossOutputs outputs) const {
    const bool by_rows = loss_.parts == LossRule::Parts::rows;
    const auto argument = [&](const NDArray& values) {
      const NDArray view = values.as(batch_.dtype).read_only();
      return by_rows ? move_axis(view, batch_.axis, -1) : view;
    };
    const NDArray y = argument(labels_);
    const NDArray a = argument(predictions);
    const auto call = [&](BinaryFunction function, const Shape& wanted) {
      NDArray values = function(y, a);
      if (values.shape() != wanted) {
        fail<ShapeError>("{}: a function returned {}, but must return {}", loss_.name,
                         values.shape(), wanted);
      }
      return values;
    };
    Shape term_shape = a.shape();
    if (by_rows) term_shape.erase(a.rank() - 1);
    NDArray values = call(loss_.custom->terms, term_shape);
    NDArray slopes = constants_.wants_gradient ? call(loss_.custom->slopes, a.shape()) : a;
    if (by_rows) {
      // A row's score is spread evenly over its outputs, which share one mask value.
      values = values.as(batch_.dtype).expand_dims(batch_.axis) / batch_.outputs;
      slopes = move_axis(slopes, -1, batch_.axis);
    }
    return terms(TermFormula::given, values, slopes, nullptr, outputs);
  }

  // With F = (1 + b^2) TP / (b^2 sum(y) + sum(p)), since TP + FN is sum(y) and TP + FP is sum(p).
  [[nodiscard]] double f_measure(const NDArray& a, NDArray gradient) const {
    if (batch_.outputs != 1 && batch_.outputs != 2) {
      fail<ShapeError>("{}: the output is {}, but each example must have 1 or 2 values", loss_.name,
                       a.shape());
    }
    const auto positive = [&](const NDArray& values) {
      return batch_.outputs == 2 ? values.slice(batch_.axis, range(1, 2)) : values;
    };
    const NDArray weight = is_given(batch_.mask) ? batch_.mask.astype(f64) : scalar(1.0);
    const NDArray y = where(weight != 0, weight * positive(labels_), 0);
    const NDArray p = where(weight != 0, positive(a).as(f64), 0);
    const double beta2 = loss_.parameter * loss_.parameter;
    const double hits = sum(y * p).item<double>();
    const double total = beta2 * sum(y).item<double>() + sum(weight * p).item<double>();
    if (is_given(gradient)) {
      gradient.assign(0);
      if (total != 0)
        positive(gradient).assign((weight * (hits / total) - y) * ((1 + beta2) / total));
    }
    return total != 0 ? 1 - (1 + beta2) * hits / total : 0;
  }

  const Batch& batch_;
  const LossRule& loss_;
  const NDArray labels_;
  const NDArray weights_;
  LossConstants constants_;
};

}  // namespace

double evaluate(const Batch& batch, const NDArray& labels, const Activation& activation,
                double divisor, LossOutputs outputs) {
  const Evaluation evaluation(batch, labels, divisor, is_given(outputs.gradient));
  // Term kernels answer an impossible label with NaN, so most calls need no pass over the labels.
  if (outputs.is_callers || batch.loss.parts != LossRule::Parts::terms) evaluation.check_labels();
  const double total = evaluation.run(activation, outputs);
  if (std::isnan(total)) evaluation.check_labels();
  return divisor > 0 ? total / divisor : 0;
}

}  // namespace nd::nn::detail
