#pragma once

#include <nd/core/ndarray.h>
#include <nd/nn/window.h>

#include <string_view>

// What convolution and pooling share. Inside, one spatial axis is two with a height of 1.

namespace nd::nn::conv {

/// How a window slides along one spatial axis. Output `i` reads inputs
/// `i * stride - before + tap * dilation`, for each `tap` below `kernel`.
struct Slide {
  std::int64_t size = 1;
  std::int64_t kernel = 1;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  std::int64_t before = 0;
  std::int64_t after = 0;
  std::int64_t outputs = 1;

  /// How many inputs `count` neighbouring windows span.
  [[nodiscard]] std::int64_t span(std::int64_t count = 1) const {
    return (count - 1) * stride + (kernel - 1) * dilation + 1;
  }
};

/// The slides of an image.
struct Geometry {
  Slide height;
  Slide width;
};

/// `slide`, whose first four members are given, with its padding and its count of outputs.
Slide complete(std::string_view op, const Shape& input, Slide slide, std::int64_t padding,
               bool is_same, bool ceil_mode);

/// Throws ShapeError unless `a` has two axes more than `spatial`.
void check_rank(std::string_view op, std::string_view what, const NDArray& a, int spatial);

/// Checks the options against `input`, and works out the padding and the outputs.
template <int N>
Geometry geometry_of(std::string_view op, const Shape& input, const PerAxis<N>& kernel,
                     const PerAxis<N>& stride, const Padding<N>& padding,
                     const PerAxis<N>& dilation, bool ceil_mode = false) {
  const auto slide = [&](int axis) {
    return complete(op, input, {input[2 + axis], kernel[axis], stride[axis], dilation[axis]},
                    padding.sides[axis], padding.is_same, ceil_mode);
  };
  return {N == 2 ? slide(0) : Slide{}, slide(N - 1)};
}

/// `a` as [N, C, H, W].
inline NDArray as_images(const NDArray& a) { return a.rank() == 3 ? a.expand_dims(2) : a; }

/// The shape, of the rank of `input`, of the result with `channels` channels.
Shape output_shape(const Shape& input, std::int64_t channels, const Geometry& geometry);

/// Throws ShapeError unless `gradient` has the shape of the output.
void check_output_gradient(std::string_view op, const NDArray& gradient, const Shape& output);

/// A new channels-last array of `shape`, which has rank 3 or 4.
NDArray allocate_channels_last(const Shape& shape, DType dtype);

/// A new array of `shape`: channels-last if `like` is or has one channel, else row-major.
NDArray allocate_images(const NDArray& like, const Shape& shape, DType dtype);

}  // namespace nd::nn::conv
