#pragma once

#include <cstdint>

namespace nd::kernel {

/// The fewest rows that a NarrowTransposer takes.
inline constexpr std::int64_t least_narrow_rows = 16;

/// Transposes `rows` short rows between two places that do not overlap. In one the rows lie end to
/// end. In the other their columns are dense, and `pitch` elements apart.
using NarrowTransposer = void (*)(void* destination, const void* source, std::int64_t rows,
                                  std::int64_t pitch);

/// Which way a NarrowTransposer goes.
enum class Towards : std::uint8_t { columns, rows };

/// The transposer for rows of `width` elements of `itemsize` bytes. Null where squares are as fast.
NarrowTransposer narrow_transposer(std::int64_t itemsize, std::int64_t width, Towards towards);

}  // namespace nd::kernel
