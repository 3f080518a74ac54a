#pragma once

#include "reduce/kernel.h"
#include "reduce/plan.h"

namespace nd::reduce {

/// Some of a reduction's outputs, few enough for their states to stay in the cache. An op makes one
/// or more passes over their elements.
class Block {
 public:
  /// Where a pass leaves its states.
  enum Slot : std::uint8_t { result, spare, centers, slots };

  /// The memory that a block of `count` outputs needs.
  static constexpr std::int64_t bytes_for(std::int64_t count) {
    return std::int64_t{slots} * max_fields * States::pitch_for(count);
  }

  /// A piece of a plan's outputs.
  Block(const Plan& plan, const Piece& outputs, std::byte* memory)
      : plan_(&plan),
        outputs_(&outputs),
        count_(outputs.size),
        length_(plan.reduced.size()),
        memory_(memory) {}
  /// A whole reduction that is one tile.
  Block(Tile& tile, bool is_along, std::byte* memory)
      : tile_(&tile),
        is_along_(is_along),
        count_(is_along ? tile.rows : tile.width),
        length_(is_along ? tile.width : tile.rows),
        memory_(memory) {}

  /// The number of outputs.
  [[nodiscard]] std::int64_t count() const { return count_; }
  /// The number of elements that each output covers.
  [[nodiscard]] std::int64_t length() const { return length_; }
  [[nodiscard]] States states(Slot slot) const {
    const std::int64_t pitch = States::pitch_for(count_);
    return {memory_ + pitch * max_fields * slot, pitch};
  }

  /// One pass, which leaves finished states in `slot`. Field 0 of the `centers` slot holds the
  /// centers, in the input dtype, which is the same for every kernel that a block runs.
  States run(const Kernel& kernel, const Parameters& parameters = {}, Slot slot = result) const;

 private:
  const Plan* plan_ = nullptr;
  const Piece* outputs_ = nullptr;
  Tile* tile_ = nullptr;
  bool is_along_ = false;
  std::int64_t count_;
  std::int64_t length_;
  std::byte* memory_;
};

}  // namespace nd::reduce
