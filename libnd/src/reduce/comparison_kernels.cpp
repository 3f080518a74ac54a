// The formulas that compare two arrays.

#include <nd/kernel/dispatch.h>

#include "reduce/kernel.h"

#define HWY_TARGET_INCLUDE "reduce/comparison_kernels.cpp"
#include <hwy/foreach_target.h>

#include "reduce/loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nd::HWY_NAMESPACE::reduction {
namespace {

using Reals = Vec<double>;
using One = Fold<double, 1>;
using Three = Fold<double, 3>;

template <class T, int degree>
struct Differences : RealTotal<T, degree> {
  static constexpr bool is_binary = true;
  static constexpr int cost = 2;

  HWY_INLINE void step(One::State& s, const One::Sample& in) const {
    const Reals gap = this->scaled_difference(in.x, in.y);
    s.field[0] = degree == 2 ? fma(gap, gap, s.field[0]) : s.field[0] + abs(gap);
  }
};
template <class T>
using Manhattan = Differences<T, 1>;
template <class T>
using Euclidean = Differences<T, 2>;

struct Chebyshev : Extreme<double, true> {
  using Input = double;
  static constexpr bool is_binary = true;
  static constexpr int cost = 2;

  static HWY_INLINE State identity() { return {{0}}; }
  static HWY_INLINE void step(State& s, const Sample& in) { s = merge({{abs(in.x - in.y)}}, s); }
};

// The fields are x.y, x.x and y.y. The last two outlive `finish`.
template <class T>
struct Cosine : RealTotal<T, 0, 3> {
  static constexpr bool is_binary = true;
  static constexpr int cost = 3;

  HWY_INLINE void step(Three::State& s, const Three::Sample& in) const {
    const Reals x = this->scaled(in.x, 0);
    const Reals y = this->scaled(in.y, 1);
    s = {{fma(x, y, s.field[0]), fma(x, x, s.field[1]), fma(y, y, s.field[2])}};
  }
  [[nodiscard]] HWY_INLINE Reals finish(const Three::State& s, Reals /*length*/,
                                        Reals /*center*/) const {
    // One root makes a vector exactly similar to itself; two keep the product in range.
    const Reals squared = s.field[1] * s.field[2];
    const Reals norms = where((squared > 0x1p-1000) & isfinite(squared), sqrt(squared),
                              sqrt(s.field[1]) * sqrt(s.field[2]));
    const Reals similarity = where(norms == 0, 0, clamp(s.field[0] / norms, -1, 1));
    return this->parameters.complement ? 1 - similarity : similarity;
  }
};

template <class T>
struct Unequal : Adding<T> {
  using Input = T;
  static constexpr bool is_binary = true;
  static constexpr int cost = 2;

  HWY_INLINE void step(typename Fold<T, 1>::State& s, const typename Fold<T, 1>::Sample& in) const {
    s.field[0] += where(in.x == in.y, 0, 1);
  }
};

// 1 - sum(min) / sum(max) is sum(abs(x - y)) / sum(max), which does not cancel for near neighbours.
struct Jaccard : RealTotal<double, 0, 2> {
  static constexpr bool is_binary = true;
  static constexpr int cost = 3;

  HWY_INLINE void step(State& s, const Sample& in) const {
    s.field[0] += abs(scaled_difference(in.x, in.y));
    s.field[1] += scaled(at_least(in.x, in.y));
  }
  static HWY_INLINE Reals finish(const State& s, Reals /*length*/, Reals /*center*/) {
    // NaN for an overflow asks for the scaled retry.
    return where(isinf(s.field[1]), Reals::nan(),
                 where(s.field[0] == 0, 0, s.field[0] / s.field[1]));
  }
};

template <class T>
struct NotClose : Adding<double> {
  using Input = T;
  static constexpr bool is_binary = true;
  static constexpr int cost = 3;

  HWY_INLINE void step(State& s, const Sample& in) const {
    const Mask<double> is_within =
        abs(in.x - in.y) <= fma(abs(in.y), parameters.rtol, parameters.atol);
    const Mask<double> is_close = (is_within & isfinite(in.x) & isfinite(in.y)) | (in.x == in.y);
    s.field[0] +=
        where(is_close, 0, where(isnan(in.x) & isnan(in.y), parameters.equal_nan ? 0 : 1, 1));
  }
};

const Kernel& choose(reduce::Comparison formula, DType dtype) {
  using enum reduce::Comparison;
  switch (formula) {
    case squares:
      return float_kernel<Euclidean>(dtype);
    case magnitudes:
      return float_kernel<Manhattan>(dtype);
    case greatest:
      return kernel_of<Chebyshev>;
    case cosine:
      return float_kernel<Cosine>(dtype);
    case unequal:
      return is_floating(dtype) ? kernel_of<Unequal<double>> : kernel_of<Unequal<std::int64_t>>;
    case jaccard:
      return kernel_of<Jaccard>;
    case not_close:
      break;
  }
  return float_kernel<NotClose>(dtype);
}

}  // namespace
}  // namespace nd::HWY_NAMESPACE::reduction
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
const nd::reduce::Kernel& nd::reduce::kernel_for(Comparison formula, DType dtype) {
  return ND_DISPATCH(reduction::choose)(formula, dtype);
}
#endif
