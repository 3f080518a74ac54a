#include "engine/tile_shape.h"

#include <nd/kernel/parallel.h>

#include <algorithm>
#include <cstdlib>

namespace nd::kernel {
namespace {

// Sizes are those of the widest operand. A tile usually fits the first-level cache. A transpose
// reads in short pieces, so it is given longer ones, at the price of the second level.
constexpr std::int64_t tile_bytes = 16 << 10;
constexpr std::int64_t run_bytes = 128;
constexpr std::int64_t transposing_tile_bytes = 256 << 10;
constexpr std::int64_t transposing_run_bytes = 256;
constexpr std::int64_t least_large_tiles = 16;  // so that threads get even shares

class TileShape {
 public:
  TileShape(const Loop& loop, std::int64_t* extents) : loop_(loop), extents_(extents) {
    std::fill_n(extents, loop.rank, 1);
  }

  [[nodiscard]] std::int64_t size() const { return product(extents_, loop_.rank); }

  // Widens the tile along a stream's fastest axes until it has runs of `wanted` elements.
  void cover_run(int stream, std::int64_t wanted) {
    const std::int64_t* strides = loop_.strides[stream];
    // A stream that is broadcast along axis 0 is read so little that its runs do not matter.
    if (strides[0] == 0) return;
    for (std::uint32_t covered = 0; wanted > 1;) {
      int fastest = -1;
      for (int axis = 0; axis < loop_.rank; ++axis) {
        if (strides[axis] == 0 || (covered >> axis & 1U) != 0) continue;
        if (fastest < 0 || std::abs(strides[axis]) < std::abs(strides[fastest])) fastest = axis;
      }
      if (fastest < 0) return;
      covered |= 1U << fastest;
      widen(fastest, wanted);
      if (extents_[fastest] < loop_.extents[fastest]) return;
      wanted = (wanted + extents_[fastest] / 2) / extents_[fastest];
    }
  }

  // Brings the tile near to `capacity` elements. What room is left goes to the innermost axes.
  void fit(std::int64_t capacity) {
    while (size() > 2 * capacity) {
      std::int64_t& longest = *std::max_element(extents_, extents_ + loop_.rank);
      longest = ceil_div(longest, 2);
    }
    for (int axis = 0; axis < loop_.rank; ++axis) {
      const std::int64_t room = capacity / (size() / extents_[axis]);
      if (room > extents_[axis]) widen(axis, room);
      if (extents_[axis] < loop_.extents[axis]) return;
    }
  }

 private:
  // Takes about `wanted` of an axis: whole vectors, and so that no sliver is left at the end.
  void widen(int axis, std::int64_t wanted) {
    const std::int64_t extent = loop_.extents[axis];
    const std::int64_t parts = std::max<std::int64_t>((extent + wanted / 2) / wanted, 1);
    const std::int64_t part = ceil_div(extent, parts);
    extents_[axis] = std::clamp(round_up(part, part >= 16 ? 16 : 1), extents_[axis], extent);
  }

  const Loop& loop_;
  std::int64_t* extents_;
};

}  // namespace

void choose_tile(const Loop& loop, std::span<const Stream> streams, std::int64_t* tile) {
  std::int64_t widest = 1;
  for (const Stream& stream : streams)
    widest = std::max({widest, itemsize(stream.dtype), itemsize(stream.stored)});
  const std::int64_t sharing = widest * (streams.size() > 6 ? 2 : 1);
  if (loop.size() * sharing <= tile_bytes) {
    std::copy_n(loop.extents, loop.rank, tile);
    return;
  }
  TileShape shape(loop, tile);
  const auto cover_runs = [&](int count, std::int64_t bytes) {
    for (int k = 0; k < count; ++k) shape.cover_run(k, bytes / itemsize(streams[k].stored));
    return shape.size();
  };
  const std::int64_t for_output = cover_runs(1, run_bytes);
  const bool transposes = cover_runs(loop.operands, run_bytes) >= 8 * for_output;
  const std::int64_t bytes = transposes ? std::clamp(loop.size() * sharing / least_large_tiles,
                                                     tile_bytes, transposing_tile_bytes)
                                        : tile_bytes;
  if (bytes >= 4 * tile_bytes) cover_runs(loop.operands, transposing_run_bytes);
  shape.fit(bytes / sharing);
}

}  // namespace nd::kernel
