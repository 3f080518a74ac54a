#pragma once

#include <cstdint>

namespace nd::pool {

/// An aligned block from the system, on huge pages if it is large, or null if there is none.
[[nodiscard]] void* system_allocate(std::int64_t bytes) noexcept;

/// Gives back a block of `system_allocate(bytes)`.
void system_free(void* block, std::int64_t bytes) noexcept;

/// The machine's physical memory, in bytes.
[[nodiscard]] std::int64_t physical_memory() noexcept;

}  // namespace nd::pool
