#include "masks.h"

#include <nd/kernel/dispatch.h>
#include <nd/kernel/fail.h>
#include <nd/kernel/rows.h>
#include <nd/ops/arithmetic.h>
#include <nd/ops/compare.h>
#include <nd/ops/index.h>

#include <cmath>

#define HWY_TARGET_INCLUDE "masks.cpp"
#include <hwy/foreach_target.h>

#include <nd/kernel/rows-inl.h>

HWY_BEFORE_NAMESPACE();
namespace nd::HWY_NAMESPACE {
namespace {

/// Adds up weights. One that is not allowed makes the total NaN.
struct CheckedWeight {
  template <class At>
  auto operator()(At at) const {
    using V = decltype(at.load(0));
    const V weight = at.load(0);
    return where((weight >= 0) & (weight < V::infinity()), weight, V::nan());
  }
};

/// Counts the unmasked labels that name no class.
struct BadLabel {
  using Parameters = double;
  enum { labels, mask };
  double classes;

  template <class At>
  auto operator()(At at) const {
    const auto label = at.load(labels);
    const auto bad = where((label >= 0) & (label < classes) & (floor(label) == label), 0, 1);
    return at.has(mask) ? where(at.load(mask) == 0, 0, bad) : bad;
  }
};

struct ZeroMasked {
  template <class V>
  void operator()(V& value, V mask) const {
    value = where(mask == 0, 0, value);
  }
};

template <class Formula>
kernel::TileFunction total_function(DType dtype) {
  return dtype == f64 ? run_total<double, Formula> : run_total<float, Formula>;
}

constexpr auto checked_weights = total_function<CheckedWeight>;
constexpr auto bad_labels = total_function<BadLabel>;

kernel::MapFunction zero_masked(DType dtype) {
  return dtype == f64 ? vector_kernel<double, ZeroMasked, Access::update, Access::read>
                      : vector_kernel<float, ZeroMasked, Access::update, Access::read>;
}

}  // namespace
}  // namespace nd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nd::nn::detail {

double checked_total(std::string_view op, std::string_view what, const NDArray& weights,
                     DType dtype) {
  const double total = kernel::total_of_runs(op, {ND_DISPATCH(checked_weights)(dtype)},
                                             weights.shape(), dtype, {kernel::row_input(weights)});
  if (std::isfinite(total)) return total;
  const NDArray bad = masked_select(weights, (weights < 0) | !isfinite(weights.as(dtype)));
  if (bad.size() == 0) fail("{}: the {} values add up to more than {} can hold", op, what, dtype);
  fail("{}: a {} value is {}, but must be finite and not negative", op, what, bad.at<double>({0}));
}

void check_class_indices(std::string_view op, const NDArray& labels, const NDArray& mask,
                         std::int64_t classes, DType dtype) {
  const auto limit = static_cast<double>(classes);
  const double count =
      kernel::total_of_runs(op, {ND_DISPATCH(bad_labels)(dtype), &limit}, labels.shape(), dtype,
                            {kernel::row_input(labels), kernel::row_input(mask)});
  if (count == 0) return;
  const NDArray values = labels.as(f64);
  NDArray is_bad = !((values >= 0) & (values < limit) & (floor(values) == values));
  if (kernel::is_given(mask)) is_bad &= mask != 0;
  const std::int64_t example = first_index(is_bad.ravel());
  fail<IndexError>("{}: the label of example {} is {}, but must be a class index from 0 to {}", op,
                   example, values.ravel().at<double>({example}), classes - 1);
}

kernel::MapFunction zero_masked_kernel(DType dtype) { return ND_DISPATCH(zero_masked)(dtype); }

}  // namespace nd::nn::detail
#endif
