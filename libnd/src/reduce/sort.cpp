#include <nd/kernel/arrays.h>
#include <nd/kernel/fail.h>
#include <nd/kernel/parallel.h>
#include <nd/kernel/scratch.h>
#include <nd/ops/index.h>
#include <nd/ops/sort.h>

#include <algorithm>

#include "reduce/keys.h"
#include "reduce/lines.h"

namespace nd {
namespace {

using namespace reduce;

// Sorting an element takes about as long as this many additions.
constexpr std::int64_t sort_cost = 24;

template <class Key>
void sort_lines(const NDArray& a, int axis, const Coding& coding, const NDArray& result) {
  const Lines lines(a, 1U << axis, {result.strides()});
  const Pieces batches = lines.batches();
  const Piece line = lines.whole();
  const std::int64_t room = batches.largest() * line.size;
  // Where the batches lie in the result just as they would be staged, they are sorted there.
  const bool in_place = result.dtype() == coding.dtype && axis == a.rank() - 1 && a.is_contiguous();
  share_out(batches.count(), room * sort_cost, [&](std::int64_t begin, std::int64_t end) {
    const kernel::Scratch memory(in_place ? 0 : room * std::int64_t{sizeof(Key)});
    KeySorter sorter;
    for (std::int64_t index = begin; index < end; ++index) {
      const Piece batch = batches[index];
      const std::int64_t count = batch.size * line.size;
      Key* keys =
          in_place ? static_cast<Key*>(result.raw_data()) + batch.offsets[1] : memory.data<Key>();
      Region(a, 0, line, &batch).read(keys, coding.dtype);
      coding.encode(keys, count);
      sorter.sort_lines(keys, batch.size, line.size);
      coding.decode(keys, count);
      if (!in_place) Region(result, 1, line, &batch).write(keys, coding.dtype);
    }
  });
}

// `result.values` may be undefined.
template <class Key>
void rank_lines(const NDArray& a, int axis, const Coding& coding, const ValuesAndIndices& result) {
  const bool has_values = result.values.defined();
  const Lines lines(a, 1U << axis, {result.indices.strides()});
  const Pieces batches = lines.batches();
  const Piece line = lines.whole();
  Piece head = line;
  head.size = head.last_extent = result.indices.dim(axis);
  const std::int64_t room = batches.largest() * line.size;
  share_out(batches.count(), room * sort_cost, [&](std::int64_t begin, std::int64_t end) {
    const kernel::Scratch staged((has_values ? 2 : 1) * room * std::int64_t{sizeof(Key)});
    const kernel::Scratch indices(room * itemsize(i64));
    Key* keys = staged.data<Key>();
    Key* values = keys + room;
    KeySorter sorter;
    for (std::int64_t index = begin; index < end; ++index) {
      const Piece batch = batches[index];
      Region(a, 0, line, &batch).read(keys, coding.dtype);
      if (has_values) std::copy_n(keys, batch.size * line.size, values);
      coding.encode(keys, batch.size * line.size);
      auto* order = indices.data<std::uint64_t>();
      sorter.argsort(keys, batch.size, line.size, head.size, order);
      // The keys are spent, so the picked values take their place.
      for (std::int64_t k = 0; has_values && k < batch.size; ++k) {
        const Key* own = values + k * line.size;
        for (std::int64_t i = k * head.size; i < (k + 1) * head.size; ++i) keys[i] = own[order[i]];
      }
      Region(result.indices, 1, head, &batch).write(indices.data(), i64);
      if (has_values) Region(result.values, 1, head, &batch).write(keys, coding.dtype);
    }
  });
}

// The first `count` elements of each sorted line.
ValuesAndIndices rank(std::string_view op, const NDArray& a, int axis, std::int64_t count,
                      bool descending, bool with_values) {
  if (a.dim(axis) > longest_argsort) {
    fail<ShapeError>("{}: axis {} of shape {} is longer than the limit of 2^32", op, axis,
                     a.shape());
  }
  Shape shape = a.shape();
  shape[axis] = count;
  ValuesAndIndices result{with_values ? kernel::allocate_like(a, shape, a.dtype()) : NDArray(),
                          kernel::allocate_like(a, shape, i64)};
  if (result.indices.size() == 0) return result;
  const Coding coding(a.dtype(), descending, /*merges_zeros=*/true);
  coding.with_key([&]<class Key>(Key) { rank_lines<Key>(a, axis, coding, result); });
  return result;
}

// The keys of the elements of `a`, in a dense array of its shape.
NDArray keys_of(const NDArray& a, const Coding& coding) {
  NDArray keys = NDArray(a.shape(), coding.dtype).assign(a);
  coding.with_key(
      [&]<class Key>(Key) { coding.encode(static_cast<Key*>(keys.raw_data()), keys.size()); });
  return keys;
}

// One binary search, which codes only the elements that it visits.
template <class Key>
std::int64_t search(const NDArray& sorted, const Coding& coding, Key key, Side side) {
  std::int64_t below = 0;
  for (std::int64_t left = sorted.size(); left > 0; left /= 2) {
    const std::int64_t half = (left + 1) / 2;
    const std::int64_t offset = (below + half - 1) * sorted.stride(0);
    Key probe;
    kernel::convert(&probe, coding.dtype,
                    kernel::advance(sorted.raw_data(), sorted.dtype(), offset), sorted.dtype(), 1);
    coding.encode(&probe, 1);
    if (side == Side::right ? probe <= key : probe < key) below += half;
  }
  return below;
}

template <class Key>
Unique tally(const NDArray& a, const Key* keys) {
  const std::int64_t size = a.size();
  const kernel::Scratch memory(size * itemsize(i64));
  auto* order = memory.data<std::uint64_t>();
  if (size != 0) KeySorter().argsort(keys, 1, size, size, order);

  Unique result{{}, NDArray({size}, i64), NDArray(a.shape(), i64), NDArray({size}, i64)};
  auto* indices = result.indices.data<std::int64_t>();
  auto* inverse = result.inverse.data<std::int64_t>();
  auto* counts = result.counts.data<std::int64_t>();
  std::int64_t found = 0;
  for (std::int64_t i = 0; i < size; ++i) {
    if (i == 0 || keys[order[i]] != keys[order[i - 1]]) {
      indices[found] = static_cast<std::int64_t>(order[i]);
      counts[found++] = 0;
    }
    ++counts[found - 1];
    inverse[order[i]] = found - 1;
  }
  result.indices = result.indices(range(0, found)).dup();
  result.counts = result.counts(range(0, found)).dup();
  result.values = take(a, result.indices);
  return result;
}

}  // namespace

NDArray sort(const NDArray& a, Int axis, SortOptions options) {
  const int along = normalize_axis("sort", axis, a.shape());
  NDArray result = a.is_contiguous() ? NDArray(a.shape(), a.dtype())
                                     : kernel::allocate_like(a, a.shape(), a.dtype());
  if (a.size() == 0) return result;
  const Coding coding(a.dtype(), options.descending, /*merges_zeros=*/false);
  coding.with_key([&]<class Key>(Key) { sort_lines<Key>(a, along, coding, result); });
  return result;
}

NDArray argsort(const NDArray& a, Int axis, SortOptions options) {
  const int along = normalize_axis("argsort", axis, a.shape());
  return rank("argsort", a, along, a.dim(along), options.descending, /*with_values=*/false).indices;
}

ValuesAndIndices sort_with_indices(const NDArray& a, Int axis, SortOptions options) {
  const int along = normalize_axis("sort_with_indices", axis, a.shape());
  return rank("sort_with_indices", a, along, a.dim(along), options.descending,
              /*with_values=*/true);
}

NDArray sort_rows(const NDArray& a, Int column, SortOptions options) {
  if (a.rank() != 2) fail<ShapeError>("sort_rows: shape {} is not that of a matrix", a.shape());
  if (column < -a.dim(1) || column >= a.dim(1)) {
    fail<IndexError>("sort_rows: shape {} has no column {}", a.shape(), column.value);
  }
  return take(a, argsort(a(all, column.value), 0, options), 0);
}

ValuesAndIndices top_k(const NDArray& a, Int k, Int axis, TopKOptions options) {
  const int along = normalize_axis("top_k", axis, a.shape());
  if (k < 0 || k > a.dim(along)) {
    fail("top_k: cannot take {} elements along axis {} of shape {}: k must be from 0 to {}",
         k.value, axis.value, a.shape(), a.dim(along));
  }
  return rank("top_k", a, along, k, options.largest, /*with_values=*/true);
}

NDArray unique(const NDArray& a) {
  const Coding coding(a.dtype(), /*descending=*/false, /*merges_zeros=*/true);
  const NDArray flat = keys_of(a, coding).ravel();
  const std::int64_t found = coding.with_key([&]<class Key>(Key) {
    Key* keys = static_cast<Key*>(flat.raw_data());
    KeySorter().sort(keys, flat.size());
    const std::int64_t count = std::unique(keys, keys + flat.size()) - keys;
    coding.decode(keys, count);
    return count;
  });
  return flat(range(0, found)).astype(a.dtype());
}

Unique unique_all(const NDArray& a) {
  if (a.size() > longest_argsort) {
    fail<ShapeError>("unique_all: shape {} has more elements than the limit of 2^32", a.shape());
  }
  const Coding coding(a.dtype(), /*descending=*/false, /*merges_zeros=*/true);
  const NDArray keys = keys_of(a, coding);
  return coding.with_key(
      [&]<class Key>(Key) { return tally(a, static_cast<Key*>(keys.raw_data())); });
}

NDArray searchsorted(const NDArray& sorted, const NDArray& values, Side side) {
  if (sorted.rank() != 1) {
    fail<ShapeError>("searchsorted: the sorted array must be a vector, not of shape {}",
                     sorted.shape());
  }
  // A narrow float would round the integers that it met.
  const bool mixes_kinds = is_floating(sorted.dtype()) != is_floating(values.dtype());
  const Coding coding(mixes_kinds ? f64 : promote(sorted.dtype(), values.dtype()),
                      /*descending=*/false,
                      /*merges_zeros=*/true);
  const NDArray needles = keys_of(values, coding);
  NDArray result(values.shape(), i64);
  auto* places = result.data<std::int64_t>();
  coding.with_key([&]<class Key>(Key) {
    const Key* keys = static_cast<Key*>(needles.raw_data());
    if (values.size() < sorted.size() / 256) {  // coding the whole vector would outweigh the search
      for (std::int64_t i = 0; i < values.size(); ++i)
        places[i] = search(sorted, coding, keys[i], side);
      return;
    }
    const NDArray haystack = keys_of(sorted, coding);
    kernel::parallel_for(values.size(), 4 * sort_cost, [&](std::int64_t begin, std::int64_t end) {
      count_below(static_cast<Key*>(haystack.raw_data()), sorted.size(), keys + begin, end - begin,
                  side == Side::right, places + begin);
    });
  });
  return result;
}

}  // namespace nd
