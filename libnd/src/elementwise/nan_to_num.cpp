#include <nd/kernel/map.h>
#include <nd/ops/fuse.h>
#include <nd/ops/limits.h>

namespace nd {

NDArray nan_to_num(const NDArray& x, double nan, Out out) {
  if (!is_floating(x.dtype())) return rint(x, out);  // an exact copy
  static const auto replace = fuse([](Expr& result, Expr value, Expr for_nan, Expr largest) {
    result = where(isnan(value), for_nan, clip(value, -largest, largest));
  });
  NDArray result = kernel::result_for("nan_to_num", std::array{Operand(x)}, x.dtype(), out);
  replace(result, x, nan, limits(x.dtype()).highest);
  return result;
}

}  // namespace nd
