#pragma once

#include <nd/kernel/map.h>

namespace nd::kernel {

/// An operand that is constant along a long run is staged for this many elements, used repeatedly.
inline constexpr std::int64_t piece_length = 256;

/// Moves each of `count` runs on by its own number of bytes.
inline void move_runs(void** runs, const std::int64_t* bytes, int count) {
  for (int slot = 0; slot < count; ++slot) {
    runs[slot] = static_cast<std::byte*>(runs[slot]) + bytes[slot];
    // Vector code would stall, loading what the kernel's caller has just stored a pointer at a
    // time.
    asm volatile("" ::: "memory");
  }
}

/// Calls a kernel on runs: whole, or in pieces where an operand is constant or the output is to
/// bypass the cache.
class RunCaller {
 public:
  /// `output` is the slot of the first written operand.
  RunCaller(const MapKernel& kernel, int operands, int output)
      : kernel_(kernel), operands_(operands), output_(output) {}

  /// Every slot must be described before the first call.
  void describe(int slot, DType dtype, bool is_constant = false) {
    widths_[slot] = is_constant ? 0 : static_cast<int>(itemsize(dtype));
    has_constant_ = has_constant_ || is_constant;
  }

  /// Sends the output past the cache if that pays for a pass that touches `bytes` in all. The
  /// output must be one that the pass does not read.
  void consider_streaming(std::int64_t bytes);

  [[nodiscard]] bool streams() const { return streams_; }

  void operator()(void* const* runs, std::int64_t count) const {
    if (count < piece_length) return kernel_.function(runs, count, kernel_.parameters);
    call_in_pieces(runs, count);
  }

  /// Each thread calls this after its last run.
  void finish() const;

 private:
  void call_in_pieces(void* const* starts, std::int64_t count) const;

  const MapKernel& kernel_;
  int operands_;
  int output_;
  int widths_[max_operands];  // the bytes from one element of a slot to the next
  bool has_constant_ = false;
  bool streams_ = false;
};

}  // namespace nd::kernel
