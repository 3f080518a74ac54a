#include "index/kernels.h"

#include <nd/kernel/dispatch.h>

#include <array>
#include <bit>

#define HWY_TARGET_INCLUDE "index/kernels.cpp"
#include <hwy/foreach_target.h>

#include <nd/kernel/map-inl.h>

#include "index/compress-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nd::HWY_NAMESPACE {
namespace {

bool are_below(const std::int64_t* indices, std::int64_t count, std::int64_t extent) {
  std::int64_t signs = 0;
  for (std::int64_t i = 0; i < count; ++i) signs |= indices[i] | (extent - 1 - indices[i]);
  return signs >= 0;
}

void divide_by(std::int64_t* HWY_RESTRICT values, std::int64_t* HWY_RESTRICT remainders,
               std::int64_t count, std::int64_t divisor, std::int64_t limit) {
  // Adding a half keeps the product further from an integer than its rounding error reaches.
  const bool is_exact_in_double = limit < (std::int64_t{1} << 50);
  const double inverse = 1 / static_cast<double>(divisor);
  for (std::int64_t i = 0; i < count; ++i) {
    const std::int64_t quotient =
        is_exact_in_double
            ? static_cast<std::int64_t>((static_cast<double>(values[i]) + 0.5) * inverse)
            : values[i] / divisor;
    remainders[i] = values[i] - quotient * divisor;
    values[i] = quotient;
  }
}

std::int64_t count_selected(const std::uint8_t* mask, std::int64_t count) {
  using Bytes = Vec<std::uint8_t>;
  std::int64_t zeros = 0;
  std::int64_t at = 0;
  for (; at + Bytes::lanes <= count; at += Bytes::lanes) {
    zeros +=
        static_cast<std::int64_t>(hn::CountTrue(Bytes::Tag(), (Bytes::load(mask + at) == 0).raw));
  }
  for (; at < count; ++at) zeros += mask[at] == 0 ? 1 : 0;
  return count - zeros;
}

template <class Word>
HWY_INLINE Mask<Word> load_mask(const std::uint8_t* mask) {
  using Tag = typename Vec<Word>::Tag;
  const auto bytes = hn::LoadU(hn::Rebind<std::uint8_t, Tag>(), mask);
  const auto words = hn::PromoteTo(hn::Rebind<std::uint32_t, Tag>(), bytes);
  if constexpr (sizeof(Word) == 4) {
    return Vec<Word>(words) != 0;
  } else {
    return Vec<Word>(hn::PromoteTo(Tag(), words)) != 0;
  }
}

template <class Word>
struct Values {
  const Word* values;

  HWY_INLINE Vec<Word> vector(std::int64_t at) const { return Vec<Word>::load(values + at); }
  HWY_INLINE Word one(std::int64_t at) const { return values[at]; }
};

struct Counting {
  std::int64_t first;
  Vec<std::uint64_t> steps;

  HWY_INLINE Vec<std::uint64_t> vector(std::int64_t at) const { return steps + one(at); }
  HWY_INLINE std::uint64_t one(std::int64_t at) const {
    return static_cast<std::uint64_t>(first + at);
  }
};

template <class Word, class Source>
HWY_INLINE void compress_any(Word* out, std::int64_t selected, const Source& source,
                             const std::uint8_t* mask, std::int64_t count) {
  std::int64_t at = 0;
  if constexpr (sizeof(Word) >= 4) {
    // Whole vectors are stored, so this loop ends where one would pass the last selected value.
    // While that many are still to come, the input cannot have run out either.
    using V = Vec<Word>;
    const bool is_dense = selected * 64 >= count;
    for (const Word* end = out + selected; is_dense && end - out >= V::lanes; at += V::lanes) {
      out = store_selected(source.vector(at), load_mask<Word>(mask + at), out);
    }
  }
  using Bytes = Vec<std::uint8_t>;
  for (; at < count; at += Bytes::lanes) {
    const Bytes bytes =
        at + Bytes::lanes <= count ? Bytes::load(mask + at) : Bytes::load(mask + at, count - at);
    std::array<std::uint8_t, 8> packed{};
    hn::StoreMaskBits(Bytes::Tag(), (bytes != 0).raw, packed.data());
    for (auto bits = std::bit_cast<std::uint64_t>(packed); bits != 0; bits &= bits - 1) {
      *out++ = source.one(at + std::countr_zero(bits));
    }
  }
}

template <class Word>
void compress_values(void* out, std::int64_t selected, const void* values, const std::uint8_t* mask,
                     std::int64_t count) {
  compress_any(static_cast<Word*>(out), selected, Values<Word>{static_cast<const Word*>(values)},
               mask, count);
}

void compress_positions(std::int64_t* out, std::int64_t selected, std::int64_t first,
                        const std::uint8_t* mask, std::int64_t count) {
  compress_any(reinterpret_cast<std::uint64_t*>(out), selected,
               Counting{first, Vec<std::uint64_t>::iota()}, mask, count);
}

struct Accumulate {
  template <class V>
  void operator()(V& sum, V value) const {
    sum += value;
  }
};

struct ApplyMask {
  template <class V>
  void operator()(V& value, V mask) const {
    value = where(mask == 0, 0, value * mask);
  }
};

constexpr detail::IndexKernels index_table{
    are_below,
    divide_by,
    count_selected,
    {compress_values<std::uint8_t>, compress_values<std::uint16_t>, compress_values<std::uint32_t>,
     compress_values<std::uint64_t>},
    compress_positions,
    vector_kernel<float, Accumulate, Access::update, Access::read>,
    vector_kernel<double, Accumulate, Access::update, Access::read>,
    vector_kernel<float, ApplyMask, Access::update, Access::read>,
    vector_kernel<double, ApplyMask, Access::update, Access::read>};

}  // namespace
}  // namespace nd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
const nd::detail::IndexKernels& nd::detail::index_kernels() { return ND_DISPATCH(index_table); }
#endif
