#include "engine/runs.h"

#include <algorithm>
#include <utility>

#include "engine/plane.h"

namespace nd::kernel {
namespace {

// Past this, an output is gone from the last-level cache before it can be read again. The size that
// the system reports is no guide: it may add up caches that these cores cannot reach.
constexpr std::int64_t streaming_bytes = 40 << 20;
constexpr int dearest_streaming_cost = 8;  // a dearer kernel is not limited by memory

}  // namespace

void RunCaller::consider_streaming(std::int64_t bytes) {
  streams_ = bytes > streaming_bytes && kernel_.cost <= dearest_streaming_cost;
}

void RunCaller::finish() const {
  if (streams_) finish_streaming();
}

void RunCaller::call_in_pieces(void* const* starts, std::int64_t count) const {
  alignas(64) std::uint64_t piece[piece_length];
  void* runs[max_operands];
  for (int slot = 0; slot < operands_; ++slot) runs[slot] = starts[slot];
  const int width = widths_[output_];
  const std::int64_t longest = has_constant_ || streams_ ? piece_length : count;
  // A short first piece brings the output to a cache line, and usually the inputs with it.
  const auto to_line = static_cast<int>(-reinterpret_cast<std::uintptr_t>(runs[output_]) % 64);
  for (std::int64_t length = to_line >= width ? to_line / width : longest;;
       length = std::min(longest, count)) {
    if (streams_) {
      void* destination = std::exchange(runs[output_], piece);
      kernel_.function(runs, length, kernel_.parameters);
      stream_out(destination, piece, length * width);
      runs[output_] = destination;
    } else {
      kernel_.function(runs, length, kernel_.parameters);
    }
    if ((count -= length) == 0) return;
    for (int slot = 0; slot < operands_; ++slot)
      runs[slot] = static_cast<std::byte*>(runs[slot]) + length * widths_[slot];
  }
}

}  // namespace nd::kernel
