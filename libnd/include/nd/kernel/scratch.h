#pragma once

#include <nd/core/api.h>

#include <cstddef>
#include <cstdint>

namespace nd::kernel {

/// Uninitialised, 64-byte aligned memory from the pool, for the length of a scope. Up to 256 KiB,
/// it comes from the thread's own cache and takes no lock.
class ND_API Scratch {
 public:
  /// Throws MemoryError if there is not that much.
  explicit Scratch(std::int64_t bytes);
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  /// The memory, as elements of type `T`.
  template <class T = std::byte>
  [[nodiscard]] T* data() const {
    return static_cast<T*>(data_);
  }

 private:
  void* data_;
  std::int64_t bytes_;
};

}  // namespace nd::kernel
