#pragma once

#include <nd/core/ndarray.h>

#include <optional>

// Statistics and histograms. Quantiles interpolate linearly between the two nearest elements,
// as NumPy's do by default. Floats keep their dtype and integers give f64. The quantile of nothing
// is NaN, and so is that of anything that holds a NaN.

namespace nd {

/// The value that a fraction `q` of the elements over `axes` lie below. Throws ValueError unless
/// `q` is in [0, 1].
[[nodiscard]] ND_API NDArray quantile(const NDArray& a, double q, const Axes& axes = {},
                                      ReduceOptions options = {});
/// Several quantiles at once. The axes of `q` come first in the result.
[[nodiscard]] ND_API NDArray quantile(const NDArray& a, const NDArray& q, const Axes& axes = {},
                                      ReduceOptions options = {});
/// `quantile` of the elements that are not NaN.
[[nodiscard]] ND_API NDArray nanquantile(const NDArray& a, double q, const Axes& axes = {},
                                         ReduceOptions options = {});
/// `quantile(a, percent / 100)`.
[[nodiscard]] ND_API NDArray percentile(const NDArray& a, double percent, const Axes& axes = {},
                                        ReduceOptions options = {});
/// `quantile(a, 0.5)`.
[[nodiscard]] ND_API NDArray median(const NDArray& a, const Axes& axes = {},
                                    ReduceOptions options = {});
/// `median` of the elements that are not NaN.
[[nodiscard]] ND_API NDArray nanmedian(const NDArray& a, const Axes& axes = {},
                                       ReduceOptions options = {});

/// The range, `max - min`, in the dtype of `a`.
[[nodiscard]] ND_API NDArray ptp(const NDArray& a, const Axes& axes = {},
                                 ReduceOptions options = {});
/// The weighted mean. `weights` broadcast to `a`, or are a vector along the one axis that is named.
/// Throws ValueError where they add up to 0.
[[nodiscard]] ND_API NDArray average(const NDArray& a, const NDArray& weights,
                                     const Axes& axes = {}, ReduceOptions options = {});

/// Options of `cov` and `corrcoef`.
struct CovarianceOptions {
  bool rowvar = true;  ///< Each row is a variable, as in NumPy. False for a table of examples.
  double ddof = 1;     ///< The divisor is the number of observations minus this.
};

/// The covariance of every pair of variables in a matrix. A vector is one variable, so its result
/// has shape [1, 1].
[[nodiscard]] ND_API NDArray cov(const NDArray& a, CovarianceOptions options = {});
/// Pearson's correlation of every pair of variables; NaN for one that is constant.
[[nodiscard]] ND_API NDArray corrcoef(const NDArray& a, CovarianceOptions options = {});

/// @name Options without axes
/// @{
// clang-format off
inline NDArray quantile(const NDArray& a, double q, ReduceOptions options) { return quantile(a, q, Axes(), options); }
inline NDArray quantile(const NDArray& a, const NDArray& q, ReduceOptions options) { return quantile(a, q, Axes(), options); }
inline NDArray nanquantile(const NDArray& a, double q, ReduceOptions options) { return nanquantile(a, q, Axes(), options); }
inline NDArray percentile(const NDArray& a, double percent, ReduceOptions options) { return percentile(a, percent, Axes(), options); }
inline NDArray median(const NDArray& a, ReduceOptions options) { return median(a, Axes(), options); }
inline NDArray nanmedian(const NDArray& a, ReduceOptions options) { return nanmedian(a, Axes(), options); }
inline NDArray ptp(const NDArray& a, ReduceOptions options) { return ptp(a, Axes(), options); }
inline NDArray average(const NDArray& a, const NDArray& weights, ReduceOptions options) { return average(a, weights, Axes(), options); }
// clang-format on
/// @}

/// Bin `k` holds the elements in [edges[k], edges[k + 1]). The last bin holds its upper edge too.
struct Histogram {
  NDArray counts;  ///< i64, one for each bin.
  NDArray edges;   ///< f64, one more than the bins.
};

/// The range that the bins of a histogram span.
struct HistogramOptions {
  std::optional<double> low = {};   ///< By default the least element.
  std::optional<double> high = {};  ///< By default the greatest element.
};

/// Counts the elements of `a` in `bins` bins of equal width, leaving out NaN and whatever is
/// outside the range. A range of no width grows by 0.5 each way. Throws ValueError if it is not
/// finite.
[[nodiscard]] ND_API Histogram histogram(const NDArray& a, Int bins = 10,
                                         const HistogramOptions& options = {});
/// Counts between the given edges. Throws ValueError unless there are two or more, ascending.
[[nodiscard]] ND_API Histogram histogram(const NDArray& a, const NDArray& edges);

}  // namespace nd
