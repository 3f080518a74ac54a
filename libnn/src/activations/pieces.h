#pragma once

namespace nd::nn::detail {

/// A smooth function of a size that dies away, as polynomials in f32. Piece `i` serves sizes within
/// half a `spacing` of `i * spacing`, and the last piece is 0. `pieces` is 8 or 16: a table that
/// fits one register is quickest to look up, even with longer polynomials.
template <int pieces>
struct Pieces {
  static constexpr int count = pieces;
  static constexpr int terms = count == 16 ? 6 : 8;
  static constexpr double spacing = 8.0 / count;
  static constexpr double end = (count - 1) * spacing;

  /// The probability that a standard normal exceeds the size.
  static const Pieces& normal_tail();
  /// The slope of GELU at minus the size.
  static const Pieces& gelu_slope_below_zero();

  /// Interpolates `function` at each piece's Chebyshev nodes.
  explicit Pieces(double (*function)(double));

  /// By power of the distance from the piece's centre, then by piece.
  alignas(64) float coefficients[terms][count] = {};
};

}  // namespace nd::nn::detail
