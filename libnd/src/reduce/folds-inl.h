// The bases of the reductions' formulas. Compiled once per target.
//
// A formula derives from a Fold, which says how states start and merge. It adds the `Input` type
// and `step(state, sample)`, and may add `finish(state, length, center)`.

#if defined(ND_REDUCE_FOLDS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ND_REDUCE_FOLDS_INL_H
#undef ND_REDUCE_FOLDS_INL_H
#else
#define ND_REDUCE_FOLDS_INL_H
#endif

#include <nd/kernel/vec-inl.h>

#include "reduce/kernel.h"

HWY_BEFORE_NAMESPACE();
namespace nd::HWY_NAMESPACE::reduction {

using reduce::Parameters;

/// What every formula has, and the defaults that it may override.
template <class T, int count>
struct Fold {
  using Lane = T;
  using V = Vec<T>;
  using Index = Vec<hwy::MakeSigned<T>>;
  struct State {
    V field[count];
  };
  struct Sample {
    V x;
    V y;
    V center;
    Index position;
  };

  static constexpr int fields = count;
  static constexpr int cost = 1;
  static constexpr bool is_binary = false;
  static constexpr bool is_centered = false;
  static constexpr bool is_indexed = false;
  /// If so, it has `step_bundle(low, high, x, stride)`, which takes four whole vectors of inputs.
  static constexpr bool takes_bundles = false;
  static constexpr bool is_total = false;  ///< If so, `finish` only averages, roots and unscales.
  static constexpr bool rounds = true;     ///< If so, chains of steps are kept short.

  Parameters parameters;
};

/// States whose fields add up.
template <class T, int count = 1>
struct Adding : Fold<T, count> {
  using Merger = Adding;
  using State = typename Fold<T, count>::State;

  static HWY_INLINE State identity() {
    State state;
#pragma GCC unroll 4
    for (int k = 0; k < count; ++k) state.field[k] = 0;
    return state;
  }
  static HWY_INLINE State merge(State a, const State& b) {
#pragma GCC unroll 4
    for (int k = 0; k < count; ++k) a.field[k] += b.field[k];
    return a;
  }
};

/// The base of formulas that add up terms of degree `degree` in f64 lanes. There f32 inputs neither
/// overflow nor lose digits, so only f64 inputs are ever scaled.
template <class T, int degree, int count = 1>
struct RealTotal : Adding<double, count> {
  using Input = T;
  using V = Vec<double>;
  using Fold<double, count>::parameters;
  static constexpr bool is_total = count == 1;

  [[nodiscard]] HWY_INLINE V scaled(V x, int input = 0) const {
    if constexpr (std::is_same_v<T, double>) return x * parameters.scales[input];
    return x;
  }

  /// `x - y`, scaled. Shrinking first keeps the difference finite; growing last keeps its terms so.
  [[nodiscard]] HWY_INLINE V scaled_difference(V x, V y) const {
    if constexpr (std::is_same_v<T, double>) {
      const double shrink = HWY_MIN(parameters.scales[0], 1.0);
      return (x * shrink - y * shrink) * HWY_MAX(parameters.scales[0], 1.0);
    }
    return x - y;
  }

  /// `total / parts`. Division is slow, and squares of f32 values can spare the bit that this
  /// saves.
  static HWY_INLINE V share_of(V total, V parts) {
    return degree == 2 && std::is_same_v<T, float> ? total * (1 / parts) : total / parts;
  }

  /// The result, given the total of `length` terms.
  [[nodiscard]] HWY_INLINE V result(V total, V length) const {
    if (parameters.average) {
      const V divisor = length - parameters.ddof;
      total = where(divisor > 0, share_of(total, divisor), V::nan());
    }
    if (parameters.root) total = sqrt(total);
    const double unscale = 1 / parameters.scales[0];
    return degree == 2 && !parameters.root ? total * unscale * unscale : total * unscale;
  }

  [[nodiscard]] HWY_INLINE V finish(const typename Fold<double, count>::State& state, V length,
                                    V /*center*/) const {
    return result(state.field[0], length);
  }
};

/// States that keep the least or the greatest value. NaN beats every number.
template <class T, bool greatest>
struct Extreme : Fold<T, 1> {
  using Merger = Extreme;
  using State = typename Fold<T, 1>::State;
  using Limits = std::numeric_limits<T>;

  static constexpr bool rounds = false;
  static constexpr T worst = Limits::has_infinity
                                 ? (greatest ? -Limits::infinity() : Limits::infinity())
                                 : (greatest ? Limits::lowest() : Limits::max());

  static HWY_INLINE State identity() { return {{worst}}; }
  static HWY_INLINE State merge(const State& a, const State& b) {
    return {{greatest ? max(a.field[0], b.field[0]) : min(a.field[0], b.field[0])}};
  }
};

}  // namespace nd::HWY_NAMESPACE::reduction
HWY_AFTER_NAMESPACE();

#endif
