#include <nd/kernel/fail.h>
#include <nd/kernel/float_mode.h>
#include <nd/kernel/parallel.h>
#include <nd/runtime/threads.h>
#include <omp.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <chrono>
#include <cstdlib>
#include <exception>
#include <fstream>
#include <string_view>

#include "runtime/team.h"

namespace nd {
namespace {

std::atomic<int> chosen_threads{0};
std::atomic<bool> is_forked_child{false};
[[gnu::tls_model("initial-exec")]] thread_local int serial_depth = 0;

// Threads do not survive a fork, and a child that waited for an OpenMP team would hang.
[[maybe_unused]] const int fork_handler =
    pthread_atfork(nullptr, nullptr, [] { is_forked_child = true; });

// After an OpenMP library's call its threads spin for a while. They would fight nd's own workers
// for cores, so until they sleep they get nd's work.
using Clock = std::chrono::steady_clock;
constexpr std::chrono::milliseconds openmp_spin_time{5};
thread_local Clock::time_point openmp_awake_until;

bool openmp_team_is_awake() {
  if (openmp_awake_until == Clock::time_point()) return false;
  if (Clock::now() < openmp_awake_until) return true;
  openmp_awake_until = {};
  return false;
}

// The count that `text` starts with, or 0. OMP_NUM_THREADS may go on: "4,2".
int leading_count(std::string_view text) {
  int count = 0;
  std::from_chars(text.data(), text.data() + text.size(), count);
  return std::max(count, 0);
}

// The cores that the container's CPU quota pays for, under cgroup v2 or v1.
int quota_cores() {
  std::int64_t quota = 0;
  std::int64_t period = 0;
  if (!(std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period)) {
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_quota_us") >> quota;
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return max_threads;
  return static_cast<int>(std::min<std::int64_t>(kernel::ceil_div(quota, period), max_threads));
}

int default_threads() {
  if (const char* text = std::getenv("ND_NUM_THREADS"); text != nullptr && *text != '\0') {
    const int count = leading_count(text);
    if (count == 0 || count > max_threads) {
      fail("ND_NUM_THREADS is '{}', but must be a number from 1 to {}", text, max_threads);
    }
    return count;
  }
  if (const char* text = std::getenv("OMP_NUM_THREADS"); text != nullptr) {
    if (const int count = leading_count(text); count > 0) return std::min(count, max_threads);
  }
  return std::min(omp_get_num_procs(), quota_cores());
}

}  // namespace

int num_threads() {
  if (serial_depth > 0 || is_forked_child.load(std::memory_order_relaxed) || omp_in_parallel() != 0)
    return 1;
  if (const int chosen = chosen_threads.load(std::memory_order_relaxed); chosen > 0) return chosen;
  static const int by_default = default_threads();
  return by_default;
}

void set_num_threads(int count) {
  if (count < 0 || count > max_threads) {
    fail("set_num_threads: the count must be from 0 to {}, but is {}", max_threads, count);
  }
  chosen_threads = count;
}

SerialScope::SerialScope() { ++serial_depth; }

SerialScope::~SerialScope() { --serial_depth; }

namespace kernel {

void parallel_for(std::int64_t count, std::int64_t work_per_item,
                  FunctionRef<void(std::int64_t, std::int64_t)> body) {
  if (count <= 0) return;
  std::int64_t work = 0;
  if (__builtin_mul_overflow(count, work_per_item, &work)) work = INT64_MAX;
  const std::int64_t useful = std::min(count, work / work_per_thread);
  const int team = useful > 1 ? num_threads() : 1;
  const SerialScope serial;
  if (team == 1) return body(0, count);

  const auto parts = static_cast<int>(std::min<std::int64_t>(useful, team));
  std::exception_ptr failure;
  std::atomic_flag has_failed;
  // Every part is computed in the caller's mode, or the bits would depend on who ran it.
  const FloatMode mode;
  const auto run_part = [=, &failure, &has_failed](int part) {
    const auto start = [&](std::int64_t k) {
      return k * (count / parts) + std::min(k, count % parts);
    };
    const FloatMode own_mode;
    mode.adopt();
    try {
      body(start(part), start(part + 1));
    } catch (...) {
      if (!has_failed.test_and_set()) failure = std::current_exception();
    }
    own_mode.adopt();
  };
  if (openmp_team_is_awake()) {
    // The whole team starts even when fewer would do: libgomp ends the threads that a region omits.
#pragma omp parallel for num_threads(team) schedule(static, 1)
    for (int part = 0; part < parts; ++part) run_part(part);
  } else {
    run_on_team(parts, run_part);
  }
  if (failure) std::rethrow_exception(failure);
}

ForeignThreadsScope::ForeignThreadsScope() : host_threads_(omp_get_max_threads()) {
  omp_set_num_threads(num_threads());
}

ForeignThreadsScope::~ForeignThreadsScope() {
  omp_set_num_threads(host_threads_);
  if (num_threads() > 1) openmp_awake_until = Clock::now() + openmp_spin_time;
}

}  // namespace kernel
}  // namespace nd
