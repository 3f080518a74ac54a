#pragma once

#include <nd/core/ndarray.h>

#include <cstddef>
#include <cstdint>

// Typed access to elements from a user's own loops. An array's `at` and `set` are the checked
// forms.

namespace nd {

namespace detail {
/// Checks that `a` has `rank` (any, if negative) and can be accessed as `dtype`.
ND_API void begin_access(std::string_view op, const NDArray& a, DType dtype, int rank, bool writes);
}  // namespace detail

/// Unchecked access to an array of known type and rank, at the cost of a raw pointer.
///
/// Dtype and rank are checked once, and for a non-const `T` that the array is writable. The
/// accessor keeps the memory alive. Indices must lie in [0, extent).
///
///   const nd::Accessor<float, 2> m(a);
///   for (std::int64_t i = 0; i < m.dim(0); ++i) m(i, i) += 1;
template <Element T, int rank>
class Accessor {
 public:
  /// Checks `a` against `T` and `rank`.
  explicit Accessor(const NDArray& a) : Accessor(checked(a), a) {}

  /// The extent of `axis`, unchecked.
  [[nodiscard]] std::int64_t dim(int axis) const { return extents_[axis]; }

  template <Integer... Indices>
    requires(sizeof...(Indices) == rank)
  T& operator()(Indices... indices) const {
    std::int64_t offset = 0;
    [[maybe_unused]] std::size_t axis = 0;
    ((offset += static_cast<std::int64_t>(indices) * strides_[axis++]), ...);
    return data_[offset];
  }

 private:
  static T* checked(const NDArray& a) {
    detail::begin_access("Accessor", a, dtype_of<T>, rank, !std::is_const_v<T>);
    return static_cast<T*>(a.raw_data());
  }

  Accessor(T* data, const NDArray& a) : data_(data), array_(a) {
    for (int axis = 0; axis < rank; ++axis) {
      extents_[axis] = a.shape()[axis];
      strides_[axis] = a.strides()[axis];
    }
  }

  T* data_;
  std::array<std::int64_t, rank> extents_;
  std::array<std::int64_t, rank> strides_;
  NDArray array_;
};

/// The end of a range of `elements`, `positions` or `slices`.
struct End {};

/// An iterator over the positions of a shape in row-major order, and a range of those that are
/// left.
class Positions {
 public:
  using value_type = Position;
  using difference_type = std::ptrdiff_t;

  /// See `positions`.
  explicit Positions(const Shape& shape)
      : shape_(shape), position_(Position::filled(shape.rank(), 0)), left_(element_count(shape)) {}

  [[nodiscard]] Positions begin() const { return *this; }
  [[nodiscard]] static End end() { return {}; }
  bool operator==(End /*end*/) const { return left_ == 0; }
  const Position& operator*() const { return position_; }

  Positions& operator++() {
    --left_;
    for (int axis = shape_.rank() - 1; axis >= 0 && ++position_[axis] == shape_[axis]; --axis) {
      position_[axis] = 0;
    }
    return *this;
  }
  void operator++(int) { ++*this; }

 private:
  Shape shape_;
  Position position_;
  std::int64_t left_;
};

/// Every position in `shape`, in row-major order.
[[nodiscard]] inline Positions positions(const Shape& shape) { return Positions(shape); }

namespace detail {

/// An array as equal runs of evenly spaced elements, which follow each other in row-major order.
struct ND_API Runs {
  Shape outer_shape;
  Strides outer_strides;
  std::int64_t length = 1;
  std::int64_t stride = 1;

  explicit Runs(const NDArray& a);
  /// Where run `run` starts.
  [[nodiscard]] std::int64_t offset(std::int64_t run) const;
};

}  // namespace detail

/// The range that `elements` returns. It keeps the memory alive.
template <Element T>
class Elements {
 public:
  /// A forward iterator, valid while its range lives.
  class Iterator {
   public:
    using value_type = std::remove_const_t<T>;
    using difference_type = std::ptrdiff_t;

    Iterator() = default;
    /// At element `index` of `range`, which must outlive it.
    Iterator(const Elements& range, std::int64_t index)
        : runs_(&range.runs_),
          data_(static_cast<T*>(range.array_.raw_data())),
          stride_(runs_->stride),
          index_(index),
          run_end_(runs_->length) {}

    T& operator*() const { return data_[offset_]; }
    bool operator==(const Iterator& other) const { return index_ == other.index_; }

    Iterator& operator++() {
      offset_ += stride_;
      if (++index_ == run_end_) [[unlikely]] {
        offset_ = runs_->offset(++run_);
        run_end_ += runs_->length;
      }
      return *this;
    }
    Iterator operator++(int) {
      const Iterator before = *this;
      ++*this;
      return before;
    }

   private:
    const detail::Runs* runs_ = nullptr;
    T* data_ = nullptr;
    std::int64_t stride_ = 0;
    std::int64_t index_ = 0;
    std::int64_t run_end_ = 0;
    std::int64_t run_ = 0;
    std::int64_t offset_ = 0;
  };

  /// See `elements`.
  explicit Elements(const NDArray& a) : array_(a), runs_(a) {
    detail::begin_access("elements", a, dtype_of<T>, -1, !std::is_const_v<T>);
  }

  [[nodiscard]] Iterator begin() const { return {*this, 0}; }
  [[nodiscard]] Iterator end() const { return {*this, array_.size()}; }
  /// The number of elements.
  [[nodiscard]] std::size_t size() const { return static_cast<std::size_t>(array_.size()); }

 private:
  NDArray array_;
  detail::Runs runs_;
};

/// References to the elements in row-major order, whatever the strides. Throws DTypeError unless
/// `T` is the dtype, and ValueError if `T` is not const and the array cannot be written to.
///
///   for (float& x : nd::elements<float>(a.t())) x = next();
template <Element T>
[[nodiscard]] Elements<T> elements(const NDArray& a) {
  return Elements<T>(a);
}

/// An iterator over the slices of an array along one axis, and a range of those that are left.
class Slices {
 public:
  using value_type = NDArray;
  using difference_type = std::ptrdiff_t;

  /// See `slices`.
  Slices(const NDArray& a, Int axis)
      : array_(a), axis_(normalize_axis("slices", axis, a.shape())) {}

  [[nodiscard]] Slices begin() const { return *this; }
  [[nodiscard]] static End end() { return {}; }
  bool operator==(End /*end*/) const { return index_ == array_.shape()[axis_]; }
  NDArray operator*() const { return array_.slice(axis_, index_); }

  Slices& operator++() {
    ++index_;
    return *this;
  }
  void operator++(int) { ++index_; }

 private:
  NDArray array_;
  int axis_;
  std::int64_t index_ = 0;
};

/// A view for each index along `axis`, without that axis: by default, a matrix's rows.
[[nodiscard]] inline Slices slices(const NDArray& a, Int axis = 0) { return {a, axis}; }

}  // namespace nd
