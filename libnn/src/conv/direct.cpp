#include <nd/kernel/dispatch.h>
#include <nd/kernel/parallel.h>
#include <nd/kernel/scratch.h>

#include <algorithm>

#include "conv/products.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "conv/direct.cpp"
#include <hwy/foreach_target.h>

#include <nd/kernel/vec-inl.h>

HWY_BEFORE_NAMESPACE();
namespace nd::HWY_NAMESPACE {
namespace {

using nn::conv::Product;

/// The most rows of `b` that are packed at a time. They stay in L1 while the rows of `a` stream by,
/// and their terms are summed apart, because rounding errors grow with the length of a chain.
constexpr std::int64_t panel_depth = 128;

/// A slice of a product's depth, over the columns that one register block spans.
template <class T>
struct Panel {
  const T* a;
  std::span<const std::int64_t> row_offsets;
  std::span<const std::int64_t> depth_offsets;
  const T* b;
  std::int64_t b_stride;  ///< Only a channelwise product has one; others pack `b` in whole vectors.
  T* c;
  std::int64_t c_stride;
  std::int64_t columns;
  const T* addend;  ///< Null, a bias (with a stride of 0) or `c` itself.
  std::int64_t addend_stride;
};

/// Products in blocks of `rows` by `vectors` registers. Only a block of one vector may be partial.
template <class T, int rows, int vectors, bool is_channelwise>
struct Blocks {
  using V = Vec<T>;
  static constexpr std::int64_t width = vectors * V::lanes;

  static HWY_INLINE V load(const T* source, std::int64_t columns) {
    return vectors > 1 || columns == width ? V::load(source) : V::load(source, columns);
  }

  static HWY_INLINE void store(V value, T* destination, std::int64_t columns) {
    vectors > 1 || columns == width ? value.store(destination) : value.store(destination, columns);
  }

  static HWY_INLINE void block(const Panel<T>& panel, std::int64_t first_row) {
    const std::int64_t live = std::ssize(panel.row_offsets) - first_row;
    const std::int64_t columns = panel.columns;
    const T* a[rows];
    V sums[rows][vectors];
#pragma GCC unroll 16
    for (int i = 0; i < rows; ++i) {
      // Rows past the end repeat the first, and are not stored.
      a[i] = panel.a + panel.row_offsets[first_row + (i < live ? i : 0)];
#pragma GCC unroll 4
      for (int j = 0; j < vectors; ++j) sums[i][j] = 0;
    }
    const T* b = panel.b;
    for (const std::int64_t offset : panel.depth_offsets) {
      V factors[vectors];
#pragma GCC unroll 4
      for (int j = 0; j < vectors; ++j) {
        factors[j] = load(b + j * V::lanes, is_channelwise ? columns : width);
      }
      b += is_channelwise ? panel.b_stride : width;
#pragma GCC unroll 16
      for (int i = 0; i < rows; ++i) {
#pragma GCC unroll 4
        for (int j = 0; j < vectors; ++j) {
          const V x = is_channelwise ? load(a[i] + offset + j * V::lanes, columns) : a[i][offset];
          sums[i][j] = fma(x, factors[j], sums[i][j]);
        }
      }
    }
#pragma GCC unroll 16
    for (int i = 0; i < rows; ++i) {
      if (i >= live) break;
      T* c = panel.c + (first_row + i) * panel.c_stride;
      const std::int64_t addend = (first_row + i) * panel.addend_stride;
#pragma GCC unroll 4
      for (int j = 0; j < vectors; ++j) {
        V sum = sums[i][j];
        if (panel.addend != nullptr) sum += load(panel.addend + addend + j * V::lanes, columns);
        store(sum, c + j * V::lanes, columns);
      }
    }
  }

  static HWY_NOINLINE void multiply_panel(const Panel<T> panel) {
    // The last few rows go two at a time where that still keeps the multipliers busy.
    constexpr int leftover = vectors == 4 ? 4 : 0;
    const std::int64_t count = std::ssize(panel.row_offsets);
    std::int64_t row = 0;
    for (; row + leftover < count; row += rows) block(panel, row);
    if constexpr (leftover > 0) {
      for (; row < count; row += 2) Blocks<T, 2, vectors, is_channelwise>::block(panel, row);
    }
  }

  /// Computes as many columns from `column` on as these blocks suit, and returns where it stopped.
  static HWY_NOINLINE std::int64_t multiply(const Product& product, std::int64_t column,
                                            T* packed) {
    const auto row_offsets = product.row_offsets(), depth_offsets = product.depth_offsets();
    const std::int64_t depth = std::ssize(depth_offsets);
    const std::int64_t panels = kernel::ceil_div(depth, panel_depth);
    const std::int64_t step = kernel::ceil_div(depth, panels);
    for (; column + (vectors > 1 ? width : 1) <= product.columns; column += width) {
      const std::int64_t columns = std::min(width, product.columns - column);
      const T* a = static_cast<const T*>(product.windows.data);
      T* c = static_cast<T*>(product.c.data) + column;
      const T* bias = product.bias ? static_cast<const T*>(product.bias) + column : nullptr;
      for (std::int64_t k = 0; k < depth; k += step) {
        const std::int64_t count = std::min(step, depth - k);
        const T* b = static_cast<const T*>(product.b.data) + k * product.b.stride + column;
        if (product.b.stride != width || columns != width) {
          pack(packed, b, product.b.stride, count, columns);
          b = packed;
        }
        const bool adds = product.accumulates || k > 0;
        multiply_panel({a, row_offsets, depth_offsets.subspan(k, count), b, width, c,
                        product.c.stride, columns, adds ? c : bias, adds ? product.c.stride : 0});
      }
    }
    return column;
  }

  static HWY_INLINE void pack(T* packed, const T* b, std::int64_t stride, std::int64_t count,
                              std::int64_t columns) {
    for (std::int64_t k = 0; k < count; ++k) {
      for (std::int64_t j = 0; j < width; j += V::lanes) {
        load(b + k * stride + j, columns).store(packed + k * width + j);
      }
    }
  }
};

template <class T>
void direct_as(const Product& product) {
  const kernel::Scratch space(panel_depth * 4 * sizeof(Vec<T>));
  T* packed = space.data<T>();
  std::int64_t column = 0;
  if constexpr (has_32_registers) column = Blocks<T, 6, 4, false>::multiply(product, 0, packed);
  constexpr int rows = has_32_registers ? 8 : 6;
  column = Blocks<T, rows, 2, false>::multiply(product, column, packed);
  Blocks<T, 8, 1, false>::multiply(product, column, packed);
}

/// True for three rows of three taps, where the next pixel's window is one tap further on.
bool can_slide(const Product& product) {
  const auto taps = product.windows.taps, pixels = product.windows.pixels;
  if (taps.size() != 9 || pixels.size() < 2) return false;
  const std::int64_t step = pixels[1] - pixels[0];
  for (std::size_t k = 0; k < taps.size(); ++k) {
    if (k % 3 != 0 && taps[k] - taps[k - 1] != step) return false;
  }
  return true;
}

/// One vector of channels over pixels that follow each other. The window stays in registers, so a
/// pixel costs three loads rather than nine. `nine` holds the weights, or their gradients.
template <class T, bool is_transposed, class... Count>
HWY_INLINE void slide(const Product& product, std::int64_t first, std::int64_t end,
                      std::int64_t column, Count... tail) {
  using V = Vec<T>;
  const auto taps = product.windows.taps;
  const auto by_tap = is_transposed ? product.c : product.b;
  const auto by_pixel = is_transposed ? product.b : product.c;
  const std::int64_t step = taps[1] - taps[0], offsets[] = {taps[2], taps[5], taps[8]};
  const T* x = static_cast<const T*>(product.windows.data) + product.windows.pixels[first] + column;
  T* const taps_data = static_cast<T*>(by_tap.data) + column;
  const V bias = product.bias ? V::load(static_cast<const T*>(product.bias) + column, tail...) : 0;
  V window[9], nine[9];
#pragma GCC unroll 9
  for (int k = 0; k < 9; ++k) {
    nine[k] = is_transposed ? 0 : V::load(taps_data + k * by_tap.stride, tail...);
    window[k] = k % 3 == 0 ? 0 : V::load(x + taps[k - 1], tail...);
  }
  for (std::int64_t pixel = first; pixel < end; ++pixel) {
    T* y = static_cast<T*>(by_pixel.data) + pixel * by_pixel.stride + column;
    V value = is_transposed ? V::load(y, tail...) : bias;
#pragma GCC unroll 9
    for (int k = 0; k < 9; ++k) {
      window[k] =
          k % 3 < 2 ? window[k + 1] : V::load(x + (pixel - first) * step + offsets[k / 3], tail...);
      if constexpr (is_transposed) {
        nine[k] = fma(window[k], value, nine[k]);
      } else {
        value = fma(window[k], nine[k], value);
      }
    }
    if constexpr (!is_transposed) value.store(y, tail...);
  }
  if constexpr (is_transposed) {
#pragma GCC unroll 9
    for (int k = 0; k < 9; ++k) {
      T* sum = taps_data + k * by_tap.stride;
      (product.accumulates || first > 0 ? nine[k] + V::load(sum, tail...) : nine[k])
          .store(sum, tail...);
    }
  }
}

template <class T, bool is_transposed>
HWY_NOINLINE void slide_rows(const Product product) {
  const auto pixels = product.windows.pixels;
  const std::int64_t step = pixels[1] - pixels[0], lanes = Vec<T>::lanes;
  // A stretch is walked once for each vector of channels, so it is kept short enough to prefetch.
  const std::int64_t longest = std::max<std::int64_t>(80 * lanes / product.columns, 4);
  for (std::int64_t first = 0, end = 0; first < std::ssize(pixels); first = end) {
    const std::int64_t limit = std::min(first + longest, std::ssize(pixels));
    for (++end; end < limit && pixels[end] - pixels[end - 1] == step;) ++end;
    std::int64_t column = 0;
    for (; column + lanes <= product.columns; column += lanes) {
      slide<T, is_transposed>(product, first, end, column);
    }
    if (column < product.columns) {
      slide<T, is_transposed>(product, first, end, column, product.columns - column);
    }
  }
}

// Nothing is reused from column to column, so each block of rows goes through all of them, which
// reads and writes memory in order. Five rows divide 9, 25 or 49 taps with little waste.
template <class T>
HWY_NOINLINE void channelwise_as(const Product product) {
  if (can_slide(product)) {
    return product.is_transposed ? slide_rows<T, true>(product) : slide_rows<T, false>(product);
  }
  constexpr std::int64_t rows = 5, depth_step = 50;
  using Wide = Blocks<T, rows, 2, true>;
  using Narrow = Blocks<T, rows, 1, true>;
  const auto row_offsets = product.row_offsets(), depth_offsets = product.depth_offsets();
  for (std::int64_t k = 0; k < std::ssize(depth_offsets); k += depth_step) {
    const auto slice =
        depth_offsets.subspan(k, std::min(depth_step, std::ssize(depth_offsets) - k));
    const bool adds = product.accumulates || k > 0;
    const auto* addend = static_cast<const T*>(adds ? product.c.data : product.bias);
    const auto from = [&](std::int64_t column) {
      return Panel<T>{static_cast<const T*>(product.windows.data) + column,
                      row_offsets,
                      slice,
                      static_cast<const T*>(product.b.data) + k * product.b.stride + column,
                      product.b.stride,
                      static_cast<T*>(product.c.data) + column,
                      product.c.stride,
                      std::min(Narrow::width, product.columns - column),
                      addend != nullptr ? addend + column : nullptr,
                      adds ? product.c.stride : 0};
    };
    for (std::int64_t row = 0; row < std::ssize(row_offsets); row += rows) {
      std::int64_t column = 0;
      for (; column + Wide::width <= product.columns; column += Wide::width) {
        Wide::block(from(column), row);
      }
      for (; column < product.columns; column += Narrow::width) Narrow::block(from(column), row);
    }
  }
}

}  // namespace
}  // namespace nd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nd::nn::conv {

void multiply_direct(const Product& product) {
  (product.dtype == f32 ? ND_DISPATCH(direct_as<float>) : ND_DISPATCH(direct_as<double>))(product);
}

void multiply_channelwise(const Product& product) {
  if (product.dtype == f32) return ND_DISPATCH(channelwise_as<float>)(product);
  ND_DISPATCH(channelwise_as<double>)(product);
}

}  // namespace nd::nn::conv
#endif
