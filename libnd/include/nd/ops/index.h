#pragma once

#include <nd/core/ndarray.h>

#include <vector>

// Indexing by arrays: NumPy's `a[indices]` and `a[mask]`.
//
// Indices may have any integer dtype, and negative ones count from the end. All are checked before
// anything is written: one outside its axis is an IndexError. A mask may have any dtype, and holds
// where it is non-zero. Ops that write to `a` return it, and their other arguments may overlap it.

namespace nd {

/// @name By indices
/// @{

/// The slices of `a` at `indices` along `axis`, whose place the axes of `indices` take.
///
///   take(images, batch, 0, out)  // out = images[batch]
ND_API NDArray take(const NDArray& a, const NDArray& indices, Int axis, Out out = {});
/// The elements at `indices`, counted in row-major order.
[[nodiscard]] ND_API NDArray take(const NDArray& a, const NDArray& indices);

/// Writes `values` to what `take(a, indices, axis)` reads. They broadcast to its shape, and are
/// converted as by `assign`. Where an index repeats, the last value stays.
ND_API NDArray put(const NDArray& a, const NDArray& indices, Operand values, Int axis);
/// `put` at indices that count the elements in row-major order.
ND_API NDArray put(const NDArray& a, const NDArray& indices, Operand values);

/// As `put`, but adds, as NumPy's `add.at` does. Where an index repeats, every value is added, in
/// order. It is the gradient of `take`. Floats cannot be added to integers.
ND_API NDArray scatter_add(const NDArray& a, const NDArray& indices, Operand values, Int axis);
/// `scatter_add` at indices that count the elements in row-major order.
ND_API NDArray scatter_add(const NDArray& a, const NDArray& indices, Operand values);

/// A copy of `a` without the slices at `indices` along `axis`: NumPy's `delete`.
[[nodiscard]] ND_API NDArray delete_at(const NDArray& a, const NDArray& indices, Int axis);

/// How often each of 0 to `bins - 1` occurs in `indices`, as an i64 vector. An index outside that
/// range, negative ones included, is an IndexError.
[[nodiscard]] ND_API NDArray bincount(const NDArray& indices, Int bins);

/// Each lane of `a` along `axis`, indexed by the matching lane of `indices`, such as `argsort`
/// returns. The two have one rank, and their other axes broadcast.
ND_API NDArray take_along_axis(const NDArray& a, const NDArray& indices, Int axis, Out out = {});
/// Writes `values` to what `take_along_axis` reads. Where an index repeats, the last value stays.
ND_API NDArray put_along_axis(const NDArray& a, const NDArray& indices, Operand values, Int axis);
/// As `put_along_axis`, but adds. It is the gradient of `take_along_axis`.
ND_API NDArray scatter_add_along_axis(const NDArray& a, const NDArray& indices, Operand values,
                                      Int axis);

/// The row-major positions in `shape` of the points whose coordinates broadcast from `indices`.
///
///   take(a, ravel_multi_index({rows, columns}, a.shape()))  // a[rows, columns]
[[nodiscard]] ND_API NDArray ravel_multi_index(const std::vector<NDArray>& indices,
                                               const Shape& shape);
/// The coordinates in `shape` of row-major `positions`: one i64 array for each axis.
[[nodiscard]] ND_API std::vector<NDArray> unravel_index(const NDArray& positions,
                                                        const Shape& shape);

/// @}
/// @name By masks
/// @{

/// NumPy's `a[mask]`. The mask has the shape of the leading axes of `a`. These become one axis,
/// which holds what the mask selects in row-major order.
[[nodiscard]] ND_API NDArray masked_select(const NDArray& a, const NDArray& mask);
/// NumPy's `a[mask] = values`. The values broadcast to the shape of `masked_select(a, mask)`.
ND_API NDArray masked_assign(const NDArray& a, const NDArray& mask, Operand values);
/// The slices of `a` along `axis` for which the vector `mask` holds.
[[nodiscard]] ND_API NDArray compress(const NDArray& a, const NDArray& mask, Int axis);

/// Overwrites `a` with `replacement` where `condition` holds. Both broadcast to the shape of `a`.
///
///   replace_where(a, isnan(a), 0)
ND_API NDArray replace_where(const NDArray& a, const NDArray& condition, Operand replacement);
/// Multiplies `a` in place by `mask`, which broadcasts to it. Where the mask is 0 the result is 0,
/// even from NaN or infinity.
ND_API NDArray apply_mask(const NDArray& a, const NDArray& mask);

/// The coordinates of the non-zero elements in row-major order: one i64 vector for each axis.
[[nodiscard]] ND_API std::vector<NDArray> nonzero(const NDArray& a);
/// The same coordinates as the rows of one [count, rank] matrix.
[[nodiscard]] ND_API NDArray argwhere(const NDArray& a);
/// The row-major positions of the non-zero elements, as an i64 vector.
[[nodiscard]] ND_API NDArray flatnonzero(const NDArray& a);
/// The row-major position of the first non-zero element, or -1 if there is none.
[[nodiscard]] ND_API std::int64_t first_index(const NDArray& mask);
/// The row-major position of the last non-zero element, or -1 if there is none.
[[nodiscard]] ND_API std::int64_t last_index(const NDArray& mask);

/// @}

}  // namespace nd
