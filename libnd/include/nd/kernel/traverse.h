#pragma once

#include <nd/core/api.h>
#include <nd/core/function_ref.h>

#include <cstdint>

namespace nd::kernel {

/// `parallel_for` for a pass over memory whose order does not matter. Every other pass takes each
/// thread's range in a few blocks from last to first. So an op begins with what the op before it
/// touched last, which is the part of a large array that is still in cache.
ND_API void parallel_traverse(std::int64_t count, std::int64_t work_per_item,
                              FunctionRef<void(std::int64_t, std::int64_t)> body);

}  // namespace nd::kernel
