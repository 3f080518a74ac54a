#include <nd/kernel/arrays.h>
#include <nd/kernel/gemm.h>
#include <nd/kernel/scratch.h>
#include <nd/ops/products.h>

#include <algorithm>
#include <cstring>

#include "conv/products.h"

namespace nd::nn::conv {
namespace {

template <class T>
void write_windows(T* matrix, const Windows& windows, std::span<const std::int64_t> pixels) {
  const auto depth = std::ssize(windows.taps);
  for (const std::int64_t pixel : pixels) {
    const T* window = static_cast<const T*>(windows.data) + pixel;
    if (windows.run < 8) {  // too short to repay a call
      for (std::int64_t k = 0; k < depth; ++k) matrix[k] = window[windows.taps[k]];
    } else {
      for (std::int64_t k = 0; k < depth; k += windows.run) {
        std::memcpy(matrix + k, window + windows.taps[k], windows.run * sizeof(T));
      }
    }
    matrix += depth;
  }
}

void multiply(const kernel::Gemm<float>& product) { kernel::gemm(product); }
void multiply(const kernel::Gemm<double>& product) { kernel::gemm(product); }

void multiply(const kernel::Gemm<std::int64_t>& product) {
  const auto array = [](auto matrix, std::int64_t rows, std::int64_t columns) {
    return kernel::borrow(const_cast<std::int64_t*>(matrix.data), i64, {rows, columns},
                          {matrix.row_stride, matrix.column_stride});
  };
  NDArray c = array(product.c, product.m, product.n);
  nd::gemm(array(product.a, product.m, product.k), array(product.b, product.k, product.n), c,
           {.beta = static_cast<double>(product.beta)});
  if (product.bias != nullptr) {
    c.addi(array(kernel::Matrix<const std::int64_t>{product.bias, 0}, 1, product.n));
  }
}

template <class T>
void multiply_as(const Product& product) {
  constexpr std::int64_t buffer_bytes = 512 << 10, fewest_pixels = 64;
  const std::int64_t depth = std::ssize(product.windows.taps);
  const std::int64_t pixels = std::ssize(product.windows.pixels);
  const std::int64_t row_bytes = depth * itemsize(product.dtype);
  const std::int64_t step = std::min(pixels, std::max(buffer_bytes / row_bytes, fewest_pixels));
  const kernel::Scratch buffer(step * row_bytes);
  const kernel::Matrix<const T> a{buffer.data<T>(), depth};
  const kernel::Matrix<const T> b{static_cast<const T*>(product.b.data), product.b.stride};
  const kernel::Matrix<T> c{static_cast<T*>(product.c.data), product.c.stride};
  for (std::int64_t first = 0; first < pixels; first += step) {
    const std::int64_t count = std::min(step, pixels - first);
    write_windows(buffer.data<T>(), product.windows, product.windows.pixels.subspan(first, count));
    if (product.is_transposed) {
      const T beta = product.accumulates || first > 0 ? 1 : 0;
      multiply(kernel::Gemm<T>{depth, product.columns, count, a.t(), b.from(first, 0), c, 1, beta});
    } else {
      multiply(kernel::Gemm<T>{count, product.columns, depth, a, b, c.from(first, 0), 1, 0,
                               static_cast<const T*>(product.bias)});
    }
  }
}

}  // namespace

void multiply_im2col(const Product& product) {
  if (product.dtype == f32) return multiply_as<float>(product);
  product.dtype == f64 ? multiply_as<double>(product) : multiply_as<std::int64_t>(product);
}

}  // namespace nd::nn::conv
