#pragma once

#include "reduce/keys.h"

namespace nd::reduce {

/// How many keys lie below a range, and how many inside it.
struct Census {
  std::int64_t below;
  std::int64_t inside;
};

/// The vector loops over keys. A range runs from `low` to `low + span`, both included.
template <class Key>
struct KeyLoops {
  std::int64_t lanes;
  void (*encode)(const Coding& coding, Key* values, std::int64_t count);
  void (*decode)(const Coding& coding, Key* keys, std::int64_t count);
  /// Sorts each column of a dense tile that is `lanes` wide.
  void (*sort_columns)(Key* tile, std::int64_t rows);
  /// The least key in each column of a dense tile whose width is a multiple of `lanes`.
  void (*column_minima)(const Key* tile, std::int64_t width, std::int64_t rows, Key* minima);
  /// Lists the indices of the keys that are at most `bound`, and returns how many there are.
  std::int64_t (*list_at_most)(const Key* keys, std::int64_t count, Key bound,
                               std::uint64_t* indices);
  Census (*take_census)(const Key* keys, std::int64_t count, Key low, Key span);
  /// Copies the keys in a range, of which there are `inside`.
  void (*copy_range)(const Key* keys, Key low, Key span, Key* into, std::int64_t inside);
};

/// The loops of the active SIMD target.
template <class Key>
const KeyLoops<Key>& key_loops();

}  // namespace nd::reduce
