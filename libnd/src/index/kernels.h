#pragma once

#include <nd/kernel/map.h>

#include <cstdint>

namespace nd::detail {

/// The vectorised loops of the indexing ops, over dense runs. A mask is bytes that hold if
/// non-zero.
struct IndexKernels {
  /// Copies the `selected` values for which the `count` bytes of `mask` hold.
  using Compress = void (*)(void* out, std::int64_t selected, const void* values,
                            const std::uint8_t* mask, std::int64_t count);

  /// True if every index lies in [0, extent).
  bool (*are_below)(const std::int64_t* indices, std::int64_t count, std::int64_t extent);
  /// Replaces `values`, which lie in [0, limit), by their quotients, and writes their remainders.
  void (*divide)(std::int64_t* values, std::int64_t* remainders, std::int64_t count,
                 std::int64_t divisor, std::int64_t limit);
  std::int64_t (*count_selected)(const std::uint8_t* mask, std::int64_t count);
  /// For elements of 1, 2, 4 and 8 bytes.
  Compress compress[4];
  /// As `compress`, of the values `first`, `first + 1`, ...
  void (*compress_positions)(std::int64_t* out, std::int64_t selected, std::int64_t first,
                             const std::uint8_t* mask, std::int64_t count);
  /// Kernels of an updated and a read operand.
  kernel::MapFunction add_f32;
  kernel::MapFunction add_f64;
  kernel::MapFunction mask_f32;
  kernel::MapFunction mask_f64;
};

/// Those of the active target.
const IndexKernels& index_kernels();

}  // namespace nd::detail
