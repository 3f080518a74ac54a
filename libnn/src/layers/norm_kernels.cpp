#include "layers/norm_kernels.h"

#include <nd/kernel/dispatch.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "layers/norm_kernels.cpp"
#include <hwy/foreach_target.h>

#include <nd/kernel/rows-inl.h>

HWY_BEFORE_NAMESPACE();
namespace nd::HWY_NAMESPACE {
namespace {

/// Calls `body(standard, inverse)`, where `standard(at)` is operand 0 standardised along the row
/// and `inverse` is the reciprocal of its deviation. Only a row whose sums overflow is scaled
/// first.
template <class Row, class Body>
HWY_INLINE void with_moments(const Row& row, double epsilon, const Body& body) {
  using V = typename Row::V;
  const auto mean_square = [&](const auto& term) {
    return row.sum([&](auto at) { return term(at) * term(at); }) / row.width();
  };
  const V mean = row.sum([&](auto at) { return at.load(0); }) / row.width();
  const auto centred = [&](auto at) { return at.load(0) - mean; };
  const V variance = mean_square(centred);
  const V inverse = 1 / sqrt(variance + epsilon);
  const auto overflows = !isfinite(variance);
  if (HWY_LIKELY(!any_lane(overflows))) {
    return body([&](auto at) { return centred(at) * inverse; }, inverse);
  }

  const V scale = where(overflows, V(sizeof(typename V::Lane) == 4 ? 0x1p-96 : 0x1p-768), 1);
  V small_mean = where(overflows, 0, mean);
  const auto small = [&](auto at) { return at.load(0) * scale - small_mean; };
  // A second round makes the mean of equal values exact, as epsilon is too small to hide an error.
  for (int round = 0; round < 2; ++round) {
    small_mean += where(overflows, row.sum(small) / row.width(), 0);
  }
  const V small_variance = mean_square(small);
  // Scaled, epsilon may vanish, and equal values have nothing else.
  const V unit = where(small_variance == 0, 1, scale);
  const V small_inverse = 1 / sqrt(small_variance + unit * epsilon * unit);
  body([&](auto at) { return small(at) * small_inverse; }, small_inverse * unit);
}

struct LayerNormForward {
  enum { x, weight, bias, y };
  double epsilon;

  template <class Row>
  void operator()(const Row& row) const {
    with_moments(row, epsilon, [&](const auto& standard, auto /*inverse*/) {
      row.each([&](auto at) {
        auto value = standard(at);
        if (row.has(weight)) value *= at.load(weight);
        if (row.has(bias)) value += at.load(bias);
        at.store(y, value);
      });
    });
  }
};

struct LayerNormBackward {
  enum { x, weight, dy, dx, products };
  double epsilon;

  template <class Row>
  void operator()(const Row& row) const {
    with_moments(row, epsilon, [&](const auto& standard, auto inverse) {
      const auto weighted = [&](auto at) {
        return row.has(weight) ? at.load(dy) * at.load(weight) : at.load(dy);
      };
      const auto sums = row.sums([&](auto at) {
        return std::array{weighted(at), weighted(at) * standard(at)};
      });
      const auto offset = sums[0] / row.width(), tilt = sums[1] / row.width();
      row.each([&](auto at) {
        const auto value = standard(at), product = at.load(dy) * value;
        at.store(dx, (weighted(at) - offset - value * tilt) * inverse);
        at.store(products, product);
      });
    });
  }
};

struct Recentre {
  template <class V>
  V operator()(V x, V mean, V scale, V shift) const {
    return fma(x - mean, scale, shift);
  }
};

struct BatchNormBackward {
  template <class V>
  V operator()(V x, V dy, V mean, V offset, V tilt, V scale) const {
    return (dy - offset - (x - mean) * tilt) * scale;
  }
};

template <class Formula>
void run_rows(const NDArray& x, double epsilon,
              std::initializer_list<kernel::RowOperand> operands) {
  const Formula formula{epsilon};
  kernel::rows("layer_norm",
               x.dtype() == f32 ? row_kernel<float, Formula>(&formula)
                                : row_kernel<double, Formula>(&formula),
               x.shape(), x.rank() - 1, x.dtype(), operands);
}

template <class Formula, class... Inputs>
void run_map(const NDArray& result, const Inputs&... inputs) {
  const DType dtype = result.dtype();
  kernel::map("BatchNorm",
              {dtype == f32 ? function_kernel<float, Formula, sizeof...(Inputs)>
                            : function_kernel<double, Formula, sizeof...(Inputs)>},
              {kernel::writes(result, dtype), kernel::reads(inputs, dtype)...});
}

using In = const NDArray&;
using kernel::row_input;
using kernel::row_output;

void layer_norm_forward(In x, In weight, In bias, double epsilon, In y) {
  run_rows<LayerNormForward>(x, epsilon,
                             {row_input(x), row_input(weight), row_input(bias), row_output(y)});
}

void layer_norm_backward(In x, In weight, In dy, double epsilon, In dx, In products) {
  run_rows<LayerNormBackward>(
      x, epsilon,
      {row_input(x), row_input(weight), row_input(dy), row_output(dx), row_output(products)});
}

void recentre(In x, In mean, In scale, Operand shift, In result) {
  run_map<Recentre>(result, x, mean, scale, shift);
}

void batch_norm_backward(In x, In dy, In mean, In offset, In tilt, In scale, In result) {
  run_map<BatchNormBackward>(result, x, dy, mean, offset, tilt, scale);
}

}  // namespace
}  // namespace nd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nd::nn::detail {

void layer_norm_forward(const NDArray& x, const NDArray& weight, const NDArray& bias,
                        double epsilon, const NDArray& y) {
  ND_DISPATCH(layer_norm_forward)(x, weight, bias, epsilon, y);
}

void layer_norm_backward(const NDArray& x, const NDArray& weight, const NDArray& dy, double epsilon,
                         const NDArray& dx, const NDArray& products) {
  ND_DISPATCH(layer_norm_backward)(x, weight, dy, epsilon, dx, products);
}

void recentre(const NDArray& x, const NDArray& mean, const NDArray& scale, Operand shift,
              const NDArray& result) {
  ND_DISPATCH(recentre)(x, mean, scale, shift, result);
}

void batch_norm_backward(const NDArray& x, const NDArray& dy, const NDArray& mean,
                         const NDArray& offset, const NDArray& tilt, const NDArray& scale,
                         const NDArray& result) {
  ND_DISPATCH(batch_norm_backward)(x, dy, mean, offset, tilt, scale, result);
}

}  // namespace nd::nn::detail
#endif
