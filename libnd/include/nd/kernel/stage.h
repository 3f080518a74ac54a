#pragma once

#include <nd/core/dtype.h>

#include <cstdint>
#include <span>

// Staging: moving a tile between an array of any layout and dtype and the dense buffer that a
// kernel sees. Everything here runs on the calling thread and checks nothing.

namespace nd::kernel {

/// The extents of a tile. In a dense buffer, axis 0 is the fastest.
using Box = std::span<const std::int64_t>;

/// Where a tile lies in an array: its first element, and its stride along each axis of the Box.
struct Strided {
  void* data;
  DType dtype;
  const std::int64_t* strides;
};

/// Copies a tile between two places of one dtype that do not overlap. Transposes go through
/// registers, narrow ones such as [N, 3] to [3, N] included.
ND_API void copy_box(Strided destination, Strided source, Box box);

/// Copies a tile into the dense buffer `destination`, converting it to `dtype`.
ND_API void gather(void* destination, DType dtype, Strided source, Box box);

/// Copies a tile out of the dense buffer `source`, converting it from `dtype`.
ND_API void scatter(Strided destination, const void* source, DType dtype, Box box);

/// Converts a dense run, as `astype` does.
ND_API void convert(void* destination, DType to, const void* source, DType from,
                    std::int64_t count);

}  // namespace nd::kernel
