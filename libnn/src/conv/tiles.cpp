#include "conv/tiles.h"

#include <nd/kernel/arrays.h>
#include <nd/kernel/parallel.h>

#include <algorithm>
#include <bit>
#include <cstring>

namespace nd::nn::conv {
namespace {

using kernel::advance;
using kernel::borrow;
using kernel::ceil_div;

/// The strides of an NCHW array, in the order NHWC.
Strides pixel_strides(const NDArray& a) {
  return {a.strides()[0], a.strides()[2], a.strides()[3], a.strides()[1]};
}

bool reads_outside(const Slide& slide) {
  return slide.before > 0 || slide.span(slide.outputs) - slide.before > slide.size;
}

bool has_adjacent_channels(const NDArray& a) { return a.stride(1) == 1 || a.dim(1) == 1; }

}  // namespace

Tiling::Tiling(const Shape& sizes, std::int64_t room) : sizes_{sizes[0], sizes[1], sizes[2]} {
  for (int axis = 2; axis >= 0; --axis) {
    // Counts that are powers of two share out evenly among the usual numbers of threads.
    const auto parts = std::bit_ceil(static_cast<std::uint64_t>(ceil_div(sizes_[axis], room)));
    steps_[axis] = ceil_div(sizes_[axis], static_cast<std::int64_t>(parts));
    counts_[axis] = ceil_div(sizes_[axis], steps_[axis]);
    room = counts_[axis] == 1 ? room / sizes_[axis] : 1;
  }
}

Tile Tiling::operator[](std::int64_t index) const {
  Tile tile{};
  for (int axis = 2; axis >= 0; --axis) {
    tile.first[axis] = index % counts_[axis] * steps_[axis];
    tile.extents[axis] = std::min(steps_[axis], sizes_[axis] - tile.first[axis]);
    index /= counts_[axis];
  }
  return tile;
}

WindowReader::WindowReader(const NDArray& x, const Geometry& geometry, std::int64_t groups,
                           const Tile& largest)
    : x_(x),
      geometry_(geometry),
      group_channels_(x.dim(1) / groups),
      is_in_place_(has_adjacent_channels(x) && !reads_outside(geometry.height) &&
                   !reads_outside(geometry.width)),
      patch_shape_{largest.extents[0], geometry.height.span(largest.extents[1]),
                   geometry.width.span(largest.extents[2]), x.dim(1)},
      patch_(is_in_place_ ? 1 : element_count(patch_shape_) * itemsize(x.dtype())),
      strides_(is_in_place_ ? pixel_strides(x) : dense_strides(patch_shape_)) {
  const auto& [height, width] = geometry;
  taps_.reserve(height.kernel * width.kernel * group_channels_);
  for (std::int64_t i = 0; i < height.kernel; ++i) {
    for (std::int64_t j = 0; j < width.kernel; ++j) {
      const std::int64_t tap = i * height.dilation * strides_[1] + j * width.dilation * strides_[2];
      for (std::int64_t c = 0; c < group_channels_; ++c) taps_.push_back(tap + c);
    }
  }
}

Windows WindowReader::read(const Tile& tile) {
  const auto& [height, width] = geometry_;
  // Only the last step along an axis is short, and equal counts of pixels mean equal tables.
  if (std::ssize(pixels_) != tile.pixels()) {
    pixels_.clear();
    pixels_.reserve(tile.pixels());
    for (std::int64_t n = 0; n < tile.extents[0]; ++n) {
      for (std::int64_t i = 0; i < tile.extents[1]; ++i) {
        const std::int64_t row = n * strides_[0] + i * height.stride * strides_[1];
        for (std::int64_t j = 0; j < tile.extents[2]; ++j) {
          pixels_.push_back(row + j * width.stride * strides_[2]);
        }
      }
    }
  }
  const std::int64_t top = tile.first[1] * height.stride - height.before;
  const std::int64_t left = tile.first[2] * width.stride - width.before;
  if (is_in_place_) {
    const std::int64_t origin =
        tile.first[0] * strides_[0] + top * strides_[1] + left * strides_[2];
    return {advance(x_.raw_data(), x_.dtype(), origin), pixels_, taps_, group_channels_};
  }
  fill_patch(tile, top, left);
  return {patch_.data(), pixels_, taps_, group_channels_};
}

void WindowReader::fill_patch(const Tile& tile, std::int64_t top, std::int64_t left) {
  const DType dtype = x_.dtype();
  const std::int64_t rows = geometry_.height.span(tile.extents[1]);
  const std::int64_t columns = geometry_.width.span(tile.extents[2]);
  // The part of the patch that lies inside the input.
  const std::int64_t first_row = std::clamp<std::int64_t>(-top, 0, rows);
  const std::int64_t end_row = std::clamp(geometry_.height.size - top, first_row, rows);
  const std::int64_t first_column = std::clamp<std::int64_t>(-left, 0, columns);
  const std::int64_t end_column = std::clamp(geometry_.width.size - left, first_column, columns);

  const std::int64_t pixel_bytes = strides_[2] * itemsize(dtype);
  for (std::int64_t n = 0; n < tile.extents[0]; ++n) {
    for (std::int64_t i = 0; i < rows; ++i) {
      std::byte* row = advance(patch_.data(), dtype, n * strides_[0] + i * strides_[1]);
      const bool is_inside = i >= first_row && i < end_row;
      std::memset(row, 0, (is_inside ? first_column : end_column) * pixel_bytes);
      std::memset(row + end_column * pixel_bytes, 0, (columns - end_column) * pixel_bytes);
    }
  }
  if (first_row == end_row || first_column == end_column) return;
  const Shape inside{tile.extents[0], end_row - first_row, end_column - first_column, x_.dim(1)};
  const Strides from = pixel_strides(x_);
  const std::int64_t source =
      tile.first[0] * from[0] + (top + first_row) * from[1] + (left + first_column) * from[2];
  const std::int64_t destination = first_row * strides_[1] + first_column * strides_[2];
  borrow(advance(patch_.data(), dtype, destination), dtype, inside, strides_)
      .assign(borrow(advance(x_.raw_data(), dtype, source), dtype, inside, from));
}

TileRows::TileRows(const NDArray& y, const Tile& largest)
    : y_(y), buffer_(largest.pixels() * y.dim(1) * itemsize(y.dtype())) {}

Rows TileRows::select(const Tile& tile, std::int64_t first_channel, std::int64_t channels) {
  const Strides strides = pixel_strides(y_);
  const std::int64_t pixel_stride = y_.dim(3) > 1 ? strides[2] : y_.dim(1);
  std::int64_t origin = first_channel * strides[3], even_stride = pixel_stride;
  is_staged_ = !has_adjacent_channels(y_) || pixel_stride < y_.dim(1);
  for (int axis = 2; axis >= 0; --axis) {
    origin += tile.first[axis] * strides[axis];
    is_staged_ |= tile.extents[axis] > 1 && strides[axis] != even_stride;
    even_stride *= tile.extents[axis];
  }
  void* first = advance(y_.raw_data(), y_.dtype(), origin);
  if (!is_staged_) return {first, pixel_stride};
  const Shape shape{tile.extents[0], tile.extents[1], tile.extents[2], channels};
  part_ = borrow(first, y_.dtype(), shape, strides);
  staged_ = borrow(buffer_.data(), y_.dtype(), shape, dense_strides(shape));
  return {buffer_.data(), channels};
}

void TileRows::load() {
  if (is_staged_) staged_.assign(part_);
}

void TileRows::store() {
  if (is_staged_) part_.assign(staged_);
}

}  // namespace nd::nn::conv
