#pragma once

#include <nd/core/function_ref.h>
#include <nd/core/ndarray.h>

#include <cstdint>
#include <limits>
#include <vector>

// The plain values that reference loops work on. Nothing here calls one of nd's kernels.

namespace nd::validation {

/// The type that references compute in. It holds every value of every dtype exactly.
using Real = long double;
static_assert(std::numeric_limits<Real>::digits >= 64, "validation needs a wide long double");

/// The type that integer references compute in. It wraps, so its low 64 bits are always right.
using Wide = __int128;

/// Numbers in row-major order, under a shape.
struct Tensor {
  Shape shape;
  std::vector<Real> values;

  /// Shape [0].
  Tensor() : shape{0} {}
  /// Every element is `fill`.
  explicit Tensor(const Shape& extents, Real fill = 0);

  [[nodiscard]] int rank() const { return shape.rank(); }
  [[nodiscard]] std::int64_t size() const { return static_cast<std::int64_t>(values.size()); }
  /// The extent of `axis`, which may count from the end.
  [[nodiscard]] std::int64_t dim(int axis) const { return shape[axis < 0 ? axis + rank() : axis]; }

  /// By row-major offset.
  Real& operator[](std::int64_t offset) { return values[offset]; }
  Real operator[](std::int64_t offset) const { return values[offset]; }

  /// By position. It broadcasts: surplus leading indices, and those of unit axes, are ignored.
  Real& at(const Position& position) { return values[offset_of(position)]; }
  [[nodiscard]] Real at(const Position& position) const { return values[offset_of(position)]; }

  /// `at`, with one argument for each axis.
  template <Integer... Indices>
  Real& operator()(Indices... indices) {
    return at({indices...});
  }
  template <Integer... Indices>
  Real operator()(Indices... indices) const {
    return at({indices...});
  }

  /// The row-major offset of `position`. Throws std::out_of_range if it lies outside the shape.
  [[nodiscard]] std::int64_t offset_of(const Position& position) const;
};

/// The elements of `array`, read through its data pointer, shape and strides alone.
[[nodiscard]] Tensor read(const NDArray& array);

/// Writes `values`, rounded to the dtype, through the data pointer and strides of `array`.
void write(const NDArray& array, const Tensor& values);

/// Calls `visit` with each position in `shape`, in row-major order.
void for_each_position(const Shape& shape, FunctionRef<void(const Position&)> visit);

/// The tensor whose element at each position is `element(position)`.
[[nodiscard]] Tensor tabulate(const Shape& shape, FunctionRef<Real(const Position&)> element);

/// `function` applied to each element.
[[nodiscard]] Tensor transform(Tensor x, FunctionRef<Real(Real)> function);

/// The gradient of `function` at `x`, by central differences. Where `function` is smooth it is good
/// to about 1e-11 of the function's magnitude.
[[nodiscard]] Tensor central_differences(Tensor x, FunctionRef<Real(const Tensor&)> function);

/// The nearest value of a floating `dtype`. For an integer one, `value` truncated and saturated,
/// NaN giving 0. For bool, whether it is non-zero.
[[nodiscard]] Real round_to(Real value, DType dtype);

/// `value` wrapped into an integer `dtype`. For bool, whether it is non-zero.
[[nodiscard]] Real wrap_to(Wide value, DType dtype);

/// The smallest and largest finite values of `dtype`.
[[nodiscard]] Real lowest(DType dtype);
[[nodiscard]] Real highest(DType dtype);

/// The gap between the values of `dtype` around `magnitude`. For integers, 1.
[[nodiscard]] Real ulp(Real magnitude, DType dtype);

}  // namespace nd::validation
