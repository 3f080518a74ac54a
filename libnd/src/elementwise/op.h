#pragma once

#include <nd/core/function_ref.h>
#include <nd/kernel/map.h>

#include <array>

namespace nd::kernel {

/// How an op departs from the usual: inputs promoted to one dtype, which is also the result's.
enum class Typing : std::uint8_t {
  usual,
  clipping,    ///< The inputs after the first are bounds, which may lie beyond the dtype's range.
  no_bool,     ///< Bool inputs are refused.
  comparison,  ///< The result is bool.
  logical,     ///< Inputs are read as bool.
  selection,   ///< The first input is a condition, read as bool.
};

/// An element-wise op: its kernel for each dtype that has one. The output is operand 0. Other
/// dtypes are staged through the next wider kernel; integers, if they have none, through f64's.
struct ElementwiseOp {
  std::string_view name;
  int cost = 1;
  Typing typing = Typing::usual;
  std::array<MapFunction, all_dtypes.size()> kernels{};
  /// A comparison's kernels for i64 beside u64, and for u64 beside i64.
  std::array<MapFunction, 2> across_signs{};
  /// The f32 and f64 kernels for slabs, if the op has them.
  std::array<SlabFunction, 2> on_slabs{};

  [[nodiscard]] constexpr MapFunction kernel(DType dtype) const {
    return kernels[static_cast<std::size_t>(dtype)];
  }
};

/// The most inputs that an op has.
inline constexpr std::size_t max_arity = 3;

/// The dtypes of one use of an op.
struct Signature {
  DType common;                          ///< What the inputs promote to.
  DType result;                          ///< What the op gives.
  DType computed;                        ///< Whose kernel runs.
  DType written;                         ///< What that kernel writes.
  std::array<DType, max_arity> read_as;  ///< What it reads for each input.
  MapFunction kernel;
};

/// Applies the promotion rules. Throws if the op does not take these dtypes.
[[nodiscard]] Signature resolve(const ElementwiseOp& op, std::span<const Operand> inputs);

/// Input `index`, a number, as the kernel of `signature` must see it. Throws if it does not fit.
[[nodiscard]] Scalar rounded_number(const ElementwiseOp& op, const Signature& signature,
                                    Scalar number, std::size_t index);

/// Runs `op`, into `out` or a new array.
NDArray apply(const ElementwiseOp& op, Operand x, Out out);
NDArray apply(const ElementwiseOp& op, Operand a, Operand b, Out out);
NDArray apply(const ElementwiseOp& op, Operand a, Operand b, Operand c, Out out);

/// Runs `op` into `out`, and returns that without the cost of another handle.
NDArray& update(NDArray& out, const ElementwiseOp& op, Operand x);
NDArray& update(NDArray& out, const ElementwiseOp& op, Operand a, Operand b);

/// The op that `call`, a call of a public element-wise function on numbers, would run.
[[nodiscard]] const ElementwiseOp& op_behind(FunctionRef<void()> call);

}  // namespace nd::kernel
