#include "conv/depthwise.h"

#include <nd/kernel/dispatch.h>
#include <nd/kernel/parallel.h>

#include <hwy/cache_control.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "conv/depthwise.cpp"
#include <hwy/foreach_target.h>

#include <nd/kernel/vec-inl.h>

HWY_BEFORE_NAMESPACE();
namespace nd::HWY_NAMESPACE {
namespace {

using nn::conv::Geometry;
using nn::conv::Slide;

/// One row of the output, and what it is made from.
template <class T>
struct OutputRow {
  const T* x[3];  ///< Null for a row of padding.
  T* y;
  const T* next_x;  ///< What the next row will be the first to touch.
  const T* next_y;
  const T* weights;
  const T* bias;
  std::int64_t x_step;
  std::int64_t y_step;
  std::int64_t channels;
  Slide width;
};

/// One vector of channels along a row. The window stays in registers.
template <class T, class... Count>
HWY_INLINE void slide_along(const OutputRow<T>& row, std::int64_t channel, Count... tail) {
  using V = Vec<T>;
  V window[9], weights[9];
  const auto shift_in = [&](std::int64_t column) HWY_ATTR {
    const bool is_inside = column >= 0 && column < row.width.size;
#pragma GCC unroll 3
    for (int i = 0; i < 3; ++i) {
      window[3 * i] = window[3 * i + 1];
      window[3 * i + 1] = window[3 * i + 2];
      window[3 * i + 2] = HWY_LIKELY(is_inside && row.x[i] != nullptr)
                              ? V::load(row.x[i] + column * row.x_step + channel, tail...)
                              : V(0);
    }
  };
#pragma GCC unroll 9
  for (int k = 0; k < 9; ++k) {
    weights[k] = V::load(row.weights + k * row.channels + channel, tail...);
    window[k] = 0;
  }
  const V bias = row.bias != nullptr ? V::load(row.bias + channel, tail...) : V(0);
  shift_in(-row.width.before);
  shift_in(1 - row.width.before);
  // The processor cannot foresee these strides, so the next row is asked for in memory's order.
  std::int64_t ahead = channel * row.width.outputs;
  for (std::int64_t j = 0; j < row.width.outputs; ++j, ahead += V::lanes) {
    hwy::Prefetch(row.next_x + ahead);
    hwy::Prefetch(row.next_y + ahead);
    shift_in(j + 2 - row.width.before);
    V value = bias;
#pragma GCC unroll 9
    for (int k = 0; k < 9; ++k) value = fma(window[k], weights[k], value);
    value.store(row.y + j * row.y_step + channel, tail...);
  }
}

template <class T>
HWY_FLATTEN HWY_NOINLINE void convolve_row(const OutputRow<T>& given) {
  const OutputRow<T> row = given;  // no store can change a copy
  std::int64_t channel = 0;
  for (; channel + Vec<T>::lanes <= row.channels; channel += Vec<T>::lanes) {
    slide_along(row, channel);
  }
  if (channel < row.channels) slide_along(row, channel, row.channels - channel);
}

template <class T>
void depthwise_as(const Geometry& geometry, const NDArray& x, const NDArray& matrix,
                  const NDArray& bias, const NDArray& y) {
  const Slide& height = geometry.height;
  const std::int64_t rows = y.dim(0) * height.outputs;
  const auto input = [&](std::int64_t row, std::int64_t tap) -> const T* {
    const std::int64_t i =
        row % height.outputs * height.stride - height.before + tap * height.dilation;
    if (i < 0 || i >= height.size) return nullptr;
    return static_cast<const T*>(x.raw_data()) + row / height.outputs * x.strides()[0] +
           i * x.strides()[2];
  };
  const auto output = [&](std::int64_t row) {
    return static_cast<T*>(y.raw_data()) + row / height.outputs * y.strides()[0] +
           row % height.outputs * y.strides()[2];
  };
  kernel::parallel_for(rows, 2 * y.size() / rows, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t row = begin; row < end; ++row) {
      const std::int64_t next = row + 1 < end ? row + 1 : row;
      const T* next_x = input(next, 2);
      convolve_row<T>({.x = {input(row, 0), input(row, 1), input(row, 2)},
                       .y = output(row),
                       .next_x = next_x != nullptr ? next_x : output(next),
                       .next_y = output(next),
                       .weights = static_cast<const T*>(matrix.raw_data()),
                       .bias = bias.defined() ? static_cast<const T*>(bias.raw_data()) : nullptr,
                       .x_step = x.strides()[3],
                       .y_step = y.strides()[3],
                       .channels = y.dim(1),
                       .width = geometry.width});
    }
  });
}

}  // namespace
}  // namespace nd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
bool nd::nn::conv::depthwise_convolve(const Geometry& geometry, const NDArray& x,
                                      const NDArray& matrix, const NDArray& bias,
                                      const NDArray& y) {
  const auto& [height, width] = geometry;
  if (height.kernel != 3 || width.kernel != 3 || width.stride != 1 || width.dilation != 1 ||
      x.stride(1) != 1 || y.stride(1) != 1) {
    return false;
  }
  (y.dtype() == f32 ? ND_DISPATCH(depthwise_as<float>) : ND_DISPATCH(depthwise_as<double>))(
      geometry, x, matrix, bias, y);
  return true;
}
#endif
