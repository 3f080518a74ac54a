#include "reduce/keys.h"

#include <hwy/contrib/sort/vqsort.h>
#include <nd/kernel/parallel.h>
#include <nd/kernel/scratch.h>
#include <nd/kernel/stage.h>
#include <nd/runtime/threads.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "reduce/key_loops.h"

namespace nd::reduce {
namespace {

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
  key_loops<Key>().encode(*this, values, count);
}

template <class Key>
void Coding::decode(Key* keys, std::int64_t count) const {
  key_loops<Key>().decode(*this, keys, count);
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
    const Census census = key_loops<Key>().take_census(source, count, low, span);
    key_loops<Key>().copy_range(source, low, span, keys + census.below, census.inside);
    KeySorter().sort_serially(keys + census.below, census.inside);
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

template <class Key>
bool KeySorter::sorts_side_by_side(std::int64_t lines, std::int64_t length) {
  // A network does more comparisons than a quicksort, which its lanes make up for on short lines.
  const std::int64_t lanes = key_loops<Key>().lanes;
  return 2 * lines > lanes && length <= 64 * lanes;
}

template <class Key>
void KeySorter::sort_lines(Key* keys, std::int64_t lines, std::int64_t length) {
  if (!sorts_side_by_side<Key>(lines, length)) {
    for (std::int64_t k = 0; k < lines; ++k) sort(keys + k * length, length);
    return;
  }
  const KeyLoops<Key>& loops = key_loops<Key>();
  const kernel::Scratch memory(loops.lanes * length * std::int64_t{sizeof(Key)});
  const std::int64_t in_lines[] = {length, 1};
  const std::int64_t in_tile[] = {1, loops.lanes};
  const kernel::Strided tile{memory.data(), dtype_of<Key>, in_tile};
  for (std::int64_t k = 0; k < lines; k += loops.lanes) {
    const std::int64_t box[] = {std::min(loops.lanes, lines - k), length};
    const kernel::Strided place{keys + k * length, dtype_of<Key>, in_lines};
    kernel::copy_box(tile, place, box);
    loops.sort_columns(memory.data<Key>(), length);
    kernel::copy_box(place, tile, box);
  }
}

// Each index goes in the low bits of a word, under as much of its key as fits. Runs that tie on
// that part are sorted again by the rest.
template <class Key>
void KeySorter::sort_listed(const Key* keys, std::int64_t lines, std::int64_t length,
                            std::int64_t listed, std::uint64_t* order) {
  const int index_bits = bits_in(static_cast<std::uint64_t>(length - 1));
  const std::uint64_t index_mask = (std::uint64_t{1} << index_bits) - 1;
  Key least = 0;
  int dropped = 0;
  if constexpr (sizeof(Key) == 8) {
    least = keys[0];
    Key greatest = keys[0];
    for (std::int64_t i = 0; i < lines * length; ++i) {
      least = std::min(least, keys[i]);
      greatest = std::max(greatest, keys[i]);
    }
    dropped = std::max(0, bits_in(greatest - least) + index_bits - 64);
  }
  for (std::int64_t k = 0; k < lines; ++k) {
    const Key* own = keys + k * length;
    for (std::uint64_t& word : std::span(order + k * listed, static_cast<std::size_t>(listed))) {
      word |= std::uint64_t{own[word] - least} >> dropped << index_bits;
    }
  }
  sort_lines(order, lines, listed);
  for (std::int64_t k = 0; k < lines && dropped != 0; ++k) {
    std::uint64_t* words = order + k * listed;
    for (std::int64_t start = 0, end = 1; start < listed; start = end++) {
      while (end < listed && (words[end] ^ words[start]) <= index_mask) ++end;
      if (end - start == 1) continue;
      for (std::int64_t i = start; i < end; ++i) {
        const std::uint64_t index = words[i] & index_mask;
        const std::uint64_t rest =
            ((keys + k * length)[index] - least) & ((std::uint64_t{1} << dropped) - 1);
        words[i] = rest << index_bits | index;
      }
      sort(words + start, end - start);
    }
  }
  for (std::int64_t i = 0; i < lines * listed; ++i) order[i] &= index_mask;
}

template <class Key>
void KeySorter::argsort(const Key* keys, std::int64_t lines, std::int64_t length,
                        std::int64_t wanted, std::uint64_t* order) {
  const KeyLoops<Key>& loops = key_loops<Key>();
  const std::int64_t groups = kernel::ceil_div(3 * wanted, 16) * 16;
  if (length < 4 * groups) {
    for (std::int64_t k = 0; k < lines; ++k)
      std::iota(order + k * length, order + (k + 1) * length, 0);
    sort_listed(keys, lines, length, length, order);
    for (std::int64_t k = 1; k < lines && wanted < length; ++k) {
      for (std::int64_t i = 0; i < wanted; ++i) order[k * wanted + i] = order[k * length + i];
    }
    return;
  }
  // Of the minima of several groups, the `wanted`-th least is a bound that at least that many keys
  // meet, and seldom many more.
  const kernel::Scratch memory(lines * groups * std::int64_t{sizeof(Key)});
  Key* minima = memory.data<Key>();
  for (std::int64_t k = 0; k < lines; ++k)
    loops.column_minima(keys + k * length, groups, length / groups, minima + k * groups);
  sort_lines(minima, lines, groups);
  for (std::int64_t k = 0; k < lines; ++k, keys += length, order += wanted) {
    sort_listed(keys, 1, length,
                loops.list_at_most(keys, length, minima[k * groups + wanted - 1], order), order);
  }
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
    const auto [below, inside] = key_loops<Key>().take_census(keys, count, low, span);
    if (below <= first && last < below + inside) {
      key_loops<Key>().copy_range(keys, low, span, spare, inside);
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
template bool KeySorter::sorts_side_by_side<std::uint32_t>(std::int64_t, std::int64_t);
template void KeySorter::sort_lines(std::uint32_t*, std::int64_t, std::int64_t);
template void KeySorter::argsort(const std::uint32_t*, std::int64_t, std::int64_t, std::int64_t, std::uint64_t*);
template const std::uint32_t* KeySorter::select(std::uint32_t*, std::int64_t, std::int64_t, std::int64_t, std::uint32_t*);
template void count_below(const std::uint32_t*, std::int64_t, const std::uint32_t*, std::int64_t, bool, std::int64_t*);
template void Coding::encode(std::uint64_t*, std::int64_t) const;
template void Coding::decode(std::uint64_t*, std::int64_t) const;
template void KeySorter::sort(std::uint64_t*, std::int64_t);
template bool KeySorter::sorts_side_by_side<std::uint64_t>(std::int64_t, std::int64_t);
template void KeySorter::sort_lines(std::uint64_t*, std::int64_t, std::int64_t);
template void KeySorter::argsort(const std::uint64_t*, std::int64_t, std::int64_t, std::int64_t, std::uint64_t*);
template const std::uint64_t* KeySorter::select(std::uint64_t*, std::int64_t, std::int64_t, std::int64_t, std::uint64_t*);
template void count_below(const std::uint64_t*, std::int64_t, const std::uint64_t*, std::int64_t, bool, std::int64_t*);
// clang-format on

}  // namespace nd::reduce
