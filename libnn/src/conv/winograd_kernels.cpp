#include "conv/winograd_kernels.h"

#include <nd/kernel/dispatch.h>

#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "conv/winograd_kernels.cpp"
#include <hwy/foreach_target.h>

#include <nd/kernel/vec-inl.h>

HWY_BEFORE_NAMESPACE();
namespace nd::HWY_NAMESPACE {
namespace {

using nn::conv::Squares;
using nn::conv::Transform;

/// A transform along one axis.
template <Transform which, class V, std::size_t size>
HWY_INLINE auto along(const std::array<V, size>& v) {
  if constexpr (which == Transform::input) {
    return std::array<V, 4>{v[0] - v[2], v[1] + v[2], v[2] - v[1], v[1] - v[3]};
  } else if constexpr (which == Transform::weight) {
    return std::array<V, 4>{v[0], (v[0] + v[2] + v[1]) * 0.5, (v[0] + v[2] - v[1]) * 0.5, v[2]};
  } else if constexpr (which == Transform::output) {
    return std::array<V, 2>{v[0] + v[1] + v[2], v[1] - v[2] - v[3]};
  } else if constexpr (which == Transform::output_gradient) {
    return std::array<V, 4>{v[0], v[0] + v[1], v[0] - v[1], -v[1]};
  } else {
    const V middle = (v[1] + v[2]) * 0.5;
    return std::array<V, 3>{v[0] + middle, (v[1] - v[2]) * 0.5, middle + v[3]};
  }
}

/// One vector of channels of one square. Returns 0 in the lanes whose results are all finite.
template <Transform which, std::size_t side, class T, class... Count>
HWY_INLINE Vec<T> transform_square(const T* source, const Squares& from, T* destination,
                                   const Squares& to, const T* bias, Count... tail) {
  using V = Vec<T>;
  using Line = std::array<V, side>;
  std::array<decltype(along<which>(Line())), side> rows;
#pragma GCC unroll 4
  for (int i = 0; i < static_cast<int>(side); ++i) {
    Line row;
#pragma GCC unroll 4
    for (int j = 0; j < static_cast<int>(side); ++j) {
      row[j] = V::load(source + i * from.row_stride + j * from.column_stride, tail...);
    }
    rows[i] = along<which>(row);
  }
  constexpr int new_side = std::tuple_size_v<decltype(along<which>(Line()))>;
  const V shift = which == Transform::output && bias != nullptr ? V::load(bias, tail...) : 0;
  V faults = 0;
#pragma GCC unroll 4
  for (int j = 0; j < new_side; ++j) {
    Line column;
#pragma GCC unroll 4
    for (int i = 0; i < static_cast<int>(side); ++i) column[i] = rows[i][j];
    const auto results = along<which>(column);
#pragma GCC unroll 4
    for (int i = 0; i < new_side; ++i) {
      const V result = which == Transform::output ? results[i] + shift : results[i];
      result.store(destination + i * to.row_stride + j * to.column_stride, tail...);
      if constexpr (new_side < 4) faults = fma(result, 0, faults);
    }
  }
  return faults;
}

template <Transform which, std::size_t side, class T>
HWY_NOINLINE bool transform_run(const Squares from, const Squares to, std::int64_t count,
                                std::int64_t channels, const T* bias) {
  Vec<T> faults = 0;
  for (std::int64_t k = 0; k < count; ++k) {
    const T* source = static_cast<const T*>(from.data) + k * from.square_stride;
    T* destination = static_cast<T*>(to.data) + k * to.square_stride;
    std::int64_t c = 0;
    for (; c + Vec<T>::lanes <= channels; c += Vec<T>::lanes) {
      faults += transform_square<which, side>(source + c, from, destination + c, to,
                                              bias ? bias + c : bias);
    }
    if (c < channels) {
      faults += transform_square<which, side>(source + c, from, destination + c, to,
                                              bias ? bias + c : bias, channels - c);
    }
  }
  return !any_lane(isnan(faults));
}

template <class T>
bool transform_as(Transform which, Squares from, Squares to, std::int64_t count,
                  std::int64_t channels, const void* bias) {
  using enum Transform;
  constexpr std::array runs{transform_run<input, 4, T>, transform_run<weight, 3, T>,
                            transform_run<output, 4, T>, transform_run<output_gradient, 2, T>,
                            transform_run<weight_gradient, 4, T>};
  return runs[static_cast<std::size_t>(which)](from, to, count, channels,
                                               static_cast<const T*>(bias));
}

}  // namespace
}  // namespace nd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
bool nd::nn::conv::transform(Transform which, DType dtype, Squares from, Squares to,
                             std::int64_t count, std::int64_t channels, const void* bias) {
  const auto run =
      dtype == f32 ? ND_DISPATCH(transform_as<float>) : ND_DISPATCH(transform_as<double>);
  return run(which, from, to, count, channels, bias);
}
#endif
