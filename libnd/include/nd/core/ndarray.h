#pragma once

#include <nd/core/axes.h>
#include <nd/core/dims.h>
#include <nd/core/dtype.h>
#include <nd/core/error.h>
#include <nd/core/operand.h>
#include <nd/core/slice.h>
#include <nd/core/storage.h>

#include <array>
#include <span>
#include <utility>
#include <vector>

namespace nd {

namespace kernel {
struct Internals;
}

/// A strided array whose rank and dtype are chosen at run time.
///
/// It is a handle: a copy shares the memory, `dup()` copies it and `assign()` writes through. As
/// with a pointer, `const` fixes the handle and not the elements; see `read_only()` for those.
class ND_API NDArray {
 public:
  /// An f32 array of shape [0] that has no memory. See `defined()`.
  NDArray() noexcept : shape_{0}, strides_{1} {}

  /// A dense array whose elements are not initialised.
  explicit NDArray(const Shape& shape, DType dtype, Order order = Order::c);

  NDArray(const NDArray&) = default;
  /// Leaves `other` empty and not `defined()`.
  NDArray(NDArray&& other) noexcept { take(other); }
  ~NDArray() = default;
  /// Rebinds the handle. `a(0) = b` would change nothing, so it does not compile: use `assign`.
  NDArray& operator=(const NDArray&) & = default;
  NDArray& operator=(NDArray&& other) & noexcept {
    if (this != &other) take(other);
    return *this;
  }

  /// @name Layout
  /// @{

  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] int rank() const { return shape_.rank(); }
  [[nodiscard]] const Shape& shape() const { return shape_; }
  /// The step along each axis, in elements.
  [[nodiscard]] const Strides& strides() const { return strides_; }
  /// The number of elements.
  [[nodiscard]] std::int64_t size() const { return size_; }
  /// The extent of `axis`, which may count from the end. Throws ShapeError if there is none.
  [[nodiscard]] std::int64_t dim(Int axis) const { return shape_[checked_axis(axis)]; }
  /// The stride of `axis`, which may count from the end. Throws ShapeError if there is none.
  [[nodiscard]] std::int64_t stride(Int axis) const { return strides_[checked_axis(axis)]; }
  /// False for a default-constructed or moved-from handle.
  [[nodiscard]] bool defined() const { return storage_.get() != nullptr; }
  /// True if the elements fill their memory without gaps, in `order`.
  [[nodiscard]] bool is_contiguous(Order order = Order::c) const {
    return order == Order::c ? is_c_contiguous_ : has_dense_strides(order);
  }
  /// True for wrapped const memory and for views made by `read_only()`.
  [[nodiscard]] bool is_read_only() const { return is_read_only_; }
  /// A count that rises whenever the library writes to this memory, through any view.
  [[nodiscard]] std::uint64_t version() const {
    return defined() ? storage_.get()->version.load(std::memory_order_relaxed) : 0;
  }

  /// @}
  /// @name Elements
  /// @{

  /// The address of element (0, 0, ...), unchecked.
  [[nodiscard]] void* raw_data() const { return data_; }

  /// The address of element (0, 0, ...); `strides()` leads to the others. Throws DTypeError unless
  /// `T` is the dtype, and ValueError if the array is read-only and `T` is not const.
  template <Element T>
  [[nodiscard]] T* data() const {
    if (dtype_ != dtype_of<T> || (is_read_only_ && !std::is_const_v<T>)) fail_data(dtype_of<T>);
    return static_cast<T*>(data_);
  }

  /// One element, converted to `T`. Negative indices count from the end. Throws IndexError.
  template <Element T>
  [[nodiscard]] T at(const Position& position) const {
    return element(position).as<T>();
  }

  /// Sets one element. Throws IndexError, or ValueError if the dtype cannot hold `value`.
  void set(const Position& position, Scalar value);

  /// The only element, converted to `T`. Throws ShapeError unless there is exactly one.
  template <Element T>
  [[nodiscard]] T item() const {
    return only_element().as<T>();
  }

  /// The elements converted to `T`, in row-major order whatever the strides.
  template <Element T>
  [[nodiscard]] std::vector<T> to_vector() const {
    if constexpr (std::is_same_v<T, bool>) {  // std::vector<bool> has no data()
      const std::vector<unsigned char> bytes = astype(boolean).to_vector<unsigned char>();
      return std::vector<T>(bytes.begin(), bytes.end());
    } else {
      std::vector<T> values(static_cast<std::size_t>(size_));
      copy_to(values.data(), dtype_of<T>);
      return values;
    }
  }

  /// @}
  /// @name Views
  /// These share memory with the array and allocate nothing.
  /// @{

  /// NumPy's basic indexing, by integers, `range`, `all`, `newaxis` and `ellipsis`.
  ///
  ///   a(0, nd::range(1, nd::none))  // a[0, 1:]
  template <class... Indices>
  [[nodiscard]] NDArray operator()(const Indices&... indices) const {
    return slice(std::array<Index, sizeof...(Indices)>{Index(indices)...});
  }
  /// `operator()` for a list of indices that is built at run time.
  [[nodiscard]] NDArray slice(std::span<const Index> indices) const;
  /// One index applied to `axis`; the other axes stay whole.
  [[nodiscard]] NDArray slice(Int axis, Index index) const;

  /// The axes in reverse order: for a matrix, its transpose.
  [[nodiscard]] NDArray t() const;
  /// Axis `k` of the result is axis `axes[k]` of this array.
  [[nodiscard]] NDArray permute(const AxisList& axes) const;
  /// Two axes exchanged.
  [[nodiscard]] NDArray swap_axes(Int first, Int second) const;
  /// Without the named axes of extent 1, or by default without all of them.
  [[nodiscard]] NDArray squeeze(const Axes& axes = {}) const;
  /// With a new axis of extent 1, which becomes axis `axis` of the result.
  [[nodiscard]] NDArray expand_dims(Int axis) const;
  /// Stretched to `shape` by zero strides. Ops refuse to write to a stretched view.
  [[nodiscard]] NDArray broadcast_to(const Shape& shape) const;
  /// A view through which nothing can be written.
  [[nodiscard]] NDArray read_only() const;

  /// The elements in row-major order under a new shape, one extent of which may be -1.
  /// A view when the strides allow, otherwise a copy. Throws ShapeError if the counts differ.
  [[nodiscard]] NDArray reshape(const Shape& shape) const;
  /// `reshape({-1})`.
  [[nodiscard]] NDArray ravel() const;

  /// @}
  /// @name Copies
  /// @{

  /// A dense copy with the same axis order.
  [[nodiscard]] NDArray dup() const;
  /// A dense copy in `order`.
  [[nodiscard]] NDArray dup(Order order) const;
  /// This array if it is contiguous in `order`, otherwise a copy that is.
  [[nodiscard]] NDArray contiguous(Order order = Order::c) const;
  /// A dense copy of another dtype, with the same axis order. Integers wrap. Floats become integers
  /// by truncating and saturating, NaN giving 0.
  [[nodiscard]] NDArray astype(DType dtype) const;
  /// This array if it has `dtype`, otherwise `astype(dtype)`.
  [[nodiscard]] NDArray as(DType dtype) const;

  /// @}
  /// @name In-place ops
  /// `b` broadcasts to this array's shape, and may overlap it. The ops chain.
  /// @{

  /// Writes `b` through this view, converted as by `astype`.
  NDArray& assign(Operand b) &;
  NDArray assign(Operand b) && { return std::move(assign(b)); }
  /// `a += b`.
  NDArray& addi(Operand b) &;
  NDArray addi(Operand b) && { return std::move(addi(b)); }
  /// `a -= b`.
  NDArray& subi(Operand b) &;
  NDArray subi(Operand b) && { return std::move(subi(b)); }
  /// `a *= b`.
  NDArray& muli(Operand b) &;
  NDArray muli(Operand b) && { return std::move(muli(b)); }
  /// `a /= b`.
  NDArray& divi(Operand b) &;
  NDArray divi(Operand b) && { return std::move(divi(b)); }
  /// `a = b - a`, in place.
  NDArray& rsubi(Operand b) &;
  NDArray rsubi(Operand b) && { return std::move(rsubi(b)); }
  /// `a = b / a`, in place.
  NDArray& rdivi(Operand b) &;
  NDArray rdivi(Operand b) && { return std::move(rdivi(b)); }
  /// `a = -a`, in place.
  NDArray& negi() &;
  NDArray negi() && { return std::move(negi()); }

  /// @}
  /// @name Ops that return a new array
  /// Each is ND4J's spelling of the free function or operator of the same meaning.
  /// @{

  [[nodiscard]] NDArray add(Operand b) const;
  [[nodiscard]] NDArray sub(Operand b) const;
  [[nodiscard]] NDArray mul(Operand b) const;
  [[nodiscard]] NDArray div(Operand b) const;
  [[nodiscard]] NDArray rsub(Operand b) const;
  [[nodiscard]] NDArray rdiv(Operand b) const;
  [[nodiscard]] NDArray neg() const;
  [[nodiscard]] NDArray mmul(const NDArray& b) const;

  [[nodiscard]] NDArray sum(const Axes& axes = {}, ReduceOptions options = {}) const;
  [[nodiscard]] NDArray sum(ReduceOptions options) const;
  [[nodiscard]] NDArray prod(const Axes& axes = {}, ReduceOptions options = {}) const;
  [[nodiscard]] NDArray prod(ReduceOptions options) const;
  [[nodiscard]] NDArray mean(const Axes& axes = {}, ReduceOptions options = {}) const;
  [[nodiscard]] NDArray mean(ReduceOptions options) const;
  [[nodiscard]] NDArray min(const Axes& axes = {}, ReduceOptions options = {}) const;
  [[nodiscard]] NDArray min(ReduceOptions options) const;
  [[nodiscard]] NDArray max(const Axes& axes = {}, ReduceOptions options = {}) const;
  [[nodiscard]] NDArray max(ReduceOptions options) const;
  [[nodiscard]] NDArray argmin(const Axes& axes = {}, ReduceOptions options = {}) const;
  [[nodiscard]] NDArray argmin(ReduceOptions options) const;
  [[nodiscard]] NDArray argmax(const Axes& axes = {}, ReduceOptions options = {}) const;
  [[nodiscard]] NDArray argmax(ReduceOptions options) const;
  [[nodiscard]] NDArray var(const Axes& axes, VarianceOptions options) const;
  [[nodiscard]] NDArray var(VarianceOptions options = {}) const;
  // A template, to lose the tie: g++ 12 can read `{.ddof = 0}` as axes too.
  template <class = void>
  [[nodiscard]] NDArray var(const Axes& axes) const {
    return var(axes, {});
  }
  [[nodiscard]] NDArray stddev(const Axes& axes, VarianceOptions options) const;
  [[nodiscard]] NDArray stddev(VarianceOptions options = {}) const;
  template <class = void>
  [[nodiscard]] NDArray stddev(const Axes& axes) const {
    return stddev(axes, {});
  }

  /// @}

 private:
  friend struct kernel::Internals;

  NDArray(detail::StorageRef storage, void* data, DType dtype, const Shape& shape,
          const Strides& strides, bool is_read_only);

  void take(NDArray& other) noexcept {
    storage_ = std::move(other.storage_);
    data_ = std::exchange(other.data_, nullptr);
    size_ = std::exchange(other.size_, 0);
    dtype_ = other.dtype_;
    is_read_only_ = other.is_read_only_;
    is_c_contiguous_ = std::exchange(other.is_c_contiguous_, true);
    shape_ = other.shape_;
    strides_ = other.strides_;
    other.shape_ = {0};
    other.strides_ = {1};
  }

  [[nodiscard]] int checked_axis(std::int64_t axis) const {
    const std::int64_t from_front = axis < 0 ? axis + rank() : axis;
    if (from_front >= 0 && from_front < rank()) return static_cast<int>(from_front);
    return normalize_axis("dim", axis, shape_);
  }
  [[nodiscard]] bool has_dense_strides(Order order) const;
  [[nodiscard]] void* address_of(std::string_view op, const Position& position) const;
  [[nodiscard]] Scalar element(const Position& position) const;
  [[nodiscard]] Scalar only_element() const;
  void copy_to(void* destination, DType dtype) const;
  [[noreturn]] void fail_data(DType wanted) const;

  detail::StorageRef storage_;
  void* data_ = nullptr;
  std::int64_t size_ = 0;
  DType dtype_ = f32;
  bool is_read_only_ = false;
  bool is_c_contiguous_ = true;
  Shape shape_;
  Strides strides_;
};

}  // namespace nd
