#include <nd/kernel/arrays.h>
#include <nd/kernel/fail.h>
#include <nd/kernel/scratch.h>
#include <nd/ops/statistics.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "reduce/interpolate.h"
#include "reduce/kernel.h"
#include "reduce/key_loops.h"
#include "reduce/lines.h"

namespace nd {
namespace {

using namespace reduce;

constexpr double nan = std::numeric_limits<double>::quiet_NaN();

struct Request {
  std::string_view op;
  std::span<const double> fractions;
  Shape fractions_shape = {};
  bool skips_nan = false;
};

// Puts the two keys around each quantile of one line in `pairs`, and the share of the second in
// `weights`. Consecutive quantiles lie `pitch` entries apart. Without a quantile, the weight is
// NaN.
template <class Key>
void bracket(const Request& request, KeySorter& sorter, bool is_sorted, Key* keys,
             std::int64_t length, std::int64_t nans, Key* spare, Key* pairs, double* weights,
             std::int64_t pitch) {
  const std::int64_t count = nans == 0 || request.skips_nan ? length - nans : 0;

  for (const double fraction : request.fractions) {
    if (count == 0) {
      pairs[0] = pairs[1] = keys[0];
      *weights = nan;
    } else {
      const double place = fraction * static_cast<double>(count - 1);
      const std::int64_t first = std::min(static_cast<std::int64_t>(place), count - 1);
      const std::int64_t last = std::min(first + 1, count - 1);
      const Key* ranked =
          is_sorted ? keys + first : sorter.select(keys, length, first, last, spare);
      pairs[0] = ranked[0];
      pairs[1] = ranked[last - first];
      *weights = place - static_cast<double>(first);
    }
    pairs += 2 * pitch;
    weights += pitch;
  }
}

// `result` is dense, with the fractions outermost.
template <class Key>
void find_quantiles(const Request& request, const NDArray& a, std::uint32_t axes,
                    const Coding& coding, const NDArray& result) {
  Strides strides = dense_strides(reduced_shape(a.shape(), axes, true));
  for (int axis = 0; axis < a.rank(); ++axis) {
    if ((axes >> axis & 1U) != 0) strides[axis] = 0;
  }
  const Lines lines(a, axes, {strides});
  const Pieces batches = lines.batches();
  const Piece line = lines.whole();
  const std::int64_t room = batches.largest() * line.size;
  const auto fractions = static_cast<std::int64_t>(request.fractions.size());
  Key nan_key;
  Scalar(nan).store(&nan_key, coding.dtype);
  coding.encode(&nan_key, 1);

  share_out(batches.count(), 12 * room, [&](std::int64_t begin, std::int64_t end) {
    const std::int64_t most = fractions * batches.largest();
    const kernel::Scratch key_memory((room + line.size + 2 * most) * std::int64_t{sizeof(Key)});
    const kernel::Scratch real_memory(3 * most * itemsize(f64));
    Key* keys = key_memory.data<Key>();
    Key* pairs = keys + room + line.size;
    auto* weights = real_memory.data<double>();
    double* ends = weights + most;
    KeySorter sorter;
    for (std::int64_t index = begin; index < end; ++index) {
      Piece batch = batches[index];
      Region(a, 0, line, &batch).read(keys, coding.dtype);
      coding.encode(keys, batch.size * line.size);
      const bool is_sorted =
          fractions > 1 || KeySorter::sorts_side_by_side<Key>(batch.size, line.size);
      if (is_sorted) sorter.sort_lines(keys, batch.size, line.size);
      for (std::int64_t k = 0; k < batch.size; ++k) {
        Key* own = keys + k * line.size;
        const bool may_hold_nan =
            is_floating(coding.dtype) && (!is_sorted || own[line.size - 1] == nan_key);
        const std::int64_t nans =
            may_hold_nan ? key_loops<Key>().take_census(own, line.size, nan_key, 0).inside : 0;
        bracket(request, sorter, is_sorted, own, line.size, nans, keys + room, pairs + 2 * k,
                weights + k, batch.size);
      }
      const std::int64_t count = fractions * batch.size;
      coding.decode(pairs, 2 * count);
      kernel::convert(ends, f64, pairs, coding.dtype, 2 * count);
      for (std::int64_t i = 0; i < count; ++i) {
        if (!std::isnan(weights[i]))
          weights[i] = interpolate(ends[2 * i], ends[2 * i + 1], weights[i]);
      }
      for (std::int64_t q = 0; q < fractions; ++q, batch.offsets[1] += result.size() / fractions) {
        Region(result, 1, batch).write(weights + q * batch.size, f64);
      }
    }
  });
}

NDArray quantiles(const Request& request, const NDArray& a, const Axes& axes, bool keepdims) {
  for (const double fraction : request.fractions) {
    if (!(fraction >= 0 && fraction <= 1))
      fail("{}: q is {}, but must be from 0 to 1", request.op, fraction);
  }
  const std::uint32_t mask = axes.mask(request.op, a.shape());
  Shape shape = request.fractions_shape;
  for (const std::int64_t extent : reduced_shape(a.shape(), mask, keepdims))
    shape.push_back(extent);
  NDArray result(shape, real_dtype(a.dtype()));
  if (result.size() == 0) return result;
  if (a.size() == 0) return result.assign(nan);
  const Coding coding(a.dtype(), /*descending=*/false, /*merges_zeros=*/false);
  coding.with_key([&]<class Key>(Key) { find_quantiles<Key>(request, a, mask, coding, result); });
  return result;
}

NDArray one_quantile(std::string_view op, const NDArray& a, double fraction, const Axes& axes,
                     ReduceOptions options, bool skips_nan) {
  return quantiles({.op = op, .fractions = {&fraction, 1}, .skips_nan = skips_nan}, a, axes,
                   options.keepdims);
}

}  // namespace

NDArray quantile(const NDArray& a, double q, const Axes& axes, ReduceOptions options) {
  return one_quantile("quantile", a, q, axes, options, /*skips_nan=*/false);
}

NDArray quantile(const NDArray& a, const NDArray& q, const Axes& axes, ReduceOptions options) {
  const std::vector<double> fractions = q.to_vector<double>();
  return quantiles({"quantile", fractions, q.shape()}, a, axes, options.keepdims);
}

NDArray nanquantile(const NDArray& a, double q, const Axes& axes, ReduceOptions options) {
  return one_quantile("nanquantile", a, q, axes, options, /*skips_nan=*/true);
}

NDArray percentile(const NDArray& a, double percent, const Axes& axes, ReduceOptions options) {
  if (!(percent >= 0 && percent <= 100)) fail("percentile: {} must be from 0 to 100", percent);
  return one_quantile("percentile", a, percent / 100, axes, options, /*skips_nan=*/false);
}

NDArray median(const NDArray& a, const Axes& axes, ReduceOptions options) {
  return one_quantile("median", a, 0.5, axes, options, /*skips_nan=*/false);
}

NDArray nanmedian(const NDArray& a, const Axes& axes, ReduceOptions options) {
  return one_quantile("nanmedian", a, 0.5, axes, options, /*skips_nan=*/true);
}

}  // namespace nd
