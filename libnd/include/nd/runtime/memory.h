#pragma once

#include <nd/core/api.h>

#include <cstdint>

namespace nd {

/// A snapshot of the memory pool, over all threads.
struct PoolStats {
  std::int64_t bytes_in_use = 0;        ///< Held by live arrays and running ops.
  std::int64_t bytes_cached = 0;        ///< Freed, and kept for reuse.
  std::int64_t peak_bytes = 0;          ///< The most that was ever in use and cached together.
  std::int64_t allocations = 0;         ///< Blocks handed out so far.
  std::int64_t system_allocations = 0;  ///< Those of them that had to come from the system.
};

/// The pool's current figures.
[[nodiscard]] ND_API PoolStats pool_stats();

/// False in sanitizer builds, where every block comes straight from the system.
[[nodiscard]] ND_API bool pool_enabled();

/// Gives the shared cache and the calling thread's cache back to the system.
ND_API void release_pool();

/// The most bytes that the shared cache keeps. Each thread keeps up to 4 MiB of small blocks more.
[[nodiscard]] ND_API std::int64_t pool_limit();

/// Sets `pool_limit()`. The default is an eighth of physical memory, and at most 2 GiB.
ND_API void set_pool_limit(std::int64_t bytes);

/// While it lives, freed blocks are kept for reuse whatever `pool_limit()` says, so a loop of any
/// size stops asking the system for memory. When the last one ends, the cache shrinks to the size
/// it had before. Arrays may outlive it.
class ND_API Workspace {
 public:
  Workspace();
  ~Workspace();
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;
};

}  // namespace nd
