#include "reduce/plan.h"

#include <nd/kernel/parallel.h>

#include <algorithm>
#include <cstdlib>

namespace nd::reduce {
namespace {

constexpr std::int64_t usual_tile = 32 << 10;
// With fewer rows in a tile, merging its states would take much of the time.
constexpr std::int64_t fewest_rows = 64;
// A tile with fewer elements costs more to set up than to stage with its neighbours.
constexpr std::int64_t smallest_tile = 128;
// The states of this many outputs stay in the L1 cache.
constexpr std::int64_t most_outputs = 2048;
// Rows that are read in place are cut less often, since each cut breaks a stream from memory.
constexpr std::int64_t longest_row = 2 * most_outputs;
// Up to this many rows are staged whole, so that they are read in order.
constexpr std::int64_t most_whole_rows = 96;
// Fewer outputs than this leave most of a vector idle.
constexpr std::int64_t fewest_columns = 8;

// How far apart the innermost visits of `loop` lie. A loop that does not move is never innermost.
std::int64_t inner_step(const kernel::Loop& loop) {
  return loop.extents[0] == 1 || loop.strides[0][0] == 0 ? INT64_MAX : std::abs(loop.strides[0][0]);
}

}  // namespace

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

  flat_size_ = kept.extents[0];
  const auto continues = [&](int k) {
    return kept.strides[k][flat_rank] == kept.strides[k][0] * flat_size_;
  };
  while (flat_rank < kept.rank && continues(0) && continues(inputs.count - 1)) {
    flat_size_ *= kept.extents[flat_rank++];
  }

  is_along = goes_along(kernel);
  if (is_along) {
    cut_along(kernel);
  } else {
    cut_across(kernel);
  }
}

// True if the kernel can read the elements of `input` without converting them.
bool Plan::is_ready(const Kernel& kernel, int input) const {
  const NDArray& array = *inputs.arrays[input];
  return inputs.read_as == kernel.input ? reads_as_is(kernel, array)
                                        : array.dtype() == inputs.read_as;
}

// True if tiles that are read in place would be too small to pay for themselves.
bool Plan::has_small_tiles() const {
  return (reduced.rank > 1 || flat_rank < kept.rank) &&
         reduced.extents[0] * flat_size_ < smallest_tile;
}

bool Plan::goes_along(const Kernel& kernel) const {
  const std::int64_t length = reduced.size();
  const std::int64_t count = kept.size();
  if (count < fewest_columns) {
    const bool rows_join =
        count > 1 && kept.strides[0][0] == 1 && reduced.strides[0][0] == flat_size_;
    return !rows_join && length >= count;
  }
  if (length < shortest_run) {
    // The kernel transposes adjacent rows itself. Others are transposed as they are staged.
    bool is_packed = reduced.rank == 1 && flat_size_ >= fewest_narrow_rows &&
                     transposer_for(kernel, length) != nullptr;
    for (int k = 0; k < inputs.count; ++k) {
      is_packed = is_packed && reduced.strides[k][0] == 1 && kept.strides[k][0] == length &&
                  is_ready(kernel, k);
    }
    return is_packed;
  }
  // With a broadcast first input, as in all pairs, the kept axis does not move and a run is best.
  return inner_step(reduced) < inner_step(kept);
}

// Returns whether any input is staged. All are if a tile gathers several axes into one.
bool Plan::choose_staging(const Kernel& kernel, bool gathers_axes) {
  const kernel::Loop& inner = is_along ? reduced : kept;
  for (int k = 0; k < inputs.count; ++k) {
    const bool is_dense = inner.strides[k][0] == 1 || inner.extents[0] == 1;
    is_staged[k] = gathers_axes || !is_dense || !is_ready(kernel, k);
  }
  return is_staged[0] || is_staged[1];
}

void Plan::cut_along(const Kernel& kernel) {
  const std::int64_t run = reduced.extents[0];
  const bool gathers_axes = (reduced.rank > 1 && run < shortest_run) || has_small_tiles();
  std::int64_t room = usual_tile;
  std::int64_t longest = usual_tile;
  int output_rank = flat_rank + 1;
  if (choose_staging(kernel, gathers_axes)) {
    room = staging_bytes / itemsize(kernel.input);
    // Outputs that share cache lines are staged together, so that each line is fetched once.
    const bool interleaves = inner_step(kept) < inner_step(reduced) || run < shortest_run;
    longest = interleaves ? room / std::min(kept.size(), shortest_run) : room;
    output_rank = is_staged[0] && is_staged[inputs.count - 1] ? max_rank : flat_rank;
  }
  terms = Pieces(reduced, longest, gathers_axes ? max_rank : 1).evened(128);
  outputs = Pieces(kept, std::min(room / terms.largest(), most_outputs), output_rank).evened(16);
}

void Plan::cut_across(const Kernel& kernel) {
  const std::int64_t width = flat_size_;
  const auto has_adjacent_rows = [&](int k) { return reduced.strides[k][0] == width; };
  const bool rows_join =
      width < narrow_width && has_adjacent_rows(0) && has_adjacent_rows(inputs.count - 1);
  const bool gathers_axes = (flat_rank < kept.rank && width < fewest_columns &&
                             !(rows_join && reduced.extents[0] > most_rows(kernel) / 2)) ||
                            has_small_tiles();
  if (choose_staging(kernel, gathers_axes)) {
    const std::int64_t room = staging_bytes / itemsize(kernel.input);
    const std::int64_t widest =
        room / (reduced.size() < most_whole_rows ? reduced.size() : shortest_run);
    const int output_rank = is_staged[0] && is_staged[inputs.count - 1] ? max_rank : flat_rank;
    outputs = Pieces(kept, std::min(widest / 16 * 16, most_outputs / 2), output_rank).evened(16);
    const std::int64_t columns = outputs.largest();
    const auto joins = [&](int k) {
      return is_staged[k] || (columns == width && has_adjacent_rows(k));
    };
    const std::int64_t group = columns < narrow_width && joins(0) && joins(inputs.count - 1)
                                   ? rows_side_by_side(columns)
                                   : 1;
    terms = Pieces(reduced, std::min(room / columns, most_rows(kernel) * group),
                   gathers_axes ? max_rank : 1);
    return;
  }
  const std::int64_t rows =
      std::min(std::max(2 * usual_tile / width, fewest_rows), most_rows(kernel));
  const std::int64_t group = rows_join ? rows_side_by_side(width) : 1;
  terms = Pieces(reduced, rows / 8 * 8 * group, 1).evened(4 * group);
  const std::int64_t layered = std::min(usual_tile / reduced.size(), most_outputs);
  outputs = (2 * width <= layered ? Pieces(kept, layered, flat_rank + 1)
                                  : Pieces(kept, longest_row, flat_rank))
                .evened(64);
}

}  // namespace nd::reduce
