#pragma once

#include <nd/core/api.h>

namespace nd {

/// The most threads that `set_num_threads` accepts.
inline constexpr int max_threads = 1024;

/// How many threads an op called from this thread may use, BLAS included. It is 1 inside a
/// SerialScope, inside an OpenMP parallel region and in a forked child.
[[nodiscard]] ND_API int num_threads();

/// Sets the thread count for the whole process. 0 restores the default: `ND_NUM_THREADS`, else
/// `OMP_NUM_THREADS`, else the cores that the affinity mask and the container's quota allow.
ND_API void set_num_threads(int count);

/// While it lives, ops called from the thread that made it use no other thread.
class ND_API SerialScope {
 public:
  SerialScope();
  ~SerialScope();
  SerialScope(const SerialScope&) = delete;
  SerialScope& operator=(const SerialScope&) = delete;
};

}  // namespace nd
