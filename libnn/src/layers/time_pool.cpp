#include <nd/nn/sequences.h>
#include <nd/ops/arithmetic.h>
#include <nd/ops/compare.h>
#include <nd/ops/create.h>
#include <nd/ops/reduce.h>

#include <limits>

#include "layers/support.h"

namespace nd::nn {

void detail::check_sequences(std::string_view layer, const Variable& x, const NDArray& mask) {
  if (x.rank() != 3) {
    fail<ShapeError>("{}: input {} must be [batch, time, features]", layer, x.shape());
  }
  if (mask.defined() && mask.shape() != Shape{x.dim(0), x.dim(1)}) {
    fail<ShapeError>("{}: input {} needs a mask of shape [{}, {}], not {}", layer, x.shape(),
                     x.dim(0), x.dim(1), mask.shape());
  }
}

Variable TimePool::forward_masked(const Variable& x, const NDArray& mask) {
  detail::check_sequences("TimePool", x, mask);
  const std::int64_t steps = x.dim(1);
  if (kind_ == TimePoolKind::sum || steps == 0) return sum(zero_masked(x, mask), 1);
  if (!mask.defined()) {
    if (kind_ == TimePoolKind::last) return x.slice(1, -1);
    return kind_ == TimePoolKind::max ? max(x, 1) : mean(x, 1);
  }
  const NDArray is_real = mask.expand_dims(2) != 0, counts = count_nonzero(is_real, 1);
  if (kind_ == TimePoolKind::average) return sum(zero_masked(x, mask), 1) / nd::maximum(counts, 1);
  if (kind_ == TimePoolKind::max) {
    return where(counts, max(where(is_real, x, -std::numeric_limits<double>::infinity()), 1), 0);
  }
  const NDArray last =
      nd::where(is_real, arange(steps).expand_dims(1), 0).max(1, {.keepdims = true});
  return where(counts, take_along_axis(x, last, 1).squeeze(1), 0);
}

std::string TimePool::describe() const {
  constexpr std::string_view names[] = {"average", "max", "sum", "last"};
  return fmt::format("TimePool({})", names[static_cast<int>(kind_)]);
}

}  // namespace nd::nn
