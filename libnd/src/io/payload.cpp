#include "io/payload.h"

#include <nd/kernel/parallel.h>
#include <nd/ops/create.h>

#include <algorithm>

namespace nd::io {
namespace {

template <class Word, class Change>
void change_each(const NDArray& dense, Change change) {
  auto* words = static_cast<Word*>(dense.raw_data());
  kernel::parallel_for(dense.size(), 1, [&](std::int64_t begin, std::int64_t end) {
    std::transform(words + begin, words + end, words + begin, change);
  });
}

void swap_bytes(const NDArray& dense) {
  switch (itemsize(dense.dtype())) {
    case 2:
      return change_each<std::uint16_t>(dense, [](auto word) { return __builtin_bswap16(word); });
    case 4:
      return change_each<std::uint32_t>(dense, [](auto word) { return __builtin_bswap32(word); });
    case 8:
      return change_each<std::uint64_t>(dense, [](auto word) { return __builtin_bswap64(word); });
    default:
      return;
  }
}

bool needs_swap(DType dtype, std::endian byte_order) {
  return byte_order != std::endian::native && itemsize(dtype) > 1;
}

}  // namespace

Shape checked_shape(const Source& source, std::span<const std::uint64_t> extents) {
  if (extents.size() > max_rank) source.refuse("an array has more than {} axes", max_rank);
  try {
    const Shape shape(extents);
    static_cast<void>(element_count(shape));
    return shape;
  } catch (const ShapeError&) {
    source.refuse("its header claims the shape {}, which no file can hold", Shape(extents));
  }
}

NDArray read_payload(Source& source, const Payload& payload) {
  const auto& [dtype, shape, order, byte_order] = payload;
  const std::int64_t bytes = element_count(shape) * itemsize(dtype);
  const std::string what = fmt::format("the {} array of shape {}", dtype, shape);
  source.require(bytes, what);

  const bool swaps = needs_swap(dtype, byte_order);
  if (!swaps && dtype != boolean) {
    if (const MappedBytes mapped = source.take_mapped(bytes, itemsize(dtype))) {
      return wrap(static_cast<const void*>(mapped.get()), dtype, shape, dense_strides(shape, order),
                  mapped);
    }
  }

  NDArray a(shape, dtype, order);
  source.read(a.raw_data(), bytes, what);
  if (swaps) swap_bytes(a);
  // A bool that holds anything but 0 or 1 is undefined behaviour.
  if (dtype == boolean) change_each<std::uint8_t>(a, [](auto byte) { return byte != 0; });
  return a;
}

void write_payload(OutputFile& file, const NDArray& a, std::endian byte_order) {
  constexpr std::int64_t block_elements = 1 << 20;
  const bool swaps = needs_swap(a.dtype(), byte_order);
  if (a.is_contiguous() && !swaps) {
    file.write(bytes_of(a));
  } else if (a.size() <= block_elements) {
    const NDArray block = a.dup(Order::c);
    if (swaps) swap_bytes(block);
    file.write(bytes_of(block));
  } else if (a.dim(0) == 1) {
    write_payload(file, a(0), byte_order);
  } else {
    write_payload(file, a(range(0, a.dim(0) / 2)), byte_order);
    write_payload(file, a(range(a.dim(0) / 2, a.dim(0))), byte_order);
  }
}

}  // namespace nd::io
