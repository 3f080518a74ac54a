// One array into a rearranged copy: flatten, tile, repeat, roll and pad.

#include <nd/kernel/arrays.h>
#include <nd/kernel/fail.h>
#include <nd/kernel/parallel.h>
#include <nd/ops/index.h>
#include <nd/ops/shape.h>
#include <nd/runtime/threads.h>

#include <algorithm>

#include "core/elements.h"

namespace nd {
namespace {

constexpr std::int64_t max_extent = std::int64_t{1} << 59;

/// Whether the copies of an axis follow each other whole (`tile`) or element by element (`repeat`).
enum class Copies : std::uint8_t { whole, by_element };

/// One strided copy, in which each axis is paired with one that counts its copies.
NDArray replicate(std::string_view op, const NDArray& a, const Shape& counts, Copies copies) {
  Shape shape = a.shape();
  for (int axis = 0; axis < a.rank(); ++axis) {
    if (counts[axis] < 0) fail("{}: a count must not be negative, but is {}", op, counts[axis]);
    if (__builtin_mul_overflow(shape[axis], counts[axis], &shape[axis])) {
      fail<ShapeError>("{}: {} copies of shape {} are too many", op, counts[axis], a.shape());
    }
  }
  NDArray out = kernel::allocate_like(a, checked_shape(op, shape), a.dtype());
  if (out.size() == 0) return out;

  Shape pairs;
  Strides from;
  Strides to;
  const auto add_axis = [&](std::int64_t extent, std::int64_t source, std::int64_t destination) {
    if (extent == 1) return;
    pairs.push_back(extent);
    from.push_back(source);
    to.push_back(destination);
  };
  const bool is_whole = copies == Copies::whole;
  for (int axis = 0; axis < a.rank(); ++axis) {
    const std::int64_t extent = a.shape()[axis];
    const std::int64_t stride = out.strides()[axis];
    add_axis(counts[axis], 0, is_whole ? stride * extent : stride);
    add_axis(extent, a.strides()[axis], is_whole ? stride : stride * counts[axis]);
  }
  kernel::view(out, pairs, to).assign(kernel::view(a, pairs, from));
  return out;
}

void roll_into(const NDArray& out, const NDArray& a, std::int64_t shift, int axis) {
  if (a.size() == 0) return;
  const std::int64_t extent = a.shape()[axis];
  const std::int64_t moved = (shift % extent + extent) % extent;
  out.slice(axis, range(moved, none)).assign(a.slice(axis, range(0, extent - moved)));
  out.slice(axis, range(0, moved)).assign(a.slice(axis, range(extent - moved, none)));
}

/// The index inside an axis whose element `mode` puts at `place`, which lies outside it.
std::int64_t pad_source(PadMode mode, std::int64_t place, std::int64_t extent) {
  const auto within = [&](std::int64_t period) { return (place % period + period) % period; };
  if (mode == PadMode::edge || extent == 1) return place < 0 ? 0 : extent - 1;
  if (mode == PadMode::wrap) return within(extent);
  const std::int64_t period = mode == PadMode::reflect ? 2 * extent - 2 : 2 * extent;
  const std::int64_t mirror = mode == PadMode::reflect ? period : period - 1;
  return std::min(within(period), mirror - within(period));
}

/// Fills `border`, whose first slice along `axis` is `first` places from that of `inside`.
void fill_border(NDArray border, const NDArray& inside, int axis, std::int64_t first,
                 const PadOptions& options) {
  if (border.size() == 0) return;
  if (options.mode == PadMode::constant) {
    border.assign(options.value);
    return;
  }
  const NDArray sources({border.shape()[axis]}, i64);
  auto* source = sources.data<std::int64_t>();
  for (std::int64_t i = 0; i < sources.size(); ++i) {
    source[i] = pad_source(options.mode, first + i, inside.shape()[axis]);
  }
  take(inside, sources, axis, border);
}

/// Copies `a` to the part of `out` that `inside` selects, and fills the rest.
void pad_into(const NDArray& out, const NDArray& a, std::vector<Index> inside,
              const PadOptions& options) {
  out.slice(inside).assign(a);
  // Each axis pads what the later ones have already padded, which fills the corners.
  for (int axis = a.rank() - 1; axis >= 0; --axis) {
    if (out.shape()[axis] == a.shape()[axis]) continue;
    const NDArray done = out.slice(inside);
    const Range kept = std::exchange(inside[static_cast<std::size_t>(axis)], all).range;
    const NDArray grown = out.slice(inside);
    fill_border(grown.slice(axis, range(0, kept.start)), done, axis, -kept.start.value, options);
    fill_border(grown.slice(axis, range(kept.stop, none)), done, axis, a.shape()[axis], options);
  }
}

}  // namespace

NDArray flatten(const NDArray& a, Order order) {
  return (order == Order::c ? a : a.t()).dup(Order::c).ravel();
}

NDArray tile(const NDArray& a, const Shape& repeats) {
  NDArray source = a;
  Shape counts = repeats;
  while (source.rank() < counts.rank()) source = source.expand_dims(0);
  while (counts.rank() < source.rank()) counts.insert(0, 1);
  // The pairs of axes must fit the rank limit, so a high rank is tiled one axis at a time.
  for (int axis = 1; source.rank() > max_rank / 2 && axis < source.rank(); ++axis) {
    Shape only = Shape::filled(source.rank(), 1);
    std::swap(only[axis], counts[axis]);
    if (only[axis] != 1) source = replicate("tile", source, only, Copies::whole);
  }
  return replicate("tile", source, counts, Copies::whole);
}

NDArray repeat(const NDArray& a, Int count, Int axis) {
  Shape counts = Shape::filled(a.rank(), 1);
  counts[normalize_axis("repeat", axis, a.shape())] = count;
  return replicate("repeat", a, counts, Copies::by_element);
}

NDArray repeat(const NDArray& a, const NDArray& counts, Int axis) {
  const std::int64_t extent = a.shape()[normalize_axis("repeat", axis, a.shape())];
  if (!is_integer(counts.dtype())) {
    fail<DTypeError>("repeat: counts must be integers, not {}", counts.dtype());
  }
  if (counts.shape() != Shape{extent}) {
    fail<ShapeError>("repeat: axis {} of shape {} needs {} counts, not shape {}", axis.value,
                     a.shape(), extent, counts.shape());
  }
  const std::vector<std::int64_t> times = counts.to_vector<std::int64_t>();
  std::int64_t total = 0;
  for (const std::int64_t count : times) {
    if (count < 0) fail("repeat: a count must not be negative, but is {}", count);
    if (count > max_extent - total) fail<ShapeError>("repeat: the counts add up to too many");
    total += count;
  }
  const NDArray indices({total}, i64);
  auto* next = indices.data<std::int64_t>();
  std::int64_t index = 0;
  for (const std::int64_t count : times) next = std::fill_n(next, count, index++);
  return take(a, indices, axis);
}

NDArray roll(const NDArray& a, Int shift, Int axis) {
  const int place = normalize_axis("roll", axis, a.shape());
  NDArray out = kernel::allocate_like(a, a.shape(), a.dtype());
  roll_into(out, a, shift, place);
  return out;
}

NDArray roll(const NDArray& a, Int shift) {
  NDArray out(a.shape(), a.dtype());
  roll_into(out.ravel(), a.ravel(), shift, 0);
  return out;
}

NDArray pad(const NDArray& a, const std::vector<PadWidth>& widths, PadOptions options) {
  if (widths.size() != 1 && widths.size() != a.shape().size()) {
    fail<ShapeError>("pad: shape {} needs 1 or {} pairs of widths, not {}", a.shape(), a.rank(),
                     widths.size());
  }
  const bool is_constant = options.mode == PadMode::constant;
  if (is_constant) check_fits("pad", options.value, a.dtype());
  Shape shape = a.shape();
  std::vector<Index> inside;
  for (int axis = 0; axis < a.rank(); ++axis) {
    const auto [before, after] = widths[inside.size() % widths.size()];
    if (std::min(before.value, after.value) < 0 ||
        std::max(before.value, after.value) > max_extent) {
      fail("pad: widths must be 0 to 2^59, not {} and {}", before.value, after.value);
    }
    if (!is_constant && shape[axis] == 0 && before.value + after.value > 0) {
      fail<ShapeError>("pad: only a constant can pad the empty axis {} of shape {}", axis,
                       a.shape());
    }
    inside.emplace_back(range(before.value, before.value + shape[axis]));
    shape[axis] += before.value + after.value;
  }
  NDArray out = kernel::allocate_like(a, checked_shape("pad", shape), a.dtype());
  const std::int64_t slices = a.rank() > 2 && shape[0] == a.shape()[0] ? shape[0] : 0;
  constexpr std::int64_t slab_bytes = 256 << 10;
  const std::int64_t slabs = std::min(slices, out.size() * itemsize(a.dtype()) / slab_bytes);
  if (slabs < 2 * num_threads() || !out.is_contiguous()) {
    pad_into(out, a, inside, options);
    return out;
  }
  // Borders take passes of their own, so a batch is padded in slabs that stay in the cache.
  inside[0] = all;
  kernel::parallel_for(slabs, out.size() / slabs, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t k = begin; k < end; ++k) {
      const Range slab = range(k * slices / slabs, (k + 1) * slices / slabs);
      pad_into(out(slab), a(slab), inside, options);
    }
  });
  return out;
}

NDArray pad(const NDArray& a, Int width, PadOptions options) {
  return pad(a, {PadWidth{width, width}}, options);
}

}  // namespace nd
