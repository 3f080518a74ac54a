#include "conv/col2im.h"

#include <nd/kernel/gemm.h>
#include <nd/kernel/parallel.h>

#include <algorithm>

#include "conv/tiles.h"

namespace nd::nn::conv {
namespace {

/// Adds the gradients of one row of windows, given as [KH, KW, C, outputs], to a row-major image.
template <class T>
void add_windows(const Geometry& geometry, std::int64_t channels, const T* windows,
                 std::int64_t pitch, const Tile& tile, std::int64_t row, T* image) {
  const Slide& height = geometry.height;
  const Slide& width = geometry.width;
  for (std::int64_t j = 0; j < width.kernel; ++j) {
    const std::int64_t start = tile.first[2] * width.stride + j * width.dilation - width.before;
    const auto outputs_below = [&](std::int64_t column) {
      if (column <= start) return std::int64_t{0};
      return std::min(kernel::ceil_div(column - start, width.stride), tile.extents[2]);
    };
    const std::int64_t first = outputs_below(0), end = outputs_below(width.size);
    for (std::int64_t i = 0; i < height.kernel; ++i) {
      const std::int64_t y = row * height.stride + i * height.dilation - height.before;
      for (std::int64_t c = 0; c < channels && y >= 0 && y < height.size; ++c) {
        const T* source = windows + ((i * width.kernel + j) * channels + c) * pitch;
        T* line = image + (c * height.size + y) * width.size;
        for (std::int64_t k = first; k < end; ++k) line[start + k * width.stride] += source[k];
      }
    }
  }
}

template <class T>
void scatter_as(const Geometry& geometry, const NDArray& dy, const NDArray& matrix,
                const NDArray& dx) {
  constexpr std::int64_t tile_pixels = 256;
  const std::int64_t outputs = dy.dim(1), depth = matrix.size() / outputs;
  const Tiling tiles({1, dy.dim(2), dy.dim(3)}, tile_pixels);
  // Windows overlap, so one thread has the whole of an image.
  kernel::parallel_for(
      dy.dim(0), dy(0).size() * depth / 8, [&](std::int64_t begin, std::int64_t end) {
        TileRows gradient(dy, tiles[0]);
        const kernel::Scratch windows(depth * tiles[0].pixels() * itemsize(dx.dtype()));
        NDArray image(dx(0).shape(), dx.dtype());
        for (std::int64_t n = begin; n < end; ++n) {
          image.assign(0);
          for (std::int64_t t = 0; t < tiles.count(); ++t) {
            Tile tile = tiles[t];
            tile.first[0] = n;
            const Rows rows = gradient.select(tile, 0, outputs);
            gradient.load();
            kernel::gemm(kernel::Gemm<T>{depth,
                                         tile.pixels(),
                                         outputs,
                                         {matrix.data<const T>(), outputs},
                                         {static_cast<const T*>(rows.data), 1, rows.stride},
                                         {windows.data<T>(), tile.pixels()}});
            for (std::int64_t i = 0; i < tile.extents[1]; ++i) {
              add_windows(geometry, dx.dim(1), windows.data<T>() + i * tile.extents[2],
                          tile.pixels(), tile, tile.first[1] + i, image.data<T>());
            }
          }
          dx(n).assign(image);
        }
      });
}

}  // namespace

void col2im_input_gradient(const Geometry& geometry, const NDArray& dy, const NDArray& weight,
                           const NDArray& dx) {
  const NDArray matrix = weight.permute({2, 3, 1, 0}).contiguous();
  (dx.dtype() == f32 ? scatter_as<float> : scatter_as<double>)(geometry, dy, matrix, dx);
}

}  // namespace nd::nn::conv
