// Cuts a loop nest into tiles that fit the first-level cache, and presents each to a kernel as
// dense runs: in place where an operand's layout allows, through a buffer where it does not.

#include "engine/tiled_map.h"

#include <nd/kernel/arrays.h>
#include <nd/kernel/parallel.h>
#include <nd/kernel/scratch.h>
#include <nd/kernel/stage.h>

#include <algorithm>
#include <cstdlib>

namespace nd::kernel {
namespace {

constexpr std::int64_t tile_bytes = 16 << 10;  // of the widest operand
// A transpose reads in short pieces, so it is given longer rows, at the price of second-level
// cache.
constexpr std::int64_t transposing_tile_bytes = 64 << 10;
constexpr std::int64_t run_bytes = 128;  // what each operand should touch in one piece
constexpr std::int64_t long_row = 64;    // elements that are worth a kernel call
// An operand that is constant along a long row is staged for this much of it, and used repeatedly.
constexpr std::int64_t piece_length = 256;

class TiledMap {
 public:
  TiledMap(const MapKernel& kernel, const Loop& loop, std::span<const Stream> streams)
      : kernel_(kernel), loop_(loop), streams_(streams) {
    choose_tile();
    choose_staging();
  }

  void run() const {
    std::int64_t tiles = 1;
    for (int axis = 0; axis < loop_.rank; ++axis) tiles *= tiles_along(axis);
    const std::int64_t work = loop_.size() / tiles * (kernel_.cost + (buffer_bytes_ > 0 ? 1 : 0));
    parallel_for(tiles, work, [&](std::int64_t begin, std::int64_t end) { run_tiles(begin, end); });
  }

 private:
  static constexpr std::int64_t in_place = -1;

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

  [[nodiscard]] std::int64_t tile_size() const {
    std::int64_t size = 1;
    for (int axis = 0; axis < loop_.rank; ++axis) size *= tile_[axis];
    return size;
  }

  // Widens the tile along a stream's fastest axes until it uses whole cache lines of that stream.
  void cover_lines_of(int stream) {
    std::uint32_t covered = 0;
    for (std::int64_t wanted = run_bytes / itemsize(streams_[stream].stored); wanted > 1;) {
      int fastest = -1;
      for (int axis = 0; axis < loop_.rank; ++axis) {
        const std::int64_t stride = std::abs(loop_.strides[stream][axis]);
        if (stride == 0 || (covered >> axis & 1U) != 0) continue;
        if (fastest < 0 || stride < std::abs(loop_.strides[stream][fastest])) fastest = axis;
      }
      // A stream that is broadcast along axis 0 is read so little that its lines do not matter.
      if (fastest < 0 || loop_.strides[stream][0] == 0) return;
      covered |= 1U << fastest;
      tile_[fastest] = std::max(tile_[fastest], std::min(wanted, loop_.extents[fastest]));
      wanted = ceil_div(wanted, tile_[fastest]);
    }
  }

  void choose_tile() {
    std::int64_t widest = 1;
    for (const Stream& stream : streams_)
      widest = std::max({widest, itemsize(stream.dtype), itemsize(stream.stored)});
    const std::int64_t sharing = widest * (streams_.size() > 6 ? 2 : 1);
    std::int64_t capacity = tile_bytes / sharing;
    if (loop_.size() <= capacity) {
      std::copy_n(loop_.extents, loop_.rank, tile_);
      return;
    }
    std::fill_n(tile_, loop_.rank, 1);
    for (int stream = 0; stream < loop_.operands; ++stream) cover_lines_of(stream);
    if (tile_size() >= 16 * tile_[0] && loop_.size() * sharing >= 8 * transposing_tile_bytes)
      capacity = transposing_tile_bytes / sharing;
    while (tile_size() > capacity) {
      std::int64_t& longest = *std::max_element(tile_, tile_ + loop_.rank);
      longest = ceil_div(longest, 2);
    }
    for (int axis = 0; axis < loop_.rank; ++axis) {
      const std::int64_t room = capacity / (tile_size() / tile_[axis]);
      if (room < loop_.extents[axis]) {
        tile_[axis] = std::max(tile_[axis], room >= 16 ? room / 16 * 16 : room);
        return;
      }
      tile_[axis] = loop_.extents[axis];
    }
  }

  [[nodiscard]] bool has_dense_rows(int stream) const {
    return streams_[stream].stored == streams_[stream].dtype && loop_.strides[stream][0] == 1;
  }

  [[nodiscard]] bool has_dense_tiles(int stream) const {
    std::int64_t step = 1;
    for (int axis = 0; axis < loop_.rank; ++axis) {
      if (tile_[axis] > 1 && loop_.strides[stream][axis] != step) return false;
      step = tile_[axis] == loop_.extents[axis] ? step * tile_[axis] : INT64_MIN;
      if (step < 0)
        return std::all_of(tile_ + axis + 1, tile_ + loop_.rank,
                           [](std::int64_t extent) { return extent == 1; }) &&
               has_dense_rows(stream);
    }
    return has_dense_rows(stream);
  }

  [[nodiscard]] bool has_constant_rows(int stream) const {
    return (constant_rows_ >> stream & 1U) != 0;
  }

  [[nodiscard]] std::int64_t staged_row_length(const Tile& tile, int stream) const {
    return has_constant_rows(stream) ? std::min(tile.extents[0], piece_length) : tile.extents[0];
  }

  [[nodiscard]] bool repeats_one_row(int stream) const {
    const std::int64_t* strides = loop_.strides[stream];
    return std::all_of(strides + 1, strides + loop_.rank,
                       [](std::int64_t stride) { return stride == 0; });
  }

  void choose_staging() {
    if (kernel_.function == nullptr) return;
    // A repeated row is staged once for many tiles, so it must be longer to be worth using in
    // place.
    for (int stream = 0; stream < loop_.operands; ++stream) {
      by_row_ = by_row_ || (has_dense_rows(stream) && !has_dense_tiles(stream) &&
                            tile_[0] >= (repeats_one_row(stream) ? 4 * long_row : long_row));
    }
    for (int stream = 0; stream < loop_.operands; ++stream) {
      if (loop_.strides[stream][0] == 0 && tile_[0] >= 2 * piece_length)
        constant_rows_ |= 1U << stream;
    }
    by_row_ = by_row_ || constant_rows_ != 0;
    for (int stream = 0; stream < loop_.operands; ++stream) {
      buffers_[stream] = in_place;
      if (by_row_ ? has_dense_rows(stream) : has_dense_tiles(stream)) continue;
      buffers_[stream] = buffer_bytes_;
      buffer_bytes_ += round_up(tile_size() * itemsize(streams_[stream].dtype), 64);
    }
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
      } else {
        for (int k = 0; k < loop_.operands; ++k) {
          const Staged wanted{tile.starts[k], tile.size, clipped_axes};
          if (buffers_[k] == in_place || streams_[k].access == Access::write || staged[k] == wanted)
            continue;
          const std::int64_t length = std::exchange(tile.extents[0], staged_row_length(tile, k));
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
  }

  void call_on_row(void* const* row, std::int64_t length) const {
    if (constant_rows_ == 0) return kernel_.function(row, length, kernel_.parameters);
    void* runs[max_operands];
    std::int64_t advances[max_operands];
    for (int k = 0; k < loop_.operands; ++k) {
      const int slot = streams_[k].slot;
      runs[slot] = row[slot];
      advances[slot] = has_constant_rows(k) ? 0 : piece_length * itemsize(streams_[k].dtype);
    }
    for (;; length -= piece_length) {
      kernel_.function(runs, std::min(length, piece_length), kernel_.parameters);
      if (length <= piece_length) return;
      for (int slot = 0; slot < loop_.operands; ++slot)
        runs[slot] = static_cast<std::byte*>(runs[slot]) + advances[slot];
    }
  }

  void call_kernel(const Tile& tile, std::byte* scratch) const {
    void* runs[max_operands];
    for (int k = 0; k < loop_.operands; ++k) {
      runs[streams_[k].slot] = buffers_[k] == in_place ? tile.starts[k] : scratch + buffers_[k];
    }
    if (!by_row_) return kernel_.function(runs, tile.size, kernel_.parameters);

    std::int64_t indices[max_rank] = {};
    for (std::int64_t done = 0;;) {
      call_on_row(runs, tile.extents[0]);
      if ((done += tile.extents[0]) == tile.size) return;
      int axis = 1;
      while (++indices[axis] == tile.extents[axis]) indices[axis++] = 0;
      for (int k = 0; k < loop_.operands; ++k) {
        std::int64_t step = staged_row_length(tile, k);
        if (buffers_[k] == in_place) {
          step = loop_.strides[k][axis];
          for (int inner = 1; inner < axis; ++inner)
            step -= (tile.extents[inner] - 1) * loop_.strides[k][inner];
        }
        void*& run = runs[streams_[k].slot];
        run = advance(run, streams_[k].dtype, step);
      }
    }
  }

  const MapKernel& kernel_;
  const Loop& loop_;
  std::span<const Stream> streams_;
  std::int64_t tile_[max_rank];
  bool by_row_ = false;                 // the kernel is called for each row, not once for the tile
  std::uint32_t constant_rows_ = 0;     // a bit for each stream that is staged a piece long
  std::int64_t buffers_[max_operands];  // each stream's offset in a thread's scratch, or in_place
  std::int64_t buffer_bytes_ = 0;
};

}  // namespace

void run_tiled(const MapKernel& kernel, Loop& loop, std::span<const Stream> streams) {
  loop.make_ascending();
  loop.sort_axes();
  loop.merge_axes();
  TiledMap(kernel, loop, streams).run();
}

}  // namespace nd::kernel
