#include "linalg/stack.h"

#include <nd/kernel/arrays.h>

namespace nd::linalg {

void Place::refuse(std::string_view problem) const {
  if (index < 0) fail<LinalgError>("{}: the matrix {}", op, problem);
  fail<LinalgError>("{}: matrix {} of the stack {}", op, index, problem);
}

void Place::check_converged(int info) const {
  if (info != 0) refuse(fmt::format("made LAPACK fail to converge (info {})", info));
}

void check_matrix(std::string_view op, const NDArray& a) {
  if (a.rank() < 2)
    fail<ShapeError>("{}: shape {} is not a matrix or a stack of matrices", op, a.shape());
}

void check_square(std::string_view op, const NDArray& a) {
  if (a.rank() < 2 || a.dim(-1) != a.dim(-2))
    fail<ShapeError>("{}: shape {} is not a square matrix or a stack of them", op, a.shape());
}

void check_size(std::string_view op, const NDArray& a, double elements) {
  if (elements <= blas::max_size) return;
  fail<LinalgError>(
      "{}: shape {} is too large for LAPACK's 32-bit integers: it needs an array of "
      "{:.0f} elements, and the limit is {}",
      op, a.shape(), elements, blas::max_size);
}

Shape leading_shape(const NDArray& a, int axes) {
  return Shape(std::span(a.shape().data(), a.shape().size() - axes));
}

Shape extended(Shape shape, std::initializer_list<Int> extents) {
  for (const Int extent : extents) shape.push_back(extent);
  return shape;
}

Stack::Stack(std::string_view name, const NDArray& a, DType dtype, double largest) : op(name) {
  check_matrix(op, a);
  const auto rows = static_cast<double>(a.dim(-2));
  const auto columns = static_cast<double>(a.dim(-1));
  check_size(op, a, std::max({rows, columns, rows * columns, largest}));
  array = a.as(dtype);
  shape = leading_shape(a, 2);
  m = static_cast<int>(rows);
  n = static_cast<int>(columns);
  k = std::min(m, n);
}

NDArray Stack::new_matrices(std::int64_t rows, std::int64_t columns) const {
  if (shape.empty()) return NDArray({rows, columns}, array.dtype(), Order::f);
  return NDArray(extended(shape, {columns, rows}), array.dtype()).swap_axes(-1, -2);
}

NDArray Stack::new_vectors(std::int64_t length) const {
  return NDArray(extended(shape, {length}), array.dtype());
}

void set_identity(const NDArray& a) {
  Strides strides = a.strides();
  strides[a.rank() - 2] += strides.back();
  strides.erase(a.rank() - 1);
  NDArray(a).assign(0);
  kernel::view(a, extended(leading_shape(a, 2), {std::min(a.dim(-1), a.dim(-2))}), strides)
      .assign(1);
}

System::System(std::string_view op, const Shape& a_stack, std::int64_t m, std::int64_t n,
               const NDArray& b)
    : b_axes(std::min(b.rank(), 2)), stack(a_stack) {
  if (b.rank() == 0 || b.shape()[b.rank() - b_axes] != m) {
    fail<ShapeError>("{}: a matrix of shape {} needs a right-hand side with {} rows, not {}", op,
                     extended(a_stack, {m, n}), m, b.shape());
  }
  columns = b_axes == 2 ? b.shape().back() : 1;
  check_size(op, b, static_cast<double>(columns) * static_cast<double>(std::max(m, n)));
  if (b.rank() > 2) stack = broadcast_shapes(a_stack, leading_shape(b, 2), op);
  solution = stack;
  solution.push_back(n);
  if (b_axes == 2) solution.push_back(columns);
}

double tolerance_of(std::string_view op, const NDArray& a, DType dtype,
                    const RankOptions& options) {
  check_matrix(op, a);
  if (!options.rtol) {
    const double epsilon = dtype == f32 ? 0x1p-23 : 0x1p-52;
    // On millions of f32 rows the usual rule would reach 1, and call every singular value zero.
    return std::min(static_cast<double>(std::max(a.dim(-1), a.dim(-2))) * epsilon, 0x1p-7);
  }
  if (!(*options.rtol >= 0 && *options.rtol < 1))
    fail("{}: rtol {} must be at least 0 and below 1", op, *options.rtol);
  return *options.rtol;
}

}  // namespace nd::linalg
