#pragma once

#include <nd/core/dtype.h>

#include <cstdint>
#include <span>

// Pooling of one image whose channels are adjacent. It runs on the calling thread.

namespace nd::nn::conv {

/// The part of one window, along one axis, that lies inside the input.
struct Reach {
  std::int64_t first;
  std::int64_t taps;
  std::int64_t divisor;  ///< This axis's factor in the divisor of an average.
};

/// An image as [H, W, C], with a stride of 1 along C.
struct Plane {
  void* data = nullptr;
  std::int64_t row_stride = 0;
  std::int64_t column_stride = 0;
};

enum class PoolPass : std::uint8_t { max, argmax, max_backward, average, average_backward };

/// One call of a pooling kernel.
struct PoolJob {
  PoolPass pass;
  DType dtype;  ///< f32 or f64; also i64 for `max` and `argmax`.
  std::span<const Reach> rows;
  std::span<const Reach> columns;
  std::int64_t row_dilation;
  std::int64_t column_dilation;
  std::int64_t input_height;
  std::int64_t input_width;
  std::int64_t channels;
  Plane input;
  Plane output;          ///< A backward pass reads the output's gradient here.
  Plane input_gradient;  ///< A backward pass fills it.
};

void pool_image(const PoolJob& job);

}  // namespace nd::nn::conv
