#pragma once

#include <nd/kernel/scratch.h>

#include <vector>

#include "conv/geometry.h"
#include "conv/products.h"

// Cuts a convolution's output into tiles that fit the cache, and presents each as matrices.

namespace nd::nn::conv {

/// A box of output pixels: images, rows and columns.
struct Tile {
  std::int64_t first[3];
  std::int64_t extents[3];

  [[nodiscard]] std::int64_t pixels() const { return extents[0] * extents[1] * extents[2]; }
};

/// The tiles that cover an output. They depend on the shapes alone, never on the thread count.
class Tiling {
 public:
  /// For `sizes` images, rows and columns, with at most `room` pixels in a tile.
  Tiling(const Shape& sizes, std::int64_t room);

  [[nodiscard]] std::int64_t count() const { return counts_[0] * counts_[1] * counts_[2]; }
  /// Tile 0 is as large as any along every axis.
  [[nodiscard]] Tile operator[](std::int64_t index) const;

 private:
  std::int64_t sizes_[3];
  std::int64_t steps_[3];
  std::int64_t counts_[3];
};

/// One thread's access to the windows of an input. Where there is padding, or channels are not
/// adjacent, the part of the input that a tile reads is first copied to a channels-last patch.
class WindowReader {
 public:
  WindowReader(const NDArray& x, const Geometry& geometry, std::int64_t groups,
               const Tile& largest);

  /// The windows of the first group over `tile`. They last until the next call.
  Windows read(const Tile& tile);
  /// Of the memory that the windows lie in, as [N, H, W, C].
  [[nodiscard]] const Strides& strides() const { return strides_; }

 private:
  void fill_patch(const Tile& tile, std::int64_t top, std::int64_t left);

  const NDArray& x_;
  Geometry geometry_;
  std::int64_t group_channels_;
  bool is_in_place_;
  Shape patch_shape_;
  kernel::Scratch patch_;
  Strides strides_;
  std::vector<std::int64_t> taps_;
  std::vector<std::int64_t> pixels_;
};

/// One thread's access to some channels of a tile of an output, as a matrix with a row for each
/// pixel. It is the array's own memory if the strides allow, and otherwise a buffer.
class TileRows {
 public:
  TileRows(const NDArray& y, const Tile& largest);

  /// Chooses the tile, and returns where its channel `first_channel` lies.
  Rows select(const Tile& tile, std::int64_t first_channel, std::int64_t channels);
  /// Makes the rows hold the array's values.
  void load();
  /// Makes the array hold the rows' values.
  void store();

 private:
  const NDArray& y_;
  kernel::Scratch buffer_;
  NDArray part_;
  NDArray staged_;
  bool is_staged_ = false;
};

}  // namespace nd::nn::conv
