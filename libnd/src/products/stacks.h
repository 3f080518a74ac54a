#pragma once

#include <nd/kernel/parallel.h>
#include <nd/runtime/threads.h>

namespace nd::products {

/// Calls `body(begin, end)` over a stack of `count` matrices that cost `work` each. Threads take
/// whole matrices, unless the library allows one call at a time or a few large matrices would leave
/// threads idle; then each matrix gets them all.
template <class Body>
void share_stack(std::int64_t count, std::int64_t work, bool is_reentrant, const Body& body) {
  if (count <= 1 || !is_reentrant) return body(0, count);
  const std::int64_t threads = num_threads();
  const bool is_uneven = count < 8 * threads && count % threads != 0;
  if (is_uneven && work > 4 * kernel::work_per_thread) return body(0, count);
  kernel::parallel_for(count, work, body);
}

}  // namespace nd::products
