#pragma once

#include <nd/core/api.h>
#include <nd/core/half.h>

#include <array>
#include <cstdint>
#include <iosfwd>
#include <string_view>
#include <type_traits>

namespace nd {

/// The type of an array's elements, chosen at run time.
enum class DType : std::uint8_t {
  boolean,
  i8,
  i16,
  i32,
  i64,
  u8,
  u16,
  u32,
  u64,
  f16,
  bf16,
  f32,
  f64
};
using enum DType;

/// Every dtype, in the order of the enumeration.
inline constexpr std::array all_dtypes{boolean, i8,  i16, i32,  i64, u8, u16,
                                       u32,     u64, f16, bf16, f32, f64};

/// True for f16, bf16, f32 and f64.
constexpr bool is_floating(DType dtype) { return dtype >= f16; }
/// True for i8 to u64. Bool is not an integer.
constexpr bool is_integer(DType dtype) { return dtype >= i8 && dtype <= u64; }
/// True for u8 to u64.
constexpr bool is_unsigned(DType dtype) { return dtype >= u8 && dtype <= u64; }

namespace detail {
inline constexpr std::array<std::int8_t, all_dtypes.size()> itemsizes{1, 1, 2, 4, 8, 1, 2,
                                                                      4, 8, 2, 2, 4, 8};
}

/// Bytes per element.
constexpr std::int64_t itemsize(DType dtype) {
  return detail::itemsizes[static_cast<std::size_t>(dtype)];
}

/// "bool", "i8", ... "f64".
[[nodiscard]] ND_API std::string_view dtype_name(DType dtype);

/// The dtype with this name, ours ("f32") or NumPy's ("float32"), in any letter case.
[[nodiscard]] ND_API DType parse_dtype(std::string_view name);

/// The dtype in which arrays of `a` and `b` meet: NumPy's rule, except that an integer with a
/// float gives that float.
[[nodiscard]] ND_API DType promote(DType a, DType b);

/// Writes the dtype's name.
ND_API std::ostream& operator<<(std::ostream& stream, DType dtype);

/// A C++ integer type other than bool: what an index, an extent or an axis may be.
template <class T>
concept Integer = std::is_integral_v<T> && !std::is_same_v<std::remove_cv_t<T>, bool>;

/// A C++ type that an array can hold.
template <class T>
concept Element =
    (std::is_arithmetic_v<T> && sizeof(T) <= 8) || std::is_same_v<std::remove_cv_t<T>, Float16> ||
    std::is_same_v<std::remove_cv_t<T>, BFloat16>;

/// The dtype of the C++ type `T`.
template <Element T>
inline constexpr DType dtype_of = [] {
  if constexpr (Integer<T>) {
    const int narrowest = static_cast<int>(std::is_signed_v<T> ? i8 : u8);
    return static_cast<DType>(narrowest + std::countr_zero(sizeof(T)));
  } else if constexpr (std::is_floating_point_v<T>) {
    return sizeof(T) == 4 ? f32 : f64;
  } else if constexpr (std::is_integral_v<T>) {
    return boolean;
  } else {
    return std::is_same_v<std::remove_cv_t<T>, Float16> ? f16 : bf16;
  }
}();

/// Calls `visitor` with a zero of the C++ type that `dtype` stands for.
///
///   visit_dtype(a.dtype(), [&]<class T>(T) { use(a.data<T>()); });
template <class Visitor>
decltype(auto) visit_dtype(DType dtype, Visitor&& visitor) {
  // clang-format off
  switch (dtype) {
    case boolean: return visitor(bool{});
    case i8:      return visitor(std::int8_t{});
    case i16:     return visitor(std::int16_t{});
    case i32:     return visitor(std::int32_t{});
    case i64:     return visitor(std::int64_t{});
    case u8:      return visitor(std::uint8_t{});
    case u16:     return visitor(std::uint16_t{});
    case u32:     return visitor(std::uint32_t{});
    case u64:     return visitor(std::uint64_t{});
    case f16:     return visitor(Float16{});
    case bf16:    return visitor(BFloat16{});
    case f32:     return visitor(float{});
    case f64:     break;
  }
  // clang-format on
  return visitor(double{});
}

}  // namespace nd
