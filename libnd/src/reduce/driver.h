#pragma once

#include <nd/core/function_ref.h>
#include <nd/core/ndarray.h>

#include <string_view>

#include "reduce/block.h"

// The reduction driver: it takes arrays of any layout and dtype, and hands an op blocks of outputs.

namespace nd::reduce {

/// A call of a reduction, as its user made it.
struct Call {
  std::string_view op;
  const NDArray& a;
  const Axes& axes;
  bool keepdims = false;
  Out out = {};
  const NDArray* b = nullptr;   ///< A second input, of the shape of `a`.
  bool as_truth = false;        ///< Read the elements as bool.
  bool needs_elements = false;  ///< Refuse to reduce an empty axis.
};

/// One number for each output of a block.
struct Results {
  const void* data;
  DType dtype;
};

/// Runs `recipe` on every block of outputs, and stores what it returns as `dtype`. `kernel` is the
/// one that the recipe spends most time in.
NDArray run(const Call& call, DType dtype, const Kernel& kernel,
            FunctionRef<Results(const Block&)> recipe);

/// `run` for one pass of `kernel`.
NDArray run(const Call& call, DType dtype, const Kernel& kernel);

/// The scales that bring any sum of f64 squares into range, and the least root that needs neither.
inline constexpr double shrinking_scale = 0x1p-600;
inline constexpr double growing_scale = 0x1p600;
inline constexpr double least_safe_root = 0x1p-450;

/// A pass of a kernel with f64 states. It is repeated on scaled inputs for the outputs that
/// overflowed, or whose squares underflowed.
Results run_in_range(const Block& block, const Kernel& kernel, const Parameters& parameters,
                     Block::Slot slot = Block::result);

/// `run` for one call of `run_in_range`.
NDArray run_in_range(const Call& call, DType dtype, const Kernel& kernel,
                     const Parameters& parameters);

}  // namespace nd::reduce
