#include "reduce/tile.h"

#include <nd/kernel/arrays.h>
#include <nd/kernel/parallel.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>

namespace nd::reduce {
namespace {

// A stream is prefetched this far ahead.
constexpr std::int64_t reach = 4 << 10;
// A band of rows and the next, which is on its way, share the L1 cache with the states.
constexpr std::int64_t band_bytes = 8 << 10;
constexpr std::int64_t largest_band = 16 << 10;
constexpr std::int64_t fewest_band_rows = 8;

// Makes `tile` start `rows` rows further down.
void skip_rows(const Kernel& kernel, Tile& tile, std::int64_t rows) {
  for (int k = 0; k < 2; ++k) {
    tile.data[k] = kernel::advance(tile.data[k], kernel.input, rows * tile.row_strides[k]);
  }
  tile.rows -= rows;
}

bool has_adjacent_rows(const Tile& tile) {
  return tile.row_strides[0] == tile.width && tile.row_strides[1] == tile.width;
}

void along(const Kernel& kernel, Tile& tile, bool is_cached, States into) {
  if (!is_cached) {
    const std::int64_t row_bytes = tile.width * itemsize(kernel.input);
    const bool is_one_stream =
        tile.row_strides[0] == tile.width || tile.rows == 1 || row_bytes > 4 * reach;
    tile.ahead = is_one_stream ? reach
                               : kernel::ceil_div(reach, row_bytes) * tile.row_strides[0] *
                                     itemsize(kernel.input);
  }
  if (tile.rows >= fewest_narrow_rows && has_adjacent_rows(tile)) {
    if (const auto transpose = transposer_for(kernel, tile.width))
      return kernel.along_narrow(tile, transpose, into);
  }
  kernel.along(tile, into);
}

void across(const Kernel& kernel, Tile& tile, bool is_cached, States into) {
  const std::int64_t row_bytes = tile.width * itemsize(kernel.input);
  const std::int64_t most = kernel.is_tight ? 8 : 32;
  tile.band = is_cached ? most : std::clamp(band_bytes / row_bytes / 4 * 4, fewest_band_rows, most);
  if (!is_cached && tile.band * row_bytes <= largest_band) {
    if (tile.row_strides[0] == tile.width) {
      tile.ahead = std::max(std::min(tile.band, tile.rows) * row_bytes, reach);
    } else if (tile.rows >= 4 * tile.band) {
      tile.ahead = tile.band * tile.row_strides[0] * itemsize(kernel.input);
    }
  }
  kernel.across(tile, into);
}

// Positions in a wide row count wide rows. This makes them count the `group` narrow ones in each.
template <class Position>
void count_narrow_rows(Position* positions, const Tile& tile, std::int64_t group) {
  for (std::int64_t row = 0; row < group; ++row) {
    for (std::int64_t column = 0; column < tile.width; ++column, ++positions) {
      if (*positions >= 0)
        *positions = static_cast<Position>(tile.position + *positions * group + row);
    }
  }
}

// Reduces adjacent narrow rows as a few wide ones, then folds the wide states in halves.
[[gnu::noinline]] void across_side_by_side(const Kernel& kernel, Tile tile, std::int64_t group,
                                           bool is_cached, States into) {
  constexpr std::int64_t pitch = States::pitch_for(narrow_width * narrow_width);
  alignas(64) std::byte memory[(max_fields + 1) * pitch];
  const States wide{memory, pitch};
  auto* centers = wide.field<std::byte>(max_fields);
  const std::int64_t center_bytes = tile.width * itemsize(kernel.input);
  std::memcpy(centers, tile.centers, static_cast<std::size_t>(center_bytes));
  for (std::int64_t filled = center_bytes; filled < group * center_bytes; filled *= 2) {
    std::memcpy(centers + filled, centers, static_cast<std::size_t>(filled));
  }

  Tile part = tile;
  part.centers = centers;
  part.position = 0;
  part.rows = tile.rows / group;
  part.row_strides[0] = part.row_strides[1] = part.width = tile.width * group;
  across(kernel, part, is_cached, wide);
  if (kernel.is_indexed && itemsize(kernel.lane) == 4) {
    count_narrow_rows(wide.field<std::int32_t>(1), tile, group);
  } else if (kernel.is_indexed) {
    count_narrow_rows(wide.field<std::int64_t>(1), tile, group);
  }
  const std::int64_t row_bytes = tile.width * itemsize(kernel.lane);
  for (std::int64_t half = group / 2; half > 0; half /= 2) {
    kernel.merge(wide, wide.after(half * row_bytes), half * tile.width);
  }

  skip_rows(kernel, tile, part.rows * group);
  tile.position += part.rows * group;
  if (tile.rows != 0) {
    kernel.across(tile, into);
    kernel.merge(wide, into, tile.width);
  }
  for (int k = 0; k < kernel.fields; ++k) {
    std::memcpy(into.field(k), wide.field(k), static_cast<std::size_t>(row_bytes));
  }
}

}  // namespace

std::int64_t rows_side_by_side(std::int64_t width) {
  std::int64_t rows = narrow_width / std::gcd(width, narrow_width);
  while (rows * width < 3 * narrow_width) rows *= 2;
  return rows;
}

kernel::NarrowTransposer transposer_for(const Kernel& kernel, std::int64_t width) {
  if (width > widest_narrow_row) return nullptr;
  return kernel::narrow_transposer(itemsize(kernel.input), width, kernel::Towards::columns);
}

void reduce_tile(const Kernel& kernel, Tile& tile, bool is_along, bool is_cached, States into) {
  if (is_along) return along(kernel, tile, is_cached, into);
  if (tile.width < narrow_width && tile.rows > most_rows(kernel) / 2 && has_adjacent_rows(tile)) {
    const std::int64_t group = rows_side_by_side(tile.width);
    if (tile.rows >= group) return across_side_by_side(kernel, tile, group, is_cached, into);
  }
  across(kernel, tile, is_cached, into);
}

}  // namespace nd::reduce
