#include "fuse/merged.h"

#include <nd/kernel/dispatch.h>

#define HWY_TARGET_INCLUDE "fuse/merged.cpp"
#include <hwy/foreach_target.h>

#include <nd/kernel/map-inl.h>

HWY_BEFORE_NAMESPACE();
namespace nd::HWY_NAMESPACE {
namespace {

template <bool subtracts, bool left_is_product>
struct Merged {
  template <class V>
  static V combine(V left, V right) {
    return subtracts ? left - right : left + right;
  }
  template <class V>
  V operator()(V a, V b, V c) const {
    return left_is_product ? combine(a * b, c) : combine(a, b * c);
  }
  template <class V>
  V operator()(V a, V b, V c, V d) const {
    return combine(a * b, c * d);
  }
};

template <class T, bool subtracts>
kernel::MapFunction merged_for(bool left, bool right) {
  if (left && right) return function_kernel<T, Merged<subtracts, true>, 4>;
  return left ? function_kernel<T, Merged<subtracts, true>, 3>
              : function_kernel<T, Merged<subtracts, false>, 3>;
}

kernel::MapFunction merged(DType dtype, bool subtracts, bool left, bool right) {
  if (dtype == f32)
    return subtracts ? merged_for<float, true>(left, right) : merged_for<float, false>(left, right);
  return subtracts ? merged_for<double, true>(left, right) : merged_for<double, false>(left, right);
}

}  // namespace
}  // namespace nd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
nd::kernel::MapFunction nd::kernel::merged_kernel(DType dtype, bool subtracts, bool left_is_product,
                                                  bool right_is_product) {
  return ND_DISPATCH(merged)(dtype, subtracts, left_is_product, right_is_product);
}
#endif
