#include "products/kernels.h"

#include <nd/kernel/dispatch.h>

#define HWY_TARGET_INCLUDE "products/kernels.cpp"
#include <hwy/foreach_target.h>

#include <nd/kernel/map-inl.h>

#include "products/held-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nd::HWY_NAMESPACE {
namespace {

using kernel::Gemm;
using std::int64_t;

// A tile's sums, one row of B and one value of A must fit the registers together.
template <class T>
constexpr int widest_tile = has_32_registers && std::is_floating_point_v<T> ? 4 : 2;
template <class T, int vectors>
constexpr int tallest_tile = !std::is_floating_point_v<T> ? 4
                             : vectors == widest_tile<T>  ? 6
                                                          : 8;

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

  HWY_INLINE void accumulate(const Gemm<T>& panel, const T* a, const int64_t* offsets) {
    const int64_t a_step = panel.a.column_stride;
    const int64_t b_step = panel.b.row_stride;
    const T* b = panel.b.data;
    for (int64_t left = panel.k;; a += a_step, b += b_step) {
      V b_row[vectors];
      each([&](int r, int v) HWY_ATTR {
        if (r == 0) b_row[v] = row.load_padded(b, v);
        sums[r][v] = multiply_add(V(a[offsets[r]]), b_row[v], sums[r][v]);
      });
      if (--left == 0) return;
    }
  }

  // A large C comes from memory, and can arrive while the sums are being made.
  static HWY_INLINE void prefetch(const T* c, int64_t c_step) {
    each([&](int r, int v) HWY_ATTR {
      if (v * sizeof(V) % 64 == 0) __builtin_prefetch(c + r * c_step + v * V::lanes);
    });
  }

  HWY_INLINE void write(const Gemm<T>& panel, T* c, int64_t rows) {
    const int64_t c_step = panel.c.row_stride;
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
HWY_NOINLINE HWY_FLATTEN void multiply_rows(const Gemm<T>& panel, int64_t first, int64_t last) {
  const TileRow<T, vectors> row{panel.n - (vectors - 1) * Vec<T>::lanes};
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
    T* const c = panel.c.data + first * panel.c.row_stride;
    Tile<T, height, vectors> tile(row);
    if (panel.k > 256 && rows >= height) tile.prefetch(c, panel.c.row_stride);
    tile.accumulate(panel, panel.a.data + first * panel.a.row_stride, offsets);
    tile.write(panel, c, rows);
  }
}

template <class T, int vectors>
HWY_INLINE void multiply_tiles(const Gemm<T>& panel) {
  constexpr int height = tallest_tile<T, vectors>;
  const int64_t rows = panel.m;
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
HWY_FLATTEN void multiply(const Gemm<T>& panel) {
  if constexpr (vectors < widest_tile<T>) {
    if (panel.n > vectors * Vec<T>::lanes) return multiply<T, vectors + 1>(panel);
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

// Calls `step(at)` for each whole vector of a run, and `step(at, rest)` for what is left.
template <class T, class Step>
HWY_INLINE void for_vectors(int64_t at, int64_t count, const Step& step) {
  for (; at + Vec<T>::lanes <= count; at += Vec<T>::lanes) step(at);
  if (at < count) step(at, count - at);
}

// Lane `r` is the inner product of `x` with row `r` of `a`, for `rows` <= `height` rows.
template <int height, class T>
HWY_INLINE Vec<T> dot_rows(Matrix<const T> a, const T* x, int64_t rows, int64_t count) {
  using V = Vec<T>;
  const T* starts[height];
  V sums[height];
#pragma GCC unroll 8
  for (int r = 0; r < height; ++r) {
    starts[r] = a.data + (r < rows ? r : 0) * a.row_stride;
    sums[r] = 0;
  }
  const auto add_to = [&](V* chains, int64_t at, auto... tail) HWY_ATTR {
    const V factor = V::load(x + at, tail...);
#pragma GCC unroll 8
    for (int r = 0; r < height; ++r)
      chains[r] = multiply_add(V::load(starts[r] + at, tail...), factor, chains[r]);
  };
  int64_t at = 0;
  // Short vectors mean few rows at a time, too few to hide the latency of a multiply-add.
  if constexpr (V::lanes <= 4) {
    V others[height];
#pragma GCC unroll 4
    for (V& sum : others) sum = 0;
    for (; at + 2 * V::lanes <= count; at += 2 * V::lanes) {
      add_to(sums, at);
      add_to(others, at + V::lanes);
    }
#pragma GCC unroll 4
    for (int r = 0; r < height; ++r) sums[r] += others[r];
  }
  for_vectors<T>(at, count, [&](auto... place) HWY_ATTR { add_to(sums, place...); });
  return sum_each(sums);
}

// A matrix with dense rows times a dense column, into a dense column.
template <class T>
HWY_NOINLINE HWY_FLATTEN bool multiply_column(const Gemm<T>& p) {
  using V = Vec<T>;
  constexpr int height = HWY_MIN(V::lanes, 4);
  for (int64_t first = 0; first < p.m; first += height) {
    const int64_t rows = HWY_MIN(height, p.m - first);
    V result = dot_rows<height>(p.a.from(first, 0), p.b.data, rows, p.k) * p.alpha;
    if (p.bias != nullptr) result += *p.bias;
    T* const c = p.c.data + first;
    if (p.beta != 0) result = multiply_add(V::load(c, rows), V(p.beta), result);
    rows == V::lanes ? result.store(c) : result.store(c, rows);
  }
  return true;
}

// The rows that are read together lie far apart. Each then runs on into its neighbour, and a few
// long streams prefetch much better than many short ones.
template <class T>
HWY_FLATTEN void dots(T* sums, Matrix<const T> a, const T* x, int64_t rows, int64_t count) {
  constexpr int height = HWY_MIN(Vec<T>::lanes, 8);
  const int64_t gap = rows / height;
  for (int64_t i = 0; i < gap; ++i) {
    T found[Vec<T>::lanes];
    dot_rows<height, T>({a.from(i, 0).data, gap * a.row_stride}, x, height, count).store(found);
#pragma GCC unroll 8
    for (int r = 0; r < height; ++r) sums[r * gap + i] = found[r];
  }
  if (const int64_t done = gap * height; done < rows)
    multiply_column<T>({rows - done, 1, count, a.from(done, 0), {x, 1}, {sums + done, 1}});
}

template <class T>
HWY_FLATTEN T dot(const T* x, const T* y, int64_t count) {
  using V = Vec<T>;
  constexpr int chains = 4;  // to hide the latency of a multiply-add
  V sums[chains] = {0, 0, 0, 0};
  const auto add_to = [&](V& sum, int64_t at, auto... tail) HWY_ATTR {
    sum = multiply_add(V::load(x + at, tail...), V::load(y + at, tail...), sum);
  };
  int64_t at = 0;
  for (; at + chains * V::lanes <= count; at += chains * V::lanes) {
#pragma GCC unroll 4
    for (int chain = 0; chain < chains; ++chain) add_to(sums[chain], at + chain * V::lanes);
  }
  for_vectors<T>(at, count, [&](auto... place) HWY_ATTR { add_to(sums[0], place...); });
  return first_lane(sum_of_lanes((sums[0] + sums[1]) + (sums[2] + sums[3])));
}

// So few values of B that copying them one by one beats planning a vector copy.
constexpr int64_t few_values = 144;

template <class T>
HWY_NOINLINE void multiply_packing_few(Gemm<T> p) {
  constexpr int64_t lanes = Vec<T>::lanes;
  const int64_t width = (p.n + lanes - 1) & -lanes;
  alignas(64) T packed[products::small_side * widest_tile<T> * lanes];
  for (int64_t r = 0; r < p.k; ++r) Vec<T>(0).store(packed + (r + 1) * width - lanes);
  for (int64_t j = 0; j < p.n; ++j) {
    for (int64_t r = 0; r < p.k; ++r) packed[r * width + j] = *p.b.from(r, j).data;
  }
  p.b = {packed, width};
  multiply(p);
}

template <class T>
HWY_NOINLINE bool multiply_unheld(const Gemm<T>& p) {
  if (p.c.column_stride != 1 || p.n > widest_tile<T> * Vec<T>::lanes) return false;
  if (p.b.column_stride == 1 && (masks_loads || p.n % Vec<T>::lanes == 0)) {
    multiply(p);
    return true;
  }
  if (p.k * p.n > few_values) return false;
  multiply_packing_few(p);
  return true;
}

template <class T>
HWY_INLINE SmallKernel<T> choose_small(const Gemm<T>& p) {
  constexpr int64_t lanes = Vec<T>::lanes;
  const bool is_column =
      p.n == 1 && p.a.column_stride == 1 && p.b.row_stride == 1 && p.c.row_stride == 1;
  if constexpr (std::is_floating_point_v<T>) {
    static constexpr auto by_depth =
        kernels_by_depth<T>(std::make_integer_sequence<int, held_rows>());
    static constexpr SmallKernel<T> by_vectors[held_vectors] = {
        dots_by_held<T, 1>, dots_by_held<T, 2>, dots_by_held<T, 3>, dots_by_held<T, 4>};
    if (p.beta == 0 && p.bias == nullptr) {
      if (is_column) {
        if (p.k <= held_vectors * lanes)
          return by_vectors[static_cast<std::size_t>(p.k - 1) / lanes];
      } else if (p.k <= held_rows && (Vec<T>::masks_memory ? p.n <= lanes : p.n == lanes) &&
                 p.a.column_stride == 1 && p.b.column_stride == 1 && p.c.column_stride == 1) {
        return by_depth[p.k - 1];
      }
    }
  }
  return is_column ? multiply_column<T> : multiply_unheld<T>;
}

template <class T>
SmallKernel<T> small_kernel(const Gemm<T>& p) {
  return choose_small(p);
}

// The kernels return its result, so that it can jump to them and needs no frame.
template <class T>
bool multiply_small(const Gemm<T>& p) {
  return choose_small(p)(p);
}

template <class T, int height>
HWY_INLINE void add_scaled_rows(T* sums, const T* x, int64_t x_step, const T* b, int64_t stride,
                                int64_t columns) {
  using V = Vec<T>;
  V factors[height];
  for (int r = 0; r < height; ++r) factors[r] = x[r * x_step];
  for_vectors<T>(0, columns, [&](int64_t at, auto... tail) HWY_ATTR {
    V sum = V::load(sums + at);
#pragma GCC unroll 8
    for (int r = 0; r < height; ++r)
      sum = multiply_add(factors[r], V::load(b + r * stride + at, tail...), sum);
    sum.store(sums + at);
  });
}

template <class T>
HWY_FLATTEN void combine_rows(T* sums, const T* x, int64_t x_step, const T* b, int64_t stride,
                              int64_t depth, int64_t columns) {
  constexpr int group = 8;
  const int64_t gap = depth / group;  // as in `dots`
  for (int64_t r = 0; r < gap; ++r) {
    add_scaled_rows<T, group>(sums, x + r * x_step, gap * x_step, b + r * stride, gap * stride,
                              columns);
  }
  for (int64_t r = gap * group; r < depth; ++r)
    add_scaled_rows<T, 1>(sums, x + r * x_step, x_step, b + r * stride, stride, columns);
}

template <class T>
HWY_FLATTEN void write_row(const Gemm<T>& p, int64_t row, int64_t left, Matrix<const T> sums,
                           int64_t parts, int64_t columns) {
  using V = Vec<T>;
  T* const c = p.c.from(row, left).data;
  const T* const bias = p.bias;
  const T alpha = p.alpha;
  const T beta = p.beta;
  for_vectors<T>(0, columns, [&](int64_t at, auto... tail) HWY_ATTR {
    V sum = V::load(sums.data + at, tail...);
    for (int64_t i = 1; i < parts; ++i) sum += V::load(sums.from(i, 0).data + at, tail...);
    sum *= alpha;
    if (bias != nullptr) sum += V::load(bias + left + at, tail...);
    if (beta != 0) sum = multiply_add(V::load(c + at, tail...), V(beta), sum);
    sum.store(c + at, tail...);
  });
}

template <class T>
constexpr products::Kernels<T> product_kernels{Vec<T>::lanes, widest_tile<T>* Vec<T>::lanes,
                                               masks_loads,   multiply<T>,
                                               pack<T>,       dots<T>,
                                               dot<T>,        combine_rows<T>,
                                               write_row<T>};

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

template <class T>
bool multiply_small(const Gemm<T>& product) {
  return product.finish == nullptr && ND_DISPATCH(multiply_small<T>)(product);
}

template bool multiply_small(const Gemm<float>&);
template bool multiply_small(const Gemm<double>&);
template bool multiply_small(const Gemm<std::int32_t>&);
template bool multiply_small(const Gemm<std::int64_t>&);

template <class T>
SmallKernel<T> small_kernel(const Gemm<T>& product) {
  return ND_DISPATCH(small_kernel<T>)(product);
}

template SmallKernel<float> small_kernel(const Gemm<float>&);
template SmallKernel<double> small_kernel(const Gemm<double>&);
template SmallKernel<std::int32_t> small_kernel(const Gemm<std::int32_t>&);
template SmallKernel<std::int64_t> small_kernel(const Gemm<std::int64_t>&);

kernel::MapFunction axpy_kernel(DType dtype) { return ND_DISPATCH(axpy_kernel)(dtype); }

}  // namespace nd::products
#endif
