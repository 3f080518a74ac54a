// Turns a reduction's formula into a Kernel. Compiled once per target.

#if defined(ND_REDUCE_LOOPS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ND_REDUCE_LOOPS_INL_H
#undef ND_REDUCE_LOOPS_INL_H
#else
#define ND_REDUCE_LOOPS_INL_H
#endif

#include "reduce/folds-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nd::HWY_NAMESPACE::reduction {

using reduce::Kernel;
using reduce::States;
using reduce::Tile;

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

/// A place in the inputs of a tile.
template <class F>
struct Spot {
  using Input = typename F::Input;
  using Lane = typename F::Lane;

  const Input* x;
  const Input* y;

  static HWY_INLINE Spot first_of(const Tile& tile) {
    return {static_cast<const Input*>(tile.data[0]), static_cast<const Input*>(tile.data[1])};
  }
  [[nodiscard]] HWY_INLINE Spot right(std::int64_t count) const { return {x + count, y + count}; }
  [[nodiscard]] HWY_INLINE Spot down(const Tile& tile, std::int64_t rows) const {
    return {x + rows * tile.row_strides[0], y + rows * tile.row_strides[1]};
  }

  template <class... Count>
  [[nodiscard]] HWY_INLINE typename F::Sample sample(Vec<Lane> center, typename F::Index position,
                                                     Count... count) const {
    const Vec<Lane> first = load_as<Lane>(x, count...);
    return {first, F::is_binary ? load_as<Lane>(y, count...) : first, center, position};
  }

  /// Starts to load what lies `bytes` beyond the next `count` elements.
  template <std::int64_t count>
  HWY_INLINE void read_ahead(std::int64_t bytes) const {
#pragma GCC unroll 4
    for (std::int64_t line = 0; line < count * std::int64_t{sizeof(Input)}; line += 64) {
      prefetch(x, bytes + line);
      if constexpr (F::is_binary) prefetch(y, bytes + line);
    }
  }

 private:
  static HWY_INLINE void prefetch(const void* from, std::int64_t bytes) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the address may lie outside the array.
    __builtin_prefetch(
        reinterpret_cast<const void*>(reinterpret_cast<std::intptr_t>(from) + bytes));
  }
};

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
  // Shorter rows hide it by overlapping each other, and so need not merge those states.
  static constexpr std::int64_t long_row = (F::is_indexed ? 16 : 8) * lanes;
  static constexpr std::int64_t longest_chain = 8;

 public:
  static HWY_FLATTEN HWY_NOINLINE void along(const Tile& given, States into) {
    const Tile tile = given;
    F formula;
    formula.parameters = *tile.parameters;
    State batch[lanes];
    const std::int64_t batched = tile.rows & -lanes;
    for (std::int64_t row = 0; row < tile.rows; ++row) {
      State state = run(formula, tile, row);
      if (row < batched) {
        const std::int64_t place = row & (lanes - 1);
        batch[place] = state;
        if (place == lanes - 1) store_state<F>(fold_rows<lanes>(batch), into, row - place);
      } else {
#pragma GCC unroll 6
        for (int done = 1; done < lanes; done *= 2) state = fold_pair(state, state);
        store_state<F>(state, into, row);
      }
    }
  }

  // Few rows are transposed at a time, so that loading some overlaps the work on others.
  static HWY_FLATTEN void along_narrow(const Tile& given, kernel::NarrowTransposer transpose,
                                       States into) {
    constexpr std::int64_t chunk = HWY_MAX(reduce::fewest_narrow_rows, ways * lanes);
    const Tile tile = given;
    if (tile.rows < chunk) return along(given, into);
    F formula;
    formula.parameters = *tile.parameters;
    alignas(64) Input buffers[F::is_binary ? 2 : 1][reduce::widest_narrow_row * chunk];
    const Spot<F> top{buffers[0], buffers[F::is_binary ? 1 : 0]};
    for (std::int64_t next = 0; next < tile.rows; next += chunk) {
      const std::int64_t first = HWY_MIN(next, tile.rows - chunk);  // the last chunk steps back
      const Spot<F> source = Spot<F>::first_of(tile).right(first * tile.width);
      transpose(buffers[0], source.x, chunk, chunk);
      if constexpr (F::is_binary) transpose(buffers[1], source.y, chunk, chunk);
      const Input* centers =
          tile.center_stride == 1 ? static_cast<const Input*>(tile.centers) + first : top.x;
#pragma GCC unroll 1
      for (std::int64_t at = 0; at < chunk; at += ways * lanes) {
        State parts[ways] = {F::identity(), F::identity(), F::identity(), F::identity()};
#pragma GCC unroll 1
        for (std::int64_t row = 0; row < tile.width; ++row) {
          source.right(at * tile.width + row * ways * lanes)
              .template read_ahead<ways * lanes>(tile.ahead);
#pragma GCC unroll 4
          for (int k = 0; k < ways; ++k) {
            const std::int64_t column = at + k * lanes;
            formula.step(parts[k], top.right(row * chunk + column)
                                       .sample(centers_at(centers, column), tile.position + row));
          }
        }
#pragma GCC unroll 4
        for (int k = 0; k < ways; ++k) store_state<F>(parts[k], into, first + at + k * lanes);
      }
    }
  }

  static HWY_FLATTEN HWY_NOINLINE void across(const Tile& given, States into) {
    const Tile tile = given;
    F formula;
    formula.parameters = *tile.parameters;
    // A ragged last vector steps back to end at the edge, but keeps its states apart until the end.
    const std::int64_t last = tile.width - lanes;
    for (std::int64_t row = 0; row < tile.rows; row += tile.band) {
      if (last < 0) {
        columns<1>(formula, tile, row, 0, into, 0, tile.width);
        continue;
      }
      std::int64_t at = 0;
      if constexpr (F::takes_bundles) {
        for (; at + 2 * ways * lanes <= tile.width; at += 2 * ways * lanes) {
          columns<2 * ways>(formula, tile, row, at, into, at);
        }
      }
      for (; at + ways * lanes <= tile.width; at += ways * lanes) {
        columns<ways>(formula, tile, row, at, into, at);
      }
      for (; at < tile.width; at += lanes)
        columns<1>(formula, tile, row, HWY_MIN(at, last), into, at);
    }
    if (last > 0 && last % lanes != 0) {
      store_state<F>(load_state<F>(into, tile.width & -lanes), into, last);
    }
  }

  static HWY_FLATTEN void finish(States states, std::int64_t count, std::int64_t length,
                                 const void* centers, const Parameters& parameters) {
    if (F::is_total && !parameters.average && !parameters.root && parameters.scales[0] == 1) return;
    F formula;
    formula.parameters = parameters;
    for (std::int64_t at = 0; at < count; at += lanes) {
      formula.finish(load_state<F>(states, at), V(length), centers_at(centers, at))
          .store(states.field<Lane>(0) + at);
    }
  }

 private:
  template <class... Count>
  static HWY_INLINE V centers_at(const void* centers, std::int64_t at, Count... count) {
    if constexpr (F::is_centered)
      return load_as<Lane>(static_cast<const Input*>(centers) + at, count...);
    return 0;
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

  // `width` elements, a whole number of `ways` vectors, reduced to a state for each lane.
  static HWY_INLINE State run_ways(const F& formula, const Tile& tile, Spot<F> start,
                                   std::int64_t width, V center, Index& position) {
    State total = F::identity();
    State lost = F::identity();
    for (std::int64_t at = 0; at < width;) {
      const std::int64_t end =
          is_tight<F> ? HWY_MIN(width, at + longest_chain * ways * lanes) : width;
      State parts[ways] = {F::identity(), F::identity(), F::identity(), F::identity()};
      for (; at < end; at += ways * lanes, position += ways * lanes) {
        start.right(at).template read_ahead<ways * lanes>(tile.ahead);
#pragma GCC unroll 4
        for (int k = 0; k < ways; ++k) {
          formula.step(parts[k], start.right(at + k * lanes).sample(center, position + k * lanes));
        }
      }
      add_group(total, lost, F::merge(F::merge(parts[0], parts[1]), F::merge(parts[2], parts[3])));
    }
    if constexpr (is_tight<F>) {
#pragma GCC unroll 4
      for (int k = 0; k < F::fields; ++k)
        total.field[k] += where(isnan(lost.field[k]), 0, lost.field[k]);
    }
    return total;
  }

  // One row, reduced to a state for each lane.
  static HWY_INLINE State run(const F& formula, const Tile& tile, std::int64_t row) {
    const Spot<F> start = Spot<F>::first_of(tile).down(tile, row);
    V center = 0;
    if constexpr (F::is_centered)
      center = static_cast<const Input*>(tile.centers)[row * tile.center_stride];
    Index position = F::is_indexed ? Index::iota() + tile.position : Index(0);
    State total = F::identity();
    std::int64_t at = 0;
    if constexpr (F::takes_bundles) {
      State high = F::identity();
      for (; at + 8 * lanes <= tile.width; at += 8 * lanes) {
        start.right(at).template read_ahead<8 * lanes>(tile.ahead);
        F::step_bundle(total, high, start.x + at, 2 * lanes);
      }
      total = F::merge(total, high);
    } else if (tile.width >= long_row) {
      at = tile.width & -(ways * lanes);
      total = run_ways(formula, tile, start, at, center, position);
    }
#pragma GCC unroll 1
    for (; at + lanes <= tile.width; at += lanes, position += lanes) {
      start.right(at).template read_ahead<1>(tile.ahead);
      formula.step(total, start.right(at).sample(center, position));
    }
    if (at == tile.width) return total;

    // A ragged last vector steps back to end at the edge, if the row is long enough.
    start.right(at).template read_ahead<1>(tile.ahead);
    const std::int64_t overlap = -tile.width & (lanes - 1);
    const bool steps_back = tile.width > lanes;
    const Mask<Lane> is_new = steps_back ? !V::first(overlap) : V::first(tile.width);
    State last = total;
    formula.step(last, steps_back ? start.right(at - overlap).sample(center, position - overlap)
                                  : start.sample(center, position, tile.width));
#pragma GCC unroll 4
    for (int k = 0; k < F::fields; ++k)
      total.field[k] = where(is_new, last.field[k], total.field[k]);
    return total;
  }

  // Merges neighbouring lanes: those of `a` into the lower half, and those of `b` into the upper.
  static HWY_INLINE State fold_pair(const State& a, const State& b) {
    State even;
    State odd;
#pragma GCC unroll 4
    for (int k = 0; k < F::fields; ++k) {
      even.field[k] = hn::ConcatEven(typename V::Tag(), b.field[k].raw, a.field[k].raw);
      odd.field[k] = hn::ConcatOdd(typename V::Tag(), b.field[k].raw, a.field[k].raw);
    }
    return F::merge(even, odd);
  }

  // With as many rows as lanes, this leaves each row's state in its lane, at one merge a row.
  template <int count>
  static HWY_INLINE State fold_rows(const State* rows) {
    if constexpr (count == 1) {
      return *rows;
    } else {
      return fold_pair(fold_rows<count / 2>(rows), fold_rows<count / 2>(rows + count / 2));
    }
  }

  // Adds the band from row `first`, in `vectors` vectors of columns, to the states from `slot` on.
  template <int vectors, class... Count>
  static HWY_INLINE void columns(const F& formula, const Tile& tile, std::int64_t first,
                                 std::int64_t column, States into, std::int64_t slot,
                                 Count... count) {
    State parts[vectors];
    V centers[vectors];
#pragma GCC unroll 8
    for (int k = 0; k < vectors; ++k) {
      parts[k] = F::rounds || first == 0 ? F::identity() : load_state<F>(into, slot + k * lanes);
      centers[k] = centers_at(tile.centers, column + k * lanes, count...);
    }
    const std::int64_t rows = HWY_MIN(tile.band, tile.rows - first);
    const Spot<F> top = Spot<F>::first_of(tile).down(tile, first).right(column);
    // Memory serves one stream faster than several, so adjacent rows are read ahead in their order.
    constexpr std::int64_t size = sizeof(Input);
    const bool is_adjacent = tile.row_strides[0] == tile.width;
    const std::int64_t ahead = tile.ahead + (is_adjacent ? slot * (rows - 1) * size : 0);
    const std::int64_t drift = is_adjacent ? (vectors * lanes - tile.width) * size : 0;

    std::int64_t row = 0;
    if constexpr (F::takes_bundles && vectors > 1) {
      for (; row + 4 <= rows; row += 4) {
#pragma GCC unroll 4
        for (int k = 0; k < 4; ++k)
          top.down(tile, row + k).template read_ahead<vectors * lanes>(ahead + (row + k) * drift);
#pragma GCC unroll 4
        for (int k = 0; k < vectors; k += 2) {
          F::step_bundle(parts[k], parts[k + 1], top.down(tile, row).x + k * lanes,
                         tile.row_strides[0]);
        }
      }
    }
#pragma GCC unroll 1
    for (; row < rows; ++row) {
      const Spot<F> spot = top.down(tile, row);
      spot.template read_ahead<vectors * lanes>(ahead + row * drift);
#pragma GCC unroll 8
      for (int k = 0; k < vectors; ++k) {
        formula.step(parts[k], spot.right(k * lanes).sample(centers[k], tile.position + first + row,
                                                            count...));
      }
    }
#pragma GCC unroll 8
    for (int k = 0; k < vectors; ++k) {
      if (F::rounds && first != 0)
        parts[k] = F::merge(load_state<F>(into, slot + k * lanes), parts[k]);
      store_state<F>(parts[k], into, slot + k * lanes);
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
                                  Loops<F>::along_narrow,
                                  Loops<F>::across,
                                  merge_states<typename F::Merger>,
                                  finisher<F>()};

/// The f32 kernel of a formula for the dtypes that f32 holds, else its f64 kernel.
template <template <class> class F>
const Kernel& float_kernel(DType dtype) {
  return reduce::is_narrow_float(dtype) ? kernel_of<F<float>> : kernel_of<F<double>>;
}

}  // namespace nd::HWY_NAMESPACE::reduction
HWY_AFTER_NAMESPACE();

#endif
