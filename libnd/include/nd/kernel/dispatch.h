#pragma once

// Chooses the SIMD targets, and picks among them at run time. Include it before any Highway header.
//
// Three targets keep build time down: AVX-512, AVX2 and a 128-bit baseline. Naming the baseline
// keeps Highway from falling back to its one-lane target, which lacks shuffles. SVE is left out
// because its vectors cannot be members of a class.

#if defined(__x86_64__)
#define HWY_BASELINE_TARGETS HWY_SSSE3
#if defined(ND_ONLY_BASELINE)
#define HWY_DISABLED_TARGETS (~HWY_SSSE3)
#else
#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | HWY_SSSE3))
#endif
#elif defined(__aarch64__)
#define HWY_BASELINE_TARGETS HWY_NEON
#define HWY_DISABLED_TARGETS (~HWY_NEON)
#else
#define HWY_BROKEN_EMU128 0
#define HWY_COMPILE_ONLY_EMU128
#endif

#include <hwy/detect_targets.h>
#include <nd/core/api.h>

#include <atomic>

namespace nd::kernel {

/// The targets that a build can hold.
enum class Target : int { unknown, baseline, avx2, avx512 };

namespace state {
ND_API extern std::atomic<Target> target;
ND_API Target choose_target();
}  // namespace state

/// The target that kernels run on now.
inline Target active_target() {
  const Target target = state::target.load(std::memory_order_relaxed);
  return target != Target::unknown ? target : state::choose_target();
}

/// The one of three builds of a function or object that suits the active target.
template <class T>
T& pick(T& avx512, T& avx2, T& baseline) {
  const Target target = active_target();
  return target == Target::avx512 ? avx512 : target == Target::avx2 ? avx2 : baseline;
}

}  // namespace nd::kernel

/// The active target's build of a function or object of namespace nd::HWY_NAMESPACE. It must have
/// the same type on every target. Use it under `#if HWY_ONCE`.
#if HWY_TARGETS == HWY_STATIC_TARGET
#define ND_DISPATCH(...) (::nd::HWY_NAMESPACE::__VA_ARGS__)
#else
#define ND_DISPATCH(...)                                                   \
  ::nd::kernel::pick(::nd::N_AVX3::__VA_ARGS__, ::nd::N_AVX2::__VA_ARGS__, \
                     ::nd::N_SSSE3::__VA_ARGS__)
#endif
