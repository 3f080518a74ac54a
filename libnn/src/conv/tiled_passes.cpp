#include <nd/kernel/arrays.h>
#include <nd/kernel/parallel.h>

#include <algorithm>
#include <numeric>

#include "conv/col2im.h"
#include "conv/depthwise.h"
#include "conv/passes.h"
#include "conv/tiles.h"
#include "conv/winograd.h"

// All three passes are products of the same windows. Weights are read as [KH, KW, C, O], which is
// the right-hand matrix as it stands, with each group owning a range of its columns.

namespace nd::nn::conv {
namespace {

using kernel::advance;
using kernel::ceil_div;

/// A pass is cut into at least this many jobs where it can be.
constexpr std::int64_t wanted_jobs = 16;

Tiling tiles_of(const Geometry& geometry, const NDArray& x, const NDArray& y) {
  // A tile's input and output should fit L2, yet have enough pixels to repay reading the weights.
  constexpr std::int64_t tile_elements = 64 << 10, fewest_pixels = 128, most_pixels = 1024;
  const std::int64_t inputs = x.dim(1) * std::min(geometry.width.stride, most_pixels) *
                              std::min(geometry.height.stride, most_pixels);
  const std::int64_t fitting = std::max(tile_elements / (inputs + y.dim(1)), 2 * fewest_pixels);
  const std::int64_t share = y.size() / y.dim(1) / wanted_jobs;
  return {{y.dim(0), y.dim(2), y.dim(3)},
          std::clamp(std::min(fitting, share), fewest_pixels, most_pixels)};
}

/// A range of output channels.
struct Channels {
  std::int64_t first;
  std::int64_t count;
};

/// How a pass's output channels are shared out among jobs, and a tile's among products.
class ChannelPlan {
 public:
  ChannelPlan(const Problem& problem, const NDArray& x, const NDArray& y, std::int64_t pixel_jobs)
      : channels_(y.dim(1)),
        group_inputs_(x.dim(1) / problem.groups),
        group_outputs_(channels_ / problem.groups),
        is_im2col_(problem.algorithm == ConvAlgorithm::im2col),
        is_channelwise_(!is_im2col_ && channels_ > 1 && group_inputs_ == 1 && group_outputs_ == 1) {
    constexpr std::int64_t register_block = 64;
    const std::int64_t parts = is_channelwise_ ? 1 : ceil_div(wanted_jobs, pixel_jobs);
    step_ = ceil_div(ceil_div(channels_, register_block), parts) * register_block;
  }

  [[nodiscard]] bool is_channelwise() const { return is_channelwise_; }
  [[nodiscard]] std::int64_t parts() const { return ceil_div(channels_, step_); }
  [[nodiscard]] Channels operator[](std::int64_t part) const {
    return {part * step_, std::min(step_, channels_ - part * step_)};
  }

  /// Runs `whole`, whose columns are `channels` and whose windows are the first group's, by groups.
  void multiply(const Product& whole, Channels channels) const {
    if (is_channelwise_) return multiply_channelwise(whole);
    const DType dtype = whole.dtype;
    for (std::int64_t column = 0; column < channels.count;) {
      const std::int64_t group = (channels.first + column) / group_outputs_;
      const std::int64_t group_end = (group + 1) * group_outputs_ - channels.first;
      Product part = whole;
      part.windows.data = advance(whole.windows.data, dtype, group * group_inputs_);
      part.b.data = advance(whole.b.data, dtype, column);
      part.c.data = advance(whole.c.data, dtype, column);
      if (whole.bias != nullptr) part.bias = advance(whole.bias, dtype, column);
      part.columns = std::min(group_end, channels.count) - column;
      is_im2col_ ? multiply_im2col(part) : multiply_direct(part);
      column += part.columns;
    }
  }

 private:
  std::int64_t channels_;
  std::int64_t group_inputs_;
  std::int64_t group_outputs_;
  bool is_im2col_;
  bool is_channelwise_;
  std::int64_t step_;
};

/// The work of a whole pass, for `parallel_for`: a multiply-add is cheaper than a load and a store.
std::int64_t work_of(const NDArray& y, std::int64_t taps) { return y.size() * (1 + taps / 8); }

/// The convolution of `x` with `matrix`, a dense [KH, KW, C / groups, O].
void convolve(const Problem& problem, const NDArray& x, const NDArray& matrix, const NDArray& bias,
              const NDArray& y) {
  if (problem.algorithm == ConvAlgorithm::winograd &&
      winograd_convolve(problem.geometry, x, matrix, bias, y)) {
    return;
  }
  const Tiling tiles = tiles_of(problem.geometry, x, y);
  const ChannelPlan plan(problem, x, y, tiles.count());
  if (plan.is_channelwise() && depthwise_convolve(problem.geometry, x, matrix, bias, y)) return;
  const std::int64_t jobs = tiles.count() * plan.parts();
  const std::int64_t work = work_of(y, matrix.size() / y.dim(1)) / jobs;
  kernel::parallel_for(jobs, work, [&](std::int64_t begin, std::int64_t end) {
    WindowReader reader(x, problem.geometry, problem.groups, tiles[0]);
    TileRows output(y, tiles[0]);
    Product product{.dtype = y.dtype(), .is_transposed = false};
    for (std::int64_t job = begin; job < end; ++job) {
      const Tile tile = tiles[job / plan.parts()];
      const Channels channels = plan[job % plan.parts()];
      if (job == begin || channels.first == 0) product.windows = reader.read(tile);
      product.b = {advance(matrix.raw_data(), y.dtype(), channels.first), y.dim(1)};
      product.c = output.select(tile, channels.first, channels.count);
      product.columns = channels.count;
      if (bias.defined()) product.bias = advance(bias.raw_data(), y.dtype(), channels.first);
      plan.multiply(product, channels);
      output.store();
    }
  });
}

void forward(const Problem& problem, const NDArray& x, const NDArray& weight, const NDArray& bias,
             const NDArray& y) {
  convolve(problem, x, weight.permute({2, 3, 1, 0}).contiguous(), bias, y);
}

/// The inputs `phase`, `phase + stride`, ... of an axis are all reached by the same taps, so their
/// gradient is a plain convolution of the output's gradient with those taps reversed.
struct Phase {
  Slide slide;  ///< Over the output's gradient. Its kernel is 0 if no tap reaches the phase.
  Range taps;

  Phase(const Slide& original, std::int64_t phase) {
    const std::int64_t common = std::gcd(original.stride, original.dilation);
    const std::int64_t tap_step = original.stride / common;
    const auto distance = [&](std::int64_t tap) {
      return tap * original.dilation - original.before - phase;
    };
    std::int64_t last = original.kernel - 1;
    while (last >= 0 && distance(last) % original.stride != 0) --last;
    taps = range(last, none, -tap_step);
    slide = {.size = original.outputs,
             .kernel = last < 0 ? 0 : last / tap_step + 1,
             .dilation = original.dilation / common,
             .before = distance(last) / original.stride,
             .outputs = ceil_div(original.size - phase, original.stride)};
  }
};

void input_gradient(const Problem& problem, const NDArray& dy, const NDArray& weight,
                    const NDArray& dx) {
  constexpr std::int64_t few_channels = 6;
  if (dx.dim(1) <= few_channels && problem.groups == 1 && is_floating(dx.dtype()) &&
      problem.algorithm != ConvAlgorithm::winograd) {
    return col2im_input_gradient(problem.geometry, dy, weight, dx);
  }
  const auto& [height, width] = problem.geometry;
  const NDArray transposed =  // [KH, KW, O / groups, groups, C / groups]
      weight.reshape({problem.groups, -1, weight.dim(1), height.kernel, width.kernel})
          .permute({3, 4, 1, 0, 2});
  for (std::int64_t i = 0; i < std::min(height.stride, height.size); ++i) {
    const Phase down(height, i);
    for (std::int64_t j = 0; j < std::min(width.stride, width.size); ++j) {
      const Phase across(width, j);
      NDArray part = dx(all, all, range(i, none, height.stride), range(j, none, width.stride));
      if (down.slide.kernel == 0 || across.slide.kernel == 0) {
        part.assign(0);
      } else {
        convolve({{down.slide, across.slide}, problem.groups, problem.algorithm}, dy,
                 transposed(down.taps, across.taps).contiguous(), {}, part);
      }
    }
  }
}

void weight_gradient(const Problem& problem, const NDArray& x, const NDArray& dy,
                     const NDArray& d_weight) {
  if (problem.algorithm == ConvAlgorithm::winograd &&
      winograd_weight_gradient(problem.geometry, x, dy, d_weight)) {
    return;
  }
  // Each chunk of tiles has a sum of its own, and the sums are added in order. The chunks depend
  // only on the shapes, so the bits do not depend on the threads.
  constexpr std::int64_t partial_elements = 1 << 19;
  const Tiling tiles = tiles_of(problem.geometry, x, dy);
  const std::int64_t outputs = dy.dim(1);
  const std::int64_t chunks = std::min(
      {tiles.count(), wanted_jobs, std::max<std::int64_t>(partial_elements / d_weight.size(), 2)});
  const ChannelPlan plan(problem, x, dy, chunks);
  const NDArray sums({chunks, d_weight.dim(2), d_weight.dim(3), d_weight.dim(1), outputs},
                     x.dtype());
  const std::int64_t jobs = chunks * plan.parts();
  const std::int64_t work = work_of(dy, d_weight.size() / outputs) / jobs;
  kernel::parallel_for(jobs, work, [&](std::int64_t begin, std::int64_t end) {
    WindowReader reader(x, problem.geometry, problem.groups, tiles[0]);
    TileRows gradient(dy, tiles[0]);
    // A thread takes all of its parts of a chunk at once, to read each tile's windows only once.
    for (std::int64_t job = begin; job < end;) {
      const std::int64_t chunk = job / plan.parts();
      const std::int64_t next = std::min(end, (chunk + 1) * plan.parts());
      const std::int64_t first_tile = chunk * tiles.count() / chunks;
      for (std::int64_t t = first_tile; t < (chunk + 1) * tiles.count() / chunks; ++t) {
        const Windows windows = reader.read(tiles[t]);
        for (std::int64_t k = job; k < next; ++k) {
          const Channels channels = plan[k % plan.parts()];
          const Rows rows = gradient.select(tiles[t], channels.first, channels.count);
          gradient.load();
          void* sum = advance(sums.raw_data(), x.dtype(), chunk * d_weight.size() + channels.first);
          plan.multiply({.dtype = x.dtype(),
                         .windows = windows,
                         .is_transposed = true,
                         .b = rows,
                         .c = {sum, outputs},
                         .columns = channels.count,
                         .accumulates = t > first_tile},
                        channels);
        }
      }
      job = next;
    }
  });
  d_weight.permute({2, 3, 1, 0}).assign(chunks == 1 ? sums(0) : sums.sum(0));
}

}  // namespace

const Passes& tiled_passes() {
  static constexpr Passes passes{forward, input_gradient, weight_gradient};
  return passes;
}

}  // namespace nd::nn::conv
