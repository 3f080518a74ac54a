#pragma once

#include <nd/core/ndarray.h>

namespace nd::kernel {

/// Writes `source` to `destination`, broadcast and converted, with the checks of `map`.
void assign(std::string_view op, const NDArray& destination, Operand source);

}  // namespace nd::kernel
