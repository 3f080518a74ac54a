// Arrays with a pattern: diagonals, triangles, grids and one-hot rows.

#include <nd/kernel/arrays.h>
#include <nd/kernel/fail.h>
#include <nd/ops/compare.h>
#include <nd/ops/create.h>
#include <nd/ops/index.h>
#include <nd/ops/shape.h>

#include <algorithm>

#include "core/elements.h"
#include "index/indices.h"

namespace nd {
namespace {

enum class Half : std::uint8_t { lower, upper };

/// A bool matrix that holds on diagonal `offset` and in one `half` beside it. Each row is the one
/// above moved right, so all are views of one vector.
NDArray triangle(std::int64_t rows, std::int64_t columns, std::int64_t offset, Half half) {
  if (element_count({rows, columns}) == 0) return empty({rows, columns}, boolean);
  const bool is_lower = half == Half::lower;
  const NDArray diagonals({rows + columns}, boolean);
  const std::int64_t turn = std::clamp<std::int64_t>(
      rows + std::clamp(offset, -rows, columns) + is_lower, 0, rows + columns);
  bool* values = diagonals.data<bool>();
  std::fill(values, values + turn, is_lower);
  std::fill(values + turn, values + rows + columns, !is_lower);
  return kernel::view(diagonals, {rows, columns}, {-1, 1}, rows);
}

NDArray keep_triangle(std::string_view op, const NDArray& a, std::int64_t offset, Half half) {
  if (a.rank() < 2) fail<ShapeError>("{}: needs at least two axes, not shape {}", op, a.shape());
  const NDArray kept = triangle(a.dim(-2), a.dim(-1), offset, half);
  return where(kept, a, false, empty_like(a));
}

}  // namespace

NDArray eye(Int size, DType dtype) { return eye(size, size, 0, dtype); }

NDArray eye(Int rows, Int columns, DType dtype) { return eye(rows, columns, 0, dtype); }

NDArray eye(Int rows, Int columns, Int offset, DType dtype) {
  NDArray out = zeros(checked_shape("eye", {rows, columns}), dtype);
  diagonal(out, offset).assign(true);
  return out;
}

NDArray diag(const NDArray& a, Int offset) {
  if (a.rank() == 2) return diagonal(a, offset).dup();
  if (a.rank() != 1) fail<ShapeError>("diag: needs a vector or a matrix, not shape {}", a.shape());
  constexpr std::int64_t max_offset = std::int64_t{1} << 30;
  if (offset.value < -max_offset || offset.value > max_offset) {
    fail<ShapeError>("diag: a matrix with diagonal {} is too large", offset.value);
  }
  const std::int64_t size = a.size() + std::abs(offset.value);
  NDArray out = zeros(checked_shape("diag", {size, size}), a.dtype());
  diagonal(out, offset).assign(a);
  return out;
}

NDArray tri(Int rows, Int columns, Int offset, DType dtype) {
  NDArray out(checked_shape("tri", {rows, columns}), dtype);
  out.assign(triangle(rows, columns, offset, Half::lower));
  return out;
}

NDArray tril(const NDArray& a, Int offset) { return keep_triangle("tril", a, offset, Half::lower); }

NDArray triu(const NDArray& a, Int offset) { return keep_triangle("triu", a, offset, Half::upper); }

std::vector<NDArray> meshgrid(const std::vector<NDArray>& vectors, Indexing indexing) {
  Shape shape;
  for (const NDArray& vector : vectors) {
    if (vector.rank() != 1) fail<ShapeError>("meshgrid: needs vectors, not {}", vector.shape());
    shape.push_back(vector.size());
  }
  checked_shape("meshgrid", shape);
  const bool swaps = indexing == Indexing::xy && shape.rank() > 1;
  std::vector<NDArray> grids;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    Shape line = Shape::filled(shape.rank(), 1);
    line[axis] = shape[axis];
    const NDArray grid = vectors[grids.size()].reshape(line).broadcast_to(shape);
    grids.push_back(swaps ? grid.swap_axes(0, 1) : grid);
  }
  return grids;
}

NDArray one_hot(const NDArray& labels, Int classes, DType dtype) {
  if (classes.value < 0) fail("one_hot: the number of classes is negative: {}", classes.value);
  const NDArray indices =
      detail::checked_indices("one_hot", labels.dtype() == boolean ? labels.astype(i64) : labels,
                              classes, detail::Negatives::refuse);
  Shape shape = labels.shape();
  shape.push_back(classes);
  return put_along_axis(zeros(checked_shape("one_hot", shape), dtype), indices.expand_dims(-1),
                        true, -1);
}

}  // namespace nd
