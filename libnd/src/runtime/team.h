#pragma once

#include <nd/core/function_ref.h>

namespace nd::kernel {

/// Calls `run_part(0)` to `run_part(parts - 1)`, on this thread and on the library's workers, which
/// start when they are first needed. If another thread has the workers, this one does it all.
/// `run_part` must not throw.
void run_on_team(int parts, FunctionRef<void(int)> run_part);

}  // namespace nd::kernel
