#pragma once

#include <nd/nn/conv.h>

#include "conv/geometry.h"

// The three passes of a convolution, as each back end offers them. The arrays have been checked:
// they have rank 4 and one dtype, and none is empty.

namespace nd::nn::conv {

/// A checked convolution.
struct Problem {
  Geometry geometry;
  std::int64_t groups;
  ConvAlgorithm algorithm;  ///< Never `automatic`.
};

/// A back end. Each pass fills its last argument, which may have any layout.
struct Passes {
  /// `bias` is dense, or not defined.
  void (*forward)(const Problem&, const NDArray& x, const NDArray& weight, const NDArray& bias,
                  const NDArray& y);
  void (*input_gradient)(const Problem&, const NDArray& dy, const NDArray& weight,
                         const NDArray& dx);
  void (*weight_gradient)(const Problem&, const NDArray& x, const NDArray& dy,
                          const NDArray& d_weight);
};

/// The library's own back end, for every algorithm but oneDNN.
const Passes& tiled_passes();

/// oneDNN, or null if the library was built without it.
const Passes* onednn_passes();

}  // namespace nd::nn::conv
