#pragma once

#include <nd/kernel/map.h>

#include <array>
#include <string_view>

namespace nd::kernel {

/// Trees of arithmetic that have a kernel of their own. It saves passes and still rounds each step.
///
/// They are in prefix notation: `r` is the square root, and `.` is the kernel's next input. The
/// operands of `+` and `*` match in either order. Where several match, the first is taken.
inline constexpr std::array<std::string_view, 22> merged_trees{
    // clang-format off
    "-./*..+*r...", "-./*..+r..", "/*..+*r...", "/*..+r..", "/.+*r...", "/.+r..", "/*..r+..", "/.r+..",
    "+*..**...", "+*..*..", "-*..*..", "+**....", "-./*...", "+./*...",
    "+.*.-..", "+*...", "-*...", "-.*..", "*.+..", "*.-..", "**...", "/*...",
    // clang-format on
};

/// The f32 or f64 kernel of `merged_trees[tree]`.
[[nodiscard]] MapFunction merged_kernel(std::size_t tree, DType dtype);

}  // namespace nd::kernel
