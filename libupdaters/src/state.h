#pragma once

#include <nd/core/ndarray.h>
#include <nd/kernel/dtypes.h>

#include <string_view>
#include <vector>

namespace nd::updaters {

using kernel::compute_dtype;
using kernel::is_half_precision;

/// What a state was made for. Arrays that differ in any of this must not be stepped with it.
struct Layout {
  std::int64_t count = 0;  ///< The elements in one block.
  DType dtype = f32;       ///< The state's.
  bool has_masters = false;
  /// Two numbers for each array: its size, and 0 or a hash of its order if that is not row-major.
  std::vector<std::int64_t> arrays;

  [[nodiscard]] std::int64_t state_size(int blocks) const {
    return count * (blocks + (has_masters ? 1 : 0));
  }
  bool operator==(const Layout&) const = default;
};

/// An array whose part of each block lies in the array's own order.
struct Reordering {
  std::int64_t offset;
  Shape shape;
  Strides strides;

  bool operator==(const Reordering&) const = default;
};

/// Notices an updater that is given several arrays in turn, whose moments it would mix. Moving on
/// to other memory is no mistake, since callers may replace their arrays. Coming back without the
/// values is.
class TurnWatch {
 public:
  /// Throws ValueError if `parameters` is an earlier array, and no copy of the last one.
  void check(std::string_view op, const NDArray& parameters) const;
  /// Records a step of `parameters`.
  void note(const NDArray& parameters);

 private:
  [[nodiscard]] bool is_watched(const NDArray& parameters) const;

  NDArray watched_;  ///< Held, so that no other array can get its address.
  NDArray other_;    ///< The array of the last step, if that was another.
};

/// An updater's flat state array.
///
/// Callers only ever see it in row-major order. While none can see it, it follows the order of
/// transposed and permuted parameters instead, which saves transposing it twice in every step.
struct State {
  NDArray array;           ///< Of rank 1. Not defined until it is given or first needed.
  bool is_given = false;   ///< The caller owns `array`, so it is never replaced.
  bool is_shared = false;  ///< A caller has a view of `array`.
  bool is_bound = false;   ///< `layout` and `blocks` describe `array`.
  Layout layout;
  int blocks = 0;  ///< Without the master weights.
  std::vector<Reordering> reorderings;
  TurnWatch turns;

  /// `array`, or a copy of it if that is needed to undo the reorderings.
  [[nodiscard]] NDArray row_major() const;

  /// Moves the elements so that `wanted` are the reorderings.
  void reorder(const std::vector<Reordering>& wanted);

  /// Throws if the state is bound to another layout than `wanted`.
  void check_layout(std::string_view op, const Layout& wanted) const;

  /// Makes the state ready for a step of `wanted`, or throws and changes nothing.
  void fit(std::string_view op, const Layout& wanted, int wanted_blocks);

  /// Takes the caller's `view` as the state, or throws and changes nothing.
  void adopt(std::string_view op, const NDArray& view);

  /// Where block `block` starts, in elements of `array`. The master weights are block `blocks`.
  [[nodiscard]] std::int64_t start_of(int block) const { return block * layout.count; }
};

/// Throws unless `array` has this size and dtype.
void check_state(std::string_view op, const NDArray& array, std::int64_t size, DType dtype);

}  // namespace nd::updaters
