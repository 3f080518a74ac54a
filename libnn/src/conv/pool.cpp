#include <nd/kernel/arrays.h>
#include <nd/kernel/dtypes.h>
#include <nd/kernel/fail.h>
#include <nd/kernel/parallel.h>
#include <nd/kernel/scratch.h>
#include <nd/nn/pool.h>
#include <nd/ops/arithmetic.h>

#include <algorithm>

#include "conv/geometry.h"
#include "conv/pool_kernels.h"

namespace nd::nn {
namespace {

using conv::as_images;
using conv::PoolPass;
using kernel::ceil_div;

std::vector<conv::Reach> reaches_of(std::string_view op, const conv::Slide& slide,
                                    bool counts_padding) {
  std::vector<conv::Reach> reaches;
  for (std::int64_t i = 0; i < slide.outputs; ++i) {
    const std::int64_t start = i * slide.stride - slide.before;
    const auto taps_below = [&](std::int64_t end) -> std::int64_t {
      if (end <= start) return 0;
      return end >= start + slide.span() ? slide.kernel : ceil_div(end - start, slide.dilation);
    };
    const std::int64_t skipped = taps_below(0), taps = taps_below(slide.size) - skipped;
    if (taps == 0) {
      fail("{}: window {} holds only padding (size {}, kernel {}, dilation {}, padding {})", op, i,
           slide.size, slide.kernel, slide.dilation, slide.before);
    }
    reaches.push_back({start + skipped * slide.dilation, taps,
                       counts_padding ? taps_below(slide.size + slide.after) : taps});
  }
  return reaches;
}

/// One thread's access to some channels of one image as a Plane: in place if the channels are
/// adjacent, and otherwise through a buffer. It does nothing for an array that is not defined.
class PlaneAccess {
 public:
  PlaneAccess(const NDArray& a, std::int64_t most_channels)
      : a_(a),
        is_staged_(is_staged(a)),
        buffer_(is_staged_ ? a.dim(2) * a.dim(3) * most_channels * itemsize(a.dtype()) : 1) {}

  static bool is_staged(const NDArray& a) {
    return a.defined() && a.stride(1) != 1 && a.dim(1) > 1;
  }

  conv::Plane select(std::int64_t image, std::int64_t first_channel, std::int64_t channels) {
    if (!a_.defined()) return {};
    const Strides& from = a_.strides();
    const Shape shape{a_.dim(2), a_.dim(3), channels};
    const std::int64_t origin = image * from[0] + first_channel * from[1];
    part_ = kernel::borrow(kernel::advance(a_.raw_data(), a_.dtype(), origin), a_.dtype(), shape,
                           {from[2], from[3], from[1]});
    plane_ = is_staged_ ? kernel::borrow(buffer_.data(), a_.dtype(), shape, dense_strides(shape))
                        : part_;
    return {plane_.raw_data(), plane_.strides()[0], plane_.strides()[1]};
  }

  void load() {
    if (is_staged_) plane_.assign(part_);
  }
  void store() {
    if (is_staged_) part_.assign(plane_);
  }

 private:
  const NDArray& a_;
  bool is_staged_;
  kernel::Scratch buffer_;
  NDArray part_;
  NDArray plane_;
};

/// A pooling whose arguments have been checked.
class Pooling {
 public:
  template <int N>
  Pooling(std::string_view op, const NDArray& x, const PoolOptions<N>& options) : op_(op), x_(x) {
    conv::check_rank(op, "input", x, N);
    PerAxis<N> stride = options.stride;
    for (int axis = 0; axis < N; ++axis) {
      if (stride[axis] == 0) stride.values[axis] = options.kernel[axis];
    }
    geometry_ = conv::geometry_of(op, x.shape(), options.kernel, stride, options.padding,
                                  options.dilation, options.ceil_mode);
    output_ = conv::output_shape(x.shape(), x.dim(1), geometry_);
    rows_ = reaches_of(op, geometry_.height, options.count_include_pad);
    columns_ = reaches_of(op, geometry_.width, options.count_include_pad);
  }

  [[nodiscard]] NDArray max() const {
    return forward(PoolPass::max, exact_dtype(f32)).as(x_.dtype());
  }

  [[nodiscard]] MaxPooled max_with_indices() const {
    return {max(), forward(PoolPass::argmax, exact_dtype(f64)).as(i64)};
  }

  [[nodiscard]] NDArray average() const {
    const DType result = kernel::real_dtype(x_.dtype());
    return forward(PoolPass::average, promote(result, f32)).as(result);
  }

  [[nodiscard]] NDArray backward(PoolPass pass, const NDArray& dy) const {
    conv::check_output_gradient(op_, dy, output_);
    const DType met = promote(x_.dtype(), dy.dtype()), result = kernel::real_dtype(met);
    // The kernel numbers a window's taps in the dtype that it computes in.
    const bool fits_f32 = is_floating(x_.dtype()) && taps() <= 1 << 24;
    const DType work = promote(result, fits_f32 ? f32 : f64);
    const NDArray dx = conv::allocate_images(x_, x_.shape(), work);
    run(pass, pass == PoolPass::max_backward ? as_images(x_).as(work) : NDArray(),
        as_images(dy).as(work), as_images(dx));
    return dx.as(result);
  }

 private:
  [[nodiscard]] std::int64_t taps() const {
    return std::min(geometry_.height.kernel, geometry_.height.size) *
           std::min(geometry_.width.kernel, geometry_.width.size);
  }

  /// The first kernel dtype, from `narrowest` up, that holds every value of the input's.
  [[nodiscard]] DType exact_dtype(DType narrowest) const {
    const DType dtype = x_.dtype();
    if (dtype == u64) fail<DTypeError>("{}: cannot pool u64; cast it to i64 or f64", op_);
    if (is_floating(dtype)) return promote(dtype, narrowest);
    return itemsize(dtype) <= 2 ? narrowest : i64;
  }

  [[nodiscard]] NDArray forward(PoolPass pass, DType work) const {
    NDArray y = conv::allocate_images(x_, output_, work);
    run(pass, as_images(x_).as(work), as_images(y), {});
    return y;
  }

  /// How many channels a job takes: few enough to share out small batches and, if they must be
  /// transposed, to stay in L2.
  [[nodiscard]] std::int64_t channels_per_job(bool is_staged) const {
    constexpr std::int64_t vector = 16, wanted_jobs = 8, staged_elements = 32 << 10;
    std::int64_t vectors = ceil_div(ceil_div(x_.dim(1), vector), ceil_div(wanted_jobs, x_.dim(0)));
    if (is_staged) {
      const std::int64_t pixels = geometry_.height.size * geometry_.width.size;
      vectors = std::clamp<std::int64_t>(staged_elements / (pixels * vector), 1, vectors);
    }
    return std::min(vectors * vector, x_.dim(1));
  }

  void run(PoolPass pass, const NDArray& x, const NDArray& y, const NDArray& dx) const {
    if (y.size() == 0) return;
    const std::int64_t channels = x_.dim(1);
    const std::int64_t step =
        channels_per_job(PlaneAccess::is_staged(x) || PlaneAccess::is_staged(dx));
    const std::int64_t parts = ceil_div(channels, step), jobs = x_.dim(0) * parts;
    kernel::parallel_for(jobs, y.size() / jobs * taps(), [&](std::int64_t begin, std::int64_t end) {
      PlaneAccess input(x, step), output(y, step), input_gradient(dx, step);
      for (std::int64_t job = begin; job < end; ++job) {
        const std::int64_t image = job / parts, first = job % parts * step;
        const std::int64_t count = std::min(step, channels - first);
        const conv::PoolJob work{.pass = pass,
                                 .dtype = y.dtype(),
                                 .rows = rows_,
                                 .columns = columns_,
                                 .row_dilation = geometry_.height.dilation,
                                 .column_dilation = geometry_.width.dilation,
                                 .input_height = geometry_.height.size,
                                 .input_width = geometry_.width.size,
                                 .channels = count,
                                 .input = input.select(image, first, count),
                                 .output = output.select(image, first, count),
                                 .input_gradient = input_gradient.select(image, first, count)};
        input.load();
        if (dx.defined()) output.load();
        conv::pool_image(work);
        (dx.defined() ? input_gradient : output).store();
      }
    });
  }

  std::string_view op_;
  const NDArray& x_;
  conv::Geometry geometry_;
  Shape output_;
  std::vector<conv::Reach> rows_;
  std::vector<conv::Reach> columns_;
};

/// The input of a global pooling as [N, C, H, W].
NDArray whole_images(std::string_view op, const NDArray& x) {
  if ((x.rank() != 3 && x.rank() != 4) || x.dim(2) == 0 || x.dim(-1) == 0) {
    fail<ShapeError>("{}: the input must be [N, C, L] or [N, C, H, W] and have pixels, not {}", op,
                     x.shape());
  }
  return as_images(x);
}

/// The gradient of a global pooling's output as [N, C, 1, 1].
NDArray per_image(std::string_view op, const NDArray& x, const NDArray& dy) {
  conv::check_output_gradient(op, dy, {x.dim(0), x.dim(1)});
  return dy(all, all, newaxis, newaxis);
}

}  // namespace

NDArray max_pool2d(const NDArray& input, const Pool2dOptions& options) {
  return Pooling("max_pool2d", input, options).max();
}

MaxPooled max_pool2d_with_indices(const NDArray& input, const Pool2dOptions& options) {
  return Pooling("max_pool2d", input, options).max_with_indices();
}

NDArray max_pool2d_backward(const NDArray& input, const NDArray& output_gradient,
                            const Pool2dOptions& options) {
  return Pooling("max_pool2d_backward", input, options)
      .backward(PoolPass::max_backward, output_gradient);
}

NDArray avg_pool2d(const NDArray& input, const Pool2dOptions& options) {
  return Pooling("avg_pool2d", input, options).average();
}

NDArray avg_pool2d_backward(const NDArray& input, const NDArray& output_gradient,
                            const Pool2dOptions& options) {
  return Pooling("avg_pool2d_backward", input, options)
      .backward(PoolPass::average_backward, output_gradient);
}

NDArray max_pool1d(const NDArray& input, const Pool1dOptions& options) {
  return Pooling("max_pool1d", input, options).max();
}

MaxPooled max_pool1d_with_indices(const NDArray& input, const Pool1dOptions& options) {
  return Pooling("max_pool1d", input, options).max_with_indices();
}

NDArray max_pool1d_backward(const NDArray& input, const NDArray& output_gradient,
                            const Pool1dOptions& options) {
  return Pooling("max_pool1d_backward", input, options)
      .backward(PoolPass::max_backward, output_gradient);
}

NDArray avg_pool1d(const NDArray& input, const Pool1dOptions& options) {
  return Pooling("avg_pool1d", input, options).average();
}

NDArray avg_pool1d_backward(const NDArray& input, const NDArray& output_gradient,
                            const Pool1dOptions& options) {
  return Pooling("avg_pool1d_backward", input, options)
      .backward(PoolPass::average_backward, output_gradient);
}

NDArray global_max_pool(const NDArray& input) {
  return whole_images("global_max_pool", input).max({2, 3});
}

NDArray global_max_pool_backward(const NDArray& input, const NDArray& output_gradient) {
  constexpr std::string_view op = "global_max_pool_backward";
  const NDArray x = whole_images(op, input);
  return Pooling(op, x, Pool2dOptions{.kernel = {x.dim(2), x.dim(3)}})
      .backward(PoolPass::max_backward, per_image(op, x, output_gradient))
      .reshape(input.shape());
}

NDArray global_avg_pool(const NDArray& input) {
  return whole_images("global_avg_pool", input).mean({2, 3});
}

NDArray global_avg_pool_backward(const NDArray& input, const NDArray& output_gradient) {
  constexpr std::string_view op = "global_avg_pool_backward";
  const NDArray x = whole_images(op, input);
  const NDArray share = per_image(op, x, output_gradient) / (x.dim(2) * x.dim(3));
  NDArray dx = conv::allocate_images(input, input.shape(), share.dtype());
  as_images(dx).assign(share);
  return dx;
}

}  // namespace nd::nn
