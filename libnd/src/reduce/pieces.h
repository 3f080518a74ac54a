#pragma once

#include <nd/core/ndarray.h>
#include <nd/kernel/loop.h>
#include <nd/kernel/stage.h>

// Cutting loop nests into boxes that can be staged. Reductions, scans and sorts share it.

namespace nd::reduce {

/// The most arrays that walk one nest: two inputs and an output, or one input and two outputs.
inline constexpr int max_arrays = 3;

/// A box of consecutive visits of a loop: its inner axes whole, and part of the next.
struct Piece {
  const kernel::Loop* loop;
  int rank;
  std::int64_t last_extent;
  std::int64_t size;
  std::int64_t position;  ///< Of its first visit.
  std::int64_t offsets[max_arrays];
};

/// A loop that is not empty, cut into pieces.
class Pieces {
 public:
  Pieces() = default;
  /// Each piece has at most `limit` visits, and at most `rank_limit` axes.
  Pieces(const kernel::Loop& loop, std::int64_t limit, int rank_limit = max_rank);

  /// Shrinks the pieces until they are about equal and, if there are several, even in number, so
  /// that threads get equal work. Cuts of the innermost axis fall on multiples of `unit`.
  [[nodiscard]] Pieces evened(std::int64_t unit) const;

  [[nodiscard]] std::int64_t count() const { return count_; }
  /// The size of the first piece, which no other exceeds.
  [[nodiscard]] std::int64_t largest() const { return inner_ * span_; }
  [[nodiscard]] Piece operator[](std::int64_t index) const;

 private:
  const kernel::Loop* loop_ = nullptr;
  int axis_ = 0;  // the one that is cut
  std::int64_t inner_ = 1;
  std::int64_t span_ = 1;
  std::int64_t cuts_ = 1;
  std::int64_t count_ = 1;
};

/// Where one or two pieces lie in `array`, which is operand `operand` of their loops. In a dense
/// buffer, `inner` runs fastest.
class Region {
 public:
  Region(const NDArray& array, int operand, const Piece& inner, const Piece* outer = nullptr);

  /// Copies the elements into a dense buffer of `dtype`.
  void read(void* buffer, DType dtype) const;
  /// Copies a dense buffer of `dtype` into the elements.
  void write(const void* buffer, DType dtype) const {
    kernel::scatter(place(), buffer, dtype, box());
  }

 private:
  void append(const Piece& piece, int operand);
  [[nodiscard]] kernel::Strided place() const { return {data_, dtype_, strides_}; }
  [[nodiscard]] kernel::Box box() const { return {extents_, rank_}; }

  void* data_;
  DType dtype_;
  std::size_t rank_ = 0;
  std::int64_t extents_[max_rank + 1];
  std::int64_t strides_[max_rank + 1];
};

/// The product of the extents of the axes of `shape` whose bit is set in `axes`.
[[nodiscard]] std::int64_t extent_over(const Shape& shape, std::uint32_t axes);

/// `shape` without the axes in `axes`, or with extent 1 on them.
[[nodiscard]] Shape reduced_shape(const Shape& shape, std::uint32_t axes, bool keepdims);

}  // namespace nd::reduce
