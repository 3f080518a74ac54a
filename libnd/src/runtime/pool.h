#pragma once

#include <cstdint>

namespace nd::pool {

/// Every block starts on a multiple of this.
inline constexpr std::int64_t alignment = 64;

/// A block of at least `bytes` > 0 bytes. Throws MemoryError if the system has none.
[[nodiscard]] void* allocate(std::int64_t bytes);

/// Returns a block, from any thread. `bytes` is what was asked for.
void deallocate(void* block, std::int64_t bytes) noexcept;

}  // namespace nd::pool
