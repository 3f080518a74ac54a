#pragma once

#include <nd/core/ndarray.h>

#include <string_view>

namespace nd::trainer {

/// How many rows of `a` to handle at once, so that memory does not grow with a mapped file.
[[nodiscard]] std::int64_t rows_at_once(const NDArray& a);

/// The CRC-32 of all that was added.
class Checksum {
 public:
  void add(std::string_view bytes);
  /// Adds the dtype, the shape and the elements in row-major order.
  void add(const NDArray& a);
  [[nodiscard]] std::uint32_t value() const { return value_; }

 private:
  std::uint32_t value_ = 0;
};

}  // namespace nd::trainer
