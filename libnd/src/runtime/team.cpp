// The library's worker threads. Unlike an OpenMP region, a job never waits for a worker that has
// not started its part: the caller takes that part back. So when cores are shared with another
// process, work slows to the speed of one core instead of stalling at every barrier.

#include "runtime/team.h"

#include <nd/runtime/threads.h>
#include <pthread.h>

#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <new>
#include <thread>

namespace nd::kernel {
namespace {

using Clock = std::chrono::steady_clock;

// Long enough to bridge the serial steps between the ops of a loop. Waking a sleeper takes ten to
// a hundred microseconds.
constexpr std::chrono::microseconds idle_before_sleep{300};

// Spins for a few microseconds, then lets other threads have the core. True if `is_done` came to
// hold.
template <class Condition>
bool spin_until(const Condition& is_done) {
  for (int round = 0; round < 256; ++round) {
    if (is_done()) return true;
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("isb");
#endif
  }
  std::this_thread::yield();
  return false;
}

class alignas(128) Worker {
 public:
  // Null if the system has no thread to give. A worker lasts as long as the process.
  static Worker* start(int part) {
    auto* worker = new (std::nothrow) Worker(part);
    if (worker == nullptr) return nullptr;
    // The host's signals are for the host's threads; only a fault belongs to the thread that had
    // it.
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGPROF}) sigdelset(&blocked, fault);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    pthread_t thread;
    const int error = pthread_create(
        &thread, nullptr, [](void* self) -> void* { static_cast<Worker*>(self)->serve(); }, worker);
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    if (error == 0) return worker;
    delete worker;
    return nullptr;
  }

  void post(FunctionRef<void(int)> run_part) {
    run_part_ = run_part;
    if (state_.exchange(posted) == asleep) state_.notify_one();
  }

  void run_here_unless_started() {
    if (state_.load(std::memory_order_relaxed) == posted && change(posted, idle)) run_part_(part_);
  }

  void wait() const {
    while (!spin_until([&] { return state_.load(std::memory_order_acquire) != running; })) {
    }
  }

 private:
  enum State : int { idle, asleep, posted, running };

  static constexpr auto nothing = [](int) {};

  explicit Worker(int part) : part_(part) {}

  bool change(State from, State to) { return state_.compare_exchange_strong(from, to); }

  void await_post() {
    const auto is_posted = [&] { return state_.load(std::memory_order_relaxed) == posted; };
    if (spin_until(is_posted)) return;
    for (const auto deadline = Clock::now() + idle_before_sleep; Clock::now() < deadline;) {
      if (spin_until(is_posted)) return;
    }
    if (change(idle, asleep)) state_.wait(asleep);
  }

  [[noreturn]] void serve() {
    const SerialScope serial;
    for (;;) {
      await_post();
      if (!change(posted, running)) continue;
      run_part_(part_);
      state_.store(idle, std::memory_order_release);
    }
  }

  std::atomic<State> state_{idle};
  FunctionRef<void(int)> run_part_{nothing};
  int part_;
};

std::atomic_flag is_taken;
std::array<Worker*, max_threads> workers;  // worker k runs part k + 1, so data stays in its cache
int worker_count = 0;

}  // namespace

void run_on_team(int parts, FunctionRef<void(int)> run_part) {
  const bool has_team = !is_taken.test_and_set(std::memory_order_acquire);
  while (has_team && worker_count < parts - 1) {
    workers[worker_count] = Worker::start(worker_count + 1);
    if (workers[worker_count] == nullptr) break;
    ++worker_count;
  }
  const int helpers = !has_team ? 0 : worker_count < parts ? worker_count : parts - 1;
  for (int k = 0; k < helpers; ++k) workers[k]->post(run_part);
  run_part(0);
  for (int part = helpers + 1; part < parts; ++part) run_part(part);
  for (int k = 0; k < helpers; ++k) workers[k]->run_here_unless_started();
  for (int k = 0; k < helpers; ++k) workers[k]->wait();
  if (has_team) is_taken.clear(std::memory_order_release);
}

}  // namespace nd::kernel
