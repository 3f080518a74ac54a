#pragma once

#include <nd/core/ndarray.h>

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace nd {

/// One array of a ParameterSet, as it is declared.
struct ParameterSpec {
  std::string name;
  Shape shape;
  /// The axes from slowest to fastest in memory. Empty is row-major; {0, 2, 3, 1} is channels-last.
  AxisList axis_order = {};
  /// Updaters leave it alone.
  bool frozen = false;
  /// Only the rows (indices along axis 0) given to `touch_rows` are stepped and zeroed.
  bool row_sparse = false;
  /// The name of an earlier array of the same shape, of which this is only another name.
  std::string tied_to = {};
};

/// An array's values and its gradient: two views with the same shape and strides.
struct Parameter {
  NDArray value;
  NDArray gradient;
};

/// Where one array lies in a ParameterSet, and what of it an updater steps.
struct Segment {
  std::string name;
  std::int64_t offset = 0;  ///< In elements of the flat arrays; a multiple of 64 bytes.
  NDArray value;
  NDArray gradient;
  bool frozen = false;
  bool row_sparse = false;
  /// If `row_sparse`, the rows touched since the last zeroing: each once, in no set order.
  std::vector<std::int64_t> touched_rows;
};

/// A model's trainable arrays, as named segments of one flat array of values and one of gradients.
/// A model fills it and an updater steps it. It is a handle: copies share everything.
///
///   nd::ParameterSet parameters({{"w", {784, 10}}, {"b", {10}}});
///   auto [w, dw] = parameters["w"];
///   ...
///   updater.step(parameters);
class ND_API ParameterSet {
 public:
  /// A set with no arrays.
  ParameterSet();
  /// Lays the arrays out in order, with values and gradients 0. Throws DTypeError unless `dtype` is
  /// floating, and ValueError or ShapeError for a repeated name, a bad tie or a bad axis order.
  explicit ParameterSet(std::span<const ParameterSpec> specs, DType dtype = f32);
  explicit ParameterSet(std::initializer_list<ParameterSpec> specs, DType dtype = f32)
      : ParameterSet(std::span(specs.begin(), specs.size()), dtype) {}

  /// Views of the array called `name`. Throws ValueError if there is none.
  [[nodiscard]] Parameter operator[](std::string_view name) const;
  /// The position in `segments()` of the array called `name`. Tied names give the same one.
  /// Throws ValueError if there is none.
  [[nodiscard]] std::size_t index(std::string_view name) const;
  /// Every array once, in the order of declaration. The span lasts as long as the set.
  [[nodiscard]] std::span<const Segment> segments() const;

  /// All values, as one vector. The gaps that align the segments hold 0.
  [[nodiscard]] const NDArray& values() const;
  /// All gradients, laid out as `values()`.
  [[nodiscard]] const NDArray& gradients() const;
  /// The dtype of every value and gradient.
  [[nodiscard]] DType dtype() const { return values().dtype(); }
  /// The number of parameters, without the gaps.
  [[nodiscard]] std::int64_t count() const;

  /// Makes updaters leave an array alone, or step it again. Throws ValueError for an unknown name.
  void set_frozen(std::string_view name, bool frozen = true);

  /// Records that these rows of a segment's gradient were written. `rows` holds integers, which may
  /// repeat or count from the end; others throw DTypeError or IndexError, and nothing is recorded.
  /// For a segment that is not row-sparse, only the checks are made.
  void touch_rows(std::size_t segment, const NDArray& rows);
  /// Records that the whole of a segment's gradient was written, as by a tied dense layer.
  void touch_all_rows(std::size_t segment);

  /// Sets the gradients to 0 and forgets the touched rows. A row-sparse segment costs only those.
  void zero_gradients();

 private:
  struct Contents;
  std::shared_ptr<Contents> contents_;
};

}  // namespace nd
