// The discrete distributions.

#include <nd/kernel/dtypes.h>
#include <nd/kernel/fail.h>
#include <nd/ops/compare.h>
#include <nd/ops/index.h>
#include <nd/random.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "core/elements.h"
#include "random/stream.h"

namespace nd {
namespace {

using detail::Stream;

void check_probability(std::string_view op, double p) {
  if (!(p >= 0 && p <= 1)) fail("{}: the probability must lie in [0, 1], but is {}", op, p);
}

/// Throws unless `dtype` holds every integer from `lowest` to `highest`.
void check_holds(std::string_view op, DType dtype, std::int64_t lowest, std::int64_t highest) {
  const int digits = dtype == f64 ? 53 : dtype == f32 ? 24 : dtype == f16 ? 11 : 8;
  const std::int64_t exact = std::int64_t{1} << digits;
  const bool holds = dtype == boolean ? lowest >= 0 && highest <= 1
                     : is_floating(dtype)
                         ? lowest >= -exact && highest <= exact
                         : Scalar(lowest).fits(dtype) && Scalar(highest).fits(dtype);
  if (!holds) fail("{}: {} cannot hold every integer from {} to {}", op, dtype, lowest, highest);
}

/// log(k!) less Stirling's approximation of it.
double stirling_error(double k) {
  const double x = k + 1;
  if (k >= 16) return (1.0 / 12 - (1.0 / 360 - 1 / (1260 * x * x)) / (x * x)) / x;
  double factorial = 1;
  for (int i = 2; i <= static_cast<int>(k); ++i) factorial *= i;
  return std::log(factorial / std::sqrt(2 * std::numbers::pi)) - (k + 0.5) * std::log(x) + x;
}

/// A binomial whose mean is below 10, sampled by inverting its distribution function.
class SmallBinomial {
 public:
  SmallBinomial(double trials, double p) {
    double term = std::exp(trials * std::log1p(-p));
    double sum = 0;
    double k = 0;
    for (double& step : cumulative_) {
      sum += term;
      step = k < trials ? sum : 1;
      term *= (trials - k) / (k + 1) * p / (1 - p);
      ++k;
    }
  }

  std::int64_t operator()(Stream& stream) const {
    const double u = stream.uniform();
    std::size_t k = 0;
    for (std::size_t half = cumulative_.size() / 2; half > 0; half /= 2) {
      k += cumulative_[k + half - 1] < u ? half : 0;
    }
    return static_cast<std::int64_t>(k);
  }

 private:
  std::array<double, 64> cumulative_;  // What lies beyond has a probability under 1e-28.
};

/// A binomial with p <= 1/2 and a mean of 10 or more, sampled by Hörmann's transformed rejection
/// with squeeze (BTRS, 1993). The short names are the paper's.
class LargeBinomial {
 public:
  LargeBinomial(double trials, double p)
      : n_(trials),
        odds_(p / (1 - p)),
        spread_(std::sqrt(trials * p * (1 - p))),
        b_(1.15 + 2.53 * spread_),
        a_(-0.0873 + 0.0248 * b_ + 0.01 * p),
        c_(trials * p + 0.5),
        squeeze_(0.92 - 4.2 / b_),
        alpha_((2.83 + 5.1 / b_) * spread_),
        mode_(std::floor((trials + 1) * p)),
        mode_error_(stirling_error(mode_) + stirling_error(n_ - mode_)) {}

  std::int64_t operator()(Stream& stream) const {
    while (true) {
      const double u = stream.uniform() - 0.5;
      const double v = stream.uniform();
      const double margin = 0.5 - std::abs(u);
      const double k = std::floor((2 * a_ / margin + b_) * u + c_);
      if (k < 0 || k > n_) continue;
      if ((margin >= 0.07 && v <= squeeze_) ||
          std::log(v * alpha_ / (a_ / (margin * margin) + b_)) <= log_ratio_to_mode(k)) {
        return static_cast<std::int64_t>(k);
      }
    }
  }

 private:
  // The terms are grouped so that none is much larger than the result, however large n is.
  [[nodiscard]] double log_ratio_to_mode(double k) const {
    const double gap = k - mode_;
    const double failures = std::log1p(gap / (n_ - k + 1));
    return gap * std::log(odds_ * (n_ - k + 1) / (k + 1)) +
           (mode_ + 0.5) * std::log1p(-gap / (k + 1)) + (n_ - mode_ + 0.5) * failures +
           mode_error_ - stirling_error(k) - stirling_error(n_ - k);
  }

  double n_, odds_, spread_, b_, a_, c_, squeeze_, alpha_, mode_, mode_error_;
};

template <class T>
void sample_integers(Stream& stream, T* samples, std::int64_t count, std::int64_t low,
                     std::uint64_t range) {
  const auto one = [&] {
    return static_cast<T>(low + static_cast<std::int64_t>(stream.below(range)));
  };
  if (range > UINT32_MAX) {
    std::generate_n(samples, count, one);
    return;
  }
  const auto narrow = static_cast<std::uint32_t>(range);
  const std::uint32_t threshold = -narrow % narrow;
  const auto* words = stream.words<std::uint32_t>(count);
  const auto transform = std::get<detail::IntegerKernel<T>>(detail::random_kernels().integers);
  if (transform(samples, words, count, static_cast<T>(low), narrow, threshold)) return;
  for (std::int64_t i = 0; i < count; ++i) {
    if (words[i] * narrow < threshold) samples[i] = one();
  }
}

}  // namespace

void Random::fill_bernoulli(const NDArray& out, double p, Scalar value) {
  check_probability("bernoulli", p);
  const DType dtype = out.dtype();
  check_fits("bernoulli", value, dtype);
  alignas(8) std::byte bits[8];
  value.store(bits, dtype);
  const auto transform = detail::random_kernels().bernoulli[kernel::size_index(itemsize(dtype))];
  const auto threshold = static_cast<std::uint64_t>(std::llround(p * 0x1p32));
  detail::draw_into("bernoulli", out, seed_, draws_, dtype, 3,
                    [&](Stream& stream, void* samples, std::int64_t count) {
                      // No 32-bit threshold lies above every word, but 1 lies above zeros.
                      static constexpr std::array<std::uint32_t, detail::generated_tile> zeros{};
                      if (threshold > UINT32_MAX)
                        return transform(samples, zeros.data(), count, 1, bits);
                      transform(samples, stream.words<std::uint32_t>(count), count,
                                static_cast<std::uint32_t>(threshold), bits);
                    });
}

NDArray Random::bernoulli(const Shape& shape, double p, DType dtype) {
  NDArray out(checked_shape("bernoulli", shape), dtype);
  fill_bernoulli(out, p);
  return out;
}

NDArray Random::bernoulli(const NDArray& p, DType dtype) {
  const std::int64_t bad = first_index(!logical_and(p >= 0, p <= 1));
  if (bad >= 0) check_probability("bernoulli", p.ravel().at<double>({bad}));
  return (uniform(p.shape(), kernel::compute_dtype(p.dtype())) < p).as(dtype);
}

void Random::fill_binomial(const NDArray& out, Int trials, double p) {
  check_probability("binomial", p);
  if (trials.value < 0 || trials.value > std::int64_t{1} << 53) {
    fail("binomial: the number of trials must lie in [0, 2^53], but is {}", trials.value);
  }
  check_holds("binomial", out.dtype(), 0, trials);
  const auto fill = [&](const auto& rarer_outcomes) {
    detail::draw_into("binomial", out, seed_, draws_, i64, 100,
                      [&](Stream& stream, void* samples, std::int64_t count) {
                        std::generate_n(static_cast<std::int64_t*>(samples), count, [&] {
                          const std::int64_t k = rarer_outcomes(stream);
                          return p > 0.5 ? trials.value - k : k;
                        });
                      });
  };
  const auto n = static_cast<double>(trials.value);
  const double rarer = std::min(p, 1 - p);
  if (n * rarer < 10) return fill(SmallBinomial(n, rarer));
  fill(LargeBinomial(n, rarer));
}

NDArray Random::binomial(const Shape& shape, Int trials, double p, DType dtype) {
  NDArray out(checked_shape("binomial", shape), dtype);
  fill_binomial(out, trials, p);
  return out;
}

void Random::fill_integers(const NDArray& out, Int low, Int high) {
  if (low.value >= high.value)
    fail("integers: low {} must be below high {}", low.value, high.value);
  check_holds("integers", out.dtype(), low, high.value - 1);
  const auto range = static_cast<std::uint64_t>(high.value) - static_cast<std::uint64_t>(low.value);
  const bool is_narrow =
      out.dtype() != i64 && low.value >= INT32_MIN && high.value - 1 <= INT32_MAX;
  detail::draw_into(
      "integers", out, seed_, draws_, is_narrow ? i32 : i64, 4,
      [&](Stream& stream, void* samples, std::int64_t count) {
        if (is_narrow)
          return sample_integers(stream, static_cast<std::int32_t*>(samples), count, low, range);
        sample_integers(stream, static_cast<std::int64_t*>(samples), count, low, range);
      });
}

NDArray Random::integers(const Shape& shape, Int low, Int high, DType dtype) {
  NDArray out(checked_shape("integers", shape), dtype);
  fill_integers(out, low, high);
  return out;
}

}  // namespace nd
