// A long run on shapes that never repeat, which would fill any cache that has no bound.

#include <gtest/gtest.h>
#include <nd/runtime/memory.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <iostream>

#include "stress/mixed_work.h"

namespace nd {
namespace {

constexpr std::int64_t mebibyte = 1 << 20;

// Code, stacks, the threads' own caches, the heap and the buffers of the BLAS.
constexpr std::int64_t outside_the_pool = 128 * mebibyte;

// Low enough that the pool must keep dropping blocks. The run would never reach the default.
constexpr std::int64_t limit = 64 * mebibyte;

// The inputs that are kept and the arrays of one round, at most.
constexpr std::int64_t in_use = 384 * mebibyte;

std::int64_t resident_bytes() {
  std::int64_t mapped = 0, resident = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident;
  return resident * sysconf(_SC_PAGESIZE);
}

std::chrono::seconds length_of_run() {
  const char* seconds = std::getenv("ND_STRESS_SECONDS");
  return std::chrono::seconds(seconds != nullptr ? std::stoll(seconds) : 600);
}

/// An input that outlives its round, to fragment the pool and to show a block given out twice.
struct Kept {
  NDArray x = zeros({1});
  double total = 0;
};

TEST(ChangingShapes, KeepMemoryBounded) {
  const std::int64_t usual_limit = pool_limit();
  set_pool_limit(limit);
  Random rng(1);
  const auto extent = [&] {
    return std::llround(std::exp2(rng.uniform({}, 0, 11).item<double>()));
  };
  std::array<Kept, 8> kept;
  std::int64_t rounds = 0, most = 0;

  const auto end = std::chrono::steady_clock::now() + length_of_run();
  do {
    const NDArray x = rng.normal({extent(), extent()});
    const double total = x.sum().item<double>();
    for (const auto& [name, result] : test::mixed_work(x, ++rounds))
      ASSERT_TRUE(std::isfinite(result.sum().item<double>())) << name << ' ' << x.shape();

    Kept& old = kept[rng.integers({}, 0, kept.size()).item<std::size_t>()];
    ASSERT_EQ(old.x.sum().item<double>(), old.total);
    old = {x, total};

    most = std::max(most, resident_bytes());
    ASSERT_LE(most, limit + in_use + outside_the_pool) << "in round " << rounds;
  } while (std::chrono::steady_clock::now() < end);

  kept = {};
  set_pool_limit(usual_limit);
  release_pool();
  EXPECT_LE(pool_stats().bytes_in_use, mebibyte);
  EXPECT_LE(resident_bytes(), outside_the_pool);
  std::cout << rounds << " rounds; at most " << most / mebibyte << " MiB resident, and "
            << resident_bytes() / mebibyte << " MiB after release_pool()\n";
}

}  // namespace
}  // namespace nd
