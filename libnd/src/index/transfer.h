#pragma once

#include <nd/core/ndarray.h>

// The one loop behind take, put and scatter_add in all their forms.

namespace nd::detail {

/// What happens between a cell of the table and an element of the other array.
enum class Transfer : std::uint8_t { take, put, add };

/// For each position `p` of `other`, the cell `table[p . table_strides + indices[p . index_strides]
/// * step]`. Strides are along the axes of `other`.
struct Cells {
  void* table;
  Strides table_strides;
  std::int64_t step;
  const std::int64_t* indices;
  Strides index_strides;
  std::uint64_t last_index;  ///< A read stops at an index that, taken as unsigned, is above it.
};

/// Moves values between `cells` and `other`, which have one dtype and do not overlap. When cells
/// are written, only positions that differ along `axis` alone may share one; they come in order.
/// Returns false if a read stopped.
bool transfer(Transfer kind, const Cells& cells, const NDArray& other, int axis);

}  // namespace nd::detail
