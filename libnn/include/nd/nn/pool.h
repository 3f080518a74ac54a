#pragma once

#include <nd/core/ndarray.h>
#include <nd/nn/window.h>

// Pooling on plain arrays. Shapes and layouts are as for convolution (nd/nn/conv.h). Each op throws
// ShapeError if the input is too small or has the wrong rank, and ValueError for a bad option or
// for a window that holds only padding.

namespace nd::nn {

/// Options of pooling over `N` spatial axes.
template <int N>
struct PoolOptions {
  PerAxis<N> kernel = 2;
  PerAxis<N> stride = 0;  ///< 0 stands for the kernel's size, so that windows do not overlap.
  Padding<N> padding = 0;
  PerAxis<N> dilation = 1;
  bool ceil_mode = false;  ///< Keep a last window that hangs over the end.
  /// Whether an average divides by the padding too. An overhang past the padding never counts.
  bool count_include_pad = true;
};
/// For pooling over one axis.
using Pool1dOptions = PoolOptions<1>;
/// For pooling over two axes.
using Pool2dOptions = PoolOptions<2>;

/// The maxima of the windows, and where each lies in its image: `row * width + column`, as i64.
struct MaxPooled {
  NDArray values;
  NDArray indices;
};

/// The maximum of each window of `input` [N, C, H, W], or NaN if it holds one. Padding never wins.
/// Any dtype but u64.
[[nodiscard]] ND_API NDArray max_pool2d(const NDArray& input, const Pool2dOptions& options = {});
/// `max_pool2d` with the position of each window's first maximum, or of its last NaN.
[[nodiscard]] ND_API MaxPooled max_pool2d_with_indices(const NDArray& input,
                                                       const Pool2dOptions& options = {});
/// The gradient of `max_pool2d`'s input. It goes to the positions that `..._with_indices` gives.
[[nodiscard]] ND_API NDArray max_pool2d_backward(const NDArray& input,
                                                 const NDArray& output_gradient,
                                                 const Pool2dOptions& options = {});

/// The mean of each window of `input` [N, C, H, W]. Integers give f64.
[[nodiscard]] ND_API NDArray avg_pool2d(const NDArray& input, const Pool2dOptions& options = {});
/// The gradient of `avg_pool2d`'s input. Only the shape and layout of `input` are read.
[[nodiscard]] ND_API NDArray avg_pool2d_backward(const NDArray& input,
                                                 const NDArray& output_gradient,
                                                 const Pool2dOptions& options = {});

/// @name The same for `input` [N, C, L]
/// @{
[[nodiscard]] ND_API NDArray max_pool1d(const NDArray& input, const Pool1dOptions& options = {});
[[nodiscard]] ND_API MaxPooled max_pool1d_with_indices(const NDArray& input,
                                                       const Pool1dOptions& options = {});
[[nodiscard]] ND_API NDArray max_pool1d_backward(const NDArray& input,
                                                 const NDArray& output_gradient,
                                                 const Pool1dOptions& options = {});
[[nodiscard]] ND_API NDArray avg_pool1d(const NDArray& input, const Pool1dOptions& options = {});
[[nodiscard]] ND_API NDArray avg_pool1d_backward(const NDArray& input,
                                                 const NDArray& output_gradient,
                                                 const Pool1dOptions& options = {});
/// @}

/// The maximum over the spatial axes of `input` [N, C, L] or [N, C, H, W], as [N, C].
[[nodiscard]] ND_API NDArray global_max_pool(const NDArray& input);
/// The gradient of `global_max_pool`'s input. It goes to the first maximum.
[[nodiscard]] ND_API NDArray global_max_pool_backward(const NDArray& input,
                                                      const NDArray& output_gradient);
/// The mean over the spatial axes of `input` [N, C, L] or [N, C, H, W], as [N, C].
[[nodiscard]] ND_API NDArray global_avg_pool(const NDArray& input);
/// The gradient of `global_avg_pool`'s input. Only the shape and layout of `input` are read.
[[nodiscard]] ND_API NDArray global_avg_pool_backward(const NDArray& input,
                                                      const NDArray& output_gradient);

}  // namespace nd::nn
