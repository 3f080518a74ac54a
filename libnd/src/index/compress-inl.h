// Packing the selected lanes of a vector. Compiled once per target.

#if defined(ND_INDEX_COMPRESS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ND_INDEX_COMPRESS_INL_H
#undef ND_INDEX_COMPRESS_INL_H
#else
#define ND_INDEX_COMPRESS_INL_H
#endif

#include <nd/kernel/vec-inl.h>

#include <array>

HWY_BEFORE_NAMESPACE();
namespace nd::HWY_NAMESPACE {

/// For each mask of `lanes` bits, the lanes that it selects.
template <std::size_t lanes>
inline constexpr auto selected_lanes = [] {
  std::array<std::array<std::int32_t, lanes>, std::size_t{1} << lanes> table{};
  for (std::size_t mask = 0; mask < table.size(); ++mask) {
    for (std::size_t lane = 0, next = 0; lane < lanes; ++lane) {
      if ((mask >> lane & 1U) != 0) table[mask][next++] = static_cast<std::int32_t>(lane);
    }
  }
  return table;
}();

/// Stores a whole vector that starts with the lanes for which `mask` holds, and returns the end of
/// those. `T` has 4 or 8 bytes.
///
/// Highway's Compress is used only where it is one instruction. Elsewhere it has a local table,
/// which g++ 12 copies to the stack on every call.
template <class T>
HWY_INLINE T* store_selected(Vec<T> values, Mask<T> mask, T* out) {
  using Tag = typename Vec<T>::Tag;
  using Words = Vec<std::uint32_t>;
  const auto words = hn::BitCast(Words::Tag(), values.raw);
  const auto holds = hn::MaskFromVec(hn::BitCast(Words::Tag(), hn::VecFromMask(Tag(), mask.raw)));
#if HWY_TARGET == HWY_AVX3
  const auto packed = hn::Compress(words, holds);
#else
  std::uint8_t bits[8] = {};
  hn::StoreMaskBits(Words::Tag(), holds, bits);
  const std::int32_t* order = selected_lanes<Words::lanes>[bits[0]].data();
  const auto packed = hn::TableLookupLanes(words, hn::SetTableIndices(Words::Tag(), order));
#endif
  Vec<T>(hn::BitCast(Tag(), packed)).store(out);
  return out + hn::CountTrue(Tag(), mask.raw);
}

}  // namespace nd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
