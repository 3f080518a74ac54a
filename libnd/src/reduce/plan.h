#pragma once

#include "reduce/pieces.h"
#include "reduce/tile.h"

namespace nd::reduce {

/// Bytes of one input that are staged at a time.
inline constexpr std::int64_t staging_bytes = 32 << 10;

/// True if `kernel` can read `array`'s memory without converting it.
[[nodiscard]] inline bool reads_as_is(const Kernel& kernel, const NDArray& array) {
  return array.dtype() == kernel.input || (array.dtype() == boolean && kernel.input == u8);
}

/// The arrays that a reduction reads. They have one shape and are not empty.
struct Inputs {
  const NDArray* arrays[2];
  int count;
  DType read_as;  ///< The dtype to which staging converts them.
};

/// How a reduction is cut into tiles, each a piece of the outputs by a piece of the reduced axes.
/// It depends on shapes, strides and dtypes, and never on the thread count.
struct Plan {
  /// `output_strides` has one stride for each axis of the inputs.
  Plan(const Inputs& given, std::uint32_t axes, const Strides& output_strides,
       const Kernel& kernel);
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;

  Inputs inputs;
  kernel::Loop kept;     ///< Its operands are the inputs, then the output.
  kernel::Loop reduced;  ///< Its operands are the inputs.
  Pieces outputs;
  Pieces terms;
  bool is_along = true;  ///< Whether a tile's rows are outputs. Otherwise its columns are.
  bool is_staged[2] = {false, false};
  /// How many of the inner kept axes the inputs walk as one. A piece of the outputs that is read in
  /// place may have one more, and is then a stack of layers, each a tile.
  int flat_rank = 1;

 private:
  [[nodiscard]] bool is_ready(const Kernel& kernel, int input) const;
  [[nodiscard]] bool goes_along(const Kernel& kernel) const;
  [[nodiscard]] bool has_small_tiles() const;
  void cut_along(const Kernel& kernel);
  void cut_across(const Kernel& kernel);
  bool choose_staging(const Kernel& kernel, bool gathers_axes);

  std::int64_t flat_size_;  // the outputs in the first `flat_rank` axes
};

}  // namespace nd::reduce
