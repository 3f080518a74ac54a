#pragma once

#include <nd/core/ndarray.h>

#include <optional>

// Sorting and searching. NaN ranks above every number, and -0 equals 0. Indices are i64, and equal
// elements keep their order.

namespace nd {

/// Options of a sort.
struct SortOptions {
  bool descending = false;  ///< Greatest first, and so NaN before all.
};

/// Elements, and where each lay along the axis.
struct ValuesAndIndices {
  NDArray values;
  NDArray indices;
};

/// A copy of `a`, sorted along `axis`.
[[nodiscard]] ND_API NDArray sort(const NDArray& a, Int axis = -1, SortOptions options = {});
/// The indices that sort `a` along `axis`.
[[nodiscard]] ND_API NDArray argsort(const NDArray& a, Int axis = -1, SortOptions options = {});
/// `sort` and `argsort` for the cost of the second.
[[nodiscard]] ND_API ValuesAndIndices sort_with_indices(const NDArray& a, Int axis = -1,
                                                        SortOptions options = {});
/// A copy of the matrix `a` with its rows in the order of their values in `column`.
[[nodiscard]] ND_API NDArray sort_rows(const NDArray& a, Int column, SortOptions options = {});

/// Options of `top_k`.
struct TopKOptions {
  bool largest = true;  ///< False picks the least elements instead.
};

/// The `k` greatest elements along `axis`, greatest first. Throws ValueError unless the axis has
/// that many.
[[nodiscard]] ND_API ValuesAndIndices top_k(const NDArray& a, Int k, Int axis = -1,
                                            TopKOptions options = {});

/// The distinct elements of `a`, as a sorted vector. All NaNs count as one.
[[nodiscard]] ND_API NDArray unique(const NDArray& a);

/// The result of `unique_all`.
struct Unique {
  NDArray values;   ///< As `unique` gives them.
  NDArray indices;  ///< Where each value first occurs in `a.ravel()`.
  NDArray inverse;  ///< For each element of `a`, its place in `values`. It has the shape of `a`.
  NDArray counts;   ///< How often each value occurs.
};

/// `unique`, with what is needed to count the values or to rebuild `a` from them.
[[nodiscard]] ND_API Unique unique_all(const NDArray& a);

/// Which end of a run of equal elements `searchsorted` gives.
enum class Side : std::uint8_t { left, right };

/// For each of `values`, the index at which inserting it keeps the vector `sorted` in ascending
/// order. That `sorted` is in order is not checked.
[[nodiscard]] ND_API NDArray searchsorted(const NDArray& sorted, const NDArray& values,
                                          Side side = Side::left);

/// True where an element of `a` equals some element of `set`. NaN is in no set.
[[nodiscard]] ND_API NDArray isin(const NDArray& a, const NDArray& set);

/// What `interp` gives outside the known points.
struct InterpOptions {
  std::optional<double> left = {};   ///< By default the first known value.
  std::optional<double> right = {};  ///< By default the last known value.
};

/// The broken line through the points (`known_x`, `known_y`), at each of `x`, as f64. Throws
/// ValueError unless `known_x` is finite and ascending.
[[nodiscard]] ND_API NDArray interp(const NDArray& x, const NDArray& known_x,
                                    const NDArray& known_y, const InterpOptions& options = {});

}  // namespace nd
