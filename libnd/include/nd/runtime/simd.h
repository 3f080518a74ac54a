#pragma once

#include <nd/core/api.h>

#include <string>
#include <string_view>
#include <vector>

namespace nd {

/// The instruction set that kernels run on: "avx512", "avx2" or "baseline". By default it is the
/// one that `ND_SIMD` names, else the best that this CPU has.
[[nodiscard]] ND_API std::string simd_target();

/// The targets that this build holds and this CPU runs, best first.
[[nodiscard]] ND_API std::vector<std::string> simd_targets();

/// Switches the whole process to one of `simd_targets()`. Call it while no op is running.
ND_API void set_simd_target(std::string_view name);

}  // namespace nd
