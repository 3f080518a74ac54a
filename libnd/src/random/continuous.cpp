// The continuous distributions.

#include <nd/kernel/dtypes.h>
#include <nd/kernel/fail.h>
#include <nd/random.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "core/elements.h"
#include "random/stream.h"

namespace nd {
namespace {

using detail::Affine;
using detail::Stream;

constexpr double infinity = std::numeric_limits<double>::infinity();

// The time per sample, in additions.
constexpr int uniform_cost = 3;
constexpr int logarithm_cost = 8;
constexpr int scalar_cost = 100;

double rounded_to(DType dtype, double value) {
  return visit_dtype(dtype, [&]<class T>(T) { return static_cast<double>(Scalar(value).as<T>()); });
}

/// The least value of the floating `dtype` that is at least `bound`.
double least_from(DType dtype, double bound) {
  if (dtype == f64) return bound;
  const double nearest = rounded_to(dtype, bound);
  if (nearest >= bound) return nearest;
  if (dtype == f32) return std::nextafter(static_cast<float>(nearest), HUGE_VALF);
  const auto step_up = [&]<class Half>(Half half) {
    half.bits = static_cast<std::uint16_t>(nearest == 0 ? 1 : half.bits + (nearest > 0 ? 1 : -1));
    return static_cast<double>(half);
  };
  const auto narrow = static_cast<float>(nearest);
  return dtype == f16 ? step_up(Float16(narrow)) : step_up(BFloat16(narrow));
}

double greatest_to(DType dtype, double bound) { return -least_from(dtype, -bound); }

void check_floating(std::string_view op, const NDArray& out) {
  if (!is_floating(out.dtype())) {
    fail<DTypeError>("{}: needs a floating dtype, not {}", op, out.dtype());
  }
}

void check_normal(std::string_view op, const NDArray& out, double mean, double stddev) {
  check_floating(op, out);
  if (!std::isfinite(rounded_to(out.dtype(), mean)) ||
      !std::isfinite(rounded_to(out.dtype(), stddev)) || stddev < 0) {
    fail("{}: mean {} and stddev {} must be finite in {}, and stddev not negative", op, mean,
         stddev, out.dtype());
  }
}

/// Fills `out` by `sample(kernels, stream, samples, count)`, which works in float or in double.
template <class Sample>
void draw_reals(std::string_view op, const NDArray& out, std::uint64_t seed, std::uint64_t& draws,
                int cost, const Sample& sample) {
  const bool is_double = out.dtype() == f64;
  const detail::RandomKernels& kernels = detail::random_kernels();
  detail::draw_into(op, out, seed, draws, is_double ? f64 : f32, cost,
                    [&](Stream& stream, void* samples, std::int64_t count) {
                      if (is_double)
                        return sample(kernels.f64, stream, static_cast<double*>(samples), count);
                      sample(kernels.f32, stream, static_cast<float*>(samples), count);
                    });
}

/// A `sample` for `draw_reals` that applies the transform that `choose` picks from the kernels.
template <class Choose>
auto transformed(Choose choose, Affine affine) {
  return [=]<class T>(const auto& kernels, Stream& stream, T* samples, std::int64_t count) {
    choose(kernels)(samples, stream.words<detail::Word<T>>(count), count, affine);
  };
}

/// How far above `start` a standard normal lies, given that it lies within `width` above it. The
/// interval is narrow or starts above 0. These are Robert's (1995) two rejection samplers.
double distance_into_interval(Stream& stream, double start, double width) {
  if (start <= 0 || width * (start + width / 2) < 1) {
    while (true) {
      const double distance = width * stream.uniform();
      const double fall = start > 0 ? distance * (start + distance / 2)
                                    : (start + distance) * (start + distance) / 2;
      if (stream.uniform() <= std::exp(-fall)) return distance;
    }
  }
  const double scale = 1 / (start / 2 + std::hypot(start / 2, 1.0));
  while (true) {
    const double distance = -std::log(stream.uniform()) * scale;
    const double fall = (distance - scale) * (distance - scale) / 2;
    if (distance <= width && stream.uniform() <= std::exp(-fall)) return distance;
  }
}

/// A normal restricted to [low, high], which are `start` and `stop` standard deviations out.
struct TruncatedNormal {
  double mean;
  double stddev;
  double low;
  double high;
  double start;
  double stop;

  void fill(const NDArray& out, std::uint64_t seed, std::uint64_t& draws) const {
    Affine affine{mean, stddev, least_from(out.dtype(), low), greatest_to(out.dtype(), high)};
    if (affine.lowest > affine.highest)
      affine.lowest = affine.highest = rounded_to(out.dtype(), low);
    const double mass =
        (std::erf(stop / std::numbers::sqrt2) - std::erf(start / std::numbers::sqrt2)) / 2;
    const bool is_likely = mass > 0.1;
    draw_reals("truncated_normal", out, seed, draws, is_likely ? 2 * logarithm_cost : scalar_cost,
               [&](const auto& kernels, Stream& stream, auto* samples, std::int64_t count) {
                 if (is_likely) return keep_normals(kernels, stream, samples, count, affine);
                 sample_one_by_one(stream, samples, count, affine);
               });
  }

  template <class T>
  void keep_normals(const detail::RealKernels<T>& kernels, Stream& stream, T* samples,
                    std::int64_t count, const Affine& affine) const {
    constexpr std::int64_t batch = detail::group_bytes / sizeof(T);
    alignas(64) T kept[detail::generated_tile + batch];
    // No normal sample is this far out, and float holds it.
    const auto within_reach = [](double bound) {
      return static_cast<T>(std::clamp(bound, -99.0, 99.0));
    };
    for (std::int64_t found = 0; found < count;) {
      found += kernels.normal_within(kept + found, stream.words<detail::Word<T>>(batch), batch,
                                     within_reach(start), within_reach(stop), affine);
    }
    std::copy_n(kept, count, samples);
  }

  template <class T>
  void sample_one_by_one(Stream& stream, T* samples, std::int64_t count,
                         const Affine& affine) const {
    const bool is_mirrored = stop < 0;
    const double width = (high - low) / stddev;
    for (std::int64_t i = 0; i < count; ++i) {
      const double distance =
          stddev * distance_into_interval(stream, is_mirrored ? -stop : start, width);
      const double value = is_mirrored ? high - distance : low + distance;
      samples[i] = static_cast<T>(std::clamp(value, affine.lowest, affine.highest));
    }
  }
};

}  // namespace

void Random::fill_uniform(const NDArray& out, double low, double high) {
  check_floating("uniform", out);
  const DType dtype = out.dtype();
  const double reach = std::max(std::abs(low), std::abs(high));
  if (!(low <= high) || !std::isfinite(rounded_to(dtype, reach)) ||
      !std::isfinite(rounded_to(kernel::compute_dtype(dtype), high - low))) {
    fail(
        "uniform: low {} must not exceed high {}, and they and their distance must be finite in {}",
        low, high, dtype);
  }
  Affine affine{low, high - low, least_from(dtype, low),
                greatest_to(dtype, std::nextafter(high, -infinity))};
  if (low == high) affine.lowest = affine.highest = rounded_to(dtype, low);
  if (affine.lowest > affine.highest) fail("uniform: no {} lies in [{}, {})", dtype, low, high);
  draw_reals("uniform", out, seed_, draws_, uniform_cost,
             transformed([](const auto& kernels) { return kernels.uniform; }, affine));
}

void Random::fill_normal(const NDArray& out, double mean, double stddev) {
  check_normal("normal", out, mean, stddev);
  draw_reals("normal", out, seed_, draws_, logarithm_cost,
             transformed([](const auto& kernels) { return kernels.normal; },
                         {mean, stddev, -infinity, infinity}));
}

void Random::fill_log_normal(const NDArray& out, double mean, double stddev) {
  check_normal("log_normal", out, mean, stddev);
  draw_reals("log_normal", out, seed_, draws_, logarithm_cost,
             transformed([](const auto& kernels) { return kernels.log_normal; },
                         {mean, stddev, -infinity, infinity}));
}

void Random::fill_exponential(const NDArray& out, double rate) {
  check_floating("exponential", out);
  if (!(rate > 0) || !std::isfinite(rounded_to(out.dtype(), 1 / rate))) {
    fail("exponential: the rate {} must be positive, and its inverse finite in {}", rate,
         out.dtype());
  }
  draw_reals("exponential", out, seed_, draws_, logarithm_cost,
             transformed([](const auto& kernels) { return kernels.exponential; },
                         {0, 1 / rate, 0, infinity}));
}

void Random::fill_truncated_normal(const NDArray& out, double mean, double stddev) {
  check_normal("truncated_normal", out, mean, stddev);
  TruncatedNormal{mean, stddev, mean - 2 * stddev, mean + 2 * stddev, -2, 2}.fill(out, seed_,
                                                                                  draws_);
}

void Random::fill_truncated_normal(const NDArray& out, double mean, double stddev, double low,
                                   double high) {
  check_normal("truncated_normal", out, mean, stddev);
  if (!(low < high)) fail("truncated_normal: low {} must be below high {}", low, high);
  if (stddev == 0) {
    if (mean < low || mean > high) {
      fail("truncated_normal: with stddev 0, the mean {} must lie in [{}, {}]", mean, low, high);
    }
    return fill_truncated_normal(out, mean, stddev);
  }
  TruncatedNormal{mean, stddev, low, high, (low - mean) / stddev, (high - mean) / stddev}.fill(
      out, seed_, draws_);
}

NDArray Random::uniform(const Shape& shape, DType dtype) { return uniform(shape, 0, 1, dtype); }

NDArray Random::uniform(const Shape& shape, double low, double high, DType dtype) {
  NDArray out(checked_shape("uniform", shape), dtype);
  fill_uniform(out, low, high);
  return out;
}

NDArray Random::normal(const Shape& shape, DType dtype) { return normal(shape, 0, 1, dtype); }

NDArray Random::normal(const Shape& shape, double mean, double stddev, DType dtype) {
  NDArray out(checked_shape("normal", shape), dtype);
  fill_normal(out, mean, stddev);
  return out;
}

NDArray Random::truncated_normal(const Shape& shape, double mean, double stddev, DType dtype) {
  NDArray out(checked_shape("truncated_normal", shape), dtype);
  fill_truncated_normal(out, mean, stddev);
  return out;
}

NDArray Random::truncated_normal(const Shape& shape, double mean, double stddev, double low,
                                 double high, DType dtype) {
  NDArray out(checked_shape("truncated_normal", shape), dtype);
  fill_truncated_normal(out, mean, stddev, low, high);
  return out;
}

NDArray Random::log_normal(const Shape& shape, double mean, double stddev, DType dtype) {
  NDArray out(checked_shape("log_normal", shape), dtype);
  fill_log_normal(out, mean, stddev);
  return out;
}

NDArray Random::exponential(const Shape& shape, double rate, DType dtype) {
  NDArray out(checked_shape("exponential", shape), dtype);
  fill_exponential(out, rate);
  return out;
}

}  // namespace nd
