#pragma once

#include <cstddef>

#include "bench/harness/protocol.h"

// What the C++ peers' workers share. Each is a folder of files that register formulas.

namespace peer {

using protocol::Declined;
using protocol::Task;

/// The library's version. Each worker defines it once.
extern const std::string version;

/// Registers how the peer does the workloads whose names start with the word `op`. "*" is any.
void add(const std::string& op, std::function<void(const Task&)> formula);

/// Calls `add_formulas` when the program starts.
struct Family {
  explicit Family(void (*add_formulas)()) { add_formulas(); }
};

/// The shape of input `k`. Throws Declined unless it is a dense, row-major array of `dtype`.
const protocol::Extents& dense_shape(const Task& task, int k, const std::string& dtype = "f32");

/// Reads the elements of input `k`.
void read(const Task& task, int k, void* destination, std::size_t bytes);

/// Times `op`. `sample` turns what its first call returns into one protocol::Sample.
template <class Op, class Sampler>
void time(const Task& task, const Op& op, const Sampler& sample) {
  protocol::stand_by(task, {sample(op())}, [&](std::int64_t count) {
    while (count-- > 0) {
      const auto& result = op();
      asm volatile("" : : "r"(&result) : "memory");  // The result counts as used.
    }
  });
}

}  // namespace peer
