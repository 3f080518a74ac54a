#pragma once

#include <nd/io.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

namespace nd::fuzz {

/// The path of a file in memory that now holds the fuzzer's bytes.
inline std::string as_file(const std::uint8_t* data, std::size_t size) {
  static const int descriptor = memfd_create("input", 0);
  if (ftruncate(descriptor, 0) != 0 || pwrite(descriptor, data, size, 0) != ssize_t(size)) {
    std::abort();
  }
  return "/proc/self/fd/" + std::to_string(descriptor);
}

/// Makes the fuzzer report the input unless `holds`.
inline void require(bool holds) {
  if (!holds) std::abort();
}

}  // namespace nd::fuzz
