#pragma once

#include <nd/core/api.h>
#include <nd/core/function_ref.h>

#include <cstdint>

namespace nd::kernel {

/// The least work worth a thread, counted in additions of one f32 element. It is a few times what
/// waking the team costs.
inline constexpr std::int64_t work_per_thread = 16 << 10;

/// `a / b`, rounded up.
constexpr std::int64_t ceil_div(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

/// The least multiple of `unit` that is not below `count`.
constexpr std::int64_t round_up(std::int64_t count, std::int64_t unit) {
  return ceil_div(count, unit) * unit;
}

/// Calls `body(begin, end)` on disjoint ranges that cover [0, count), at most one for each thread.
/// `work_per_item` is in the unit of `work_per_thread`; small jobs wake no thread. The ranges
/// depend on the thread count, so results must not depend on them. Ops that `body` calls run
/// serially, and an exception that it throws reaches the caller.
ND_API void parallel_for(std::int64_t count, std::int64_t work_per_item,
                         FunctionRef<void(std::int64_t, std::int64_t)> body);

/// While it lives, OpenMP libraries called from this thread (OpenBLAS, oneDNN) use `num_threads()`
/// threads. The host program's own setting comes back afterwards.
class ND_API ForeignThreadsScope {
 public:
  ForeignThreadsScope();
  ~ForeignThreadsScope();
  ForeignThreadsScope(const ForeignThreadsScope&) = delete;
  ForeignThreadsScope& operator=(const ForeignThreadsScope&) = delete;

 private:
  int host_threads_;
};

}  // namespace nd::kernel
