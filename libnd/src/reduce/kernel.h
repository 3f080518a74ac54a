#pragma once

#include <nd/core/dtype.h>
#include <nd/kernel/dtypes.h>

#include <cstddef>
#include <cstdint>

#include "engine/narrow.h"

// What passes between the reduction driver and its kernels.

namespace nd::reduce {

using kernel::real_dtype;

/// The most numbers that a reduction carries for one output.
inline constexpr int max_fields = 3;

/// The most elements in a row that a kernel transposes.
inline constexpr std::int64_t widest_narrow_row = 16;
/// With fewer such rows in a tile, a kernel takes them one at a time.
inline constexpr std::int64_t fewest_narrow_rows = 64;

/// The running states of some outputs: one array for each field, padded to a whole vector.
struct States {
  std::byte* data;
  std::int64_t pitch;  ///< Bytes from one field to the next.

  /// The pitch that suits `count` outputs, with room for a vector to start at any of them.
  static constexpr std::int64_t pitch_for(std::int64_t count) { return (count + 15) / 8 * 64; }

  /// The states that start `bytes` further on in each field.
  [[nodiscard]] States after(std::int64_t bytes) const { return {data + bytes, pitch}; }

  template <class T = void>
  [[nodiscard]] T* field(int index) const {
    return reinterpret_cast<T*>(data + index * pitch);
  }
};

/// The numbers that formulas take beside the elements.
struct Parameters {
  /// What f64 inputs are multiplied by, to keep sums in range. It is a power of two, which the
  /// finished result no longer holds.
  double scales[2] = {1, 1};
  bool average = false;  ///< Divide by the count minus `ddof`.
  bool root = false;     ///< Then take the square root.
  bool complement = false;
  bool equal_nan = false;
  /// Each output's first element is its center. There must be one, and `finish` is not told it.
  bool centers_on_first = false;
  double ddof = 0;
  double rtol = 0;
  double atol = 0;
};

/// `rows` dense runs of `width` elements from each input.
struct Tile {
  const void* data[2];
  std::int64_t row_strides[2];
  std::int64_t width;
  std::int64_t rows;
  std::int64_t position;  ///< Of the first element, counted through the reduced axes.
  const Parameters* parameters;
  const void* centers;             ///< One input for each output, for formulas that take one.
  std::int64_t center_stride = 1;  ///< Only `along` takes another.
  std::int64_t band = 8;           ///< How many rows `across` takes at a time.
  std::int64_t ahead = 0;  ///< How many bytes beyond those that it reads a kernel prefetches.
};

/// One formula, compiled for one dtype.
struct Kernel {
  DType input;
  DType lane;  ///< Of the fields.
  int fields;
  int cost;         ///< Time per element, in additions.
  bool is_indexed;  ///< Field 1 is a position, so the elements must come in row-major order.
  bool is_tight;    ///< Its lanes round like its input, so chains of additions must be short.
  /// Reduces each row of the tile to one state.
  void (*along)(const Tile& tile, States into);
  /// `along` for adjacent rows of 2 to `widest_narrow_row` elements, which `transpose` takes.
  void (*along_narrow)(const Tile& tile, kernel::NarrowTransposer transpose, States into);
  /// Reduces each column of the tile to one state.
  void (*across)(const Tile& tile, States into);
  /// Adds to each state one that covers later elements.
  void (*merge)(States into, States from, std::int64_t count);
  /// Puts the results in field 0, given states that cover `length` elements. It may be null.
  void (*finish)(States states, std::int64_t count, std::int64_t length, const void* centers,
                 const Parameters& parameters);
};

/// The formulas that add or multiply terms.
enum class Total : std::uint8_t {
  sum,
  real_sum,     ///< A sum that never wraps.
  precise_sum,  ///< One that also keeps every digit that f64 can.
  product,
  magnitudes,
  squares,
  deviations,
  exponentials,
  entropy,
  nan_sum,
  nan_product,
  nan_deviations
};

/// The formulas that pick an element.
enum class Pick : std::uint8_t { value, index, magnitude, nan_value, nan_index };

/// The formulas that compare two arrays.
enum class Comparison : std::uint8_t {
  squares,
  magnitudes,
  greatest,
  cosine,
  unequal,
  jaccard,
  not_close
};

/// The kernel that serves arrays of `dtype` on the active SIMD target. Rare dtypes get the kernel
/// of a wider one.
const Kernel& kernel_for(Total formula, DType dtype);
const Kernel& kernel_for(Pick formula, bool greatest, DType dtype);
const Kernel& kernel_for(Comparison formula, DType dtype);

/// The running reductions.
enum class Scan : std::uint8_t { sum, product, min, max };

/// Dense runs of elements, and where their running results go. The two may be the same.
struct ScanTile {
  const void* source;
  void* destination;
  std::int64_t source_stride;
  std::int64_t destination_stride;
  std::int64_t width;
  std::int64_t rows;
  void* states;  ///< 16 bytes for each line, carried from one tile to the next.
  bool is_first;
};

/// One running reduction, compiled for one dtype.
struct ScanKernel {
  DType dtype;
  bool prefers_along;
  void (*along)(const ScanTile& tile);   ///< Each row is a line.
  void (*across)(const ScanTile& tile);  ///< Each column is a line.
};

/// True for the floating dtypes that f32 holds.
constexpr bool is_narrow_float(DType dtype) { return is_floating(dtype) && dtype != f64; }

/// The dtype of a sum or a product.
constexpr DType total_dtype(DType dtype) {
  return is_floating(dtype) ? dtype : is_unsigned(dtype) ? u64 : i64;
}

}  // namespace nd::reduce
