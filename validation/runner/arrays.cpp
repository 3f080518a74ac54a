// The arrays that a trial lays out, and the watch kept on the memory around them.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "validation/runner/numbers.h"
#include "validation/runner/state.h"

namespace nd::validation {
namespace {

/// Elements on each side of an array: at least one vector of the widest target.
constexpr std::int64_t guard = 64;

constexpr std::string_view input_role = "input";

std::byte* bytes_of(const NDArray& array) { return static_cast<std::byte*>(array.raw_data()); }

/// The axes, from the slowest in memory to the fastest.
AxisList memory_order(Generator& random, int rank, Layout layout) {
  AxisList order;
  for (int axis = 0; axis < rank; ++axis) order.push_back(axis);
  if (layout == Layout::f) std::reverse(order.begin(), order.end());
  if (layout == Layout::transposed && rank >= 2) std::swap(order[rank - 2], order[rank - 1]);
  if (layout == Layout::permuted || (layout >= Layout::block && random.below(3) == 0)) {
    for (int axis = 1; axis < rank; ++axis) std::swap(order[axis], order[random.below(axis + 1)]);
  }
  return order;
}

/// An uninitialised view in `layout`, inside a buffer with room on each side.
Placed carve(Generator& random, const Shape& shape, DType dtype, Layout layout) {
  const AxisList order = memory_order(random, shape.rank(), layout);
  const bool is_cut = layout == Layout::block || layout == Layout::unit_axes;
  const bool is_stepped = layout == Layout::stepped || layout == Layout::reversed;
  const std::int64_t chosen = is_stepped ? random.below(std::max(shape.rank(), 1)) : -1;

  Shape outer;
  std::vector<Index> cuts;
  std::vector<Index> flips;
  AxisList inverse = order;
  for (int place = 0; place < shape.rank(); ++place) {
    const std::int64_t extent = shape[order[place]];
    const bool is_odd = is_stepped && (place == chosen || random.below(3) == 0);
    const std::int64_t step = is_odd && layout == Layout::stepped ? 2 + random.below(2) : 1;
    const std::int64_t start = is_cut ? random.below(2) : 0;
    const bool is_flipped = is_odd && (layout == Layout::reversed || random.below(4) == 0);
    outer.push_back(start + extent * step + (is_cut ? 1 : 0));
    cuts.emplace_back(range(start, start + extent * step, step));
    flips.emplace_back(range(none, none, is_flipped ? -1 : 1));
    inverse[order[place]] = place;
  }
  const std::int64_t count = element_count(outer);
  const std::int64_t first = guard + (is_cut ? 1 + random.below(7) : 0);
  const NDArray buffer({first + count + guard}, dtype);
  const NDArray dense = buffer(range(first, first + count)).reshape(outer);
  return {.view = dense.slice(cuts).slice(flips).permute(inverse), .buffer = buffer};
}

Layout next_layout(Trial::State& state) {
  const Layout layout = state.plan.layout;
  if (state.arrays.empty() || layout == Layout::c || state.random.below(2) == 0) return layout;
  return static_cast<Layout>(state.random.below(static_cast<int>(Layout::broadcast) + 1));
}

NDArray place(Trial::State& state, const Tensor& values, DType dtype, Layout layout,
              std::string_view role) {
  Placed placed = carve(state.random, values.shape, dtype, layout);
  if (state.plan.on_dense_copies) placed = carve(state.random, values.shape, dtype, Layout::c);
  const auto size = static_cast<std::size_t>(placed.buffer.size() * itemsize(dtype));

  // NaN around an input spoils any result that reads it. Around an output it would hide a stray
  // update, which leaves NaN as it was.
  const bool only_read = role == input_role && state.plan.layout != Layout::overlap;
  const int filler = dtype == boolean ? 1 : only_read && is_floating(dtype) ? 0xFF : 0x3B;
  std::memset(placed.buffer.raw_data(), filler, size);
  write(placed.view, values);

  placed.before.assign(bytes_of(placed.buffer), bytes_of(placed.buffer) + size);
  placed.role = role;
  if (role != input_role) placed.writable.push_back(placed.view);
  return state.arrays.emplace_back(std::move(placed)).view;
}

/// A view of `shape` that shares memory with `input`: itself, its mirror image, or a shifted run.
NDArray overlapping_view(std::int64_t choice, const Placed& input, const Shape& shape) {
  if (input.view.shape() == shape && choice < 2) {
    if (choice == 0 || shape.empty()) return input.view;
    return input.view.slice(-1, range(none, none, -1));
  }
  const std::int64_t first = choice == 2 ? guard - 1 : guard + 1;
  return input.buffer(range(first, first + element_count(shape))).reshape(shape);
}

}  // namespace

NDArray Trial::input(const Shape& shape, const Domain& domain) {
  const DType type = domain.dtype.value_or(dtype());
  const Layout layout = next_layout(state_);
  if (layout != Layout::broadcast || shape.empty()) {
    return place(state_, draw(shape, domain), type, layout, input_role);
  }
  Shape compact = shape;
  for (auto turns = integer(1, shape.rank()); turns > 0; --turns) compact[axis(shape.rank())] = 1;
  NDArray view = place(state_, draw(compact, domain), type, layout, input_role).broadcast_to(shape);
  state_.arrays.back().view = view;
  return state_.plan.on_dense_copies ? place(state_, read(view), type, Layout::c, input_role)
                                     : view;
}

NDArray Trial::input_of(const Tensor& values, std::optional<DType> dtype) {
  return place(state_, values, dtype.value_or(this->dtype()), next_layout(state_), input_role);
}

NDArray Trial::in_place(const Tensor& values, std::optional<DType> dtype) {
  return place(state_, values, dtype.value_or(this->dtype()), next_layout(state_),
               "in-place array");
}

NDArray Trial::output(const Shape& shape, std::optional<DType> dtype) {
  const DType type = dtype.value_or(this->dtype());
  const Tensor junk(shape, is_floating(type) ? NAN : 113);
  return place(state_, junk, type, next_layout(state_), "output");
}

NDArray Trial::output_over(const NDArray& input, const Shape& shape, std::optional<DType> dtype) {
  const std::int64_t choice = integer(0, 3);
  NDArray apart = output(shape, dtype);
  if (layout() != Layout::overlap || state_.plan.on_dense_copies) return apart;
  for (Placed& placed : state_.arrays) {
    const bool is_stretched = std::ranges::count(placed.view.strides(), 0) > 0;
    if (placed.view.raw_data() == input.raw_data() && input.dtype() == apart.dtype() &&
        input.size() >= apart.size() && !is_stretched) {
      state_.arrays.back().view = overlapping_view(choice, placed, shape);
      state_.arrays.back().role = "output over an input";
      return placed.writable.emplace_back(state_.arrays.back().view);
    }
  }
  return apart;
}

void Trial::State::check_untouched() {
  int number = 0;
  for (Placed& placed : arrays) {
    ++number;
    const std::byte* const now = bytes_of(placed.buffer);
    const std::int64_t width = itemsize(placed.buffer.dtype());
    for (const NDArray& view : placed.writable) {
      for_each_address(view, [&](std::byte* element) {
        std::memcpy(&placed.before[element - now], element, width);
      });
    }
    if (std::memcmp(placed.before.data(), now, placed.before.size()) == 0) continue;

    const std::byte* changed =
        std::mismatch(placed.before.begin(), placed.before.end(), now).second;
    changed -= (changed - now) % width;
    bool is_inside = false;
    for_each_address(placed.view, [&](std::byte* element) { is_inside |= element == changed; });
    throw Mismatch(fmt::format("the op {} array {} ({}), at offset {} from its first element",
                               is_inside ? "modified" : "wrote outside", number, placed.role,
                               (changed - bytes_of(placed.view)) / width));
  }
}

std::string Trial::State::describe() const {
  std::string text;
  int number = 0;
  for (const Placed& placed : arrays) {
    text += fmt::format("array {} ({}): {} {}, strides {}\n", ++number, placed.role,
                        dtype_name(placed.view.dtype()), to_string(placed.view.shape()),
                        to_string(placed.view.strides()));
  }
  return text + notes;
}

}  // namespace nd::validation
