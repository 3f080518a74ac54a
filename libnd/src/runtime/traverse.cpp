#include <nd/kernel/parallel.h>
#include <nd/kernel/traverse.h>

#include <algorithm>

namespace nd::kernel {
namespace {

// Within a block the addresses rise, which is what hardware prefetchers follow best.
constexpr std::int64_t most_blocks = 16;
constexpr std::int64_t least_block_work = work_per_thread / 2;

[[gnu::tls_model("initial-exec")]] thread_local bool went_forwards = false;

}  // namespace

void parallel_traverse(std::int64_t count, std::int64_t work_per_item,
                       FunctionRef<void(std::int64_t, std::int64_t)> body) {
  const std::int64_t least_block =
      ceil_div(least_block_work, std::max<std::int64_t>(work_per_item, 1));
  if (count < 4 * least_block) return parallel_for(count, work_per_item, body);
  const bool goes_backwards = went_forwards;
  parallel_for(count, work_per_item, [=](std::int64_t begin, std::int64_t end) {
    if (!goes_backwards) return body(begin, end);
    const std::int64_t block = std::max(ceil_div(end - begin, most_blocks), least_block);
    for (; end > begin; end -= block) body(std::max(begin, end - block), end);
  });
  went_forwards = !goes_backwards;
}

}  // namespace nd::kernel
