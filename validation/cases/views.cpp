// Views, alone and in random chains.

#include <nd/ops/access.h>
#include <nd/ops/shape.h>

#include <algorithm>

#include "validation/reference/rearrange.h"

namespace nd::validation {
namespace {

/// A view, and what it must hold.
struct Viewed {
  NDArray array;
  Tensor values;
};

/// Takes one random view of its argument, or leaves it if its rank does not suit.
using Step = void (*)(Trial&, Viewed&);

void apply(Viewed& x, const NDArray& view, const Shape& shape, FunctionRef<void(Position&)> move) {
  x = {view, rearranged(x.values, shape, move)};
}

/// The indices that Python's `start:stop:step` selects.
std::vector<std::int64_t> selected_by(Range range, std::int64_t extent) {
  const auto from_front = [&](Bound bound) { return bound.value + (bound.value < 0 ? extent : 0); };
  const std::int64_t sign = range.step > 0 ? 1 : -1;
  std::vector<std::int64_t> passed;
  for (std::int64_t k = 0; k < extent; ++k) {
    const std::int64_t i = sign > 0 ? k : extent - 1 - k;
    const bool has_started = range.start.is_open || sign * i >= sign * from_front(range.start);
    const bool has_stopped = !range.stop.is_open && sign * i >= sign * from_front(range.stop);
    if (has_started && !has_stopped) passed.push_back(i);
  }
  std::vector<std::int64_t> kept;
  for (std::size_t k = 0; k < passed.size(); k += std::abs(range.step)) kept.push_back(passed[k]);
  return kept;
}

Range any_range(Trial& trial, std::int64_t extent) {
  const auto bound = [&] {
    return trial.coin() ? Bound(none) : trial.integer(-extent - 2, extent + 2);
  };
  return {bound(), bound(), trial.integer(1, 3) * (trial.coin() ? 1 : -1)};
}

void step_slice(Trial& trial, Viewed& x) {
  const int rank = x.values.rank();
  const auto skipped_from = trial.integer(0, rank);
  const auto skipped_to = trial.coin() ? skipped_from : trial.integer(skipped_from, rank);
  std::vector<Index> indices;
  std::vector<std::vector<std::int64_t>> sources;
  Shape full;
  Shape shape;
  for (int axis = 0; axis < rank; ++axis) {
    const std::int64_t extent = x.values.dim(axis);
    if (axis == skipped_from) indices.emplace_back(ellipsis);
    const bool is_skipped = axis >= skipped_from && axis < skipped_to;
    if (!is_skipped && extent > 0 && trial.integer(0, 3) == 0) {
      const auto point = trial.integer(0, extent - 1);
      indices.emplace_back(trial.coin() ? point : point - extent);
      sources.push_back({point});
    } else {
      const Range range = is_skipped ? Range{} : any_range(trial, extent);
      if (!is_skipped) indices.emplace_back(range);
      sources.push_back(selected_by(range, extent));
      shape.push_back(std::ssize(sources.back()));
    }
    full.push_back(std::ssize(sources.back()));
    if (!is_skipped && trial.integer(0, 7) == 0) {
      indices.emplace_back(newaxis);
      shape.push_back(1);
    }
  }
  apply(x, x.array.slice(indices), full, [&](Position& p) {
    for (int axis = 0; axis < rank; ++axis) p[axis] = sources[axis][p[axis]];
  });
  x.values.shape = shape;
}

void reorder(Viewed& x, const NDArray& view, const AxisList& order) {
  Shape shape;
  for (const std::int64_t axis : order) shape.push_back(x.values.shape[axis]);
  apply(x, view, shape, [&](Position& p) {
    const Position seen = p;
    for (int k = 0; k < order.rank(); ++k) p[order[k]] = seen[k];
  });
}

void step_permute(Trial& trial, Viewed& x) {
  const int rank = x.values.rank();
  AxisList order;
  for (int axis = 0; axis < rank; ++axis) order.push_back(axis);
  const auto kind = rank == 0 ? 0 : trial.integer(0, 3);
  if (kind == 0) {
    std::reverse(order.begin(), order.end());
    return reorder(x, transpose(x.array), order);
  }
  const int one = trial.axis(rank);
  const int other = trial.axis(rank);
  if (kind == 1) {
    std::swap(order[one], order[other]);
    return reorder(x, swap_axes(x.array, one - rank, other), order);
  }
  if (kind == 2) {
    order.erase(one);
    order.insert(other, one);
    return reorder(x, move_axis(x.array, one, other - rank), order);
  }
  for (int axis = 0; axis < rank; ++axis) std::swap(order[axis], order[trial.axis(axis + 1)]);
  reorder(x, permute(x.array, order), order);
}

void step_unit_axes(Trial& trial, Viewed& x) {
  Shape& shape = x.values.shape;
  if (trial.coin()) {
    const int axis = trial.axis(shape.rank() + 1);
    x.array = expand_dims(x.array, spelled(trial, axis, shape.rank() + 1));
    return shape.insert(axis, 1);
  }
  x.array = squeeze(x.array);
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    if (shape[axis] == 1) shape.erase(axis);
  }
}

void step_reshape(Trial& trial, Viewed& x) {
  Shape shape;
  std::int64_t left = x.values.size();
  for (std::int64_t factor = 5; factor > 0; --factor) {
    if (left % factor != 0 || trial.coin()) continue;
    shape.insert(trial.axis(shape.rank() + 1), factor);
    left /= factor;
  }
  const int axis = trial.axis(shape.rank() + 1);
  shape.insert(axis, left);
  x.array = reshape(x.array, trial.coin() ? shape : with_extent(shape, axis, -1));
  x.values.shape = shape;
}

void step_broadcast(Trial& trial, Viewed& x) {
  if (x.values.size() > 1000) return;
  Shape shape = x.values.shape;
  for (std::int64_t& extent : shape) extent = extent == 1 ? trial.integer(1, 2) : extent;
  shape.insert(0, trial.integer(1, 3));
  const NDArray partner = NDArray(shape, u8);
  const NDArray view =
      trial.coin() ? broadcast_to(x.array, shape) : broadcast_arrays({partner, x.array})[1];
  apply(x, view, shape, [](Position& /*unchanged*/) {});
}

void step_flip(Trial& trial, Viewed& x) {
  const Shape shape = x.values.shape;
  std::vector<int> axes;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (trial.coin()) axes.push_back(axis);
  }
  apply(x, flip(x.array, axes), shape, [&](Position& p) {
    for (const int axis : axes) p[axis] = shape[axis] - 1 - p[axis];
  });
}

std::pair<int, int> two_axes(Trial& trial, int rank) {
  const int first = trial.axis(rank);
  return {first, (first + 1 + trial.axis(rank - 1)) % rank};
}

void step_rot90(Trial& trial, Viewed& x) {
  if (x.values.rank() < 2) return;
  const std::pair axes = two_axes(trial, x.values.rank());
  const auto turns = trial.integer(-5, 5);
  const NDArray view = rot90(x.array, turns, axes.first, axes.second);
  for (std::int64_t turn = 0; turn < (turns + 8) % 4; ++turn) {
    Shape shape = x.values.shape;
    std::swap(shape[axes.first], shape[axes.second]);
    apply(x, view, shape, [&](Position& p) {
      p[axes.first] = std::exchange(p[axes.second], shape[axes.first] - 1 - p[axes.first]);
    });
  }
  x.array = view;
}

void step_diagonal(Trial& trial, Viewed& x) {
  if (x.values.rank() < 2) return;
  const std::pair axes = two_axes(trial, x.values.rank());
  const auto offset = trial.integer(-3, 3);
  std::vector<std::int64_t> rows;
  for (std::int64_t row = 0; row < x.values.dim(axes.first); ++row) {
    if (row + offset >= 0 && row + offset < x.values.dim(axes.second)) rows.push_back(row);
  }
  Shape shape = x.values.shape;
  shape.erase(std::max(axes.first, axes.second));
  shape.erase(std::min(axes.first, axes.second));
  shape.push_back(std::ssize(rows));
  apply(x, diagonal(x.array, offset, axes.first, axes.second), shape, [&](Position& p) {
    const std::int64_t row = rows[p.back()];
    p.erase(p.rank() - 1);
    p.insert(std::min(axes.first, axes.second), 0);
    p.insert(std::max(axes.first, axes.second), 0);
    p[axes.first] = row;
    p[axes.second] = row + offset;
  });
}

void step_windows(Trial& trial, Viewed& x) {
  if (x.values.rank() == 0 || x.values.size() == 0) return;
  const int axis = trial.axis(x.values.rank());
  const auto window = trial.integer(1, std::min<std::int64_t>(x.values.dim(axis), 3));
  const auto step = trial.integer(1, 3);
  Shape shape = with_extent(x.values.shape, axis, 0);
  while (shape[axis] * step + window <= x.values.dim(axis)) ++shape[axis];
  shape.push_back(window);
  apply(x, sliding_windows(x.array, window, axis, step), shape, [&](Position& p) {
    p[axis] = p[axis] * step + p.back();
    p.erase(p.rank() - 1);
  });
}

void step_sub_array(Trial& trial, Viewed& x) {
  std::vector<int> axes;
  Shape shape;
  Shape others = x.values.shape;
  for (int axis = 0; axis < others.rank(); ++axis) {
    if (trial.integer(0, 2) == 0) continue;
    axes.push_back(axis);
    shape.push_back(std::exchange(others[axis], 1));
  }
  std::vector<Position> corners;
  for_each_position(others, [&](const Position& p) { corners.push_back(p); });
  trial.require(sub_array_count(x.array, axes) == std::ssize(corners),
                "every sub-array is counted");
  if (corners.empty()) return;
  const auto index = trial.integer(0, std::ssize(corners) - 1);
  apply(x, sub_array(x.array, index, axes), shape, [&](Position& p) {
    const Position inside = std::exchange(p, corners[index]);
    for (int k = 0; k < inside.rank(); ++k) p[axes[k]] = inside[k];
  });
}

void step_split(Trial& trial, Viewed& x) {
  if (x.values.rank() == 0) return;
  const int axis = trial.axis(x.values.rank());
  const std::int64_t extent = x.values.dim(axis);
  const auto parts = trial.integer(1, 4);
  std::vector<std::int64_t> starts(parts + 1);
  for (std::int64_t i = 0; i < extent; ++i) ++starts[i % parts + 1];
  for (std::int64_t part = 0; part < parts; ++part) starts[part + 1] += starts[part];
  const std::vector<NDArray> pieces =
      trial.coin()          ? split_at(x.array, {starts.begin() + 1, starts.end() - 1}, axis)
      : extent % parts == 0 ? split(x.array, parts, axis)
                            : array_split(x.array, parts, axis);
  trial.require(std::ssize(pieces) == parts, "there is a piece for each part");
  const auto part = trial.integer(0, parts - 1);
  apply(x, pieces[part], with_extent(x.values.shape, axis, starts[part + 1] - starts[part]),
        [&](Position& p) { p[axis] += starts[part]; });
}

void step_unstack(Trial& trial, Viewed& x) {
  if (x.values.rank() == 0 || x.values.size() == 0) return;
  const int axis = trial.axis(x.values.rank());
  const auto index = trial.integer(0, x.values.dim(axis) - 1);
  Slices walked = slices(x.array, axis);
  for (std::int64_t i = 0; i < index; ++i) ++walked;
  Shape shape = x.values.shape;
  shape.erase(axis);
  apply(x, trial.coin() ? unstack(x.array, axis)[index] : *walked, shape,
        [&](Position& p) { p.insert(axis, index); });
}

constexpr Step steps[] = {step_slice,   step_permute,   step_unit_axes, step_reshape,
                          step_flip,    step_rot90,     step_diagonal,  step_windows,
                          step_unstack, step_sub_array, step_split,     step_broadcast};

Viewed any_array(Trial& trial) {
  Shape shape;
  for (auto rank = trial.layout() == Layout::rank0 ? 0 : trial.integer(1, 4); rank > 0; --rank) {
    shape.push_back(trial.extent(7, 9));
  }
  const NDArray array = varied_input(trial, shape);
  return {array, read(array)};
}

void check_chain(Trial& trial) {
  Viewed x = any_array(trial);
  for (int link = 0; link < 6 && x.values.rank() < 8; ++link) {
    steps[trial.integer(0, std::ssize(steps) - 1)](trial, x);
    trial.expect(x.array, x.values, {}, "view");
  }
  trial.expect(x.array.dup(), x.values, {}, "copy of the view");
  trial.expect(flatten(x.array).reshape(x.values.shape), x.values, {}, "flattened view");
}

void check_elements(Trial& trial) {
  const NDArray x = varied_input(trial, trial.shape());
  const Tensor wanted = read(x);
  Tensor got(x.shape());
  std::int64_t offset = 0;
  for (const float value : elements<const float>(x)) got[offset++] = value;
  trial.require(offset == x.size(), "every element is visited");
  trial.expect(got, wanted);
  offset = 0;
  for (const Position& position : positions(x.shape())) got[offset++] = x.at<float>(position);
  trial.require(offset == x.size(), "every position is visited");
  trial.expect(got, wanted);
}

void check_along(Trial& trial) {
  const NDArray like(trial.shape(1), u8);
  const int axis = trial.axis(like.rank());
  const NDArray vector = varied_input(trial, {like.dim(axis)});
  trial.expect(along(vector, spelled(trial, axis, like.rank()), like).broadcast_to(like.shape()),
               rearranged(read(vector), like.shape(), [&](Position& p) { p = {p[axis]}; }));
}

const Family family("views", [](Table& table) {
  const auto add = [&](const char* name, Step step, const char* covers = "") {
    const auto run = [step](Trial& trial) {
      Viewed x = any_array(trial);
      const NDArray whole = x.array;
      step(trial, x);
      trial.require(may_share_memory(whole, x.array) == (x.values.size() > 0), "it is a view");
      trial.expect(x.array, x.values);
    };
    table.add(Case{.name = name, .dtypes = {u8, f32}, .run = run, .covers = covers});
  };
  add("slice", step_slice, "may_share_memory");
  add("permute", step_permute, "t transpose swap_axes move_axis");
  add("squeeze", step_unit_axes, "expand_dims");
  add("broadcast_to", step_broadcast, "broadcast_arrays");
  add("flip", step_flip);
  add("rot90", step_rot90);
  add("diagonal", step_diagonal);
  add("sliding_windows", step_windows);
  add("sub_array", step_sub_array, "sub_array_count");
  add("split", step_split, "array_split split_at");
  add("unstack", step_unstack, "slices");
  table.add(Case{.name = "along", .dtypes = {f32}, .run = check_along, .effort = 0.3});
  table.add(Case{.name = "elements",
                 .dtypes = {f32},
                 .run = check_elements,
                 .effort = 0.3,
                 .covers = "positions"});
  table.add(Case{.name = "slice.chains", .dtypes = each_size, .run = check_chain, .effort = 8});
});

}  // namespace
}  // namespace nd::validation
