#include <nd/kernel/fail.h>
#include <nd/ops/arithmetic.h>
#include <nd/ops/compare.h>
#include <nd/ops/reduce.h>

#include "parts.h"

namespace nd::updaters {
namespace {

void rescale(const NormConstraint& constraint, NDArray weights) {
  const NDArray norms =
      norm2(weights.as(compute_dtype(weights.dtype())), constraint.axes, {.keepdims = true});
  const NDArray wanted = clip(norms, constraint.min, constraint.max);
  const NDArray factors = wanted / norms * constraint.rate + (1 - constraint.rate);
  weights *= where((norms > 0) & (wanted != norms), factors, 1);
}

}  // namespace

void check_constraint(std::string_view op, const NormConstraint& constraint) {
  if (!(constraint.min >= 0 && constraint.min <= constraint.max && constraint.min < unbounded &&
        constraint.rate > 0 && constraint.rate <= 1)) {
    fail("{}: a norm constraint needs 0 <= min <= max and 0 < rate <= 1, not {}, {} and {}", op,
         constraint.min, constraint.max, constraint.rate);
  }
}

void check_constraint(std::string_view op, const NormConstraint& constraint, const Item& item) {
  const bool spans_rows = (constraint.axes.mask(op, item.value->shape()) & 1U) != 0;
  if (item.rows != nullptr && spans_rows) {
    fail<ShapeError>("{}: a row-sparse step leaves rows alone, so its norms cannot span axis 0",
                     op);
  }
}

void constrain(const NormConstraint& constraint, const Item& item) {
  if (item.is_idle()) return;
  if (item.rows == nullptr) return rescale(constraint, *item.value);
  for (const std::int64_t row : *item.rows) rescale(constraint, (*item.value)(range(row, row + 1)));
}

}  // namespace nd::updaters
