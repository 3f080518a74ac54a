#include "state.h"

#include <nd/kernel/arrays.h>
#include <nd/kernel/fail.h>
#include <nd/ops/create.h>
#include <nd/ops/reduce.h>

namespace nd::updaters {
namespace {

const char* precision(const Layout& layout) {
  return layout.has_masters ? "half-precision" : layout.dtype == f64 ? "f64" : "f32";
}

[[noreturn]] void fail_mismatch(std::string_view op, const Layout& bound, const Layout& wanted) {
  if (bound.dtype != wanted.dtype || bound.has_masters != wanted.has_masters) {
    fail<DTypeError>("{}: the state is for {} parameters, not {}", op, precision(bound),
                     precision(wanted));
  }
  if (bound.count != wanted.count || bound.arrays.size() != wanted.arrays.size()) {
    fail<ShapeError>(
        "{}: the state is for {} elements in {} array(s), not {} in {}; an updater steps the same "
        "arrays every time",
        op, bound.count, bound.arrays.size() / 2, wanted.count, wanted.arrays.size() / 2);
  }
  std::size_t k = 0;
  while (bound.arrays[k] == wanted.arrays[k]) ++k;
  if (k % 2 == 1)
    fail<ShapeError>("{}: the state is for another axis order of array {}", op, k / 2);
  fail<ShapeError>("{}: the state is for {} elements in array {}, not {}", op, bound.arrays[k],
                   k / 2, wanted.arrays[k]);
}

// A copy of a state in which the listed arrays go from row-major to their own order, or back.
NDArray moved(const NDArray& state, std::int64_t block_size, const std::vector<Reordering>& list,
              bool to_row_major) {
  if (list.empty()) return state;
  NDArray copy = state.dup();
  for (const auto& [offset, shape, strides] : list) {
    const Strides plain = dense_strides(shape);
    for (std::int64_t start = offset; start < state.size(); start += block_size) {
      kernel::view(copy, shape, to_row_major ? plain : strides, start)
          .assign(kernel::view(state, shape, to_row_major ? strides : plain, start));
    }
  }
  return copy;
}

}  // namespace

void check_state(std::string_view op, const NDArray& array, std::int64_t size, DType dtype) {
  if (array.size() != size) {
    fail<ShapeError>("{}: the state must have {} elements, not {}", op, size, array.size());
  }
  if (size > 0 && array.dtype() != dtype) {
    fail<DTypeError>("{}: the state must be {}, not {}", op, dtype, array.dtype());
  }
}

bool TurnWatch::is_watched(const NDArray& parameters) const {
  return parameters.raw_data() == watched_.raw_data() &&
         kernel::Internals::storage(parameters).get() == kernel::Internals::storage(watched_).get();
}

void TurnWatch::check(std::string_view op, const NDArray& parameters) const {
  if (other_.defined() && is_watched(parameters) &&
      !array_equal(parameters, other_, {.equal_nan = true})) {
    fail(
        "{}: parameters of shape {} and others are being stepped in turn, which mixes their state; "
        "pass them all in one call, or use one updater for each",
        op, parameters.shape());
  }
}

void TurnWatch::note(const NDArray& parameters) {
  // An array that only this holds cannot come back.
  if (!watched_.defined() || kernel::Internals::storage(watched_).is_unique())
    watched_ = parameters;
  // Borrowed memory may be gone by the next step.
  const detail::Storage* storage = kernel::Internals::storage(parameters).get();
  const bool is_owned = storage != nullptr && storage->pooled_bytes >= 0;
  other_ = is_owned && !is_watched(parameters) ? parameters : NDArray();
}

NDArray State::row_major() const { return moved(array, layout.count, reorderings, true); }

void State::reorder(const std::vector<Reordering>& wanted) {
  if (wanted == reorderings) return;
  std::vector<Reordering> list = wanted;
  array = moved(row_major(), layout.count, list, false);
  reorderings = std::move(list);
}

void State::check_layout(std::string_view op, const Layout& wanted) const {
  if (is_bound && wanted != layout) fail_mismatch(op, layout, wanted);
}

void State::fit(std::string_view op, const Layout& wanted, int wanted_blocks) {
  check_layout(op, wanted);
  if (is_bound && wanted_blocks <= blocks) return;

  const std::int64_t size = wanted.state_size(wanted_blocks);
  if (is_given || (!is_bound && array.size() > 0)) {
    check_state(op, array, size, wanted.dtype);
  } else if (size > 0) {
    NDArray grown = zeros({size}, wanted.dtype);
    if (is_bound) {  // Momentum was switched on, or a group was added, in mid-run.
      const std::int64_t masters = start_of(blocks);
      grown(range(0, masters)).assign(array(range(0, masters)));
      grown(range(start_of(wanted_blocks), none)).assign(array(range(masters, none)));
    }
    array = std::move(grown);
  }
  layout = wanted;
  blocks = wanted_blocks;
  is_bound = size > 0;  // Without state, any arrays will do next time.
}

void State::adopt(std::string_view op, const NDArray& view) {
  if (view.dtype() != compute_dtype(view.dtype())) {
    fail<DTypeError>("{}: the state must be f32 or f64, not {}", op, view.dtype());
  }
  kernel::check_writable(op, view);
  if (is_bound) check_state(op, view, layout.state_size(blocks), layout.dtype);
  NDArray flat = view.ravel();
  if (view.size() > 0 && flat.raw_data() != view.raw_data()) {
    fail<ShapeError>("{}: a state of shape {} and strides {} cannot be viewed as one vector", op,
                     view.shape(), view.strides());
  }
  array = std::move(flat);
  reorderings.clear();
  is_given = is_shared = true;
}

}  // namespace nd::updaters
