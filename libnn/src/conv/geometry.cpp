#include "conv/geometry.h"

#include <nd/core/settings.h>
#include <nd/kernel/fail.h>
#include <nd/kernel/parallel.h>

#include <algorithm>
#include <cstdlib>

namespace nd::nn {

bool detail::is_same_padding(std::string_view name) {
  const std::string known[] = {"same", "valid"};
  return find_name("padding", "padding", name, known) == 0;
}

namespace conv {
namespace {

// Two options of this size multiply without overflow.
constexpr std::int64_t max_option = 1 << 30;

void check_option(std::string_view op, std::string_view name, std::int64_t value,
                  std::int64_t least) {
  if (value < least || value > max_option) {
    fail("{}: the {} must be from {} to {}, not {}", op, name, least, max_option, value);
  }
}

}  // namespace

Slide complete(std::string_view op, const Shape& input, Slide slide, std::int64_t padding,
               bool is_same, bool ceil_mode) {
  check_option(op, "kernel size", slide.kernel, 1);
  check_option(op, "stride", slide.stride, 1);
  check_option(op, "dilation", slide.dilation, 1);
  check_option(op, "padding", padding, 0);
  slide.before = slide.after = padding;
  if (is_same) {
    const std::int64_t needed = slide.span(kernel::ceil_div(slide.size, slide.stride));
    const std::int64_t total = std::max<std::int64_t>(needed - slide.size, 0);
    slide.before = total / 2;
    slide.after = total - slide.before;
  }
  const std::int64_t padded = slide.before + slide.size + slide.after;
  const std::int64_t room = padded - slide.span() + (ceil_mode ? slide.stride - 1 : 0);
  if (slide.size == 0 || room < 0) {
    fail<ShapeError>(
        "{}: a window that spans {} does not fit an axis of {} ({} padded) in input {}", op,
        slide.span(), slide.size, padded, input);
  }
  slide.outputs = room / slide.stride + 1;
  // An overhanging window must still start in the input or in the padding before it.
  if (ceil_mode && (slide.outputs - 1) * slide.stride >= slide.before + slide.size) --slide.outputs;
  return slide;
}

void check_rank(std::string_view op, std::string_view what, const NDArray& a, int spatial) {
  if (a.rank() != spatial + 2) {
    fail<ShapeError>("{}: the {} must have {} axes, not shape {}", op, what, spatial + 2,
                     a.shape());
  }
}

Shape output_shape(const Shape& input, std::int64_t channels, const Geometry& geometry) {
  if (input.rank() == 3) return {input[0], channels, geometry.width.outputs};
  return {input[0], channels, geometry.height.outputs, geometry.width.outputs};
}

void check_output_gradient(std::string_view op, const NDArray& gradient, const Shape& output) {
  if (gradient.shape() != output) {
    fail<ShapeError>("{}: the output gradient has shape {}, but the output has shape {}", op,
                     gradient.shape(), output);
  }
}

NDArray allocate_channels_last(const Shape& shape, DType dtype) {
  if (shape.rank() == 3) return NDArray({shape[0], shape[2], shape[1]}, dtype).permute({0, 2, 1});
  return NDArray({shape[0], shape[2], shape[3], shape[1]}, dtype).permute({0, 3, 1, 2});
}

NDArray allocate_images(const NDArray& like, const Shape& shape, DType dtype) {
  for (int axis = 2; axis < like.rank() && like.dim(1) > 1; ++axis) {
    const bool is_faster = std::abs(like.stride(axis)) < std::abs(like.stride(1));
    if (is_faster && like.dim(axis) > 1 && like.stride(axis) != 0) return NDArray(shape, dtype);
  }
  return allocate_channels_last(shape, dtype);
}

}  // namespace conv
}  // namespace nd::nn
