// Two-dimensional copies. Each common pattern of strides gets a loop that uses whole vectors.

#include "engine/plane.h"

#include <nd/kernel/dispatch.h>

#include <hwy/cache_control.h>

#include <algorithm>
#include <array>
#include <bit>

#define HWY_TARGET_INCLUDE "engine/plane.cpp"
#include <hwy/foreach_target.h>

#include <nd/kernel/vec-inl.h>

HWY_BEFORE_NAMESPACE();
namespace nd::HWY_NAMESPACE {
namespace {

using kernel::CopyAxis;

// Rows of `width` to 2 * `width` bytes, as two moves that may overlap each other.
template <std::size_t width, class T>
void copy_short_rows(T* to, const T* from, std::size_t bytes, CopyAxis outer) {
  for (std::int64_t row = 0; row < outer.extent; ++row) {
    auto* destination = reinterpret_cast<char*>(to + row * outer.to);
    const auto* source = reinterpret_cast<const char*>(from + row * outer.from);
    std::memcpy(destination, source, width);
    std::memcpy(destination + bytes - width, source + bytes - width, width);
  }
}

template <class T>
void copy_rows(T* to, const T* from, std::int64_t length, CopyAxis outer) {
  const std::size_t bytes = static_cast<std::size_t>(length) * sizeof(T);
  if (bytes < 4) return copy_short_rows<2>(to, from, bytes, outer);
  if (bytes <= 8) return copy_short_rows<4>(to, from, bytes, outer);
  if (bytes <= 16) return copy_short_rows<8>(to, from, bytes, outer);
  if (bytes <= 32) return copy_short_rows<16>(to, from, bytes, outer);
  if (bytes <= 64) return copy_short_rows<32>(to, from, bytes, outer);
  if (bytes <= 128) return copy_short_rows<64>(to, from, bytes, outer);
  for (std::int64_t row = 0; row < outer.extent; ++row) {
    std::memcpy(to + row * outer.to, from + row * outer.from, bytes);
  }
}

// Packed rows of up to `width` elements take one store each; the next row writes over the excess.
// Returns how many rows it filled.
template <std::size_t width, class T>
std::int64_t fill_short_rows(T* to, const T* from, std::int64_t length, CopyAxis outer) {
  constexpr auto lanes = static_cast<std::int64_t>(width);
  if constexpr (width * sizeof(T) > 16) {
    if (length <= lanes / 2) return fill_short_rows<width / 2>(to, from, length, outer);
  }
  const hn::FixedTag<T, width> tag;
  std::int64_t row = 0;
  for (; (outer.extent - row) * length >= lanes; ++row) {
    hn::StoreU(hn::Set(tag, from[row * outer.from]), tag, to + row * length);
  }
  return row;
}

template <class T>
void fill_rows(T* to, const T* from, std::int64_t length, CopyAxis outer) {
  using V = Vec<T>;
  const bool is_packed = length < V::lanes && outer.to == length;
  for (auto row = is_packed ? fill_short_rows<V::lanes>(to, from, length, outer) : 0;
       row < outer.extent; ++row) {
    const T value = from[row * outer.from];
    T* destination = to + row * outer.to;
    if (length < V::lanes) {
      for (std::int64_t i = 0; i < length; ++i) destination[i] = value;
      continue;
    }
    for (std::int64_t i = 0; i + V::lanes < length; i += V::lanes) V(value).store(destination + i);
    V(value).store(destination + length - V::lanes);
  }
}

// With the step a constant, the compiler loads whole vectors and shuffles them.
template <int step, class T>
void gather_rows(T* to, const T* from, std::int64_t length, CopyAxis outer) {
  for (std::int64_t row = 0; row < outer.extent; ++row) {
    T* HWY_RESTRICT destination = to + row * outer.to;
    const T* HWY_RESTRICT source = from + row * outer.from;
#pragma omp simd
    for (std::int64_t i = 0; i < length; ++i) destination[i] = source[i * step];
  }
}

template <class T>
void copy_elements(T* to, const T* from, CopyAxis inner, CopyAxis outer) {
  if (inner.extent < 8 && outer.extent > inner.extent) std::swap(inner, outer);
  for (std::int64_t row = 0; row < outer.extent; ++row) {
    T* HWY_RESTRICT destination = to + row * outer.to;
    const T* HWY_RESTRICT source = from + row * outer.from;
#pragma GCC unroll 4
    for (std::int64_t i = 0; i < inner.extent; ++i)
      destination[i * inner.to] = source[i * inner.from];
  }
}

// [N, ways] to [ways, N].
template <int ways, class T>
void deinterleave(T* HWY_RESTRICT to, std::int64_t to_stride, const T* HWY_RESTRICT from,
                  std::int64_t length) {
#pragma omp simd
  for (std::int64_t i = 0; i < length; ++i) {
    to[i] = from[i * ways];
    to[to_stride + i] = from[i * ways + 1];
    if constexpr (ways > 2) to[2 * to_stride + i] = from[i * ways + 2];
    if constexpr (ways > 3) to[3 * to_stride + i] = from[i * ways + 3];
  }
}

// [ways, N] to [N, ways].
template <int ways, class T>
void interleave(T* HWY_RESTRICT to, const T* HWY_RESTRICT from, std::int64_t from_stride,
                std::int64_t length) {
#pragma omp simd
  for (std::int64_t i = 0; i < length; ++i) {
    to[i * ways] = from[i];
    to[i * ways + 1] = from[from_stride + i];
    if constexpr (ways > 2) to[i * ways + 2] = from[2 * from_stride + i];
    if constexpr (ways > 3) to[i * ways + 3] = from[3 * from_stride + i];
  }
}

// Splitting pairs of rows into even and odd lanes, log2(side) times, transposes a square.
template <std::size_t side, class T>
HWY_INLINE void transpose_square(T* to, std::int64_t to_stride, const T* from,
                                 std::int64_t from_stride) {
  using Tag = hn::FixedTag<T, side>;
  hn::Vec<Tag> rows[side];
  hn::Vec<Tag> split[side];
#pragma GCC unroll 16
  for (std::size_t i = 0; i < side; ++i)
    rows[i] = hn::LoadU(Tag(), from + static_cast<std::int64_t>(i) * from_stride);
#pragma GCC unroll 4
  for (std::size_t done = 1; done < side; done *= 2) {
#pragma GCC unroll 8
    for (std::size_t i = 0; i < side / 2; ++i) {
      split[i] = hn::ConcatEven(Tag(), rows[2 * i + 1], rows[2 * i]);
      split[side / 2 + i] = hn::ConcatOdd(Tag(), rows[2 * i + 1], rows[2 * i]);
    }
#pragma GCC unroll 16
    for (std::size_t i = 0; i < side; ++i) rows[i] = split[i];
  }
#pragma GCC unroll 16
  for (std::size_t i = 0; i < side; ++i)
    hn::StoreU(rows[i], Tag(), to + static_cast<std::int64_t>(i) * to_stride);
}

// Uses the largest square that fits. The last square on each axis steps back to end at the edge.
template <std::size_t side, class T>
void transpose_squares(T* to, const T* from, CopyAxis inner, CopyAxis outer) {
  constexpr auto step = static_cast<std::int64_t>(side);
  if (inner.extent < step || outer.extent < step) {
    if constexpr (side * sizeof(T) > 16) return transpose_squares<side / 2>(to, from, inner, outer);
    return copy_elements(to, from, inner, outer);
  }
  for (std::int64_t next_i = 0; next_i < inner.extent; next_i += step) {
    const std::int64_t i = std::min(next_i, inner.extent - step);
    for (std::int64_t next_j = 0; next_j < outer.extent; next_j += step) {
      const std::int64_t j = std::min(next_j, outer.extent - step);
      transpose_square<side>(to + j * outer.to + i, outer.to, from + i * inner.from + j,
                             inner.from);
    }
  }
}

template <class T>
void transpose(T* to, const T* from, CopyAxis inner, CopyAxis outer) {
  if (inner.from == outer.extent && inner.extent >= 16) {
    if (outer.extent == 2) return deinterleave<2>(to, outer.to, from, inner.extent);
    if (outer.extent == 3) return deinterleave<3>(to, outer.to, from, inner.extent);
    if (outer.extent == 4) return deinterleave<4>(to, outer.to, from, inner.extent);
  }
  transpose_squares<std::min<std::size_t>(Vec<T>::lanes, 16)>(to, from, inner, outer);
}

template <class T>
void copy_plane(void* destination, const void* source, CopyAxis inner, CopyAxis outer) {
  auto* to = static_cast<T*>(destination);
  const auto* from = static_cast<const T*>(source);
  if (inner.to == 1 && inner.extent > 1) {
    if (inner.from == 1) return copy_rows(to, from, inner.extent, outer);
    if (outer.from == 1 && outer.to == inner.extent && outer.extent >= 16) {
      if (inner.extent == 2) return interleave<2>(to, from, inner.from, outer.extent);
      if (inner.extent == 3) return interleave<3>(to, from, inner.from, outer.extent);
      if (inner.extent == 4) return interleave<4>(to, from, inner.from, outer.extent);
    }
    if (inner.from == 0) return fill_rows(to, from, inner.extent, outer);
    if (outer.from == 1 && outer.extent > 1) return transpose(to, from, inner, outer);
    if (inner.extent >= 16) {
      if (inner.from == -1) return gather_rows<-1>(to, from, inner.extent, outer);
      if (inner.from == 2) return gather_rows<2>(to, from, inner.extent, outer);
      if (inner.from == 3) return gather_rows<3>(to, from, inner.extent, outer);
    }
  }
  copy_elements(to, from, inner, outer);
}

void stream_bytes(std::uint8_t* to, const std::uint8_t* from, std::int64_t bytes) {
  using V = Vec<std::uint8_t>;
  const auto to_boundary =
      static_cast<std::int64_t>(-reinterpret_cast<std::uintptr_t>(to) % V::lanes);
  std::int64_t done = std::min(to_boundary, bytes);
  if (done > 0) std::memcpy(to, from, static_cast<std::size_t>(done));
  for (; done + V::lanes <= bytes; done += V::lanes)
    hn::Stream(V::load(from + done).raw, V::Tag(), to + done);
  if (done < bytes) std::memcpy(to + done, from + done, static_cast<std::size_t>(bytes - done));
}

constexpr std::array<kernel::PlaneCopier, 4> plane_copiers{
    copy_plane<std::uint8_t>, copy_plane<std::uint16_t>, copy_plane<std::uint32_t>,
    copy_plane<std::uint64_t>};

}  // namespace
}  // namespace nd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
void nd::kernel::stream_out(void* destination, const void* source, std::int64_t bytes) {
  ND_DISPATCH(stream_bytes)
  (static_cast<std::uint8_t*>(destination), static_cast<const std::uint8_t*>(source), bytes);
}

void nd::kernel::finish_streaming() { hwy::FlushStream(); }

nd::kernel::PlaneCopier nd::kernel::plane_copier(std::int64_t itemsize) {
  return ND_DISPATCH(plane_copiers)[std::countr_zero(static_cast<std::uint64_t>(itemsize))];
}
#endif
