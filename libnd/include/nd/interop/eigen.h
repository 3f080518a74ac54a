#pragma once

// Opt-in: views between nd and Eigen 3.4 or later. Nothing is copied, and a view does not keep the
// memory alive.

#include <nd/ops/access.h>
#include <nd/ops/create.h>

#include <Eigen/Core>

namespace nd {
namespace detail {

template <class T, Order order>
using PlainEigen = Eigen::Matrix<std::remove_const_t<T>, Eigen::Dynamic, Eigen::Dynamic,
                                 order == Order::c ? Eigen::RowMajor : Eigen::ColMajor>;

template <class T, Order order>
using EigenMatrix =
    std::conditional_t<std::is_const_v<T>, const PlainEigen<T, order>, PlainEigen<T, order>>;

template <class T>
NDArray matrix_for_eigen(const NDArray& a) {
  NDArray matrix = a.rank() == 1 ? a.expand_dims(1) : a;
  begin_access("as_eigen", matrix, dtype_of<T>, 2, !std::is_const_v<T>);
  return matrix;
}

}  // namespace detail

/// A matrix of any strides, or a vector as one column, as an Eigen::Map. Throws DTypeError unless
/// `T` is the dtype, ShapeError for another rank, and ValueError if the array cannot be written to
/// and `T` is not const.
template <Element T>
[[nodiscard]] auto as_eigen(const NDArray& a) {
  using Steps = Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>;
  const NDArray matrix = detail::matrix_for_eigen<T>(a);
  return Eigen::Map<detail::EigenMatrix<T, Order::c>, Eigen::Unaligned, Steps>(
      matrix.data<T>(), matrix.dim(0), matrix.dim(1), Steps(matrix.stride(0), matrix.stride(1)));
}

/// The same for an array that is contiguous in `order`, which lets Eigen vectorise. Throws
/// ValueError for another layout.
template <Element T, Order order>
[[nodiscard]] auto as_eigen(const NDArray& a) {
  const NDArray matrix = detail::matrix_for_eigen<T>(a);
  if (!matrix.is_contiguous(order)) {
    throw ValueError("as_eigen: shape " + to_string(a.shape()) + " with strides " +
                     to_string(a.strides()) + " is not contiguous in the order asked for");
  }
  return Eigen::Map<detail::EigenMatrix<T, order>>(matrix.data<T>(), matrix.dim(0), matrix.dim(1));
}

/// An array over an Eigen matrix, array, map or block. A vector type gives rank 1, and const
/// elements give a read-only array.
template <class Dense>
  requires requires(Dense& dense) {
    dense.data();
    dense.rowStride();
  }
[[nodiscard]] NDArray from_eigen(Dense&& dense) {
  using Type = std::remove_cvref_t<Dense>;
  static_assert(
      std::is_lvalue_reference_v<Dense> || !std::is_base_of_v<Eigen::PlainObjectBase<Type>, Type>,
      "a temporary matrix would be gone before the array is used");
  if constexpr (Type::IsVectorAtCompileTime) {
    return wrap(dense.data(), Shape{dense.size()}, Strides{dense.innerStride()});
  } else {
    return wrap(dense.data(), Shape{dense.rows(), dense.cols()},
                Strides{dense.rowStride(), dense.colStride()});
  }
}

}  // namespace nd
