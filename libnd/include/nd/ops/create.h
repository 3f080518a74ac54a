#pragma once

#include <nd/core/ndarray.h>

#include <initializer_list>

namespace nd {

/// An array whose elements are not initialised.
[[nodiscard]] ND_API NDArray empty(const Shape& shape, DType dtype = f32, Order order = Order::c);
/// An array of zeros.
[[nodiscard]] ND_API NDArray zeros(const Shape& shape, DType dtype = f32, Order order = Order::c);
/// An array of ones.
[[nodiscard]] ND_API NDArray ones(const Shape& shape, DType dtype = f32, Order order = Order::c);
/// An array of `value`. Throws ValueError if an integer dtype cannot hold it.
[[nodiscard]] ND_API NDArray full(const Shape& shape, Scalar value, DType dtype = f32,
                                  Order order = Order::c);

/// As `empty`, with the shape, dtype and axis order of `like`.
[[nodiscard]] ND_API NDArray empty_like(const NDArray& like);
/// As `zeros`, with the shape, dtype and axis order of `like`.
[[nodiscard]] ND_API NDArray zeros_like(const NDArray& like);
/// As `ones`, with the shape, dtype and axis order of `like`.
[[nodiscard]] ND_API NDArray ones_like(const NDArray& like);
/// As `full`, with the shape, dtype and axis order of `like`.
[[nodiscard]] ND_API NDArray full_like(const NDArray& like, Scalar value);

namespace detail {

ND_API NDArray copy_of(const void* values, DType dtype, const Shape& shape);
ND_API NDArray stack_literal(std::span<const NDArray> rows, DType dtype);

template <class T>
using List = std::initializer_list<T>;

}  // namespace detail

/// A rank-0 array of the value's own type.
template <Element T>
[[nodiscard]] NDArray scalar(T value) {
  return detail::copy_of(&value, dtype_of<T>, {});
}

/// A vector of the values' own type: `array({1.F, 2.F})` is f32.
template <Element T>
[[nodiscard]] NDArray array(detail::List<T> values) {
  return detail::copy_of(values.begin(), dtype_of<T>, {values.size()});
}

/// A matrix from its rows. Throws ShapeError if their lengths differ.
template <Element T>
[[nodiscard]] NDArray array(detail::List<detail::List<T>> rows) {
  std::vector<NDArray> parts;
  for (const auto& row : rows) parts.push_back(array<T>(row));
  return detail::stack_literal(parts, dtype_of<T>);
}

/// A vector that is a copy of a std::vector, std::array or std::span.
template <class Container, Element T = typename Container::value_type>
  requires requires(const Container& values) { values.data(); }
[[nodiscard]] NDArray array(const Container& values) {
  return detail::copy_of(values.data(), dtype_of<T>, {values.size()});
}

}  // namespace nd
