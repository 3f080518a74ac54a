#pragma once

#include <nd/core/ndarray.h>

#include <string>

namespace nd::products {

/// One character for each axis. Axes with the same label are the same index.
using Labels = std::string;

/// An array whose labels all differ.
struct Labelled {
  NDArray array;
  Labels labels;
};

/// The sum of `a * b` over the labels that `kept` lacks, each of which both have. Shared labels
/// have equal extents. The result is new; its axes are the kept shared ones, then the rest of
/// `a`'s, then the rest of `b`'s.
[[nodiscard]] Labelled contract(const Labelled& a, const Labelled& b, const Labels& kept);

}  // namespace nd::products
