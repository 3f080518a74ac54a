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
    bits_ = __builtin_ia32_stmxcsr() & ~raised_exceptions;
#elif defined(__aarch64__)
    asm volatile("mrs %0, fpcr" : "=r"(bits_));
#else
    bits_ = static_cast<std::uint64_t>(std::fegetround());
#endif
  }

  /// The same mode, but giving 0 for subnormal results if the processor can.
  [[nodiscard]] FloatMode flushing() const {
    FloatMode mode = *this;
#if defined(__x86_64__)
    mode.bits_ |= 1U << 15;
#elif defined(__aarch64__)
    mode.bits_ |= 1U << 24;
#endif
    return mode;
  }

  /// Makes it the calling thread's mode.
  void adopt() const {
    if (bits_ == FloatMode().bits_) return;
#if defined(__x86_64__)
    __builtin_ia32_ldmxcsr(static_cast<unsigned>(bits_) |
                           (__builtin_ia32_stmxcsr() & raised_exceptions));
#elif defined(__aarch64__)
    asm volatile("msr fpcr, %0" : : "r"(bits_));
#else
    std::fesetround(static_cast<int>(bits_));
#endif
  }

 private:
  static constexpr unsigned raised_exceptions = 0x3F;  // x86 keeps these flags beside the mode

  std::uint64_t bits_;
};

}  // namespace nd::kernel
