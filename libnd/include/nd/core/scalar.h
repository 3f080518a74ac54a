#pragma once

#include <nd/core/dtype.h>

#include <cstdint>

namespace nd {

/// A plain C++ number, held exactly. In arithmetic it takes the dtype of the arrays beside it
/// unless its kind (bool, then integer, then floating) is higher.
class Scalar {
 public:
  /// From a number of any element type.
  template <Element T>
  constexpr Scalar(T value) {
    if constexpr (std::is_integral_v<T>) {
      bits_ = static_cast<std::uint64_t>(value);
      const bool above_i64 = std::is_unsigned_v<T> && bits_ > INT64_MAX;
      dtype_ = !Integer<T> ? boolean : above_i64 ? u64 : i64;
    } else {
      bits_ = std::bit_cast<std::uint64_t>(static_cast<double>(value));
      dtype_ = f64;
    }
  }

  /// boolean, i64 or f64; u64 only for an integer that i64 cannot hold.
  [[nodiscard]] constexpr DType dtype() const { return dtype_; }

  /// False if `dtype` is an integer type whose range does not hold the value.
  [[nodiscard]] ND_API bool fits(DType dtype) const;

  /// Writes the value to `destination` as a `dtype`, converted as `astype` converts.
  ND_API void store(void* destination, DType dtype) const;

  /// The value as a `T`, converted as `astype` converts.
  template <Element T>
  [[nodiscard]] T as() const {
    T value;
    store(&value, dtype_of<T>);
    return value;
  }

 private:
  friend class Operand;

  constexpr Scalar(std::uint64_t bits, DType dtype) : bits_(bits), dtype_(dtype) {}

  std::uint64_t bits_;
  DType dtype_;
};

}  // namespace nd
