// Binds SLEEF's vector maths to Vec. Compiled once per target.

#if defined(ND_KERNEL_SLEEF_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ND_KERNEL_SLEEF_INL_H
#undef ND_KERNEL_SLEEF_INL_H
#else
#define ND_KERNEL_SLEEF_INL_H
#endif

#include <nd/kernel/vec-inl.h>

// sleef.h hides its wide functions unless the whole file is compiled for AVX, so they are declared
// here. Their names spell out the lane count and the instruction set, which takes a macro.
#undef ND_SLEEF_F32
#undef ND_SLEEF_F64
// The finz and cinz forms give a lane the same bits whatever its neighbours hold; the plain forms
// of sin, cos and tan do not.
// Clang passes wider vectors on the stack unless the whole file is compiled for AVX, while SLEEF
// expects them in registers. So clang calls the 128-bit forms, which give the same bits.
#if HWY_COMPILER_CLANG && (HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2)
#define ND_SLEEF_F32(name, ulp) Sleef_finz_##name##f4_##ulp##avx2128
#define ND_SLEEF_F64(name, ulp) Sleef_finz_##name##d2_##ulp##avx2128
#elif HWY_TARGET == HWY_AVX3
#define ND_SLEEF_F32(name, ulp) Sleef_finz_##name##f16_##ulp##avx512f
#define ND_SLEEF_F64(name, ulp) Sleef_finz_##name##d8_##ulp##avx512f
#elif HWY_TARGET == HWY_AVX2
#define ND_SLEEF_F32(name, ulp) Sleef_finz_##name##f8_##ulp##avx2
#define ND_SLEEF_F64(name, ulp) Sleef_finz_##name##d4_##ulp##avx2
#elif HWY_ARCH_X86
#define ND_SLEEF_F32(name, ulp) Sleef_cinz_##name##f4_##ulp##sse2
#define ND_SLEEF_F64(name, ulp) Sleef_cinz_##name##d2_##ulp##sse2
#else
#define ND_SLEEF_F32(name, ulp) Sleef_finz_##name##f4_##ulp##advsimd
#define ND_SLEEF_F64(name, ulp) Sleef_finz_##name##d2_##ulp##advsimd
#endif

#ifndef ND_SLEEF_UNARY
#define ND_SLEEF_UNARY_FOR(T, name, symbol) \
  extern "C" Native<T> symbol(Native<T>);   \
  HWY_INLINE Vec<T> name(Vec<T> x) { return call(symbol, x); }
#define ND_SLEEF_BINARY_FOR(T, name, symbol)         \
  extern "C" Native<T> symbol(Native<T>, Native<T>); \
  HWY_INLINE Vec<T> name(Vec<T> x, Vec<T> y) { return call(symbol, x, y); }
#define ND_SLEEF_UNARY(name, ulp)                          \
  ND_SLEEF_UNARY_FOR(float, name, ND_SLEEF_F32(name, ulp)) \
  ND_SLEEF_UNARY_FOR(double, name, ND_SLEEF_F64(name, ulp))
#define ND_SLEEF_BINARY(name, ulp)                          \
  ND_SLEEF_BINARY_FOR(float, name, ND_SLEEF_F32(name, ulp)) \
  ND_SLEEF_BINARY_FOR(double, name, ND_SLEEF_F64(name, ulp))
#endif

HWY_BEFORE_NAMESPACE();
namespace nd::HWY_NAMESPACE::sleef {

template <class T>
using Part = std::conditional_t<HWY_COMPILER_CLANG != 0, hn::Full128<T>, hn::ScalableTag<T>>;
template <class T>
using Native = decltype(hn::Vec<Part<T>>::raw);

template <class Function, class T, class... Rest>
HWY_INLINE Vec<T> call(Function function, Vec<T> x, Rest... rest) {
  if constexpr (sizeof(Native<T>) == sizeof(x)) {
    return typename Vec<T>::Raw{function(x.raw.raw, rest.raw.raw...)};
  } else {
    constexpr std::size_t count = sizeof(x) / sizeof(Native<T>);
    const Vec<T> inputs[] = {x, rest...};
    Native<T> parts[1 + sizeof...(rest)][count];
    std::memcpy(parts, inputs, sizeof(parts));
    for (std::size_t i = 0; i < count; ++i) {
      parts[0][i] = function(parts[0][i], (static_cast<void>(rest), parts[sizeof...(rest)][i])...);
    }
    return Vec<T>::load(reinterpret_cast<const T*>(parts[0]));
  }
}

// u10 is within 1 ULP, u15 within 1.5 and u35 within 3.5.
ND_SLEEF_UNARY(sin, u35)
ND_SLEEF_UNARY(cos, u35)
ND_SLEEF_UNARY(tan, u35)
ND_SLEEF_UNARY(asin, u35)
ND_SLEEF_UNARY(acos, u35)
ND_SLEEF_UNARY(atan, u35)
ND_SLEEF_UNARY(cbrt, u35)
ND_SLEEF_UNARY(erf, u10)
ND_SLEEF_UNARY(erfc, u15)
ND_SLEEF_UNARY(log10, u10)
ND_SLEEF_BINARY(atan2, u35)
ND_SLEEF_BINARY(hypot, u35)
ND_SLEEF_BINARY(pow, u10)

}  // namespace nd::HWY_NAMESPACE::sleef
HWY_AFTER_NAMESPACE();

#endif
