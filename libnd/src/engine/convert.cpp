// Conversion of dense runs between dtypes.

#include <nd/kernel/arrays.h>
#include <nd/kernel/dispatch.h>
#include <nd/kernel/stage.h>

#include <algorithm>

#include "core/cast.h"

#define HWY_TARGET_INCLUDE "engine/convert.cpp"
#include <hwy/foreach_target.h>

#include <nd/kernel/map-inl.h>

HWY_BEFORE_NAMESPACE();
namespace nd::HWY_NAMESPACE {
namespace {

// Halves travel as their bits, because the compiler does not vectorise loops over structs.
template <class T>
using Bits = std::conditional_t<is_half<T>, std::uint16_t, Stored<T>>;

template <class To, class From>
HWY_INLINE Bits<To> cast_bits(Bits<From> x) {
  if constexpr (is_half<From>) {
    From half;
    half.bits = x;
    return half;
  } else if constexpr (is_half<To>) {
    return cast<To>(x).bits;
  } else {
    return cast<To>(x);
  }
}

// Returns how many elements were converted by instructions that the compiler would not choose.
template <class To, class From>
HWY_INLINE std::int64_t convert_natively([[maybe_unused]] void* to,
                                         [[maybe_unused]] const void* from,
                                         [[maybe_unused]] std::int64_t count) {
  std::int64_t i = 0;
  using V = Vec<float>;
  if constexpr (std::is_same_v<To, std::int32_t> && std::is_same_v<From, float>) {
    for (; i + V::lanes <= count; i += V::lanes) {
      const V values = V::load(static_cast<const float*>(from) + i);
      const Vec<To> saturated =
          hn::ConvertTo(Vec<std::int32_t>::Tag(), where(isnan(values), 0, values).raw);
      saturated.store(static_cast<To*>(to) + i);
    }
  }
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  const hn::Rebind<hwy::float16_t, V::Tag> halves;
  if constexpr (std::is_same_v<From, Float16>) {
    for (; i + V::lanes <= count; i += V::lanes) {
      const auto packed = hn::LoadU(halves, static_cast<const hwy::float16_t*>(from) + i);
      V(hn::PromoteTo(V::Tag(), packed)).store(static_cast<float*>(to) + i);
    }
  } else if constexpr (std::is_same_v<To, Float16> && std::is_same_v<From, float>) {
    for (; i + V::lanes <= count; i += V::lanes) {
      const V values = V::load(static_cast<const float*>(from) + i);
      hn::StoreU(hn::DemoteTo(halves, values.raw), halves, static_cast<hwy::float16_t*>(to) + i);
    }
  }
#endif
  return i;
}

template <class To, class From>
HWY_FLATTEN void convert_run(void* destination, const void* source, std::int64_t count) {
  auto* HWY_RESTRICT to = static_cast<Bits<To>*>(destination);
  const auto* HWY_RESTRICT from = static_cast<const Bits<From>*>(source);
  for (std::int64_t i = convert_natively<To, From>(to, from, count); i < count; ++i) {
    to[i] = cast_bits<To, From>(from[i]);
  }
}

using Converter = void (*)(void*, const void*, std::int64_t);

// Pairs that differ only in name share a loop. Null means two steps, through f32 or f64.
template <class To, class From>
constexpr Converter converter() {
  if constexpr (std::is_same_v<To, From> || (is_half<From> && !std::is_same_v<To, float>) ||
                (is_half<To> && !std::is_floating_point_v<From>)) {
    return nullptr;
  } else if constexpr (std::is_same_v<From, bool>) {
    return converter<std::conditional_t<sizeof(To) == 1, std::int8_t, To>, std::uint8_t>();
  } else if constexpr (Integer<To> && Integer<From>) {
    using Source = std::conditional_t<sizeof(To) <= sizeof(From), std::make_unsigned_t<From>, From>;
    return convert_run<std::make_unsigned_t<To>, Source>;
  } else {
    return convert_run<To, From>;
  }
}

template <class... Types>
struct ConverterTable {
  template <class To>
  static constexpr std::array<Converter, sizeof...(Types)> to{converter<To, Types>()...};
  static constexpr std::array table{to<Types>...};
};

constexpr auto converters = ConverterTable<bool, std::int8_t, std::int16_t, std::int32_t,
                                           std::int64_t, std::uint8_t, std::uint16_t, std::uint32_t,
                                           std::uint64_t, Float16, BFloat16, float, double>::table;

}  // namespace
}  // namespace nd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
void nd::kernel::convert(void* destination, DType to, const void* source, DType from,
                         std::int64_t count) {
  if (count == 0) return;
  if (to == from) {
    std::memmove(destination, source, static_cast<std::size_t>(count * itemsize(to)));
    return;
  }
  if (const auto direct = ND_DISPATCH(converters)[static_cast<int>(to)][static_cast<int>(from)]) {
    return direct(destination, source, count);
  }
  constexpr std::int64_t chunk = 512;
  const DType middle = itemsize(from) <= 2 ? f32 : f64;
  alignas(64) std::byte buffer[chunk * sizeof(double)];
  for (std::int64_t done = 0; done < count; done += chunk) {
    const std::int64_t part = std::min(chunk, count - done);
    convert(buffer, middle, advance(source, from, done), from, part);
    convert(advance(destination, to, done), to, buffer, middle, part);
  }
}
#endif
