#pragma once

#include <nd/nn/activations.h>
#include <nd/nn/conv.h>
#include <nd/nn/losses.h>
#include <nd/nn/pool.h>
#include <nd/nn/variable.h>

#include <optional>
#include <string_view>
#include <vector>

// Differentiable functions. Each computes and refuses what the array op of the same name does;
// the comments say only what that leaves open. An array passed for a Variable is a constant.

namespace nd::nn {

/// @name Element-wise
/// @{

/// The slope at 0 is 0.
[[nodiscard]] ND_API Variable abs(const Variable& x);
[[nodiscard]] ND_API Variable square(const Variable& x);
[[nodiscard]] ND_API Variable reciprocal(const Variable& x);
[[nodiscard]] ND_API Variable sqrt(const Variable& x);
[[nodiscard]] ND_API Variable rsqrt(const Variable& x);
[[nodiscard]] ND_API Variable cbrt(const Variable& x);
[[nodiscard]] ND_API Variable exp(const Variable& x);
[[nodiscard]] ND_API Variable exp2(const Variable& x);
[[nodiscard]] ND_API Variable expm1(const Variable& x);
[[nodiscard]] ND_API Variable log(const Variable& x);
[[nodiscard]] ND_API Variable log2(const Variable& x);
[[nodiscard]] ND_API Variable log10(const Variable& x);
[[nodiscard]] ND_API Variable log1p(const Variable& x);
[[nodiscard]] ND_API Variable sin(const Variable& x);
[[nodiscard]] ND_API Variable cos(const Variable& x);
[[nodiscard]] ND_API Variable tan(const Variable& x);
[[nodiscard]] ND_API Variable asin(const Variable& x);
[[nodiscard]] ND_API Variable acos(const Variable& x);
[[nodiscard]] ND_API Variable atan(const Variable& x);
[[nodiscard]] ND_API Variable sinh(const Variable& x);
[[nodiscard]] ND_API Variable cosh(const Variable& x);
[[nodiscard]] ND_API Variable tanh(const Variable& x);
[[nodiscard]] ND_API Variable asinh(const Variable& x);
[[nodiscard]] ND_API Variable acosh(const Variable& x);
[[nodiscard]] ND_API Variable atanh(const Variable& x);
[[nodiscard]] ND_API Variable erf(const Variable& x);
[[nodiscard]] ND_API Variable erfc(const Variable& x);
[[nodiscard]] ND_API Variable pow(Term base, Term exponent);
[[nodiscard]] ND_API Variable atan2(Term y, Term x);
/// The gradient at the origin is 0.
[[nodiscard]] ND_API Variable hypot(Term a, Term b);
/// In a tie, each side gets half of the gradient.
[[nodiscard]] ND_API Variable maximum(Term a, Term b);
[[nodiscard]] ND_API Variable minimum(Term a, Term b);
/// At a bound, the gradient goes to `x`.
[[nodiscard]] ND_API Variable clip(Term x, Term low, Term high);
/// The side that was not chosen gets a gradient of exactly 0.
[[nodiscard]] ND_API Variable where(const NDArray& condition, Term yes, Term no);

/// @}
/// @name Reductions
/// @{

[[nodiscard]] ND_API Variable sum(const Variable& x, const Axes& axes, ReduceOptions options);
[[nodiscard]] ND_API Variable mean(const Variable& x, const Axes& axes, ReduceOptions options);
[[nodiscard]] ND_API Variable prod(const Variable& x, const Axes& axes, ReduceOptions options);
/// Equal extremes share the gradient evenly.
[[nodiscard]] ND_API Variable max(const Variable& x, const Axes& axes, ReduceOptions options);
[[nodiscard]] ND_API Variable min(const Variable& x, const Axes& axes, ReduceOptions options);
[[nodiscard]] ND_API Variable norm1(const Variable& x, const Axes& axes, ReduceOptions options);
/// The gradient at the zero vector is 0.
[[nodiscard]] ND_API Variable norm2(const Variable& x, const Axes& axes, ReduceOptions options);
[[nodiscard]] ND_API Variable logsumexp(const Variable& x, const Axes& axes, ReduceOptions options);
[[nodiscard]] ND_API Variable var(const Variable& x, const Axes& axes, VarianceOptions options);
/// The gradient of a constant's deviation is 0.
[[nodiscard]] ND_API Variable stddev(const Variable& x, const Axes& axes, VarianceOptions options);
[[nodiscard]] ND_API Variable cumsum(const Variable& x, Int axis);

// Options without axes, then axes without options. g++ 12 can also read `{.keepdims = true}` as a
// list of axes; as templates, the second kind lose that tie.
// clang-format off
inline Variable sum(const Variable& x, ReduceOptions options = {}) { return sum(x, Axes(), options); }
inline Variable mean(const Variable& x, ReduceOptions options = {}) { return mean(x, Axes(), options); }
inline Variable prod(const Variable& x, ReduceOptions options = {}) { return prod(x, Axes(), options); }
inline Variable max(const Variable& x, ReduceOptions options = {}) { return max(x, Axes(), options); }
inline Variable min(const Variable& x, ReduceOptions options = {}) { return min(x, Axes(), options); }
inline Variable norm1(const Variable& x, ReduceOptions options = {}) { return norm1(x, Axes(), options); }
inline Variable norm2(const Variable& x, ReduceOptions options = {}) { return norm2(x, Axes(), options); }
inline Variable logsumexp(const Variable& x, ReduceOptions options = {}) { return logsumexp(x, Axes(), options); }
inline Variable var(const Variable& x, VarianceOptions options = {}) { return var(x, Axes(), options); }
inline Variable stddev(const Variable& x, VarianceOptions options = {}) { return stddev(x, Axes(), options); }
template <class = void> Variable sum(const Variable& x, const Axes& axes) { return sum(x, axes, {}); }
template <class = void> Variable mean(const Variable& x, const Axes& axes) { return mean(x, axes, {}); }
template <class = void> Variable prod(const Variable& x, const Axes& axes) { return prod(x, axes, {}); }
template <class = void> Variable max(const Variable& x, const Axes& axes) { return max(x, axes, {}); }
template <class = void> Variable min(const Variable& x, const Axes& axes) { return min(x, axes, {}); }
template <class = void> Variable norm1(const Variable& x, const Axes& axes) { return norm1(x, axes, {}); }
template <class = void> Variable norm2(const Variable& x, const Axes& axes) { return norm2(x, axes, {}); }
template <class = void> Variable logsumexp(const Variable& x, const Axes& axes) { return logsumexp(x, axes, {}); }
template <class = void> Variable var(const Variable& x, const Axes& axes) { return var(x, axes, {}); }
template <class = void> Variable stddev(const Variable& x, const Axes& axes) { return stddev(x, axes, {}); }
// clang-format on

/// @}
/// @name Joining and indexing
/// Where an index repeats, the gradients add up. Views are members of Variable.
/// @{

[[nodiscard]] ND_API Variable concat(const std::vector<Variable>& parts, Int axis = 0);
[[nodiscard]] ND_API Variable stack(const std::vector<Variable>& parts, Int axis = 0);
[[nodiscard]] ND_API Variable take(const Variable& x, const NDArray& indices, Int axis);
[[nodiscard]] ND_API Variable take(const Variable& x, const NDArray& indices);
[[nodiscard]] ND_API Variable take_along_axis(const Variable& x, const NDArray& indices, Int axis);
[[nodiscard]] ND_API Variable masked_select(const Variable& x, const NDArray& mask);
/// A copy of `x` with `values` added as by `scatter_add`.
[[nodiscard]] ND_API Variable index_add(const Variable& x, const NDArray& indices,
                                        const Variable& values, Int axis);

/// @}
/// @name Products
/// @{

[[nodiscard]] ND_API Variable matmul(const Variable& a, const Variable& b);
[[nodiscard]] ND_API Variable einsum(std::string_view subscripts,
                                     const std::vector<Variable>& operands);
template <class... Rest>
[[nodiscard]] Variable einsum(std::string_view subscripts, const Variable& first,
                              const Rest&... rest) {
  return einsum(subscripts, std::vector<Variable>{first, rest...});
}

/// `activation(matmul(x, weight.t()) + bias)` in one pass, for `x` [..., in], `weight` [out, in]
/// and `bias` [out] or `{}`. It computes in the dtype of `weight`, which is f32 or f64.
[[nodiscard]] ND_API Variable dense(const Variable& x, const Variable& weight,
                                    const Variable& bias = {}, const Activation& activation = {});

/// The rows of `table` [count, width] at `ids`, with a row-sparse gradient. The row `padding_id`
/// gets none. Throws DTypeError unless `ids` are integers, and IndexError outside [0, count).
[[nodiscard]] ND_API Variable embedding(const NDArray& ids, const Variable& table,
                                        std::optional<std::int64_t> padding_id = {});

/// @}
/// @name Activations and losses
/// @{

/// Any activation. A random one acts as at inference, unless it came from `for_training`.
[[nodiscard]] ND_API Variable activate(Variable z, const Activation& activation);
[[nodiscard]] ND_API Variable relu(Variable z);
[[nodiscard]] ND_API Variable sigmoid(Variable z);
[[nodiscard]] ND_API Variable gelu(Variable z);
[[nodiscard]] ND_API Variable softmax(Variable z, Int axis = -1);
[[nodiscard]] ND_API Variable log_softmax(Variable z, Int axis = -1);
[[nodiscard]] ND_API Variable masked_softmax(const Variable& z, const NDArray& mask, Int axis = -1);
/// Leaky ReLU with learned slopes, which broadcast to `z`.
[[nodiscard]] ND_API Variable prelu(const Variable& z, const Variable& alpha);

/// `loss.score(labels, z, activation, mask)` with rank 0. Its gradient comes from the same pass.
[[nodiscard]] ND_API Variable score(const Loss& loss, const NDArray& labels, const Variable& z,
                                    const Activation& activation = {}, const NDArray& mask = {});
/// `loss.score_array(labels, z, activation, mask)`.
[[nodiscard]] ND_API Variable score_array(const Loss& loss, const NDArray& labels,
                                          const Variable& z, const Activation& activation = {},
                                          const NDArray& mask = {});

/// @}
/// @name Convolution and pooling
/// @{

[[nodiscard]] ND_API Variable conv1d(const Variable& input, const Variable& weight,
                                     const Variable& bias = {}, const Conv1dOptions& options = {});
[[nodiscard]] ND_API Variable conv2d(const Variable& input, const Variable& weight,
                                     const Variable& bias = {}, const Conv2dOptions& options = {});
[[nodiscard]] ND_API Variable max_pool1d(const Variable& input, const Pool1dOptions& options = {});
[[nodiscard]] ND_API Variable max_pool2d(const Variable& input, const Pool2dOptions& options = {});
[[nodiscard]] ND_API Variable avg_pool1d(const Variable& input, const Pool1dOptions& options = {});
[[nodiscard]] ND_API Variable avg_pool2d(const Variable& input, const Pool2dOptions& options = {});
[[nodiscard]] ND_API Variable global_max_pool(const Variable& input);
[[nodiscard]] ND_API Variable global_avg_pool(const Variable& input);

/// @}
/// @name Normalisation and masks
/// @{

/// `x` brought to mean 0 and variance 1 along its last axis, times `weight`, plus `bias`. Those are
/// vectors as long as that axis, or `{}`.
[[nodiscard]] ND_API Variable layer_norm(const Variable& x, const Variable& weight = {},
                                         const Variable& bias = {}, double epsilon = 1e-5);

/// `x` with 0 wherever `mask` is 0, whatever it held there. `mask` has the shape of `x` without
/// `feature_axis`, or is `{}` for no change. Throws ShapeError otherwise.
[[nodiscard]] ND_API Variable zero_masked(const Variable& x, const NDArray& mask,
                                          Int feature_axis = -1);

/// @}

}  // namespace nd::nn
