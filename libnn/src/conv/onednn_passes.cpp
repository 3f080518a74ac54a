#include "conv/passes.h"

#ifdef ND_HAS_ONEDNN

#include <nd/kernel/fail.h>
#include <nd/kernel/parallel.h>

#include <oneapi/dnnl/dnnl.hpp>

namespace nd::nn::conv {
namespace {

using dnnl::memory;
using Tag = memory::format_tag;

constexpr auto as_f32 = memory::data_type::f32;
constexpr auto exact_algorithm = dnnl::algorithm::convolution_direct;

const dnnl::engine& cpu() {
  static const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  return engine;
}

memory::dims dims_of(const NDArray& a) { return {a.shape().begin(), a.shape().end()}; }

NDArray channels_last(const NDArray& a) {
  return a.permute({0, 2, 3, 1}).contiguous().permute({0, 3, 1, 2});
}

/// `a` itself if it is dense and channels-last, else new memory that is.
NDArray channels_last_room(const NDArray& a) {
  return a.permute({0, 2, 3, 1}).is_contiguous() ? a : allocate_channels_last(a.shape(), f32);
}

/// A convolution in oneDNN's terms. Images are channels-last; oneDNN picks the weights' layout.
class Convolution {
 public:
  Convolution(const Problem& problem, const NDArray& x, const NDArray& weight, const NDArray& y)
      : x_(dims_of(x), as_f32, Tag::nhwc), y_(dims_of(y), as_f32, Tag::nhwc) {
    const auto& [height, width] = problem.geometry;
    memory::dims dims = dims_of(weight);
    const bool is_grouped = problem.groups > 1;
    if (is_grouped) {
      dims[0] /= problem.groups;
      dims.insert(dims.begin(), problem.groups);
    }
    plain_weight_ = {dims, as_f32, is_grouped ? Tag::goihw : Tag::oihw};
    any_weight_ = {dims, as_f32, Tag::any};
    strides_ = {height.stride, width.stride};
    gaps_ = {height.dilation - 1, width.dilation - 1};
    before_ = {height.before, width.before};
    after_ = {height.after, width.after};
  }

  void forward(const NDArray& x, const NDArray& weight, const NDArray& bias, const NDArray& y) {
    const memory::desc bias_layout =
        bias.defined() ? memory::desc(dims_of(bias), as_f32, Tag::x) : memory::desc();
    const auto pass = describe_forward(bias_layout);
    dnnl::convolution_forward(pass).execute(
        stream_, {{DNNL_ARG_SRC, over(x_, x)},
                  {DNNL_ARG_WEIGHTS, reordered(weight, pass.weights_desc())},
                  {DNNL_ARG_BIAS, over(bias_layout, bias)},
                  {DNNL_ARG_DST, over(y_, y)}});
    stream_.wait();
  }

  void input_gradient(const NDArray& dy, const NDArray& weight, const NDArray& dx) {
    const auto pass = describe_backward<dnnl::convolution_backward_data>();
    dnnl::convolution_backward_data(pass).execute(
        stream_, {{DNNL_ARG_DIFF_DST, over(y_, dy)},
                  {DNNL_ARG_WEIGHTS, reordered(weight, pass.weights_desc())},
                  {DNNL_ARG_DIFF_SRC, over(x_, dx)}});
    stream_.wait();
  }

  void weight_gradient(const NDArray& x, const NDArray& dy, const NDArray& d_weight) {
    const auto pass = describe_backward<dnnl::convolution_backward_weights>();
    memory blocked(pass.diff_weights_desc(), cpu()), plain = over(plain_weight_, d_weight);
    dnnl::convolution_backward_weights(pass).execute(stream_, {{DNNL_ARG_SRC, over(x_, x)},
                                                               {DNNL_ARG_DIFF_DST, over(y_, dy)},
                                                               {DNNL_ARG_DIFF_WEIGHTS, blocked}});
    dnnl::reorder(blocked, plain).execute(stream_, blocked, plain);
    stream_.wait();
  }

 private:
  static memory over(const memory::desc& layout, const NDArray& a) {
    return {layout, cpu(), a.raw_data()};
  }

  memory reordered(const NDArray& weight, const memory::desc& layout) {
    memory plain = over(plain_weight_, weight), blocked(layout, cpu());
    dnnl::reorder(plain, blocked).execute(stream_, plain, blocked);
    return blocked;
  }

  // Version 3 dropped the `desc` types and moved their arguments to `primitive_desc`.
  dnnl::convolution_forward::primitive_desc describe_forward(const memory::desc& bias) const {
    constexpr auto kind = dnnl::prop_kind::forward_training;
#if DNNL_VERSION_MAJOR >= 3
    return {cpu(), kind,     exact_algorithm, x_,      any_weight_, bias,
            y_,    strides_, gaps_,           before_, after_};
#else
    return {{kind, exact_algorithm, x_, any_weight_, bias, y_, strides_, gaps_, before_, after_},
            cpu()};
#endif
  }

  template <class Pass>
  typename Pass::primitive_desc describe_backward() const {
    const auto hint = describe_forward({});
#if DNNL_VERSION_MAJOR >= 3
    return {cpu(), exact_algorithm, x_, any_weight_, y_, strides_, gaps_, before_, after_, hint};
#else
    return {{exact_algorithm, x_, any_weight_, y_, strides_, gaps_, before_, after_}, cpu(), hint};
#endif
  }

  dnnl::stream stream_{cpu()};
  memory::desc x_, y_, plain_weight_, any_weight_;
  memory::dims strides_, gaps_, before_, after_;
};

/// Runs `pass` on `room`, which has the layout that oneDNN writes, and leaves it in `result`.
void run(NDArray result, const NDArray& room, FunctionRef<void(const NDArray&)> pass) {
  try {
    const kernel::ForeignThreadsScope threads;
    pass(room);
  } catch (const dnnl::error& error) {
    fail<BackendError>("convolution: oneDNN {}; use the direct algorithm", error.what());
  }
  if (room.raw_data() != result.raw_data()) result.assign(room);
}

void forward(const Problem& problem, const NDArray& x, const NDArray& weight, const NDArray& bias,
             const NDArray& y) {
  run(y, channels_last_room(y), [&](const NDArray& room) {
    Convolution(problem, x, weight, y).forward(channels_last(x), weight.contiguous(), bias, room);
  });
}

void input_gradient(const Problem& problem, const NDArray& dy, const NDArray& weight,
                    const NDArray& dx) {
  run(dx, channels_last_room(dx), [&](const NDArray& room) {
    Convolution(problem, dx, weight, dy)
        .input_gradient(channels_last(dy), weight.contiguous(), room);
  });
}

void weight_gradient(const Problem& problem, const NDArray& x, const NDArray& dy,
                     const NDArray& d_weight) {
  const NDArray dense = d_weight.is_contiguous() ? d_weight : NDArray(d_weight.shape(), f32);
  run(d_weight, dense, [&](const NDArray& room) {
    Convolution(problem, x, d_weight, dy)
        .weight_gradient(channels_last(x), channels_last(dy), room);
  });
}

}  // namespace

const Passes* onednn_passes() {
  static constexpr Passes passes{forward, input_gradient, weight_gradient};
  return &passes;
}

}  // namespace nd::nn::conv

#else

const nd::nn::conv::Passes* nd::nn::conv::onednn_passes() { return nullptr; }

#endif
