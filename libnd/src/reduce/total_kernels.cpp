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

template <class T>
struct Sum : RealTotal<T, 1> {
  HWY_INLINE void step(One::State& s, const One::Sample& in) const {
    s.field[0] += this->scaled(in.x);
  }
};

// Widening every element would take longer than loading it, so a few are first added as f32. Those
// additions may overflow; then the plain loops, which also take the ragged ends, do it all again.
class QuickSum {
  using Floats = Vec<float>;
  using Plain = Loops<Sum<float>>;
  static constexpr std::int64_t lanes = Floats::lanes;
  static constexpr int few = 8;

 public:
  static HWY_FLATTEN void along(const Tile& tile, States into) {
    if (tile.width < 4 * lanes) return Plain::along(tile, into);
    for (std::int64_t row = 0; row < tile.rows; ++row) {
      const float* x = static_cast<const float*>(tile.data[0]) + row * tile.row_strides[0];
      Reals low = 0;
      Reals high = 0;
      std::int64_t at = 0;
      for (; at + few * lanes <= tile.width; at += few * lanes)
        widen_into(low, high, add<few>(x + at, lanes));
      Floats rest = 0;
      for (; at + lanes <= tile.width; at += lanes) rest += Floats::load(x + at);
      if (at < tile.width) rest += Floats::load(x + at, tile.width - at);
      widen_into(low, high, rest);
      into.field<double>(0)[row] = first_lane(sum_of_lanes(low + high));
    }
    if (!are_finite(into, tile.rows)) Plain::along(tile, into);
  }

  static HWY_FLATTEN void across(const Tile& tile, States into) {
    const std::int64_t width = tile.width / lanes * lanes;
    if (tile.rows < few || width == 0) return Plain::across(tile, into);
    const std::int64_t stride = tile.row_strides[0];
    double* totals = into.field<double>(0);
    for (std::int64_t row = 0; row < tile.rows; row += few) {
      const float* x = static_cast<const float*>(tile.data[0]) + row * stride;
      const std::int64_t rows = HWY_MIN(few, tile.rows - row);
      for (std::int64_t at = 0; at < width; at += lanes) {
        Floats sum = rows == few ? add<few>(x + at, stride) : Floats(0);
        for (std::int64_t k = 0; rows < few && k < rows; ++k)
          sum += Floats::load(x + at + k * stride);
        Reals low = row == 0 ? Reals(0) : Reals::load(totals + at);
        Reals high = row == 0 ? Reals(0) : Reals::load(totals + at + lanes / 2);
        widen_into(low, high, sum);
        low.store(totals + at);
        high.store(totals + at + lanes / 2);
      }
    }
    if (!are_finite(into, width)) return Plain::across(tile, into);
    if (width == tile.width) return;
    Tile ragged = tile;
    ragged.data[0] = static_cast<const float*>(tile.data[0]) + width;
    ragged.width -= width;
    Plain::across(ragged, {reinterpret_cast<std::byte*>(totals + width), into.pitch});
  }

 private:
  template <int count>
  static HWY_INLINE Floats add(const float* x, std::int64_t stride) {
    if constexpr (count == 1) {
      return Floats::load(x);
    } else {
      // Named, so that the loads ascend as the prefetcher expects; operands have no fixed order.
      const Floats first = add<count / 2>(x, stride);
      return first + add<count / 2>(x + count / 2 * stride, stride);
    }
  }

  static HWY_INLINE void widen_into(Reals& low, Reals& high, Floats x) {
    const hn::Half<Floats::Tag> half;
    low += Reals(hn::PromoteTo(Reals::Tag(), hn::LowerHalf(half, x.raw)));
    high += Reals(hn::PromoteTo(Reals::Tag(), hn::UpperHalf(half, x.raw)));
  }

  static HWY_INLINE bool are_finite(States states, std::int64_t count) {
    for (std::int64_t at = 0; at < count; at += Reals::lanes) {
      const Mask<double> counts = Reals::first(HWY_MIN(Reals::lanes, count - at));
      if (any_lane(counts & !isfinite(Reals::load(states.field<double>(0) + at)))) return false;
    }
    return true;
  }
};

constexpr Kernel quick_sum() {
  Kernel kernel = kernel_of<Sum<float>>;
  kernel.along = QuickSum::along;
  kernel.across = QuickSum::across;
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
HWY_INLINE Reals spread(Reals plain, Reals squared, Reals count) {
  return at_least(squared - plain * (plain / count), 0);
}

template <class T>
struct Deviations : RealTotal<T, 2, 2> {
  static constexpr bool is_centered = true;
  static constexpr int cost = 2;

  HWY_INLINE void step(Two::State& s, const Two::Sample& in) const {
    const Reals deviation = this->scaled_difference(in.x, in.center);
    s.field[0] += deviation;
    s.field[1] = fma(deviation, deviation, s.field[1]);
  }
  [[nodiscard]] HWY_INLINE Reals finish(const Two::State& s, Reals length, Reals /*center*/) const {
    return this->result(spread(s.field[0], s.field[1], length), length);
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
    return result(spread(s.field[0], s.field[1], s.field[2]), s.field[2]);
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
