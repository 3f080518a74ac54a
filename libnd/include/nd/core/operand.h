#pragma once

#include <nd/core/scalar.h>

namespace nd {

class NDArray;

/// An input of an element-wise op: an array or a plain number. It only refers to the array, so it
/// is a parameter type and is never stored.
class Operand {
 public:
  Operand(const NDArray& array) : array_(&array), kind_(Kind::array) {}
  /// The op may put its result in a temporary's memory, if nothing else refers to that.
  Operand(NDArray&& array) : array_(&array), kind_(Kind::temporary) {}
  Operand(Scalar number) : bits_(number.bits_), kind_(Kind::number), dtype_(number.dtype_) {}
  template <Element T>
  Operand(T number) : Operand(Scalar(number)) {}

  /// The array, or null for a number.
  [[nodiscard]] const NDArray* array() const { return kind_ == Kind::number ? nullptr : array_; }
  /// The number, if `array()` is null.
  [[nodiscard]] Scalar scalar() const { return {kind_ == Kind::number ? bits_ : 0, dtype_}; }
  /// True if the array was passed as an rvalue.
  [[nodiscard]] bool is_temporary() const { return kind_ == Kind::temporary; }

 private:
  enum class Kind : std::uint8_t { array, temporary, number };

  // Two words travel in registers, which is a good part of the time of an op on a few elements.
  union {
    const NDArray* array_;
    std::uint64_t bits_;
  };
  Kind kind_;
  DType dtype_ = boolean;
};

/// Where an op writes: a given array or view, which it then returns, or by default a new array.
class Out {
 public:
  Out() = default;
  /// Refers to `array`, which must outlive it.
  Out(const NDArray& array) : array_(&array) {}

  /// The given array, or null.
  [[nodiscard]] const NDArray* array() const { return array_; }

 private:
  const NDArray* array_ = nullptr;
};

}  // namespace nd
