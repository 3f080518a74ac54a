#pragma once

#include <nd/core/dims.h>

#include <array>
#include <string_view>

// The option types that convolution and pooling share.

namespace nd::nn {

/// One integer for each of `N` spatial axes: `3` for all of them, or `{height, width}`.
template <int N>
struct PerAxis {
  std::array<std::int64_t, N> values;

  /// One value for every axis, or one for each.
  template <Integer T>
  constexpr PerAxis(T every) : values() {
    values.fill(Int(every));
  }
  constexpr PerAxis(Int height, Int width)
    requires(N == 2)
      : values{height, width} {}

  constexpr std::int64_t operator[](std::size_t axis) const { return values[axis]; }
};

namespace detail {
/// True for "same", false for "valid". Throws ValueError for any other name.
ND_API bool is_same_padding(std::string_view name);
}  // namespace detail

/// What is added on both sides of each spatial axis: `1`, `{height, width}`, `"valid"` for nothing,
/// or `"same"` for an output of `ceil(size / stride)`. An odd total puts the extra one at the end.
template <int N>
struct Padding {
  PerAxis<N> sides = 0;
  bool is_same = false;

  /// One width for every axis, one for each, or "valid" or "same".
  template <Integer T>
  constexpr Padding(T every) : sides(every) {}
  constexpr Padding(Int height, Int width)
    requires(N == 2)
      : sides(height, width) {}
  constexpr Padding(PerAxis<N> each) : sides(each) {}
  template <class Name>
    requires std::is_convertible_v<const Name&, std::string_view>
  Padding(const Name& name) : is_same(detail::is_same_padding(name)) {}
};

}  // namespace nd::nn
