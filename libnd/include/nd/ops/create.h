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

ND_API NDArray wrap(StorageRef storage, const void* data, DType dtype, const Shape& shape,
                    const Strides& strides, bool is_read_only);
ND_API NDArray arange(Scalar start, Scalar stop, Scalar step, DType dtype);

/// The Storage of wrapped memory: it holds whatever keeps that memory alive.
template <class Owner>
struct OwnerStorage : Storage {
  Owner owner;

  explicit OwnerStorage(Owner held) : owner(std::move(held)) {
    destroy = [](Storage* self) noexcept { delete static_cast<OwnerStorage*>(self); };
  }
};

}  // namespace detail

/// A rank-0 array of the value's own type.
template <Element T>
[[nodiscard]] NDArray scalar(T value) {
  return detail::copy_of(&value, dtype_of<T>, {});
}

/// A vector of the values' own type: `array({1.F, 2.F})` is f32.
template <Element T>
[[nodiscard]] NDArray array(std::initializer_list<T> values) {
  return detail::copy_of(values.begin(), dtype_of<T>, {values.size()});
}

/// A matrix from its rows. Throws ShapeError if their lengths differ.
template <Element T>
[[nodiscard]] NDArray array(std::initializer_list<std::initializer_list<T>> rows) {
  std::vector<NDArray> parts;
  for (const auto& row : rows) parts.push_back(array<T>(row));
  return detail::stack_literal(parts, dtype_of<T>);
}

/// A rank-3 array from its matrices. Throws ShapeError if their shapes differ.
template <Element T>
[[nodiscard]] NDArray array(
    std::initializer_list<std::initializer_list<std::initializer_list<T>>> matrices) {
  std::vector<NDArray> parts;
  for (const auto& matrix : matrices) parts.push_back(array<T>(matrix));
  return detail::stack_literal(parts, dtype_of<T>);
}

/// A vector that is a copy of a std::vector, std::array or std::span.
template <class Container, Element T = typename Container::value_type>
  requires requires(const Container& values) { values.data(); }
[[nodiscard]] NDArray array(const Container& values) {
  return detail::copy_of(values.data(), dtype_of<T>, {values.size()});
}

/// A bool vector that is a copy of `values`. It is a template so that a braced list never matches.
template <class Bits>
  requires std::is_same_v<Bits, std::vector<bool>>
[[nodiscard]] NDArray array(const Bits& values) {
  return array(std::vector<std::uint8_t>(values.begin(), values.end())).astype(boolean);
}

/// A copy of nested containers, such as a vector of vectors. Throws ShapeError if they are ragged.
template <class Container>
  requires requires(const Container& rows) { rows.begin()->size(); }
[[nodiscard]] NDArray array(const Container& rows) {
  std::vector<NDArray> parts;
  for (const auto& row : rows) parts.push_back(array(row));
  const NDArray first = parts.empty() ? array(typename Container::value_type()) : parts.front();
  return detail::stack_literal(parts, first.dtype());
}

/// @name Wrapping
/// An array over the caller's memory, without a copy. `data` is the address of element (0, 0, ...)
/// and `strides` count elements. Const memory gives a read-only array. The memory must outlive the
/// array and its views, unless an `owner` is given: any movable object, such as a smart pointer,
/// which is destroyed with the last of them. Throws ValueError for a null or misaligned address,
/// and ShapeError if `shape` and `strides` differ in rank.
/// @{

template <class T, class Owner = std::nullptr_t>
[[nodiscard]] NDArray wrap(T* data, DType dtype, const Shape& shape, const Strides& strides,
                           Owner owner = {}) {
  return detail::wrap(detail::StorageRef(new detail::OwnerStorage<Owner>(std::move(owner))), data,
                      dtype, shape, strides, std::is_const_v<T>);
}

template <class T>
[[nodiscard]] NDArray wrap(T* data, DType dtype, const Shape& shape, Order order = Order::c) {
  return wrap(data, dtype, shape, dense_strides(shape, order));
}

template <Element T, class Owner = std::nullptr_t>
[[nodiscard]] NDArray wrap(T* data, const Shape& shape, const Strides& strides, Owner owner = {}) {
  return wrap(data, dtype_of<T>, shape, strides, std::move(owner));
}

template <Element T>
[[nodiscard]] NDArray wrap(T* data, const Shape& shape, Order order = Order::c) {
  return wrap(data, dtype_of<T>, shape, order);
}

/// A vector over the elements of a std::vector, std::array or std::span.
template <class Container>
  requires Element<typename Container::value_type>
[[nodiscard]] NDArray wrap(Container& values) {
  return wrap(values.data(), {values.size()});
}
/// A temporary container would be gone before the array is used: copy it with `array`.
template <class Container>
void wrap(const Container&& values) = delete;
template <Element T, std::size_t extent>
[[nodiscard]] NDArray wrap(std::span<T, extent> values) {
  return wrap(values.data(), {values.size()});
}

/// @}

/// `start`, `start + step`, ... up to but not including `stop`, in the arguments' common C++ type:
/// `arange(6)` is i32 and `arange(0, 1, 0.25)` is f64. Throws ValueError if `step` is 0, an
/// argument is not finite, or the type cannot hold a value.
template <Element Start, Element Stop, Element Step = Start>
[[nodiscard]] NDArray arange(Start start, Stop stop, Step step = Step(1)) {
  return detail::arange(start, stop, step, dtype_of<std::common_type_t<Start, Stop, Step>>);
}

/// 0, 1, ... up to but not including `stop`, in the type of `stop`.
template <Element Stop>
[[nodiscard]] NDArray arange(Stop stop) {
  return detail::arange(0, stop, 1, dtype_of<Stop>);
}

/// `arange` in a given dtype.
[[nodiscard]] inline NDArray arange(Scalar start, Scalar stop, Scalar step, DType dtype) {
  return detail::arange(start, stop, step, dtype);
}
[[nodiscard]] inline NDArray arange(Scalar stop, DType dtype) { return arange(0, stop, 1, dtype); }

/// Whether `linspace` includes its `stop`.
enum class Endpoint : std::uint8_t { include, exclude };

/// `count` evenly spaced values from `start` to `stop`, both of which come out exactly. An integer
/// dtype gets them rounded down.
[[nodiscard]] ND_API NDArray linspace(double start, double stop, Int count, DType dtype = f32,
                                      Endpoint endpoint = Endpoint::include);

/// `base` to the power of `linspace(start, stop, count)`. The dtype must be floating.
[[nodiscard]] ND_API NDArray logspace(double start, double stop, Int count, DType dtype = f32,
                                      double base = 10);

/// The identity matrix.
[[nodiscard]] ND_API NDArray eye(Int size, DType dtype = f32);
/// A matrix with ones on diagonal `offset`: 0 is the main one, and positive ones lie above it.
[[nodiscard]] ND_API NDArray eye(Int rows, Int columns, DType dtype = f32);
[[nodiscard]] ND_API NDArray eye(Int rows, Int columns, Int offset, DType dtype = f32);

/// For a vector, the square matrix that has it on diagonal `offset`. For a matrix, a copy of that
/// diagonal; `diagonal` gives a view.
[[nodiscard]] ND_API NDArray diag(const NDArray& a, Int offset = 0);

/// A matrix with ones on and below diagonal `offset`.
[[nodiscard]] ND_API NDArray tri(Int rows, Int columns, Int offset = 0, DType dtype = f32);
/// A copy with zeros above diagonal `offset` of the last two axes.
[[nodiscard]] ND_API NDArray tril(const NDArray& a, Int offset = 0);
/// A copy with zeros below diagonal `offset` of the last two axes.
[[nodiscard]] ND_API NDArray triu(const NDArray& a, Int offset = 0);

/// How `meshgrid` orders its first two axes: as x and y of a plot, or as a matrix's i and j.
enum class Indexing : std::uint8_t { xy, ij };

/// One coordinate array for each vector. They are broadcast views: `dup` one to write to it.
[[nodiscard]] ND_API std::vector<NDArray> meshgrid(const std::vector<NDArray>& vectors,
                                                   Indexing indexing = Indexing::xy);

/// `labels` with a new last axis of `classes` elements, 1 at each label and 0 elsewhere. Throws
/// IndexError for a label outside [0, classes), and DTypeError unless labels are integers or bool.
[[nodiscard]] ND_API NDArray one_hot(const NDArray& labels, Int classes, DType dtype = f32);

}  // namespace nd
