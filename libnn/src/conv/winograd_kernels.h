#pragma once

#include <nd/core/dtype.h>

#include <cstdint>

// The transforms of Winograd's F(2x2, 3x3) (Lavin and Gray, 2016). Each maps a small square of
// channel vectors to another, by applying one matrix along both axes. They run on the calling
// thread.

namespace nd::nn::conv {

enum class Transform : std::uint8_t {
  input,            ///< 4x4 pixels to 4x4 points.
  weight,           ///< 3x3 taps to 4x4 points.
  output,           ///< 4x4 points to 2x2 pixels.
  output_gradient,  ///< The transpose of `output`.
  weight_gradient   ///< The transpose of `weight`.
};

/// A run of squares whose channels are adjacent. Strides count elements.
struct Squares {
  void* data;
  std::int64_t row_stride;
  std::int64_t column_stride;
  std::int64_t square_stride;
};

/// Transforms `count` squares and adds `bias`, unless that is null. `dtype` is f32 or f64. The
/// transforms that lead back from points return false if a result is not finite.
bool transform(Transform which, DType dtype, Squares from, Squares to, std::int64_t count,
               std::int64_t channels, const void* bias = nullptr);

}  // namespace nd::nn::conv
