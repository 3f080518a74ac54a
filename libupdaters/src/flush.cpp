#include "flush.h"

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace nd::updaters {
namespace {

#if defined(__x86_64__)
constexpr std::uint64_t flush_to_zero = _MM_FLUSH_ZERO_ON;
std::uint64_t floating_point_mode() { return _mm_getcsr(); }
void set_floating_point_mode(std::uint64_t mode) { _mm_setcsr(static_cast<unsigned>(mode)); }
#elif defined(__aarch64__)
constexpr std::uint64_t flush_to_zero = 1U << 24;  // FPCR.FZ
std::uint64_t floating_point_mode() {
  std::uint64_t mode = 0;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
void set_floating_point_mode(std::uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
#else
constexpr std::uint64_t flush_to_zero = 0;
std::uint64_t floating_point_mode() { return 0; }
void set_floating_point_mode(std::uint64_t /*mode*/) {}
#endif

}  // namespace

FlushScope::FlushScope() : saved_mode_(floating_point_mode()) {
  set_floating_point_mode(saved_mode_ | flush_to_zero);
}

FlushScope::~FlushScope() { set_floating_point_mode(saved_mode_); }

}  // namespace nd::updaters
