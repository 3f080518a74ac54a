#pragma once

#include <cstdint>

namespace nd::kernel {

/// One axis of a copy: its extent, and the stride of each side in elements.
struct CopyAxis {
  std::int64_t extent;
  std::int64_t to;
  std::int64_t from;
};

/// Copies a plane. `inner` is the axis with the destination's smallest stride.
using PlaneCopier = void (*)(void* destination, const void* source, CopyAxis inner, CopyAxis outer);

/// The active target's copier for elements of `itemsize` bytes.
[[nodiscard]] PlaneCopier plane_copier(std::int64_t itemsize);

/// Repeats `element` at least `count` times, in whole vectors, which a load can read back at once.
void fill_vectors(void* run, const void* element, std::int64_t itemsize, std::int64_t count);

/// Copies bytes with stores that bypass the cache, and so need not first read what they replace.
/// Another thread may read them only after this one has called `finish_streaming`.
void stream_out(void* destination, const void* source, std::int64_t bytes);
void finish_streaming();

}  // namespace nd::kernel
