#include "reduce/pieces.h"

#include <nd/kernel/arrays.h>
#include <nd/kernel/parallel.h>

#include <algorithm>

namespace nd::reduce {

Pieces::Pieces(const kernel::Loop& loop, std::int64_t limit, int rank_limit) : loop_(&loop) {
  const int last = std::min(loop.rank, rank_limit) - 1;
  while (axis_ < last && 2 * inner_ * loop.extents[axis_] <= limit) inner_ *= loop.extents[axis_++];
  span_ = std::clamp<std::int64_t>(limit / inner_, 1, loop.extents[axis_]);
  count_ = cuts_ = kernel::ceil_div(loop.extents[axis_], span_);
  for (int axis = axis_ + 1; axis < loop.rank; ++axis) count_ *= loop.extents[axis];
}

Pieces Pieces::evened(std::int64_t unit) const {
  if (cuts_ == 1) return *this;
  const std::int64_t extent = loop_->extents[axis_];
  const std::int64_t share = kernel::ceil_div(extent, cuts_ + count_ % 2);
  Pieces even = *this;
  even.span_ = std::min(span_, axis_ == 0 ? kernel::round_up(share, unit) : share);
  even.cuts_ = kernel::ceil_div(extent, even.span_);
  even.count_ = count_ / cuts_ * even.cuts_;
  return even;
}

Piece Pieces::operator[](std::int64_t index) const {
  const std::int64_t extent = loop_->extents[axis_];
  const std::int64_t start = index % cuts_ * span_;
  const std::int64_t length = std::min(span_, extent - start);
  Piece piece{loop_, axis_ + 1, length, inner_ * length, (index / cuts_ * extent + start) * inner_};
  const kernel::Cursor cursor(*loop_, piece.position);
  for (int k = 0; k < loop_->operands; ++k) piece.offsets[k] = cursor.offset(k);
  return piece;
}

Region::Region(const NDArray& array, int operand, const Piece& inner, const Piece* outer)
    : data_(array.raw_data()), dtype_(array.dtype()) {
  append(inner, operand);
  if (outer != nullptr) append(*outer, operand);
  if (rank_ == 0) {
    extents_[0] = strides_[0] = 1;
    rank_ = 1;
  }
}

void Region::read(void* buffer, DType dtype) const {
  kernel::gather(buffer, dtype, place(), box());
}

void Region::append(const Piece& piece, int operand) {
  data_ = kernel::advance(data_, dtype_, piece.offsets[operand]);
  for (int axis = 0; axis < piece.rank; ++axis) {
    extents_[rank_] = axis + 1 == piece.rank ? piece.last_extent : piece.loop->extents[axis];
    strides_[rank_] = piece.loop->strides[operand][axis];
    if (extents_[rank_] != 1) ++rank_;
  }
}

std::int64_t extent_over(const Shape& shape, std::uint32_t axes) {
  std::int64_t product = 1;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if ((axes >> axis & 1U) != 0) product *= shape[axis];
  }
  return product;
}

Shape reduced_shape(const Shape& shape, std::uint32_t axes, bool keepdims) {
  Shape result;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const bool is_reduced = (axes >> axis & 1U) != 0;
    if (!is_reduced || keepdims) result.push_back(is_reduced ? 1 : shape[axis]);
  }
  return result;
}

}  // namespace nd::reduce
