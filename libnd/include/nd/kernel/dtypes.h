#pragma once

#include <nd/core/dtype.h>

#include <bit>

// The rules about dtypes that many ops share.

namespace nd::kernel {

/// True for f16 and bf16.
constexpr bool is_half_precision(DType dtype) { return dtype == f16 || dtype == bf16; }

/// The dtype of a mean, a norm or a score: floats keep theirs, and the rest give f64.
constexpr DType real_dtype(DType dtype) { return is_floating(dtype) ? dtype : f64; }

/// Which of the two floating kernels computes a result of `dtype`.
constexpr DType compute_dtype(DType dtype) { return dtype == f64 ? f64 : f32; }

/// The place, in a table for elements of 1, 2, 4 and 8 bytes, of those of `bytes`.
constexpr int size_index(std::int64_t bytes) {
  return std::countr_zero(static_cast<std::uint64_t>(bytes));
}

}  // namespace nd::kernel
