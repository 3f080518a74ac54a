// Initialisers. A random one must give the generator's standard draws, which the family "random"
// checks, times what its formula says.

#include <nd/nn/init.h>
#include <nd/random.h>

#include <cmath>
#include <numbers>

#include "validation/table.h"

namespace nd::validation {
namespace {

enum class Draws : std::uint8_t { normal, truncated, uniform };

struct Sizes {
  Real in;
  Real out;
  Real leading;  ///< The first two extents, added.
};

struct Scheme {
  const char* name;
  Draws draws;
  Real (*spread)(Sizes);  ///< The standard deviation, or the bound of uniform draws.
  const char* covers = "";
};

using enum Draws;
using std::sqrt;
// clang-format off
const Scheme schemes[] = {
    {"distribution",                normal,    [](Sizes) { return 1.0L; }},
    {"lecun_normal",                normal,    [](Sizes s) { return sqrt(1 / s.in); }},
    {"lecun_uniform",               uniform,   [](Sizes s) { return sqrt(3 / s.in); }},
    {"uniform",                     uniform,   [](Sizes s) { return 1 / sqrt(s.in); }},
    {"xavier",                      normal,    [](Sizes s) { return sqrt(2 / (s.in + s.out)); }},
    {"xavier_uniform",              uniform,   [](Sizes s) { return sqrt(6 / (s.in + s.out)); }},
    {"xavier_legacy",               normal,    [](Sizes s) { return sqrt(1 / s.leading); }},
    {"sigmoid_uniform",             uniform,   [](Sizes s) { return 4 * sqrt(6 / (s.in + s.out)); }},
    {"relu",                        normal,    [](Sizes s) { return sqrt(2 / s.in); }},
    {"relu_uniform",                uniform,   [](Sizes s) { return sqrt(6 / s.in); }},
    {"var_scaling_normal_fan_in",   truncated, [](Sizes s) { return sqrt(1 / s.in); }, "variance_scaling"},
    {"var_scaling_normal_fan_out",  truncated, [](Sizes s) { return sqrt(1 / s.out); }},
    {"var_scaling_normal_fan_avg",  truncated, [](Sizes s) { return sqrt(2 / (s.in + s.out)); }},
    {"var_scaling_uniform_fan_in",  uniform,   [](Sizes s) { return sqrt(3 / s.in); }},
    {"var_scaling_uniform_fan_out", uniform,   [](Sizes s) { return sqrt(3 / s.out); }},
    {"var_scaling_uniform_fan_avg", uniform,   [](Sizes s) { return sqrt(6 / (s.in + s.out)); }},
};
// clang-format on

/// A matrix or a kernel with odd extents, and what an initialiser makes of it.
struct Weights {
  Shape shape;
  Real window = 1;
  double gain;
  Random rng;

  explicit Weights(Trial& trial)
      : shape{1 + trial.extent(9, 40), 1 + trial.extent(9, 40)},
        gain(trial.real(0.5, 2)),
        rng(trial.integer(0, 1 << 30)) {
    for (std::int64_t axes = trial.integer(0, 2); axes > 0; --axes) {
      shape.push_back(trial.coin() ? 1 : 3);
      window *= shape.back();
    }
  }

  [[nodiscard]] NDArray from(Trial& trial, const nn::Initializer& scheme) const {
    NDArray got = trial.call([&] {
      Random copy = rng;
      return scheme(shape, copy, {.gain = gain, .dtype = trial.dtype()});
    });
    trial.expect_dtype(got, trial.dtype());
    return got;
  }
};

/// Draws with a standard deviation of 1, or between -1 and 1.
Tensor standard_draws(Draws draws, Random rng, const Shape& shape, DType dtype) {
  if (draws == normal) return read(rng.normal(shape, dtype));
  if (draws == uniform)
    return transform(read(rng.uniform(shape, dtype)), [](Real u) { return 2 * u - 1; });
  const Real density_at_2 = std::exp(-2.0L) / sqrt(2 * std::numbers::pi_v<Real>);
  const Real variance = 1 - 4 * density_at_2 / std::erf(sqrt(2.0L));
  return transform(read(rng.truncated_normal(shape, 0, 1, dtype)),
                   [&](Real x) { return x / sqrt(variance); });
}

void check_scheme(Trial& trial, const Scheme& scheme) {
  const Weights w(trial);
  const Real first = w.shape[0], second = w.shape[1];
  const Sizes sizes = w.shape.rank() == 2
                          ? Sizes{first, second, first + second}
                          : Sizes{second * w.window, first * w.window, first + second};
  const Real factor = w.gain * scheme.spread(sizes);
  trial.expect(w.from(trial, nn::initializer(scheme.name)),
               transform(standard_draws(scheme.draws, w.rng, w.shape, trial.dtype()),
                         [&](Real x) { return factor * x; }),
               {.ulp = 4, .scale = factor});
}

void check_constant(Trial& trial, const char* name, Real value) {
  const Weights w(trial);
  trial.expect(w.from(trial, nn::initializer(name)), Tensor(w.shape, value * w.gain));
}

void check_identity(Trial& trial) {
  Weights w(trial);
  w.shape[1] = w.shape[0];
  const Tensor wanted = tabulate(w.shape, [&](const Position& at) {
    bool is_set = at[0] == at[1];
    for (int axis = 2; axis < at.rank(); ++axis) is_set &= 2 * at[axis] + 1 == w.shape[axis];
    return is_set ? w.gain : 0;
  });
  trial.expect(w.from(trial, nn::initializer("identity")), wanted);
}

void check_orthogonal(Trial& trial) {
  const Weights w(trial);
  const Tensor got = read(w.from(trial, nn::initializer("orthogonal", {{"qr", trial.coin()}})));
  const std::int64_t rows = w.shape[0], columns = got.size() / rows;
  const std::int64_t count = std::min(rows, columns);
  const auto element = [&](std::int64_t vector, std::int64_t k) {
    return got[rows < columns ? vector * columns + k : k * columns + vector];
  };
  Tensor products({count, count}), wanted({count, count});
  for_each_position(products.shape, [&](const Position& at) {
    for (std::int64_t k = 0; k < std::max(rows, columns); ++k)
      products.at(at) += element(at[0], k) * element(at[1], k);
    wanted.at(at) = at[0] == at[1] ? Real(w.gain) * w.gain : 0;
  });
  trial.expect(products, wanted, {.ulp = 32, .scale = 2 * w.gain * w.gain});
}

const Family family("init", [](Table& table) {
  // Initialisers take no array, so layouts add nothing.
  const auto add = [&](const char* name, std::function<void(Trial&)> run, const char* covers = "") {
    table.add(Case{.name = name, .run = std::move(run), .effort = 0.1, .covers = covers});
  };
  for (const Scheme& scheme : schemes)
    add(
        scheme.name, [&scheme](Trial& trial) { check_scheme(trial, scheme); }, scheme.covers);
  add("zero", [](Trial& trial) { check_constant(trial, "zero", 0); });
  add("ones", [](Trial& trial) { check_constant(trial, "ones", 1); });
  add("identity", check_identity);
  add("orthogonal", check_orthogonal);
});

}  // namespace
}  // namespace nd::validation
