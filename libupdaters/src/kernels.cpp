#include "kernels.h"

#include <nd/kernel/dispatch.h>

#include <cmath>
#include <utility>

#define HWY_TARGET_INCLUDE "kernels.cpp"
#include <hwy/foreach_target.h>

#include "formulas-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nd::HWY_NAMESPACE {
namespace {

using updaters::After;
using updaters::Before;
using updaters::Coefficients;
using updaters::Formula;
using updaters::Runs;

// Squares below this are flushed to 0, so a smaller epsilon would let a formula divide by nothing.
template <class T>
constexpr double least_epsilon = std::is_same_v<T, float> ? 0x1p-63 : 0x1p-511;

// The stages are branches that go the same way for a whole run. They cost next to nothing, and
// each formula is compiled once whatever surrounds it.
template <class T, auto formula, std::size_t... block>
struct FormulaLoop {
  using V = Vec<T>;

  Terms<V> terms;
  V scale, clip, l1, l2, decay, low, high;
  bool is_shaped, is_penalised, decays, subtracts, is_bounded;
  T* output;
  const T* parameters;
  const T* gradient;
  std::array<T*, sizeof...(block)> state;

  // `tail` is empty for a whole vector, so the last elements go through the very same code.
  template <class... Count>
  HWY_INLINE void step(std::int64_t at, Count... tail) const {
    const V w = V::load(parameters + at, tail...);
    V g = V::load(gradient + at, tail...);
    [[maybe_unused]] std::array<V, sizeof...(block)> moments{load(state[block] + at, tail...)...};
    if (is_shaped) {
      g = clamp(g * scale, -clip, clip);
      if (is_penalised) g = fma(l1, sign(w), fma(l2, w, g));
    }
    V result = formula(terms, g, moments[block]...);
    if (decays) result = fma(decay, w, result);
    if (subtracts) result = w - result;
    if (is_bounded) result = clamp(result, low, high);
    (moments[block].store(state[block] + at, tail...), ...);
    result.store(output + at, tail...);
  }

  template <class... Count>
  static HWY_INLINE V load(const T* source, Count... tail) {
    return V::load(source, tail...);
  }

  static HWY_FLATTEN HWY_NOINLINE void run(const Runs& runs, const Before& before,
                                           const Coefficients& c, const After& after) {
    const double epsilon = c.epsilon > least_epsilon<T> ? c.epsilon : least_epsilon<T>;
    const FormulaLoop loop{.terms = {c.rate, c.gradient_rate, c.keep1, c.take1, c.keep2, c.take2,
                                     c.root_scale, epsilon},
                           .scale = before.scale,
                           .clip = before.clip,
                           .l1 = before.l1,
                           .l2 = before.l2,
                           .decay = after.decay,
                           .low = after.low,
                           .high = after.high,
                           .is_shaped = before.is_active,
                           .is_penalised = before.l1 != 0 || before.l2 != 0,
                           .decays = after.decay != 0,
                           .subtracts = after.subtracts,
                           .is_bounded = after.is_bounded,
                           .output = static_cast<T*>(runs.output),
                           .parameters = static_cast<const T*>(runs.parameters),
                           .gradient = static_cast<const T*>(runs.gradient),
                           .state = {static_cast<T*>(runs.state[block])...}};
    const std::int64_t count = runs.count;
    std::int64_t at = 0;
    for (; at + V::lanes <= count; at += V::lanes) loop.step(at);
    if (at < count) loop.step(at, count - at);
  }
};

using Kernel = void (*)(const Runs&, const Before&, const Coefficients&, const After&);

template <class T, class V = Vec<T>>
Kernel kernel_of(Formula formula) {
  // clang-format off
  switch (formula) {
    case Formula::identity:    return FormulaLoop<T, identity<V>>::run;
    case Formula::descent:     return FormulaLoop<T, descent<V>>::run;
    case Formula::momentum:    return FormulaLoop<T, momentum<V>, 0>::run;
    case Formula::nesterov:    return FormulaLoop<T, nesterov<V>, 0>::run;
    case Formula::root_scaled: return FormulaLoop<T, root_scaled<V>, 0>::run;
    case Formula::adadelta:    return FormulaLoop<T, adadelta<V>, 0, 1>::run;
    case Formula::adam:        return FormulaLoop<T, adam<V>, 0, 1>::run;
    case Formula::undivided_adam:
                               return FormulaLoop<T, undivided_adam<V>, 0, 1>::run;
    case Formula::amsgrad:     return FormulaLoop<T, amsgrad<V>, 0, 1, 2>::run;
    case Formula::adamax:      return FormulaLoop<T, adamax<V>, 0, 1>::run;
    case Formula::nadam:       return FormulaLoop<T, nadam<V>, 0, 1>::run;
    case Formula::adabelief:   return FormulaLoop<T, adabelief<V>, 0, 1>::run;
    case Formula::lion:        break;
  }
  // clang-format on
  return FormulaLoop<T, lion<V>, 0>::run;
}

Kernel find_kernel(DType dtype, Formula formula) {
  return dtype == f64 ? kernel_of<double>(formula) : kernel_of<float>(formula);
}

// A master rounds to its parameter if it is within half of the parameter's last place.
void refresh_masters(float* masters, const float* parameters, float relative, float least,
                     std::int64_t count) {
  constexpr std::uint32_t exponent_bits = 0x7f800000;
#pragma omp simd
  for (std::int64_t i = 0; i < count; ++i) {
    const float w = parameters[i];
    const float power = std::bit_cast<float>(std::bit_cast<std::uint32_t>(w) & exponent_bits);
    const float slack = power * relative > least ? power * relative : least;
    masters[i] = std::fabs(masters[i] - w) - slack <= 0 ? masters[i] : w;
  }
}

template <class T>
double scaled_squares(const T* values, std::int64_t count, double scale) {
  // Separate sums, in a fixed order: the same bits on any alignment, and no wait between additions.
  constexpr std::int64_t width = 32;
  double sums[width] = {};
  std::int64_t at = 0;
  for (; at + width <= count; at += width) {
    for (std::int64_t lane = 0; lane < width; ++lane) {
      const double x = std::is_same_v<T, float> ? values[at + lane] : values[at + lane] * scale;
      sums[lane] += x * x;
    }
  }
  for (; at < count; ++at) sums[at % width] += (values[at] * scale) * (values[at] * scale);
  for (std::int64_t half = width / 2; half > 0; half /= 2) {
    for (std::int64_t lane = 0; lane < half; ++lane) sums[lane] += sums[lane + half];
  }
  return sums[0];
}

}  // namespace
}  // namespace nd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nd::updaters {

void run_formula(DType dtype, const Runs& runs, const Before& before,
                 const Coefficients& coefficients, const After& after) {
  ND_DISPATCH(find_kernel)(dtype, coefficients.formula)(runs, before, coefficients, after);
}

void refresh_masters(float* masters, const float* parameters, DType half, std::int64_t count) {
  const float relative = half == f16 ? 0x1p-11F : 0x1p-8F;
  const float least = half == f16 ? 0x1p-25F : 0;
  ND_DISPATCH(refresh_masters)(masters, parameters, relative, least, count);
}

long double sum_of_squares(DType dtype, const void* values, std::int64_t count) {
  if (dtype == f32) {
    return ND_DISPATCH(scaled_squares<float>)(static_cast<const float*>(values), count, 1);
  }
  const auto squares = [&](double scale) {
    return ND_DISPATCH(scaled_squares<double>)(static_cast<const double*>(values), count, scale);
  };
  const double sum = squares(1);
  if (!std::isinf(sum)) return sum;
  constexpr double shrink = 0x1p-600;
  return static_cast<long double>(squares(shrink)) / shrink / shrink;
}

}  // namespace nd::updaters
#endif
