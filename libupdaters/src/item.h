#pragma once

#include <nd/core/ndarray.h>

#include <string>
#include <vector>

#include "profile.h"

namespace nd::updaters {

/// One array of a step.
struct Item {
  const NDArray* value;  ///< Null in an `apply` that was not given the parameters.
  const NDArray* gradient;
  std::int64_t offset;               ///< Where it starts in each block of the state.
  const Segment* segment = nullptr;  ///< Null outside a ParameterSet.
  /// The only rows to step, each once; null for all.
  const std::vector<std::int64_t>* rows = nullptr;
  const Profile* profile = nullptr;
  Before before = {};  ///< The profile's, with this array's share of clipping by norm.
  After after = {};
  bool keeps_memory_order = false;  ///< Its state has the strides of `model()`, which is dense.

  /// The array that gives the shape and the dtype.
  [[nodiscard]] const NDArray& model() const { return value != nullptr ? *value : *gradient; }
  [[nodiscard]] bool is_idle() const {
    return model().size() == 0 || (segment != nullptr && segment->frozen);
  }
  /// The elements in a row.
  [[nodiscard]] std::int64_t width() const { return model().size() / model().shape()[0]; }
  /// The row of the gradient for the `k`-th of `rows`. Outside a set, the rows come packed.
  [[nodiscard]] std::int64_t gradient_row(std::size_t k) const {
    return segment != nullptr ? (*rows)[k] : static_cast<std::int64_t>(k);
  }
};

/// How messages call the item at `position`.
inline std::string label(const Item& item, std::size_t position) {
  return item.segment != nullptr ? "'" + item.segment->name + "'"
                                 : "array " + std::to_string(position);
}

}  // namespace nd::updaters
