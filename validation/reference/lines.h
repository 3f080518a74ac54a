#pragma once

#include "validation/tensor.h"

namespace nd::validation {

/// The row-major offsets of the elements of one line along an axis.
using Line = std::vector<std::int64_t>;

/// Every line of `shape` along `axis`, in row-major order of the other axes.
inline std::vector<Line> lines_along(const Shape& shape, int axis) {
  std::int64_t before = 1;
  std::int64_t after = 1;
  for (int i = 0; i < axis; ++i) before *= shape[i];
  for (int i = axis + 1; i < shape.rank(); ++i) after *= shape[i];
  std::vector<Line> lines(before * after, Line(shape[axis]));
  for (std::int64_t n = 0; n < before * after; ++n) {
    for (std::int64_t k = 0; k < shape[axis]; ++k) {
      lines[n][k] = (n / after * shape[axis] + k) * after + n % after;
    }
  }
  return lines;
}

}  // namespace nd::validation
