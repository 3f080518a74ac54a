#pragma once

#include <nd/core/ndarray.h>

// Running reductions along one axis. The result has the shape of `a`. It is a new array, or `out`,
// which may be `a` itself. To run backwards, scan a reversed view; to run over everything, `ravel`.

namespace nd {

/// The running sum, in the dtype of `sum`. Rounding errors do not build up along the axis.
ND_API NDArray cumsum(const NDArray& a, Int axis, Out out = {});
/// The running product, in the dtype of `prod`.
ND_API NDArray cumprod(const NDArray& a, Int axis, Out out = {});
/// The running minimum, which is NaN from the first NaN on.
ND_API NDArray cummin(const NDArray& a, Int axis, Out out = {});
/// The running maximum, which is NaN from the first NaN on.
ND_API NDArray cummax(const NDArray& a, Int axis, Out out = {});

}  // namespace nd
