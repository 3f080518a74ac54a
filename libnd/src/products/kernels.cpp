#include "products/kernels.h"

#include <nd/kernel/dispatch.h>

#define HWY_TARGET_INCLUDE "products/kernels.cpp"
#include <hwy/foreach_target.h>

#include <nd/kernel/map-inl.h>

HWY_BEFORE_NAMESPACE();
namespace nd::HWY_NAMESPACE {
namespace {

using products::Panel;
using std::int64_t;

constexpr bool has_32_registers = HWY_MAX_BYTES == 64 || HWY_ARCH_ARM_A64;
constexpr bool masks_loads = !HWY_MEM_OPS_MIGHT_FAULT;

// A tile's sums, one row of B and one value of A must fit the registers together.
template <class T>
constexpr int widest_tile = has_32_registers && std::is_floating_point_v<T> ? 4 : 2;
template <class T, int vectors>
constexpr int tallest_tile = !std::is_floating_point_v<T> ? 4
                             : vectors == widest_tile<T>  ? 6
                                                          : 8;

template <class T>
HWY_INLINE Vec<T> multiply_add(Vec<T> a, Vec<T> b, Vec<T> c) {
  if constexpr (std::is_floating_point_v<T>) {
    return fma(a, b, c);
  } else {
    return a * b + c;
  }
}

// A row of a tile: whole vectors, then one that holds `tail` values.
template <class T, int vectors>
struct TileRow {
  using V = Vec<T>;
  int64_t tail;

  [[nodiscard]] HWY_INLINE bool is_whole(int v) const {
    return v + 1 < vectors || (!masks_loads && tail == V::lanes);
  }
  HWY_INLINE V load(const T* row, int v) const {
    return is_whole(v) ? V::load(row + v * V::lanes) : V::load(row + v * V::lanes, tail);
  }
  HWY_INLINE V load_padded(const T* row, int v) const {
    return masks_loads ? load(row, v) : V::load(row + v * V::lanes);
  }
  HWY_INLINE void store(V value, T* row, int v) const {
    is_whole(v) ? value.store(row + v * V::lanes) : value.store(row + v * V::lanes, tail);
  }
};

// A block of C that is summed in registers.
template <class T, int height, int vectors>
struct Tile {
  using V = Vec<T>;
  TileRow<T, vectors> row;
  V sums[height][vectors];

  HWY_INLINE explicit Tile(TileRow<T, vectors> shape) : row(shape) {
    each([&](int r, int v) HWY_ATTR { sums[r][v] = 0; });
  }

  // The loops must be unrolled for `sums` to stay in registers.
  template <class Body>
  static HWY_INLINE void each(const Body& body) {
#pragma GCC unroll 8
    for (int r = 0; r < height; ++r) {
#pragma GCC unroll 4
      for (int v = 0; v < vectors; ++v) body(r, v);
    }
  }

  HWY_INLINE void accumulate(const Panel<T>& panel, const T* a, const int64_t* offsets) {
    const int64_t a_step = panel.a.column_stride;
    const int64_t b_step = panel.b_stride;
    const T* b = panel.b;
    for (int64_t left = panel.depth;; a += a_step, b += b_step) {
      V b_row[vectors];
      each([&](int r, int v) HWY_ATTR {
        if (r == 0) b_row[v] = row.load_padded(b, v);
        sums[r][v] = multiply_add(V(a[offsets[r]]), b_row[v], sums[r][v]);
      });
      if (--left == 0) return;
    }
  }

  HWY_INLINE void write(const Panel<T>& panel, T* c, int64_t rows) {
    const int64_t c_step = panel.c_stride;
    if (panel.alpha != 1) each([&](int r, int v) HWY_ATTR { sums[r][v] *= panel.alpha; });
    if (panel.bias != nullptr)
      each([&](int r, int v) HWY_ATTR { sums[r][v] += row.load(panel.bias, v); });
    // All loads come before any store: a load waits for a masked store that merely spans it.
    if (panel.beta != 0) {
      each([&](int r, int v) HWY_ATTR {
        if (r < rows)
          sums[r][v] = multiply_add(row.load(c + r * c_step, v), V(panel.beta), sums[r][v]);
      });
    }
    each([&](int r, int v) HWY_ATTR {
      if (r == 0 || r < rows) row.store(sums[r][v], c + r * c_step, v);
    });
  }
};

// Computes rows [first, last) of the panel, `height` at a time.
template <class T, int height, int vectors>
HWY_NOINLINE HWY_FLATTEN void multiply_rows(const Panel<T>& panel, int64_t first, int64_t last) {
  const TileRow<T, vectors> row{panel.columns - (vectors - 1) * Vec<T>::lanes};
  int64_t offsets[height];
#pragma GCC unroll 8
  for (int r = 0; r < height; ++r) offsets[r] = r * panel.a.row_stride;

  for (; first < last; first += height) {
    const int64_t rows = last - first;
    if (HWY_UNLIKELY(rows < height)) {
      // Rows past the end repeat the first, and are not stored.
#pragma GCC unroll 8
      for (int r = 1; r < height; ++r) offsets[r] = r < rows ? offsets[r] : 0;
    }
    Tile<T, height, vectors> tile(row);
    tile.accumulate(panel, panel.a.data + first * panel.a.row_stride, offsets);
    tile.write(panel, panel.c + first * panel.c_stride, rows);
  }
}

template <class T, int vectors>
HWY_INLINE void multiply_tiles(const Panel<T>& panel) {
  constexpr int height = tallest_tile<T, vectors>;
  const int64_t rows = panel.rows;
  const auto left_over = static_cast<int64_t>(static_cast<std::uint64_t>(rows) % height);
  if (height == 4 || left_over == 0 || left_over > 4)
    return multiply_rows<T, height, vectors>(panel, 0, rows);

  if constexpr (height > 4) {
    const int64_t first = rows - left_over;
    if (first > 0) multiply_rows<T, height, vectors>(panel, 0, first);
    // Up to eight sums take as long as one: each waits for its previous multiply-add.
    if constexpr (vectors > 2) {
      if (left_over <= 2) return multiply_rows<T, 2, vectors>(panel, first, rows);
    }
    multiply_rows<T, 4, vectors>(panel, first, rows);
  }
}

template <class T, int vectors = 1>
HWY_FLATTEN void multiply(const Panel<T>& panel) {
  if constexpr (vectors < widest_tile<T>) {
    if (panel.columns > vectors * Vec<T>::lanes) return multiply<T, vectors + 1>(panel);
  }
  multiply_tiles<T, vectors>(panel);
}

template <class T>
void pack(T* packed, const T* source, int64_t stride, int64_t rows, int64_t columns) {
  using V = Vec<T>;
  for (int64_t r = 0; r < rows; ++r) {
    const T* const row = source + r * stride;
    int64_t at = 0;
    for (; at + V::lanes <= columns; at += V::lanes, packed += V::lanes) {
      V::load(row + at).store(packed);
    }
    if (at < columns) {
      V::load(row + at, columns - at).store(packed);
      packed += V::lanes;
    }
  }
}

// Inner products of `height` rows, each summed in `chains` independent chains to hide latency.
template <class T, int height, int chains>
HWY_INLINE void dot_rows(T* result, const T* a, int64_t stride, const T* x, int64_t depth) {
  using V = Vec<T>;
  V sums[height][chains];
  for (auto& row : sums) {
    for (V& sum : row) sum = 0;
  }
  const auto step = [&](int chain, int64_t at, auto... tail) HWY_ATTR {
    const V x_values = V::load(x + at, tail...);
#pragma GCC unroll 4
    for (int r = 0; r < height; ++r)
      sums[r][chain] =
          multiply_add(V::load(a + r * stride + at, tail...), x_values, sums[r][chain]);
  };
  int64_t at = 0;
  for (; at + chains * V::lanes <= depth; at += chains * V::lanes) {
#pragma GCC unroll 4
    for (int chain = 0; chain < chains; ++chain) step(chain, at + chain * V::lanes);
  }
  for (; at + V::lanes <= depth; at += V::lanes) step(0, at);
  if (at < depth) step(chains - 1, at, depth - at);
#pragma GCC unroll 4
  for (int r = 0; r < height; ++r) {
    for (int chain = 1; chain < chains; ++chain) sums[r][0] += sums[r][chain];
    result[r] = first_lane(sum_of_lanes(sums[r][0]));
  }
}

template <class T>
HWY_FLATTEN void dots(T* sums, const T* a, int64_t stride, int64_t rows, const T* x,
                      int64_t depth) {
  constexpr int group = products::row_group;
  int64_t r = 0;
  for (; r + group <= rows; r += group)
    dot_rows<T, group, 2>(sums + r, a + r * stride, stride, x, depth);
  for (; r < rows; ++r) dot_rows<T, 1, 4>(sums + r, a + r * stride, stride, x, depth);
}

template <class T, int height>
HWY_INLINE void add_scaled_rows(T* sums, const T* x, int64_t x_step, const T* b, int64_t stride,
                                int64_t columns) {
  using V = Vec<T>;
  V factors[height];
  for (int r = 0; r < height; ++r) factors[r] = x[r * x_step];
  const auto step = [&](int64_t at, auto... tail) HWY_ATTR {
    V sum = V::load(sums + at);
#pragma GCC unroll 8
    for (int r = 0; r < height; ++r)
      sum = multiply_add(factors[r], V::load(b + r * stride + at, tail...), sum);
    sum.store(sums + at);
  };
  int64_t at = 0;
  for (; at + V::lanes <= columns; at += V::lanes) step(at);
  if (at < columns) step(at, columns - at);
}

template <class T>
HWY_FLATTEN void combine_rows(T* sums, const T* x, int64_t x_step, const T* b, int64_t stride,
                              int64_t depth, int64_t columns) {
  constexpr int group = 8;
  int64_t r = 0;
  for (; r + group <= depth; r += group)
    add_scaled_rows<T, group>(sums, x + r * x_step, x_step, b + r * stride, stride, columns);
  for (; r < depth; ++r)
    add_scaled_rows<T, 1>(sums, x + r * x_step, x_step, b + r * stride, stride, columns);
}

template <class T>
constexpr products::Kernels<T> product_kernels{
    Vec<T>::lanes,  widest_tile<T>* Vec<T>::lanes, masks_loads, multiply<T>, pack<T>, dots<T>,
    combine_rows<T>};

struct Axpy {
  double alpha;

  template <class V>
  void operator()(V& y, V x) const {
    y = fma(x, alpha, y);
  }
};

kernel::MapFunction axpy_kernel(DType dtype) {
  return dtype == f32 ? vector_kernel<float, Axpy, Access::update, Access::read>
                      : vector_kernel<double, Axpy, Access::update, Access::read>;
}

}  // namespace
}  // namespace nd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nd::products {

template <class T>
const Kernels<T>& kernels() {
  return ND_DISPATCH(product_kernels<T>);
}

template const Kernels<float>& kernels();
template const Kernels<double>& kernels();
template const Kernels<std::int32_t>& kernels();
template const Kernels<std::int64_t>& kernels();

kernel::MapFunction axpy_kernel(DType dtype) { return ND_DISPATCH(axpy_kernel)(dtype); }

}  // namespace nd::products
#endif
