// exp and log1p as stable formulas use them, where they need no special cases and take about half
// the instructions. Compiled once per target.

#if defined(ND_NN_DECAY_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ND_NN_DECAY_INL_H
#undef ND_NN_DECAY_INL_H
#else
#define ND_NN_DECAY_INL_H
#endif

#include <nd/kernel/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace nd::HWY_NAMESPACE {

/// `exp(x)` for `x` <= 0 or NaN, within 2.5 ULP. It is exactly 1 at 0.
template <class T>
HWY_INLINE Vec<T> decay(Vec<T> x) {
  using F = math::Format<T>;
  if constexpr (F::is_f32) {
    const auto parts = math::reduce<F::headroom>(at_least(x, -F::underflow));
    // The polynomial of least relative error for e^r, where |r| <= ln(2) / 2, in units of `u`.
    constexpr double u = math::has_scaling ? 1 : F::two_to_minus_headroom;
    const Vec<T> near = polynomial(parts.rest, u, 0.999999706 * u, 0.499991477 * u, 0.166676383 * u,
                                   0.0418981843 * u, 8.29026973e-3 * u);
    return math::has_scaling ? math::scale(near, parts.exponent) : near * parts.power;
  } else {
    return exp(x);
  }
}

/// The odds against the logistic function, `exp(-x)` to 1. Both sides are scaled down, so that the
/// exponential does not overflow before the function underflows.
template <class T>
struct Odds {
  using F = math::Format<T>;
  static constexpr double in_favour = F::two_to_minus_headroom;

  Vec<T> held;  ///< `x`, or a bound past which the function and `x` times its slope are 0 or 1.
  Vec<T> against;

  HWY_INLINE explicit Odds(Vec<T> x) : held(clamp(x, -F::underflow, 48)) {
    const auto parts = math::reduce<-F::headroom>(-held);
    against = fma(parts.power, math::small_expm1(parts.rest), parts.power);
  }
};

/// `1 / (1 + exp(-x))`.
template <class T>
HWY_INLINE Vec<T> logistic(Vec<T> x) {
  const Odds odds(x);
  return odds.in_favour / (odds.in_favour + odds.against);
}

/// `log1p(e)` for `e` from 0 to 1, or NaN.
template <class T>
HWY_INLINE Vec<T> log1p_of_decay(Vec<T> e) {
  if constexpr (math::Format<T>::is_f32) {
    // The series of 2 atanh(t / 2), where t is at most 2/3.
    const Vec<T> t = e / fma(e, 0.5, 1);
    const Vec<T> z = t * t;
    return fma(t * z, polynomial(z, 1. / 12, 1. / 80, 1. / 448, 1. / 2304, 1. / 11264, 1. / 53248),
               t);
  } else {
    return log1p(e);
  }
}

}  // namespace nd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
