#include "activations/pieces.h"

#include <cmath>
#include <numbers>

namespace nd::nn::detail {
namespace {

double tail(double size) { return std::erfc(size / std::numbers::sqrt2) / 2; }

double slope(double size) {
  return tail(size) - size * std::exp(-size * size / 2) / std::sqrt(2 * std::numbers::pi);
}

}  // namespace

template <int pieces>
Pieces<pieces>::Pieces(double (*function)(double)) {
  for (int piece = 0; piece < count - 1; ++piece) {
    double nodes[terms];
    double c[terms];
    for (int i = 0; i < terms; ++i) {
      nodes[i] = spacing / 2 * std::cos(std::numbers::pi * (i + 0.5) / terms);
      c[i] = function(piece * spacing + nodes[i]);
    }
    // Newton's divided differences, and then his nested form multiplied out.
    for (int order = 1; order < terms; ++order) {
      for (int i = terms - 1; i >= order; --i)
        c[i] = (c[i] - c[i - 1]) / (nodes[i] - nodes[i - order]);
    }
    for (int node = terms - 2; node >= 0; --node) {
      for (int i = node; i < terms - 1; ++i) c[i] -= nodes[node] * c[i + 1];
    }
    for (int i = 0; i < terms; ++i) coefficients[i][piece] = static_cast<float>(c[i]);
  }
}

template <int pieces>
const Pieces<pieces>& Pieces<pieces>::normal_tail() {
  static const Pieces fitted(tail);
  return fitted;
}

template <int pieces>
const Pieces<pieces>& Pieces<pieces>::gelu_slope_below_zero() {
  static const Pieces fitted(slope);
  return fitted;
}

template struct Pieces<8>;
template struct Pieces<16>;

}  // namespace nd::nn::detail
