// Transposes, a square of registers at a time.

#include "engine/transpose.h"

#include <nd/kernel/dispatch.h>
#include <nd/kernel/dtypes.h>

#include <array>

#define HWY_TARGET_INCLUDE "engine/transpose.cpp"
#include <hwy/foreach_target.h>

#include "engine/shuffle-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nd::HWY_NAMESPACE {
namespace {

using kernel::RowOffsets;

// Shuffles are cheapest within 16 bytes. So each such block of a square is transposed where it
// lies, by zipping rows log2(block) times, and then the blocks change places by unzipping.
template <int done, int k, class T, int side>
HWY_INLINE Pack<T, side> next_row(const Pack<T, side> (&rows)[side]) {
  constexpr int block = std::min<int>(16 / sizeof(T), side);
  if constexpr (done < block) {
    constexpr int i = k / block * block + k % block / 2;
    return shuffle<Zip<block, k % 2>>(rows[i], rows[i + block / 2]);
  } else {
    constexpr int i = k % (side / 2) / block * 2 * block + k % block;
    return shuffle<Unzip<block, k / (side / 2)>>(rows[i], rows[i + block]);
  }
}

template <int done, int... k, class T, int side>
HWY_INLINE void store_transposed(const Pack<T, side> (&rows)[side], T* to,
                                 const std::int64_t* offsets) {
  if constexpr (done == side) {
    (rows[k].store(to + offsets[k]), ...);
  } else {
    const Pack<T, side> next[] = {next_row<done, k>(rows)...};
    store_transposed<2 * done, k...>(next, to, offsets);
  }
}

template <int step, class T, int... k>
HWY_INLINE void transpose_square(T* to, const std::int64_t* to_offsets, const T* from,
                                 const std::int64_t* from_offsets,
                                 std::integer_sequence<int, k...> /*rows*/) {
  constexpr int side = sizeof...(k);
  const Pack<T, side> rows[] = {load_stepped<step, side>(from + from_offsets[k])...};
  store_transposed<1, k...>(rows, to, to_offsets);
}

// Uses the largest square that fits. The last square on each axis steps back to end at the edge.
template <class T, int step, int side = widest_pack<T>>
void transpose(void* destination, RowOffsets destination_rows, const void* source,
               RowOffsets source_rows) {
  const std::int64_t height = std::ssize(source_rows);
  const std::int64_t width = std::ssize(destination_rows);
  if constexpr (side > 2) {
    if (std::min(height, width) < side)
      return transpose<T, step, side / 2>(destination, destination_rows, source, source_rows);
  }
  // The destination is walked in order, because stores that miss the cache cost more than loads.
  for (std::int64_t next_j = 0; next_j < width; next_j += side) {
    const std::int64_t j = std::min(next_j, width - side);
    for (std::int64_t next_i = 0; next_i < height; next_i += side) {
      const std::int64_t i = std::min(next_i, height - side);
      transpose_square<step>(static_cast<T*>(destination) + i, &destination_rows[j],
                             static_cast<const T*>(source) + j * step, &source_rows[i],
                             std::make_integer_sequence<int, side>());
    }
  }
}

template <int step>
constexpr std::array<kernel::Transposer, 4> of_step{
    transpose<std::uint8_t, step>, transpose<std::uint16_t, step>, transpose<std::uint32_t, step>,
    transpose<std::uint64_t, step>};

constexpr std::array transposers{of_step<1>, of_step<2>};

}  // namespace
}  // namespace nd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
nd::kernel::Transposer nd::kernel::transposer(std::int64_t itemsize, std::int64_t step) {
  return ND_DISPATCH(transposers)[step - 1][size_index(itemsize)];
}
#endif
