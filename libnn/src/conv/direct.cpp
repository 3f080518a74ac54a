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

/// The bytes of `b` that are packed at a time. They stay in L1 while the rows of `a` stream by.
constexpr std::int64_t panel_bytes = 24 << 10;

/// A slice of a product's depth, over the columns that one register block spans.
template <class T>
struct Panel {
  const T* a;
  std::span<const std::int64_t> row_offsets;
  std::span<const std::int64_t> depth_offsets;
  const T* b;  ///< Dense, and padded to whole vectors.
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
      for (int j = 0; j < vectors; ++j) factors[j] = V::load(b + j * V::lanes);
      b += width;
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
    for (std::int64_t row = 0; row < std::ssize(panel.row_offsets); row += rows) block(panel, row);
  }

  /// Computes as many columns from `column` on as these blocks suit, and returns where it stopped.
  static HWY_NOINLINE std::int64_t multiply(const Product& product, std::int64_t column,
                                            T* packed) {
    const auto& windows = product.windows;
    const auto row_offsets = product.is_transposed ? windows.taps : windows.pixels;
    const auto depth_offsets = product.is_transposed ? windows.pixels : windows.taps;
    const std::int64_t depth = std::ssize(depth_offsets);
    const std::int64_t panels = kernel::ceil_div(depth, panel_bytes / (width * sizeof(T)));
    const std::int64_t step = kernel::ceil_div(depth, panels);
    for (; column + (vectors > 1 ? width : 1) <= product.columns; column += width) {
      const std::int64_t columns = std::min(width, product.columns - column);
      const T* a = static_cast<const T*>(windows.data) + (is_channelwise ? column : 0);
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
        multiply_panel({a, row_offsets, depth_offsets.subspan(k, count), b, c, product.c.stride,
                        columns, adds ? c : bias, adds ? product.c.stride : 0});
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
void direct_as(const Product& product, T* packed) {
  constexpr bool has_32_registers = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64;
  std::int64_t column = 0;
  if constexpr (has_32_registers) column = Blocks<T, 6, 4, false>::multiply(product, 0, packed);
  column = Blocks < T, has_32_registers ? 8 : 6, 2, false > ::multiply(product, column, packed);
  Blocks<T, 8, 1, false>::multiply(product, column, packed);
}

// Five rows divide the 9, 25 or 49 taps of a weight gradient with little waste.
template <class T>
void channelwise_as(const Product& product, T* packed) {
  const std::int64_t column = Blocks<T, 5, 2, true>::multiply(product, 0, packed);
  Blocks<T, 5, 1, true>::multiply(product, column, packed);
}

void multiply_in_place(const Product& product, bool is_channelwise) {
  const kernel::Scratch packed(panel_bytes);
  if (product.dtype == f32) {
    (is_channelwise ? channelwise_as<float> : direct_as<float>)(product, packed.data<float>());
  } else {
    (is_channelwise ? channelwise_as<double> : direct_as<double>)(product, packed.data<double>());
  }
}

}  // namespace
}  // namespace nd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nd::nn::conv {

void multiply_direct(const Product& product) { ND_DISPATCH(multiply_in_place)(product, false); }

void multiply_channelwise(const Product& product) { ND_DISPATCH(multiply_in_place)(product, true); }

}  // namespace nd::nn::conv
#endif
