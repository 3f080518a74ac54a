// Masks for time series: padding and under-sampling.

#include <nd/kernel/fail.h>
#include <nd/nn/data.h>
#include <nd/ops/arithmetic.h>
#include <nd/ops/compare.h>
#include <nd/ops/create.h>

#include <algorithm>
#include <cmath>

#include "data/examples.h"

namespace nd::nn {
namespace {

// The probability of keeping a majority step, in a window that holds these many of each kind.
double keep_rate(const UndersamplingOptions& options, double minority, double majority) {
  if (minority == 0) return options.keep_majority_windows ? 1 - options.target : 0;
  if (options.spare_minority_windows || majority == 0) return 1;
  return minority / majority * (1 - options.target) / options.target;
}

// One example, of `steps` steps. `rates` comes in as 1 where a step counts, else 0.
void set_keep_rates(const UndersamplingOptions& options, const double* labels, std::int64_t steps,
                    double* rates) {
  const std::int64_t window = options.window.value_or(steps);
  for (std::int64_t end = steps; end > 0; end -= window) {
    const std::int64_t start = std::max<std::int64_t>(end - window, 0);
    double minority = 0;
    double majority = 0;
    for (std::int64_t t = start; t < end; ++t) {
      if (rates[t] != 0 && labels[t] != 0 && labels[t] != 1) {
        fail(
            "undersampling_mask: a label is {}, but must be 0 or 1, and one-hot where there are "
            "two",
            labels[t]);
      }
      (labels[t] == options.minority_class ? minority : majority) += rates[t];
    }
    const double rate = keep_rate(options, minority, majority);
    for (std::int64_t t = start; t < end; ++t) {
      if (labels[t] != options.minority_class) rates[t] *= rate;
    }
  }
}

}  // namespace

PaddedBatch pad_sequences(ArraySpan sequences, const PadSequencesOptions& options) {
  if (sequences.empty()) fail("pad_sequences: there must be at least one sequence");
  Shape shape = sequences[0].shape();
  const int axis = normalize_axis("pad_sequences", options.time_axis, shape);
  DType dtype = sequences[0].dtype();
  std::int64_t longest = 0;
  for (const NDArray& sequence : sequences) {
    if (sequence.rank() == shape.rank()) shape[axis] = sequence.dim(axis);
    if (sequence.shape() != shape) {
      fail<ShapeError>("pad_sequences: shapes {} and {} may differ only along axis {}",
                       sequences[0].shape(), sequence.shape(), axis);
    }
    dtype = promote(dtype, sequence.dtype());
    longest = std::max(longest, shape[axis]);
  }
  const std::int64_t length = options.length.value_or(longest);
  if (length < 0 || (length < longest && !options.truncate)) {
    fail(
        "pad_sequences: a length of {} does not hold a sequence of {} steps; set truncate to cut "
        "it",
        length, longest);
  }

  const auto count = static_cast<std::int64_t>(sequences.size());
  shape[axis] = length;
  shape.insert(0, count);
  PaddedBatch batch{full(shape, options.value, dtype), zeros({count, length}, boolean)};
  for (std::int64_t i = 0; i < count; ++i) {
    const NDArray& sequence = sequences[static_cast<std::size_t>(i)];
    const std::int64_t steps = std::min(sequence.dim(axis), length);
    const auto kept = [&](std::int64_t extent) {
      return options.align_end ? range(extent - steps, extent) : range(0, steps);
    };
    batch.values(i)
        .slice(axis, kept(length))
        .assign(sequence.slice(axis, kept(sequence.dim(axis))));
    batch.mask(i, kept(length)).assign(true);
  }
  return batch;
}

NDArray undersampling_mask(const NDArray& labels, Random& rng, const UndersamplingOptions& options,
                           const NDArray& mask) {
  constexpr std::string_view op = "undersampling_mask";
  if (!(options.target > 0 && options.target <= 0.5)) {
    fail("{}: the target is {}, but must be above 0 and at most 0.5", op, options.target);
  }
  if (options.window.value_or(1) < 1)
    fail("{}: the window is {}, but must be positive", op, *options.window);
  if (options.minority_class != 0 && options.minority_class != 1) {
    fail("{}: the minority class is {}, but must be 0 or 1", op, options.minority_class);
  }
  const bool has_class_axis = labels.rank() != 2;
  const tabular::Examples series(op, has_class_axis ? labels : labels.expand_dims(2),
                                 has_class_axis ? options.axis : 2);
  if (series.data().rank() != 3 || series.columns() < 1 || series.columns() > 2) {
    fail<ShapeError>(
        "{}: labels of shape {} must be [N, T], or have a class axis of extent 1 or 2 as well", op,
        labels.shape());
  }
  NDArray classes = series.data().slice(series.axis(), -1).astype(f64).contiguous();
  if (series.columns() == 2) {
    classes =
        where(series.data().slice(series.axis(), 0) + classes == 1, classes, NAN).contiguous();
  }
  const NDArray aligned = series.weights(mask);
  if (aligned.dim(series.axis()) != 1)
    fail<ShapeError>("{}: a mask of shape {} must have one value for each step", op, mask.shape());
  const NDArray weights = aligned.slice(series.axis(), 0).as(mask.defined() ? mask.dtype() : f32);

  const NDArray rates = NDArray(classes.shape(), f64).assign(weights != 0);
  const std::int64_t steps = classes.dim(1);
  for (std::int64_t start = 0; start < classes.size(); start += steps) {
    set_keep_rates(options, classes.data<double>() + start, steps, rates.data<double>() + start);
  }
  return weights * (rng.uniform(classes.shape(), f64) < rates);
}

}  // namespace nd::nn
