#pragma once

#include "reduce/kernel.h"

// Reducing one tile, in whichever way suits its shape.

namespace nd::reduce {

/// The most rows that go across in one tile, which bounds the chains of rounded additions.
constexpr std::int64_t most_rows(const Kernel& kernel) { return kernel.is_tight ? 64 : 256; }
/// Shorter rows are better transposed than reduced one at a time.
inline constexpr std::int64_t shortest_run = 16;
/// Rows narrower than this are laid side by side where they are adjacent in memory.
inline constexpr std::int64_t narrow_width = 32;

/// How many adjacent narrow rows make one wide row that fills whole vectors.
[[nodiscard]] std::int64_t rows_side_by_side(std::int64_t width);

/// What transposes adjacent rows of `width` elements for `kernel`. It may be null.
[[nodiscard]] kernel::NarrowTransposer transposer_for(const Kernel& kernel, std::int64_t width);

/// Reduces each row of `tile` if `is_along`, else each column. Unless `is_cached`, it also
/// prefetches what follows, for which it sets the tile's `band` and `ahead`.
void reduce_tile(const Kernel& kernel, Tile& tile, bool is_along, bool is_cached, States into);

}  // namespace nd::reduce
