#pragma once

#include <nd/core/scalar.h>

namespace nd {

class NDArray;

/// An input of an element-wise op: an array or a plain number. It only refers to the array, so it
/// is a parameter type and is never stored.
class Operand {
 public:
  Operand(const NDArray& array) : array_(&array) {}
  /// The op may put its result in a temporary's memory, if nothing else refers to that.
  Operand(NDArray&& array) : array_(&array), is_temporary_(true) {}
  Operand(Scalar number) : scalar_(number) {}
  template <Element T>
  Operand(T number) : scalar_(number) {}

  /// The array, or null for a number.
  [[nodiscard]] const NDArray* array() const { return array_; }
  /// The number, if `array()` is null.
  [[nodiscard]] Scalar scalar() const { return scalar_; }
  /// True if the array was passed as an rvalue.
  [[nodiscard]] bool is_temporary() const { return is_temporary_; }

 private:
  const NDArray* array_ = nullptr;
  Scalar scalar_ = false;
  bool is_temporary_ = false;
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
