#pragma once

#include <nd/kernel/map.h>

namespace nd::kernel {

/// The f32 or f64 kernel of a sum or difference in which one or both sides are products. It saves
/// passes and still rounds each step. Its inputs are the factors and terms, left to right.
[[nodiscard]] MapFunction merged_kernel(DType dtype, bool subtracts, bool left_is_product,
                                        bool right_is_product);

}  // namespace nd::kernel
