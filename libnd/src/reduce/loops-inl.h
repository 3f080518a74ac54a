// Turns a reduction's formula into a Kernel. Compiled once per target.
//
// A formula derives from a Fold, which says how states start and merge. It adds the `Input` type
// and `step(state, sample)`, and may add `finish(state, length, center)`.

#if defined(ND_REDUCE_LOOPS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ND_REDUCE_LOOPS_INL_H
#undef ND_REDUCE_LOOPS_INL_H
#else
#define ND_REDUCE_LOOPS_INL_H
#endif

#include <nd/kernel/vec-inl.h>

#include "reduce/kernel.h"

HWY_BEFORE_NAMESPACE();
namespace nd::HWY_NAMESPACE::reduction {

using reduce::Kernel;
using reduce::Parameters;
using reduce::States;
using reduce::Tile;

/// What every formula has, and the defaults that it may override.
template <class T, int count>
struct Fold {
  using Lane = T;
  using V = Vec<T>;
  using Index = Vec<hwy::MakeSigned<T>>;
  struct State {
    V field[count];
  };
  struct Sample {
    V x;
    V y;
    V center;
    Index position;
  };

  static constexpr int fields = count;
  static constexpr int cost = 1;
  static constexpr bool is_binary = false;
  static constexpr bool is_centered = false;
  static constexpr bool is_indexed = false;
  static constexpr bool is_total = false;  ///< If so, `finish` only averages, roots and unscales.
  static constexpr bool rounds = true;     ///< If so, chains of steps are kept short.

  Parameters parameters;
};

/// States whose fields add up.
template <class T, int count = 1>
struct Adding : Fold<T, count> {
  using Merger = Adding;
  using State = typename Fold<T, count>::State;

  static HWY_INLINE State identity() {
    State state;
#pragma GCC unroll 4
    for (int k = 0; k < count; ++k) state.field[k] = 0;
    return state;
  }
  static HWY_INLINE State merge(State a, const State& b) {
#pragma GCC unroll 4
    for (int k = 0; k < count; ++k) a.field[k] += b.field[k];
    return a;
  }
};

/// A vector of `Lane` from as many elements, or from the first `count` of them.
template <class Lane, class Input, class... Count>
HWY_INLINE Vec<Lane> load_as(const Input* source, Count... count) {
  using Tag = typename Vec<Lane>::Tag;
  if constexpr (std::is_same_v<Lane, Input>) {
    return Vec<Lane>::load(source, count...);
  } else {
    const hn::Rebind<Input, Tag> narrow;
    hn::Vec<decltype(narrow)> values;
    if constexpr (sizeof...(count) == 0) {
      values = hn::LoadU(narrow, source);
    } else if constexpr (HWY_MEM_OPS_MIGHT_FAULT) {
      Input padded[Vec<Lane>::lanes] = {};
      std::memcpy(padded, source, sizeof(Input) * static_cast<std::size_t>((count + ...)));
      values = hn::LoadU(narrow, padded);
    } else {
      values =
          hn::MaskedLoad(hn::FirstN(narrow, static_cast<std::size_t>(count)...), narrow, source);
    }
    if constexpr (sizeof(Input) == 1) {
      return hn::PromoteTo(Tag(), hn::PromoteTo(hn::Rebind<std::int32_t, Tag>(), values));
    } else {
      return hn::PromoteTo(Tag(), values);
    }
  }
}

/// A vector whose first `bytes` bytes are the next `bytes` bytes of `x`.
template <int bytes, class T>
HWY_INLINE Vec<T> upper_part(Vec<T> x) {
  using Words = Vec<std::uint64_t>;
  const auto words = bits_as<std::uint64_t>(x).raw;
  if constexpr (bytes < 8) {
    return bits_as<T>(Words(hn::ShiftRight<8 * bytes>(words)));
  } else {
    const auto partners = hn::Xor(Words::iota().raw, Words(bytes / 8).raw);
    return bits_as<T>(
        Words(hn::TableLookupLanes(words, hn::IndicesFromVec(Words::Tag(), partners))));
  }
}

template <class F>
HWY_INLINE typename F::State load_state(States states, std::int64_t at) {
  typename F::State state;
#pragma GCC unroll 4
  for (int k = 0; k < F::fields; ++k) {
    state.field[k] = F::V::load(states.field<typename F::Lane>(k) + at);
  }
  return state;
}

template <class F>
HWY_INLINE void store_state(const typename F::State& state, States states, std::int64_t at) {
#pragma GCC unroll 4
  for (int k = 0; k < F::fields; ++k) state.field[k].store(states.field<typename F::Lane>(k) + at);
}

/// True if a formula adds floats in lanes that have no digits to spare.
template <class F>
inline constexpr bool is_tight = F::rounds && std::is_floating_point_v<typename F::Input> &&
                                 std::is_same_v<typename F::Lane, typename F::Input>;

template <class F>
class Loops {
  using Lane = typename F::Lane;
  using Input = typename F::Input;
  using V = typename F::V;
  using Index = typename F::Index;
  using State = typename F::State;

  static constexpr std::int64_t lanes = V::lanes;
  // Four states in flight hide the latency of a step.
  static constexpr int ways = 4;
  // More rows at once would be more streams than the prefetcher and the L1 cache's ways serve.
  static constexpr std::int64_t rows_at_once = 8;
  static constexpr std::int64_t longest_chain = 8;

 public:
  static HWY_FLATTEN HWY_NOINLINE void along(const Tile& given, States into) {
    const Tile tile = given;
    F formula;
    formula.parameters = *tile.parameters;
    for (std::int64_t row = 0; row < tile.rows; ++row) {
      const V center = F::is_centered ? static_cast<const Lane*>(tile.centers)[row] : Lane();
      const State total = fold_lanes(run(formula, tile, row, center));
#pragma GCC unroll 4
      for (int k = 0; k < F::fields; ++k) into.field<Lane>(k)[row] = first_lane(total.field[k]);
    }
  }

  static HWY_FLATTEN HWY_NOINLINE void across(const Tile& given, States into) {
    const Tile tile = given;
    F formula;
    formula.parameters = *tile.parameters;
    for (std::int64_t row = 0; row < tile.rows; row += rows_at_once) {
      std::int64_t at = 0;
      for (; at + ways * lanes <= tile.width; at += ways * lanes) {
        columns<ways>(formula, tile, row, at, into);
      }
      for (; at + lanes <= tile.width; at += lanes) columns<1>(formula, tile, row, at, into);
      if (at < tile.width) columns<1>(formula, tile, row, at, into, tile.width - at);
    }
  }

  static HWY_FLATTEN void finish(States states, std::int64_t count, std::int64_t length,
                                 const void* centers, const Parameters& parameters) {
    F formula;
    formula.parameters = parameters;
    if (F::is_total && !parameters.average && !parameters.root && parameters.scales[0] == 1) return;
    for (std::int64_t at = 0; at < count; at += lanes) {
      formula.finish(load_state<F>(states, at), V(length), centers_at(centers, at))
          .store(states.field<Lane>(0) + at);
    }
  }

 private:
  static HWY_INLINE V centers_at(const void* centers, std::int64_t at) {
    if constexpr (F::is_centered) return V::load(static_cast<const Lane*>(centers) + at);
    return 0;
  }

  template <class... Count>
  static HWY_INLINE void step(const F& formula, State& state, const Tile& tile, std::int64_t row,
                              std::int64_t at, V center, Index position, Count... tail) {
    const V x = load_as<Lane>(
        static_cast<const Input*>(tile.data[0]) + row * tile.row_strides[0] + at, tail...);
    V y = x;
    if constexpr (F::is_binary) {
      y = load_as<Lane>(static_cast<const Input*>(tile.data[1]) + row * tile.row_strides[1] + at,
                        tail...);
    }
    formula.step(state, {x, y, center, position});
  }

  // Knuth's two-sum keeps in `lost` what each addition rounds away. An infinity makes that NaN.
  static HWY_INLINE void add_group(State& total, State& lost, const State& group) {
    const State next = F::merge(total, group);
    if constexpr (is_tight<F>) {
#pragma GCC unroll 4
      for (int k = 0; k < F::fields; ++k) {
        const V taken = next.field[k] - total.field[k];
        lost.field[k] += (total.field[k] - (next.field[k] - taken)) + (group.field[k] - taken);
      }
    }
    total = next;
  }

  // One row, reduced to a state for each lane.
  static HWY_INLINE State run(const F& formula, const Tile& tile, std::int64_t row, V center) {
    State total = F::identity();
    Index position = F::is_indexed ? Index::iota() + tile.position : Index(0);
    const std::int64_t whole = tile.width - tile.width % (ways * lanes);
    State lost = F::identity();
    std::int64_t at = 0;
    while (at < whole) {
      const std::int64_t end =
          is_tight<F> ? HWY_MIN(whole, at + longest_chain * ways * lanes) : whole;
      State parts[ways] = {F::identity(), F::identity(), F::identity(), F::identity()};
      for (; at < end; at += ways * lanes) {
#pragma GCC unroll 4
        for (int k = 0; k < ways; ++k) {
          step(formula, parts[k], tile, row, at + k * lanes, center, position + k * lanes);
        }
        position += ways * lanes;
      }
      add_group(total, lost, F::merge(F::merge(parts[0], parts[1]), F::merge(parts[2], parts[3])));
    }
    if constexpr (is_tight<F>) {
#pragma GCC unroll 4
      for (int k = 0; k < F::fields; ++k)
        total.field[k] += where(isnan(lost.field[k]), 0, lost.field[k]);
    }
    for (; at + lanes <= tile.width; at += lanes, position += lanes) {
      step(formula, total, tile, row, at, center, position);
    }
    if (at < tile.width) {
      State last = total;
      step(formula, last, tile, row, at, center, position, tile.width - at);
#pragma GCC unroll 4
      for (int k = 0; k < F::fields; ++k) {
        total.field[k] = where(V::first(tile.width - at), last.field[k], total.field[k]);
      }
    }
    return total;
  }

  // Leaves the merge of all lanes in the first.
  template <int bytes = HWY_MAX_BYTES / 2>
  static HWY_INLINE State fold_lanes(const State& state) {
    if constexpr (bytes / sizeof(Lane) == 0) {
      return state;
    } else {
      State upper;
#pragma GCC unroll 4
      for (int k = 0; k < F::fields; ++k) upper.field[k] = upper_part<bytes>(state.field[k]);
      return fold_lanes<bytes / 2>(F::merge(state, upper));
    }
  }

  // Adds a few rows of `vectors` vectors of columns to their states.
  template <int vectors, class... Count>
  static HWY_INLINE void columns(const F& formula, const Tile& tile, std::int64_t first,
                                 std::int64_t at, States into, Count... tail) {
    State parts[vectors];
    V centers[vectors];
#pragma GCC unroll 4
    for (int k = 0; k < vectors; ++k) {
      parts[k] = F::rounds || first == 0 ? F::identity() : load_state<F>(into, at + k * lanes);
      centers[k] = centers_at(tile.centers, at + k * lanes);
    }
    const std::int64_t end = HWY_MIN(tile.rows, first + rows_at_once);
#pragma GCC unroll 1
    for (std::int64_t row = first; row < end; ++row) {
#pragma GCC unroll 4
      for (int k = 0; k < vectors; ++k) {
        step(formula, parts[k], tile, row, at + k * lanes, centers[k], tile.position + row,
             tail...);
      }
    }
#pragma GCC unroll 4
    for (int k = 0; k < vectors; ++k) {
      if (F::rounds && first != 0)
        parts[k] = F::merge(load_state<F>(into, at + k * lanes), parts[k]);
      store_state<F>(parts[k], into, at + k * lanes);
    }
  }
};

template <class Merger>
HWY_FLATTEN void merge_states(States into, States from, std::int64_t count) {
  for (std::int64_t at = 0; at < count; at += Merger::V::lanes) {
    store_state<Merger>(Merger::merge(load_state<Merger>(into, at), load_state<Merger>(from, at)),
                        into, at);
  }
}

template <class F>
constexpr auto finisher() -> decltype(Kernel::finish) {
  if constexpr (requires { &F::finish; }) {
    return Loops<F>::finish;
  } else {
    return nullptr;
  }
}

/// The Kernel of a formula.
template <class F>
inline constexpr Kernel kernel_of{dtype_of<typename F::Input>,
                                  dtype_of<typename F::Lane>,
                                  F::fields,
                                  F::cost,
                                  F::is_indexed,
                                  is_tight<F>,
                                  Loops<F>::along,
                                  Loops<F>::across,
                                  merge_states<typename F::Merger>,
                                  finisher<F>()};

/// The f32 kernel of a formula for the dtypes that f32 holds, else its f64 kernel.
template <template <class> class F>
const Kernel& float_kernel(DType dtype) {
  return reduce::is_narrow_float(dtype) ? kernel_of<F<float>> : kernel_of<F<double>>;
}

/// The base of formulas that add up terms of degree `degree` in f64 lanes. There f32 inputs neither
/// overflow nor lose digits, so only f64 inputs are ever scaled.
template <class T, int degree, int count = 1>
struct RealTotal : Adding<double, count> {
  using Input = T;
  using V = Vec<double>;
  using Fold<double, count>::parameters;
  static constexpr bool is_total = count == 1;

  [[nodiscard]] HWY_INLINE V scaled(V x, int input = 0) const {
    if constexpr (std::is_same_v<T, double>) return x * parameters.scales[input];
    return x;
  }

  /// `x - y`, scaled. Shrinking first keeps the difference finite; growing last keeps its terms so.
  [[nodiscard]] HWY_INLINE V scaled_difference(V x, V y) const {
    if constexpr (std::is_same_v<T, double>) {
      const double shrink = HWY_MIN(parameters.scales[0], 1.0);
      return (x * shrink - y * shrink) * HWY_MAX(parameters.scales[0], 1.0);
    }
    return x - y;
  }

  /// The result, given the total of `length` terms.
  [[nodiscard]] HWY_INLINE V result(V total, V length) const {
    if (parameters.average) {
      const V divisor = length - parameters.ddof;
      total = where(divisor > 0, total / divisor, V::nan());
    }
    if (parameters.root) total = sqrt(total);
    const double unscale = 1 / parameters.scales[0];
    return degree == 2 && !parameters.root ? total * unscale * unscale : total * unscale;
  }

  [[nodiscard]] HWY_INLINE V finish(const typename Fold<double, count>::State& state, V length,
                                    V /*center*/) const {
    return result(state.field[0], length);
  }
};

/// States that keep the least or the greatest value. NaN beats every number.
template <class T, bool greatest>
struct Extreme : Fold<T, 1> {
  using Merger = Extreme;
  using State = typename Fold<T, 1>::State;
  using Limits = std::numeric_limits<T>;

  static constexpr bool rounds = false;
  static constexpr T worst = Limits::has_infinity
                                 ? (greatest ? -Limits::infinity() : Limits::infinity())
                                 : (greatest ? Limits::lowest() : Limits::max());

  static HWY_INLINE State identity() { return {{worst}}; }
  static HWY_INLINE State merge(const State& a, const State& b) {
    return {{greatest ? max(a.field[0], b.field[0]) : min(a.field[0], b.field[0])}};
  }
};

}  // namespace nd::HWY_NAMESPACE::reduction
HWY_AFTER_NAMESPACE();

#endif
