// Indexing by integer arrays and by masks.

#include <nd/ops/index.h>

#include "validation/reference/rearrange.h"

namespace nd::validation {
namespace {

/// The ways to name cells of an array.
enum class Naming : std::uint8_t { slices, flat, lanes, mask, compressed };

/// Indices or a mask, and the row-major offset of each cell that they name, in the result's shape.
struct Named {
  NDArray by;
  int axis = 0;
  Tensor offsets;
};

NDArray any_indices(Trial& trial, const Shape& shape, std::int64_t extent) {
  const auto last = static_cast<double>(extent - 1);
  const bool has_negatives = trial.integer(0, 3) == 0;
  Tensor indices(shape);
  for (Real& index : indices.values) index = trial.integer(has_negatives ? -extent : 0, extent - 1);
  return trial.input_of(indices, trial.coin() ? i64 : last < 100 ? i8 : i32);
}

NDArray any_mask(Trial& trial, const Shape& shape) {
  constexpr double densities[] = {0.5, 0.5, 0.005, 0.99, 0, 1};
  const double density = densities[trial.integer(0, std::ssize(densities) - 1)];
  Tensor mask(shape);
  for (Real& holds : mask.values) holds = trial.real(0, 1) < density ? 3 : 0;
  return trial.input_of(mask, trial.integer(0, 3) > 0 ? boolean : f32);
}

std::vector<std::int64_t> holding(const NDArray& mask) {
  const Tensor values = read(mask);
  std::vector<std::int64_t> offsets;
  for (std::int64_t i = 0; i < values.size(); ++i) {
    if (values[i] != 0) offsets.push_back(i);
  }
  return offsets;
}

/// The cells of `x` whose row-major index over `count` axes from `first` is one of `picks`.
Tensor picked(const Shape& x, int first, int count, const Tensor& picks) {
  std::int64_t sizes[] = {1, 1, 1};  // Of the axes before, among and after those.
  Shape shape;
  for (int axis = 0; axis <= x.rank(); ++axis) {
    if (axis == first) {
      for (const std::int64_t extent : picks.shape) shape.push_back(extent);
    }
    if (axis == x.rank()) break;
    const int part = axis < first ? 0 : axis < first + count ? 1 : 2;
    sizes[part] *= x[axis];
    if (part != 1) shape.push_back(x[axis]);
  }
  Tensor offsets = tabulate({sizes[0], picks.size(), sizes[2]}, [&](const Position& p) {
    const Real pick = picks[p[1]] + (picks[p[1]] < 0 ? sizes[1] : 0);
    return (p[0] * sizes[1] + pick) * sizes[2] + p[2];
  });
  offsets.shape = shape;
  return offsets;
}

Tensor picks_of(const NDArray& mask) {
  const std::vector<std::int64_t> offsets = holding(mask);
  return tabulate({offsets.size()}, [&](const Position& p) { return offsets[p[0]]; });
}

Named name_lanes(Trial& trial, const Tensor& x, int axis, std::int64_t count) {
  const Shape shape = with_extent(x.shape, axis, count);
  Shape given = shape;
  if (trial.integer(0, 3) == 0 && count > 0) given[trial.axis(x.rank())] = 1;
  const NDArray indices = any_indices(trial, given, x.dim(axis));
  const Tensor picks = read(indices);
  return {indices, axis, tabulate(with_extent(shape, axis, given[axis]), [&](Position p) {
            const auto pick = static_cast<std::int64_t>(picks.at(p));
            p[axis] = pick + (pick < 0 ? x.dim(axis) : 0);
            return x.offset_of(p);
          })};
}

Named name_cells(Trial& trial, const Tensor& x, Naming naming) {
  const bool has_axis = naming != Naming::flat && naming != Naming::mask;
  const int axis = has_axis ? trial.axis(x.rank()) : 0;
  trial.note("axis", axis);
  if (naming == Naming::mask || naming == Naming::compressed) {
    const int axes = has_axis ? 1 : trial.coin() ? x.rank() : trial.axis(x.rank() + 1);
    const NDArray mask = any_mask(trial, Shape(std::span(x.shape.data() + axis, axes)));
    return {mask, axis, picked(x.shape, axis, axes, picks_of(mask))};
  }
  const std::int64_t extent = has_axis ? x.dim(axis) : x.size();
  const std::int64_t count = trial.is_large() ? extent : trial.integer(0, 2 * extent);
  if (naming == Naming::lanes) return name_lanes(trial, x, axis, count);
  const auto kind = extent == 0 || trial.is_large() ? 0 : trial.integer(0, 5);
  const Shape shape = kind == 1 ? Shape{} : kind == 2 ? Shape{2, count / 2} : Shape{count};
  const NDArray indices = any_indices(trial, shape, extent);
  return {indices, axis, picked(x.shape, axis, has_axis ? 1 : x.rank(), read(indices))};
}

Shape any_shape(Trial& trial, Naming naming) {
  return trial.shape(naming == Naming::flat || naming == Naming::mask ? 0 : 1);
}

void check_read(Trial& trial, Naming naming) {
  const NDArray x = varied_input(trial, any_shape(trial, naming));
  const Tensor values = read(x);
  const Named named = name_cells(trial, values, naming);
  const Tensor wanted =
      transform(named.offsets, [&](Real at) { return values[static_cast<std::int64_t>(at)]; });
  const auto op = [&](Out out) {
    if (naming == Naming::slices) return take(x, named.by, named.axis, out);
    if (naming == Naming::lanes) return take_along_axis(x, named.by, named.axis, out);
    if (naming == Naming::compressed) return compress(x, named.by, named.axis);
    return naming == Naming::flat ? take(x, named.by) : masked_select(x, named.by);
  };
  const NDArray got = trial.call([&] { return op({}); });
  trial.expect_dtype(got, x.dtype());
  trial.expect(got, wanted);
  if (naming != Naming::slices && naming != Naming::lanes) return;
  const NDArray out = trial.output_over(x, wanted.shape);
  op(out);
  trial.expect(out, wanted);
}

void check_write(Trial& trial, Naming naming, bool adds) {
  Tensor wanted = trial.draw(any_shape(trial, naming), {-50, 50});
  const NDArray x = trial.in_place(wanted);
  const Named named = name_cells(trial, wanted, naming);
  Shape shape = named.offsets.shape;
  while (!shape.empty() && trial.integer(0, 3) == 0) shape.erase(0);
  const NDArray given = trial.input(shape, {-50, 50});
  const Tensor values = read(given);
  for_each_position(named.offsets.shape, [&](const Position& p) {
    Real& cell = wanted[static_cast<std::int64_t>(named.offsets.at(p))];
    const Real value = values.at(p);
    // Floats are added in float or double, and then rounded.
    const Real sum = x.dtype() == f64 ? static_cast<double>(cell) + static_cast<double>(value)
                                      : static_cast<float>(cell) + static_cast<float>(value);
    cell = !adds ? value
           : is_floating(x.dtype())
               ? round_to(sum, x.dtype())
               : wrap_to(static_cast<Wide>(cell) + static_cast<Wide>(value), x.dtype());
  });
  trial.call([&] {
    const NDArray& by = named.by;
    if (naming == Naming::mask) return masked_assign(x, by, given);
    if (naming == Naming::flat) return adds ? scatter_add(x, by, given) : put(x, by, given);
    if (naming == Naming::lanes)
      return (adds ? scatter_add_along_axis : put_along_axis)(x, by, given, named.axis);
    return adds ? scatter_add(x, by, given, named.axis) : put(x, by, given, named.axis);
  });
  trial.expect(x, wanted);
}

void check_nonzero(Trial& trial) {
  const NDArray mask = any_mask(trial, trial.shape(1));
  const Tensor offsets = picks_of(mask);
  const Tensor values = read(mask);
  Tensor points({offsets.size(), mask.rank()});
  std::int64_t next = 0;
  for_each_position(mask.shape(), [&](const Position& p) {
    if (values.at(p) == 0) return;
    for (const std::int64_t index : p) points[next++] = index;
  });
  const std::vector<NDArray> coordinates = trial.call([&] { return nonzero(mask); });
  const std::vector<NDArray> unravelled = unravel_index(trial.input_of(offsets, i64), mask.shape());
  for (int axis = 0; axis < mask.rank(); ++axis) {
    const Tensor column =
        rearranged(points, offsets.shape, [&](Position& p) { p.push_back(axis); });
    trial.expect(coordinates.at(axis), column, {}, "nonzero");
    trial.expect(unravelled.at(axis), column, {}, "unravel_index");
  }
  trial.expect(argwhere(mask), points, {}, "argwhere");
  trial.expect(flatnonzero(mask), offsets, {}, "flatnonzero");
  trial.expect(ravel_multi_index(coordinates, mask.shape()), offsets, {}, "ravel_multi_index");
  trial.require(first_index(mask) == (offsets.size() > 0 ? offsets[0] : -1), "first_index");
  trial.require(last_index(mask) == (offsets.size() > 0 ? offsets.values.back() : -1),
                "last_index");
}

void check_delete(Trial& trial) {
  const NDArray x = varied_input(trial, trial.shape(1));
  const int axis = trial.axis(x.rank());
  const std::int64_t extent = x.dim(axis);
  const NDArray indices = any_indices(trial, {extent / 2}, extent);
  std::vector<bool> is_gone(extent);
  for (const Real index : read(indices).values)
    is_gone[static_cast<std::int64_t>(index + extent) % extent] = true;
  std::vector<std::int64_t> kept;
  for (std::int64_t i = 0; i < extent; ++i) {
    if (!is_gone[i]) kept.push_back(i);
  }
  trial.expect(trial.call([&] { return delete_at(x, indices, axis); }),
               rearranged(read(x), with_extent(x.shape(), axis, std::ssize(kept)),
                          [&](Position& p) { p[axis] = kept[p[axis]]; }));
}

void check_bincount(Trial& trial) {
  const NDArray indices = trial.input(trial.shape(), {0, 90});
  Tensor wanted({100});
  for (const Real index : read(indices).values) ++wanted[static_cast<std::int64_t>(index)];
  trial.expect(trial.call([&] { return bincount(indices, 100); }), wanted);
}

void check_in_place_masks(Trial& trial, bool replaces) {
  const Tensor values = trial.draw(
      trial.shape(),
      {.low = -9, .high = 9, .special = is_floating(trial.dtype()) && trial.wants_special()});
  Shape shape = values.shape;
  if (!shape.empty() && trial.coin()) shape[trial.axis(shape.rank())] = 1;
  const NDArray mask = trial.input(shape, {.low = 0, .high = 2, .whole = true});
  const NDArray replacement = varied_input(trial, trial.coin() ? values.shape : Shape{});
  const Tensor weights = read(mask);
  const Tensor others = read(replacement);
  const NDArray x = trial.in_place(values);
  trial.call([&] { return replaces ? replace_where(x, mask, replacement) : apply_mask(x, mask); });
  trial.expect(x, tabulate(values.shape, [&](const Position& p) {
                 if (replaces) return weights.at(p) != 0 ? others.at(p) : values.at(p);
                 return weights.at(p) != 0 ? values.at(p) * weights.at(p) : 0;
               }));
}

const Family family("index", [](Table& table) {
  const auto add = [&](const char* name, DTypes dtypes, std::function<void(Trial&)> run) {
    table.add(Case{.name = name, .dtypes = dtypes, .run = std::move(run), .effort = 0.6});
  };
  const auto reads = [](Naming naming) { return [=](Trial& trial) { check_read(trial, naming); }; };
  const auto writes = [](Naming naming, bool adds) {
    return [=](Trial& trial) { check_write(trial, naming, adds); };
  };
  add("take", each_size, reads(Naming::slices));
  add("take.flat", each_size, reads(Naming::flat));
  add("take_along_axis", each_size, reads(Naming::lanes));
  add("masked_select", each_size, reads(Naming::mask));
  add("compress", each_size, reads(Naming::compressed));
  add("delete_at", each_size, check_delete);
  add("bincount", {u8, i32, i64}, check_bincount);
  add("put", each_size, writes(Naming::slices, false));
  add("put.flat", each_size, writes(Naming::flat, false));
  add("put_along_axis", each_size, writes(Naming::lanes, false));
  add("masked_assign", each_size, writes(Naming::mask, false));
  add("scatter_add", every_dtype, writes(Naming::slices, true));
  add("scatter_add.flat", wide_floats, writes(Naming::flat, true));
  add("scatter_add_along_axis", every_dtype, writes(Naming::lanes, true));
  add("replace_where", every_dtype, [](Trial& trial) { check_in_place_masks(trial, true); });
  add("apply_mask", numbers, [](Trial& trial) { check_in_place_masks(trial, false); });
  table.add(Case{
      .name = "nonzero",
      .dtypes = {f32},
      .run = check_nonzero,
      .covers = "argwhere flatnonzero first_index last_index ravel_multi_index unravel_index"});
});

}  // namespace
}  // namespace nd::validation
