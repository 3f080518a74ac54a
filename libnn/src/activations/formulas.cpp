// The element-wise activations. Each has `value(x)`, `backward(x, gradient)` and, where the output
// fixes the slope, `backward_from_output(y, gradient)`.

#include "activations/formulas.h"

#include <nd/kernel/dispatch.h>

#include <cstring>
#include <numbers>

#include "activations/pieces.h"

#define HWY_TARGET_INCLUDE "activations/formulas.cpp"
#include <hwy/foreach_target.h>

#include <nd/kernel/map-inl.h>

#include "activations/pieces-inl.h"
#include "decay-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nd::HWY_NAMESPACE {
namespace {

using nn::detail::Constants;
using nn::detail::Formula;
using nn::detail::FormulaKernels;

// Beyond this every gate is exactly open or shut. Stopping there avoids infinity times zero.
constexpr double saturation = 1e4;

/// The logistic function and its slope. exp(-|x|) cannot overflow, and neither form cancels.
template <class V>
struct Gate {
  V value;
  V slope;

  HWY_INLINE explicit Gate(V x) {
    const V e = decay(copysign(x, -1));
    const V larger = 1 / (1 + e);
    const V smaller = e * larger;
    value = where(x < 0, smaller, larger);
    slope = smaller * larger;
  }
};

/// `x` times a gate that is the logistic function of at least `x`, and so exactly 0 far below 0.
template <class T>
HWY_INLINE Vec<T> gated(Vec<T> x, Vec<T> argument) {
  return at_least(x, -math::Format<T>::underflow) * logistic(argument);
}

// clang-format off
template <class V> struct Identity {
  V value(V x) const { return x; }
  V backward(V /*x*/, V g) const { return g; }
  V backward_from_output(V /*y*/, V g) const { return g; }
};

template <class V> struct Cube {
  V value(V x) const { return x * x * x; }
  V backward(V x, V g) const { return 3 * x * x * g; }
};

template <class V> struct Tanh {
  V value(V x) const { return tanh(x); }
  V backward(V x, V g) const { return 4 * Gate<V>(x + x).slope * g; }
  V backward_from_output(V y, V g) const { return fma(-y, y, 1) * g; }
};

template <class V> struct Sigmoid {
  V value(V x) const { return logistic(x); }
  V backward(V x, V g) const { return Gate<V>(x).slope * g; }
  V backward_from_output(V y, V g) const { return y * (1 - y) * g; }
};

/// `gradient`, or NaN where `x` is. A piecewise slope would otherwise hide a NaN.
template <class V> HWY_INLINE V unless_nan(V x, V gradient) { return where(isnan(x), x, gradient); }

template <class V> struct Relu {
  V value(V x) const { return at_least(x, 0); }
  V backward(V x, V g) const { return where(x > 0, g, at_least(x, 0)); }
  V backward_from_output(V y, V g) const { return where(y > 0, g, y); }
};

template <class V> struct CappedRelu {
  double cap, threshold, slope;
  V value(V x) const { return where(x <= threshold, slope == 0 ? V(0) : slope * (x - threshold), at_most(x, cap)); }
  V backward(V x, V g) const { return unless_nan(x, where(x <= threshold, slope * g, where(x > cap, 0, g))); }
};

template <class V> struct LeakyRelu {
  double alpha;
  V value(V x) const { return where(x < 0, alpha * x, x); }
  V backward(V x, V g) const { return unless_nan(x, where(x < 0, alpha * g, g)); }
  V backward_from_output(V y, V g) const { return backward(y, g); }
};

template <class V> struct Prelu {
  V value(V x, V alpha) const { return where(x < 0, alpha * x, x); }
  V backward(V x, V g, V alpha) const { return unless_nan(x, where(x < 0, alpha * g, g)); }
};

template <class V> struct Dropout {
  double rate, scale, shift, dropped;
  V value(V x, V draw) const { return where(draw < rate, dropped, fma(x, scale, shift)); }
  V backward(V /*x*/, V g, V draw) const { return where(draw < rate, 0, scale * g); }
};

template <class V> struct ThresholdedRelu {
  double theta;
  V value(V x) const { return where(x <= theta, 0, x); }
  V backward(V x, V g) const { return unless_nan(x, where(x <= theta, 0, g)); }
};

template <class V> struct Elu {
  double below, above;  // the slopes on either side of 0
  V value(V x) const { return where(x < 0, below * moderate_expm1(clamp(x, -40, 0)), above * x); }
  V backward(V x, V g) const { return where(x >= 0, above, below * exp(at_most(x, 0))) * g; }
  V backward_from_output(V y, V g) const { return where(y >= 0, above, y + below) * g; }
};

template <class V> struct ClampedLine {
  double slope, offset, low, high;
  V value(V x) const { return clamp(fma(x, slope, offset), low, high); }
  V backward(V x, V g) const { return backward_from_output(fma(x, slope, offset), g); }
  V backward_from_output(V y, V g) const { return unless_nan(y, where((y > low) & (y < high), slope * g, 0)); }
};

template <class V> struct RectifiedTanh {
  V value(V x) const { return tanh(at_least(x, 0)); }
  V backward(V x, V g) const { return where(x <= 0, 0, Tanh<V>().backward(x, g)); }
  V backward_from_output(V y, V g) const { return where(y <= 0, 0, fma(-y, y, 1) * g); }
};

template <class V> struct Softplus {
  // log(1 + exp(x)) overflows float near x = 89; exp(-|x|) never exceeds 1.
  V value(V x) const { return at_least(x, 0) + log1p_of_decay(exp(-abs(x))); }
  V backward(V x, V g) const { return logistic(x) * g; }
};

template <class V> struct Softsign {
  V value(V x) const { return where(isinf(x), sign(x), x / (1 + abs(x))); }
  V backward(V x, V g) const { return g / ((1 + abs(x)) * (1 + abs(x))); }
};
// clang-format on

template <class V>
struct RationalTanh {
  static constexpr double height = 1.7159, quartic = 1.41645;

  static V argument(V x) { return at_most(abs(x), 1e8) * (2.0 / 3); }
  static V growth(V y) { return fma(fma(quartic * y, y, 1), y * y, y); }

  V value(V x) const {
    const V p = growth(argument(x));
    return copysign(height * p / (1 + p), x);
  }
  V backward(V x, V g) const {
    const V y = argument(x);
    const V r = 1 / (1 + growth(y));
    return (height * 2 / 3) * fma(fma(4 * quartic * y, y, 2), y, 1) * r * r * g;
  }
};

template <class V>
struct Swish {
  V value(V x) const { return gated(x, x); }
  V backward(V x, V g) const {
    const Odds odds(x);
    const V share = 1 / (odds.in_favour + odds.against);
    return fma(odds.held * odds.against, share, 1) * (odds.in_favour * share) * g;
  }
};

template <class V>
struct GeluSigmoid {
  static constexpr double steepness = 1.702;

  V value(V x) const { return gated(x, steepness * x); }
  V backward(V x, V g) const { return Swish<V>().backward(steepness * x, g); }
};

// (1 + tanh(u)) / 2 is the logistic function of 2u, which does not cancel below 0.
template <class V>
struct GeluTanh {
  static constexpr double linear = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  static constexpr double cubic = 0.044715 * linear;

  static V argument(V x) { return x * fma(x * x, cubic, linear); }

  V value(V x) const { return gated(x, argument(x)); }
  V backward(V x, V g) const {
    x = clamp(x, -saturation, saturation);
    const Gate<V> gate(argument(x));
    return fma(x * fma(x * x, 3 * cubic, linear), gate.slope, gate.value) * g;
  }
};

template <class V>
struct Gelu {
  static V normal_cdf(V x) { return 0.5 * erfc(x * (-1 / std::numbers::sqrt2)); }

  V value(V x) const { return at_least(x, -saturation) * normal_cdf(x); }
  V backward(V x, V g) const {
    constexpr double peak = std::numbers::inv_sqrtpi / std::numbers::sqrt2;
    x = clamp(x, -saturation, saturation);
    return fma(peak * x, exp(-0.5 * x * x), normal_cdf(x)) * g;
  }
};

// In f32, short polynomials are within rounding of erfc at the size of the result near 0, for a
// third of its instructions. GELU is max(x, 0) less a dip that is the same on both sides.
template <>
struct Gelu<Vec<float>> {
  using V = Vec<float>;
  using Pieces = nn::detail::Pieces<V::lanes == 16 ? 16 : 8>;
  const Pieces& tail = Pieces::normal_tail();
  const Pieces& slope_below = Pieces::gelu_slope_below_zero();

  static V size_of(V x) { return at_most(abs(x), Pieces::end); }

  V value(V x) const { return fma(-size_of(x), evaluate(tail, size_of(x)), at_least(x, 0)); }
  V backward(V x, V g) const {
    const V below = evaluate(slope_below, size_of(x));
    return where(x > 0, 1 - below, below) * g;
  }
};

// With e = exp(x) and n = e (e + 2), tanh(softplus(x)) is n / (n + 2), which is 1 from x = 21.
template <class V>
struct Mish {
  V value(V x) const {
    const V e = exp(at_most(x, 21));
    const V n = e * (e + 2);
    return at_least(x, -saturation) * (n / (n + 2));
  }
  V backward(V x, V g) const {
    x = clamp(x, -saturation, 21);
    const V e = exp(x);
    const V n = e * (e + 2);
    const V r = 1 / (n + 2);
    return fma(4 * x * e * (e + 1), r, n) * r * g;
  }
};

enum class Direction { forward, backward, from_output };

/// One direction of a formula, in the form that `function_kernel` takes.
template <class F, Direction direction>
struct Directed {
  using Parameters = Constants;
  F formula;

  explicit Directed(const Constants& constants) {
    if constexpr (std::is_trivially_default_constructible_v<F> && !std::is_empty_v<F>) {
      std::memcpy(&formula, constants.data(), sizeof formula);
    }
  }

  template <class... Values>
  auto operator()(Values... values) const {
    if constexpr (direction == Direction::forward) {
      return formula.value(values...);
    } else if constexpr (direction == Direction::backward) {
      return formula.backward(values...);
    } else {
      return formula.backward_from_output(values...);
    }
  }
};

template <class T, template <class> class Family, std::size_t arity = 1>
FormulaKernels compile(int cost) {
  using F = Family<Vec<T>>;
  FormulaKernels kernels{function_kernel<T, Directed<F, Direction::forward>, arity>,
                         function_kernel<T, Directed<F, Direction::backward>, arity + 1>, nullptr,
                         cost};
  if constexpr (requires { &F::backward_from_output; }) {
    kernels.backward_from_output = function_kernel<T, Directed<F, Direction::from_output>, 2>;
  }
  return kernels;
}

template <class T>
FormulaKernels kernels_for(Formula formula) {
  // clang-format off
  switch (formula) {
    case Formula::identity:         return compile<T, Identity>(1);
    case Formula::cube:             return compile<T, Cube>(1);
    case Formula::tanh:             return compile<T, Tanh>(4);
    case Formula::sigmoid:          return compile<T, Sigmoid>(4);
    case Formula::relu:             return compile<T, Relu>(1);
    case Formula::capped_relu:      return compile<T, CappedRelu>(1);
    case Formula::leaky_relu:       return compile<T, LeakyRelu>(1);
    case Formula::thresholded_relu: return compile<T, ThresholdedRelu>(1);
    case Formula::elu:              return compile<T, Elu>(4);
    case Formula::clamped_line:     return compile<T, ClampedLine>(1);
    case Formula::rational_tanh:    return compile<T, RationalTanh>(3);
    case Formula::rectified_tanh:   return compile<T, RectifiedTanh>(4);
    case Formula::softplus:         return compile<T, Softplus>(6);
    case Formula::softsign:         return compile<T, Softsign>(2);
    case Formula::swish:            return compile<T, Swish>(4);
    case Formula::mish:             return compile<T, Mish>(4);
    case Formula::gelu:             return compile<T, Gelu>(4);
    case Formula::gelu_tanh:        return compile<T, GeluTanh>(5);
    case Formula::gelu_sigmoid:     return compile<T, GeluSigmoid>(4);
    case Formula::prelu:            return compile<T, Prelu, 2>(1);
    case Formula::dropout:          break;
  }
  // clang-format on
  return compile<T, Dropout, 2>(1);
}

FormulaKernels activation_kernels(Formula formula, DType dtype) {
  return dtype == f64 ? kernels_for<double>(formula) : kernels_for<float>(formula);
}

}  // namespace
}  // namespace nd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nd::nn::detail {

FormulaKernels kernels_of(Formula formula, DType dtype) {
  return ND_DISPATCH(activation_kernels)(formula, dtype);
}

}  // namespace nd::nn::detail
#endif
