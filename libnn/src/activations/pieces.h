#pragma once

namespace nd::nn::detail {

/// A smooth function of a size that dies away, as polynomials in f32. Piece `i` serves sizes within
/// half a `spacing` of `i * spacing`, and the last piece is 0.
struct Pieces {
  static constexpr int count = 16;
  static constexpr int terms = 6;
  static constexpr double spacing = 0.5;
  static constexpr double end = (count - 1) * spacing;

  /// Interpolates `function` at each piece's Chebyshev nodes.
  explicit Pieces(double (*function)(double));

  /// By power of the distance from the piece's centre, then by piece.
  alignas(64) float coefficients[terms][count] = {};
};

/// The probability that a standard normal exceeds the size.
const Pieces& normal_tail();

/// The slope of GELU at minus the size.
const Pieces& gelu_slope_below_zero();

}  // namespace nd::nn::detail
