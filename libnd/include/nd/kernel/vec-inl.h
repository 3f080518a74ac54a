// The value type of formulas: a SIMD vector that behaves like a number. Compiled once per target.

#if defined(ND_KERNEL_VEC_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ND_KERNEL_VEC_INL_H
#undef ND_KERNEL_VEC_INL_H
#else
#define ND_KERNEL_VEC_INL_H
#endif

#include <nd/kernel/dispatch.h>

#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace nd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// True if the target has 32 vector registers, and not 16.
inline constexpr bool has_32_registers = HWY_MAX_BYTES == 64 || HWY_ARCH_ARM_A64;

/// The result of comparing two Vec<T>.
template <class T>
struct Mask {
  hn::Mask<hn::ScalableTag<T>> raw;
};

/// A full vector of `T`. Plain numbers convert to it, so formulas can say `1 - rho * x`.
template <class T>
struct Vec {
  using Lane = T;
  using Tag = hn::ScalableTag<T>;
  using Raw = hn::Vec<Tag>;
  static constexpr std::int64_t lanes = HWY_MAX_BYTES / sizeof(T);
  /// True if part of a vector is loaded or stored directly, and not through a buffer.
  static constexpr bool masks_memory =
      !HWY_MEM_OPS_MIGHT_FAULT || (HWY_TARGET == HWY_AVX2 && sizeof(T) >= 4);

  Raw raw;

  Vec() = default;
  HWY_INLINE Vec(Raw value) : raw(value) {}
  template <class Number, class = std::enable_if_t<std::is_arithmetic_v<Number>>>
  HWY_INLINE Vec(Number value) : raw(hn::Set(Tag(), static_cast<T>(value))) {}

  static HWY_INLINE Vec load(const T* source) { return hn::LoadU(Tag(), source); }
  HWY_INLINE void store(T* destination) const { hn::StoreU(raw, Tag(), destination); }

  /// Loads `count` <= `lanes` values, touching no memory beyond them. The other lanes are 0.
  static HWY_INLINE Vec load(const T* source, std::int64_t count) {
#if HWY_TARGET == HWY_AVX2
    // Highway's own masked load reads the whole vector on this target.
    if constexpr (masks_memory) {
      const auto* words = reinterpret_cast<const float*>(source);
      return hn::BitCast(Tag(), hn::Vec256<float>{_mm256_maskload_ps(words, first_words(count))});
    }
#endif
#if HWY_MEM_OPS_MIGHT_FAULT
    T padded[lanes] = {};
    std::memcpy(padded, source, static_cast<std::size_t>(count) * sizeof(T));
    return load(padded);
#else
    return hn::MaskedLoad(first(count).raw, Tag(), source);
#endif
  }

  /// Stores the first `count` <= `lanes` values, touching no memory beyond them.
  HWY_INLINE void store(T* destination, std::int64_t count) const {
#if HWY_TARGET == HWY_AVX2
    // Before Zen 4, AMD's masked store takes about twenty cycles, so the parts are stored plainly.
    if constexpr (masks_memory) {
      if (count == lanes) return store(destination);
      const __m256i all = hn::BitCast(hn::Full256<std::int32_t>(), raw).raw;
      const std::size_t bytes = static_cast<std::size_t>(count) * sizeof(T);
      auto* to = reinterpret_cast<char*>(destination);
      __m128i part = _mm256_castsi256_si128(all);
      if ((bytes & 16) != 0) {
        std::memcpy(to, &part, 16);
        part = _mm256_extracti128_si256(all, 1);
      }
      if ((bytes & 8) != 0) {
        std::memcpy(to + (bytes & 16), &part, 8);
        part = _mm_unpackhi_epi64(part, part);
      }
      if ((bytes & 4) != 0) std::memcpy(to + (bytes & 24), &part, 4);
      return;
    }
#endif
#if HWY_MEM_OPS_MIGHT_FAULT
    T padded[lanes];
    store(padded);
    std::memcpy(destination, padded, static_cast<std::size_t>(count) * sizeof(T));
#else
    hn::BlendedStore(raw, first(count).raw, Tag(), destination);
#endif
  }

  /// True in the first `count` <= `lanes` lanes.
  static HWY_INLINE Mask<T> first(std::int64_t count) {
    return {hn::FirstN(Tag(), static_cast<std::size_t>(count))};
  }

  /// 0, 1, 2, ...
  static HWY_INLINE Vec iota() { return hn::Iota(Tag(), 0); }
  static HWY_INLINE Vec infinity() { return std::numeric_limits<T>::infinity(); }
  static HWY_INLINE Vec nan() { return std::numeric_limits<T>::quiet_NaN(); }

#if HWY_TARGET == HWY_AVX2
 private:
  static HWY_INLINE __m256i first_words(std::int64_t count) {
    return hn::BitCast(hn::Full256<std::int32_t>(), hn::VecFromMask(Tag(), first(count).raw)).raw;
  }
#endif
};

template <class T>
inline constexpr bool is_vec = false;
template <class T>
inline constexpr bool is_vec<Vec<T>> = true;

/// The Vec in which `A` and `B` meet. It exists only if one is a Vec and the other converts to it.
template <class A, class B, class V = std::conditional_t<is_vec<A>, A, B>>
using Common =
    std::enable_if_t<is_vec<V> && std::is_convertible_v<A, V> && std::is_convertible_v<B, V>, V>;

template <class A, class B>
using CommonMask = Mask<typename Common<A, B>::Lane>;

// clang-format off
template <class A, class B, class V = Common<A, B>> HWY_INLINE V operator+(A a, B b) { return hn::Add(V(a).raw, V(b).raw); }
template <class A, class B, class V = Common<A, B>> HWY_INLINE V operator-(A a, B b) { return hn::Sub(V(a).raw, V(b).raw); }
template <class A, class B, class V = Common<A, B>> HWY_INLINE V operator*(A a, B b) { return hn::Mul(V(a).raw, V(b).raw); }
template <class A, class B, class V = Common<A, B>> HWY_INLINE V operator/(A a, B b) { return hn::Div(V(a).raw, V(b).raw); }
template <class T> HWY_INLINE Vec<T> operator-(Vec<T> a) { return hn::Neg(a.raw); }

template <class T, class B> HWY_INLINE Vec<T>& operator+=(Vec<T>& a, B b) { return a = a + b; }
template <class T, class B> HWY_INLINE Vec<T>& operator-=(Vec<T>& a, B b) { return a = a - b; }
template <class T, class B> HWY_INLINE Vec<T>& operator*=(Vec<T>& a, B b) { return a = a * b; }
template <class T, class B> HWY_INLINE Vec<T>& operator/=(Vec<T>& a, B b) { return a = a / b; }

template <class T> HWY_INLINE Mask<T> operator&(Mask<T> a, Mask<T> b) { return {hn::And(a.raw, b.raw)}; }
template <class T> HWY_INLINE Mask<T> operator|(Mask<T> a, Mask<T> b) { return {hn::Or(a.raw, b.raw)}; }
template <class T> HWY_INLINE Mask<T> operator^(Mask<T> a, Mask<T> b) { return {hn::Xor(a.raw, b.raw)}; }
template <class T> HWY_INLINE Mask<T> operator!(Mask<T> a) { return {hn::Not(a.raw)}; }

template <class A, class B, class V = Common<A, B>> HWY_INLINE CommonMask<A, B> operator==(A a, B b) { return {hn::Eq(V(a).raw, V(b).raw)}; }
template <class A, class B, class V = Common<A, B>> HWY_INLINE CommonMask<A, B> operator!=(A a, B b) { return !(V(a) == V(b)); }
template <class A, class B, class V = Common<A, B>> HWY_INLINE CommonMask<A, B> operator<(A a, B b) { return {hn::Lt(V(a).raw, V(b).raw)}; }
template <class A, class B, class V = Common<A, B>> HWY_INLINE CommonMask<A, B> operator>(A a, B b) { return V(b) < V(a); }
// clang-format on

template <class A, class B, class V = Common<A, B>>
HWY_INLINE CommonMask<A, B> operator<=(A a, B b) {
  if constexpr (std::is_floating_point_v<typename V::Lane>) {
    return {hn::Le(V(a).raw, V(b).raw)};
  } else {
    return !(V(b) < V(a));
  }
}

template <class A, class B, class V = Common<A, B>>
HWY_INLINE CommonMask<A, B> operator>=(A a, B b) {
  return V(b) <= V(a);
}

/// `yes` where `mask` holds, else `no`. What the other side holds, NaN included, has no effect.
template <class T>
HWY_INLINE Vec<T> where(Mask<T> mask, std::type_identity_t<Vec<T>> yes,
                        std::type_identity_t<Vec<T>> no) {
  return hn::IfThenElse(mask.raw, yes.raw, no.raw);
}

/// `a * b + c`, rounded once on targets that can. Formulas are never contracted unless they ask.
template <class A, class B, class C, class V = Common<A, B>>
HWY_INLINE V fma(A a, B b, C c) {
  return hn::MulAdd(V(a).raw, V(b).raw, V(c).raw);
}

// clang-format off
template <class T> HWY_INLINE bool any_lane(Mask<T> mask) { return !hn::AllFalse(hn::ScalableTag<T>(), mask.raw); }
template <class T> HWY_INLINE bool all_lanes(Mask<T> mask) { return hn::AllTrue(hn::ScalableTag<T>(), mask.raw); }
template <class T> HWY_INLINE T first_lane(Vec<T> x) { return hn::GetLane(x.raw); }

/// Every lane of the result holds the sum or the maximum of all lanes. The maximum may drop NaN.
template <class T> HWY_INLINE Vec<T> sum_of_lanes(Vec<T> x) { return hn::SumOfLanes(hn::ScalableTag<T>(), x.raw); }
template <class T> HWY_INLINE Vec<T> max_of_lanes(Vec<T> x) { return hn::MaxOfLanes(hn::ScalableTag<T>(), x.raw); }

template <class T> HWY_INLINE Vec<T> abs(Vec<T> x) { return hn::Abs(x.raw); }
template <class T> HWY_INLINE Vec<T> sqrt(Vec<T> x) { return hn::Sqrt(x.raw); }
template <class T> HWY_INLINE Vec<T> floor(Vec<T> x) { return hn::Floor(x.raw); }
template <class T> HWY_INLINE Vec<T> ceil(Vec<T> x) { return hn::Ceil(x.raw); }
template <class T> HWY_INLINE Vec<T> trunc(Vec<T> x) { return hn::Trunc(x.raw); }
template <class T> HWY_INLINE Vec<T> rint(Vec<T> x) { return hn::Round(x.raw); }
template <class T> HWY_INLINE Mask<T> isnan(Vec<T> x) { return {hn::IsNaN(x.raw)}; }
template <class T> HWY_INLINE Mask<T> isinf(Vec<T> x) { return abs(x) == Vec<T>::infinity(); }
template <class T> HWY_INLINE Mask<T> isfinite(Vec<T> x) { return abs(x) < Vec<T>::infinity(); }
template <class A, class B, class V = Common<A, B>> HWY_INLINE V copysign(A magnitude, B sign) { return hn::CopySign(V(magnitude).raw, V(sign).raw); }
// clang-format on

/// `x`, or `low` if that is larger. A NaN in `x` stays; a NaN in `low` is ignored.
template <class T>
HWY_INLINE Vec<T> at_least(Vec<T> x, std::type_identity_t<Vec<T>> low) {
  // x86's instruction returns its second operand on NaN. Arm's returns the number.
  return HWY_ARCH_X86 ? hn::Max(low.raw, x.raw) : where(x < low, low, x).raw;
}

/// `x`, or `high` if that is smaller. A NaN in `x` stays; a NaN in `high` is ignored.
template <class T>
HWY_INLINE Vec<T> at_most(Vec<T> x, std::type_identity_t<Vec<T>> high) {
  return HWY_ARCH_X86 ? hn::Min(high.raw, x.raw) : where(x > high, high, x).raw;
}

/// `x` held between two bounds that are not NaN. A NaN in `x` stays.
template <class T>
HWY_INLINE Vec<T> clamp(Vec<T> x, std::type_identity_t<Vec<T>> low,
                        std::type_identity_t<Vec<T>> high) {
  return at_most(at_least(x, low), high);
}

/// The larger of two values, or NaN if either is.
template <class A, class B, class V = Common<A, B>>
HWY_INLINE V max(A a, B b) {
  const V larger = at_least(V(a), V(b));
  if constexpr (std::is_floating_point_v<typename V::Lane>) return where(isnan(V(b)), b, larger);
  return larger;
}

/// The smaller of two values, or NaN if either is.
template <class A, class B, class V = Common<A, B>>
HWY_INLINE V min(A a, B b) {
  const V smaller = at_most(V(a), V(b));
  if constexpr (std::is_floating_point_v<typename V::Lane>) return where(isnan(V(b)), b, smaller);
  return smaller;
}

/// -1, 0 or 1, or NaN for NaN.
template <class T>
HWY_INLINE Vec<T> sign(Vec<T> x) {
  return where(x > 0, 1, where(x < 0, -1, abs(x)));
}

/// The same bits as lanes of `To`.
template <class To, class T>
HWY_INLINE Vec<To> bits_as(Vec<T> x) {
  return hn::BitCast(hn::ScalableTag<To>(), x.raw);
}

}  // namespace nd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
