#include "reduce/keys.h"

#include <hwy/contrib/sort/vqsort.h>
#include <nd/kernel/parallel.h>
#include <nd/kernel/scratch.h>
#include <nd/runtime/threads.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

namespace nd::reduce {
namespace {

template <class Key>
constexpr int key_bits = 8 * sizeof(Key);
template <class Key>
constexpr Key sign_bit = Key{1} << (key_bits<Key> - 1);

// All ones if the top bit is set, else 0. Masks vectorise on every target, and compares do not.
template <class Key>
Key spread_sign(Key bits) {
  return Key{0} - (bits >> (key_bits<Key> - 1));
}

int bits_in(std::uint64_t value) { return static_cast<int>(std::bit_width(value)); }

// Insertion without branches, which beats a general sort on a few keys.
template <class Key>
void sort_few(Key* keys, std::int64_t count) {
  for (std::int64_t next = 1; next < count; ++next) {
    Key carried = keys[next];
    for (std::int64_t i = 0; i < next; ++i) {
      const Key here = keys[i];
      keys[i] = here < carried ? here : carried;
      carried ^= here ^ keys[i];
    }
    keys[next] = carried;
  }
}

}  // namespace

Coding::Coding(DType source, bool descending, bool merges_zeros)
    : dtype(itemsize(source) >= 4 ? source
            : is_floating(source) ? f32
                                  : i32),
      is_descending(descending),
      zeros_are_equal(merges_zeros) {}

template <class Key>
void Coding::encode(Key* values, std::int64_t count) const {
  const Key flip = (is_descending ? ~Key{0} : 0) ^ (is_unsigned(dtype) ? 0 : sign_bit<Key>);
  if (!is_floating(dtype)) {
    for (std::int64_t i = 0; i < count; ++i) values[i] ^= flip;
    return;
  }
  using Limits = std::numeric_limits<std::conditional_t<sizeof(Key) == 4, float, double>>;
  constexpr auto infinity = std::bit_cast<Key>(Limits::infinity());
  constexpr auto nan = std::bit_cast<Key>(Limits::quiet_NaN());
  const Key least_signed = zeros_are_equal ? 1 : 0;
  for (std::int64_t i = 0; i < count; ++i) {
    const Key magnitude = values[i] & ~sign_bit<Key>;
    const Key is_nan = spread_sign<Key>(infinity - magnitude);
    const Key is_negative = spread_sign<Key>(values[i] & ~(magnitude - least_signed) & ~is_nan);
    values[i] = ((magnitude & ~is_nan) | (nan & is_nan)) ^ is_negative ^ flip;
  }
}

template <class Key>
void Coding::decode(Key* keys, std::int64_t count) const {
  const Key flip = (is_descending ? ~Key{0} : 0) ^ (is_unsigned(dtype) ? 0 : sign_bit<Key>);
  const Key magnitude_bits = is_floating(dtype) ? ~sign_bit<Key> : 0;
  for (std::int64_t i = 0; i < count; ++i) {
    const Key bits = keys[i] ^ flip;
    keys[i] = bits ^ (spread_sign(bits) & magnitude_bits);
  }
}

KeySorter::KeySorter() = default;
KeySorter::~KeySorter() = default;

template <class Key>
void KeySorter::sort_serially(Key* keys, std::int64_t count) {
  if (count <= 16) return sort_few(keys, count);
  if (!sorter_) sorter_ = std::make_unique<hwy::Sorter>();
  (*sorter_)(keys, static_cast<std::size_t>(count), hwy::SortAscending());
}

// A sorted sample. Steps of the golden ratio do not fall in with any period of the data.
template <class Key>
void KeySorter::sample(const Key* keys, std::int64_t count, Key* into, std::int64_t size) {
  const auto step = static_cast<std::int64_t>(0.6180339887498949 * static_cast<double>(count)) | 1;
  for (std::int64_t i = 0, at = 0; i < size; ++i) {
    into[i] = keys[at];
    at += step - (at + step >= count ? count : 0);
  }
  sort_serially(into, size);
}

// Each thread picks out the keys between two splitters and sorts them, so nothing is left to merge.
template <class Key>
void KeySorter::sort_in_buckets(Key* keys, std::int64_t count, int buckets) {
  constexpr std::int64_t size = 1024;
  Key splitters[size];
  sample(keys, count, splitters, size);
  const kernel::Scratch copy(count * std::int64_t{sizeof(Key)});
  const Key* source = copy.data<Key>();
  kernel::parallel_for(count, 1, [&](std::int64_t begin, std::int64_t end) {
    std::copy(keys + begin, keys + end, copy.data<Key>() + begin);
  });
  kernel::parallel_for(buckets, count, [&](std::int64_t begin, std::int64_t end) {
    const Key low = begin == 0 ? 0 : splitters[begin * size / buckets];
    if (end != buckets && splitters[end * size / buckets] == low) return;
    const Key span = (end == buckets ? ~Key{0} : splitters[end * size / buckets] - 1) - low;
    std::int64_t below = 0;
    std::int64_t inside = 0;
    for (std::int64_t i = 0; i < count; ++i) {
      below += source[i] < low;
      inside += source[i] - low <= span;
    }
    Key* bucket = keys + below;
    for (std::int64_t i = 0, filled = 0; filled < inside; ++i) {
      const Key key = source[i];
      bucket[filled] = key;
      filled += key - low <= span;
    }
    KeySorter().sort_serially(bucket, inside);
  });
}

template <class Key>
void KeySorter::sort(Key* keys, std::int64_t count) {
  constexpr std::int64_t least_bucket = 32 << 10;
  constexpr std::int64_t most_buckets = 8;  // each one costs a pass over all the keys
  if (count < 2 * least_bucket || num_threads() == 1) return sort_serially(keys, count);
  const std::int64_t buckets =
      std::min({count / least_bucket, most_buckets, std::int64_t{num_threads()}});
  sort_in_buckets(keys, count, static_cast<int>(buckets));
}

// Lists indices that include those of the `wanted` least keys. Of the minima of several groups, the
// `wanted`-th least is a bound that at least that many keys meet.
template <class Key>
std::int64_t KeySorter::list_candidates(const Key* keys, std::int64_t count, std::int64_t wanted,
                                        std::uint64_t* order) {
  const std::int64_t groups = std::max<std::int64_t>(16, 3 * wanted);
  Key bound = ~Key{0};
  if (count >= 2 * groups) {
    const kernel::Scratch memory(groups * std::int64_t{sizeof(Key)});
    Key* minima = memory.data<Key>();
    std::copy_n(keys, groups, minima);
    for (std::int64_t start = groups; start + groups <= count; start += groups) {
      for (std::int64_t i = 0; i < groups; ++i) minima[i] = std::min(minima[i], keys[start + i]);
    }
    sort(minima, groups);
    bound = minima[wanted - 1];
  }
  std::int64_t listed = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    order[listed] = static_cast<std::uint64_t>(i);
    listed += keys[i] <= bound;
  }
  return listed;
}

// Each index goes in the low bits of a word, under as much of its key as fits. Runs that tie on
// that part are sorted again by the rest.
template <class Key>
void KeySorter::argsort(const Key* keys, std::int64_t count, std::int64_t wanted,
                        std::uint64_t* order) {
  const std::int64_t listed = list_candidates(keys, count, wanted, order);
  const int index_bits = bits_in(static_cast<std::uint64_t>(count - 1));
  const std::uint64_t index_mask = (std::uint64_t{1} << index_bits) - 1;
  Key least = 0;
  int dropped = 0;
  if constexpr (sizeof(Key) == 8) {
    least = ~Key{0};
    Key greatest = 0;
    for (std::int64_t i = 0; i < listed; ++i) {
      least = std::min(least, keys[order[i]]);
      greatest = std::max(greatest, keys[order[i]]);
    }
    dropped = std::max(0, bits_in(greatest - least) + index_bits - 64);
  }
  for (std::int64_t i = 0; i < listed; ++i) {
    order[i] |= std::uint64_t{keys[order[i]] - least} >> dropped << index_bits;
  }
  sort(order, listed);
  for (std::int64_t start = 0, end = 1; dropped != 0 && start < wanted; start = end++) {
    while (end < listed && (order[end] ^ order[start]) <= index_mask) ++end;
    if (end - start == 1) continue;
    for (std::int64_t i = start; i < end; ++i) {
      const std::uint64_t index = order[i] & index_mask;
      const std::uint64_t rest = (keys[index] - least) & ((std::uint64_t{1} << dropped) - 1);
      order[i] = rest << index_bits | index;
    }
    sort(order + start, end - start);
  }
  for (std::int64_t i = 0; i < wanted; ++i) order[i] &= index_mask;
}

// Floyd and Rivest's idea: a sample brackets the ranks, and only the keys inside are sorted.
template <class Key>
const Key* KeySorter::select(Key* keys, std::int64_t count, std::int64_t first, std::int64_t last,
                             Key* spare) {
  if (count >= 1024) {
    const double root = std::cbrt(static_cast<double>(count));
    const auto size = static_cast<std::int64_t>(root * root);
    const auto margin = static_cast<std::int64_t>(1.25 * root) + 1;  // 2.5 standard deviations
    const double ratio = static_cast<double>(size) / static_cast<double>(count);
    const auto from = static_cast<std::int64_t>(ratio * static_cast<double>(first)) - margin;
    const auto to = static_cast<std::int64_t>(ratio * static_cast<double>(last)) + margin;
    sample(keys, count, spare, size);
    const Key low = from < 0 ? 0 : spare[from];
    const Key span = (to >= size ? ~Key{0} : spare[to]) - low;
    std::int64_t below = 0;
    std::int64_t inside = 0;
    for (std::int64_t i = 0; i < count; ++i) {
      const Key key = keys[i];
      spare[inside] = key;
      inside += key - low <= span;
      below += key < low;
    }
    if (below <= first && last < below + inside) {
      sort(spare, inside);
      return spare + (first - below);
    }
  }
  sort(keys, count);
  return keys + first;
}

// Several searches go down together, so that their cache misses overlap.
template <class Key>
void count_below(const Key* sorted, std::int64_t size, const Key* keys, std::int64_t count,
                 bool or_equal, std::int64_t* counts) {
  constexpr std::int64_t together = 32;
  std::fill_n(counts, count, 0);
  for (std::int64_t start = 0; start < count; start += together) {
    const std::int64_t end = std::min(count, start + together);
    for (std::int64_t left = size; left > 0; left /= 2) {
      const std::int64_t half = (left + 1) / 2;
      for (std::int64_t i = start; i < end; ++i) {
        const Key probe = sorted[counts[i] + half - 1];
        counts[i] += half & -std::int64_t{or_equal ? probe <= keys[i] : probe < keys[i]};
      }
    }
  }
}

// clang-format off
template void Coding::encode(std::uint32_t*, std::int64_t) const;
template void Coding::decode(std::uint32_t*, std::int64_t) const;
template void KeySorter::sort(std::uint32_t*, std::int64_t);
template void KeySorter::argsort(const std::uint32_t*, std::int64_t, std::int64_t, std::uint64_t*);
template const std::uint32_t* KeySorter::select(std::uint32_t*, std::int64_t, std::int64_t, std::int64_t, std::uint32_t*);
template void count_below(const std::uint32_t*, std::int64_t, const std::uint32_t*, std::int64_t, bool, std::int64_t*);
template void Coding::encode(std::uint64_t*, std::int64_t) const;
template void Coding::decode(std::uint64_t*, std::int64_t) const;
template void KeySorter::sort(std::uint64_t*, std::int64_t);
template void KeySorter::argsort(const std::uint64_t*, std::int64_t, std::int64_t, std::uint64_t*);
template const std::uint64_t* KeySorter::select(std::uint64_t*, std::int64_t, std::int64_t, std::int64_t, std::uint64_t*);
template void count_below(const std::uint64_t*, std::int64_t, const std::uint64_t*, std::int64_t, bool, std::int64_t*);
// clang-format on

}  // namespace nd::reduce
