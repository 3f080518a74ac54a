// The vector maths that formulas use: within 4 ULP over the whole range, with C's special values.
// Compiled once per target.

#if defined(ND_KERNEL_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ND_KERNEL_MATH_INL_H
#undef ND_KERNEL_MATH_INL_H
#else
#define ND_KERNEL_MATH_INL_H
#endif

#include <nd/kernel/sleef-inl.h>
#include <nd/kernel/vec-inl.h>

HWY_BEFORE_NAMESPACE();
namespace nd::HWY_NAMESPACE {

using sleef::cos;
using sleef::erf;
using sleef::erfc;
using sleef::exp;
using sleef::expm1;
using sleef::log;
using sleef::log1p;
using sleef::pow;
using sleef::sin;
using sleef::tanh;

}  // namespace nd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
