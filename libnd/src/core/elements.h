#pragma once

#include <nd/core/dims.h>
#include <nd/core/scalar.h>

#include <string_view>

namespace nd {

/// The element of `dtype` at `address`.
[[nodiscard]] Scalar load_scalar(const void* address, DType dtype);

/// Throws ValueError unless `value` fits `dtype`.
void check_fits(std::string_view op, Scalar value, DType dtype);

/// Returns `shape`. Throws ShapeError, naming `op`, if no array can have it.
const Shape& checked_shape(std::string_view op, const Shape& shape);

}  // namespace nd
