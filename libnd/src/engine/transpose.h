#pragma once

#include <cstdint>
#include <span>

namespace nd::kernel {

/// Where each row of a matrix starts, in elements. With a table, one side of the matrix can be made
/// of several short axes.
using RowOffsets = std::span<const std::int64_t>;

/// Sets element `i` of destination row `j` to element `j * step` of source row `i`.
using Transposer = void (*)(void* destination, RowOffsets destination_rows, const void* source,
                            RowOffsets source_rows);

/// The active target's transposer for elements of `itemsize` bytes and a `step` of 1 or 2.
[[nodiscard]] Transposer transposer(std::int64_t itemsize, std::int64_t step);

}  // namespace nd::kernel
