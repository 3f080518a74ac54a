// Every built-in formula, once: gradient and state in, update out. Compiled once per target.

#if defined(ND_UPDATERS_FORMULAS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ND_UPDATERS_FORMULAS_INL_H
#undef ND_UPDATERS_FORMULAS_INL_H
#else
#define ND_UPDATERS_FORMULAS_INL_H
#endif

#include <nd/kernel/vec-inl.h>

#include "kernels.h"

HWY_BEFORE_NAMESPACE();
namespace nd::HWY_NAMESPACE {

/// `updaters::Coefficients` in the type that formulas compute in, and the terms that they share.
template <class V>
struct Terms {
  V rate, gradient_rate, keep1, take1, keep2, take2, root_scale, epsilon;

  V first_moment(V m, V g) const { return fma(keep1, m, take1 * g); }
  V second_moment(V v, V g) const { return fma(take2 * g, g, keep2 * v); }
  V root(V v) const { return fma(sqrt(v), root_scale, epsilon); }
};

template <class V>
V identity(const Terms<V>& /*terms*/, V g) {
  return g;
}

template <class V>
V descent(const Terms<V>& t, V g) {
  return t.rate * g;
}

template <class V>
V momentum(const Terms<V>& t, V g, V& m) {
  m = t.first_moment(m, g);
  return t.rate * m;
}

template <class V>
V nesterov(const Terms<V>& t, V g, V& m) {
  m = t.first_moment(m, g);
  return fma(t.rate, m, t.gradient_rate * g);
}

template <class V>
V root_scaled(const Terms<V>& t, V g, V& v) {
  v = t.second_moment(v, g);
  return t.rate * g / t.root(v);
}

template <class V>
V adadelta(const Terms<V>& t, V g, V& v, V& x) {
  v = t.second_moment(v, g);
  const V change = g * sqrt((x + t.epsilon) / (v + t.epsilon));
  x = t.second_moment(x, change);
  return t.rate * change;
}

template <class V>
V adam(const Terms<V>& t, V g, V& m, V& v) {
  m = t.first_moment(m, g);
  v = t.second_moment(v, g);
  return t.rate * m / t.root(v);
}

template <class V>
V undivided_adam(const Terms<V>& t, V g, V& m, V& v) {
  v = t.second_moment(v, g);
  return momentum(t, g, m);
}

template <class V>
V amsgrad(const Terms<V>& t, V g, V& m, V& v, V& largest) {
  m = t.first_moment(m, g);
  v = t.second_moment(v, g);
  largest = at_least(v, largest);
  return t.rate * m / t.root(largest);
}

template <class V>
V adamax(const Terms<V>& t, V g, V& m, V& largest) {
  m = t.first_moment(m, g);
  largest = at_least(abs(g) + t.epsilon, t.keep2 * largest);
  return t.rate * m / largest;
}

template <class V>
V nadam(const Terms<V>& t, V g, V& m, V& v) {
  v = t.second_moment(v, g);
  return nesterov(t, g, m) / t.root(v);
}

template <class V>
V adabelief(const Terms<V>& t, V g, V& m, V& s) {
  m = t.first_moment(m, g);
  s = t.second_moment(s, g - m) + t.epsilon;
  return t.rate * m / t.root(s);
}

template <class V>
V lion(const Terms<V>& t, V g, V& m) {
  const V direction = sign(t.first_moment(m, g));
  m = fma(t.keep2, m, t.take2 * g);
  return t.rate * direction;
}

}  // namespace nd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
