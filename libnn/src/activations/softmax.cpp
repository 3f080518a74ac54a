// Softmax, log-softmax and masked softmax, forward and backward.

#include <nd/kernel/dispatch.h>
#include <nd/kernel/rows.h>

#include "activations/rule.h"
#include "masks.h"
#include "names.h"
#include "precision.h"

#define HWY_TARGET_INCLUDE "activations/softmax.cpp"
#include <hwy/foreach_target.h>

#include <nd/kernel/rows-inl.h>

#include "decay-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nd::HWY_NAMESPACE {
namespace {

enum { input, result, gradient, mask };

/// `value` at the entries that count, else `absent`.
template <bool is_masked, class At, class V>
HWY_INLINE V if_present(At at, V value, std::type_identity_t<V> absent) {
  if constexpr (is_masked) return where(at.load(mask) == 0, absent, value);
  return value;
}

template <bool is_masked, class Row>
HWY_INLINE auto largest_input(const Row& row) {
  return row.max(
      [&](auto at) { return if_present<is_masked>(at, at.load(input), -Row::V::infinity()); });
}

/// Keeps `exp(input - top)` in the result for a later pass, and returns it.
template <bool is_masked, class At, class V>
HWY_INLINE V keep_exp(At at, V top) {
  const V e = if_present<is_masked>(at, decay(at.load(input) - top), 0);
  at.store(result, e);
  return e;
}

template <bool is_masked>
struct Softmax {
  template <class Row, class V = typename Row::V>
  void operator()(const Row& row) const {
    const V top = largest_input<is_masked>(row);
    const V scale = 1 / row.sum([&](auto at) { return keep_exp<is_masked>(at, top); });
    row.each(
        [&](auto at) { at.store(result, if_present<is_masked>(at, at.load(result) * scale, 0)); });
  }
};

template <bool is_masked>
struct SoftmaxBackward {
  template <class Row, class V = typename Row::V>
  void operator()(const Row& row) const {
    const V top = largest_input<is_masked>(row);
    const auto sums = row.sums([&](auto at) {
      const V e = keep_exp<is_masked>(at, top);
      return std::array<V, 2>{e, if_present<is_masked>(at, e * at.load(gradient), 0)};
    });
    const V scale = 1 / sums[0];
    const V mean = sums[1] * scale;
    row.each([&](auto at) {
      at.store(result,
               if_present<is_masked>(at, at.load(result) * scale * (at.load(gradient) - mean), 0));
    });
  }
};

struct SoftmaxFromOutput {
  template <class Row, class V = typename Row::V>
  void operator()(const Row& row) const {
    const V mean = row.sum([&](auto at) { return at.load(input) * at.load(gradient); });
    row.each([&](auto at) { at.store(result, at.load(input) * (at.load(gradient) - mean)); });
  }
};

struct LogSoftmax {
  template <class Row, class V = typename Row::V>
  void operator()(const Row& row) const {
    const V top = largest_input<false>(row);
    const V log_total = log(row.sum([&](auto at) { return decay(at.load(input) - top); }));
    // Adding `top` to the logarithm first would round it away in a row of large values.
    row.each([&](auto at) { at.store(result, at.load(input) - top - log_total); });
  }
};

// Log-softmax leaves its own output as it is, so this serves for the input and the output alike.
struct LogSoftmaxBackward {
  template <class Row, class V = typename Row::V>
  void operator()(const Row& row) const {
    const V top = largest_input<false>(row);
    const auto sums = row.sums([&](auto at) {
      return std::array<V, 2>{keep_exp<false>(at, top), at.load(gradient)};
    });
    const V share = -sums[1] / sums[0];
    row.each([&](auto at) { at.store(result, fma(at.load(result), share, at.load(gradient))); });
  }
};

template <class Formula>
kernel::RowKernel softmax_kernel(DType dtype) {
  return dtype == f64 ? row_kernel<double, Formula>() : row_kernel<float, Formula>();
}

constexpr auto softmax_forward = softmax_kernel<Softmax<false>>;
constexpr auto softmax_backward = softmax_kernel<SoftmaxBackward<false>>;
constexpr auto softmax_from_output = softmax_kernel<SoftmaxFromOutput>;
constexpr auto masked_forward = softmax_kernel<Softmax<true>>;
constexpr auto masked_backward = softmax_kernel<SoftmaxBackward<true>>;
constexpr auto log_forward = softmax_kernel<LogSoftmax>;
constexpr auto log_backward = softmax_kernel<LogSoftmaxBackward>;

}  // namespace
}  // namespace nd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nd::nn {
namespace detail {
namespace {

using Role = ActivationTraits::Role;

NDArray run(std::string_view op, kernel::RowKernel (*kernel_for)(DType), std::int64_t axis,
            const NDArray& input, NDArray result, const NDArray& gradient = {},
            const NDArray& mask = {}) {
  const DType dtype = working_dtype(input);
  const kernel::RowOperand operands[] = {kernel::row_input(input), kernel::row_output(result),
                                         kernel::row_input(gradient), kernel::row_input(mask)};
  const std::size_t count = kernel::is_given(mask) ? 4 : kernel::is_given(gradient) ? 3 : 2;
  kernel::rows(op, kernel_for(dtype), input.shape(), normalize_axis(op, axis, input.shape()), dtype,
               std::span(operands, count));
  return result;
}

class SoftmaxRule final : public ActivationRule {
 public:
  using ActivationRule::ActivationRule;

  void forward(const NDArray& z, const NDArray& result) const override {
    run(name, is_log() ? ND_DISPATCH(log_forward) : ND_DISPATCH(softmax_forward), traits.axis, z,
        result);
  }
  void backward(const NDArray& z, const NDArray& gradient, const NDArray& result) const override {
    run(name, is_log() ? ND_DISPATCH(log_backward) : ND_DISPATCH(softmax_backward), traits.axis, z,
        result, gradient);
  }
  void backward_from_output(const NDArray& output, const NDArray& gradient,
                            const NDArray& result) const override {
    run(name, is_log() ? ND_DISPATCH(log_backward) : ND_DISPATCH(softmax_from_output), traits.axis,
        output, result, gradient);
  }

 private:
  [[nodiscard]] bool is_log() const { return traits.role == Role::log_softmax; }
};

void check_softmax_mask(std::string_view op, const NDArray& z, const NDArray& mask) {
  static_cast<void>(kernel::broadcast_strides(op, mask, z.shape()));
  if (mask.dtype() != boolean) static_cast<void>(checked_total(op, "mask", mask, working_dtype(z)));
}

}  // namespace

std::shared_ptr<const ActivationRule> softmax_rule(std::string name, Settings settings, Role role) {
  const ActivationTraits traits{.role = role,
                                .has_backward_from_output = true,
                                .couples_outputs = true,
                                .axis = axis_setting(name, settings)};
  return std::make_shared<SoftmaxRule>(std::move(name), std::move(settings), traits);
}

}  // namespace detail

NDArray softmax(const NDArray& z, Int axis, Out out) {
  constexpr std::string_view op = "softmax";
  return detail::run(op, ND_DISPATCH(softmax_forward), axis, z, detail::result_like(op, z, out));
}

NDArray log_softmax(const NDArray& z, Int axis, Out out) {
  constexpr std::string_view op = "log_softmax";
  return detail::run(op, ND_DISPATCH(log_forward), axis, z, detail::result_like(op, z, out));
}

NDArray masked_softmax(const NDArray& z, const NDArray& mask, Int axis, Out out) {
  constexpr std::string_view op = "masked_softmax";
  if (!kernel::is_given(mask)) return softmax(z, axis, out);
  detail::check_softmax_mask(op, z, mask);
  return detail::run(op, ND_DISPATCH(masked_forward), axis, z, detail::result_like(op, z, out), {},
                     mask);
}

NDArray masked_softmax_backward(const NDArray& z, const NDArray& mask, const NDArray& gradient,
                                Int axis, Out out) {
  constexpr std::string_view op = "masked_softmax_backward";
  const bool is_masked = kernel::is_given(mask);
  if (is_masked) detail::check_softmax_mask(op, z, mask);
  detail::check_gradient_shape(op, z, gradient);
  return detail::run(op, is_masked ? ND_DISPATCH(masked_backward) : ND_DISPATCH(softmax_backward),
                     axis, z, detail::result_like(op, z, out), gradient, mask);
}

}  // namespace nd::nn
#endif
