#include <dlfcn.h>
#include <nd/kernel/parallel.h>
#include <nd/ops/arithmetic.h>
#include <nd/ops/create.h>
#include <nd/runtime/memory.h>
#include <nd/runtime/simd.h>
#include <nd/runtime/threads.h>
#include <sys/resource.h>

#include <atomic>
#include <cfenv>
#include <filesystem>
#include <fstream>
#include <thread>

#include "support/expect.h"

namespace nd {
namespace {

using test::holds;
using test::refuses;

constexpr std::int64_t large = 1 << 20;

// Arrays with static lifetime are freed after the main thread's cache is gone.
const NDArray alive_at_exit = ones({100}) + 1;

class Pool : public testing::Test {
  void SetUp() override {
    if (!pool_enabled()) GTEST_SKIP() << "sanitizer builds bypass the pool";
    release_pool();
  }
};

TEST_F(Pool, AWarmLoopAsksTheSystemForNothing) {
  const SerialScope serial;  // a worker takes its buffers whenever it first gets a part
  const NDArray a = ones({large});
  const auto work = [&] { return (a * 2 + a)(range(0, 16)).dup(); };
  work();
  const std::int64_t before = pool_stats().system_allocations;
  for (int i = 0; i < 10; ++i) work();
  EXPECT_EQ(pool_stats().system_allocations, before);
}

TEST_F(Pool, StaysWithinItsLimitExceptInAWorkspace) {
  const std::int64_t limit = pool_limit();
  const std::int64_t in_threads = pool_stats().bytes_cached;
  set_pool_limit(large);
  NDArray survivor;
  {
    const Workspace workspace;
    survivor = ones({large});
    static_cast<void>(empty({large}));
    EXPECT_GE(pool_stats().bytes_cached, 4 * large);
  }
  for (int i = 1; i < 20; ++i) static_cast<void>(empty({i * 80'000}));
  EXPECT_LE(pool_stats().bytes_cached, in_threads + large);
  EXPECT_EQ(survivor.at<int>({-1}), 1);
  set_pool_limit(limit);
}

TEST_F(Pool, ShrinksToItsFormerSizeAfterTheLastWorkspace) {
  const std::int64_t before = pool_stats().bytes_cached;
  {
    const Workspace outer;
    {
      const Workspace inner;
      static_cast<void>(empty({large}));
    }
    EXPECT_GE(pool_stats().bytes_cached, before + 4 * large);
  }
  EXPECT_EQ(pool_stats().bytes_cached, before);
}

// Leaves room for one and a half blocks, then asks for two sizes in turn and for too much.
bool survives_a_memory_cap() {
  constexpr std::int64_t block = 256 << 20;
  rlim_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  const rlimit cap{pages * sysconf(_SC_PAGESIZE) + block * 3 / 2, RLIM_INFINITY};
  setrlimit(RLIMIT_AS, &cap);
  static_cast<void>(empty({block}, u8));
  static_cast<void>(empty({block * 3 / 4}, u8));
  return refuses<MemoryError>([] { return empty({2 * block}, u8); }, "out of memory") &&
         holds(ones({2}) + 1, {2, 2});
}

TEST_F(Pool, GivesMemoryBackBeforeFailingAndWorksAfterwards) {
  EXPECT_EXIT(std::_Exit(survives_a_memory_cap() ? 0 : 1), testing::ExitedWithCode(0), "");
}

TEST(Memory, IsAlignedAndCounted) {
  const std::int64_t before = pool_stats().bytes_in_use;
  for (const std::int64_t size : {1, 17, 5000, 3'000'000}) {
    const NDArray a = empty({size});
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(a.raw_data()) % 64, 0U);
    EXPECT_GE(pool_stats().bytes_in_use - before, 4 * size);
  }
  EXPECT_EQ(pool_stats().bytes_in_use, before);
}

TEST(Memory, ArraysMayBeFreedOnOtherThreads) {
  const std::int64_t before = pool_stats().bytes_in_use;
  std::vector<std::vector<NDArray>> made(8);
  const auto on_each_thread = [&](const auto& work) {
    std::vector<std::jthread> threads;
    for (int k = 0; k < 8; ++k) threads.emplace_back(work, k);
  };
  on_each_thread([&](int k) {
    for (std::int64_t size = 1; size < large / 2; size *= 3)
      made[k].push_back(full({size}, k) + alive_at_exit(0));
  });
  on_each_thread([&](int k) {
    for (const NDArray& a : std::exchange(made[7 - k], {})) EXPECT_EQ(a.at<int>({-1}), 9 - k);
  });
  EXPECT_EQ(pool_stats().bytes_in_use, before);
}

class Threads : public testing::Test {
  void SetUp() override { set_num_threads(3); }
  void TearDown() override { set_num_threads(0); }
};

TEST_F(Threads, CoverEachItemOnceAndRunNestedWorkSerially) {
  std::vector<std::atomic<int>> visits(100);
  std::atomic<int> ranges = 0;
  kernel::parallel_for(100, large, [&](std::int64_t begin, std::int64_t end) {
    ranges += num_threads();
    for (std::int64_t i = begin; i < end; ++i) ++visits[i];
  });
  EXPECT_EQ(ranges, 3);
  for (const auto& count : visits) EXPECT_EQ(count, 1);
}

TEST_F(Threads, ACallerThatFindsTheWorkersBusyDoesEveryPartItself) {
  std::atomic<std::int64_t> done = 0;
  const auto count_items = [&] {
    kernel::parallel_for(100, large,
                         [&](std::int64_t begin, std::int64_t end) { done += end - begin; });
  };
  kernel::parallel_for(3, large, [&](std::int64_t begin, std::int64_t /*end*/) {
    if (begin == 0) std::thread(count_items).join();
  });
  EXPECT_EQ(done, 100);
}

TEST_F(Threads, TheHostsOpenMpCountComesBackAfterAForeignCall) {
  // The runtime is the one that the library loaded.
  const auto set = reinterpret_cast<void (*)(int)>(dlsym(RTLD_DEFAULT, "omp_set_num_threads"));
  const auto get = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "omp_get_max_threads"));
  ASSERT_TRUE(set != nullptr && get != nullptr);
  std::thread([&] {  // the count belongs to a thread, so no other test sees it
    set(5);
    {
      const kernel::ForeignThreadsScope scope;
      EXPECT_EQ(get(), 3);
    }
    EXPECT_EQ(get(), 5);
  })
      .join();
}

TEST_F(Threads, ComputeInTheCallersFloatingPointMode) {
  for (const int direction : {FE_UPWARD, FE_TONEAREST, FE_DOWNWARD, FE_TONEAREST}) {
    std::fesetround(direction);
    const auto third = [] {
      const volatile float three = 3;
      return std::pair{1 / three, -1 / three};
    };
    const auto wanted = third();
    std::atomic<int> started = 0;
    std::atomic<int> agreed = 0;
    kernel::parallel_for(3, kernel::work_per_thread, [&](std::int64_t, std::int64_t) {
      // Waiting keeps the caller from taking a worker's part back.
      for (++started; started < 3;) std::this_thread::yield();
      agreed += third() == wanted ? 1 : 0;
    });
    EXPECT_EQ(agreed, 3) << direction;
  }
}

TEST_F(Threads, ASerialScopeHoldsOnlyItsOwnThread) {
  const SerialScope serial;
  EXPECT_EQ(num_threads(), 1);
  std::thread([] { EXPECT_EQ(num_threads(), 3); }).join();
}

TEST_F(Threads, AForkedChildFinishesItsWork) {
  const NDArray a = ones({large}) + 1;
  EXPECT_EXIT(std::_Exit((a + a).at<int>({-1})), testing::ExitedWithCode(4), "");
  EXPECT_EQ((a * a).at<int>({-1}), 4);
}

TEST_F(Threads, SmallWorkStartsNoThread) {
  std::thread([] {  // a new thread has no team yet
    const auto count = [] {
      return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
    };
    const auto before = count();
    static_cast<void>(ones({30, 30}).t() + ones({30}));
    EXPECT_LE(count(), before);
  })
      .join();
}

TEST(Runtime, BadSettingsAreRefused) {
  EXPECT_TRUE(refuses([] { set_num_threads(-1); }, "from 0 to 1024"));
  EXPECT_TRUE(refuses([] { set_pool_limit(-1); }, "negative"));
  EXPECT_TRUE(refuses([] { set_simd_target("mmx"); }, "baseline"));
}

}  // namespace
}  // namespace nd
