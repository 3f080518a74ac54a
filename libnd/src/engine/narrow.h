#pragma once

#include <nd/core/dtype.h>

#include <cstdint>

namespace nd::kernel {

/// Transposes `rows` short rows, a whole number of vectors, between two places that do not overlap.
/// In one the rows lie end to end. In the other their columns do.
using NarrowTransposer = void (*)(void* destination, const void* source, std::int64_t rows);

/// Which way a NarrowTransposer goes.
enum class Towards : std::uint8_t { columns, rows };

/// The transposer for rows of `width` f32 or f64 values. Null where `copy_box` is as fast.
NarrowTransposer narrow_transposer(DType dtype, std::int64_t width, Towards towards);

}  // namespace nd::kernel
