#include "runtime/system_memory.h"

#include <nd/runtime/memory.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <cstdlib>

#include "runtime/pool.h"

namespace nd::pool {
namespace {

constexpr std::size_t huge_page = std::size_t{2} << 20U;

// Mapped blocks really go back to the system when freed, which malloc does not promise.
bool is_mapped(std::int64_t bytes) { return pool_enabled() && bytes >= (1 << 20); }

std::size_t mapped_length(std::int64_t bytes) {
  // Rounding up to a whole huge page wastes memory, so only a nearly full one is completed.
  const auto length = static_cast<std::size_t>(bytes);
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  const std::size_t unit = length % huge_page >= huge_page * 3 / 4 ? huge_page : page;
  return (length + unit - 1) / unit * unit;
}

void* map_block(std::size_t length) {
  // Huge pages need an aligned address: map more than is needed and trim both ends.
  void* mapping =
      mmap(nullptr, length + huge_page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  const std::size_t lead = -reinterpret_cast<std::uintptr_t>(mapping) % huge_page;
  std::byte* block = static_cast<std::byte*>(mapping) + lead;
  if (lead > 0) munmap(mapping, lead);
  munmap(block + length, huge_page - lead);
#ifdef MADV_HUGEPAGE
  madvise(block, length, MADV_HUGEPAGE);
#endif
  return block;
}

}  // namespace

void* system_allocate(std::int64_t bytes) noexcept {
  if (is_mapped(bytes)) return map_block(mapped_length(bytes));
  void* block = nullptr;
  return posix_memalign(&block, alignment, static_cast<std::size_t>(bytes)) == 0 ? block : nullptr;
}

void system_free(void* block, std::int64_t bytes) noexcept {
  if (is_mapped(bytes)) {
    munmap(block, mapped_length(bytes));
  } else {
    std::free(block);
  }
}

std::int64_t physical_memory() noexcept {
  return std::int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE);
}

}  // namespace nd::pool
