#pragma once

#include <nd/core/function_ref.h>
#include <nd/core/ndarray.h>

#include <cstdint>

namespace nd::detail {

/// The elements in a tile of `generate`. Random draws depend on it, so it never changes.
inline constexpr std::int64_t generated_tile = 1024;

/// Makes `count` values for the row-major positions from `first`, a multiple of `generated_tile`.
using TileMaker = FunctionRef<void(std::int64_t first, std::int64_t count, void* values)>;

/// Fills the writable array `out`, of any layout and dtype, with tiles that `make` gives as
/// `dtype`. `cost` is the time per element, in additions.
void generate(const NDArray& out, DType dtype, int cost, TileMaker make);

}  // namespace nd::detail
