// Sorts, searches and statistics.

#include <nd/ops/sort.h>
#include <nd/ops/statistics.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "validation/table.h"

namespace nd::validation {
namespace {

constexpr DTypes each_key{f16, f32, f64, i8, u32, i64, u64};

bool precedes(Real a, Real b) { return !std::isnan(a) && (std::isnan(b) || a < b); }

std::vector<std::int64_t> stable_order(Lane lane, bool descending = false) {
  std::vector<std::int64_t> order(lane.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](std::int64_t i, std::int64_t j) {
    return descending ? precedes(lane[j], lane[i]) : precedes(lane[i], lane[j]);
  });
  return order;
}

Tensor vector_of(const std::vector<Real>& values) {
  Tensor result({values.size()});
  result.values = values;
  return result;
}

NDArray any_values(Trial& trial, const Shape& shape) {
  return trial.input(
      shape, {.low = -99, .high = 99, .special = trial.wants_special(), .whole = trial.coin()});
}

struct Ranked {
  Tensor values;
  Tensor indices;
};

// The first `count` of each lane, in order.
Ranked rank_lanes(const Tensor& x, int axis, std::int64_t count, bool descending) {
  Shape shape = x.shape;
  shape[axis] = count;
  Ranked ranked{Tensor(shape), Tensor(shape)};
  shape[axis] = 1;
  for_each_position(shape, [&](Position at) {
    std::vector<Real> lane;
    for (at[axis] = 0; at[axis] < x.dim(axis); ++at[axis]) lane.push_back(x.at(at));
    const std::vector<std::int64_t> order = stable_order(lane, descending);
    for (at[axis] = 0; at[axis] < count; ++at[axis]) {
      ranked.values.at(at) = lane[order[at[axis]]];
      ranked.indices.at(at) = order[at[axis]];
    }
  });
  return ranked;
}

void check_sort(Trial& trial) {
  const NDArray x = any_values(trial, trial.shape(1));
  const int axis = trial.axis(x.rank());
  const SortOptions options{.descending = trial.coin()};
  const Ranked wanted = rank_lanes(read(x), axis, x.dim(axis), options.descending);
  const NDArray sorted = trial.call([&] { return sort(x, axis, options); });
  trial.expect_dtype(sorted, x.dtype());
  trial.expect(sorted, wanted.values);
  trial.expect(argsort(x, axis, options), wanted.indices, {}, "argsort");
  const ValuesAndIndices both = sort_with_indices(x, axis, options);
  trial.expect(both.values, wanted.values, {.signed_zeros = true}, "values");
  trial.expect(both.indices, wanted.indices, {}, "indices");
}

void check_top_k(Trial& trial) {
  const NDArray x = any_values(trial, trial.shape(1));
  const int axis = trial.axis(x.rank());
  const std::int64_t k = std::min(x.dim(axis), trial.integer(0, 12));
  const TopKOptions options{.largest = trial.coin()};
  const Ranked wanted = rank_lanes(read(x), axis, k, options.largest);
  const ValuesAndIndices got = trial.call([&] { return top_k(x, k, axis, options); });
  trial.expect(got.values, wanted.values, {}, "values");
  trial.expect(got.indices, wanted.indices, {}, "indices");
}

void check_sort_rows(Trial& trial) {
  const NDArray a = any_values(trial, {trial.extent(), 1 + trial.extent()});
  const std::int64_t column = trial.integer(0, a.dim(1) - 1);
  const Tensor x = read(a);
  const Tensor order = rank_lanes(x, 0, x.dim(0), false).indices;
  const Tensor wanted = tabulate(x.shape, [&](const Position& at) {
    return x(static_cast<std::int64_t>(order(at[0], column)), at[1]);
  });
  trial.expect(trial.call([&] { return sort_rows(a, column); }), wanted);
}

void check_unique(Trial& trial) {
  const NDArray a = any_values(trial, trial.shape());
  const Tensor x = read(a);
  std::vector<Real> values;
  std::vector<Real> indices;
  std::vector<Real> counts;
  Tensor inverse(x.shape);
  for (const std::int64_t i : stable_order(x.values)) {
    if (values.empty() || precedes(values.back(), x[i])) {
      values.push_back(x[i]);
      indices.push_back(i);
      counts.push_back(0);
    }
    counts.back() += 1;
    inverse[i] = values.size() - 1;
  }
  trial.expect(trial.call([&] { return unique(a); }), vector_of(values));
  const Unique got = unique_all(a);
  trial.expect(got.values, vector_of(values), {}, "values");
  trial.expect(got.indices, vector_of(indices), {}, "indices");
  trial.expect(got.inverse, inverse, {}, "inverse");
  trial.expect(got.counts, vector_of(counts), {}, "counts");
}

void check_searchsorted(Trial& trial) {
  const bool has_few_values = !trial.is_large() && trial.integer(0, 5) == 0;
  Tensor haystack =
      trial.draw({has_few_values ? 1100 : trial.extent(70)},
                 {.low = -99, .high = 99, .special = trial.wants_special(), .whole = true});
  haystack = rank_lanes(haystack, 0, haystack.size(), false).values;
  const NDArray sorted = trial.input_of(haystack);
  const NDArray values = any_values(trial, has_few_values ? Shape{3} : trial.shape());
  const Side side = trial.coin() ? Side::left : Side::right;
  const Tensor wanted = transform(read(values), [&](Real x) {
    Real count = 0;
    for (const Real y : haystack.values)
      count += side == Side::left ? precedes(y, x) : !precedes(x, y);
    return count;
  });
  trial.expect(trial.call([&] { return searchsorted(sorted, values, side); }), wanted);
}

template <int percent, bool skips_nan = false>
Real percentile_of(Lane lane) {
  std::vector<Real> sorted;
  for (const std::int64_t i : stable_order(lane)) {
    if (!skips_nan || !std::isnan(lane[i])) sorted.push_back(lane[i]);
  }
  if (sorted.empty() || std::isnan(sorted.back())) return NAN;
  const std::size_t place = percent * (sorted.size() - 1);
  const Real weight = Real(place % 100) / 100;
  return weight == 0 ? sorted[place / 100]
                     : sorted[place / 100] * (1 - weight) + sorted[place / 100 + 1] * weight;
}

void check_histogram(Trial& trial) {
  const NDArray a = any_values(trial, trial.shape());
  const std::int64_t bins = trial.integer(1, 20);
  const Histogram even = trial.call([&] { return histogram(a, bins, {.low = -50, .high = 70}); });
  const Tensor edges = read(even.edges);
  trial.expect(
      even.edges,
      tabulate({bins + 1}, [&](const Position& at) { return -50 + 120.0L * at[0] / bins; }),
      {.ulp = 2, .scale = 120}, "edges");
  Tensor wanted({bins});
  for (const Real x : read(a).values) {
    for (std::int64_t k = 0; k < bins; ++k) {
      wanted[k] += x >= edges[k] && (k + 1 == bins ? x <= edges[k + 1] : x < edges[k + 1]);
    }
  }
  trial.expect(even.counts, wanted);
  trial.expect(histogram(a, even.edges).counts, wanted, {}, "counts between given edges");
}

void check_isin(Trial& trial) {
  const NDArray a = any_values(trial, trial.shape());
  const NDArray set = any_values(trial, {trial.extent(40)});
  const Tensor members = read(set);
  const Tensor wanted = transform(read(a), [&](Real x) -> Real {
    return std::find(members.values.begin(), members.values.end(), x) != members.values.end();
  });
  trial.expect(trial.call([&] { return isin(a, set); }), wanted);
}

void check_interp(Trial& trial) {
  const NDArray known_y = trial.input({1 + trial.extent()});
  const Tensor y = read(known_y);
  const NDArray known_x =
      trial.input_of(tabulate(y.shape, [](const Position& at) -> Real { return at[0] * at[0]; }));
  const NDArray x = trial.input(trial.shape(), {-10, 500});
  const Tensor wanted = transform(read(x), [&](Real place) {
    const auto k = static_cast<std::int64_t>(std::sqrt(std::max<Real>(place, 0)));
    if (place <= 0 || k + 1 >= y.size()) return y[std::min(k, y.size() - 1)];
    return y[k] + (y[k + 1] - y[k]) * (place - k * k) / (2 * k + 1);
  });
  trial.expect(trial.call([&] { return interp(x, known_x, known_y); }), wanted,
               {.ulp = 4, .scale = 2});
}

void check_moments(Trial& trial) {
  const std::int64_t variables = trial.extent(8, 32);
  const std::int64_t count = 3 + trial.extent(40, 256);
  const NDArray a = trial.input({variables, count}, {5, 9});
  const NDArray weights = trial.input({count}, {0.5, 2});
  const Tensor x = read(a);
  const Tensor w = read(weights);
  Tensor means({variables});
  Tensor averages({variables});
  const Real weight = sum_of_magnitudes(w.values);
  for_each_position(x.shape, [&](const Position& at) {
    means[at[0]] += x.at(at);
    averages[at[0]] += x.at(at) * w[at[1]] / weight;
  });
  for (Real& mean : means.values) mean /= count;  // last, so that a constant's mean is exact
  Tensor c({variables, variables});
  for_each_position({variables, variables, count}, [&](const Position& at) {
    c(at[0], at[1]) +=
        (x(at[0], at[2]) - means[at[0]]) * (x(at[1], at[2]) - means[at[1]]) / (count - 1);
  });
  const Tensor r = tabulate(c.shape, [&](const Position& at) {
    return c.at(at) / std::sqrt(c(at[0], at[0]) * c(at[1], at[1]));
  });
  trial.expect(trial.call([&] { return cov(a); }), c, {.ulp = 16, .scale = 2}, "cov");
  trial.expect(corrcoef(a.t(), {.rowvar = false}), r, {.ulp = 16, .scale = 1}, "corrcoef");
  trial.expect(average(a, weights, 1), averages, {.ulp = 8}, "average");
}

const Family family("ordering", [](Table& table) {
  table.add(Case{.name = "sort",
                 .dtypes = each_key,
                 .run = check_sort,
                 .covers = "argsort sort_with_indices"});
  table.add(Case{.name = "top_k", .dtypes = each_key, .run = check_top_k});
  table.add(Case{.name = "sort_rows", .dtypes = {f32, i64}, .run = check_sort_rows, .effort = 0.3});
  table.add(Case{.name = "unique",
                 .dtypes = each_key,
                 .run = check_unique,
                 .effort = 0.5,
                 .covers = "unique_all"});
  table.add(
      Case{.name = "searchsorted", .dtypes = each_key, .run = check_searchsorted, .effort = 0.5});
  table.add(
      Case{.name = "histogram", .dtypes = {f32, f64, u8}, .run = check_histogram, .effort = 0.5});

  table.add(Case{.name = "isin", .dtypes = {f32, i64}, .run = check_isin, .effort = 0.5});
  table.add(Case{.name = "interp", .run = check_interp, .effort = 0.5});
  table.add(Case{.name = "cov", .run = check_moments, .effort = 0.5, .covers = "corrcoef average"});

  const auto add = [&](const char* name, const ReductionOp& op, Real (*reference)(Lane),
                       DTypes dtypes = {f32}) {
    table.add(ReductionCase{.name = name,
                            .op = op,
                            .reference = reference,
                            .dtypes = dtypes,
                            .result = gives_float,
                            .max_ulp = 2,
                            .scale = [](Lane /*lane*/) -> Real { return 1; }});
  };
  using Options = ReduceOptions;
  add("median", [](const NDArray& x, const Axes& axes, Options o) { return median(x, axes, o); },
      percentile_of<50>, {f16, f32, f64, i16});
  add(
      "nanmedian",
      [](const NDArray& x, const Axes& axes, Options o) { return nanmedian(x, axes, o); },
      percentile_of<50, true>);
  add(
      "quantile",
      [](const NDArray& x, const Axes& axes, Options o) { return quantile(x, 0.25, axes, o); },
      percentile_of<25>);
  add(
      "nanquantile",
      [](const NDArray& x, const Axes& axes, Options o) { return nanquantile(x, 1, axes, o); },
      percentile_of<100, true>);
  add(
      "percentile",
      [](const NDArray& x, const Axes& axes, Options o) { return percentile(x, 75, axes, o); },
      percentile_of<75>);
  table.add(ReductionCase{
      .name = "ptp",
      .op = [](const NDArray& x, const Axes& axes, Options o) { return ptp(x, axes, o); },
      .reference = [](Lane lane) { return percentile_of<100>(lane) - percentile_of<0>(lane); },
      .dtypes = {f32},
      .max_ulp = 0.5,
      .least_count = 1});
});

}  // namespace
}  // namespace nd::validation
