// The course of a step: every check, then the norms, the pass and the constraints.

#include <nd/kernel/arrays.h>
#include <nd/kernel/fail.h>

#include "parts.h"
#include "pass.h"

namespace nd::updaters {
namespace {

std::int64_t order_hash(const Item& item) {
  if (!item.keeps_memory_order || item.value->is_contiguous()) return 0;
  std::uint64_t hash = 1;
  for (const std::int64_t stride : item.value->strides()) hash = hash * 1000003 + stride;
  return static_cast<std::int64_t>(hash);
}

// True if `a` is a row-major array with its axes in another order.
bool is_permuted(const NDArray& a) {
  if (a.is_contiguous() || a.size() == 0) return false;
  const Strides& strides = a.strides();
  for (int axis = 0; axis < a.rank(); ++axis) {
    std::int64_t inner = 1;
    for (int other = 0; other < a.rank(); ++other) {
      if (std::pair(strides[other], other) < std::pair(strides[axis], axis))
        inner *= a.shape()[other];
    }
    if (a.shape()[axis] > 1 && strides[axis] != inner) return false;
  }
  return true;
}

}  // namespace

void Updater::Parts::assign_profiles(bool subtracts) {
  for (Profile& each : profiles) {
    each.refresh(&each == profiles.data() ? nullptr : profiles.data(), iteration, epoch);
  }
  const std::vector<std::size_t>& groups = membership.of(name(), items);
  for (std::size_t k = 0; k < items.size(); ++k) {
    Item& item = items[k];
    item.profile = &profiles[groups[k]];
    item.before = item.profile->before;
    item.after = item.profile->after;
    item.after.subtracts = subtracts;
    item.keeps_memory_order = item.segment != nullptr && !item.profile->rule().needs_whole_arrays;
  }
}

void Updater::Parts::check_item(std::size_t position) const {
  const Item& item = items[position];
  const NDArray& model = item.model();
  const Rule& rule = item.profile->rule();
  const std::string& op = rule.name;
  if (item.segment == nullptr) {
    if (!is_floating(model.dtype()) || !is_floating(item.gradient->dtype())) {
      fail<DTypeError>("{}: parameters and gradient must be floating-point, not {} and {}", op,
                       model.dtype(), item.gradient->dtype());
    }
    if (item.rows == nullptr && model.shape() != item.gradient->shape()) {
      fail<ShapeError>("{}: {} has parameters of shape {} but a gradient of shape {}", op,
                       label(item, position), model.shape(), item.gradient->shape());
    }
    kernel::check_writable(op, item.after.subtracts ? model : *item.gradient);
  }
  if (item.is_idle()) return;

  if (model.rank() < rule.least_rank || (rule.needs_whole_arrays && item.rows != nullptr)) {
    fail<ShapeError>("{}: cannot step {}, which {}; put it in a group with another updater", op,
                     label(item, position),
                     item.rows != nullptr ? "has a row-sparse gradient" : "is not a matrix");
  }
  if (item.value == nullptr && item.before.l1 + item.before.l2 + item.after.decay > 0) {
    fail("{}: L1, L2 and weight decay need the parameters; call apply(gradient, parameters)", op);
  }
  const bool is_constrained = !constraints.empty() || !item.profile->constraints.empty();
  if (!item.after.subtracts && (is_constrained || item.after.is_bounded)) {
    fail("{}: constraints change the parameters, so they need step, not apply", op);
  }
  for (const NormConstraint& each : constraints) check_constraint(op, each, item);
  for (const NormConstraint& each : item.profile->constraints) check_constraint(op, each, item);
}

void Updater::Parts::describe_layout(std::int64_t count) {
  const DType first = items.empty() ? f32 : items.front().model().dtype();
  layout.count = count;
  layout.dtype = compute_dtype(first);
  layout.has_masters = false;
  layout.arrays.clear();
  for (const Item& item : items) {
    const DType dtype = item.model().dtype();
    if (compute_dtype(dtype) != layout.dtype) {
      fail<DTypeError>("{}: {} and {} parameters cannot share one state", name(), first, dtype);
    }
    layout.has_masters = layout.has_masters || is_half_precision(dtype);
    layout.arrays.push_back(item.model().size());
    layout.arrays.push_back(order_hash(item));
  }
}

void Updater::Parts::follow_memory_order() {
  reorderings.clear();
  for (Item& item : items) {
    const NDArray& model = item.model();
    if (item.segment != nullptr || item.profile->rule().needs_whole_arrays || !is_permuted(model))
      continue;
    item.keeps_memory_order = true;
    if (state.is_bound) reorderings.push_back({item.offset, model.shape(), model.strides()});
  }
  state.reorder(reorderings);
}

StepReport Updater::Parts::run(std::int64_t count, bool subtracts) {
  assign_profiles(subtracts);
  for (std::size_t position = 0; position < items.size(); ++position) check_item(position);
  describe_layout(count);
  // The segments of a set are apart from each other, and from a state that the updater made.
  if (state.is_given || (!items.empty() && items.front().segment == nullptr)) {
    overlaps.resolve(name(), items, subtracts, state.array);
  }
  // A caller who can see the state may be exchanging it along with the parameters.
  const NDArray* watched = state.is_shared || items.empty() ? nullptr : items.front().value;
  if (watched != nullptr) state.turns.check(name(), *watched);
  state.fit(name(), layout, state_blocks());
  if (watched != nullptr && state.is_bound) state.turns.note(*watched);
  if (!state.is_shared) follow_memory_order();

  bool needs_norms = false;
  for (const Profile& each : profiles) needs_norms = needs_norms || each.needs_norms;
  const StepReport report = needs_norms ? norms.measure(items, profiles.front()) : StepReport{};
  if (report.skipped) {
    if (!subtracts) NDArray(*items.front().gradient).assign(0);
    ++skipped_steps;
    return report;
  }

  Pass{state, iteration, epoch}.run(items, pieces);
  for (const Item& item : items) {
    for (const NormConstraint& each : constraints) constrain(each, item);
    for (const NormConstraint& each : item.profile->constraints) constrain(each, item);
  }
  ++iteration;
  return report;
}

StepReport Updater::step(const NDArray& parameters, const NDArray& gradient) {
  return step(std::span(&parameters, 1), std::span(&gradient, 1));
}

StepReport Updater::step(std::span<const NDArray> parameters, std::span<const NDArray> gradients) {
  if (parameters.size() != gradients.size()) {
    fail<ShapeError>("{}: {} arrays of parameters need as many gradients, not {}", name(),
                     parameters.size(), gradients.size());
  }
  parts_->items.clear();
  std::int64_t count = 0;
  for (std::size_t k = 0; k < parameters.size(); ++k) {
    parts_->items.push_back({&parameters[k], &gradients[k], count});
    count += parameters[k].size();
  }
  return parts_->run(count, true);
}

StepReport Updater::step(const ParameterSet& parameters) {
  parts_->items.clear();
  for (const Segment& segment : parameters.segments()) {
    parts_->items.push_back({&segment.value, &segment.gradient, segment.offset, &segment,
                             segment.row_sparse ? &segment.touched_rows : nullptr});
  }
  return parts_->run(parameters.values().size(), true);
}

StepReport Updater::step_rows(const NDArray& table, const NDArray& indices, const NDArray& rows) {
  PackedRows& packed = parts_->rows;
  packed.pack(name(), table, indices, rows);
  parts_->items = {Item{&table, &packed.gradient(), 0, nullptr, &packed.indices()}};
  return parts_->run(table.size(), true);
}

StepReport Updater::apply(const NDArray& gradient) {
  parts_->items = {Item{nullptr, &gradient, 0}};
  return parts_->run(gradient.size(), false);
}

StepReport Updater::apply(const NDArray& gradient, const NDArray& parameters) {
  parts_->items = {Item{&parameters, &gradient, 0}};
  return parts_->run(parameters.size(), false);
}

}  // namespace nd::updaters
