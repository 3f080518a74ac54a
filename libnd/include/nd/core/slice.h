#pragma once

#include <nd/core/axes.h>

#include <cstdint>

namespace nd {

class NDArray;

/// The type of `nd::all`.
struct ND_API All {
  /// True where every element over `axes` is non-zero.
  [[nodiscard]] NDArray operator()(const NDArray& a, const Axes& axes = {},
                                   ReduceOptions options = {}) const;
  [[nodiscard]] NDArray operator()(const NDArray& a, ReduceOptions options) const;
};
/// The type of `nd::newaxis`.
struct NewAxis {};
/// The type of `nd::ellipsis`.
struct Ellipsis {};
/// The type of `nd::none`.
struct None {};

/// As an index, a whole axis (NumPy's `:`). Called, the reduction `all`.
inline constexpr All all;
/// As an index, a new axis of extent 1.
inline constexpr NewAxis newaxis;
/// As an index, as many whole axes as are left over (NumPy's `...`).
inline constexpr Ellipsis ellipsis;
/// An open end of a `range`.
inline constexpr None none;

/// One end of a `range`: an integer or `nd::none`.
struct Bound {
  std::int64_t value = 0;
  bool is_open = true;

  /// An open end, or an index.
  constexpr Bound(None /*open*/) {}
  template <Integer T>
  constexpr Bound(T index) : value(Int(index)), is_open(false) {}
};

/// NumPy's `start:stop:step`.
struct Range {
  Bound start = none;
  Bound stop = none;
  std::int64_t step = 1;
};

/// NumPy's `start:stop:step`. Negative ends count from the back; ends past the axis are clamped.
///
///   a(range(1, none))         // a[1:]
///   a(range(none, none, -1))  // a[::-1]
constexpr Range range(Bound start, Bound stop, Int step = 1) { return {start, stop, step}; }

/// One argument of `NDArray::operator()`.
struct Index {
  /// What an index does to its axis.
  enum class Kind : std::uint8_t { point, range, new_axis, ellipsis };

  Kind kind;
  Range range;  ///< For a point, `range.start` is the index.

  /// From an integer, `range`, `all`, `newaxis` or `ellipsis`.
  template <Integer T>
  constexpr Index(T point) : kind(Kind::point), range{.start = point} {}
  constexpr Index(Range slice) : kind(Kind::range), range(slice) {}
  constexpr Index(All /*whole*/) : kind(Kind::range) {}
  constexpr Index(NewAxis /*unit*/) : kind(Kind::new_axis) {}
  constexpr Index(Ellipsis /*rest*/) : kind(Kind::ellipsis) {}
};

}  // namespace nd
