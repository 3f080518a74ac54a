#pragma once

#include <nd/kernel/map.h>

namespace nd::kernel {

/// An operand of a map that has passed its checks.
struct Stream {
  void* data;
  DType stored;  ///< The dtype in memory.
  DType dtype;   ///< The dtype that the kernel sees.
  Access access;
  int slot;  ///< Its place among the kernel's runs.
};

/// Runs `kernel` tile by tile over `loop`, whose operands are `streams`; the first is written.
/// A null function copies the second stream to the first, which has the same dtype.
/// `streamable_bytes` is for `RunCaller::consider_streaming`.
void run_tiled(const MapKernel& kernel, Loop& loop, std::span<const Stream> streams,
               std::int64_t streamable_bytes);

}  // namespace nd::kernel
