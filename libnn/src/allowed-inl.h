// The test of a value against `Allowed`. Compiled once per target.

#if defined(ND_NN_ALLOWED_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ND_NN_ALLOWED_INL_H
#undef ND_NN_ALLOWED_INL_H
#else
#define ND_NN_ALLOWED_INL_H
#endif

#include <nd/kernel/vec-inl.h>

#include "masks.h"

HWY_BEFORE_NAMESPACE();
namespace nd::HWY_NAMESPACE {

template <class T>
HWY_INLINE Mask<T> is_among(Vec<T> x, const nn::detail::Allowed& allowed) {
  Mask<T> holds = (x >= allowed.low) & (x <= allowed.high);
  if (allowed.only_whole) holds = holds & (floor(x) == x);
  if (allowed.but_zero) holds = holds & (x != 0);
  return holds;
}

}  // namespace nd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
