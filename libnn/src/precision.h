#pragma once

#include <nd/core/ndarray.h>
#include <nd/kernel/arrays.h>
#include <nd/kernel/dtypes.h>

namespace nd::nn::detail {

/// The dtype of what is computed from `z`.
inline DType result_dtype(const NDArray& z) { return kernel::real_dtype(z.dtype()); }

/// The dtype in which kernels work on `z`.
inline DType working_dtype(const NDArray& z) { return kernel::compute_dtype(result_dtype(z)); }

/// Where a result that is shaped as `z` goes: `out`, once checked, or a new array.
inline NDArray result_like(std::string_view op, const NDArray& z, Out out) {
  if (!out.array()) return kernel::allocate_like(z, z.shape(), result_dtype(z));
  kernel::check_output(op, *out.array(), z.shape(), result_dtype(z));
  return *out.array();
}

}  // namespace nd::nn::detail
