#include "reduce/lines.h"

#include <nd/kernel/parallel.h>
#include <nd/runtime/threads.h>

#include <algorithm>
#include <bit>
#include <cstdlib>

namespace nd::reduce {

Lines::Lines(const NDArray& a, std::uint32_t axes, std::initializer_list<Strides> outputs)
    : across_(a.shape(), ~axes), along_(a.shape(), axes) {
  for (kernel::Loop* loop : {&across_, &along_}) {
    loop->add(a.strides());
    for (const Strides& strides : outputs) loop->add(strides);
    if (loop == &across_ || !std::has_single_bit(axes)) loop->make_ascending();
    loop->sort_axes();
    loop->merge_axes();
  }
}

bool Lines::interleave() const {
  return across_.extents[0] > 1 && across_.strides[0][0] < std::abs(along_.strides[0][0]);
}

Pieces Lines::batches() const {
  constexpr std::int64_t usual_elements = 4096;
  // This many lines fill a cache line where they interleave, and a vector where they are short.
  constexpr std::int64_t together = 16;
  const std::int64_t length = along_.size();
  if (length <= usual_elements / 4)
    return {across_, kernel::ceil_div(usual_elements / length, together) * together};
  return {across_,
          interleave() ? std::min(together, kernel::ceil_div(across_.size(), num_threads())) : 1};
}

Piece Lines::whole() const { return Pieces(along_, INT64_MAX)[0]; }

void share_out(std::int64_t count, std::int64_t work_per_item,
               FunctionRef<void(std::int64_t, std::int64_t)> body) {
  if (count == 1) return body(0, 1);
  kernel::parallel_for(count, work_per_item, body);
}

}  // namespace nd::reduce
