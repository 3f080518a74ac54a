// Evaluates Pieces by looking coefficients up within registers. Compiled once per target.

#if defined(ND_NN_PIECES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ND_NN_PIECES_INL_H
#undef ND_NN_PIECES_INL_H
#else
#define ND_NN_PIECES_INL_H
#endif

#include <nd/kernel/vec-inl.h>

#include "activations/pieces.h"

HWY_BEFORE_NAMESPACE();
namespace nd::HWY_NAMESPACE {

/// The function at `size`, which is from 0 to `Pieces::end`, or NaN.
template <class Pieces>
HWY_INLINE Vec<float> evaluate(const Pieces& pieces, Vec<float> size) {
  using V = Vec<float>;
  // Adding this rounds to a multiple of the spacing, and leaves the piece in the low bits.
  constexpr double rounder = 0x1.8p23 * Pieces::spacing;
  const V shifted = size + rounder;
  const V centre = shifted - rounder;
  const auto lane =
      hn::And(bits_as<std::int32_t>(shifted).raw, Vec<std::int32_t>(V::lanes - 1).raw);
  const auto indices = hn::IndicesFromVec(V::Tag(), lane);

  V sum = 0;
#pragma GCC unroll 8
  for (int power = Pieces::terms - 1; power >= 0; --power) {
    V coefficient = 0;
#pragma GCC unroll 4
    for (int first = 0; first < Pieces::count; first += V::lanes) {
      const V found =
          hn::TableLookupLanes(V::load(pieces.coefficients[power] + first).raw, indices);
      coefficient =
          first == 0 ? found : where(centre >= first * Pieces::spacing, found, coefficient);
    }
    sum = power == Pieces::terms - 1 ? coefficient : fma(sum, size - centre, coefficient);
  }
  return sum;
}

}  // namespace nd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
