#pragma once

#include <nd/core/ndarray.h>
#include <nd/kernel/map.h>

#include <initializer_list>
#include <span>
#include <string_view>

// The row-wise driver: ops such as softmax, losses and norms, which make several passes over each
// row. A row is the run of elements along one axis; every position on the other axes has its own.

namespace nd::kernel {

/// The most operands that a row-wise op can take.
inline constexpr int max_row_operands = 10;

/// How much of an operand belongs to one row.
enum class RowExtent : std::uint8_t {
  full,  ///< A value for each element. An input broadcasts to the op's shape.
  one,   ///< One value. The array lacks the row axis, or has extent 1 there.
  own,   ///< As many values as the array has along the row axis. Only across rows.
};

/// An operand of `rows`. A default-constructed array stands for an optional one that is absent.
struct RowOperand {
  const NDArray* array;  ///< Null for scratch space.
  Access access;
  RowExtent extent;
};

/// An array that the kernel reads.
inline RowOperand row_input(const NDArray& array, RowExtent extent = RowExtent::full) {
  return {&array, Access::read, extent};
}
/// An array that the kernel fills. It may read back what it has written.
inline RowOperand row_output(const NDArray& array, RowExtent extent = RowExtent::full) {
  return {&array, Access::write, extent};
}
/// An array that the kernel reads and writes.
inline RowOperand row_update(const NDArray& array, RowExtent extent = RowExtent::full) {
  return {&array, Access::update, extent};
}
/// Room for a value for each element, in which the kernel keeps things between passes.
inline RowOperand row_scratch() { return {nullptr, Access::write, RowExtent::full}; }

/// Some rows of every operand, in the op's dtype. No output shares memory with another operand.
///
/// Along rows, element `k` of row `r` is `data[r * pitch + k]`. Across rows it is
/// `data[k * pitch + r]`, and there is room for `rows` rounded up to whole vectors.
struct RowTile {
  std::int64_t rows;
  std::int64_t width;
  void* data[max_row_operands];  ///< Null for an absent operand.
  std::int64_t pitch[max_row_operands];
};

/// Works on a tile and returns its share of the op's total, or 0 if the op has none.
using TileFunction = double (*)(const RowTile& tile, const void* parameters);

/// A row formula in its two orientations. `row_kernel` in rows-inl.h makes one.
struct RowKernel {
  TileFunction along;   ///< Lanes are neighbours in one row. May be null.
  TileFunction across;  ///< Lanes are different rows.
  const void* parameters = nullptr;
  int cost = 1;  ///< Time per element, in additions. It decides when threads pay.
};

/// Runs `kernel` in `dtype`, f32 or f64, over the rows of `shape` along `axis`, which counts from
/// the front. The layout of the first operand decides the order of the visits.
///
/// Returns the total of the tiles, added in f64 in an order that does not depend on the thread
/// count. An input that overlaps an output is read as it was before the call. Bad shapes, and
/// outputs that are not writable or that overlap each other, are refused before anything is
/// written.
ND_API double rows(std::string_view op, const RowKernel& kernel, const Shape& shape, int axis,
                   DType dtype, std::span<const RowOperand> operands);

inline double rows(std::string_view op, const RowKernel& kernel, const Shape& shape, int axis,
                   DType dtype, std::initializer_list<RowOperand> operands) {
  return rows(op, kernel, shape, axis, dtype, std::span(operands.begin(), operands.size()));
}

/// A kernel of `total_of_runs`. In its tile, each operand is one dense run of `rows` elements.
struct RunKernel {
  TileFunction function;
  const void* parameters = nullptr;
  int cost = 1;  ///< Time per element, in additions.
};

/// As `rows`, for an element-wise op that also has a total, such as a sum of squared errors.
ND_API double total_of_runs(std::string_view op, const RunKernel& kernel, const Shape& shape,
                            DType dtype, std::initializer_list<RowOperand> operands);

/// False for a default-constructed array, which stands for an optional operand that is absent.
inline bool is_given(const NDArray& a) { return a.defined() || a.raw_data() != nullptr; }

}  // namespace nd::kernel
