#include "conv/winograd.h"

#include <nd/kernel/arrays.h>
#include <nd/kernel/gemm.h>
#include <nd/kernel/parallel.h>

#include <algorithm>

#include "conv/tiles.h"
#include "conv/winograd_kernels.h"

// Here a tile's "pixels" are squares of 2x2 outputs. Each square becomes 16 points, and each point
// is a product of its own: [squares, C] times [C, O].

namespace nd::nn::conv {
namespace {

using kernel::advance;
using kernel::ceil_div;

constexpr std::int64_t point_count = 16;

/// Sixteen dense matrices. The gap between them keeps them out of each other's cache sets.
class Points {
 public:
  Points(std::int64_t rows, std::int64_t columns, DType dtype)
      : columns_(columns),
        pitch_((ceil_div(rows * columns, 16) | 1) * 16),
        dtype_(dtype),
        memory_(point_count * pitch_ * itemsize(dtype)) {}

  /// The squares from this row on.
  [[nodiscard]] Squares from(std::int64_t row) const {
    return {advance(memory_.data(), dtype_, row * columns_), 4 * pitch_, pitch_, columns_};
  }
  template <class T>
  [[nodiscard]] kernel::Matrix<T> matrix(std::int64_t point) const {
    return {memory_.data<T>() + point * pitch_, columns_};
  }

 private:
  std::int64_t columns_;
  std::int64_t pitch_;
  DType dtype_;
  kernel::Scratch memory_;
};

/// `c = a * b + beta * c` at every point, with `a` transposed if so asked.
void multiply_points(DType dtype, std::int64_t m, std::int64_t n, std::int64_t k, const Points& a,
                     const Points& b, const Points& c, bool transposes = false, int beta = 0) {
  // Rounding errors line up where terms are equal, as in a flat image, so sums are made in short
  // chains. Chains half as long would take a sixth more time.
  constexpr std::int64_t longest_chain = 32;
  const std::int64_t depth = ceil_div(k, ceil_div(k, longest_chain));
  const auto run = [&]<class T>(T factor) {
    for (std::int64_t p = 0; p < point_count; ++p) {
      const kernel::Matrix<const T> left =
          transposes ? a.matrix<const T>(p).t() : a.matrix<const T>(p);
      for (std::int64_t at = 0; at < k; at += depth) {
        kernel::gemm(kernel::Gemm<T>{m, n, std::min(depth, k - at), left.from(0, at),
                                     b.matrix<const T>(p).from(at, 0), c.matrix<T>(p), 1,
                                     at == 0 ? factor : 1});
      }
    }
  };
  dtype == f32 ? run(static_cast<float>(beta)) : run(static_cast<double>(beta));
}

/// The windows of `side` pixels that make up the squares, over an axis of `size`.
Slide square_slide(const Slide& slide, std::int64_t size, std::int64_t side, std::int64_t before) {
  return {.size = size,
          .kernel = side,
          .stride = 2,
          .before = before,
          .outputs = ceil_div(slide.outputs, 2)};
}

Tiling square_tiles(const NDArray& x, const NDArray& y) {
  // A tile's points should fit L2, yet be enough to repay reading the weights.
  constexpr std::int64_t tile_elements = 96 << 10, fewest_squares = 64;
  const std::int64_t fitting = tile_elements / (point_count * (x.dim(1) + y.dim(1)));
  return {{y.dim(0), ceil_div(y.dim(2), 2), ceil_div(y.dim(3), 2)},
          std::max(fitting, fewest_squares)};
}

/// One thread's access to the squares of an input, or of an output's gradient, as points.
class PointReader {
 public:
  PointReader(Transform which, const Geometry& g, const NDArray& a, const Tile& largest)
      : which_(which),
        a_(a),
        reader_(a,
                which == Transform::input
                    ? Geometry{square_slide(g.height, a.dim(2), 4, g.height.before),
                               square_slide(g.width, a.dim(3), 4, g.width.before)}
                    : Geometry{square_slide(g.height, a.dim(2), 2, 0),
                               square_slide(g.width, a.dim(3), 2, 0)},
                a.dim(1), largest),
        points_(largest.pixels(), a.dim(1), a.dtype()) {}

  const Points& read(const Tile& tile) {
    const Windows windows = reader_.read(tile);
    const Strides& strides = reader_.strides();
    for (std::int64_t first = 0; first < tile.pixels(); first += tile.extents[2]) {
      void* row = advance(windows.data, a_.dtype(), windows.pixels[first]);
      transform(which_, a_.dtype(), {row, strides[1], strides[2], 2 * strides[2]},
                points_.from(first), tile.extents[2], a_.dim(1));
    }
    return points_;
  }

 private:
  Transform which_;
  const NDArray& a_;
  WindowReader reader_;
  Points points_;
};

/// Turns a tile's points into pixels of `y`, through a buffer if squares would not fit there.
bool write_tile(const Points& points, const Tile& tile, const NDArray& bias, const NDArray& y) {
  const auto pixels = [&](int axis, std::int64_t side) {
    return range(side * tile.first[axis], side * (tile.first[axis] + tile.extents[axis]));
  };
  NDArray part = y(pixels(0, 1), all, pixels(1, 2), pixels(2, 2)).permute({0, 2, 3, 1});
  const Shape whole{tile.extents[0], 2 * tile.extents[1], 2 * tile.extents[2], y.dim(1)};
  const bool is_in_place = part.shape() == whole && part.stride(3) == 1;
  const NDArray target = is_in_place ? part : NDArray(whole, y.dtype());
  const Strides& strides = target.strides();
  bool is_finite = true;
  for (std::int64_t row = 0; row < tile.extents[0] * tile.extents[1]; ++row) {
    const std::int64_t offset =
        row / tile.extents[1] * strides[0] + row % tile.extents[1] * 2 * strides[1];
    const Squares to{advance(target.raw_data(), y.dtype(), offset), strides[1], strides[2],
                     2 * strides[2]};
    is_finite &= transform(Transform::output, y.dtype(), points.from(row * tile.extents[2]), to,
                           tile.extents[2], y.dim(1), bias.raw_data());
  }
  if (!is_in_place) part.assign(target(all, range(0, part.dim(1)), range(0, part.dim(2))));
  return is_finite;
}

/// The taps of a dense [3, 3, inputs, outputs] from this input on.
Squares taps_from(const NDArray& matrix, std::int64_t outputs, std::int64_t input) {
  const std::int64_t tap = matrix.size() / 9;
  return {advance(matrix.raw_data(), matrix.dtype(), input * outputs), 3 * tap, tap, outputs};
}

}  // namespace

bool winograd_convolve(const Geometry& geometry, const NDArray& x, const NDArray& matrix,
                       const NDArray& bias, const NDArray& y) {
  const DType dtype = x.dtype();
  const std::int64_t inputs = x.dim(1), outputs = y.dim(1);
  const Points weights(inputs, outputs, dtype);
  kernel::parallel_for(inputs, point_count * outputs, [&](std::int64_t begin, std::int64_t end) {
    transform(Transform::weight, dtype, taps_from(matrix, outputs, begin), weights.from(begin),
              end - begin, outputs);
  });

  const Tiling tiles = square_tiles(x, y);
  std::atomic<bool> is_finite = true;
  const std::int64_t work = y.size() * inputs / tiles.count();
  kernel::parallel_for(tiles.count(), work, [&](std::int64_t begin, std::int64_t end) {
    PointReader input(Transform::input, geometry, x, tiles[0]);
    const Points products(tiles[0].pixels(), outputs, dtype);
    for (std::int64_t t = begin; t < end; ++t) {
      const Tile tile = tiles[t];
      multiply_points(dtype, tile.pixels(), outputs, inputs, input.read(tile), weights, products);
      if (!write_tile(products, tile, bias, y)) is_finite = false;
    }
  });
  return is_finite;
}

bool winograd_weight_gradient(const Geometry& geometry, const NDArray& x, const NDArray& dy,
                              const NDArray& d_weight) {
  // As in the direct algorithm, fixed chunks of tiles are summed apart and then added in order.
  constexpr std::int64_t partial_elements = 1 << 22, tiles_per_chunk = 4;
  const DType dtype = x.dtype();
  const std::int64_t inputs = x.dim(1), outputs = dy.dim(1);
  const Tiling tiles = square_tiles(x, dy);
  const std::int64_t worthwhile =
      std::min(tiles.count() / tiles_per_chunk, partial_elements / d_weight.size()) / 2 * 2;
  const std::int64_t chunks = std::min(tiles.count(), std::clamp<std::int64_t>(worthwhile, 2, 16));
  const NDArray sums({chunks, 3, 3, inputs, outputs}, dtype);
  std::atomic<bool> is_finite = true;
  kernel::parallel_for(
      chunks, dy.size() * inputs / chunks, [&](std::int64_t begin, std::int64_t end) {
        PointReader input(Transform::input, geometry, x, tiles[0]);
        PointReader gradient(Transform::output_gradient, geometry, dy, tiles[0]);
        const Points sum(inputs, outputs, dtype);
        for (std::int64_t chunk = begin; chunk < end; ++chunk) {
          const std::int64_t first = chunk * tiles.count() / chunks;
          for (std::int64_t t = first; t < (chunk + 1) * tiles.count() / chunks; ++t) {
            multiply_points(dtype, inputs, outputs, tiles[t].pixels(), input.read(tiles[t]),
                            gradient.read(tiles[t]), sum, true, t > first ? 1 : 0);
          }
          const Squares taps = taps_from(sums(chunk), outputs, 0);
          if (!transform(Transform::weight_gradient, dtype, sum.from(0), taps, inputs, outputs)) {
            is_finite = false;
          }
        }
      });
  d_weight.permute({2, 3, 1, 0}).assign(sums.sum(0));
  return is_finite;
}

}  // namespace nd::nn::conv
