// The formulas that add or multiply terms.

#include <nd/kernel/dispatch.h>

#include "reduce/kernel.h"

#define HWY_TARGET_INCLUDE "reduce/total_kernels.cpp"
#include <hwy/foreach_target.h>

#include <nd/kernel/math-inl.h>

#include "reduce/loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nd::HWY_NAMESPACE::reduction {
namespace {

using Reals = Vec<double>;
using One = Fold<double, 1>;
using Two = Fold<double, 2>;

// `a + b`. Widening f32 inputs keeps the adders busy, so their sums go to the multipliers.
template <class T>
HWY_INLINE Reals add(Reals a, Reals b) {
  if constexpr (std::is_same_v<T, float> && HWY_NATIVE_FMA) return fma(b, 1, a);
  return a + b;
}

template <class T>
struct Sum : RealTotal<T, 1> {
  HWY_INLINE void step(One::State& s, const One::Sample& in) const {
    s.field[0] = add<T>(s.field[0], this->scaled(in.x));
  }
};

// Widening every element would take longer than loading it, so four are first added as f32.
struct QuickSum : Sum<float> {
  static constexpr bool takes_bundles = true;

  static HWY_INLINE void step_bundle(State& low, State& high, const float* x, std::int64_t stride) {
    using Floats = Vec<float>;
    // Named, so that the loads ascend as the prefetcher expects; operands have no fixed order.
    const Floats first = Floats::load(x);
    const Floats pair = first + Floats::load(x + stride);
    const Floats third = Floats::load(x + 2 * stride);
    const Floats sum = pair + (third + Floats::load(x + 3 * stride));
    const hn::Half<Floats::Tag> half;
    low.field[0] =
        add<float>(low.field[0], hn::PromoteTo(Reals::Tag(), hn::LowerHalf(half, sum.raw)));
    high.field[0] =
        add<float>(high.field[0], hn::PromoteTo(Reals::Tag(), hn::UpperHalf(half, sum.raw)));
  }
};

// Those additions may overflow. Then the plain loop, which also takes short sums, does it all
// again.
template <bool is_along>
HWY_FLATTEN void sum_quickly(const Tile& tile, States into) {
  if (is_along ? tile.width >= 8 * Reals::lanes : tile.rows >= 8) {
    (is_along ? Loops<QuickSum>::along : Loops<QuickSum>::across)(tile, into);
    const std::int64_t count = is_along ? tile.rows : tile.width;
    const double* sums = into.field<double>(0);
    Reals total =
        where(Reals::first(count % Reals::lanes), Reals::load(sums + (count & -Reals::lanes)), 0);
    for (std::int64_t at = 0; at + Reals::lanes <= count; at += Reals::lanes)
      total += Reals::load(sums + at);
    if (all_lanes(isfinite(total))) return;
  }
  (is_along ? Loops<Sum<float>>::along : Loops<Sum<float>>::across)(tile, into);
}

constexpr Kernel quick_sum() {
  Kernel kernel = kernel_of<Sum<float>>;
  kernel.along = sum_quickly<true>;
  kernel.across = sum_quickly<false>;
  return kernel;
}
constexpr Kernel quick_sum_kernel = quick_sum();

template <class T>
struct WrappingSum : Adding<std::int64_t> {
  using Input = T;
  HWY_INLINE void step(State& s, const Sample& in) const { s.field[0] += in.x; }
};

template <class T>
struct Magnitudes : RealTotal<T, 1> {
  HWY_INLINE void step(One::State& s, const One::Sample& in) const {
    s.field[0] += abs(this->scaled(in.x));
  }
};

template <class T>
struct Squares : RealTotal<T, 2> {
  HWY_INLINE void step(One::State& s, const One::Sample& in) const {
    const Reals x = this->scaled(in.x);
    s.field[0] = fma(x, x, s.field[0]);
  }
};

// The squared deviations from the mean, given the plain and squared ones from a nearby center.
template <class T>
HWY_INLINE Reals spread(Reals plain, Reals squared, Reals count) {
  return at_least(squared - plain * RealTotal<T, 2>::share_of(plain, count), 0);
}

template <class T>
struct Deviations : RealTotal<T, 2, 2> {
  static constexpr bool is_centered = true;
  static constexpr int cost = 2;

  HWY_INLINE void step(Two::State& s, const Two::Sample& in) const {
    const Reals deviation = this->scaled_difference(in.x, in.center);
    s.field[0] = add<T>(s.field[0], deviation);
    s.field[1] = fma(deviation, deviation, s.field[1]);
  }
  [[nodiscard]] HWY_INLINE Reals finish(const Two::State& s, Reals length, Reals /*center*/) const {
    return this->result(spread<T>(s.field[0], s.field[1], length), length);
  }
};

// The center is the greatest element.
template <class T>
struct Exponentials : Adding<T> {
  using Input = T;
  using State = typename Fold<T, 1>::State;
  static constexpr bool is_centered = true;
  static constexpr int cost = 8;

  static HWY_INLINE Vec<T> shift(Vec<T> center) { return where(isfinite(center), center, 0); }
  HWY_INLINE void step(State& s, const typename Fold<T, 1>::Sample& in) const {
    s.field[0] += exp(in.x - shift(in.center));
  }
  [[nodiscard]] HWY_INLINE Vec<T> finish(const State& s, Vec<T> /*length*/, Vec<T> center) const {
    return log(s.field[0]) + shift(center);
  }
};

struct Entropy : Adding<double> {
  using Input = double;
  static constexpr int cost = 16;

  HWY_INLINE static void step(State& s, const Sample& in) {
    s.field[0] -= in.x * log(where(in.x == 0, 1, in.x));
  }
};

struct NanSum : RealTotal<double, 1, 2> {
  HWY_INLINE void step(State& s, const Sample& in) const {
    s.field[0] += where(isnan(in.x), 0, scaled(in.x));
    s.field[1] += where(isnan(in.x), 0, 1);
  }
  [[nodiscard]] HWY_INLINE Reals finish(const State& s, Reals /*length*/, Reals /*center*/) const {
    return result(s.field[0], s.field[1]);
  }
};

struct NanDeviations : RealTotal<double, 2, 3> {
  static constexpr bool is_centered = true;
  static constexpr int cost = 3;

  HWY_INLINE void step(State& s, const Sample& in) const {
    const Reals deviation = where(isnan(in.x), 0, scaled_difference(in.x, in.center));
    s.field[0] += deviation;
    s.field[1] = fma(deviation, deviation, s.field[1]);
    s.field[2] += where(isnan(in.x), 0, 1);
  }
  [[nodiscard]] HWY_INLINE Reals finish(const State& s, Reals /*length*/, Reals /*center*/) const {
    return result(spread<double>(s.field[0], s.field[1], s.field[2]), s.field[2]);
  }
};

template <class T, bool skips_nan = false>
struct Product : Fold<T, 1> {
  using Input = T;
  using Merger = Product<T>;
  using State = typename Fold<T, 1>::State;
  static constexpr bool rounds = false;  // the error of a product is the same in any order

  static HWY_INLINE State identity() { return {{1}}; }
  static HWY_INLINE State merge(const State& a, const State& b) {
    return {{a.field[0] * b.field[0]}};
  }
  HWY_INLINE void step(State& s, const typename Fold<T, 1>::Sample& in) const {
    if constexpr (skips_nan) {
      s.field[0] *= where(isnan(in.x), 1, in.x);
    } else {
      s.field[0] *= in.x;
    }
  }
};

const Kernel& choose(reduce::Total formula, DType dtype) {
  using enum reduce::Total;
  const bool is_byte = dtype == boolean || dtype == u8;
  switch (formula) {
    case sum:
      if (!is_floating(dtype) && !is_byte) {
        return itemsize(dtype) < 4 || dtype == i32 ? kernel_of<WrappingSum<std::int32_t>>
                                                   : kernel_of<WrappingSum<std::int64_t>>;
      }
      [[fallthrough]];
    case real_sum:
      if (reduce::is_narrow_float(dtype)) return quick_sum_kernel;
      [[fallthrough]];
    case precise_sum:
      return is_byte ? kernel_of<Sum<std::uint8_t>> : float_kernel<Sum>(dtype);
    case product:
      return is_floating(dtype) ? kernel_of<Product<double>> : kernel_of<Product<std::int64_t>>;
    case magnitudes:
      return float_kernel<Magnitudes>(dtype);
    case squares:
      return float_kernel<Squares>(dtype);
    case deviations:
      return float_kernel<Deviations>(dtype);
    case exponentials:
      return float_kernel<Exponentials>(dtype);
    case entropy:
      return kernel_of<Entropy>;
    case nan_sum:
      return kernel_of<NanSum>;
    case nan_product:
      return kernel_of<Product<double, true>>;
    case nan_deviations:
      break;
  }
  return kernel_of<NanDeviations>;
}

}  // namespace
}  // namespace nd::HWY_NAMESPACE::reduction
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
const nd::reduce::Kernel& nd::reduce::kernel_for(Total formula, DType dtype) {
  return ND_DISPATCH(reduction::choose)(formula, dtype);
}
#endif
