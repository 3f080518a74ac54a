// Reductions, scans and distances.

#include <nd/ops/distance.h>
#include <nd/ops/reduce.h>
#include <nd/ops/scan.h>

#include <cmath>

#include "validation/table.h"

namespace nd::validation {
namespace {

using Reference = Real (*)(Lane);

// In halves: one chain of 60,000 equal terms drifts by several f64 ULP even in long double.
Real total(Lane lane) {
  const std::size_t half = lane.size() / 2;
  if (half > 64) return total(lane.first(half)) + total(lane.subspan(half));
  Real sum = 0;
  for (const Real x : lane) sum += x;
  return sum;
}

Wide integer_total(Lane lane) {
  Wide sum = 0;
  for (const Real x : lane) sum += static_cast<Wide>(x);
  return sum;
}

Real product(Lane lane) {
  Real result = 1;
  for (const Real x : lane) result *= x;
  return result;
}

Wide integer_product(Lane lane) {
  Wide result = 1;
  for (const Real x : lane) result *= static_cast<Wide>(x);
  return result;
}

// Each factor adds one rounding.
Real product_scale(Lane lane) { return std::abs(product(lane)) * lane.size(); }

Real average(Lane lane) { return total(lane) / lane.size(); }

template <int ddof>
Real variance(Lane lane) {
  if (lane.size() <= ddof) return NAN;
  Real mean = 0;  // from the first element, so that a constant lane gives exactly 0
  for (const Real x : lane) mean += (x - lane[0]) / lane.size();
  Real sum = 0;
  for (const Real x : lane) sum += (x - lane[0] - mean) * (x - lane[0] - mean);
  return sum / (lane.size() - ddof);
}

Real deviation(Lane lane) { return std::sqrt(variance<1>(lane)); }

// `sign` is 1 for the greatest element and -1 for the least.
template <int sign>
Real place_of_best(Lane lane) {
  std::size_t best = 0;
  for (std::size_t i = 0; i < lane.size() && !std::isnan(lane[best]); ++i) {
    if (std::isnan(lane[i]) || sign * lane[i] > sign * lane[best]) best = i;
  }
  return best;
}

template <int sign>
Real best(Lane lane) {
  return lane.empty() ? NAN : lane[static_cast<std::size_t>(place_of_best<sign>(lane))];
}

template <int sign>
Real place_of_best_number(Lane lane) {
  std::size_t best = 0;
  for (std::size_t i = 0; i < lane.size(); ++i) {
    if (std::isnan(lane[best]) || sign * lane[i] > sign * lane[best]) best = i;
  }
  return best;
}

template <int sign>
Real best_magnitude(Lane lane) {
  std::vector<Real> magnitudes;
  for (const Real x : lane) magnitudes.push_back(std::abs(x));
  return lane.empty() ? 0 : best<sign>(magnitudes);
}

Real nonzeros(Lane lane) {
  Real count = 0;
  for (const Real x : lane) count += x != 0;
  return count;
}

Real length(Lane lane) {
  Real sum = 0;
  for (const Real x : lane) sum += x * x;
  return std::sqrt(sum);
}

Real log_of_exponentials(Lane lane) {
  Real sum = 0;
  for (const Real x : lane) sum += std::exp(x);
  return std::log(sum);
}

Real information(Lane lane) {
  Real sum = 0;
  for (const Real x : lane) sum -= x == 0 ? 0 : x * std::log(x);
  return sum;
}

template <Reference reference>
Real without_nan(Lane lane) {
  std::vector<Real> numbers;
  for (const Real x : lane) {
    if (!std::isnan(x)) numbers.push_back(x);
  }
  return reference(numbers);
}

template <NDArray (*op)(const NDArray&, const Axes&, VarianceOptions, Out), int ddof = 1>
ReductionOp with_ddof() {
  return [](const NDArray& x, const Axes& axes, ReduceOptions options, Out out) {
    return op(x, axes, {.ddof = ddof, .keepdims = options.keepdims}, out);
  };
}

// One dtype for each kernel and each way of staging, where every dtype would take too long.
constexpr DTypes typical{f16, f32, f64, i16};

void add_totals(Table& table) {
  const auto add_real = [&](const char* name, const ReductionOp& op, Reference reference,
                            Reference scale = nullptr, Domain domain = {}) {
    table.add(ReductionCase{.name = name,
                            .op = op,
                            .reference = reference,
                            .dtypes = typical,
                            .result = gives_float,
                            .domain = domain,
                            .max_ulp = 8,
                            .scale = scale});
  };
  table.add(ReductionCase{.name = "sum",
                          .op = nd::sum,
                          .reference = total,
                          .integer_reference = integer_total,
                          .dtypes = every_dtype,
                          .result = gives_sum,
                          .max_ulp = 4,
                          .scale = sum_of_magnitudes});
  table.add(ReductionCase{.name = "nansum",
                          .op = nd::nansum,
                          .reference = without_nan<total>,
                          .dtypes = typical,
                          .result = gives_sum,
                          .max_ulp = 4,
                          .scale = without_nan<sum_of_magnitudes>});
  table.add(ReductionCase{.name = "mean",
                          .op = nd::mean,
                          .reference = average,
                          .dtypes = typical | DTypes{boolean, u64},
                          .result = gives_float,
                          .max_ulp = 4,
                          .scale = mean_of_magnitudes});
  const Domain near_one{0.99, 1.01};
  table.add(ReductionCase{.name = "prod",
                          .op = nd::prod,
                          .reference = product,
                          .result = gives_sum,
                          .domain = near_one,
                          .max_ulp = 1,
                          .scale = product_scale});
  table.add(ReductionCase{.name = "prod.integers",
                          .op = nd::prod,
                          .reference = product,
                          .integer_reference = integer_product,
                          .dtypes = {boolean, i8, i64, u64},
                          .result = gives_sum,
                          .domain = {1, 9}});
  table.add(ReductionCase{.name = "nanprod",
                          .op = nd::nanprod,
                          .reference = without_nan<product>,
                          .dtypes = wide_floats,
                          .domain = near_one,
                          .max_ulp = 1,
                          .scale = without_nan<product_scale>});
  add_real("nanmean", nd::nanmean, without_nan<average>, without_nan<mean_of_magnitudes>);
  add_real("var", with_ddof<nd::var>(), variance<1>);
  add_real("var.offset", with_ddof<nd::var, 0>(), variance<0>, nullptr, {1000, 1004});
  add_real("stddev", with_ddof<nd::stddev>(), deviation);
  add_real("nanvar", with_ddof<nd::nanvar>(), without_nan<variance<1>>);
  add_real("nanstddev", with_ddof<nd::nanstddev>(), without_nan<deviation>);
  add_real("norm1", nd::norm1, sum_of_magnitudes);
  add_real("amean", nd::amean, mean_of_magnitudes);
  add_real("norm2", nd::norm2, length);
  add_real("norm2.extreme", nd::norm2, length, nullptr, {-1e300, 1e300});
  table.add(ReductionCase{
      .name = "logsumexp",
      .op = nd::logsumexp,
      .reference = log_of_exponentials,
      .domain = {-200, 200},
      .max_ulp = 8,
      .scale = [](Lane lane) { return lane.empty() ? 0 : std::abs(best<1>(lane)) + 1; }});
  table.add(ReductionCase{.name = "entropy",
                          .op = nd::entropy,
                          .reference = information,
                          .dtypes = wide_floats,
                          .domain = {0, 1},
                          .max_ulp = 8});
}

void add_picks(Table& table) {
  const auto add = [&](const char* name, const ReductionOp& op, Reference reference, DTypes dtypes,
                       ResultRule result, std::int64_t least_count = 1) {
    table.add(ReductionCase{.name = name,
                            .op = op,
                            .reference = reference,
                            .dtypes = dtypes,
                            .result = result,
                            .domain = {.low = -60, .high = 60, .whole = true},
                            .least_count = least_count});
  };
  const DTypes each_kernel{f32, f64, u8, i32, i64, u64};
  add("max", nd::max, best<1>, every_dtype, gives_same);
  add("min", nd::min, best<-1>, each_kernel, gives_same);
  add("argmax", nd::argmax, place_of_best<1>, every_dtype, gives_index);
  add("argmin", nd::argmin, place_of_best<-1>, each_kernel, gives_index);
  add("nanmax", nd::nanmax, without_nan<best<1>>, typical, gives_same);
  add("nanmin", nd::nanmin, without_nan<best<-1>>, wide_floats, gives_same);
  // A lane of only NaN is an error, and the runner puts up to three in a lane.
  add("nanargmax", nd::nanargmax, place_of_best_number<1>, typical, gives_index, 4);
  add("nanargmin", nd::nanargmin, place_of_best_number<-1>, wide_floats, gives_index, 4);
  add("norm_max", nd::norm_max, best_magnitude<1>, typical, gives_float, 0);
  add("amax", nd::amax, best_magnitude<1>, {f32}, gives_float, 0);
  add("amin", nd::amin, best_magnitude<-1>, typical, gives_float);

  const DTypes truths{boolean, u8, i64, f32};
  add("count_nonzero", nd::count_nonzero, nonzeros, truths, gives_index, 0);
  add(
      "all",
      [](const NDArray& x, const Axes& axes, ReduceOptions options) {
        return all(x, axes, options);
      },
      [](Lane lane) -> Real { return nonzeros(lane) == lane.size(); }, truths, gives_bool, 0);
  table.add(ReductionCase{.name = "any",
                          .op = nd::any,
                          .reference = [](Lane lane) -> Real { return nonzeros(lane) > 0; },
                          .dtypes = truths,
                          .result = gives_bool,
                          .domain = {.low = 0, .high = 1, .whole = true}});
}

struct ScanRow {
  const char* name;
  NDArray (*op)(const NDArray&, Int, Out);
  Reference combine;
  Wide (*combine_integers)(Lane);
  DTypes dtypes;
  Domain domain;
};

void check_scan(const ScanRow& row, Trial& trial) {
  const Shape shape = trial.shape(1);
  const int axis = trial.axis(shape.rank());
  Tensor values = trial.draw(shape, row.domain);
  if (trial.wants_special() && values.size() > 0 && is_floating(trial.dtype())) {
    values[trial.integer(0, values.size() - 1)] = trial.coin() ? NAN : INFINITY;
  }
  const NDArray x = trial.input_of(values);
  const DType dtype = row.combine_integers != nullptr ? gives_sum(x.dtype()) : x.dtype();
  const bool wraps = row.combine_integers != nullptr && !is_floating(dtype);

  Tensor wanted = read(x);
  Tensor scales(shape);
  for_each_position(shape, [&](const Position& at) {
    if (at[axis] == 0) return;
    Position before = at;
    --before[axis];
    const std::array pair{wanted.at(before), wanted.at(at)};
    const Real result = wraps ? wrap_to(row.combine_integers(pair), dtype) : row.combine(pair);
    wanted.at(at) = result;
    // A sum's error is measured at its terms' magnitudes. A product gathers one rounding a factor.
    const Real terms = (at[axis] == 1 ? std::abs(pair[0]) : scales.at(before)) + std::abs(pair[1]);
    const Real scale = row.combine == product ? std::abs(result) * at[axis] : terms;
    scales.at(at) = row.combine_integers != nullptr && std::isfinite(scale) ? scale : 0;
  });
  const NDArray out = trial.coin() ? trial.output_over(x, shape, dtype) : NDArray();
  const NDArray got = trial.call([&] { return row.op(x, axis, out.defined() ? Out(out) : Out()); });
  trial.expect_dtype(got, dtype);
  trial.expect(got, wanted,
               {.ulp = row.combine_integers != nullptr ? 4.0 : 0.0, .scales = &scales});
}

Real metric_of(Metric metric, Lane x, Lane y) {
  std::vector<Real> gaps;
  Real dot = 0;
  Real lesser = 0;
  Real greater = 0;
  for (std::size_t i = 0; i < x.size(); ++i) {
    gaps.push_back(x[i] - y[i]);
    dot += x[i] * y[i];
    lesser += x[i] < y[i] ? x[i] : y[i];
    greater += x[i] < y[i] ? y[i] : x[i];
  }
  const Real cosine = length(x) * length(y) == 0 ? 0 : dot / (length(x) * length(y));
  // clang-format off
  switch (metric) {
    case Metric::euclidean:         return length(gaps);
    case Metric::squared_euclidean: return length(gaps) * length(gaps);
    case Metric::manhattan:         return sum_of_magnitudes(gaps);
    case Metric::chebyshev:         return best_magnitude<1>(gaps);
    case Metric::cosine_similarity: return cosine;
    case Metric::cosine:            return 1 - cosine;
    case Metric::hamming:           return nonzeros(gaps) / gaps.size();
    case Metric::jaccard:           break;
  }
  // clang-format on
  return greater == 0 ? 0 : 1 - lesser / greater;
}

std::vector<Real> row_of(const Tensor& matrix, std::int64_t row) {
  std::vector<Real> values;
  for (std::int64_t k = 0; k < matrix.dim(1); ++k) values.push_back(matrix(row, k));
  return values;
}

void check_distances(Trial& trial, bool is_all_pairs) {
  const auto metric = static_cast<Metric>(trial.is_large() ? 0 : trial.integer(0, 7));
  trial.note("metric", static_cast<double>(metric));
  const Domain domain{
      .low = metric == Metric::jaccard ? 0.0 : -3.0, .high = 3, .whole = metric == Metric::hamming};
  const std::int64_t rows = trial.extent(20, is_all_pairs ? 48 : 256);
  const std::int64_t others = is_all_pairs ? trial.extent(20, 48) : trial.coin() ? rows : 1;
  const std::int64_t width = trial.extent(70, is_all_pairs ? 64 : 256);
  const NDArray a = trial.input({rows, width}, domain);
  const NDArray b = trial.input({others, width}, domain);
  const NDArray got = trial.call(
      [&] { return is_all_pairs ? all_pairs(a, b, metric) : distance(a, b, metric, 1); });

  const Tensor x = read(a);
  const Tensor y = read(b);
  const Tensor wanted =
      tabulate(is_all_pairs ? Shape{rows, others} : Shape{rows}, [&](const Position& at) {
        return metric_of(metric, row_of(x, at[0]), row_of(y, others == 1 ? 0 : at.back()));
      });
  trial.expect_dtype(got, gives_float(a.dtype()));
  trial.expect(got, wanted, {.ulp = 8, .scale = metric >= Metric::cosine_similarity ? 1.0L : 0.0L});
}

void check_unit_vector(Trial& trial) {
  const std::int64_t rows = trial.extent();
  const NDArray a = trial.input({rows, trial.extent(70)});
  const Tensor x = read(a);
  const Tensor norms =
      tabulate({rows, 1}, [&](const Position& at) { return length(row_of(x, at[0])); });
  const Tensor wanted = tabulate(
      x.shape, [&](const Position& at) { return norms.at(at) == 0 ? 0 : x.at(at) / norms.at(at); });
  trial.expect(trial.call([&] { return unit_vector(a, 1); }), wanted, {.ulp = 4});
}

void check_closeness(Trial& trial) {
  const NDArray a = trial.input(trial.shape(), {.special = trial.wants_special()});
  Tensor changed = read(a);
  if (changed.size() > 0 && trial.coin())
    changed[trial.integer(0, changed.size() - 1)] += trial.real(0, 1.5);
  const NDArray b = trial.input_of(changed);
  const bool equal_nan = trial.coin();

  const Tensor x = read(a);
  const Tensor y = read(b);
  bool is_close = true;
  bool is_equal = true;
  Tensor each(x.shape, 1);
  for (std::int64_t i = 0; i < x.size(); ++i) {
    if (x[i] == y[i] || (equal_nan && std::isnan(x[i]) && std::isnan(y[i]))) continue;
    is_equal = false;
    each[i] = std::abs(x[i] - y[i]) <= 0.25 + 0.125 * std::abs(y[i]);
    is_close &= each[i] != 0;
  }
  const CloseOptions options{.rtol = 0.125, .atol = 0.25, .equal_nan = equal_nan};
  trial.expect(trial.call([&] { return allclose(a, b, options); }), is_close, {}, "allclose");
  trial.expect(isclose(a, b, options), each, {}, "isclose");
  trial.expect(array_equal(a, b, {.equal_nan = equal_nan}), is_equal, {}, "array_equal");
}

const Family family("reductions", [](Table& table) {
  add_totals(table);
  add_picks(table);
  const DTypes wide{f32, f64, i64, u64};
  for (const ScanRow& row :
       {ScanRow{"cumsum", cumsum, total, integer_total, typical | DTypes{boolean, u64}, {}},
        ScanRow{"cumprod", cumprod, product, integer_product, wide_floats, {0.99, 1.01}},
        ScanRow{"cumprod.integers", cumprod, product, integer_product, {i8, u64}, {1, 9}},
        ScanRow{"cummax", cummax, best<1>, nullptr, wide | DTypes{i8}, {-99, 99}},
        ScanRow{"cummin", cummin, best<-1>, nullptr, wide, {-99, 99}}}) {
    table.add(Case{.name = row.name, .dtypes = row.dtypes, .run = [row](Trial& trial) {
                     check_scan(row, trial);
                   }});
  }
  table.add(Case{.name = "distance",
                 .dtypes = typical,
                 .run = [](Trial& trial) { check_distances(trial, false); },
                 .effort = 2,
                 .covers =
                     "euclidean_distance manhattan_distance cosine_similarity cosine_distance "
                     "hamming_distance jaccard_distance"});
  table.add(Case{.name = "all_pairs",
                 .dtypes = typical,
                 .run = [](Trial& trial) { check_distances(trial, true); },
                 .effort = 0.5});
  table.add(Case{.name = "unit_vector", .dtypes = typical, .run = check_unit_vector});
  table.add(Case{.name = "allclose",
                 .dtypes = typical,
                 .run = check_closeness,
                 .covers = "array_equal isclose"});
});

}  // namespace
}  // namespace nd::validation
