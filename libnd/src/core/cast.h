#pragma once

#include <nd/core/dtype.h>

#include <bit>
#include <cmath>
#include <limits>

namespace nd {

template <class T>
inline constexpr bool is_half = std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>;

/// `x` as a float whose last bit is set if anything was lost. Rounding that to fewer bits gives
/// what rounding `x` would, whereas rounding to nearest twice can miss.
inline float round_to_odd(double x) {
  const auto nearest = static_cast<float>(x);
  auto bits = std::bit_cast<std::uint32_t>(nearest);
  bits -= std::abs(static_cast<double>(nearest)) > std::abs(x) ? 1 : 0;
  bits |= static_cast<double>(nearest) != x ? 1 : 0;
  return std::bit_cast<float>(bits);
}

/// The conversion that `astype` applies to each element.
template <class To, class From>
To cast(From x) {
  if constexpr (std::is_same_v<To, From>) {
    return x;
  } else if constexpr (is_half<From>) {
    return cast<To>(static_cast<float>(x));
  } else if constexpr (is_half<To> && !std::is_same_v<From, float>) {
    return To(round_to_odd(static_cast<double>(x)));
  } else if constexpr (Integer<To> && std::is_floating_point_v<From>) {
    using Limits = std::numeric_limits<To>;
    constexpr auto low = static_cast<From>(Limits::min());
    constexpr auto high = static_cast<From>(Limits::max());  // may round up, out of To's range
    const From inside = x >= low && x < high ? x : x < low ? low : 0;
    return x >= high ? Limits::max() : static_cast<To>(inside);
  } else {
    return static_cast<To>(x);
  }
}

}  // namespace nd
