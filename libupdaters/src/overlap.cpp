#include "overlap.h"

#include <nd/kernel/arrays.h>
#include <nd/kernel/fail.h>

#include <algorithm>

namespace nd::updaters {
namespace {

// The arrays of a step, by their slots.
struct Slots {
  std::span<Item> items;
  bool subtracts;
  const NDArray* state;

  [[nodiscard]] bool is_state(std::size_t slot) const { return slot == 2 * items.size(); }
  static bool is_written(std::size_t slot) { return slot % 2 == 0; }
  const NDArray*& operator[](std::size_t slot) {
    if (is_state(slot)) return state;
    return is_written(slot) == subtracts ? items[slot / 2].value : items[slot / 2].gradient;
  }
};

void separate(std::string_view op, Slots& slots, std::size_t first, std::size_t second,
              std::deque<NDArray>& copies) {
  const NDArray& a = *slots[first];
  const NDArray& b = *slots[second];
  if ((!Slots::is_written(first) && !Slots::is_written(second)) || !kernel::may_overlap(a, b))
    return;
  if (slots.is_state(second)) {
    fail("{}: the state must not share memory with the parameters or the gradient", op);
  }
  if (Slots::is_written(first) && Slots::is_written(second)) {
    fail("{}: arrays {} and {} share elements; pass tied weights once, with their gradients summed",
         op, first / 2, second / 2);
  }
  if (first / 2 == second / 2 && kernel::same_elements(a, b)) return;
  const NDArray*& input = slots[Slots::is_written(first) ? second : first];
  input = &copies.emplace_back(input->dup());
}

}  // namespace

void Overlaps::add(const NDArray* array, std::size_t slot) {
  if (array == nullptr || array->size() == 0) return;
  const auto [first, last] = kernel::bounds_of(*array);
  extents_.push_back({first, last + 1, slot});
}

void Overlaps::resolve(std::string_view op, std::span<Item> items, bool subtracts,
                       const NDArray& state) {
  Slots slots{items, subtracts, &state};
  extents_.clear();
  copies_.clear();
  for (std::size_t slot = 0; slot <= 2 * items.size(); ++slot) add(slots[slot], slot);
  if (extents_ == known_apart_) return;

  known_apart_.clear();
  std::sort(extents_.begin(), extents_.end(), [](auto a, auto b) { return a.begin < b.begin; });
  bool are_apart = true;
  for (auto a = extents_.begin(); a != extents_.end(); ++a) {
    for (auto b = a + 1; b != extents_.end() && b->begin < a->end; ++b) {
      are_apart = false;
      separate(op, slots, std::min(a->slot, b->slot), std::max(a->slot, b->slot), copies_);
    }
  }
  if (!are_apart) return;
  std::sort(extents_.begin(), extents_.end(), [](auto a, auto b) { return a.slot < b.slot; });
  known_apart_ = extents_;
}

}  // namespace nd::updaters
