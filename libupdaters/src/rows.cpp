#include "rows.h"

#include <nd/kernel/arrays.h>
#include <nd/kernel/fail.h>

#include <bit>
#include <cstring>

#include "state.h"

namespace nd::updaters {
namespace {

template <class T>
void add_up(T* packed, const T* row, std::span<const std::int64_t> places, std::int64_t width) {
  std::int64_t filled = 0;
  for (const std::int64_t place : places) {
    T* sum = packed + place * width;
    if (place == filled) {
      std::memcpy(sum, row, static_cast<std::size_t>(width) * sizeof(T));
      ++filled;
    } else {
      for (std::int64_t i = 0; i < width; ++i) sum[i] += row[i];
    }
    row += width;
  }
}

}  // namespace

void PackedRows::find_places(std::string_view op, const NDArray& indices, std::int64_t height) {
  const NDArray dense = indices.as(i64).contiguous();
  const std::span given(dense.data<const std::int64_t>(), static_cast<std::size_t>(dense.size()));
  const std::int64_t lowest = is_unsigned(indices.dtype()) ? 0 : -height;
  constexpr std::int64_t vacant = -1;
  constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;
  const int bits = static_cast<int>(std::bit_width(given.size())) + 1;
  buckets_.assign(std::size_t{1} << bits, vacant);
  indices_.clear();
  places_.clear();
  for (const std::int64_t index : given) {
    if (index < lowest || index >= height) {
      fail<IndexError>("{}: row {} is outside a table of {} rows", op, index, height);
    }
    const std::int64_t row = index < 0 ? index + height : index;
    std::size_t bucket = static_cast<std::uint64_t>(row) * golden_ratio >> (64 - bits);
    while (buckets_[bucket] != vacant && indices_[buckets_[bucket]] != row) {
      bucket = (bucket + 1) & (buckets_.size() - 1);
    }
    if (buckets_[bucket] == vacant) {
      buckets_[bucket] = static_cast<std::int64_t>(indices_.size());
      indices_.push_back(row);
    }
    places_.push_back(buckets_[bucket]);
  }
}

void PackedRows::pack(std::string_view op, const NDArray& table, const NDArray& indices,
                      const NDArray& rows) {
  if (table.rank() == 0) fail<ShapeError>("{}: a table of shape [] has no rows", op);
  if (!is_integer(indices.dtype()) || !is_floating(rows.dtype())) {
    fail<DTypeError>("{}: indices must be integers and rows floating-point, not {} and {}", op,
                     indices.dtype(), rows.dtype());
  }
  Shape wanted = indices.shape();
  for (int axis = 1; axis < table.rank(); ++axis) wanted.push_back(table.shape()[axis]);
  if (rows.shape() != wanted) {
    fail<ShapeError>(
        "{}: indices of shape {} into a table of shape {} need rows of shape {}, not {}", op,
        indices.shape(), table.shape(), wanted, rows.shape());
  }
  find_places(op, indices, table.dim(0));

  const DType dtype = compute_dtype(table.dtype());
  if (buffer_.size() < rows.size() || buffer_.dtype() != dtype)
    buffer_ = NDArray({rows.size()}, dtype);
  Shape packed = table.shape();
  packed[0] = static_cast<std::int64_t>(indices_.size());
  gradient_ = kernel::view(buffer_, packed, dense_strides(packed));
  if (rows.size() == 0) return;
  const NDArray dense = rows.as(dtype).contiguous();
  const std::int64_t width = rows.size() / indices.size();
  if (dtype == f64) {
    add_up(buffer_.data<double>(), dense.data<const double>(), places_, width);
  } else {
    add_up(buffer_.data<float>(), dense.data<const float>(), places_, width);
  }
}

}  // namespace nd::updaters
