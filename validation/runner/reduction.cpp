// Turns the row of a reduction into a general one.

#include <cmath>
#include <stdexcept>

#include "validation/table.h"

namespace nd::validation {
namespace {

/// The axes to reduce, as the op is given them and as a flag for each axis.
struct Selection {
  Axes axes;
  std::vector<bool> is_reduced;
};

Selection select_axes(Trial& trial, int rank, bool one_axis) {
  if (rank == 0 || trial.integer(0, 4) == 0) return {{}, std::vector<bool>(rank, true)};
  AxisList list;
  std::vector<bool> is_reduced(rank, false);
  for (auto turns = one_axis ? 1 : trial.integer(1, rank); turns > 0; --turns) {
    const int axis = trial.axis(rank);
    if (!is_reduced[axis]) list.push_back(trial.coin() ? axis : axis - rank);
    is_reduced[axis] = true;
  }
  trial.note("axes", to_string(list));
  return {list, is_reduced};
}

/// Huge finite floats are left out: whether their sum overflows depends on the order of its terms.
NDArray make_input(const ReductionCase& row, Trial& trial, const Shape& shape) {
  Domain domain = row.domain;
  if (!row.special || !trial.wants_special()) return trial.input(shape, domain);
  domain.special |= !is_floating(trial.dtype());
  Tensor values = trial.draw(shape, domain);
  for (auto turns = trial.integer(1, 3); turns > 0 && values.size() > 0; --turns) {
    const Real special = trial.coin() ? NAN : trial.coin() ? INFINITY : -INFINITY;
    values[trial.integer(0, values.size() - 1)] = special;
  }
  return trial.input_of(values);
}

void check(const ReductionCase& row, Trial& trial) {
  const Shape shape = trial.shape();
  const Selection selection = select_axes(trial, shape.rank(), row.one_axis);
  const bool keepdims = trial.coin();
  Shape kept = shape;
  Shape dropped;
  std::int64_t count = 1;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (selection.is_reduced[axis]) {
      count *= std::exchange(kept[axis], 1);
    } else {
      dropped.push_back(shape[axis]);
    }
  }
  if (count < row.least_count) return;

  const NDArray x = make_input(row, trial, shape);
  const Tensor values = read(x);
  Tensor wanted(kept);
  std::vector<std::vector<Real>> lanes(wanted.size());
  const Real* next = values.values.data();
  for_each_position(shape,
                    [&](const Position& at) { lanes[wanted.offset_of(at)].push_back(*next++); });

  const DType result = row.result(trial.dtype());
  const bool in_integers = row.integer_reference && !is_floating(x.dtype()) && !is_floating(result);
  if (!keepdims) wanted.shape = dropped;
  Tensor scales(wanted.shape);
  for (std::int64_t i = 0; i < wanted.size(); ++i) {
    wanted[i] =
        in_integers ? wrap_to(row.integer_reference(lanes[i]), result) : row.reference(lanes[i]);
    const Real scale = row.scale != nullptr ? row.scale(lanes[i]) : 0;
    scales[i] = std::isfinite(scale) ? scale : 0;
  }
  const bool uses_out =
      row.op.takes_out && !trial.is_large() && (trial.layout() == Layout::overlap || trial.coin());
  const NDArray out = uses_out ? trial.output_over(x, wanted.shape, result) : NDArray();
  const NDArray got = trial.call([&] {
    return row.op.call(x, selection.axes, {.keepdims = keepdims}, uses_out ? Out(out) : Out());
  });
  trial.expect_dtype(got, result);
  trial.expect(uses_out ? out : got, wanted, {.ulp = row.max_ulp, .scales = &scales});
}

}  // namespace

Real sum_of_magnitudes(Lane lane) {
  Real sum = 0;
  for (const Real value : lane) sum += std::abs(value);
  return sum;
}

Real mean_of_magnitudes(Lane lane) { return sum_of_magnitudes(lane) / lane.size(); }

void Table::add(const ReductionCase& row) {
  if (row.reference == nullptr) {
    throw std::invalid_argument("row " + row.name + " has no reference");
  }
  add(Case{.name = row.name,
           .dtypes = row.dtypes,
           .run = [row](Trial& trial) { check(row, trial); },
           .effort = 2});
}

}  // namespace nd::validation
