#include <nd/kernel/fail.h>
#include <nd/kernel/parallel.h>
#include <nd/ops/create.h>
#include <nd/ops/reduce.h>
#include <nd/ops/statistics.h>

#include <algorithm>
#include <cmath>
#include <mutex>

#include "reduce/keys.h"
#include "reduce/lines.h"

namespace nd {
namespace {

using namespace reduce;

constexpr std::int64_t chunk = 1024;

// Finds the bin of each value. It may overwrite the values.
using Binner = FunctionRef<void(void* values, std::int64_t count, std::int64_t* bins)>;

// Bins are numbered from 1 here. 0 and `bins + 1` collect what is left out.
NDArray count_bins(const NDArray& a, std::int64_t bins, Binner find_bins) {
  NDArray counts = zeros({bins}, i64);
  if (a.size() == 0) return counts;
  const Lines lines(a, 0, {});
  const Pieces pieces(lines.across(), chunk);
  std::mutex counts_mutex;
  // A thread's own counts must cost less than the elements that it takes.
  const std::int64_t work = a.size() > 4 * bins ? 8 * pieces.largest() : 0;
  kernel::parallel_for(pieces.count(), work, [&](std::int64_t begin, std::int64_t end) {
    const NDArray own = zeros({bins + 2}, i64);
    auto* own_counts = own.data<std::int64_t>();
    alignas(64) std::byte values[chunk * sizeof(double)];
    std::int64_t found[chunk];
    for (std::int64_t index = begin; index < end; ++index) {
      const Piece piece = pieces[index];
      Region(a, 0, piece).read(values, f64);
      find_bins(values, piece.size, found);
      for (std::int64_t i = 0; i < piece.size; ++i) ++own_counts[found[i]];
    }
    const std::scoped_lock lock(counts_mutex);
    counts.addi(own(range(1, -1)));
  });
  return counts;
}

// The range of the bins, from the options or else from the elements.
std::pair<double, double> span_of(const NDArray& a, const HistogramOptions& options) {
  const auto found = [&](NDArray (*pick)(const NDArray&, const Axes&, ReduceOptions, Out)) {
    return a.size() == 0 ? NAN : pick(a, {}, {}, {}).item<double>();
  };
  double low = options.low ? *options.low : found(nanmin);
  double high = options.high ? *options.high : found(nanmax);
  if (!options.low && std::isnan(low)) low = options.high ? high : 0;  // there are no numbers
  if (!options.high && std::isnan(high)) high = options.low ? low : 1;
  if (!(low <= high && std::isfinite(high - low))) {
    fail("histogram: the range from {} to {} must be finite and ascending", low, high);
  }
  return low == high ? std::pair(low - 0.5, high + 0.5) : std::pair(low, high);
}

}  // namespace

Histogram histogram(const NDArray& a, Int bins, const HistogramOptions& options) {
  if (bins < 1 || bins > INT32_MAX)
    fail("histogram: {} bins; there must be from 1 to 2^31 - 1", bins.value);
  const std::pair<double, double> span = span_of(a, options);
  const double low = span.first;
  const double high = span.second;
  const NDArray edges({bins + 1}, f64);
  auto* edge = edges.data<double>();
  const double width = (high - low) / static_cast<double>(bins);
  for (std::int64_t k = 0; k <= bins; ++k) {
    edge[k] = k == bins ? high : low + static_cast<double>(k) * width;
    if (k > 0 && !(edge[k - 1] < edge[k] && std::isnormal(width))) {
      fail("histogram: the range from {} to {} is too narrow for {} distinct bins", low, high,
           bins.value);
    }
  }
  const double scale = 1 / width;
  const std::int64_t last = bins - 1;
  const auto find_bins = [=](void* staged, std::int64_t count, std::int64_t* found) {
    for (std::int64_t i = 0; i < count; ++i) {
      const double x = static_cast<const double*>(staged)[i];
      found[i] = 0;
      if (!(x >= low && x <= high)) continue;
      // The estimate may round across an edge, and the edges decide.
      std::int64_t bin = std::min(static_cast<std::int64_t>((x - low) * scale), last);
      while (x < edge[bin]) --bin;
      while (x >= edge[bin + 1] && bin < last) ++bin;
      found[i] = bin + 1;
    }
  };
  return {count_bins(a, bins, find_bins), edges};
}

Histogram histogram(const NDArray& a, const NDArray& edges) {
  if (edges.rank() != 1 || edges.size() < 2) {
    fail("histogram: the edges must be a vector of two or more, not of shape {}", edges.shape());
  }
  const NDArray exact = edges.astype(f64);
  const double* edge = exact.data<double>();
  const std::int64_t bins = edges.size() - 1;
  for (std::int64_t k = 0; k < bins; ++k) {
    if (!(edge[k] <= edge[k + 1]))
      fail("histogram: the edges must ascend, but {} follows {}", edge[k + 1], edge[k]);
  }
  const Coding coding(f64, /*descending=*/false, /*merges_zeros=*/true);
  const NDArray coded = exact.dup();
  auto* keys = static_cast<std::uint64_t*>(coded.raw_data());
  coding.encode(keys, bins + 1);
  ++keys[bins];  // the last bin holds its upper edge
  const auto find_bins = [&](void* staged, std::int64_t count, std::int64_t* found) {
    auto* values = static_cast<std::uint64_t*>(staged);
    coding.encode(values, count);
    count_below(keys, bins + 1, values, count, /*or_equal=*/true, found);
  };
  return {count_bins(a, bins, find_bins), exact};
}

}  // namespace nd
