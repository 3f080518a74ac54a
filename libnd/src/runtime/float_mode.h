#pragma once

#include <cfenv>
#include <cstdint>

namespace nd::kernel {

/// A thread's rounding direction and treatment of subnormals. `<cfenv>` can copy these too, but
/// takes about as long as waking the team.
class FloatMode {
 public:
  /// The calling thread's mode.
  FloatMode() {
#if defined(__x86_64__)
    constexpr unsigned raised_exceptions = 0x3F;
    bits_ = __builtin_ia32_stmxcsr() & ~raised_exceptions;
#elif defined(__aarch64__)
    asm volatile("mrs %0, fpcr" : "=r"(bits_));
#else
    bits_ = static_cast<std::uint64_t>(std::fegetround());
#endif
  }

  /// Makes it the calling thread's mode.
  void adopt() const {
    if (bits_ == FloatMode().bits_) return;
#if defined(__x86_64__)
    __builtin_ia32_ldmxcsr(static_cast<unsigned>(bits_));
#elif defined(__aarch64__)
    asm volatile("msr fpcr, %0" : : "r"(bits_));
#else
    std::fesetround(static_cast<int>(bits_));
#endif
  }

 private:
  std::uint64_t bits_;
};

}  // namespace nd::kernel
