#pragma once

#include <nd/core/dtype.h>

#include <cstdint>
#include <span>

// The matrix products of one tile of a convolution. They run on the calling thread.

namespace nd::nn::conv {

/// The im2col matrix of a tile, not written out: its element (pixel, k) is
/// `data[pixels[pixel] + taps[k]]`.
struct Windows {
  void* data;
  std::span<const std::int64_t> pixels;
  std::span<const std::int64_t> taps;
  std::int64_t run;  ///< The taps come in runs of this many neighbours: a group's channels.
};

/// A row-major matrix with unit steps along its rows.
struct Rows {
  void* data;
  std::int64_t stride;
};

/// `c = windows * b + bias`, or with `windows` transposed.
struct Product {
  DType dtype;
  Windows windows;
  bool is_transposed;
  Rows b;
  Rows c;
  std::int64_t columns;
  void* bias = nullptr;      ///< One value for each column, or null.
  bool accumulates = false;  ///< Add to `c`, and take no bias.

  [[nodiscard]] std::span<const std::int64_t> row_offsets() const {
    return is_transposed ? windows.taps : windows.pixels;
  }
  [[nodiscard]] std::span<const std::int64_t> depth_offsets() const {
    return is_transposed ? windows.pixels : windows.taps;
  }
};

/// Reads the windows in place. f32 or f64.
void multiply_direct(const Product& product);

/// As `multiply_direct`, but column `j` has windows of its own, which lie `j` elements further on.
/// That is a convolution in which every channel is a group.
void multiply_channelwise(const Product& product);

/// Writes the windows out, a bounded number at a time, and calls GEMM. f32, f64 or i64.
void multiply_im2col(const Product& product);

}  // namespace nd::nn::conv
