#pragma once

#include <nd/core/function_ref.h>

#include <initializer_list>

#include "reduce/pieces.h"

namespace nd::reduce {

/// An array that is not empty, seen as lines that run through some of its axes.
class Lines {
 public:
  /// `outputs` are the strides of the arrays that walk beside `a`, which is operand 0. A line
  /// through one axis is in order; one through several is in any order.
  Lines(const NDArray& a, std::uint32_t axes, std::initializer_list<Strides> outputs);

  /// The loop over the lines, and the loop along one.
  [[nodiscard]] const kernel::Loop& across() const { return across_; }
  [[nodiscard]] const kernel::Loop& along() const { return along_; }
  /// True if neighbouring lines lie closer in memory than a line's own elements.
  [[nodiscard]] bool interleave() const;

  /// Cuts the lines into batches that are worth staging whole.
  [[nodiscard]] Pieces batches() const;
  /// A whole line.
  [[nodiscard]] Piece whole() const;

 private:
  kernel::Loop across_;
  kernel::Loop along_;
};

/// `parallel_for`, except that a lone item keeps the threads for itself.
void share_out(std::int64_t count, std::int64_t work_per_item,
               FunctionRef<void(std::int64_t, std::int64_t)> body);

}  // namespace nd::reduce
