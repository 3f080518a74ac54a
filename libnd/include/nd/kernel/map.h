#pragma once

#include <nd/core/ndarray.h>
#include <nd/kernel/loop.h>

#include <initializer_list>
#include <span>
#include <string_view>

// The map driver: one pass of a kernel over operands of any layout and dtype.

namespace nd::kernel {

/// A kernel. It gets one dense run of `count` elements for each operand. An output run may be the
/// very same memory as an input run; otherwise outputs overlap nothing.
using MapFunction = void (*)(void* const* runs, std::int64_t count, const void* parameters);

/// Layers of rows of an output and two inputs, where they lie. Axis 0 runs along a row. There the
/// output's stride is 1, and so is each input's, except that one of them may be 0.
struct Slab {
  static constexpr int rank = 3;      ///< Elements, rows and layers.
  static constexpr int operands = 3;  ///< The output comes first.

  void* data[operands];
  std::int64_t extents[rank];
  std::int64_t strides[operands][rank];
};

/// A kernel that walks a Slab itself. It pays for formulas that are cheaper than staging.
using SlabFunction = void (*)(const Slab& slab);

/// A kernel with what it needs beside its operands.
struct MapKernel {
  MapFunction function;
  const void* parameters = nullptr;
  int cost = 1;  ///< Time per element, in additions. It decides when threads pay.
  SlabFunction on_slabs = nullptr;  ///< The same formula. It is optional.
};

/// What a kernel does with an operand.
enum class Access : std::uint8_t { read, write, update };

/// An operand of `map`, and the dtype in which the kernel sees it.
struct MapOperand {
  Operand value = false;
  DType dtype = f32;
  Access access = Access::read;
};

/// An array or a number that the kernel reads as `dtype`.
inline MapOperand reads(Operand value, DType dtype) { return {value, dtype, Access::read}; }
/// An array that the kernel fills with values of `dtype`.
inline MapOperand writes(const NDArray& array, DType dtype) {
  return {array, dtype, Access::write};
}
/// An array that the kernel reads and writes as `dtype`.
inline MapOperand updates(const NDArray& array, DType dtype) {
  return {array, dtype, Access::update};
}

/// Runs `kernel` over `operands`, in no set order and perhaps on several threads.
///
/// At least one operand is written, and all such have one shape, to which the rest broadcast. An
/// input that overlaps an output is read as it was before the call. Bad shapes, and outputs that
/// are not writable or that overlap each other, are refused before anything is written.
ND_API void map(std::string_view op, const MapKernel& kernel, std::span<const MapOperand> operands);

inline void map(std::string_view op, const MapKernel& kernel,
                std::initializer_list<MapOperand> operands) {
  map(op, kernel, std::span(operands.begin(), operands.size()));
}

/// The shape to which all of `inputs` broadcast.
[[nodiscard]] ND_API Shape common_shape(std::string_view op, std::span<const Operand> inputs);

/// The dtype in which `inputs` meet. A number counts only if its kind is above the arrays'.
[[nodiscard]] ND_API DType common_dtype(std::span<const Operand> inputs);

/// The array that an element-wise op of `inputs` writes its `dtype` result to: `out` if given,
/// once checked; else a temporary input that nothing else refers to; else a new array in the axis
/// order of the first full-size input.
[[nodiscard]] ND_API NDArray result_for(std::string_view op, std::span<const Operand> inputs,
                                        DType dtype, Out out = {});

}  // namespace nd::kernel
