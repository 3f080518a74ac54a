#include <nd/nn/conv.h>
#include <nd/nn/pool.h>

#include <cmath>

#include "validation/table.h"

namespace nd::validation {
namespace {

using std::int64_t;

enum class Use : std::uint8_t { convolution, plain_3, pooling };

/// A random window along one axis, with the geometry worked out from the definitions.
struct Axis {
  int64_t size = 1, kernel = 1, stride = 1, dilation = 1, before = 0, after = 0, outputs = 1;

  Axis() = default;
  Axis(Trial& trial, int64_t most, bool is_same, Use use, bool ceil_mode)
      : kernel(trial.integer(1, 4)), stride(trial.coin() ? 1 : trial.integer(1, 4)) {
    dilation = trial.coin() ? 1 : trial.integer(1, 3);
    if (use == Use::plain_3) {
      kernel = 3;
      stride = dilation = 1;
    }
    const int64_t span = (kernel - 1) * dilation + 1;
    size = span + trial.integer(trial.is_large() ? most / 2 : 0, most);
    before = after =
        trial.coin() ? 0 : trial.integer(0, use == Use::pooling ? kernel / 2 : span + 1);
    if (is_same) {
      const int64_t wanted = (size + stride - 1) / stride;
      const int64_t total = std::max<int64_t>(0, (wanted - 1) * stride + span - size);
      before = total / 2;
      after = total - before;
    }
    const auto fits = [&](int64_t i) { return i * stride + span <= before + size + after; };
    while (fits(outputs)) ++outputs;
    const bool leaves_rest = (outputs - 1) * stride + span < before + size + after;
    if (ceil_mode && leaves_rest && outputs * stride < before + size) ++outputs;
  }

  [[nodiscard]] int64_t input(int64_t output, int64_t tap) const {
    return output * stride + tap * dilation - before;
  }
  [[nodiscard]] bool holds(int64_t index) const { return index >= 0 && index < size; }
};

/// The two axes of an image; in one dimension the first is a unit axis that the shapes leave out.
template <int N>
struct Frame {
  bool is_same;
  Axis h, w;

  Frame(Trial& trial, Use use, bool ceil_mode = false) : is_same(trial.integer(0, 3) == 0) {
    const int64_t most = !trial.is_large() ? 5 : N == 2 ? 22 : 500;
    if (N == 2) h = Axis(trial, most, is_same, use, ceil_mode);
    w = Axis(trial, most, is_same, use, ceil_mode);
    trial.note("same", is_same);
    for (const Axis& a : {h, w}) {
      trial.note("kernel, stride, dilation, padding",
                 to_string(Shape{a.kernel, a.stride, a.dilation, a.before}));
    }
  }

  [[nodiscard]] Shape shape(int64_t first, int64_t second, int64_t Axis::*extent) const {
    return N == 2 ? Shape{first, second, h.*extent, w.*extent} : Shape{first, second, w.*extent};
  }
  [[nodiscard]] nn::PerAxis<N> both(int64_t Axis::*member) const {
    nn::PerAxis<N> values = h.*member;
    values.values.back() = w.*member;
    return values;
  }
  [[nodiscard]] nn::Padding<N> padding() const {
    return is_same ? nn::Padding<N>("same") : nn::Padding<N>(both(&Axis::before));
  }

  /// Calls `visit(output pixel, tap, input pixel)`, all row-major, for the taps inside the image.
  template <class Visit>
  void each_tap(const Visit& visit) const {
    for (int64_t pixel = 0; pixel < h.outputs * w.outputs; ++pixel) {
      for (int64_t tap = 0; tap < h.kernel * w.kernel; ++tap) {
        const int64_t i = h.input(pixel / w.outputs, tap / w.kernel);
        const int64_t j = w.input(pixel % w.outputs, tap % w.kernel);
        if (h.holds(i) && w.holds(j)) visit(pixel, tap, i * w.size + j);
      }
    }
  }
};

/// `a`, or half of the time a channels-last copy.
NDArray maybe_channels_last(Trial& trial, const NDArray& a) {
  if (trial.coin()) return a;
  if (a.rank() == 3) return a.permute({0, 2, 1}).dup(Order::c).permute({0, 2, 1});
  return a.permute({0, 2, 3, 1}).dup(Order::c).permute({0, 3, 1, 2});
}

/// Sums of products, with the sums of their magnitudes as the scale of the rounding errors.
struct Sums {
  Tensor values, scales;
  int64_t terms = 0;

  explicit Sums(const Shape& shape) : values(shape), scales(shape) {}
  void add(int64_t offset, Real term) {
    values[offset] += term;
    scales[offset] += std::abs(term);
    ++terms;
  }
  void expect(Trial& trial, const NDArray& got, std::string_view what) {
    if (is_integer(got.dtype())) {
      for (Real& value : values.values) value = wrap_to(static_cast<Wide>(value), got.dtype());
    }
    // Each addition may be off by half a unit, and equal terms make those errors line up. Long sums
    // are made in blocks, and half precision is summed in f32.
    const double per_sum = static_cast<double>(terms) / static_cast<double>(values.size() + 1);
    const double ulp = itemsize(got.dtype()) <= 2 ? 1 : 4 + std::min(per_sum, 128.0) / 2;
    trial.expect(got, values, {.ulp = ulp, .scales = &scales}, what);
  }
};

template <int N>
void check_convolution(Trial& trial, nn::ConvAlgorithm algorithm) {
  const bool is_winograd = algorithm == nn::ConvAlgorithm::winograd;
  const Frame<N> f(trial,
                   is_winograd || trial.integer(0, 3) == 0 ? Use::plain_3 : Use::convolution);
  // One side at a time is wide enough for every register block, which keeps the loops quick.
  const int64_t kind = trial.integer(is_winograd ? 2 : 0, 4);
  const int64_t wide = trial.integer(15, trial.is_large() ? 20 : 100);
  const int64_t groups = kind == 0 ? wide : kind == 1 ? trial.integer(2, 3) : 1;
  const int64_t ins = kind == 0 ? 1 : kind == 2 ? wide : trial.integer(1, 3);
  const int64_t outs = kind == 0 ? 1 : kind == 3 ? wide : trial.integer(1, 4);
  const int64_t batch = trial.extent(2, 3);
  const nn::ConvOptions<N> options{f.both(&Axis::stride), f.padding(), f.both(&Axis::dilation),
                                   groups, algorithm};
  trial.note("groups", static_cast<double>(groups));

  // Products of these integers are beyond f64, and their sums are still exact in long double.
  const double top = trial.dtype() == i64 ? 5e7 : is_integer(trial.dtype()) ? 100 : 2;
  const Domain domain{is_unsigned(trial.dtype()) ? 0 : -top, top};
  const NDArray input =
      maybe_channels_last(trial, trial.input(f.shape(batch, groups * ins, &Axis::size), domain));
  const NDArray weight = trial.input(f.shape(groups * outs, ins, &Axis::kernel), domain);
  const NDArray bias = trial.coin() ? trial.input({groups * outs}, domain) : NDArray();
  const NDArray gradient = maybe_channels_last(
      trial, trial.input(f.shape(batch, groups * outs, &Axis::outputs), domain));

  NDArray got;
  nn::ConvGradients got_back;
  if constexpr (N == 2) {
    got = trial.call([&] { return nn::conv2d(input, weight, bias, options); });
    got_back = nn::conv2d_backward(input, weight, gradient, options);
  } else {
    got = trial.call([&] { return nn::conv1d(input, weight, bias, options); });
    got_back = nn::conv1d_backward(input, weight, gradient, options);
  }

  const Tensor x = read(input), w = read(weight), b = read(bias), dy = read(gradient);
  Sums y(dy.shape), dx(x.shape), dw(w.shape), db({groups * outs});
  const int64_t pixels = f.h.size * f.w.size, results = f.h.outputs * f.w.outputs;
  for (int64_t at = 0; at < dy.size(); ++at) {
    const int64_t o = at / results % (groups * outs);
    if (bias.defined()) y.add(at, b[o]);
    db.add(o, dy[at]);
  }
  f.each_tap([&](int64_t result, int64_t tap, int64_t pixel) {
    for (int64_t n = 0; n < batch; ++n) {
      for (int64_t o = 0; o < groups * outs; ++o) {
        for (int64_t c = 0; c < ins; ++c) {
          const int64_t in_x = ((n * groups + o / outs) * ins + c) * pixels + pixel;
          const int64_t in_w = (o * ins + c) * f.h.kernel * f.w.kernel + tap;
          const int64_t in_y = (n * groups * outs + o) * results + result;
          y.add(in_y, x[in_x] * w[in_w]);
          dx.add(in_x, dy[in_y] * w[in_w]);
          dw.add(in_w, dy[in_y] * x[in_x]);
        }
      }
    }
  });
  if (is_winograd) {
    // It adds neighbours before it multiplies, so its errors scale with every product that a window
    // could form, those with the padding's neighbours included, and not only with the true terms.
    const Real product = top * top;
    y.terms = dx.terms = dw.terms = 0;  // the wider scale leaves no need for their allowance
    y.scales = Tensor(dy.shape, product * 9 * ins);
    dx.scales = Tensor(x.shape, product * 9 * outs);
    dw.scales = Tensor(w.shape, product * batch * results);
  }
  trial.expect_dtype(got, trial.dtype());
  y.expect(trial, got, "output");
  dx.expect(trial, got_back.input, "input gradient");
  dw.expect(trial, got_back.weight, "weight gradient");
  db.expect(trial, got_back.bias, "bias gradient");
}

/// A random pooling, and its input and output gradient.
template <int N>
struct PoolTrial {
  bool ceil_mode;
  Frame<N> f;
  nn::PoolOptions<N> options;
  NDArray input, gradient;
  int64_t planes, pixels, results;

  PoolTrial(Trial& trial, const Domain& domain)
      : ceil_mode(trial.coin()),
        f(trial, Use::pooling, ceil_mode),
        options{f.both(&Axis::kernel),
                f.both(&Axis::stride),
                f.padding(),
                f.both(&Axis::dilation),
                ceil_mode,
                trial.coin()},
        pixels(f.h.size * f.w.size),
        results(f.h.outputs * f.w.outputs) {
    const int64_t batch = trial.extent(2, 3), channels = trial.extent(36, 40);
    planes = batch * channels;
    input = maybe_channels_last(trial, trial.input(f.shape(batch, channels, &Axis::size), domain));
    gradient = maybe_channels_last(trial, trial.input(f.shape(batch, channels, &Axis::outputs)));
  }
};

template <int N>
void check_max_pool(Trial& trial) {
  const PoolTrial<N> p(trial,
                       {.low = -5, .high = 5, .special = trial.wants_special(), .whole = true});
  const Tensor x = read(p.input), dy = read(p.gradient);
  Tensor y(dy.shape), places(dy.shape, -1);
  p.f.each_tap([&](int64_t result, int64_t /*tap*/, int64_t pixel) {
    for (int64_t plane = 0; plane < p.planes; ++plane) {
      const int64_t at = plane * p.results + result;
      const Real value = x[plane * p.pixels + pixel];
      if (places[at] < 0 || value > y[at] || std::isnan(value)) {
        y[at] = value;
        places[at] = static_cast<Real>(pixel);
      }
    }
  });
  Sums dx(x.shape);
  for (int64_t at = 0; at < y.size(); ++at) {
    dx.add(at / p.results * p.pixels + static_cast<int64_t>(places[at]), dy[at]);
  }
  nn::MaxPooled got;
  NDArray got_back;
  if constexpr (N == 2) {
    trial.expect(trial.call([&] { return nn::max_pool2d(p.input, p.options); }), y);
    got = nn::max_pool2d_with_indices(p.input, p.options);
    got_back = nn::max_pool2d_backward(p.input, p.gradient, p.options);
  } else {
    trial.expect(trial.call([&] { return nn::max_pool1d(p.input, p.options); }), y);
    got = nn::max_pool1d_with_indices(p.input, p.options);
    got_back = nn::max_pool1d_backward(p.input, p.gradient, p.options);
  }
  trial.expect(got.values, y);
  trial.expect(got.indices, places, {}, "indices");
  if (is_floating(trial.dtype())) dx.expect(trial, got_back, "gradient");
}

template <int N>
void check_avg_pool(Trial& trial) {
  const PoolTrial<N> p(trial, {});
  const auto counted = [&](const Axis& axis, int64_t output) {
    Real count = 0;
    for (int64_t tap = 0; tap < axis.kernel; ++tap) {
      const int64_t index = axis.input(output, tap);
      count += p.options.count_include_pad ? index < axis.size + axis.after : axis.holds(index);
    }
    return count;
  };
  const Tensor x = read(p.input), dy = read(p.gradient);
  Sums y(dy.shape), dx(x.shape);
  p.f.each_tap([&](int64_t result, int64_t /*tap*/, int64_t pixel) {
    const Real divisor =
        counted(p.f.h, result / p.f.w.outputs) * counted(p.f.w, result % p.f.w.outputs);
    for (int64_t plane = 0; plane < p.planes; ++plane) {
      y.add(plane * p.results + result, x[plane * p.pixels + pixel] / divisor);
      dx.add(plane * p.pixels + pixel, dy[plane * p.results + result] / divisor);
    }
  });
  if constexpr (N == 2) {
    y.expect(trial, trial.call([&] { return nn::avg_pool2d(p.input, p.options); }), "output");
    dx.expect(trial, nn::avg_pool2d_backward(p.input, p.gradient, p.options), "gradient");
  } else {
    y.expect(trial, trial.call([&] { return nn::avg_pool1d(p.input, p.options); }), "output");
    dx.expect(trial, nn::avg_pool1d_backward(p.input, p.gradient, p.options), "gradient");
  }
}

void check_global_pools(Trial& trial) {
  Shape shape{trial.extent(3, 6), trial.extent(20, 40), trial.integer(1, 9)};
  if (trial.coin()) shape.push_back(trial.integer(1, 9));
  const NDArray input = maybe_channels_last(trial, trial.input(shape, {.whole = true}));
  const NDArray gradient = trial.input({shape[0], shape[1]});
  const Tensor x = read(input), dy = read(gradient);
  Tensor top(dy.shape), d_top(shape);
  Sums mean(dy.shape), d_mean(shape);
  for (int64_t plane = 0; plane < dy.size(); ++plane) {
    const int64_t pixels = x.size() / dy.size();
    int64_t best = plane * pixels;
    for (int64_t at = best; at < (plane + 1) * pixels; ++at) {
      if (x[at] > x[best]) best = at;
      mean.add(plane, x[at] / pixels);
      d_mean.add(at, dy[plane] / pixels);
    }
    top[plane] = x[best];
    d_top[best] = dy[plane];
  }
  trial.expect(trial.call([&] { return nn::global_max_pool(input); }), top);
  trial.expect(nn::global_max_pool_backward(input, gradient), d_top, {}, "gradient of the maximum");
  mean.expect(trial, nn::global_avg_pool(input), "mean");
  d_mean.expect(trial, nn::global_avg_pool_backward(input, gradient), "gradient of the mean");
}

template <int N>
void add_rows(Table& table) {
  const std::string suffix = std::to_string(N) + "d", conv = "conv" + suffix;
  const auto add = [&](const std::string& name, nn::ConvAlgorithm algorithm, const DTypes& dtypes,
                       double effort) {
    table.add(Case{.name = conv + name,
                   .dtypes = dtypes,
                   .run = [=](Trial& trial) { check_convolution<N>(trial, algorithm); },
                   .effort = effort,
                   .covers = conv + "_backward"});
  };
  add("", nn::ConvAlgorithm::automatic, {f16, f32, f64, u8, i32}, 0.5);
  add(".direct", nn::ConvAlgorithm::direct, {f32, f64}, 1);
  add(".im2col", nn::ConvAlgorithm::im2col, {f32, f64, i64}, 0.5);
  if (N == 2) add(".winograd", nn::ConvAlgorithm::winograd, {f32, f64}, 0.4);
  // oneDNN compiles code for each new shape.
  if (nn::has_onednn_convolution()) add(".onednn", nn::ConvAlgorithm::onednn, {f32}, 0.15);

  const std::string max = "max_pool" + suffix, average = "avg_pool" + suffix;
  table.add(Case{.name = max,
                 .dtypes = {bf16, f32, f64, u8, i64},
                 .run = check_max_pool<N>,
                 .covers = max + "_with_indices " + max + "_backward"});
  table.add(Case{.name = average,
                 .dtypes = {f16, f32, f64},
                 .run = check_avg_pool<N>,
                 .covers = average + "_backward"});
}

const Family family("convolution", [](Table& table) {
  add_rows<1>(table);
  add_rows<2>(table);
  table.add(Case{.name = "global_max_pool",
                 .run = check_global_pools,
                 .covers = "global_max_pool_backward global_avg_pool global_avg_pool_backward"});
});

}  // namespace
}  // namespace nd::validation
