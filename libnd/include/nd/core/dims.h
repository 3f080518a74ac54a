#pragma once

#include <nd/core/api.h>
#include <nd/core/dtype.h>

#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <iosfwd>
#include <span>
#include <string>

namespace nd {

/// The most axes that an array can have.
inline constexpr int max_rank = 16;

/// An extent, stride, index or axis. Any integer type converts to it, so a braced list may mix
/// them; bool and floating-point values do not.
struct Int {
  std::int64_t value;

  /// From any integer type.
  template <Integer T>
  constexpr Int(T number) : value(static_cast<std::int64_t>(number)) {
    // A huge unsigned value must not come out as a small negative one, which counts from the end.
    if (std::is_unsigned_v<T> && value < 0) value = INT64_MAX;
  }
  constexpr operator std::int64_t() const { return value; }
};

/// A container of integers, such as std::vector<int>.
template <class T>
concept IntegerRange = requires(const T& range) {
  range.size();
  requires Integer<std::remove_cvref_t<decltype(*range.begin())>>;
};

namespace detail {
[[noreturn]] ND_API void fail_rank_limit();
ND_API void copy_dims(std::int64_t* to, const std::int64_t* from, int rank) noexcept;
ND_API bool same_dims(const std::int64_t* a, const std::int64_t* b, int rank) noexcept;
ND_API std::string format_dims(std::span<const std::int64_t> values);
ND_API std::ostream& print_dims(std::ostream& stream, std::span<const std::int64_t> values);
}  // namespace detail

/// Up to `max_rank` integers, one for each axis, held inline.
template <class Tag>
class Dims {
 public:
  using value_type = std::int64_t;

  Dims() noexcept { std::memset(values_, 0, usual_bytes); }
  /// From a list of integers.
  Dims(std::initializer_list<Int> values) : Dims() {
    for (const Int value : values) push_back(value);
  }
  /// From a container of integers. Another kind of Dims converts only explicitly.
  template <IntegerRange Range>
  explicit(requires { typename Range::tag_type; }) Dims(const Range& values) : Dims() {
    for (const auto value : values) push_back(Int(value));
  }
  Dims(const Dims& other) noexcept { copy(other); }
  Dims& operator=(const Dims& other) noexcept {
    if (this != &other) copy(other);
    return *this;
  }
  ~Dims() = default;

  /// `rank` copies of `value`.
  [[nodiscard]] static Dims filled(int rank, std::int64_t value) {
    Dims dims;
    for (int axis = 0; axis < rank; ++axis) dims.push_back(value);
    return dims;
  }

  /// The number of values.
  [[nodiscard]] int rank() const { return rank_; }
  /// `rank()`, as a container gives it.
  [[nodiscard]] std::size_t size() const { return static_cast<std::size_t>(rank_); }
  /// True for rank 0.
  [[nodiscard]] bool empty() const { return rank_ == 0; }

  /// Unchecked, like std::vector's. `NDArray::dim` checks, and counts negative axes from the end.
  std::int64_t operator[](std::int64_t axis) const { return values_[axis]; }
  std::int64_t& operator[](std::int64_t axis) { return values_[axis]; }
  /// The last value, unchecked.
  [[nodiscard]] std::int64_t back() const { return values_[rank_ - 1]; }

  /// The `rank()` values, side by side.
  [[nodiscard]] const std::int64_t* data() const { return values_; }
  [[nodiscard]] const std::int64_t* begin() const { return values_; }
  [[nodiscard]] const std::int64_t* end() const { return values_ + rank_; }
  std::int64_t* begin() { return values_; }
  std::int64_t* end() { return values_ + rank_; }

  /// Appends an axis. Throws ShapeError past `max_rank`.
  void push_back(std::int64_t value) {
    if (rank_ >= max_rank) detail::fail_rank_limit();
    values_[rank_++] = value;
  }
  /// Inserts an axis before `axis`. Throws ShapeError past `max_rank`.
  void insert(int axis, std::int64_t value) {
    push_back(value);
    for (int i = rank_ - 1; i > axis; --i) values_[i] = values_[i - 1];
    values_[axis] = value;
  }
  /// Removes an axis.
  void erase(int axis) {
    --rank_;
    for (int i = axis; i < rank_; ++i) values_[i] = values_[i + 1];
  }

  friend bool operator==(const Dims& a, const Dims& b) {
    if (a.rank_ != b.rank_) return false;
    if (a.rank_ > usual_rank) return detail::same_dims(a.values_, b.values_, a.rank_);
    for (int axis = 0; axis < usual_rank && axis < a.rank_; ++axis) {
      if (a.values_[axis] != b.values_[axis]) return false;
    }
    return true;
  }

  /// What tells a Shape from Strides or a Position.
  using tag_type = Tag;

 private:
  // This much is always initialised and copied: it takes a few moves, and nearly every array fits.
  static constexpr int usual_rank = 4;
  static constexpr std::size_t usual_bytes = usual_rank * sizeof(std::int64_t);

  void copy(const Dims& other) {
    rank_ = other.rank_;
    std::memcpy(values_, other.values_, usual_bytes);
    if (rank_ > usual_rank) detail::copy_dims(values_, other.values_, rank_);
  }

  int rank_ = 0;
  std::int64_t values_[max_rank];
};

/// The extent of each axis.
using Shape = Dims<struct ShapeTag>;
/// The step along each axis, in elements. Steps may be negative or zero.
using Strides = Dims<struct StridesTag>;
/// An ordered list of axes, such as a permutation.
using AxisList = Dims<struct AxisListTag>;
/// A position in an array: one index for each axis.
using Position = Dims<struct PositionTag>;

/// "[2, 3]".
template <class Tag>
[[nodiscard]] std::string to_string(const Dims<Tag>& dims) {
  return detail::format_dims({dims.data(), dims.size()});
}

/// Writes "[2, 3]".
template <class Tag>
std::ostream& operator<<(std::ostream& stream, const Dims<Tag>& dims) {
  return detail::print_dims(stream, {dims.data(), dims.size()});
}

/// How a dense array lies in memory: last axis fastest (`c`), or first axis fastest (`f`).
enum class Order : std::uint8_t { c, f };

/// The number of elements in `shape`. Throws ShapeError if an extent is negative or the product
/// of the non-zero extents exceeds 2^59.
[[nodiscard]] ND_API std::int64_t element_count(const Shape& shape);

/// The strides of a dense array.
[[nodiscard]] ND_API Strides dense_strides(const Shape& shape, Order order = Order::c);

/// The shape to which `a` and `b` both broadcast. Throws ShapeError, naming `op`, if there is none.
[[nodiscard]] ND_API Shape broadcast_shapes(const Shape& a, const Shape& b,
                                            std::string_view op = "broadcast_shapes");

}  // namespace nd
