#pragma once

#include <nd/core/ndarray.h>

#include <string_view>

#include "index/indices.h"
#include "index/transfer.h"

// take and put once their indices have been checked. The ops on masks end up here too.

namespace nd::detail {

/// The slices that `from` selects. It is a view of, or is, `source`.
NDArray take_slices(std::string_view op, const Indexed& from, const NDArray& source, Out out = {});

/// Writes or adds `values` to the slices that `to` selects. It is a view of, or is, `target`.
void put_slices(std::string_view op, Transfer kind, const Indexed& to, const NDArray& target,
                Operand values);

/// `values` as an array of the dtype of `target`, converted as by `assign`.
NDArray converted_for(std::string_view op, const NDArray& target, Operand values);

}  // namespace nd::detail
