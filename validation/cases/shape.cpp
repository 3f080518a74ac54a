// Shape ops that copy.

#include <nd/ops/shape.h>

#include "validation/reference/rearrange.h"

namespace nd::validation {
namespace {

/// Joins parts of `shape` whose extents along `axis` add up to its own.
struct Parts {
  std::vector<NDArray> arrays;
  Tensor joined;

  Parts(Trial& trial, const Shape& shape, int axis, bool are_slices) : joined(shape) {
    for (std::int64_t start = 0; start < shape[axis] || arrays.empty();) {
      const std::int64_t left = shape[axis] - start;
      const std::int64_t extent = are_slices ? 1 : trial.coin() ? left : trial.integer(0, left);
      const Shape part = with_extent(shape, axis, extent);
      Shape given = part;
      if (are_slices) given.erase(axis);
      arrays.push_back(varied_input(trial, given));
      const Tensor values = read(arrays.back());
      std::int64_t offset = 0;
      for_each_position(part, [&](Position p) {
        p[axis] += start;
        joined.at(p) = values[offset++];
      });
      start += extent;
    }
  }
};

void check_concat(Trial& trial) {
  const Shape shape = trial.shape(1);
  const int axis = trial.axis(shape.rank());
  const Parts parts(trial, shape, axis, false);
  const int named = spelled(trial, axis, shape.rank());
  trial.expect(trial.call([&] { return concat(parts.arrays, named); }), parts.joined);
  if (axis == std::min(1, shape.rank() - 1)) trial.expect(hstack(parts.arrays), parts.joined);
  if (axis == 0 && shape.rank() > 1) trial.expect(vstack(parts.arrays), parts.joined);
  const NDArray out = trial.output_over(parts.arrays.back(), shape);
  concat(parts.arrays, named, out);
  trial.expect(out, parts.joined);
}

void check_stack(Trial& trial) {
  Shape shape{trial.extent(), trial.extent()};
  const int axis = trial.axis(3);
  shape.insert(axis, trial.coin() ? trial.integer(1, 3) : 17);
  const Parts parts(trial, shape, axis, true);
  const int named = spelled(trial, axis, 3);
  trial.expect(trial.call([&] { return stack(parts.arrays, named); }), parts.joined);
  trial.expect(stack(parts.arrays, named, trial.output(shape)), parts.joined);
}

void check_insert(Trial& trial) {
  const NDArray x = varied_input(trial, trial.shape(1, 3));
  const int axis = trial.axis(x.rank());
  const auto index = trial.integer(0, x.dim(axis));
  const bool is_block = trial.coin();
  const std::int64_t count = is_block ? trial.integer(0, 2) : 1;
  const NDArray given =
      varied_input(trial, is_block ? with_extent(x.shape(), axis, count) : Shape{});
  const Tensor values = read(x);
  const Tensor added = read(given);
  trial.expect(trial.call([&] { return insert_at(x, index, given, axis); }),
               tabulate(with_extent(x.shape(), axis, x.dim(axis) + count), [&](Position p) {
                 const bool is_added = p[axis] >= index && p[axis] < index + count;
                 p[axis] -= is_added ? index : p[axis] < index ? 0 : count;
                 return is_added ? added.at(p) : values.at(p);
               }));
}

void check_flatten(Trial& trial) {
  const NDArray x = varied_input(trial, trial.shape());
  const Order order = trial.coin() ? Order::c : Order::f;
  const Tensor wanted = rearranged(read(x), {x.size()}, [&](Position& p) {
    std::int64_t rest = p[0];
    p = Position::filled(x.rank(), 0);
    for (int k = 0; k < x.rank(); ++k) {
      const int axis = order == Order::f ? k : x.rank() - 1 - k;
      p[axis] = rest % x.dim(axis);
      rest /= x.dim(axis);
    }
  });
  trial.expect(trial.call([&] { return flatten(x, order); }), wanted);
}

void check_tile(Trial& trial) {
  const NDArray x = varied_input(trial, trial.shape(0, 3));
  const Shape repeats{trial.integer(1, 2), trial.integer(trial.is_large() ? 1 : 0, 3)};
  Shape shape = x.shape();
  while (shape.rank() < 2) shape.insert(0, 1);
  const Shape period = shape;
  for (int k = 1; k <= 2; ++k) shape[shape.rank() - k] *= repeats[2 - k];
  trial.expect(trial.call([&] { return tile(x, repeats); }),
               rearranged(read(x), shape, [&](Position& p) {
                 for (int axis = 0; axis < p.rank(); ++axis) p[axis] %= period[axis];
               }));
}

void check_repeat(Trial& trial) {
  const NDArray x = varied_input(trial, trial.shape(1));
  const int axis = trial.axis(x.rank());
  const auto count = trial.integer(trial.is_large() ? 2 : 0, 3);
  const bool is_uniform = trial.coin();
  const NDArray counts = trial.input({x.dim(axis)}, {.low = 0, .high = 3, .dtype = u8});
  std::vector<std::int64_t> sources;
  const Tensor times = read(counts);
  for (std::int64_t i = 0; i < x.dim(axis); ++i) {
    sources.insert(sources.end(), is_uniform ? count : static_cast<std::int64_t>(times[i]), i);
  }
  const NDArray got =
      trial.call([&] { return is_uniform ? repeat(x, count, axis) : repeat(x, counts, axis); });
  trial.expect(got, rearranged(read(x), with_extent(x.shape(), axis, std::ssize(sources)),
                               [&](Position& p) { p[axis] = sources[p[axis]]; }));
}

void check_roll(Trial& trial) {
  const NDArray x = varied_input(trial, trial.shape(1));
  const int axis = trial.axis(x.rank());
  const auto shift = trial.integer(-40, 40);
  const auto source = [&](std::int64_t i, std::int64_t extent) {
    return (i - shift + 40 * extent) % extent;
  };
  const Tensor values = read(x);
  trial.expect(
      trial.call([&] { return roll(x, shift, axis); }),
      rearranged(values, x.shape(), [&](Position& p) { p[axis] = source(p[axis], x.dim(axis)); }));
  Tensor flat = values;
  for (std::int64_t i = 0; i < x.size(); ++i) flat[i] = values[source(i, x.size())];
  trial.expect(roll(x, shift), flat);
}

/// Folds `i` back until it lies inside the axis.
std::int64_t folded(PadMode mode, std::int64_t i, std::int64_t extent) {
  const std::int64_t last = extent - 1;
  while (i < 0 || i > last) {
    if (mode == PadMode::edge || last == 0) return i < 0 ? 0 : last;
    if (mode == PadMode::wrap) {
      i += i < 0 ? extent : -extent;
    } else {
      const std::int64_t doubled = mode == PadMode::symmetric ? 1 : 0;
      i = i < 0 ? -i - doubled : 2 * last - i + doubled;
    }
  }
  return i;
}

void check_pad(Trial& trial) {
  const NDArray x =
      varied_input(trial, {trial.extent(2, 2), trial.extent(6, 150), trial.extent(20, 150)});
  const auto mode = static_cast<PadMode>(x.size() == 0 ? 0 : trial.integer(0, 4));
  trial.note("mode", static_cast<int>(mode));
  std::vector<PadWidth> widths;
  Shape shape = x.shape();
  for (int axis = 0; axis < 3; ++axis) {
    widths.push_back({trial.integer(0, 4 * axis), trial.integer(0, 1 + 3 * axis)});
    shape[axis] += widths.back().before + widths.back().after;
  }
  const Tensor values = read(x);
  const Tensor wanted = tabulate(shape, [&](Position p) -> Real {
    for (int axis = 0; axis < 3; ++axis) {
      p[axis] -= widths[axis].before;
      if (mode == PadMode::constant && (p[axis] < 0 || p[axis] >= x.dim(axis))) return 7;
      p[axis] = folded(mode, p[axis], x.dim(axis));
    }
    return values.at(p);
  });
  trial.expect(trial.call([&] { return pad(x, widths, {.mode = mode, .value = 7}); }), wanted);
}

const Family family("shape", [](Table& table) {
  const auto add = [&](const char* name, void (*run)(Trial&), const char* covers = "") {
    table.add(Case{.name = name, .dtypes = each_size, .run = run, .effort = 0.5, .covers = covers});
  };
  add("concat", check_concat, "hstack vstack");
  add("stack", check_stack);
  add("insert_at", check_insert);
  add("flatten", check_flatten);
  add("tile", check_tile);
  add("repeat", check_repeat);
  add("roll", check_roll);
  add("pad", check_pad);
});

}  // namespace
}  // namespace nd::validation
