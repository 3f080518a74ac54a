#pragma once

#include <nd/kernel/arrays.h>

namespace nd::kernel {

/// True if `a` may write to a whole pool block that nothing else refers to.
inline bool owns_whole_block(const NDArray& a) {
  const detail::StorageRef& storage = Internals::storage(a);
  return a.defined() && !a.is_read_only() && storage.is_unique() &&
         storage.get()->pooled_bytes == a.size() * itemsize(a.dtype());
}

}  // namespace nd::kernel
