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

#include "allowed-inl.h"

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

/// Counts the unmasked values that are not allowed, and perhaps flags them.
struct Outliers {
  using Parameters = nn::detail::Allowed;
  enum { values, mask, flags };
  Parameters allowed;

  template <class At>
  auto operator()(At at) const {
    auto flag = where(is_among(at.load(values), allowed), 0, 1);
    if (at.has(mask)) flag = where(at.load(mask) == 0, 0, flag);
    if (at.has(flags)) at.store(flags, flag);
    return flag;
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
constexpr auto outliers = total_function<Outliers>;

kernel::MapFunction zero_masked(DType dtype) {
  return dtype == f64 ? vector_kernel<double, ZeroMasked, Access::update, Access::read>
                      : vector_kernel<float, ZeroMasked, Access::update, Access::read>;
}

}  // namespace
}  // namespace nd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nd::nn::detail {

NDArray aligned_mask(std::string_view op, const NDArray& mask, const Shape& shape, int axis) {
  NDArray aligned = mask.rank() + 1 == shape.rank() ? mask.expand_dims(axis) : mask;
  bool fits = aligned.rank() == shape.rank();
  for (int i = 0; fits && i < shape.rank(); ++i)
    fits = aligned.dim(i) == shape[i] || aligned.dim(i) == 1;
  if (!fits) {
    fail<ShapeError>(
        "{}: the mask {} does not fit {}: it must have a value for each example, or have the same "
        "rank and broadcast",
        op, mask.shape(), shape);
  }
  return aligned;
}

double checked_total(std::string_view op, std::string_view what, const NDArray& weights,
                     DType dtype) {
  const double total = kernel::total_of_runs(op, {ND_DISPATCH(checked_weights)(dtype)},
                                             weights.shape(), dtype, {kernel::row_input(weights)});
  if (std::isfinite(total)) return total;
  const NDArray bad = masked_select(weights, (weights < 0) | !isfinite(weights.as(dtype)));
  if (bad.size() == 0) fail("{}: the {} values add up to more than {} can hold", op, what, dtype);
  fail("{}: a {} value is {}, but must be finite and not negative", op, what, bad.at<double>({0}));
}

std::optional<Outlier> first_outlier(std::string_view op, const NDArray& values,
                                     const NDArray& mask, const Allowed& allowed, DType dtype) {
  const auto count = [&](const NDArray& flags) {
    return kernel::total_of_runs(
        op, {ND_DISPATCH(outliers)(dtype), &allowed}, values.shape(), dtype,
        {kernel::row_input(values), kernel::row_input(mask), kernel::row_output(flags)});
  };
  if (count({}) == 0) return std::nullopt;
  const NDArray flags(values.shape(), dtype);
  count(flags);
  const std::int64_t position = first_index(flags.ravel() != 0);
  return Outlier{position, values.ravel().at<double>({position})};
}

void check_class_indices(std::string_view op, const NDArray& labels, const NDArray& mask,
                         std::int64_t classes, DType dtype) {
  const Allowed indices{0, static_cast<double>(classes - 1), /*only_whole=*/true};
  if (const auto bad = first_outlier(op, labels, mask, indices, dtype)) {
    fail<IndexError>("{}: the label of example {} is {}, but must be a class index from 0 to {}",
                     op, bad->position, bad->value, classes - 1);
  }
}

kernel::MapFunction zero_masked_kernel(DType dtype) { return ND_DISPATCH(zero_masked)(dtype); }

}  // namespace nd::nn::detail
#endif
