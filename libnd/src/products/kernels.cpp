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

// Computes `rows` <= `height` rows of the panel, from `first` on, in registers.
template <class T, int height, int vectors>
HWY_NOINLINE void multiply_tile(const Panel<T>& panel, int64_t first, int64_t rows) {
  using V = Vec<T>;
  const TileRow<T, vectors> row{panel.columns - (vectors - 1) * V::lanes};

  // Rows past the last repeat it, and are not stored.
  int64_t offsets[height];
  V sums[height][vectors];
#pragma GCC unroll 8
  for (int r = 0; r < height; ++r) {
    offsets[r] = (r == 0 ? 0 : HWY_MIN(r, rows - 1)) * panel.a.row_stride;
#pragma GCC unroll 4
    for (int v = 0; v < vectors; ++v) sums[r][v] = 0;
  }

  const T* a = panel.a.data + first * panel.a.row_stride;
  const T* b = panel.b;
  const int64_t a_step = panel.a.column_stride;
  const int64_t b_step = panel.b_stride;
  for (int64_t left = panel.depth;; a += a_step, b += b_step) {
    V b_row[vectors];
#pragma GCC unroll 4
    for (int v = 0; v < vectors; ++v) b_row[v] = row.load_padded(b, v);
#pragma GCC unroll 8
    for (int r = 0; r < height; ++r) {
      const V a_value = a[offsets[r]];
#pragma GCC unroll 4
      for (int v = 0; v < vectors; ++v) sums[r][v] = multiply_add(a_value, b_row[v], sums[r][v]);
    }
    if (--left == 0) break;
  }

  const V alpha = panel.alpha;
#pragma GCC unroll 4
  for (int v = 0; v < vectors; ++v) {
    const V bias = panel.bias != nullptr ? row.load(panel.bias, v) : V(0);
#pragma GCC unroll 8
    for (int r = 0; r < height; ++r) sums[r][v] = multiply_add(sums[r][v], alpha, bias);
  }

  const T beta = panel.beta;
  const int64_t c_step = panel.c_stride;
  T* const c = panel.c + first * c_step;
  // All loads come before any store: a load waits for a masked store that merely touches its span.
  if (beta != 0) {
#pragma GCC unroll 8
    for (int r = 0; r < height; ++r) {
      const T* const c_row = c + HWY_MIN(r, rows - 1) * c_step;
#pragma GCC unroll 4
      for (int v = 0; v < vectors; ++v)
        sums[r][v] = multiply_add(row.load(c_row, v), V(beta), sums[r][v]);
    }
  }
#pragma GCC unroll 8
  for (int r = 0; r < height; ++r) {
    if (r == rows) return;
#pragma GCC unroll 4
    for (int v = 0; v < vectors; ++v) row.store(sums[r][v], c + r * c_step, v);
  }
}

template <class T, int vectors>
HWY_INLINE void multiply_tiles(const Panel<T>& panel) {
  constexpr int height = tallest_tile<T, vectors>;
  int64_t first = 0;
  for (; panel.rows - first > height; first += height)
    multiply_tile<T, height, vectors>(panel, first, height);

  const int64_t rows = panel.rows - first;
  if (rows > 4) return multiply_tile<T, height, vectors>(panel, first, rows);
  if constexpr (std::is_floating_point_v<T>) {
    if (rows == 1) return multiply_tile<T, 1, vectors>(panel, first, rows);
    if (rows == 2 && vectors > 2) return multiply_tile<T, 2, vectors>(panel, first, rows);
  }
  multiply_tile<T, 4, vectors>(panel, first, rows);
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

template <class T>
constexpr products::Kernels<T> product_kernels{
    Vec<T>::lanes, widest_tile<T>* Vec<T>::lanes, masks_loads, multiply<T>, pack<T>, dots<T>};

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
