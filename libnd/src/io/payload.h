#pragma once

#include <nd/core/ndarray.h>

#include <bit>
#include <span>

#include "io/output.h"
#include "io/source.h"

// The elements of an array as they lie in a file, which all binary formats share.

namespace nd::io {

static_assert(std::endian::native == std::endian::little);

/// What a file's header says about one array.
struct Payload {
  DType dtype = f32;
  Shape shape;
  Order order = Order::c;
  std::endian byte_order = std::endian::little;
};

/// The shape with these extents. Refuses one that no array can have.
Shape checked_shape(const Source& source, std::span<const std::uint64_t> extents);

/// Reads, or maps, the array. Memory is allocated only if the source can hold that much.
NDArray read_payload(Source& source, const Payload& payload);

/// Writes the elements in row-major order, copying only a block at a time.
void write_payload(OutputFile& file, const NDArray& a,
                   std::endian byte_order = std::endian::little);

/// The memory of a dense array.
inline std::string_view bytes_of(const NDArray& dense) {
  return {static_cast<const char*>(dense.raw_data()),
          static_cast<std::size_t>(dense.size() * itemsize(dense.dtype()))};
}

}  // namespace nd::io
