#pragma once

#include "validation/tensor.h"

// Number formats, worked out from their definitions rather than by nd's conversions.

namespace nd::validation {

/// The element of `dtype` at `address`.
[[nodiscard]] Real load(const void* address, DType dtype);

/// Writes `value`, which `dtype` holds exactly.
void store(void* address, DType dtype, Real value);

/// The smallest positive normal value of a floating `dtype`.
[[nodiscard]] Real smallest_normal(DType dtype);

/// Calls `visit` with the address of each element of `array`, in row-major order.
void for_each_address(const NDArray& array, FunctionRef<void(std::byte*)> visit);

}  // namespace nd::validation
