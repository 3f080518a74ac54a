#pragma once

#include <array>
#include <charconv>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

// Numbers as they are written in cells. Nothing here depends on the locale.

namespace nd::io {

/// The cell as std::from_chars reads it, given its decimal mark: no plus sign, no grouping of
/// thousands, "nan" for a missing value, and 1 or 0 for true or false. Nothing if it is no number.
std::optional<std::string> plain_number(std::string_view cell, char decimal);

/// True if a cell is not empty and is a number under either decimal mark.
bool looks_like_number(std::string_view cell);

/// The value of a `plain_number`, or nothing if `T` cannot hold it. `T` is float, double, or a
/// 64-bit integer.
template <class T>
std::optional<T> value_of(std::string_view plain);

/// True if `plain` is an integer of up to 64 bits that no double equals.
bool is_rounded_by_double(std::string_view plain);

/// Reads a number of the commonest forms from the start of `text`. Returns where it ends, or null
/// if the cell needs `plain_number`.
template <class T>
const char* scan_number(std::string_view text, char decimal, T& value) {
  const char* const begin = text.data();
  const char* const end = begin + text.size();
  if constexpr (std::is_floating_point_v<T>) {
    const bool is_negative = text.starts_with('-');
    const char* next = begin + is_negative;
    std::uint64_t digits = 0;
    const auto scan_digits = [&] {
      const char* const first = next;
      const char* const last = end - next > 16 ? next + 16 : end;
      for (; next != last && *next >= '0' && *next <= '9'; ++next)
        digits = digits * 10 + (*next - '0');
      return next - first;
    };
    std::ptrdiff_t count = scan_digits(), places = 0;
    if (next != end && *next == decimal) {
      ++next;
      places = scan_digits();
      count += places;
    }
    // Few digits and a small power of ten are both exact, so their quotient is correctly rounded.
    static constexpr std::array powers{1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                       1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
    if (count > 0 && count <= std::numeric_limits<T>::digits10 &&
        (next == end || (*next != 'e' && *next != 'E'))) {
      const T magnitude =
          static_cast<T>(static_cast<std::int64_t>(digits)) / static_cast<T>(powers[places]);
      value = magnitude * static_cast<T>(1 - 2 * is_negative);  // signs are too random to branch on
      return next;
    }
    if (decimal != '.') return nullptr;
  }
  const auto [last, error] = std::from_chars(begin, end, value);
  return error == std::errc() ? last : nullptr;
}

}  // namespace nd::io
