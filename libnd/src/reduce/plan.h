#pragma once

#include "reduce/kernel.h"
#include "reduce/pieces.h"

namespace nd::reduce {

/// Bytes of one input that are staged at a time.
inline constexpr std::int64_t staging_bytes = 32 << 10;
/// The most rows that go across in one tile, which bounds the chains of rounded additions.
constexpr std::int64_t most_rows(const Kernel& kernel) { return kernel.is_tight ? 64 : 256; }
/// Shorter rows are better transposed than reduced one at a time.
inline constexpr std::int64_t shortest_run = 16;
/// Rows narrower than this are laid side by side where they are adjacent in memory.
inline constexpr std::int64_t narrow_width = 32;

/// How many adjacent narrow rows make one wide row that fills whole vectors.
[[nodiscard]] std::int64_t rows_side_by_side(std::int64_t width);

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

 private:
  void cut_along(const Kernel& kernel);
  void cut_across(const Kernel& kernel);
  bool choose_staging(const Kernel& kernel, bool gathers_axes);
};

}  // namespace nd::reduce
