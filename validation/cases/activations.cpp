// Activations, forward and backward.

#include <nd/nn/activations.h>
#include <nd/random.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "validation/reference/lines.h"
#include "validation/table.h"

namespace nd::validation {
namespace {

constexpr Real selu_scale = 1.0507009873554804934193349852946L;
constexpr Real selu_alpha = 1.6732632423543772848170429916717L;

Real sigmoid(Real x) { return 1 / (1 + std::exp(-x)); }
Real softplus(Real x) { return x > 50 ? x : std::log1p(std::exp(x)); }
Real leaky(Real x, Real alpha) { return x < 0 ? alpha * x : x; }
Real elu(Real x, Real alpha) { return x < 0 ? alpha * std::expm1(x) : x; }
/// `x` times a gate that is shut at minus infinity.
Real gated(Real x, Real gate) { return gate == 0 ? 0 : x * gate; }

Real rational_tanh(Real x) {
  const Real y = std::min(std::abs(2 * x / 3), 1e100L);
  const Real growth = y + y * y + 1.41645L * y * y * y * y;
  return std::copysign(1.7159L * growth / (1 + growth), x);
}

Real gelu_tanh(Real x) {
  const Real u = std::sqrt(2 / std::numbers::pi_v<Real>) * (x + 0.044715L * x * x * x);
  return gated(x, sigmoid(2 * u));
}

struct Elementwise {
  const char* name;
  Real (*reference)(Real);
  double max_ulp;
  /// Where the function magnifies the rounding of its own argument, error is measured at this size.
  Real scale = 0;
  Settings settings = {};
};

// clang-format off
const Elementwise elementwise[] = {
    {"identity",        [](Real x) { return x; }, 0},
    {"dropout",         [](Real x) { return x; }, 0},
    {"alphadropout",    [](Real x) { return x; }, 0},
    {"cube",            [](Real x) { return x * x * x; }, 2},
    {"tanh",            [](Real x) { return std::tanh(x); }, 4},
    {"sigmoid",         sigmoid, 4},
    {"relu",            [](Real x) { return x < 0 ? 0 : x; }, 0},
    {"relu.capped",     [](Real x) { return x <= 0.5 ? (x - 0.5) / 4 : std::min(x, 3.0L); }, 1, 0,
                        {{"max_value", 3}, {"threshold", 0.5}, {"negative_slope", 0.25}}},
    {"relu6",           [](Real x) { return std::clamp(x, 0.0L, 6.0L); }, 0},
    {"leakyrelu",       [](Real x) { return leaky(x, 0.01L); }, 2},
    {"rrelu",           [](Real x) { return leaky(x, 11.0L / 48); }, 2},
    {"prelu",           [](Real x) { return leaky(x, 0.25L); }, 1},
    {"thresholdedrelu", [](Real x) { return x <= 1 ? 0 : x; }, 0},
    {"elu",             [](Real x) { return elu(x, 1); }, 4},
    {"selu",            [](Real x) { return selu_scale * elu(x, selu_alpha); }, 4},
    {"hardsigmoid",     [](Real x) { return std::clamp(x / 5 + 0.5L, 0.0L, 1.0L); }, 2, 0.5},
    {"hardtanh",        [](Real x) { return std::clamp(x, -1.0L, 1.0L); }, 0},
    {"rationaltanh",    rational_tanh, 6},
    {"rectifiedtanh",   [](Real x) { return x < 0 ? 0 : std::tanh(x); }, 4},
    {"softplus",        softplus, 4},
    {"softsign",        [](Real x) { return std::isinf(x) ? std::copysign(1, x) : x / (1 + std::abs(x)); }, 2},
    {"swish",           [](Real x) { return gated(x, sigmoid(x)); }, 6, 1e-30},
    {"mish",            [](Real x) { return gated(x, std::tanh(softplus(x))); }, 6, 1e-30},
    {"gelu",            [](Real x) { return gated(x, std::erfc(-x / std::sqrt(2.0L)) / 2); }, 6, 0.125},
    {"gelu_tanh",       gelu_tanh, 6, 0.125},
    {"gelu_sigmoid",    [](Real x) { return gated(x, sigmoid(1.702L * x)); }, 6, 0.125},
};
// clang-format on

UnaryCase row_of(const Elementwise& row) {
  const std::string name = row.name;
  const nn::Activation f = nn::activation(name.substr(0, name.find('.')), row.settings);
  return {.name = name,
          .op = [f](const NDArray& z, Out out) { return f.forward(z, out); },
          .reference = row.reference,
          .max_ulp = row.max_ulp,
          .scale = row.scale,
          .backward = [f](const NDArray& z, const NDArray& g) { return f.backward(z, g); }};
}

/// Any shape, or in some trials one with the short rows or the long ones that kernels tell apart.
Shape shape_with_rows(Trial& trial) {
  if (trial.coin()) return trial.shape(1);
  return {trial.extent(40, 300), trial.extent(40, 200)};
}

void check_softmax(Trial& trial, bool is_log, bool is_masked) {
  const Shape shape = shape_with_rows(trial);
  const int axis = trial.axis(shape.rank());
  trial.note("axis", axis);
  const NDArray mask =
      is_masked ? trial.input(shape, {0, 1, false, true, trial.coin() ? boolean : f32}) : NDArray();
  const Tensor kept = is_masked ? read(mask) : Tensor(shape, 1);
  Tensor z = trial.draw(shape, {-4, 4});
  for (std::int64_t i = 0; i < z.size(); ++i) z[i] = kept[i] != 0 ? z[i] : NAN;
  const NDArray input = trial.input_of(z);
  const NDArray upstream = trial.input(shape, {-1, 1});
  const Tensor g = read(upstream);

  Tensor output(shape), gradient(shape), scales(shape);
  for (const Line& line : lines_along(shape, axis)) {
    Real total = 0, weighted = 0, pull = 0, pull_size = 0;
    for (const std::int64_t i : line) total += kept[i] != 0 ? std::exp(z[i]) : 0;
    for (const std::int64_t i : line) {
      output[i] = kept[i] != 0 ? std::exp(z[i]) / total : 0;
      weighted += output[i] * g[i];
      pull += g[i];
      pull_size += std::abs(g[i]);
    }
    for (const std::int64_t i : line) {
      gradient[i] = is_log ? g[i] - output[i] * pull : output[i] * (g[i] - weighted);
      scales[i] = is_log ? 1 + output[i] * pull_size : output[i];
      if (is_log) output[i] = std::log(output[i]);
    }
  }

  // Subtracting the row's largest value rounds at up to 8, which exp turns into as many ULP.
  const double ulp = 16;
  const nn::Activation f =
      is_log ? nn::activations::log_softmax(axis) : nn::activations::softmax(axis);
  trial.expect(is_masked ? nn::masked_softmax_backward(input, mask, upstream, axis)
                         : f.backward(input, upstream),
               gradient, {.ulp = 2 * ulp, .scales = &scales}, "gradient");
  if (!is_masked && itemsize(trial.dtype()) >= 4) {
    trial.expect(f.backward_from_output(f.forward(input), upstream), gradient,
                 {.ulp = 2 * ulp, .scales = &scales}, "gradient from the output");
  }
  const NDArray out = trial.output_over(input, shape);
  trial.call([&] {
    if (is_masked) return nn::masked_softmax(input, mask, axis, out);
    return is_log ? nn::log_softmax(input, axis, out) : nn::softmax(input, axis, out);
  });
  trial.expect(out, output, {.ulp = ulp, .scale = is_log ? 1.0L : 0.0L});
}

void check_prelu(Trial& trial) {
  const Shape shape = trial.shape();
  Shape shared = shape;
  for (std::int64_t& extent : shared) extent = trial.coin() ? extent : 1;
  if (!shared.empty() && trial.coin()) shared.erase(0);
  const NDArray input = trial.input(shape), upstream = trial.input(shape),
                slopes = trial.input(shared);
  const Tensor z = read(input), g = read(upstream), alpha = read(slopes);

  Tensor output(shape), gradient(shape), alpha_gradient(shared), scales(shared);
  for_each_position(shape, [&](const Position& p) {
    const bool is_below = z.at(p) < 0;
    output.at(p) = leaky(z.at(p), alpha.at(p));
    gradient.at(p) = is_below ? alpha.at(p) * g.at(p) : g.at(p);
    alpha_gradient.at(p) += is_below ? z.at(p) * g.at(p) : 0;
    scales.at(p) += is_below ? std::abs(z.at(p) * g.at(p)) : 0;
  });
  const nn::Activation f = nn::activations::prelu(slopes);
  trial.expect(trial.call([&] { return f.forward(input); }), output, {.ulp = 1});
  trial.expect(f.backward(input, upstream), gradient, {.ulp = 1}, "gradient");
  trial.expect(nn::prelu_alpha_gradient(input, slopes, upstream), alpha_gradient,
               {.ulp = 8, .scales = &scales}, "gradient of the slopes");
}

// With its draws fixed, each of these is linear on either side of 0, through the origin.
void check_training(Trial& trial, const nn::Activation& f) {
  const Shape shape = trial.shape();
  const NDArray input = trial.input(shape), upstream = trial.input(shape);
  const Tensor z = read(input), g = read(upstream);
  Random rng(trial.integer(0, 1 << 30));
  const bool drops = f.name() == "dropout";
  const Tensor draws =
      read(Random(rng).uniform(shape, drops ? 0 : 0.125, drops ? 1 : 0.5, trial.dtype()));

  Tensor output(shape), gradient(shape);
  for (std::int64_t i = 0; i < z.size(); ++i) {
    const Real slope = drops ? (draws[i] < 0.25 ? 0 : 1 / 0.75L) : (z[i] < 0 ? draws[i] : 1);
    output[i] = slope * z[i];
    gradient[i] = slope * g[i];
  }
  const nn::Activation drawn = f.for_training(input, rng);
  trial.expect(trial.call([&] { return drawn.forward(input); }), output, {.ulp = 2});
  trial.expect(drawn.backward(input, upstream), gradient, {.ulp = 2}, "gradient");
}

const Family family("activations", [](Table& table) {
  for (const Elementwise& row : elementwise) table.add(row_of(row));
  const auto add_softmax = [&](const char* name, bool is_log, bool is_masked, const char* covers) {
    table.add(Case{.name = name,
                   .dtypes = floats,
                   .run = [=](Trial& trial) { check_softmax(trial, is_log, is_masked); },
                   .effort = 0.5,
                   .covers = covers});
  };
  add_softmax("softmax", false, false, "");
  add_softmax("logsoftmax", true, false, "log_softmax");
  add_softmax("masked_softmax", false, true, "masked_softmax_backward");
  table.add(Case{.name = "prelu.learned",
                 .run = check_prelu,
                 .effort = 0.5,
                 .covers = "prelu_alpha_gradient"});
  for (const nn::Activation& f :
       {nn::activations::dropout(0.25), nn::activations::rrelu(0.125, 0.5)}) {
    table.add(Case{.name = f.name() + ".training",
                   .run = [f](Trial& trial) { check_training(trial, f); }});
  }
});

}  // namespace
}  // namespace nd::validation
