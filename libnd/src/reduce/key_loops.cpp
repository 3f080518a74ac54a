#include "reduce/key_loops.h"

#include <nd/kernel/dispatch.h>

#include <bit>

#define HWY_TARGET_INCLUDE "reduce/key_loops.cpp"
#include <hwy/foreach_target.h>

#include <nd/kernel/vec-inl.h>

HWY_BEFORE_NAMESPACE();
namespace nd::HWY_NAMESPACE::keys {
namespace {

using reduce::Census;
using reduce::Coding;

template <class Key>
constexpr int key_bits = 8 * sizeof(Key);
template <class Key>
constexpr Key sign_bit = Key{1} << (key_bits<Key> - 1);

// All ones if the top bit is set, else 0. Masks vectorise on every target, and compares do not.
template <class Key>
Key spread_sign(Key bits) {
  return Key{0} - (bits >> (key_bits<Key> - 1));
}

template <class Key>
void encode(const Coding& coding, Key* values, std::int64_t count) {
  const Key flip =
      (coding.is_descending ? ~Key{0} : 0) ^ (is_unsigned(coding.dtype) ? 0 : sign_bit<Key>);
  if (!is_floating(coding.dtype)) {
    for (std::int64_t i = 0; i < count; ++i) values[i] ^= flip;
    return;
  }
  using Limits = std::numeric_limits<std::conditional_t<sizeof(Key) == 4, float, double>>;
  constexpr auto infinity = std::bit_cast<Key>(Limits::infinity());
  constexpr auto nan = std::bit_cast<Key>(Limits::quiet_NaN());
  const Key least_signed = coding.zeros_are_equal ? 1 : 0;
  for (std::int64_t i = 0; i < count; ++i) {
    const Key magnitude = values[i] & ~sign_bit<Key>;
    const Key is_nan = spread_sign<Key>(infinity - magnitude);
    const Key is_negative = spread_sign<Key>(values[i] & ~(magnitude - least_signed) & ~is_nan);
    values[i] = ((magnitude & ~is_nan) | (nan & is_nan)) ^ is_negative ^ flip;
  }
}

template <class Key>
void decode(const Coding& coding, Key* keys, std::int64_t count) {
  const Key flip =
      (coding.is_descending ? ~Key{0} : 0) ^ (is_unsigned(coding.dtype) ? 0 : sign_bit<Key>);
  const Key magnitude_bits = is_floating(coding.dtype) ? ~sign_bit<Key> : 0;
  for (std::int64_t i = 0; i < count; ++i) {
    const Key bits = keys[i] ^ flip;
    keys[i] = bits ^ (spread_sign(bits) & magnitude_bits);
  }
}

// Batcher's merge exchange (Knuth's algorithm 5.2.2M), a sorting network for any length.
template <class Key>
void sort_columns(Key* tile, std::int64_t rows) {
  using V = Vec<Key>;
  const auto top = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(rows - 1)));
  for (std::int64_t bit = top; bit > 0; bit /= 2) {
    for (std::int64_t reach = 2 * top; reach > bit; reach /= 2) {
      const std::int64_t wanted = reach == 2 * top ? 0 : bit;
      const std::int64_t gap = reach == 2 * top ? bit : reach - bit;
      for (std::int64_t i = wanted; i + gap < rows; i = (((i | bit) + 1) & ~bit) | wanted) {
        const V first = V::load(tile + i * V::lanes);
        const V second = V::load(tile + (i + gap) * V::lanes);
        min(first, second).store(tile + i * V::lanes);
        max(first, second).store(tile + (i + gap) * V::lanes);
      }
    }
  }
}

template <class Key>
void column_minima(const Key* tile, std::int64_t width, std::int64_t rows, Key* minima) {
  using V = Vec<Key>;
  for (std::int64_t row = 0; row < rows; ++row) {
    for (std::int64_t at = 0; at < width; at += V::lanes) {
      min(V::load((row == 0 ? tile : minima) + at), V::load(tile + row * width + at))
          .store(minima + at);
    }
  }
}

template <class Key>
std::int64_t list_at_most(const Key* keys, std::int64_t count, Key bound, std::uint64_t* indices) {
  using V = Vec<Key>;
  std::int64_t listed = 0;
  for (std::int64_t at = 0; at < count; at += V::lanes) {
    const std::int64_t end = HWY_MIN(count, at + V::lanes);
    if (end - at == V::lanes && all_lanes(V::load(keys + at) > bound)) continue;
    for (std::int64_t i = at; i < end; ++i) {
      indices[listed] = static_cast<std::uint64_t>(i);
      listed += keys[i] <= bound;
    }
  }
  return listed;
}

template <class Key>
Census take_census(const Key* keys, std::int64_t count, Key low, Key span) {
  using V = Vec<Key>;
  Census census{0, 0};
  std::int64_t at = 0;
  for (; at + V::lanes <= count; at += V::lanes) {
    const V x = V::load(keys + at);
    census.below += static_cast<std::int64_t>(hn::CountTrue(typename V::Tag(), (x < low).raw));
    census.inside +=
        static_cast<std::int64_t>(hn::CountTrue(typename V::Tag(), (x - low <= span).raw));
  }
  for (; at < count; ++at) {
    census.below += keys[at] < low;
    census.inside += keys[at] - low <= span;
  }
  return census;
}

// While a whole vector of keys is still to be found, there is one to read and room to write one.
template <class Key>
void copy_range(const Key* keys, Key low, Key span, Key* into, std::int64_t inside) {
  using V = Vec<Key>;
  std::int64_t filled = 0;
  // With fewer lanes Highway compresses through a table, which is slower than the plain loop.
  for (; V::lanes == 16 && filled + V::lanes <= inside; keys += V::lanes) {
    const V x = V::load(keys);
    const auto is_inside = (x - low <= span).raw;
    V(hn::Compress(x.raw, is_inside)).store(into + filled);
    filled += static_cast<std::int64_t>(hn::CountTrue(typename V::Tag(), is_inside));
  }
  for (; filled < inside; ++keys) {
    into[filled] = *keys;
    filled += *keys - low <= span;
  }
}

template <class Key>
constexpr reduce::KeyLoops<Key> loops{Vec<Key>::lanes,   encode<Key>,        decode<Key>,
                                      sort_columns<Key>, column_minima<Key>, list_at_most<Key>,
                                      take_census<Key>,  copy_range<Key>};

}  // namespace
}  // namespace nd::HWY_NAMESPACE::keys
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nd::reduce {

template <class Key>
const KeyLoops<Key>& key_loops() {
  return ND_DISPATCH(keys::loops<Key>);
}

template const KeyLoops<std::uint32_t>& key_loops();
template const KeyLoops<std::uint64_t>& key_loops();

}  // namespace nd::reduce
#endif
