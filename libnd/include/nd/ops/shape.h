#pragma once

#include <nd/core/ndarray.h>

#include <initializer_list>
#include <span>
#include <vector>

// Ops that rearrange elements. Axes may count from the end; a bad axis or shape is a ShapeError.

namespace nd {

/// A parameter that takes several arrays: a braced list, a std::vector, a std::array or a span.
class ArraySpan : public std::span<const NDArray> {
 public:
  /// Refers to the arrays, which must outlive it.
  ArraySpan(std::initializer_list<NDArray> arrays)
      : std::span<const NDArray>(arrays.begin(), arrays.size()) {}
  template <class Container>
    requires std::is_same_v<typename Container::value_type, NDArray>
  ArraySpan(const Container& arrays) : std::span<const NDArray>(arrays.data(), arrays.size()) {}
};

/// False only if `a` and `b` have no byte in common. It is judged by address, so views that
/// interleave may give true.
[[nodiscard]] ND_API bool may_share_memory(const NDArray& a, const NDArray& b);

/// @name Views
/// These share memory with `a`.
/// @{

/// `a.reshape(shape)`: a view when the strides allow, otherwise a copy.
[[nodiscard]] inline NDArray reshape(const NDArray& a, const Shape& shape) {
  return a.reshape(shape);
}
/// `a.ravel()`: a view when the strides allow, otherwise a copy.
[[nodiscard]] inline NDArray ravel(const NDArray& a) { return a.ravel(); }
/// `a.t()`.
[[nodiscard]] inline NDArray transpose(const NDArray& a) { return a.t(); }
/// `a.permute(axes)`.
[[nodiscard]] inline NDArray permute(const NDArray& a, const AxisList& axes) {
  return a.permute(axes);
}
/// `a.swap_axes(first, second)`.
[[nodiscard]] inline NDArray swap_axes(const NDArray& a, Int first, Int second) {
  return a.swap_axes(first, second);
}
/// `a.squeeze(axes)`.
[[nodiscard]] inline NDArray squeeze(const NDArray& a, const Axes& axes = {}) {
  return a.squeeze(axes);
}
/// `a.expand_dims(axis)`.
[[nodiscard]] inline NDArray expand_dims(const NDArray& a, Int axis) { return a.expand_dims(axis); }
/// `a.broadcast_to(shape)`.
[[nodiscard]] inline NDArray broadcast_to(const NDArray& a, const Shape& shape) {
  return a.broadcast_to(shape);
}

/// Each array stretched to the shape to which they all broadcast.
[[nodiscard]] ND_API std::vector<NDArray> broadcast_arrays(ArraySpan arrays);

/// `vector` shaped so that it broadcasts along `axis` of `like`, whose extent it must have.
///
///   images += along(bias, 1, images);  // one bias for each channel of [N, C, H, W]
[[nodiscard]] ND_API NDArray along(const NDArray& vector, Int axis, const NDArray& like);

/// Axis `from` moved to place `to`. The others keep their order.
[[nodiscard]] ND_API NDArray move_axis(const NDArray& a, Int from, Int to);

/// The elements in reverse order along `axes`, by default along all.
[[nodiscard]] ND_API NDArray flip(const NDArray& a, const Axes& axes = {});

/// Rotated by quarter turns from axis `first` towards axis `second`: for a matrix, anticlockwise.
[[nodiscard]] ND_API NDArray rot90(const NDArray& a, Int turns = 1, Int first = 0, Int second = 1);

/// Diagonal `offset` of two axes, as a new last axis. Positive offsets lie above the main diagonal.
/// Unlike NumPy's, the view can be written to.
[[nodiscard]] ND_API NDArray diagonal(const NDArray& a, Int offset = 0, Int first = 0,
                                      Int second = 1);

/// Every `step`-th window of `window` elements along `axis`. That axis then counts the windows, and
/// a new last axis runs through each. The view is read-only if the windows overlap.
[[nodiscard]] ND_API NDArray sliding_windows(const NDArray& a, Int window, Int axis = -1,
                                             Int step = 1);

/// The `index`-th of the sub-arrays that span `axes`, counted over the other axes in row-major
/// order (ND4J's tensorAlongDimension). `sub_array(m, i, 1)` is row `i`. Throws IndexError.
[[nodiscard]] ND_API NDArray sub_array(const NDArray& a, Int index, const Axes& axes);
/// The number of sub-arrays that span `axes`.
[[nodiscard]] ND_API std::int64_t sub_array_count(const NDArray& a, const Axes& axes);

/// `parts` equal pieces along `axis`, whose extent must be a multiple of `parts`.
[[nodiscard]] ND_API std::vector<NDArray> split(const NDArray& a, Int parts, Int axis = 0);
/// As `split`, for any extent: the first pieces are one longer than the rest.
[[nodiscard]] ND_API std::vector<NDArray> array_split(const NDArray& a, Int parts, Int axis = 0);
/// The pieces between cuts: `{2, 5}` gives `[:2]`, `[2:5]` and `[5:]`.
[[nodiscard]] ND_API std::vector<NDArray> split_at(const NDArray& a,
                                                   const std::vector<std::int64_t>& cuts,
                                                   Int axis = 0);
/// One array for each index along `axis`, without that axis. It undoes `stack`.
[[nodiscard]] ND_API std::vector<NDArray> unstack(const NDArray& a, Int axis = 0);

/// @}
/// @name Copies
/// These return a new array, unless they are given an `out`.
/// @{

/// The elements in `order`, as a new vector.
[[nodiscard]] ND_API NDArray flatten(const NDArray& a, Order order = Order::c);

/// The arrays joined along `axis`, in the dtype to which they promote. Their other extents must
/// match. `out` may overlap them.
ND_API NDArray concat(ArraySpan arrays, Int axis = 0, Out out = {});
/// Arrays of one shape joined along a new axis, which becomes axis `axis` of the result.
ND_API NDArray stack(ArraySpan arrays, Int axis = 0, Out out = {});
/// `concat` along axis 1, or along axis 0 for vectors and rank-0 arrays.
[[nodiscard]] ND_API NDArray hstack(ArraySpan arrays);
/// `concat` along axis 0. A vector counts as one row.
[[nodiscard]] ND_API NDArray vstack(ArraySpan arrays);

/// `a` with `values` put before `index` along `axis`, in the dtype of `a`. Values of the rank of
/// `a` are a block of slices; others broadcast to one slice. Throws IndexError unless `index` lies
/// within the axis or at its end.
[[nodiscard]] ND_API NDArray insert_at(const NDArray& a, Int index, Operand values, Int axis);

/// The whole of `a`, `repeats[k]` times along each axis. The shorter of `repeats` and the shape
/// gets leading ones.
[[nodiscard]] ND_API NDArray tile(const NDArray& a, const Shape& repeats);

/// Each slice along `axis`, `count` times in a row.
[[nodiscard]] ND_API NDArray repeat(const NDArray& a, Int count, Int axis);
/// Slice `i` along `axis`, `counts[i]` times in a row. Throws ValueError for a negative count.
[[nodiscard]] ND_API NDArray repeat(const NDArray& a, const NDArray& counts, Int axis);

/// The elements moved `shift` places along `axis`; those that leave one end enter at the other.
[[nodiscard]] ND_API NDArray roll(const NDArray& a, Int shift, Int axis);
/// `roll` over the elements in row-major order, keeping the shape.
[[nodiscard]] ND_API NDArray roll(const NDArray& a, Int shift);

/// What `pad` puts beside `1 2 3`.
enum class PadMode : std::uint8_t {
  constant,   ///< `0 0 | 1 2 3 | 0 0`
  edge,       ///< `1 1 | 1 2 3 | 3 3`
  reflect,    ///< `3 2 | 1 2 3 | 2 1`
  symmetric,  ///< `2 1 | 1 2 3 | 3 2`
  wrap        ///< `2 3 | 1 2 3 | 1 2`
};

/// Options of `pad`.
struct PadOptions {
  PadMode mode = PadMode::constant;
  Scalar value = 0;  ///< What `PadMode::constant` fills with.
};

/// How many elements `pad` adds at the two ends of an axis.
struct PadWidth {
  Int before;
  Int after;
};

/// `a` with a border. `widths` has one entry for each axis, or one for them all. Throws ValueError
/// for a negative width.
///
///   pad(image, {{1, 1}, {2, 0}}, {.mode = PadMode::reflect})
[[nodiscard]] ND_API NDArray pad(const NDArray& a, const std::vector<PadWidth>& widths,
                                 PadOptions options = {});
/// `pad` by `width` at both ends of every axis.
[[nodiscard]] ND_API NDArray pad(const NDArray& a, Int width, PadOptions options = {});

/// @}

}  // namespace nd
