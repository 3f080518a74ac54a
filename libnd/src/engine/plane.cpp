// Two-dimensional copies. Each common pattern of strides gets a loop that uses whole vectors.

#include "engine/plane.h"

#include <nd/kernel/dispatch.h>
#include <nd/kernel/dtypes.h>

#include <hwy/cache_control.h>

#include <algorithm>
#include <array>

#define HWY_TARGET_INCLUDE "engine/plane.cpp"
#include <hwy/foreach_target.h>

#include <nd/kernel/vec-inl.h>

#include "engine/shuffle-inl.h"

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

// Pack `j` of the `times` that hold each element of one pack `times` times over.
template <int times, int j>
struct Repeat {
  static constexpr int source(int i, int n) { return (j * n + i) / times; }
};

// Fills packed rows of a few elements from a dense column. Returns how many rows it filled.
template <class T, int... j>
std::int64_t repeat_elements(T* to, const T* from, std::int64_t length, std::int64_t rows,
                             std::integer_sequence<int, j...> /*packs*/) {
  constexpr int times = sizeof...(j);
  constexpr std::int64_t lanes = widest_pack<T>;
  if constexpr (times > 2) {
    if (length < times)
      return repeat_elements(to, from, length, rows, std::make_integer_sequence<int, times - 1>());
  }
  std::int64_t row = 0;
  for (; row + lanes <= rows; row += lanes) {
    const auto values = Pack<T, lanes>::load(from + row);
    (shuffle<Repeat<times, j>>(values, values).store(to + row * times + j * lanes), ...);
  }
  return row;
}

template <class T>
std::int64_t fill_packed_rows(T* to, const T* from, std::int64_t length, CopyAxis outer) {
  constexpr int longest_repeat = 8;
  if (length <= longest_repeat && outer.from == 1 && outer.extent >= 64) {
    return repeat_elements(to, from, length, outer.extent,
                           std::make_integer_sequence<int, longest_repeat>());
  }
  return length < Vec<T>::lanes ? fill_short_rows<Vec<T>::lanes>(to, from, length, outer) : 0;
}

template <class T>
void fill_rows(T* to, const T* from, std::int64_t length, CopyAxis outer) {
  using V = Vec<T>;
  for (auto row = outer.to == length ? fill_packed_rows(to, from, length, outer) : 0;
       row < outer.extent; ++row) {
    const T value = from[row * outer.from];
    T* destination = to + row * outer.to;
    if (length < V::lanes) {
      V(value).store(destination, length);
      continue;
    }
    for (std::int64_t i = 0; i + V::lanes < length; i += V::lanes) V(value).store(destination + i);
    V(value).store(destination + length - V::lanes);
  }
}

// Uses the widest pack that fits a row. The last one steps back to end at the edge.
template <int step, class T, int lanes = widest_pack<T>>
void copy_stepped_rows(T* to, const T* from, std::int64_t length, CopyAxis outer) {
  if constexpr (lanes > 4) {
    if (length < lanes) return copy_stepped_rows<step, T, lanes / 2>(to, from, length, outer);
  }
  const std::int64_t last = length - lanes;
  for (std::int64_t row = 0; row < outer.extent; ++row) {
    T* destination = to + row * outer.to;
    const T* source = from + row * outer.from;
    for (std::int64_t i = 0; i < last; i += lanes)
      load_stepped<step, lanes>(source + i * step).store(destination + i);
    load_stepped<step, lanes>(source + last * step).store(destination + last);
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

template <class T>
void copy_plane(void* destination, const void* source, CopyAxis inner, CopyAxis outer) {
  auto* to = static_cast<T*>(destination);
  const auto* from = static_cast<const T*>(source);
  if (inner.to == 1 && inner.extent > 1) {
    if (inner.from == 1) return copy_rows(to, from, inner.extent, outer);
    if (inner.from == 0) return fill_rows(to, from, inner.extent, outer);
    if (inner.extent >= 4) {
      if (inner.from == -1) return copy_stepped_rows<-1>(to, from, inner.extent, outer);
      if (inner.from == 2) return copy_stepped_rows<2>(to, from, inner.extent, outer);
      if (inner.from == -2) return copy_stepped_rows<-2>(to, from, inner.extent, outer);
    }
    if (inner.from == 3 && inner.extent >= 16) return gather_rows<3>(to, from, inner.extent, outer);
  }
  copy_elements(to, from, inner, outer);
}

template <class T>
void fill_run(void* run, const void* element, std::int64_t count) {
  T value;
  std::memcpy(&value, element, sizeof(T));
  for (std::int64_t i = 0; i < count; i += Vec<T>::lanes)
    Vec<T>(value).store(static_cast<T*>(run) + i);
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

constexpr std::array fillers{fill_run<std::uint8_t>, fill_run<std::uint16_t>,
                             fill_run<std::uint32_t>, fill_run<std::uint64_t>};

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

void nd::kernel::fill_vectors(void* run, const void* element, std::int64_t itemsize,
                              std::int64_t count) {
  ND_DISPATCH(fillers)[size_index(itemsize)](run, element, count);
}

void nd::kernel::finish_streaming() { hwy::FlushStream(); }

nd::kernel::PlaneCopier nd::kernel::plane_copier(std::int64_t itemsize) {
  return ND_DISPATCH(plane_copiers)[size_index(itemsize)];
}
#endif
