#pragma once

#include <nd/core/ndarray.h>

#include <string_view>

// What an op's author may do with arrays and a user may not.

namespace nd::kernel {

/// The one door to NDArray's private parts.
struct ND_API Internals {
  /// An array over memory that `storage` keeps alive. Nothing is checked.
  static NDArray make(detail::StorageRef storage, void* data, DType dtype, const Shape& shape,
                      const Strides& strides, bool is_read_only) {
    return {std::move(storage), data, dtype, shape, strides, is_read_only};
  }
  /// The memory that `a` shares with its views.
  static const detail::StorageRef& storage(const NDArray& a) { return a.storage_; }
};

/// The address `elements` elements of `dtype` past `data`.
inline std::byte* advance(void* data, DType dtype, std::int64_t elements) {
  return static_cast<std::byte*>(data) + elements * itemsize(dtype);
}
inline const std::byte* advance(const void* data, DType dtype, std::int64_t elements) {
  return static_cast<const std::byte*>(data) + elements * itemsize(dtype);
}

/// A view of `a`'s memory that starts `offset` elements past `a`'s first. Nothing is checked.
[[nodiscard]] ND_API NDArray view(const NDArray& a, const Shape& shape, const Strides& strides,
                                  std::int64_t offset = 0);

/// An array over memory that the caller keeps alive. It allocates nothing and has no version.
[[nodiscard]] ND_API NDArray borrow(void* data, DType dtype, const Shape& shape,
                                    const Strides& strides);

/// A new dense array of `shape` whose axes lie in memory in the same order as those of `like`,
/// which has the same rank.
[[nodiscard]] ND_API NDArray allocate_like(const NDArray& like, const Shape& shape, DType dtype);

/// The strides with which `a` is read as an array of `shape`, to which it must broadcast.
[[nodiscard]] ND_API Strides broadcast_strides(std::string_view op, const NDArray& a,
                                               const Shape& shape);

/// The addresses of an array's first and last byte.
struct Bounds {
  std::int64_t first;
  std::int64_t last;
};

/// Where `a`, which is not empty, lies.
[[nodiscard]] ND_API Bounds bounds_of(const NDArray& a);

/// False only if `a` and `b` have no byte in common. It is judged by address.
[[nodiscard]] ND_API bool may_overlap(const NDArray& a, const NDArray& b);

/// True if `a` and `b` have the same elements in the same places.
[[nodiscard]] ND_API bool same_elements(const NDArray& a, const NDArray& b);

/// Throws ValueError if `a` is read-only, or if several of its elements share an address.
ND_API void check_writable(std::string_view op, const NDArray& a);

/// Throws unless `out` is writable, has `shape`, and can take a `result` without turning floats
/// into integers or numbers into bool.
ND_API void check_output(std::string_view op, const NDArray& out, const Shape& shape, DType result);

/// Raises `a.version()`. Every op that writes to a caller's array without `map` calls it.
inline void mark_written(const NDArray& a) {
  if (detail::Storage* storage = Internals::storage(a).get()) {
    // Two racing writers may count as one, which still tells a reader that something changed.
    storage->version.store(storage->version.load(std::memory_order_relaxed) + 1,
                           std::memory_order_relaxed);
  }
}

}  // namespace nd::kernel
