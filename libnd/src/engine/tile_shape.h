#pragma once

#include "engine/tiled_map.h"

namespace nd::kernel {

/// The size of the first `rank` axes of a tile.
inline std::int64_t product(const std::int64_t* extents, int rank) {
  std::int64_t size = 1;
  for (int axis = 0; axis < rank; ++axis) size *= extents[axis];
  return size;
}

/// Sets the extents of a `tile` that stays in cache, and that each stream touches in long runs.
void choose_tile(const Loop& loop, std::span<const Stream> streams, std::int64_t* tile);

}  // namespace nd::kernel
