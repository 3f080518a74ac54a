#pragma once

#include <nd/core/dtype.h>

#include <cstdint>
#include <memory>

namespace hwy {
class Sorter;
}

// Every dtype is sorted as unsigned integers that have its order. That gives NaN and the infinities
// a place, which Highway's float sort does not in every version.

namespace nd::reduce {

/// Turns values into keys and back. `Key` is std::uint32_t or std::uint64_t.
struct Coding {
  /// Values of `source` are staged as `dtype`, which is as wide as their keys.
  Coding(DType source, bool descending, bool merges_zeros);

  template <class Key>
  void encode(Key* values, std::int64_t count) const;
  template <class Key>
  void decode(Key* keys, std::int64_t count) const;

  /// Calls `visitor` with a zero of the type of the keys.
  template <class Visitor>
  decltype(auto) with_key(const Visitor& visitor) const {
    return itemsize(dtype) == 4 ? visitor(std::uint32_t{}) : visitor(std::uint64_t{});
  }

  DType dtype;
  bool is_descending;
  bool zeros_are_equal;  ///< Otherwise -0 comes before 0, and stays -0.
};

/// The longest line whose indices can be packed beside its keys.
inline constexpr std::int64_t longest_argsort = std::int64_t{1} << 32;

/// Sorts and selects keys. Each thread needs its own.
class KeySorter {
 public:
  KeySorter();
  ~KeySorter();

  /// Sorts in place. A long run is shared among the threads.
  template <class Key>
  void sort(Key* keys, std::int64_t count);

  /// Sorts each of `lines` adjacent runs in place.
  template <class Key>
  void sort_lines(Key* keys, std::int64_t lines, std::int64_t length);
  /// True if `sort_lines` gives each line a lane, which is quicker even than selecting from each.
  template <class Key>
  static bool sorts_side_by_side(std::int64_t lines, std::int64_t length);

  /// For each of `lines` adjacent runs, the indices of its `wanted` least keys in order. Equal keys
  /// keep their order. `order` has room for as many indices as there are keys.
  template <class Key>
  void argsort(const Key* keys, std::int64_t lines, std::int64_t length, std::int64_t wanted,
               std::uint64_t* order);

  /// Returns a pointer to the keys of ranks `first` to `last`, in order. It may reorder `keys`, and
  /// overwrite `spare`, which is as long.
  template <class Key>
  const Key* select(Key* keys, std::int64_t count, std::int64_t first, std::int64_t last,
                    Key* spare);

 private:
  template <class Key>
  void sort_serially(Key* keys, std::int64_t count);
  template <class Key>
  void sort_in_buckets(Key* keys, std::int64_t count, int buckets);
  template <class Key>
  void sample(const Key* keys, std::int64_t count, Key* into, std::int64_t size);
  template <class Key>
  void sort_listed(const Key* keys, std::int64_t lines, std::int64_t length, std::int64_t listed,
                   std::uint64_t* order);

  std::unique_ptr<hwy::Sorter> sorter_;  // made on first use
};

/// For each of `count` keys, the number of `sorted` keys below it, or with `or_equal`, not
/// above it.
template <class Key>
void count_below(const Key* sorted, std::int64_t size, const Key* keys, std::int64_t count,
                 bool or_equal, std::int64_t* counts);

}  // namespace nd::reduce
