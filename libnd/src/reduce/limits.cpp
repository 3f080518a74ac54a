#include <nd/ops/limits.h>

#include <limits>

namespace nd {

Limits limits(DType dtype) {
  return visit_dtype(dtype, []<class T>(T) -> Limits {
    using Native = std::numeric_limits<T>;
    if constexpr (std::is_same_v<T, Float16>) {
      return {-0x1.ffcp15, 0x1.ffcp15, 0x1p-10, 0x1p-14};
    } else if constexpr (std::is_same_v<T, BFloat16>) {
      return {-0x1.fep127, 0x1.fep127, 0x1p-7, 0x1p-126};
    } else if constexpr (std::is_floating_point_v<T>) {
      return {Native::lowest(), Native::max(), Native::epsilon(), Native::min()};
    } else {
      return {Native::lowest(), Native::max(), 0, 1};
    }
  });
}

}  // namespace nd
