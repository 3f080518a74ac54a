#include "create/generate.h"

#include <nd/kernel/arrays.h>
#include <nd/kernel/parallel.h>
#include <nd/kernel/stage.h>

#include <algorithm>

namespace nd::detail {

void generate(const NDArray& out, DType dtype, int cost, TileMaker make) {
  if (!out.is_contiguous()) {
    const NDArray dense(out.shape(), out.dtype());
    generate(dense, dtype, cost, make);
    NDArray(out).assign(dense);
    return;
  }
  const auto make_tiles = [&](std::int64_t begin, std::int64_t end) {
    alignas(64) std::byte staged[generated_tile * sizeof(double)];
    for (std::int64_t tile = begin; tile < end; ++tile) {
      const std::int64_t first = tile * generated_tile;
      const std::int64_t count = std::min(generated_tile, out.size() - first);
      void* destination = kernel::advance(out.raw_data(), out.dtype(), first);
      make(first, count, dtype == out.dtype() ? destination : staged);
      if (dtype != out.dtype()) kernel::convert(destination, out.dtype(), staged, dtype, count);
    }
  };
  kernel::parallel_for(kernel::ceil_div(out.size(), generated_tile), generated_tile * cost,
                       make_tiles);
  kernel::mark_written(out);
}

}  // namespace nd::detail
