// Users' own formulas: nd::fuse and nd::map.

#include <nd/ops/fuse.h>
#include <nd/ops/map.h>

#include <cmath>

#include "validation/table.h"

namespace nd::validation {
namespace {

void check_fuse(Trial& trial) {
  const auto step = fuse([](Expr& cache, Expr g, Expr rho) {
    cache = rho * cache + (1 - rho) * g * g;
    return where(g > 0, g / sqrt(cache), -g);
  });
  const Shape shape = trial.shape();
  const NDArray cache = trial.in_place(trial.draw(shape, {1, 2}));
  const NDArray gradient = trial.input(shape);
  const Tensor g = read(gradient);
  Tensor wanted_cache = read(cache);
  Tensor wanted(shape);
  for (std::size_t i = 0; i < wanted.values.size(); ++i) {
    const Real x = g.values[i];
    wanted_cache.values[i] = 0.75L * wanted_cache.values[i] + 0.25L * x * x;
    wanted.values[i] = x > 0 ? x / std::sqrt(wanted_cache.values[i]) : -x;
  }
  trial.expect(trial.call([&] { return step(cache, gradient, 0.75); }), wanted, {.ulp = 4});
  trial.expect(cache, wanted_cache, {.ulp = 2}, "cache");
}

NDArray map_difference(const NDArray& a, const NDArray& b, Out out) {
  const auto difference = []<class T>(T x, T y) { return x > y ? x - y : 0; };
  if (a.dtype() == f32)
    return map_into(
        out, [&](float x, float y) { return difference(x, y); }, a, b);
  return map_into(
      out, [&](double x, double y) { return difference(x, y); }, a, b);
}

void check_map(Trial& trial) {
  const NDArray x = trial.input(trial.shape());
  const NDArray got = trial.call([&] { return map([](double value) { return value > 1; }, x); });
  trial.expect_dtype(got, boolean);
  trial.expect(got, transform(read(x), [](Real value) { return value > 1 ? 1 : 0; }));
}

const Family family("formulas", [](Table& table) {
  table.add(Case{.name = "fuse", .dtypes = floats, .run = check_fuse});
  table.add(Case{.name = "map", .run = check_map, .effort = 0.3});
  table.add(BinaryCase{
      .name = "map_into",
      .op = [](const NDArray& a, const NDArray& b, Out out) { return map_difference(a, b, out); },
      .reference = [](Real a, Real b) { return a > b ? a - b : 0; },
      .dtypes = wide_floats,
      .max_ulp = 0.501});
});

}  // namespace
}  // namespace nd::validation
