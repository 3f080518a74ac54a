#pragma once

#include <nd/core/ndarray.h>

// Reductions over any set of axes, by default all of them.
//
//   sum(a)   sum(a, 0)   sum(a, {0, 2})   sum(a, {.keepdims = true})   sum(a, 0, {}, out)
//
// Each returns a new array, or writes to `out`, which may overlap `a`, and returns that. Floats
// keep their dtype; where the result is a real number, integers give f64. NaN propagates, and the
// bits are the same for any thread count.

namespace nd {

/// The sum; 0 of nothing. Bool and signed integers give i64, unsigned ones u64, and they wrap.
ND_API NDArray sum(const NDArray& a, const Axes& axes = {}, ReduceOptions options = {},
                   Out out = {});
/// The product; 1 of nothing. The dtype is that of `sum`.
ND_API NDArray prod(const NDArray& a, const Axes& axes = {}, ReduceOptions options = {},
                    Out out = {});
/// The mean; NaN of nothing.
ND_API NDArray mean(const NDArray& a, const Axes& axes = {}, ReduceOptions options = {},
                    Out out = {});
/// The least element, or NaN if there is one. Throws ShapeError if a reduced axis is empty.
ND_API NDArray min(const NDArray& a, const Axes& axes = {}, ReduceOptions options = {},
                   Out out = {});
/// The greatest element, or NaN if there is one. Throws ShapeError if a reduced axis is empty.
ND_API NDArray max(const NDArray& a, const Axes& axes = {}, ReduceOptions options = {},
                   Out out = {});
/// The i64 index of the first NaN, else of the first least element. Over several axes it counts
/// through them in row-major order. Throws ShapeError if a reduced axis is empty.
ND_API NDArray argmin(const NDArray& a, const Axes& axes = {}, ReduceOptions options = {},
                      Out out = {});
/// As `argmin`, for the greatest element.
ND_API NDArray argmax(const NDArray& a, const Axes& axes = {}, ReduceOptions options = {},
                      Out out = {});
/// True where some element is non-zero. Its partner is `nd::all`.
ND_API NDArray any(const NDArray& a, const Axes& axes = {}, ReduceOptions options = {},
                   Out out = {});
/// The i64 count of the elements that are not zero. NaN counts.
ND_API NDArray count_nonzero(const NDArray& a, const Axes& axes = {}, ReduceOptions options = {},
                             Out out = {});
/// The sum of magnitudes.
ND_API NDArray norm1(const NDArray& a, const Axes& axes = {}, ReduceOptions options = {},
                     Out out = {});
/// The square root of the sum of squares. It overflows only if the result does.
ND_API NDArray norm2(const NDArray& a, const Axes& axes = {}, ReduceOptions options = {},
                     Out out = {});
/// The greatest magnitude; 0 of nothing.
ND_API NDArray norm_max(const NDArray& a, const Axes& axes = {}, ReduceOptions options = {},
                        Out out = {});
/// `log(sum(exp(a)))`, without overflow; -inf of nothing.
ND_API NDArray logsumexp(const NDArray& a, const Axes& axes = {}, ReduceOptions options = {},
                         Out out = {});
/// `-sum(a * log(a))` in nats, where 0 adds nothing. `a` is not normalised first.
ND_API NDArray entropy(const NDArray& a, const Axes& axes = {}, ReduceOptions options = {},
                       Out out = {});
/// The greatest magnitude, as `norm_max`. This is ND4J's meaning: NumPy's `amax` is `max`.
ND_API NDArray amax(const NDArray& a, const Axes& axes = {}, ReduceOptions options = {},
                    Out out = {});
/// The least magnitude. Throws ShapeError if a reduced axis is empty.
ND_API NDArray amin(const NDArray& a, const Axes& axes = {}, ReduceOptions options = {},
                    Out out = {});
/// The mean magnitude.
ND_API NDArray amean(const NDArray& a, const Axes& axes = {}, ReduceOptions options = {},
                     Out out = {});

/// The variance, by default with divisor `count - 1`; NaN where the divisor is not positive.
ND_API NDArray var(const NDArray& a, const Axes& axes, VarianceOptions options, Out out = {});
/// The square root of `var`.
ND_API NDArray stddev(const NDArray& a, const Axes& axes, VarianceOptions options, Out out = {});

/// `sum` of the elements that are not NaN.
ND_API NDArray nansum(const NDArray& a, const Axes& axes = {}, ReduceOptions options = {},
                      Out out = {});
/// `prod` of the elements that are not NaN.
ND_API NDArray nanprod(const NDArray& a, const Axes& axes = {}, ReduceOptions options = {},
                       Out out = {});
/// `mean` of the elements that are not NaN.
ND_API NDArray nanmean(const NDArray& a, const Axes& axes = {}, ReduceOptions options = {},
                       Out out = {});
/// `min` of the elements that are not NaN; NaN if none is left.
ND_API NDArray nanmin(const NDArray& a, const Axes& axes = {}, ReduceOptions options = {},
                      Out out = {});
/// `max` of the elements that are not NaN; NaN if none is left.
ND_API NDArray nanmax(const NDArray& a, const Axes& axes = {}, ReduceOptions options = {},
                      Out out = {});
/// `argmin` of the elements that are not NaN. Throws ValueError if none is left.
ND_API NDArray nanargmin(const NDArray& a, const Axes& axes = {}, ReduceOptions options = {},
                         Out out = {});
/// `argmax` of the elements that are not NaN. Throws ValueError if none is left.
ND_API NDArray nanargmax(const NDArray& a, const Axes& axes = {}, ReduceOptions options = {},
                         Out out = {});
/// `var` of the elements that are not NaN.
ND_API NDArray nanvar(const NDArray& a, const Axes& axes, VarianceOptions options, Out out = {});
/// `stddev` of the elements that are not NaN.
ND_API NDArray nanstddev(const NDArray& a, const Axes& axes, VarianceOptions options, Out out = {});

/// Options of `allclose` and `isclose`.
struct CloseOptions {
  double rtol = 1e-5;      ///< The tolerance relative to `abs(b)`.
  double atol = 1e-8;      ///< The absolute tolerance.
  bool equal_nan = false;  ///< Whether NaN is close to NaN.
};

/// True if `abs(a - b) <= atol + rtol * abs(b)` everywhere. `a` and `b` broadcast. An infinity is
/// close only to itself.
[[nodiscard]] ND_API bool allclose(const NDArray& a, const NDArray& b, CloseOptions options = {});

/// The test of `allclose` for each element, as bool.
[[nodiscard]] ND_API NDArray isclose(const NDArray& a, const NDArray& b, CloseOptions options = {});

/// Options of `array_equal`.
struct EqualOptions {
  bool equal_nan = false;  ///< Whether NaN equals NaN.
};

/// True if `a` and `b` have the same shape and equal elements. Their dtypes may differ.
[[nodiscard]] ND_API bool array_equal(const NDArray& a, const NDArray& b,
                                      EqualOptions options = {});

/// @name Options without axes
/// @{
// clang-format off
inline NDArray sum(const NDArray& a, ReduceOptions options) { return sum(a, Axes(), options); }
inline NDArray prod(const NDArray& a, ReduceOptions options) { return prod(a, Axes(), options); }
inline NDArray mean(const NDArray& a, ReduceOptions options) { return mean(a, Axes(), options); }
inline NDArray min(const NDArray& a, ReduceOptions options) { return min(a, Axes(), options); }
inline NDArray max(const NDArray& a, ReduceOptions options) { return max(a, Axes(), options); }
inline NDArray argmin(const NDArray& a, ReduceOptions options) { return argmin(a, Axes(), options); }
inline NDArray argmax(const NDArray& a, ReduceOptions options) { return argmax(a, Axes(), options); }
inline NDArray any(const NDArray& a, ReduceOptions options) { return any(a, Axes(), options); }
inline NDArray count_nonzero(const NDArray& a, ReduceOptions options) { return count_nonzero(a, Axes(), options); }
inline NDArray norm1(const NDArray& a, ReduceOptions options) { return norm1(a, Axes(), options); }
inline NDArray norm2(const NDArray& a, ReduceOptions options) { return norm2(a, Axes(), options); }
inline NDArray norm_max(const NDArray& a, ReduceOptions options) { return norm_max(a, Axes(), options); }
inline NDArray logsumexp(const NDArray& a, ReduceOptions options) { return logsumexp(a, Axes(), options); }
inline NDArray entropy(const NDArray& a, ReduceOptions options) { return entropy(a, Axes(), options); }
inline NDArray amax(const NDArray& a, ReduceOptions options) { return amax(a, Axes(), options); }
inline NDArray amin(const NDArray& a, ReduceOptions options) { return amin(a, Axes(), options); }
inline NDArray amean(const NDArray& a, ReduceOptions options) { return amean(a, Axes(), options); }
inline NDArray nansum(const NDArray& a, ReduceOptions options) { return nansum(a, Axes(), options); }
inline NDArray nanprod(const NDArray& a, ReduceOptions options) { return nanprod(a, Axes(), options); }
inline NDArray nanmean(const NDArray& a, ReduceOptions options) { return nanmean(a, Axes(), options); }
inline NDArray nanmin(const NDArray& a, ReduceOptions options) { return nanmin(a, Axes(), options); }
inline NDArray nanmax(const NDArray& a, ReduceOptions options) { return nanmax(a, Axes(), options); }
inline NDArray nanargmin(const NDArray& a, ReduceOptions options) { return nanargmin(a, Axes(), options); }
inline NDArray nanargmax(const NDArray& a, ReduceOptions options) { return nanargmax(a, Axes(), options); }
inline NDArray var(const NDArray& a, VarianceOptions options = {}) { return var(a, Axes(), options); }
inline NDArray stddev(const NDArray& a, VarianceOptions options = {}) { return stddev(a, Axes(), options); }
inline NDArray nanvar(const NDArray& a, VarianceOptions options = {}) { return nanvar(a, Axes(), options); }
inline NDArray nanstddev(const NDArray& a, VarianceOptions options = {}) { return nanstddev(a, Axes(), options); }
/// @}

/// @name Axes without options
/// g++ 12 can also read `{.ddof = 0}` as a list of axes. As templates, these lose that tie.
/// @{
template <class = void> NDArray var(const NDArray& a, const Axes& axes) { return var(a, axes, {}); }
template <class = void> NDArray stddev(const NDArray& a, const Axes& axes) { return stddev(a, axes, {}); }
template <class = void> NDArray nanvar(const NDArray& a, const Axes& axes) { return nanvar(a, axes, {}); }
template <class = void> NDArray nanstddev(const NDArray& a, const Axes& axes) { return nanstddev(a, axes, {}); }
// clang-format on
/// @}

}  // namespace nd
