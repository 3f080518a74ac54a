// Freed blocks wait in lists by size class: small ones in the freeing thread's own cache, which
// takes no lock, and the rest in a shared cache that drops its oldest blocks when it is full.

#include "runtime/pool.h"

#include <nd/kernel/fail.h>
#include <nd/kernel/scratch.h>
#include <nd/runtime/memory.h>
#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <mutex>
#include <new>
#include <utility>

#include "runtime/system_memory.h"

namespace nd::pool {
namespace {

#ifdef ND_SANITIZE
constexpr bool enabled = false;  // a sanitizer must see every block come and go
#else
constexpr bool enabled = true;
#endif

// Classes step by 64 bytes up to 512, then by an eighth of each power of two.
constexpr int class_of(std::int64_t bytes) {
  const auto last = static_cast<std::uint64_t>(bytes - 1);
  const int shift = std::max(static_cast<int>(std::bit_width(last)) - 4, 6);
  return (shift - 6) * 8 + static_cast<int>(last >> shift);
}

constexpr std::int64_t size_of(int size_class) {
  if (size_class < 16) return (size_class + 1) * alignment;
  return std::int64_t{size_class % 8 + 9} << (size_class / 8 + 5);
}

static_assert(size_of(class_of(1)) == 64 && size_of(class_of(1024)) == 1024 &&
              size_of(class_of(1025)) == 1152 && size_of(class_of(1 << 20)) == 1 << 20);

constexpr std::int64_t largest_block = std::int64_t{1} << 56;
constexpr int class_count = class_of(largest_block) + 1;
constexpr int small_class_count = class_of((256 << 10) + alignment) + 1;
constexpr std::int64_t thread_cache_limit = 4 << 20;

// Written over the start of a block while it waits.
struct FreeBlock {
  FreeBlock* older;
  FreeBlock* newer = nullptr;
  std::int64_t freed_at = 0;
};

// A figure that one thread changes and any may read, without the cost of a locked addition.
class Tally {
 public:
  [[nodiscard]] std::int64_t get() const { return value_.load(std::memory_order_relaxed); }
  void add(std::int64_t change) { value_.store(get() + change, std::memory_order_relaxed); }

 private:
  std::atomic<std::int64_t> value_{0};
};

struct ThreadCache {
  std::array<FreeBlock*, small_class_count> newest{};
  Tally bytes;
  Tally allocations;
  ThreadCache* next = nullptr;

  void* pop(int size_class) {
    FreeBlock* block = newest[size_class];
    if (block == nullptr) return nullptr;
    newest[size_class] = block->older;
    bytes.add(-size_of(size_class));
    return block;
  }

  void push(void* block, int size_class) {
    newest[size_class] = new (block) FreeBlock{newest[size_class]};
    bytes.add(size_of(size_class));
  }
};

class SharedPool {
 public:
  // Never destroyed: arrays with static lifetime are freed after any destructor would have run.
  static SharedPool& instance() {
    static auto* const pool = new SharedPool;
    return *pool;
  }

  // Null if the system has no memory.
  void* take(std::int64_t bytes) {
    const int size_class = class_of(bytes);
    const std::lock_guard lock(mutex_);
    void* block = lists_[size_class].newest;
    if (block != nullptr) {
      unlink(lists_[size_class].newest, size_class);
    } else {
      const std::int64_t size = enabled ? size_of(size_class) : bytes;
      block = system_allocate(size);
      if (block == nullptr) return nullptr;
      held_ += size;
      stats_.peak_bytes = std::max(stats_.peak_bytes, held_);
      ++stats_.system_allocations;
    }
    ++stats_.allocations;
    return block;
  }

  void give(void* block, std::int64_t bytes) {
    const std::lock_guard lock(mutex_);
    if (!enabled) return discard(block, bytes);
    const int size_class = class_of(bytes);
    if (workspaces_ == 0 && size_of(size_class) > limit_)
      return discard(block, size_of(size_class));
    List& list = lists_[size_class];
    auto* freed = new (block) FreeBlock{list.newest, nullptr, ++clock_};
    (list.newest != nullptr ? list.newest->newer : list.oldest) = freed;
    list.newest = freed;
    stats_.bytes_cached += size_of(size_class);
    if (workspaces_ == 0) shrink(limit_);
  }

  void release() {
    const std::lock_guard lock(mutex_);
    shrink(0);
  }

  std::int64_t limit() {
    const std::lock_guard lock(mutex_);
    return limit_;
  }

  void set_limit(std::int64_t bytes) {
    const std::lock_guard lock(mutex_);
    limit_ = bytes;
    if (workspaces_ == 0) shrink(limit_);
  }

  void open_workspace() {
    const std::lock_guard lock(mutex_);
    if (workspaces_++ == 0) cached_before_workspace_ = stats_.bytes_cached;
  }

  void close_workspace() {
    const std::lock_guard lock(mutex_);
    if (--workspaces_ == 0) shrink(std::min(cached_before_workspace_, limit_));
  }

  void enrol(ThreadCache& cache) {
    const std::lock_guard lock(mutex_);
    cache.next = std::exchange(threads_, &cache);
  }

  void retire(ThreadCache& cache) {
    const std::lock_guard lock(mutex_);
    ThreadCache** link = &threads_;
    while (*link != &cache) link = &(*link)->next;
    *link = cache.next;
    stats_.allocations += cache.allocations.get();
  }

  PoolStats stats() {
    const std::lock_guard lock(mutex_);
    PoolStats total = stats_;
    for (const ThreadCache* cache = threads_; cache != nullptr; cache = cache->next) {
      total.bytes_cached += cache->bytes.get();
      total.allocations += cache->allocations.get();
    }
    total.bytes_in_use = held_ - total.bytes_cached;
    return total;
  }

 private:
  struct List {
    FreeBlock* newest = nullptr;
    FreeBlock* oldest = nullptr;
  };

  SharedPool() {
    // A child must not inherit the lock from a thread that it does not have.
    const auto unlock = [] { instance().mutex_.unlock(); };
    pthread_atfork([] { instance().mutex_.lock(); }, unlock, unlock);
  }

  void unlink(FreeBlock* block, int size_class) {
    List& list = lists_[size_class];
    (block->newer != nullptr ? block->newer->older : list.newest) = block->older;
    (block->older != nullptr ? block->older->newer : list.oldest) = block->newer;
    stats_.bytes_cached -= size_of(size_class);
  }

  void discard(void* block, std::int64_t size) {
    system_free(block, size);
    held_ -= size;
  }

  void shrink(std::int64_t bytes) {
    const auto age = [](const List& list) {
      return list.oldest != nullptr ? list.oldest->freed_at : INT64_MAX;
    };
    while (stats_.bytes_cached > bytes) {
      const auto list =
          std::min_element(lists_.begin(), lists_.end(),
                           [&](const List& a, const List& b) { return age(a) < age(b); });
      const auto size_class = static_cast<int>(list - lists_.begin());
      FreeBlock* block = list->oldest;
      unlink(block, size_class);
      discard(block, size_of(size_class));
    }
  }

  std::mutex mutex_;
  std::array<List, class_count> lists_{};
  ThreadCache* threads_ = nullptr;
  PoolStats stats_;
  std::int64_t held_ = 0;
  std::int64_t limit_ = std::min(physical_memory() / 8, std::int64_t{2} << 30);
  std::int64_t clock_ = 0;
  std::int64_t workspaces_ = 0;
  std::int64_t cached_before_workspace_ = 0;
};

// Null before a thread's first allocation, and again once its destructors have run.
[[gnu::tls_model("initial-exec")]] thread_local ThreadCache* thread_cache = nullptr;

void flush_thread_cache() {
  for (int size_class = 0; thread_cache != nullptr && size_class < small_class_count;
       ++size_class) {
    while (void* block = thread_cache->pop(size_class)) {
      SharedPool::instance().give(block, size_of(size_class));
    }
  }
}

// On the heap, because a forked child reuses the stacks and thread-local memory of lost threads.
class ThreadCacheOwner {
 public:
  ThreadCacheOwner() {
    thread_cache = new (std::nothrow) ThreadCache;
    if (thread_cache != nullptr) SharedPool::instance().enrol(*thread_cache);
  }
  ~ThreadCacheOwner() {
    flush_thread_cache();
    if (thread_cache != nullptr) SharedPool::instance().retire(*thread_cache);
    delete std::exchange(thread_cache, nullptr);
  }
};

[[gnu::noinline]] void* allocate_shared(std::int64_t bytes) {
  if constexpr (enabled) thread_local const ThreadCacheOwner owner;
  if (bytes <= largest_block) {
    if (void* block = SharedPool::instance().take(bytes)) return block;
    release_pool();
    if (void* block = SharedPool::instance().take(bytes)) return block;
  }
  fail<MemoryError>("out of memory: cannot allocate {} bytes, with {} in use by arrays", bytes,
                    pool_stats().bytes_in_use);
}

[[gnu::noinline]] void deallocate_shared(void* block, std::int64_t bytes) {
  // A full thread cache starts afresh, or sizes that are no longer used would hold it for ever.
  if (class_of(bytes) < small_class_count) flush_thread_cache();
  SharedPool::instance().give(block, bytes);
}

}  // namespace

void* allocate(std::int64_t bytes) {
  const int size_class = class_of(bytes);
  if (ThreadCache* cache = thread_cache; cache != nullptr && size_class < small_class_count) {
    if (void* block = cache->pop(size_class)) {
      cache->allocations.add(1);
      return block;
    }
  }
  return allocate_shared(bytes);
}

void deallocate(void* block, std::int64_t bytes) noexcept {
  const int size_class = class_of(bytes);
  ThreadCache* cache = thread_cache;
  if (cache != nullptr && size_class < small_class_count &&
      cache->bytes.get() + size_of(size_class) <= thread_cache_limit) {
    cache->push(block, size_class);
  } else {
    deallocate_shared(block, bytes);
  }
}

}  // namespace nd::pool

namespace nd {

using pool::SharedPool;

PoolStats pool_stats() { return SharedPool::instance().stats(); }

bool pool_enabled() { return pool::enabled; }

void release_pool() {
  pool::flush_thread_cache();
  SharedPool::instance().release();
}

std::int64_t pool_limit() { return SharedPool::instance().limit(); }

void set_pool_limit(std::int64_t bytes) {
  if (bytes < 0) fail("set_pool_limit: the limit must not be negative, but is {}", bytes);
  SharedPool::instance().set_limit(bytes);
}

Workspace::Workspace() { SharedPool::instance().open_workspace(); }

Workspace::~Workspace() { SharedPool::instance().close_workspace(); }

kernel::Scratch::Scratch(std::int64_t bytes)
    : data_(bytes > 0 ? pool::allocate(bytes) : nullptr), bytes_(bytes) {}

kernel::Scratch::~Scratch() {
  if (data_ != nullptr) pool::deallocate(data_, bytes_);
}

}  // namespace nd
