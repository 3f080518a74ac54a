#include "validation/reference/losses.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>

namespace nd::validation {
namespace {

constexpr Real clip = 1e-5L;

struct Term {
  Real value;
  Real slope;
  Real margin = 1;
};

Real sign(Real x) { return x > 0 ? 1 : x < 0 ? -1 : 0; }

Term squared(Real y, Real a) { return {(y - a) * (y - a), 2 * (a - y)}; }
Term absolute(Real y, Real a) { return {std::abs(y - a), sign(a - y), std::abs(y - a)}; }
Term percentage(Real y, Real a) {
  return {100 * std::abs((y - a) / y), 100 * sign(a - y) / std::abs(y), std::abs(y - a)};
}
Term squared_log(Real y, Real a) {
  const Real ratio = std::log((1 + a) / (1 + y));
  return {ratio * ratio, 2 * ratio / (1 + a)};
}
Term huber(Real y, Real a) {
  const Real d = std::abs(a - y);
  return d <= 1 ? Term{d * d / 2, a - y, 1 - d} : Term{d - 0.5L, sign(a - y), d - 1};
}
Term cross_entropy(Real y, Real a) { return {-y * std::log(a), -y / a}; }
Term binary_entropy(Real y, Real a) {
  const Real yes = std::clamp(a, clip, 1 - clip);
  const Real no = std::clamp(1 - a, clip, 1 - clip);
  return {-y * std::log(yes) - (1 - y) * std::log(no), (1 - y) / no - y / yes,
          100 * (std::min(a, 1 - a) - clip)};
}
Term divergence(Real y, Real a) {
  const Real p = std::clamp(y, clip, 1.0L);
  const Real q = std::clamp(a, clip, 1.0L);
  return {p * std::log(p / q), -p / q, 100 * (std::min(a, 1 - a) - clip)};
}
Term poisson(Real y, Real a) { return {a - y * std::log(a), 1 - y / a}; }
Term hinge(Real y, Real a) {
  return y * a < 1 ? Term{1 - y * a, -y, 1 - y * a} : Term{0, 0, y * a - 1};
}
Term squared_hinge(Real y, Real a) {
  const Term plain = hinge(y, a);
  return {plain.value * plain.value, 2 * plain.value * plain.slope, plain.margin};
}
Term product(Real y, Real a) { return {y * a, y}; }

template <Term (*term)(Real, Real)>
ExampleLoss summed(const Values& y, const Values& a, const Values& weights) {
  ExampleLoss loss{.slopes = Values(a.size())};
  for (std::size_t k = 0; k < a.size(); ++k) {
    if (weights[k] == 0) continue;
    const Term t = term(y[k], a[k]);
    loss.score += weights[k] * t.value;
    loss.size += weights[k] * (1 + std::abs(t.value) + std::abs(a[k] * t.slope));
    loss.slopes[k] = weights[k] * t.slope;
    loss.margin = std::min(loss.margin, t.margin);
  }
  return loss;
}

ExampleLoss cosine(const Values& y, const Values& a, const Values& /*weights*/) {
  Real ya = 0, yy = 0, aa = 0;
  for (std::size_t k = 0; k < a.size(); ++k) {
    ya += y[k] * a[k];
    yy += y[k] * y[k];
    aa += a[k] * a[k];
  }
  const Real norms = std::max(std::sqrt(yy), clip) * std::max(std::sqrt(aa), clip);
  ExampleLoss loss{.score = -ya / norms, .size = 1, .margin = aa};
  for (std::size_t k = 0; k < a.size(); ++k) loss.slopes.push_back((a[k] * ya / aa - y[k]) / norms);
  return loss;
}

ExampleLoss multi_label(const Values& y, const Values& a, const Values& /*weights*/) {
  ExampleLoss loss{.slopes = Values(a.size())};
  Values powers;
  for (const Real value : a) powers.push_back(std::exp(value));
  const Real positives = std::count(y.begin(), y.end(), 1);
  const Real pairs = positives * (a.size() - positives);
  for (std::size_t p = 0; p < a.size(); ++p) {
    for (std::size_t n = 0; y[p] == 1 && n < a.size(); ++n) {
      const Real term = y[n] == 1 ? 0 : powers[n] / powers[p] / pairs;
      loss.score += term;
      loss.slopes[n] += term;
      loss.slopes[p] -= term;
    }
  }
  loss.size = loss.score;
  return loss;
}

ExampleLoss mixture(const Values& y, const Values& a, const Values& /*weights*/) {
  const std::size_t dimensions = y.size(), components = a.size() / (dimensions + 2);
  const auto mean_at = [&](std::size_t i, std::size_t d) {
    return 2 * components + i * dimensions + d;
  };
  Real normaliser = 0, likelihood = 0;
  for (std::size_t i = 0; i < components; ++i) normaliser += std::exp(a[i]);
  Values joint(components), distance(components);
  for (std::size_t i = 0; i < components; ++i) {
    const Real sigma = std::exp(a[components + i]);
    joint[i] = std::exp(a[i]) / normaliser;
    for (std::size_t d = 0; d < dimensions; ++d) {
      const Real r = (y[d] - a[mean_at(i, d)]) / sigma;
      distance[i] += r * r;
      joint[i] *= std::exp(-r * r / 2) / (sigma * std::sqrt(2 * std::numbers::pi_v<Real>));
    }
    likelihood += joint[i];
  }
  ExampleLoss loss{.score = -std::log(likelihood), .slopes = Values(a.size())};
  loss.size = std::abs(loss.score) + dimensions;
  for (std::size_t i = 0; i < components; ++i) {
    const Real posterior = joint[i] / likelihood;
    loss.slopes[i] = std::exp(a[i]) / normaliser - posterior;
    loss.slopes[components + i] = posterior * (dimensions - distance[i]);
    for (std::size_t d = 0; d < dimensions; ++d) {
      loss.slopes[mean_at(i, d)] =
          -posterior * (y[d] - a[mean_at(i, d)]) * std::exp(-2 * a[components + i]);
    }
  }
  return loss;
}

}  // namespace

LossReference loss_reference(std::string_view name) {
  static const std::map<std::string_view, LossReference> references{
      {"l2", summed<squared>},
      {"mse", summed<squared>},
      {"l1", summed<absolute>},
      {"mae", summed<absolute>},
      {"mape", summed<percentage>},
      {"msle", summed<squared_log>},
      {"huber", summed<huber>},
      {"mcxent", summed<cross_entropy>},
      {"sparse_mcxent", summed<cross_entropy>},
      {"binary_xent", summed<binary_entropy>},
      {"kld", summed<divergence>},
      {"poisson", summed<poisson>},
      {"hinge", summed<hinge>},
      {"squaredhinge", summed<squared_hinge>},
      {"wasserstein", summed<product>},
      {"cosineproximity", cosine},
      {"multilabel", multi_label},
      {"mixturedensity", mixture}};
  return references.at(name);
}

ExampleLoss activated_loss(LossReference loss, std::string_view activation, const Values& y,
                           const Values& z, const Values& weights) {
  if (activation == "identity") return loss(y, z, weights);
  const bool is_softmax = activation == "softmax";
  Values a;
  Real total = 0;
  for (const Real value : z) total += a.emplace_back(std::exp(value));
  for (Real& value : a) value /= is_softmax ? total : 1 + value;

  ExampleLoss result = loss(y, a, weights);
  Real pull = 0;
  for (std::size_t k = 0; k < a.size(); ++k) pull += a[k] * result.slopes[k];
  for (std::size_t k = 0; k < a.size(); ++k) {
    Real& slope = result.slopes[k];
    if (is_softmax || weights[k] != 0) slope = a[k] * (slope - (is_softmax ? pull : a[k] * slope));
  }
  return result;
}

}  // namespace nd::validation
