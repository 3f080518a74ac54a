#pragma once

#include <nd/core/dims.h>

#include <cstdint>

namespace nd::kernel {

/// The most arrays and numbers that one pass can take.
inline constexpr int max_operands = 24;

/// A loop nest that several operands walk together. Axis 0 is the innermost.
struct ND_API Loop {
  int rank = 0;
  int operands = 0;
  std::int64_t extents[max_rank];
  std::int64_t strides[max_operands][max_rank];  ///< In each operand's own elements.
  std::int64_t origins[max_operands];  ///< Where each operand starts; see `make_ascending`.

  /// A nest over the axes of `shape` whose bit is set in `axes`, the last of them innermost.
  explicit Loop(const Shape& shape, std::uint32_t axes = ~0U);

  /// Adds an operand, by its strides along every axis of the shape that the nest was made from.
  void add(const Strides& operand_strides);

  /// Walks backwards along the axes on which operand 0 has a negative stride.
  void make_ascending();

  /// Orders the axes by stride, smallest innermost. Earlier operands decide first.
  void sort_axes();

  /// Drops axes of extent 1 and joins neighbours that every operand walks as one. The order of
  /// the visits is unchanged, and at least one axis is left.
  void merge_axes();

  /// The number of positions.
  [[nodiscard]] std::int64_t size() const;

 private:
  std::uint32_t axes_;
};

/// A position in a Loop, and each operand's offset there.
class ND_API Cursor {
 public:
  /// At the `position`-th visit of `loop`, which must outlive the cursor and not be empty.
  Cursor(const Loop& loop, std::int64_t position);

  /// The offset of `operand` from its first element, in elements.
  [[nodiscard]] std::int64_t offset(int operand) const { return offsets_[operand]; }
  /// The index along `axis` of the loop.
  [[nodiscard]] std::int64_t index(int axis) const { return indices_[axis]; }

  /// Moves to the next visit. After the last comes the first.
  void next() {
    for (int axis = 0; axis < loop_.rank; ++axis) {
      const bool wraps = ++indices_[axis] == loop_.extents[axis];
      const std::int64_t steps = wraps ? 1 - loop_.extents[axis] : 1;
      for (int k = 0; k < loop_.operands; ++k) offsets_[k] += steps * loop_.strides[k][axis];
      if (!wraps) return;
      indices_[axis] = 0;
    }
  }

 private:
  const Loop& loop_;
  std::int64_t indices_[max_rank];
  std::int64_t offsets_[max_operands];
};

}  // namespace nd::kernel
