#pragma once

#include <nd/kernel/parallel.h>
#include <nd/runtime/threads.h>

namespace nd::products {

/// What one matrix of a stack costs, and what may be done with it.
struct StackWork {
  std::int64_t work;  ///< In the unit of `kernel::work_per_thread`.
  bool is_large;      ///< One matrix can keep several threads busy.
  bool is_reentrant;  ///< Several matrices may be worked on at once.
};

/// Calls `body(begin, end)` over a stack of `count` matrices. Threads take whole matrices, unless a
/// few large ones would leave some of them idle; then each matrix in turn gets them all.
template <class Body>
void share_stack(std::int64_t count, const StackWork& each, const Body& body) {
  const std::int64_t threads = num_threads();
  const bool is_uneven = count < 8 * threads && count % threads != 0;
  if (!each.is_reentrant || (is_uneven && each.is_large)) return body(0, count);
  kernel::parallel_for(count, each.work, body);
}

}  // namespace nd::products
