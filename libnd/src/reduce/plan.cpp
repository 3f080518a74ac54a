#include "reduce/plan.h"

#include <nd/kernel/parallel.h>

#include <algorithm>
#include <cstdlib>
#include <numeric>

namespace nd::reduce {
namespace {

constexpr std::int64_t usual_tile = 32 << 10;
constexpr std::int64_t longest_run = 16 << 10;
// With fewer rows in a tile, merging its states would take much of the time.
constexpr std::int64_t fewest_rows = 64;
// A tile with fewer elements costs more to set up than to stage with its neighbours.
constexpr std::int64_t smallest_tile = 256;
// The states of this many outputs stay in the L1 cache.
constexpr std::int64_t most_outputs = 2048;
// Rows that are read in place are cut less often, since each cut breaks a stream from memory.
constexpr std::int64_t longest_row = 2 * most_outputs;
// Merging the lanes of a row takes several times as long when each carries a position.
constexpr std::int64_t shortest_indexed_run = 96;
// Fewer outputs than this leave most of a vector idle.
constexpr std::int64_t fewest_columns = 8;

// How far apart the innermost visits of `loop` lie. A loop that does not move is never innermost.
std::int64_t inner_step(const kernel::Loop& loop) {
  return loop.extents[0] == 1 || loop.strides[0][0] == 0 ? INT64_MAX : std::abs(loop.strides[0][0]);
}

}  // namespace

std::int64_t rows_side_by_side(std::int64_t width) {
  std::int64_t rows = narrow_width / std::gcd(width, narrow_width);
  while (rows * width < 3 * narrow_width) rows *= 2;
  return rows;
}

Plan::Plan(const Inputs& given, std::uint32_t axes, const Strides& output_strides,
           const Kernel& kernel)
    : inputs(given),
      kept(given.arrays[0]->shape(), ~axes),
      reduced(given.arrays[0]->shape(), axes) {
  for (int k = 0; k < inputs.count; ++k) {
    kept.add(inputs.arrays[k]->strides());
    reduced.add(inputs.arrays[k]->strides());
  }
  kept.add(output_strides);
  kept.make_ascending();
  kept.sort_axes();
  kept.merge_axes();
  if (!kernel.is_indexed) {
    reduced.make_ascending();
    reduced.sort_axes();
  }
  reduced.merge_axes();

  const std::int64_t length = reduced.size();
  const std::int64_t count = kept.size();
  if (count < fewest_columns) {
    const bool rows_join = count > 1 && !kernel.is_indexed && kept.strides[0][0] == 1 &&
                           reduced.strides[0][0] == kept.extents[0];
    is_along = !rows_join && length >= count;
  } else if (length < (kernel.is_indexed ? shortest_indexed_run : shortest_run)) {
    is_along = false;
  } else {
    // With a broadcast first input, as in all pairs, the kept axis does not move and a run is best.
    is_along = inner_step(reduced) < inner_step(kept);
  }
  if (is_along) {
    cut_along(kernel);
  } else {
    cut_across(kernel);
  }
}

// Returns whether any input is staged. All are if a tile gathers several axes into one.
bool Plan::choose_staging(const Kernel& kernel, bool gathers_axes) {
  const kernel::Loop& inner = is_along ? reduced : kept;
  for (int k = 0; k < inputs.count; ++k) {
    const bool is_dense = inner.strides[k][0] == 1 || inner.extents[0] == 1;
    const bool is_ready = inputs.read_as == kernel.input
                              ? reads_as_is(kernel, *inputs.arrays[k])
                              : inputs.arrays[k]->dtype() == inputs.read_as;
    is_staged[k] = gathers_axes || !is_dense || !is_ready;
  }
  return is_staged[0] || is_staged[1];
}

void Plan::cut_along(const Kernel& kernel) {
  const std::int64_t run = reduced.extents[0];
  const bool gathers_axes = (reduced.rank > 1 && run < shortest_run) ||
                            (reduced.rank + kept.rank > 2 && run * kept.extents[0] < smallest_tile);
  const int rank_limit = gathers_axes ? max_rank : 1;
  std::int64_t room = usual_tile;
  std::int64_t longest = longest_run;
  if (choose_staging(kernel, gathers_axes)) {
    room = staging_bytes / itemsize(kernel.input);
    // Outputs that share cache lines are staged together, so that each line is fetched once.
    const bool interleaves = inner_step(kept) < inner_step(reduced) || run < shortest_run;
    longest = std::min(longest, interleaves ? room / std::min(kept.size(), shortest_run) : room);
  }
  terms = Pieces(reduced, longest, rank_limit);
  outputs = Pieces(kept, std::min(room / terms.largest(), most_outputs), rank_limit);
}

void Plan::cut_across(const Kernel& kernel) {
  const std::int64_t width = kept.extents[0];
  const bool rows_join =
      width < narrow_width && !kernel.is_indexed && reduced.strides[0][0] == width;
  const bool gathers_axes =
      (kept.rank > 1 && width < fewest_columns && !rows_join) ||
      (reduced.rank + kept.rank > 2 && width * reduced.extents[0] < smallest_tile);
  const int rank_limit = gathers_axes ? max_rank : 1;
  if (choose_staging(kernel, gathers_axes)) {
    const std::int64_t room = staging_bytes / itemsize(kernel.input);
    // Short rows are staged whole, so that they are read in order.
    const std::int64_t widest =
        room / (reduced.size() < shortest_indexed_run ? reduced.size() : shortest_run);
    outputs = Pieces(kept, std::min(widest / 16 * 16, most_outputs / 2), rank_limit);
    const std::int64_t columns = outputs.largest();
    const std::int64_t group = columns < narrow_width ? rows_side_by_side(columns) : 1;
    terms = Pieces(reduced, std::min(room / columns, most_rows(kernel) * group), rank_limit);
    return;
  }
  // Equal pieces give threads equal work. Each but the last is a whole number of vectors.
  const std::int64_t share = kernel::ceil_div(width, kernel::ceil_div(width, longest_row));
  outputs = Pieces(kept, kernel::ceil_div(share, 64) * 64, 1);
  const std::int64_t rows =
      std::clamp(2 * usual_tile / outputs.largest(), fewest_rows, most_rows(kernel));
  terms = Pieces(reduced, rows_join ? rows * rows_side_by_side(width) : rows / 8 * 8, 1);
}

}  // namespace nd::reduce
