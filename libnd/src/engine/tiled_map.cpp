// Walks a loop nest tile by tile, and presents each tile to a kernel as dense runs: in place where
// an operand's layout allows, staged where it does not.

#include "engine/tiled_map.h"

#include <nd/kernel/arrays.h>
#include <nd/kernel/parallel.h>
#include <nd/kernel/scratch.h>
#include <nd/kernel/stage.h>
#include <nd/kernel/traverse.h>

#include <algorithm>
#include <array>

#include "engine/runs.h"
#include "engine/tile_shape.h"

namespace nd::kernel {
namespace {

constexpr std::int64_t long_row = 64;  // elements that are worth a kernel call
constexpr std::int64_t least_slab_row_bytes = 32;
constexpr std::int64_t least_slab = 512;  // elements that are worth locating a tile

class TiledMap {
 public:
  TiledMap(const MapKernel& kernel, const Loop& loop, std::span<const Stream> streams,
           std::int64_t streamable_bytes)
      : kernel_(kernel),
        loop_(loop),
        streams_(streams),
        call_(kernel, loop.operands, streams[0].slot) {
    choose_tile(loop, streams, tile_);
    choose_staging(streamable_bytes > 0);
    for (int k = 0; k < loop.operands; ++k)
      call_.describe(streams[k].slot, streams[k].dtype, has_constant_rows(k));
    if (can_stream()) call_.consider_streaming(streamable_bytes);
    if (!call_.streams()) consider_slabs();
  }

  void run() const {
    std::int64_t tiles = 1;
    for (int axis = 0; axis < loop_.rank; ++axis) tiles *= tiles_along(axis);
    const std::int64_t work = loop_.size() / tiles * (kernel_.cost + 1);
    parallel_traverse(tiles, work,
                      [&](std::int64_t begin, std::int64_t end) { run_tiles(begin, end); });
  }

 private:
  static constexpr std::int64_t in_place = -1;
  // An input that is staged where the result will go costs no buffer and no trip through one.
  static constexpr std::int64_t in_output = -2;

  // A tile's extents, and where it starts in each stream.
  struct Tile {
    std::int64_t extents[max_rank];
    std::int64_t size;
    std::byte* starts[max_operands];
  };

  // What a thread's buffer for a stream holds, so that a broadcast tile is staged only once.
  struct Staged {
    const std::byte* start;
    std::int64_t size;
    std::uint32_t clipped_axes;
    bool operator==(const Staged&) const = default;
  };

  [[nodiscard]] std::int64_t tiles_along(int axis) const {
    return tile_[axis] == loop_.extents[axis] ? 1 : ceil_div(loop_.extents[axis], tile_[axis]);
  }

  [[nodiscard]] std::int64_t tile_size() const { return product(tile_, loop_.rank); }

  // How many of a tile's first axes are one run in a stream, in the dtype that the kernel sees.
  [[nodiscard]] int dense_rank(int stream) const {
    if (streams_[stream].stored != streams_[stream].dtype) return 0;
    std::int64_t step = 1;
    for (int axis = 0; axis < loop_.rank; ++axis) {
      if (tile_[axis] > 1 && loop_.strides[stream][axis] != step) return axis;
      // A tile at the edge is shorter, so nothing carries on from an axis that is cut.
      step = tile_[axis] == loop_.extents[axis] ? step * tile_[axis] : INT64_MIN;
    }
    return loop_.rank;
  }

  [[nodiscard]] bool has_constant_rows(int stream) const {
    return (constant_rows_ >> stream & 1U) != 0;
  }

  [[nodiscard]] bool repeats_one_row(int stream) const {
    const std::int64_t* strides = loop_.strides[stream];
    return std::all_of(strides + 1, strides + loop_.rank,
                       [](std::int64_t stride) { return stride == 0; });
  }

  // Rows are made as long as they can be while every stream with long runs is still used in place.
  void choose_staging(bool is_output_unread) {
    if (kernel_.function == nullptr) return;
    row_rank_ = loop_.rank;
    std::array<int, max_operands> ranks{};
    for (int stream = 0; stream < loop_.operands; ++stream) {
      ranks[stream] = dense_rank(stream);
      // A repeated row is staged once for many tiles, so it must be longer to be used in place.
      if (product(tile_, ranks[stream]) >= (repeats_one_row(stream) ? 4 * long_row : long_row))
        row_rank_ = std::min(row_rank_, ranks[stream]);
      if (loop_.strides[stream][0] == 0 && tile_[0] >= 2 * piece_length) {
        constant_rows_ |= 1U << stream;
        row_rank_ = 1;
      }
    }
    // With several outputs, a kernel may write the first before it has done with its inputs.
    const auto is_read = [](const Stream& stream) { return stream.access == Access::read; };
    bool has_room = is_output_unread && ranks[0] >= row_rank_ &&
                    std::all_of(streams_.begin() + 1, streams_.end(), is_read);
    for (int stream = loop_.operands - 1; stream >= 0; --stream) {
      if (ranks[stream] >= row_rank_) {
        buffers_[stream] = in_place;
      } else if (has_room && suits_output(stream)) {
        buffers_[stream] = in_output;
        has_room = false;
      } else {
        buffers_[stream] = buffer_bytes_;
        buffer_bytes_ += round_up(tile_size() * itemsize(streams_[stream].dtype), 64);
      }
    }
  }

  [[nodiscard]] bool can_stream() const {
    return kernel_.function != nullptr && buffers_[0] == in_place &&
           std::count(buffers_, buffers_ + loop_.operands, in_output) == 0 &&
           product(tile_, row_rank_) >= 4 * piece_length;
  }

  // A broadcast input is better in a buffer, where it may serve many tiles.
  [[nodiscard]] bool suits_output(int stream) const {
    const Stream& input = streams_[stream];
    return stream != 0 && input.stored == input.dtype && input.dtype == streams_[0].dtype &&
           std::count(loop_.strides[stream], loop_.strides[stream] + loop_.rank, 0) == 0;
  }

  // A kernel that walks the tile itself needs nothing staged, if its rows fill most of a vector.
  void consider_slabs() {
    if (kernel_.on_slabs == nullptr || loop_.strides[0][0] != 1 ||
        tile_[0] * itemsize(streams_[0].dtype) < least_slab_row_bytes)
      return;
    for (int k = 0; k < Slab::operands; ++k) {
      const std::int64_t step = loop_.strides[k][0];
      if (streams_[k].stored != streams_[k].dtype || step < 0 || step > 1) return;
    }
    if (loop_.strides[1][0] == 0 && loop_.strides[2][0] == 0) return;
    const int rank = std::min(loop_.rank, Slab::rank);
    if (product(tile_, rank) < std::min(tile_size(), least_slab)) return;
    std::fill(tile_ + rank, tile_ + loop_.rank, 1);
    uses_slabs_ = true;
    buffer_bytes_ = 0;
  }

  // Returns the axes on which the tile is cut short by the edge of the loop.
  std::uint32_t locate(const std::int64_t* position, Tile& tile) const {
    std::uint32_t clipped_axes = 0;
    tile.size = 1;
    for (int axis = 0; axis < loop_.rank; ++axis) {
      tile.extents[axis] = std::min(tile_[axis], loop_.extents[axis] - position[axis]);
      tile.size *= tile.extents[axis];
      clipped_axes |= tile.extents[axis] < tile_[axis] ? 1U << axis : 0;
    }
    for (int stream = 0; stream < loop_.operands; ++stream) {
      std::int64_t offset = loop_.origins[stream];
      for (int axis = 0; axis < loop_.rank; ++axis)
        offset += position[axis] * loop_.strides[stream][axis];
      tile.starts[stream] = advance(streams_[stream].data, streams_[stream].stored, offset);
    }
    return clipped_axes;
  }

  [[nodiscard]] Strided place_of(const Tile& tile, int stream) const {
    return {tile.starts[stream], streams_[stream].stored, loop_.strides[stream]};
  }

  [[nodiscard]] Slab slab_of(const Tile& tile) const {
    Slab slab{{tile.starts[0], tile.starts[1], tile.starts[2]}, {1, 1, 1}, {}};
    for (int axis = 0; axis < std::min(loop_.rank, Slab::rank); ++axis) {
      slab.extents[axis] = tile.extents[axis];
      for (int k = 0; k < Slab::operands; ++k) slab.strides[k][axis] = loop_.strides[k][axis];
    }
    return slab;
  }

  void run_tiles(std::int64_t begin, std::int64_t end) const {
    const Scratch scratch(buffer_bytes_);
    Staged staged[max_operands];
    for (int stream = 0; stream < loop_.operands; ++stream) staged[stream].start = nullptr;
    std::int64_t position[max_rank];
    std::int64_t rest = begin;
    for (int axis = 0; axis < loop_.rank; ++axis) {
      position[axis] = rest % tiles_along(axis) * tile_[axis];
      rest /= tiles_along(axis);
    }
    Tile tile;
    const Box box(tile.extents, static_cast<std::size_t>(loop_.rank));
    for (std::int64_t index = begin; index < end; ++index) {
      const std::uint32_t clipped_axes = locate(position, tile);
      if (kernel_.function == nullptr) {
        copy_box(place_of(tile, 0), place_of(tile, 1), box);
      } else if (uses_slabs_) {
        kernel_.on_slabs(slab_of(tile));
      } else {
        for (int k = 0; k < loop_.operands; ++k) {
          const Staged wanted{tile.starts[k], tile.size, clipped_axes};
          if (buffers_[k] == in_output) copy_box(place_of(tile, 0), place_of(tile, k), box);
          if (buffers_[k] < 0 || streams_[k].access == Access::write || staged[k] == wanted)
            continue;
          const std::int64_t length = tile.extents[0];
          if (has_constant_rows(k)) tile.extents[0] = std::min(length, piece_length);
          gather(scratch.data() + buffers_[k], streams_[k].dtype, place_of(tile, k), box);
          tile.extents[0] = length;
          staged[k] = wanted;
        }
        call_kernel(tile, scratch.data());
        for (int k = 0; k < loop_.operands; ++k) {
          if (buffers_[k] == in_place || streams_[k].access == Access::read) continue;
          scatter(place_of(tile, k), scratch.data() + buffers_[k], streams_[k].dtype, box);
        }
      }
      for (int axis = 0;
           axis < loop_.rank && (position[axis] += tile_[axis]) >= loop_.extents[axis]; ++axis) {
        position[axis] = 0;
      }
    }
    call_.finish();
  }

  [[nodiscard]] int home_of(int stream) const { return buffers_[stream] == in_output ? 0 : stream; }

  void call_kernel(const Tile& tile, std::byte* scratch) const {
    void* runs[max_operands];
    for (int k = 0; k < loop_.operands; ++k) {
      runs[streams_[k].slot] = buffers_[k] >= 0 ? scratch + buffers_[k] : tile.starts[home_of(k)];
    }
    if (row_rank_ == loop_.rank) return call_(runs, tile.size);

    // How far each run moves, in bytes, when an axis steps on and those before it start again.
    const std::int64_t length = product(tile.extents, row_rank_);
    std::int64_t moves[max_rank][max_operands];
    for (int k = 0; k < loop_.operands; ++k) {
      const std::int64_t staged = has_constant_rows(k) ? std::min(length, piece_length) : length;
      std::int64_t walked = 0;
      for (int axis = row_rank_; axis < loop_.rank; ++axis) {
        const std::int64_t move =
            buffers_[k] < 0 ? loop_.strides[home_of(k)][axis] - walked : staged;
        moves[axis][streams_[k].slot] = move * itemsize(streams_[k].dtype);
        walked += (tile.extents[axis] - 1) * loop_.strides[home_of(k)][axis];
      }
    }
    std::int64_t indices[max_rank] = {};
    for (std::int64_t done = 0;;) {
      call_(runs, length);
      if ((done += length) == tile.size) return;
      int axis = row_rank_;
      while (++indices[axis] == tile.extents[axis]) indices[axis++] = 0;
      move_runs(runs, moves[axis], loop_.operands);
    }
  }

  const MapKernel& kernel_;
  const Loop& loop_;
  std::span<const Stream> streams_;
  RunCaller call_;
  std::int64_t tile_[max_rank];
  int row_rank_ = 0;  // the kernel is called once for this many of a tile's first axes
  std::uint32_t constant_rows_ = 0;     // a bit for each stream that is staged a piece long
  std::int64_t buffers_[max_operands];  // each stream's offset in a thread's scratch, or in_place
  std::int64_t buffer_bytes_ = 0;
  bool uses_slabs_ = false;
};

}  // namespace

void run_tiled(const MapKernel& kernel, Loop& loop, std::span<const Stream> streams,
               std::int64_t streamable_bytes) {
  loop.make_ascending();
  loop.sort_axes();
  loop.merge_axes();
  TiledMap(kernel, loop, streams, streamable_bytes).run();
}

}  // namespace nd::kernel
