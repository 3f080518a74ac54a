#include <nd/runtime/memory.h>
#include <nd/runtime/threads.h>

#include <array>
#include <latch>
#include <thread>

#include "stress/mixed_work.h"
#include "support/expect.h"

namespace nd {
namespace {

constexpr int users = 8;

// The first two start no worker. The last is large enough for the users to compete for them.
const std::array<Shape, 3> shapes = {Shape{5, 3}, Shape{67, 33}, Shape{515, 259}};

template <class Work>
void on_each_user_thread(const Work& work) {
  std::latch start(users);
  std::array<std::jthread, users> threads;
  for (int user = 0; user < users; ++user) {
    threads[user] = std::jthread([&, user] {
      start.arrive_and_wait();
      work(user);
    });
  }
}

class UserThreads : public testing::Test {
  void SetUp() override { set_num_threads(3); }
  void TearDown() override { set_num_threads(0); }

  blas::Scope repeatable_{"builtin"};
};

TEST_F(UserThreads, GetTheBitsThatEachWouldGetAlone) {
  for (const Shape& shape : shapes) {
    const NDArray shared = Random(1).normal(shape);
    // The threads go first, so that they also race to set up whatever is made on first use.
    std::array<ArrayMap, users> together;
    on_each_user_thread([&](int user) { together[user] = test::mixed_work(shared, user); });

    const SerialScope serial;
    for (int user = 0; user < users; ++user) {
      for (const auto& [name, alone] : test::mixed_work(shared, user))
        EXPECT_TRUE(array_equal(together[user].at(name), alone)) << name << ' ' << shape;
    }
  }
}

TEST_F(UserThreads, MayStepDisjointRowsOfOneArray) {
  const NDArray weights = zeros({users, 100'003});
  on_each_user_thread([&](int user) {
    auto updater = updaters::make("sgd", {{"learning_rate", 0.5}});
    NDArray mine = weights(user);
    for (int step = 0; step < 20; ++step) updater.step(mine, full(mine.shape(), -user));
  });
  EXPECT_TRUE(test::matches(weights.min(1), 10 * arange(users)));
  EXPECT_TRUE(test::matches(weights.max(1), 10 * arange(users)));
}

TEST_F(UserThreads, LeaveNoMemoryInUse) {
  const NDArray shared = Random(1).normal(shapes[1]);
  const auto work = [&](int user) { test::mixed_work(shared, user); };
  on_each_user_thread(work);
  const std::int64_t before = pool_stats().bytes_in_use;
  on_each_user_thread(work);
  EXPECT_EQ(pool_stats().bytes_in_use, before);
}

}  // namespace
}  // namespace nd
