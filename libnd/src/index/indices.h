#pragma once

#include <nd/core/ndarray.h>

#include <string_view>

// Turning a user's indices into ones that can be followed without a check.

namespace nd::detail {

/// What `checked_indices` makes of a negative index.
enum class Negatives : std::uint8_t { count_from_end, refuse };

/// `indices` as a contiguous i64 array with values in [0, extent). It may be `indices` itself.
NDArray checked_indices(std::string_view op, const NDArray& indices, std::int64_t extent,
                        Negatives negatives = Negatives::count_from_end);

/// Splits the contiguous, checked row-major `positions` in `shape` into coordinates. The result has
/// one more axis in front, which runs over those of `shape`.
NDArray coordinates_of(const NDArray& positions, const Shape& shape);

/// An array and contiguous i64 indices along one of its axes.
struct Indexed {
  NDArray table;
  NDArray indices;
  int axis = 0;
  /// Indices that are not yet checked must not exceed this, as unsigned numbers.
  std::uint64_t last_index = UINT64_MAX;
};

/// What the checked row-major `positions` in the first `axes` axes of `a` select, as indices along
/// one axis. If those axes do not merge, the indices are offsets, and the table's extent along that
/// axis means nothing.
Indexed by_position(const NDArray& a, int axes, const NDArray& positions);

}  // namespace nd::detail
