#pragma once

#include <nd/core/ndarray.h>
#include <nd/nn/window.h>

// Convolution on plain arrays, as PyTorch defines it: the kernel is not flipped.
//
// Shapes are NCHW, or NCL in one dimension, on any layout. Channels-last, which is an NHWC array
// under `permute({0, 3, 1, 2})`, is the fastest. A result is channels-last if the input is, or if
// the input has a single channel; otherwise it is row-major.

namespace nd::nn {

/// How a convolution is computed. All of them agree to rounding.
enum class ConvAlgorithm : std::uint8_t {
  automatic,  ///< `im2col` for integers; for floats, `winograd` where it pays, else `direct`.
  direct,     ///< Register-blocked products that read the windows in place. Floats only.
  im2col,     ///< Windows copied into bounded tiles, then GEMM. Exact for integers.
  onednn,     ///< oneDNN, if `has_onednn_convolution()`. Not for f64 or integers.
  winograd    ///< F(2x2, 3x3), for floats and a 3x3 kernel with stride, dilation and groups of 1.
};

/// True if the library was built with oneDNN.
[[nodiscard]] ND_API bool has_onednn_convolution();

/// Options of a convolution over `N` spatial axes.
template <int N>
struct ConvOptions {
  PerAxis<N> stride = 1;
  Padding<N> padding = 0;  ///< Zeros.
  PerAxis<N> dilation = 1;
  std::int64_t groups = 1;  ///< Output channels see only the input channels of their own group.
  ConvAlgorithm algorithm = ConvAlgorithm::automatic;
};
/// For `conv1d`.
using Conv1dOptions = ConvOptions<1>;
/// For `conv2d`.
using Conv2dOptions = ConvOptions<2>;

/// The gradients of a convolution. One that was not wanted is not `defined()`.
struct ConvGradients {
  NDArray input;
  NDArray weight;
  NDArray bias;
};

/// Which gradients of a convolution to compute.
struct ConvWanted {
  bool input = true;
  bool weight = true;
  bool bias = true;
};

/// Convolves `input` [N, C, H, W] with `weight` [O, C / groups, KH, KW] and adds `bias` [O], which
/// may be `{}`. The dtypes are promoted; integers are exact and wrap. Throws ShapeError if the
/// shapes do not fit, ValueError for a bad option, and BackendError for a missing algorithm.
[[nodiscard]] ND_API NDArray conv2d(const NDArray& input, const NDArray& weight,
                                    const NDArray& bias = {}, const Conv2dOptions& options = {});

/// The gradients of `conv2d`, given that of its output. With `direct` and `winograd`, their bits do
/// not depend on the thread count. It fails as `conv2d` does.
[[nodiscard]] ND_API ConvGradients conv2d_backward(const NDArray& input, const NDArray& weight,
                                                   const NDArray& output_gradient,
                                                   const Conv2dOptions& options = {},
                                                   ConvWanted wanted = {});

/// `conv2d` for `input` [N, C, L] and `weight` [O, C / groups, K].
[[nodiscard]] ND_API NDArray conv1d(const NDArray& input, const NDArray& weight,
                                    const NDArray& bias = {}, const Conv1dOptions& options = {});

/// The gradients of `conv1d`, given that of its output.
[[nodiscard]] ND_API ConvGradients conv1d_backward(const NDArray& input, const NDArray& weight,
                                                   const NDArray& output_gradient,
                                                   const Conv1dOptions& options = {},
                                                   ConvWanted wanted = {});

}  // namespace nd::nn
