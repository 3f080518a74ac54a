#pragma once

#include <nd/kernel/fail.h>
#include <nd/kernel/scratch.h>
#include <nd/linalg.h>

#include <cmath>
#include <limits>

#include "blas/registry.h"
#include "linalg/columns.h"
#include "linalg/small.h"
#include "products/builtin.h"
#include "products/stacks.h"

// What every factorisation shares: checking a stack of matrices and handing each to LAPACK.

namespace nd::linalg {

using blas::Lapack;
using blas::Routine;

/// The dtype in which a matrix of `dtype` is factored.
constexpr DType factored_dtype(DType dtype) {
  return is_floating(dtype) && dtype != f64 ? f32 : f64;
}

/// Calls `body` with a float or a double, whichever `dtype` is.
template <class Body>
decltype(auto) with_real(DType dtype, const Body& body) {
  return dtype == f32 ? body(float{}) : body(double{});
}

/// Uninitialised working memory for `count` values.
template <class T>
class Buffer {
 public:
  explicit Buffer(std::int64_t count)
      : space_(std::max<std::int64_t>(count, 1) * static_cast<std::int64_t>(sizeof(T))) {}
  [[nodiscard]] T* data() const { return space_.data<T>(); }

 private:
  kernel::Scratch space_;
};

/// One matrix of an op's argument, for messages.
struct Place {
  std::string_view op;
  std::int64_t index = -1;  ///< In the stack's row-major order; -1 if there is no stack.

  /// Throws LinalgError: "op: the matrix `problem`".
  [[noreturn]] void refuse(std::string_view problem) const;
  /// Throws unless an iterative LAPACK routine returned `info` 0.
  void check_converged(int info) const;
};

/// Throws ShapeError unless `a` has two or more axes.
void check_matrix(std::string_view op, const NDArray& a);
/// Throws ShapeError unless `a` holds square matrices.
void check_square(std::string_view op, const NDArray& a);
/// Throws LinalgError unless LAPACK's integers can count `elements`, which `a` needs somewhere.
void check_size(std::string_view op, const NDArray& a, double elements);

/// The shape of `a` without its last `axes` axes.
Shape leading_shape(const NDArray& a, int axes);
/// `shape` with more axes at its end.
Shape extended(Shape shape, std::initializer_list<Int> extents);

/// The matrix of `a` at `index` of `stack`, to which its own stack broadcasts. A vector is a
/// column.
template <class T>
Matrix<T> matrix_at(const NDArray& a, const Shape& stack, std::int64_t index, int axes = 2) {
  T* data = static_cast<T*>(a.raw_data());
  const int own = a.rank() - axes;
  for (int back = 1; back <= own; ++back) {
    const std::int64_t extent = stack[stack.rank() - back];
    if (a.shape()[own - back] != 1) data += index % extent * a.strides()[own - back];
    index /= extent;
  }
  return {data, a.strides()[own], axes == 2 ? a.strides()[own + 1] : 1};
}

/// A column-major matrix with the leading dimension `ld`.
template <class T>
Matrix<T> columns_of(T* data, std::int64_t ld) {
  return {data, 1, ld};
}

/// Zeroes what lies outside one triangle of a column-major matrix.
template <class T>
void keep_triangle(T* values, std::int64_t ld, std::int64_t m, std::int64_t n, Triangle triangle) {
  for (std::int64_t j = 0; j < n; ++j) {
    T* const column = values + j * ld;
    if (triangle == Triangle::lower) {
      std::fill(column, column + std::min(j, m), T{0});
    } else {
      std::fill(column + std::min(j + 1, m), column + m, T{0});
    }
  }
}

inline constexpr std::string_view not_finite = "is not finite: it holds NaN or infinity";

/// Asks `routine(work, -1)` what workspace it wants, then runs it with that and returns its `info`.
template <class T, class Call>
int with_workspace(const Place& place, const Call& routine) {
  T answer = 0;
  if (const int info = routine(&answer, -1); info != 0) return info;
  // A float may hold the size rounded down.
  const double size = std::ceil(answer * (1.0 + std::numeric_limits<T>::epsilon()));
  if (!(size >= 1 && size <= blas::max_size))
    place.refuse("is too large for LAPACK's 32-bit integers");
  const Buffer<T> work(static_cast<std::int64_t>(size));
  return routine(work.data(), static_cast<int>(size));
}

/// The size of the work on one matrix.
struct Effort {
  double order;    ///< About the length of its side.
  bool is_serial;  ///< Whether LAPACK gets one thread for it.
};

/// Calls `body(place, index)` for each matrix of `stack`. `lapack` is null if the body does not
/// call it.
template <class Body>
void for_each_matrix(std::string_view op, const Shape& stack, Effort effort, const Lapack* lapack,
                     const Body& body) {
  if (stack.empty()) return body(Place{op}, 0);
  const double order = effort.order;
  const auto work = static_cast<std::int64_t>(std::min(order * order * (order + 50) + 500, 1e12));
  products::share_stack(element_count(stack),
                        {.work = work,
                         .is_large = !effort.is_serial,
                         .is_reentrant = lapack == nullptr || lapack->is_reentrant()},
                        [&](std::int64_t begin, std::int64_t end) {
                          for (std::int64_t i = begin; i < end; ++i) body(Place{op, i}, i);
                        });
}

/// A checked argument of a LAPACK factorisation: a stack of m by n matrices of f32 or f64.
class Stack {
 public:
  /// Converts `a` to `dtype`. `largest` is the most elements that any array given to LAPACK has.
  Stack(std::string_view name, const NDArray& a, DType dtype, double largest = 0);
  Stack(std::string_view op, const NDArray& a) : Stack(op, a, factored_dtype(a.dtype())) {}

  /// A new stack of column-major matrices, not initialised.
  [[nodiscard]] NDArray new_matrices(std::int64_t rows, std::int64_t columns) const;
  /// A new stack of vectors, not initialised.
  [[nodiscard]] NDArray new_vectors(std::int64_t length) const;

  /// Copies matrix `index`, or one triangle of it, to m by n dense column-major `values`.
  template <class T>
  void load(T* values, const Place& place, std::int64_t index,
            std::optional<Triangle> triangle = {}) const {
    if (!load_columns(values, m, matrix_at<const T>(array, shape, index), m, n, triangle))
      place.refuse(not_finite);
  }

  /// Calls `body(zero, lapack, place, index)` for each matrix that is not empty; `zero` is a float
  /// or a double. A matrix with no side above `longest_serial_side` gets one thread.
  template <class Body>
  void for_each(const Body& body, int longest_serial_side = serial_orthogonal_order) const {
    if (k == 0) return;
    const Lapack& lapack = blas::lapack_of(blas::active());
    const double order = m == n ? n : std::round(std::cbrt(1.0 * m * n * k));
    const bool is_serial = order <= serial_order || std::max(m, n) <= longest_serial_side;
    with_real(array.dtype(), [&](auto zero) {
      for_each_matrix(op, shape, {order, is_serial}, &lapack,
                      [&](const Place& place, std::int64_t i) {
                        const blas::SerialScopeIf serial(is_serial);
                        body(zero, lapack, place, i);
                      });
    });
  }

  std::string_view op;
  NDArray array;
  Shape shape;  ///< Of the stack alone.
  int m;
  int n;
  int k;
};

/// The start of entry `index` of a dense stack whose entries have `axes` axes.
template <class T>
T* entry(const NDArray& stack, std::int64_t index, int axes = 2) {
  const std::int64_t rows = axes == 2 ? stack.shape()[stack.rank() - 2] : 1;
  return static_cast<T*>(stack.raw_data()) + index * rows * stack.shape().back();
}

/// Makes each matrix of `a` the identity, or as much of it as fits.
void set_identity(const NDArray& a);

/// The shapes of `a x = b`, checked. A rank-1 `b` is one column.
struct System {
  System(std::string_view op, const Shape& a_stack, std::int64_t m, std::int64_t n,
         const NDArray& b);

  int b_axes;
  std::int64_t columns;
  Shape stack;
  Shape solution;
};

/// The relative tolerance that `options` means for the matrices of `a`. Throws ValueError unless it
/// is at least 0 and below 1.
double tolerance_of(std::string_view op, const NDArray& a, DType dtype, const RankOptions& options);

/// `svd` and `svdvals` on behalf of `op`.
Svd svd_for(std::string_view op, const NDArray& a, bool wants_vectors, bool full_matrices = false);

/// `inv` on behalf of `op`. With `marks_singular`, a singular matrix gives infinities, not an
/// error.
NDArray inverse_for(std::string_view op, const NDArray& a, bool marks_singular = false);

}  // namespace nd::linalg
