#pragma once

#include <nd/core/dims.h>

namespace nd {

/// The axes that an op works over: one integer, a list of them or, by default, every axis.
/// Negative axes count from the end. An empty container means no axis.
class Axes {
 public:
  Axes() = default;
  /// One axis, or a list of them.
  template <Integer T>
  Axes(T axis) : list_{axis}, every_(false) {}
  Axes(std::initializer_list<Int> axes) : list_(axes), every_(false) {}
  template <IntegerRange Range>
  Axes(const Range& axes) : list_(axes), every_(false) {}

  /// True if no axes were named.
  [[nodiscard]] bool is_every() const { return every_; }
  /// The axes as they were named.
  [[nodiscard]] const AxisList& list() const { return list_; }

  /// Bit `k` is set if axis `k` of `shape` is meant. Throws ShapeError, naming `op`, for an axis
  /// that is out of range or named twice.
  [[nodiscard]] ND_API std::uint32_t mask(std::string_view op, const Shape& shape) const;

 private:
  AxisList list_;
  bool every_ = true;
};

/// `axis` counted from the front. Throws ShapeError, naming `op`, if `shape` has no such axis.
[[nodiscard]] ND_API int normalize_axis(std::string_view op, std::int64_t axis, const Shape& shape);

namespace detail {

/// As the first member of an options struct, it leaves designated initialisers as the only way to
/// fill the struct, so that `{0}` can only mean axes.
struct NamedOnly {
  constexpr explicit NamedOnly(std::nullptr_t, std::nullptr_t) {}
};

}  // namespace detail

/// Options of a reduction.
struct ReduceOptions {
  [[no_unique_address]] detail::NamedOnly named_only{nullptr, nullptr};
  bool keepdims = false;  ///< Keep the reduced axes, with extent 1.
};

/// Options of a variance or a standard deviation.
struct VarianceOptions {
  [[no_unique_address]] detail::NamedOnly named_only{nullptr, nullptr};
  double ddof = 1;        ///< The divisor is the count minus this. NumPy's default is 0.
  bool keepdims = false;  ///< Keep the reduced axes, with extent 1.
};

}  // namespace nd
