#pragma once

#include <nd/core/api.h>

#include <atomic>
#include <cstdint>
#include <utility>

namespace nd::detail {

/// What the arrays that share one piece of memory know about it. For pooled memory this is the
/// head of the block itself, so a new array costs one allocation.
struct Storage {
  std::atomic<std::int64_t> references{1};
  std::atomic<std::uint64_t> version{0};
  std::int64_t pooled_bytes = -1;  ///< The size asked of the pool; -1 for foreign memory.
  void (*destroy)(Storage*) noexcept = nullptr;
};

/// A counted reference to a Storage.
class StorageRef {
 public:
  StorageRef() = default;
  /// Takes over the reference that a new Storage starts with.
  explicit StorageRef(Storage* storage) noexcept : storage_(storage) {}
  StorageRef(const StorageRef& other) noexcept : storage_(other.storage_) {
    if (storage_ != nullptr) storage_->references.fetch_add(1, std::memory_order_relaxed);
  }
  StorageRef(StorageRef&& other) noexcept : storage_(std::exchange(other.storage_, nullptr)) {}
  StorageRef& operator=(StorageRef other) noexcept {
    std::swap(storage_, other.storage_);
    return *this;
  }
  ~StorageRef() {
    // A sole owner can skip the locked decrement: no other thread can be taking a reference.
    if (storage_ != nullptr &&
        (is_unique() || storage_->references.fetch_sub(1, std::memory_order_acq_rel) == 1)) {
      storage_->destroy(storage_);
    }
  }

  [[nodiscard]] Storage* get() const { return storage_; }
  [[nodiscard]] bool is_unique() const {
    return storage_->references.load(std::memory_order_acquire) == 1;
  }

 private:
  Storage* storage_ = nullptr;
};

}  // namespace nd::detail
