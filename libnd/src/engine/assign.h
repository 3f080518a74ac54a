#pragma once

#include <nd/core/ndarray.h>

namespace nd::kernel {

/// Writes `source` to `destination`, broadcast and converted, with the checks of `map`.
void assign(std::string_view op, const NDArray& destination, Operand source);

/// Sets a dense run to `number`. It may write on to the next multiple of 64 bytes.
void fill(void* run, DType dtype, Scalar number, std::int64_t count);

/// The kernel that converts run 1 into run 0. `dtypes` points to the DType of each, in that order.
void convert_kernel(void* const* runs, std::int64_t count, const void* dtypes);

}  // namespace nd::kernel
