// The formulas that pick an element, or its position.

#include <nd/kernel/dispatch.h>

#include "reduce/kernel.h"

#define HWY_TARGET_INCLUDE "reduce/pick_kernels.cpp"
#include <hwy/foreach_target.h>

#include "reduce/loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nd::HWY_NAMESPACE::reduction {
namespace {

template <class T, bool greatest>
struct Value : Extreme<T, greatest> {
  using Input = T;

  HWY_INLINE void step(typename Fold<T, 1>::State& s, const typename Fold<T, 1>::Sample& in) const {
    s = Extreme<T, greatest>::merge(s, {{in.x}});
  }
};

template <class T, bool greatest>
struct Magnitude : Extreme<T, greatest> {
  using Input = T;
  using State = typename Fold<T, 1>::State;

  static HWY_INLINE State identity() { return {{greatest ? Vec<T>(0) : Vec<T>::infinity()}}; }
  HWY_INLINE void step(State& s, const typename Fold<T, 1>::Sample& in) const {
    s = Extreme<T, greatest>::merge(s, {{abs(in.x)}});
  }
};

// True where `x` is strictly better than `best`. NaN is either the best of all or the worst.
template <bool greatest, bool skips_nan, class T>
HWY_INLINE Mask<T> beats(Vec<T> x, Vec<T> best) {
  if constexpr (std::is_floating_point_v<T>) {
    const Mask<T> no_better = greatest ? x <= best : x >= best;
    return !(no_better | isnan(skips_nan ? x : best));
  } else {
    return greatest ? x > best : x < best;
  }
}

template <bool greatest>
struct NanValue : Fold<double, 1> {
  using Input = double;
  using Merger = NanValue;
  static constexpr bool rounds = false;

  static HWY_INLINE State identity() { return {{V::nan()}}; }
  static HWY_INLINE State merge(const State& a, const State& b) {
    return {{where(beats<greatest, true>(b.field[0], a.field[0]), b.field[0], a.field[0])}};
  }
  HWY_INLINE void step(State& s, const Sample& in) const { s = merge(s, {{in.x}}); }
};

// Field 0 is the best value, and field 1 holds the bits of its position. The starting position is
// kept only if no element beats the starting value: then all tie, or all were skipped.
template <class T, bool greatest, bool skips_nan = false>
struct Place : Fold<T, 2> {
  using Input = T;
  using Merger = Place;
  using State = typename Fold<T, 2>::State;
  using Index = typename Fold<T, 2>::Index;
  using Signed = typename Index::Lane;
  static constexpr bool rounds = false;
  static constexpr bool is_indexed = true;
  static constexpr int cost = 2;

  static HWY_INLINE State identity() {
    if constexpr (skips_nan) return {{Vec<T>::nan(), bits_as<T>(Index(-1))}};
    return {{Extreme<T, greatest>::worst, 0}};
  }
  static HWY_INLINE State choose(Mask<T> mask, const State& yes, const State& no) {
    return {{where(mask, yes.field[0], no.field[0]), where(mask, yes.field[1], no.field[1])}};
  }
  static HWY_INLINE State merge(const State& a, const State& b) {
    const Mask<T> is_earlier{hn::RebindMask(
        typename Vec<T>::Tag(), (bits_as<Signed>(b.field[1]) < bits_as<Signed>(a.field[1])).raw)};
    const Mask<T> is_better = beats<greatest, skips_nan>(b.field[0], a.field[0]);
    const Mask<T> is_worse = beats<greatest, skips_nan>(a.field[0], b.field[0]);
    return choose(is_better | (is_earlier & !is_worse), b, a);
  }
  HWY_INLINE void step(State& s, const typename Fold<T, 2>::Sample& in) const {
    if constexpr (std::is_floating_point_v<T> && !skips_nan) {
      // The next step waits for no comparison. The bits change only for a better value or the first
      // NaN.
      const Vec<T> best = where(isnan(in.x), Vec<T>::nan(),
                                greatest ? at_least(s.field[0], in.x) : at_most(s.field[0], in.x));
      const Mask<Signed> stays = bits_as<Signed>(best) == bits_as<Signed>(s.field[0]);
      s = {{best, bits_as<T>(where(stays, bits_as<Signed>(s.field[1]), in.position))}};
    } else {
      s = choose(beats<greatest, skips_nan>(in.x, s.field[0]), {{in.x, bits_as<T>(in.position)}},
                 s);
    }
  }
};

template <bool greatest>
const Kernel& value_kernel(DType dtype) {
  if (is_floating(dtype)) {
    return dtype == f64 ? kernel_of<Value<double, greatest>> : kernel_of<Value<float, greatest>>;
  }
  if (dtype == boolean || dtype == u8) return kernel_of<Value<std::uint8_t, greatest>>;
  if (itemsize(dtype) < 4 || dtype == i32) return kernel_of<Value<std::int32_t, greatest>>;
  return dtype == u64 ? kernel_of<Value<std::uint64_t, greatest>>
                      : kernel_of<Value<std::int64_t, greatest>>;
}

template <bool greatest>
const Kernel& index_kernel(DType dtype) {
  if (dtype == i64) return kernel_of<Place<std::int64_t, greatest>>;
  if (dtype == u64) return kernel_of<Place<std::uint64_t, greatest>>;
  return itemsize(dtype) < 4 || dtype == f32 ? kernel_of<Place<float, greatest>>
                                             : kernel_of<Place<double, greatest>>;
}

template <bool greatest>
const Kernel& choose_for(reduce::Pick formula, DType dtype) {
  using enum reduce::Pick;
  switch (formula) {
    case value:
      return value_kernel<greatest>(dtype);
    case index:
      return index_kernel<greatest>(dtype);
    case magnitude:
      return greatest && reduce::is_narrow_float(dtype) ? kernel_of<Magnitude<float, true>>
                                                        : kernel_of<Magnitude<double, greatest>>;
    case nan_value:
      return kernel_of<NanValue<greatest>>;
    case nan_index:
      break;
  }
  return kernel_of<Place<double, greatest, true>>;
}

const Kernel& choose(reduce::Pick formula, bool greatest, DType dtype) {
  return greatest ? choose_for<true>(formula, dtype) : choose_for<false>(formula, dtype);
}

}  // namespace
}  // namespace nd::HWY_NAMESPACE::reduction
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
const nd::reduce::Kernel& nd::reduce::kernel_for(Pick formula, bool greatest, DType dtype) {
  return ND_DISPATCH(reduction::choose)(formula, greatest, dtype);
}
#endif
