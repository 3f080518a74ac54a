// Factories.

#include <nd/ops/create.h>

#include <cmath>

#include "validation/reference/rearrange.h"

namespace nd::validation {
namespace {

void expect_made(Trial& trial, const NDArray& got, const Tensor& wanted, Tolerance tolerance = {}) {
  trial.expect_dtype(got, trial.dtype());
  trial.expect(got, wanted, tolerance);
}

void check_full(Trial& trial) {
  const NDArray like = varied_input(trial, trial.shape());
  const Shape& shape = like.shape();
  const DType dtype = trial.dtype();
  const auto value = trial.integer(0, 100);
  const Tensor filled(shape, round_to(value, dtype));
  expect_made(trial, trial.call([&] { return full(shape, value, dtype); }), filled);
  expect_made(trial, full_like(like, value), filled);
  for (const NDArray& got : {zeros(shape, dtype), zeros_like(like)})
    expect_made(trial, got, Tensor(shape, 0));
  for (const NDArray& got : {ones(shape, dtype), ones_like(like)})
    expect_made(trial, got, Tensor(shape, 1));
  for (const NDArray& got : {empty(shape, dtype), empty_like(like)}) {
    trial.require(got.shape() == shape && got.dtype() == dtype, "empty has the shape and dtype");
  }
}

void check_arange(Trial& trial) {
  const bool is_narrow = itemsize(trial.dtype()) < 4;
  const std::int64_t count = is_narrow ? trial.extent(20, 30) : trial.shape(1, 1)[0];
  const auto least = trial.integer(0, 20);
  const auto step = trial.integer(1, 3) * (trial.coin() ? 1 : -1);
  const std::int64_t start = step > 0 ? least : least - step * count;
  const std::int64_t stop =
      start + step * count - (step > 0 ? 1 : -1) * trial.integer(0, std::abs(step) - 1);
  const Real unit = is_floating(trial.dtype()) ? 0.25 : 1;
  const auto given = [&](std::int64_t n) {
    return unit == 1 ? Scalar(n) : Scalar(0.25 * static_cast<double>(n));
  };
  const NDArray got =
      trial.call([&] { return arange(given(start), given(stop), given(step), trial.dtype()); });
  expect_made(trial, got,
              tabulate({count}, [&](const Position& p) { return unit * (start + step * p[0]); }));
}

void check_linspace(Trial& trial) {
  const std::int64_t count = trial.shape(1, 1)[0];
  const double start = trial.real(-10, 10);
  const double stop = trial.real(-10, 10);
  const Endpoint endpoint = trial.coin() ? Endpoint::include : Endpoint::exclude;
  const Real steps = endpoint == Endpoint::include && count > 1 ? count - 1 : count;
  const NDArray got =
      trial.call([&] { return linspace(start, stop, count, trial.dtype(), endpoint); });
  expect_made(
      trial, got,
      tabulate({count},
               [&](const Position& p) { return start + (Real{stop} - start) * p[0] / steps; }),
      {.ulp = trial.dtype() == f64 ? 4.0 : 1.0, .scale = 10});
}

void check_logspace(Trial& trial) {
  const std::int64_t steps = std::int64_t{1} << trial.integer(0, 8);
  const double base = trial.coin() ? 10 : 2;
  expect_made(
      trial, trial.call([&] { return logspace(-1, 3, steps + 1, trial.dtype(), base); }),
      tabulate({steps + 1},
               [&](const Position& p) { return std::pow(Real{base}, Real{4} * p[0] / steps - 1); }),
      {.ulp = 4});
}

void check_eye(Trial& trial) {
  const Shape shape{trial.extent(20, 250), trial.extent(20, 250)};
  const auto offset = trial.integer(-22, 22);
  expect_made(trial, trial.call([&] { return eye(shape[0], shape[1], offset, trial.dtype()); }),
              tabulate(shape, [&](const Position& p) { return p[1] == p[0] + offset; }));
  expect_made(trial, tri(shape[0], shape[1], offset, trial.dtype()),
              tabulate(shape, [&](const Position& p) { return p[1] <= p[0] + offset; }));
}

void check_diag(Trial& trial) {
  const NDArray vector = varied_input(trial, {trial.extent()});
  const Tensor values = read(vector);
  const auto offset = trial.integer(-3, 3);
  const std::int64_t size = vector.size() + std::abs(offset);
  const NDArray matrix = trial.call([&] { return diag(vector, offset); });
  expect_made(trial, matrix, tabulate({size, size}, [&](const Position& p) {
                return p[1] == p[0] + offset ? values[std::min(p[0], p[1])] : 0;
              }));
  expect_made(trial, diag(matrix, offset), values);
}

void check_triangles(Trial& trial) {
  const NDArray x = varied_input(trial, trial.shape(2));
  const Tensor values = read(x);
  const auto offset = trial.integer(-9, 9);
  const auto above = [&](const Position& p) { return p.back() - p[p.rank() - 2] - offset; };
  expect_made(
      trial, trial.call([&] { return tril(x, offset); }),
      tabulate(x.shape(), [&](const Position& p) { return above(p) <= 0 ? values.at(p) : 0; }));
  expect_made(trial, triu(x, offset), tabulate(x.shape(), [&](const Position& p) {
                return above(p) >= 0 ? values.at(p) : 0;
              }));
}

void check_meshgrid(Trial& trial) {
  const bool is_xy = trial.coin();
  std::vector<NDArray> vectors;
  for (int k = 0; k < 3; ++k) vectors.push_back(varied_input(trial, {trial.extent(6, 12)}));
  const int vector_of_axis[] = {is_xy ? 1 : 0, is_xy ? 0 : 1, 2};
  Shape shape;
  for (const int k : vector_of_axis) shape.push_back(vectors[k].size());
  const std::vector<NDArray> grids = meshgrid(vectors, is_xy ? Indexing::xy : Indexing::ij);
  for (int axis = 0; axis < 3; ++axis) {
    const int k = vector_of_axis[axis];
    expect_made(trial, grids[k],
                rearranged(read(vectors[k]), shape, [&](Position& p) { p = {p[axis]}; }));
  }
}

void check_one_hot(Trial& trial) {
  const auto classes = trial.integer(1, 11);
  Shape shape{trial.extent(), trial.extent()};
  const NDArray labels =
      trial.input(shape, {.low = 0, .high = classes - 1.0, .dtype = trial.coin() ? u8 : i64});
  const Tensor values = read(labels);
  shape.push_back(classes);
  expect_made(trial, trial.call([&] { return one_hot(labels, classes, trial.dtype()); }),
              tabulate(shape, [&](const Position& p) { return values(p[0], p[1]) == p[2]; }));
}

void check_wrap(Trial& trial) {
  const NDArray x = varied_input(trial, trial.shape());
  expect_made(trial, wrap(x.raw_data(), x.dtype(), x.shape(), x.strides()), read(x));
}

const Family family("create", [](Table& table) {
  const auto add = [&](const char* name, DTypes dtypes, void (*run)(Trial&),
                       const char* covers = "") {
    table.add(Case{.name = name, .dtypes = dtypes, .run = run, .effort = 0.3, .covers = covers});
  };
  add("full", every_dtype, check_full,
      "zeros ones empty full_like zeros_like ones_like empty_like");
  add("arange", numbers, check_arange);
  add("linspace", floats, check_linspace);
  add("logspace", floats, check_logspace);
  add("eye", every_dtype, check_eye, "tri");
  add("diag", each_size, check_diag);
  add("tril", every_dtype, check_triangles, "triu");
  add("meshgrid", {f32}, check_meshgrid);
  add("one_hot", every_dtype, check_one_hot);
  add("wrap", each_size, check_wrap);
});

}  // namespace
}  // namespace nd::validation
