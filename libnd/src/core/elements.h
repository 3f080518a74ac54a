#pragma once

#include <nd/core/scalar.h>

#include <string_view>

namespace nd {

/// The element of `dtype` at `address`.
[[nodiscard]] Scalar load_scalar(const void* address, DType dtype);

/// Throws ValueError unless `value` fits `dtype`.
void check_fits(std::string_view op, Scalar value, DType dtype);

}  // namespace nd
