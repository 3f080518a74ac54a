// Turns row formulas into kernels for `kernel::rows`. Compiled once per target.
//
// A formula takes a Row and makes passes over it. Operands go by their position in the call.
//
//   struct Centre {
//     enum { in, out };
//     template <class Row>
//     void operator()(const Row& row) const {
//       const auto mean = row.sum([&](auto at) { return at.load(in); }) / row.width();
//       row.each([&](auto at) { at.store(out, at.load(in) - mean); });
//     }
//   };
//   kernel::rows("centre", row_kernel<float, Centre>(), x.shape(), axis, f32,
//                {kernel::row_input(x), kernel::row_output(y)});
//
// What belongs to a whole row, like `mean`, is a Vec too: the same in every lane along a row, and
// one value for each row across rows. A formula may return such a Vec, which the driver totals.

#if defined(ND_KERNEL_ROWS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ND_KERNEL_ROWS_INL_H
#undef ND_KERNEL_ROWS_INL_H
#else
#define ND_KERNEL_ROWS_INL_H
#endif

#include <nd/kernel/map-inl.h>
#include <nd/kernel/rows.h>

#include <hwy/cache_control.h>

#include <array>

HWY_BEFORE_NAMESPACE();
namespace nd::HWY_NAMESPACE {

/// Where the operands of a Row are now. It is a copy of the tile's, because the compiler must
/// assume that a vector store changes any memory whose address has escaped.
template <class T>
struct RowPointers {
  T* data[kernel::max_row_operands];
  std::int64_t pitch[kernel::max_row_operands];
  std::int64_t width;

  HWY_INLINE explicit RowPointers(const kernel::RowTile& tile)
      : RowPointers(tile, std::make_index_sequence<kernel::max_row_operands>()) {}

 private:
  template <std::size_t... k>
  HWY_INLINE RowPointers(const kernel::RowTile& tile, std::index_sequence<k...> /*operands*/)
      : data{static_cast<T*>(tile.data[k])...}, pitch{tile.pitch[k]...}, width(tile.width) {}
};

/// One row, whose elements lie side by side in the lanes.
template <class T>
class RowAlong {
 public:
  using V = Vec<T>;

  /// A vector's worth of the row. Lanes past the end of the row load 0 and count for nothing.
  template <bool is_tail>
  struct At {
    const RowAlong& row;
    std::int64_t first;

    HWY_INLINE bool has(int operand) const { return row.has(operand); }
    HWY_INLINE V load(int operand) const {
      if constexpr (is_tail) return V::load(row.start(operand) + first, row.width() - first);
      return V::load(row.start(operand) + first);
    }
    HWY_INLINE void store(int operand, V value) const {
      if constexpr (is_tail) return value.store(row.start(operand) + first, row.width() - first);
      value.store(row.start(operand) + first);
    }
    /// The position in the row.
    HWY_INLINE V index() const { return V::iota() + first; }
    HWY_INLINE V inside(V value, V outside) const {
      if constexpr (is_tail) return where(V::first(row.width() - first), value, outside);
      return value;
    }
  };

  HWY_INLINE RowAlong(const RowPointers<T>& pointers, std::int64_t row)
      : pointers_(pointers), row_(row) {}

  /// The number of elements in the row.
  HWY_INLINE std::int64_t width() const { return pointers_.width; }
  /// False if an optional operand is absent.
  HWY_INLINE bool has(int operand) const { return pointers_.data[operand] != nullptr; }
  /// The value of a `RowExtent::one` operand.
  HWY_INLINE V get(int operand) const { return *start(operand); }
  /// Sets a `RowExtent::one` operand.
  HWY_INLINE void put(int operand, V value) const { *start(operand) = first_lane(value); }

  /// The element at `index`, which must be a position in the row.
  HWY_INLINE V pick(int operand, V index) const { return element(operand, index); }
  /// Adds `value` to the element at `index`, which must be a position in the row.
  HWY_INLINE void add_at(int operand, V index, V value) const {
    element(operand, index) += first_lane(value);
  }

  /// Calls `body(at)` all along the row, or from position `k` on.
  template <class Body>
  HWY_INLINE void each(const Body& body, std::int64_t k = 0) const {
    for (; k + V::lanes <= width(); k += V::lanes) body(At<false>{*this, k});
    if (k < width()) body(At<true>{*this, k});
  }

  /// The largest `term(at)`, or -infinity if there is none. NaN is passed over.
  template <class Term>
  HWY_INLINE V max(const Term& term) const {
    const V lowest = -V::infinity();
    V top = lowest;
    V other = lowest;  // two chains hide the latency
    std::int64_t k = 0;
    for (; k + 2 * V::lanes <= width(); k += 2 * V::lanes) {
      top = at_least(top, term(At<false>{*this, k}));
      other = at_least(other, term(At<false>{*this, k + V::lanes}));
    }
    each([&](auto at) { top = at_least(top, at.inside(term(at), lowest)); }, k);
    return max_of_lanes(at_least(top, other));
  }

  /// Several sums in one pass: `terms(at)` returns a std::array of Vec, and so does this.
  template <class Terms>
  HWY_INLINE auto sums(const Terms& terms) const {
    using Sums = decltype(terms(At<false>{*this, 0}));
    constexpr std::size_t count = std::tuple_size_v<Sums>;
    // Blocks are added in f64, so that the error does not grow with the row's length.
    constexpr std::int64_t block = 128 * V::lanes;
    double earlier[count] = {};
    Sums part;
    const auto add = [&](auto at) {
      // Sums are where the arithmetic is, so the next row can arrive meanwhile.
      hwy::Prefetch(start(0) + pointers_.pitch[0] + at.first);
      const Sums values = terms(at);
      for (std::size_t i = 0; i < count; ++i) part[i] += at.inside(values[i], 0);
    };
    for (std::int64_t k = 0;;) {
      for (V& sum : part) sum = 0;
      const bool is_last = width() - k <= block;
      const std::int64_t end = is_last ? width() : k + block;
      for (; k + V::lanes <= end; k += V::lanes) add(At<false>{*this, k});
      if (k < end) add(At<true>{*this, k});
      for (V& sum : part) sum = sum_of_lanes(sum);
      if (is_last) break;
      for (std::size_t i = 0; i < count; ++i) earlier[i] += first_lane(part[i]);
    }
    for (std::size_t i = 0; i < count; ++i) part[i] += earlier[i];
    return part;
  }

  /// The sum of `term(at)`.
  template <class Term>
  HWY_INLINE V sum(const Term& term) const {
    return sums([&](auto at) { return std::array<V, 1>{term(at)}; })[0];
  }

 private:
  HWY_INLINE T* start(int operand) const {
    return pointers_.data[operand] + row_ * pointers_.pitch[operand];
  }

  HWY_INLINE T& element(int operand, V index) const {
    return start(operand)[static_cast<std::int64_t>(first_lane(index))];
  }

  const RowPointers<T>& pointers_;
  std::int64_t row_;
};

/// As many rows as a vector has lanes, with the interface of RowAlong.
template <class T>
class RowsAcross {
 public:
  using V = Vec<T>;

  /// One position in all of the rows.
  struct At {
    const RowsAcross& row;
    std::int64_t k;

    HWY_INLINE bool has(int operand) const { return row.has(operand); }
    HWY_INLINE V load(int operand) const { return V::load(row.address(operand, k)); }
    HWY_INLINE void store(int operand, V value) const { value.store(row.address(operand, k)); }
    HWY_INLINE V index() const { return k; }
  };

  HWY_INLINE RowsAcross(const RowPointers<T>& pointers, std::int64_t first_row)
      : pointers_(pointers), first_row_(first_row) {}

  HWY_INLINE std::int64_t width() const { return pointers_.width; }
  HWY_INLINE bool has(int operand) const { return pointers_.data[operand] != nullptr; }
  HWY_INLINE V get(int operand) const { return at(0).load(operand); }
  HWY_INLINE void put(int operand, V value) const { at(0).store(operand, value); }
  HWY_INLINE V pick(int operand, V index) const {
    V found = 0;
    each([&](At at) { found = where(at.index() == index, at.load(operand), found); });
    return found;
  }
  HWY_INLINE void add_at(int operand, V index, V value) const {
    each(
        [&](At at) { at.store(operand, at.load(operand) + where(at.index() == index, value, 0)); });
  }
  /// Any position. A formula that needs this is compiled by `across_kernel`.
  HWY_INLINE At at(std::int64_t k) const { return {*this, k}; }

  template <class Body>
  HWY_INLINE void each(const Body& body) const {
    for (std::int64_t k = 0; k < width(); ++k) body(at(k));
  }

  template <class Term>
  HWY_INLINE V max(const Term& term) const {
    V top = -V::infinity();
    each([&](At at) { top = at_least(top, term(at)); });
    return top;
  }

  template <class Terms>
  HWY_INLINE auto sums(const Terms& terms) const {
    decltype(terms(at(0))) totals;
    for (V& total : totals) total = 0;
    each([&](At at) {
      hwy::Prefetch(address(0, at.k) + 2 * V::lanes);
      const auto values = terms(at);
      for (std::size_t i = 0; i < values.size(); ++i) totals[i] += values[i];
    });
    return totals;
  }

  template <class Term>
  HWY_INLINE V sum(const Term& term) const {
    return sums([&](At at) { return std::array<V, 1>{term(at)}; })[0];
  }

 private:
  HWY_INLINE T* address(int operand, std::int64_t k) const {
    return pointers_.data[operand] + k * pointers_.pitch[operand] + first_row_;
  }

  const RowPointers<T>& pointers_;
  std::int64_t first_row_;
};

template <class T, class Formula>
HWY_FLATTEN double run_along(const kernel::RowTile& tile, const void* parameters) {
  const Formula formula = formula_from<Formula>(parameters);
  const RowPointers<T> pointers(tile);
  double total = 0;
  for (std::int64_t r = 0, rows = tile.rows; r < rows; ++r) {
    const RowAlong<T> row(pointers, r);
    if constexpr (std::is_void_v<decltype(formula(row))>) {
      formula(row);
    } else {
      total += first_lane(formula(row));
    }
  }
  return total;
}

template <class T, class Formula>
HWY_FLATTEN double run_across(const kernel::RowTile& tile, const void* parameters) {
  using V = Vec<T>;
  const Formula formula = formula_from<Formula>(parameters);
  const RowPointers<T> pointers(tile);
  V total = 0;
  for (std::int64_t r = 0, rows = tile.rows; r < rows; r += V::lanes) {
    const RowsAcross<T> row(pointers, r);
    if constexpr (std::is_void_v<decltype(formula(row))>) {
      formula(row);
    } else {
      total += where(V::iota() < rows - r, formula(row), 0);
    }
  }
  return first_lane(sum_of_lanes(total));
}

/// The function of a `kernel::RunKernel`. The formula takes an `at`, as the passes of a row do, and
/// returns what is to be totalled.
template <class T, class Formula>
HWY_FLATTEN double run_total(const kernel::RowTile& tile, const void* parameters) {
  RowPointers<T> pointers(tile);
  pointers.width = pointers.pitch[0] = tile.rows;
  return first_lane(RowAlong<T>(pointers, 0).sum(formula_from<Formula>(parameters)));
}

/// The kernel of a row formula. `parameters` stand for the formula as in `formula_from`.
template <class T, class Formula>
constexpr kernel::RowKernel row_kernel(const void* parameters = nullptr, int cost = 8) {
  return {run_along<T, Formula>, run_across<T, Formula>, parameters, cost};
}

/// The kernel of a row formula that reaches positions by `row.at(k)`.
template <class T, class Formula>
constexpr kernel::RowKernel across_kernel(const void* parameters = nullptr, int cost = 8) {
  return {nullptr, run_across<T, Formula>, parameters, cost};
}

}  // namespace nd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
