#include "conv/pool_kernels.h"

#include <nd/kernel/dispatch.h>

#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "conv/pool_kernels.cpp"
#include <hwy/foreach_target.h>

#include <nd/kernel/vec-inl.h>

HWY_BEFORE_NAMESPACE();
namespace nd::HWY_NAMESPACE {
namespace {

using nn::conv::Plane;
using nn::conv::PoolJob;
using nn::conv::PoolPass;
using nn::conv::Reach;

/// One window. Each member function takes a vector of channels; `tail` is its length if partial.
/// A `side` other than 0 is the number of taps along both axes, which lets the loops unroll.
template <class T, int side>
struct Window {
  using V = Vec<T>;

  const PoolJob& job;
  Reach down;
  Reach across;

  template <class Visit>
  HWY_INLINE void each_tap(const Plane& plane, std::int64_t channel, const Visit& visit) const {
    T* corner = static_cast<T*>(plane.data) + down.first * plane.row_stride +
                across.first * plane.column_stride + channel;
    const std::int64_t row_step = job.row_dilation * plane.row_stride;
    const std::int64_t column_step = job.column_dilation * plane.column_stride;
    const std::int64_t rows = side > 0 ? side : down.taps, columns = side > 0 ? side : across.taps;
    for (std::int64_t i = 0; i < rows; ++i) {
      for (std::int64_t j = 0; j < columns; ++j)
        visit(corner + i * row_step + j * column_step, i, j);
    }
  }

  /// The `label(i, j)` of the tap that holds the first maximum, or the last NaN.
  template <class Label, class... Count>
  HWY_INLINE V find_max(std::int64_t channel, const Label& label, Count... tail) const {
    V best = lowest(), place = label(0, 0);
    each_tap(job.input, channel, [&](const T* tap, std::int64_t i, std::int64_t j) HWY_ATTR {
      const V value = V::load(tap, tail...);
      Mask<T> wins = value > best;
      if constexpr (std::is_floating_point_v<T>) wins = wins | isnan(value);
      best = where(wins, value, best);
      place = where(wins, label(i, j), place);
    });
    return place;
  }

  template <PoolPass pass, class... Count>
  HWY_INLINE void pool(T* output, std::int64_t channel, Count... tail) const {
    if constexpr (pass == PoolPass::max) {
      V best = lowest();
      each_tap(job.input, channel, [&](const T* tap, std::int64_t, std::int64_t) HWY_ATTR {
        best = max(best, V::load(tap, tail...));
      });
      best.store(output, tail...);
    } else if constexpr (pass == PoolPass::argmax) {
      const auto position = [&](std::int64_t i, std::int64_t j) {
        return (down.first + i * job.row_dilation) * job.input_width + across.first +
               j * job.column_dilation;
      };
      find_max(channel, position, tail...).store(output, tail...);
    } else if constexpr (pass == PoolPass::max_backward) {
      const auto number = [&](std::int64_t i, std::int64_t j) {
        return i * (side > 0 ? side : across.taps) + j;
      };
      const V winner = find_max(channel, number, tail...), gradient = V::load(output, tail...);
      each_tap(job.input_gradient, channel, [&](T* tap, std::int64_t i, std::int64_t j) HWY_ATTR {
        (V::load(tap, tail...) + where(winner == number(i, j), gradient, 0)).store(tap, tail...);
      });
    } else if constexpr (pass == PoolPass::average) {
      V sum = 0;
      each_tap(job.input, channel, [&](const T* tap, std::int64_t, std::int64_t) HWY_ATTR {
        sum += V::load(tap, tail...);
      });
      (sum / (down.divisor * across.divisor)).store(output, tail...);
    } else {
      const V share = V::load(output, tail...) / (down.divisor * across.divisor);
      each_tap(job.input_gradient, channel, [&](T* tap, std::int64_t, std::int64_t) HWY_ATTR {
        (V::load(tap, tail...) + share).store(tap, tail...);
      });
    }
  }

  static HWY_INLINE V lowest() {
    if constexpr (std::is_floating_point_v<T>) return -V::infinity();
    return std::numeric_limits<T>::lowest();
  }
};

/// Zeroes these rows of the input's gradient.
template <class T>
HWY_NOINLINE void clear_rows(const PoolJob& job, std::int64_t first, std::int64_t end) {
  const Plane& plane = job.input_gradient;
  const bool is_dense = plane.column_stride == job.channels;
  const std::int64_t runs = is_dense ? 1 : job.input_width;
  const auto bytes = static_cast<std::size_t>(job.input_width / runs * job.channels) * sizeof(T);
  for (std::int64_t i = first; i < end; ++i) {
    T* const row = static_cast<T*>(plane.data) + i * plane.row_stride;
    for (std::int64_t j = 0; j < runs; ++j) std::memset(row + j * plane.column_stride, 0, bytes);
  }
}

template <class T, PoolPass pass>
HWY_FLATTEN void pool_as(const PoolJob job) {
  constexpr std::int64_t lanes = Vec<T>::lanes;
  constexpr bool is_hot = std::is_same_v<T, float>;
  constexpr bool is_backward = pass == PoolPass::max_backward || pass == PoolPass::average_backward;
  const std::int64_t whole = job.channels / lanes * lanes;
  T* row = static_cast<T*>(job.output.data);
  std::int64_t cleared = 0;
  for (std::int64_t i = 0; i < std::ssize(job.rows); ++i) {
    if constexpr (is_backward) {
      // A row is cleared when a window first reaches it, so it is still in cache to be added to.
      const std::int64_t reached =
          job.rows[i].first + (job.rows[i].taps - 1) * job.row_dilation + 1;
      clear_rows<T>(job, cleared, reached);
      cleared = HWY_MAX(cleared, reached);
    }
    for (std::int64_t j = 0; j < std::ssize(job.columns); ++j) {
      T* output = row + i * job.output.row_stride + j * job.output.column_stride;
      const Window<T, 0> window{job, job.rows[i], job.columns[j]};
      const auto vectors = [&](const auto& shaped) HWY_ATTR {
        for (std::int64_t c = 0; c < whole; c += lanes) shaped.template pool<pass>(output + c, c);
      };
      const std::int64_t side = window.down.taps == window.across.taps ? window.down.taps : 0;
      if (is_hot && side == 2) {
        vectors(Window<T, (is_hot ? 2 : 0)>{job, window.down, window.across});
      } else if (is_hot && side == 3) {
        vectors(Window<T, (is_hot ? 3 : 0)>{job, window.down, window.across});
      } else {
        vectors(window);
      }
      if (whole < job.channels) {
        window.template pool<pass>(output + whole, whole, job.channels - whole);
      }
    }
  }
  if constexpr (is_backward) clear_rows<T>(job, cleared, job.input_height);
}

template <class T>
void pool_floats(const PoolJob& job) {
  using enum PoolPass;
  if (job.pass == max) return pool_as<T, max>(job);
  if (job.pass == max_backward) return pool_as<T, max_backward>(job);
  if (job.pass == average) return pool_as<T, average>(job);
  pool_as<T, average_backward>(job);
}

void pool_image(const PoolJob& job) {
  if (job.pass == PoolPass::argmax) {
    if (job.dtype == i64) return pool_as<std::int64_t, PoolPass::argmax>(job);
    return pool_as<double, PoolPass::argmax>(job);
  }
  if (job.dtype == i64) return pool_as<std::int64_t, PoolPass::max>(job);
  job.dtype == f32 ? pool_floats<float>(job) : pool_floats<double>(job);
}

}  // namespace
}  // namespace nd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
void nd::nn::conv::pool_image(const PoolJob& job) { ND_DISPATCH(pool_image)(job); }
#endif
