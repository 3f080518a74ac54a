#pragma once

#include <nd/ops/access.h>

#include <span>

namespace nd {

/// The elements of a C-contiguous array, without a copy; `wrap` goes the other way. The span does
/// not keep the memory alive. Throws DTypeError unless `T` is the dtype, and ValueError if the
/// array has another layout, or cannot be written to and `T` is not const.
template <Element T>
[[nodiscard]] std::span<T> as_span(const NDArray& a) {
  if (!a.is_contiguous()) {
    throw ValueError("as_span: shape " + to_string(a.shape()) + " with strides " +
                     to_string(a.strides()) + " is not contiguous; call contiguous() first");
  }
  detail::begin_access("as_span", a, dtype_of<T>, -1, !std::is_const_v<T>);
  return {static_cast<T*>(a.raw_data()), static_cast<std::size_t>(a.size())};
}

}  // namespace nd
