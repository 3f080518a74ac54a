// The losses that have a term for each output. Each formula gives the term and its slope, from the
// label `y` and the prediction `a`.

#include <nd/kernel/dispatch.h>

#include "losses/labels.h"

#define HWY_TARGET_INCLUDE "losses/term_kernels.cpp"
#include <hwy/foreach_target.h>

#include <nd/kernel/rows-inl.h>

#include "allowed-inl.h"
#include "decay-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nd::HWY_NAMESPACE {
namespace {

using nn::detail::LossConstants;
using nn::detail::TermFormula;
using namespace nn::detail::loss_operand;

template <class V>
struct Term {
  V value;
  V slope;
};

/// `weight * log(x)` and its slope. A weight of 0 gives 0 even at `x` = 0.
template <class V>
HWY_INLINE Term<V> weighted_log(V weight, V x) {
  x = where((weight == 0) & !isnan(x), 1, x);
  return {weight * log(x), weight / x};
}

template <class V>
HWY_INLINE V smoothed(V y, const LossConstants& c) {
  return fma(y, c.label_keep, c.label_add);
}

template <TermFormula formula, class V>
HWY_INLINE Term<V> term(V y, V a, const LossConstants& c) {
  using enum TermFormula;
  const V error = a - y;
  if constexpr (formula == squared) {
    return {error * error, error + error};
  } else if constexpr (formula == absolute) {
    return {abs(error), sign(error)};
  } else if constexpr (formula == relative) {
    const V percent = 100 / at_least(abs(y), c.parameter);
    return {abs(error) * percent, sign(error) * percent};
  } else if constexpr (formula == squared_log) {
    const V distance = log1p(a) - log1p(y);
    return {distance * distance, 2 * distance / (1 + a)};
  } else if constexpr (formula == huber) {
    const V slope = clamp(error, -c.parameter, c.parameter);
    return {slope * fma(slope, -0.5, error), slope};
  } else if constexpr (formula == cross_entropy) {
    return weighted_log(-smoothed(y, c), a);
  } else if constexpr (formula == binary_entropy) {
    y = smoothed(y, c);
    // Each side is clipped on its own, since 1 - clip would round.
    const V clip = c.parameter;
    const Term<V> yes = weighted_log(-y, clamp(a, clip, 1 - clip));
    const Term<V> no = weighted_log(y - 1, clamp(1 - a, clip, 1 - clip));
    return {yes.value + no.value, where((a < clip) | (1 - a < clip), 0, yes.slope - no.slope)};
  } else if constexpr (formula == logit_entropy) {
    y = smoothed(y, c);
    const V e = decay(-abs(a));
    const V unlikely = e / (1 + e);  // the probability of the outcome that `a` speaks against
    const V wrong = where(a > 0, 1 - y, y);
    return {where(wrong == 0, 0, wrong * abs(a)) + log1p_of_decay(e),
            where(a > 0, wrong - unlikely, unlikely - wrong)};
  } else if constexpr (formula == divergence) {
    y = clamp(y, c.parameter, 1);
    const V held = clamp(a, c.parameter, 1);
    return {weighted_log(y, where(y == 0, held, y / held)).value,
            where((a < c.parameter) | (a > 1) | (y == 0), 0, -y / held)};
  } else if constexpr (formula == poisson) {
    const Term<V> likelihood = weighted_log(y, a);
    return {a - likelihood.value, 1 - likelihood.slope};
  } else if constexpr (formula == hinge) {
    const V shortfall = at_least(1 - y * a, 0);
    return {shortfall, where(shortfall > 0, -y, shortfall)};
  } else if constexpr (formula == squared_hinge) {
    const V shortfall = at_least(1 - y * a, 0);
    return {shortfall * shortfall, -2 * y * shortfall};
  } else if constexpr (formula == product) {
    return {y * a, y};
  } else {
    return {y, a};
  }
}

/// Applies the mask, the weights and the divisor to a formula's terms. An impossible label makes
/// the total NaN, which spares a pass to check them.
template <TermFormula formula>
struct Weighted {
  using Parameters = LossConstants;
  LossConstants constants;

  template <class At>
  auto operator()(At at) const {
    const auto label = at.load(labels);
    auto [value, slope] = term<formula>(label, at.load(predictions), constants);
    if constexpr (constexpr auto rule = nn::detail::label_rule(formula); rule.text != nullptr) {
      value = where(is_among(label, rule.allowed), value, decltype(label)::nan());
    }
    if (at.has(mask) || at.has(weights)) {
      auto weight = at.has(mask) ? at.load(mask) : 1;
      if (at.has(weights)) weight *= at.load(weights);
      value = where(weight == 0, 0, weight * value);
      slope = where(weight == 0, 0, weight * slope);
    }
    if (at.has(gradient)) at.store(gradient, slope * constants.scale);
    if (at.has(scores)) at.store(scores, value * constants.scale);
    return value;
  }
};

template <class T, std::size_t... formula>
kernel::TileFunction term_function(TermFormula wanted, std::index_sequence<formula...> /*all*/) {
  static constexpr kernel::TileFunction functions[] = {
      run_total<T, Weighted<static_cast<TermFormula>(formula)>>...};
  return functions[static_cast<std::size_t>(wanted)];
}

kernel::TileFunction term_kernel(TermFormula formula, DType dtype) {
  constexpr std::make_index_sequence<static_cast<std::size_t>(TermFormula::given) + 1> all;
  return dtype == f64 ? term_function<double>(formula, all) : term_function<float>(formula, all);
}

}  // namespace
}  // namespace nd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nd::nn::detail {

kernel::RunKernel kernel_of(TermFormula formula, DType dtype, const LossConstants& constants) {
  constexpr int cost = 4;
  return {ND_DISPATCH(term_kernel)(formula, dtype), &constants, cost};
}

}  // namespace nd::nn::detail
#endif
