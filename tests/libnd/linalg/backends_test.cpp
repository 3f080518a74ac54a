#include <nd/blas.h>
#include <nd/linalg.h>
#include <nd/ops/create.h>
#include <nd/ops/products.h>
#include <nd/ops/reduce.h>
#include <nd/runtime/threads.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <fstream>
#include <thread>

#include "support/expect.h"

namespace nd {
namespace {

using test::holds;
using test::refuses;

bool contains(const std::string& text, const std::string& words) {
  return text.find(words) != std::string::npos;
}

bool is_filled_with(const NDArray& a, double value) {
  return min(a).item<double>() == value && max(a).item<double>() == value;
}

// Notes each f32 call and leaves the work to builtin.
struct Recorder : blas::Backend {
  std::vector<blas::GemmCall<float>> products;
  std::vector<blas::AxpyCall<float>> sums;

  [[nodiscard]] std::string describe() const override { return "a recorder"; }
  bool gemm(const blas::GemmCall<float>& call) override {
    products.push_back(call);
    return false;
  }
  bool axpy(const blas::AxpyCall<float>& call) override {
    sums.push_back(call);
    return false;
  }
};

class Recording : public testing::Test {
 protected:
  static Recorder& registered() {
    static const auto recorder = [] {
      auto made = std::make_shared<Recorder>();
      blas::register_backend("recorder", made);
      return made;
    }();
    return *recorder = Recorder();
  }

  Recorder& recorder_ = registered();
  blas::Scope scope_{"recorder"};
};

TEST_F(Recording, TransposedViewReachesBlasUncopied) {
  const NDArray a = ones({64, 32});
  EXPECT_TRUE(is_filled_with(matmul(a.t(), a), 64));
  ASSERT_EQ(recorder_.products.size(), 1U);
  const auto& call = recorder_.products[0];
  EXPECT_TRUE(call.transpose_a && !call.transpose_b);
  EXPECT_TRUE(call.a == a.data<float>() && call.b == a.data<float>());
}

TEST_F(Recording, SubBlocksReachBlasUncopied) {
  const NDArray a = ones({10, 20})(range(1, 4), range(2, 7));
  const NDArray b = ones({30, 40})(range(3, 9), range(1, 6)).t();
  const NDArray c = zeros({8, 9})(range(2, 5), range(1, 7));
  gemm(a, b, c, {.alpha = 2});
  EXPECT_TRUE(is_filled_with(c, 10));
  ASSERT_EQ(recorder_.products.size(), 1U);
  const auto& call = recorder_.products[0];
  EXPECT_TRUE(call.a == a.data<float>() && call.b == b.data<float>() && call.c == c.data<float>());
  EXPECT_TRUE(call.lda == 20 && call.ldb == 40 && call.ldc == 9 && call.transpose_b);
}

TEST_F(Recording, ColumnMajorOutputIsWrittenInPlace) {
  const NDArray c = zeros({3, 4}, f32, Order::f);
  matmul(ones({3, 2}), ones({2, 4}), c);
  ASSERT_EQ(recorder_.products.size(), 1U);
  EXPECT_EQ(recorder_.products[0].c, c.data<float>());
}

TEST_F(Recording, OtherLayoutsArePacked) {
  const NDArray reversed = ones({4, 4})(range(none, none, -1));
  EXPECT_TRUE(is_filled_with(matmul(reversed, ones({1}).broadcast_to({4, 4})), 4));
  ASSERT_EQ(recorder_.products.size(), 1U);
  EXPECT_TRUE(recorder_.products[0].lda == 4 && recorder_.products[0].ldb == 4);
  EXPECT_NE(recorder_.products[0].a, reversed.data<float>());
}

TEST_F(Recording, AStackThatSharesItsRightOperandIsOneCall) {
  EXPECT_TRUE(is_filled_with(matmul(ones({5, 6, 3}), ones({3, 2})), 3));
  ASSERT_EQ(recorder_.products.size(), 1U);
  EXPECT_EQ(recorder_.products[0].m, 30);
}

TEST_F(Recording, TinyAndVectorCallsGoToANamedBackendToo) {
  const NDArray x = ones({6})(range(0, 6, 2));
  const NDArray y = ones({3});
  axpy(2, x, y);
  EXPECT_TRUE(holds(dot(x, y), {9}));
  ASSERT_TRUE(recorder_.products.size() == 1 && recorder_.sums.size() == 1);
  EXPECT_EQ(recorder_.products[0].a, x.data<float>());
  EXPECT_EQ(recorder_.sums[0].x_step, 2);
  EXPECT_TRUE(contains(blas::describe(), "BLAS: a recorder"));
}

TEST_F(Recording, NoLengthIsTruncatedTo32Bits) {
  const std::int64_t length = (std::int64_t{1} << 31) + 8;
  struct Counter : blas::Backend {
    std::int64_t terms = 0;
    [[nodiscard]] std::string describe() const override { return "a counter"; }
    bool gemm(const blas::GemmCall<float>& call) override {
      EXPECT_LE(call.k, INT32_MAX);
      terms += call.k;
      return true;
    }
  };
  const auto counter = std::make_shared<Counter>();
  blas::register_backend("counter", counter);
  blas::use("counter");
  // The back end reads nothing, so addresses are enough.
  const std::size_t bytes = length * sizeof(float);
  void* const addresses = mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ASSERT_NE(addresses, MAP_FAILED);
  const NDArray x = wrap(addresses, f32, {length}, {1});
  static_cast<void>(dot(x, x));
  munmap(addresses, bytes);
  EXPECT_EQ(counter->terms, length);
}

TEST_F(Recording, NamesCannotBeTakenTwice) {
  EXPECT_TRUE(refuses([] { blas::register_backend("OpenBLAS", std::make_shared<Recorder>()); },
                      "is taken"));
  EXPECT_TRUE(refuses([] { blas::register_backend("mine", nullptr); }, "is null"));
  EXPECT_EQ(blas::names().at(7), "recorder");
}

TEST(Backends, AFailedSwitchKeepsThePreviousBackend) {
  const blas::Scope scope("builtin");
  const auto using_it = [](const char* name) { return [name] { blas::use(name); }; };
  EXPECT_TRUE(refuses<BackendError>(using_it("opnblas"), "did you mean 'openblas'"));
  EXPECT_TRUE(refuses<BackendError>(using_it(ND_STUB_FOLDER "libabsent.so"), "libabsent.so"));
  EXPECT_TRUE(
      refuses<BackendError>(using_it(ND_STUB_FOLDER ND_STUB_PARTIAL), "has no cblas_dgemv"));
  EXPECT_TRUE(refuses<BackendError>(using_it(ND_STUB_FOLDER ND_STUB_ILP64), "64-bit integers"));
  EXPECT_EQ(blas::current(), "builtin");
  EXPECT_TRUE(is_filled_with(matmul(ones({2, 3}), ones({3, 2})), 3));
}

TEST(Backends, DescribeSaysWhatReallyServes) {
  set_num_threads(2);
  const blas::Scope scope("OpenBLAS");
  const std::string text = blas::describe();
  for (const char* words :
       {"back end: openblas", "libopenblas", "kernel", "2 threads", "LAPACK 3."})
    EXPECT_TRUE(contains(text, words)) << text;
  const SerialScope serial;
  EXPECT_TRUE(contains(blas::describe(), "1 thread)"));
  set_num_threads(0);
}

TEST(Backends, ALibraryWithoutLapackBorrowsTheDefault) {
  const blas::Scope scope(ND_STUB_FOLDER ND_STUB_SERIAL);
  EXPECT_TRUE(holds(linalg::svdvals(array({{3.0, 0.0}, {0.0, 4.0}})), {4, 3}, 1e-14));
  EXPECT_TRUE(contains(blas::describe(), "openblas"));
}

TEST(Backends, KeptFactorsSurviveASwitch) {
  const NDArray a = array({{4.0, 2.0}, {2.0, 5.0}});
  for (const auto& [first, second] : {std::pair{"builtin", "openblas"}, {"openblas", "builtin"}}) {
    const blas::Scope scope(first);
    const linalg::LuSolver lu(a);
    const linalg::CholeskySolver cholesky(a);
    blas::use(second);
    EXPECT_TRUE(holds(lu.solve(array({8.0, 12.0})), {1, 2}, 1e-14));
    EXPECT_TRUE(holds(cholesky.solve(array({8.0, 12.0})), {1, 2}, 1e-14));
  }
}

int wrong_products_from_four_threads(std::int64_t side, int rounds) {
  std::atomic<int> wrong = 0;
  std::vector<std::thread> threads;
  for (int k = 1; k <= 4; ++k) {
    threads.emplace_back([&, k] {
      const NDArray a = full({side, side}, k, f64);
      const NDArray b = ones({side, side}, f64);
      for (int round = 0; round < rounds; ++round)
        wrong += !is_filled_with(matmul(a, b), static_cast<double>(side * k));
    });
  }
  for (std::thread& thread : threads) thread.join();
  return wrong;
}

TEST(Backends, CallsIntoASingleThreadedBlasTakeTurns) {
  const blas::Scope scope(ND_STUB_FOLDER ND_STUB_SERIAL);
  EXPECT_EQ(wrong_products_from_four_threads(48, 200), 0);
}

TEST(Backends, SeveralThreadsMayMultiplyAtOnce) {
  for (const char* name : {"auto", "openblas"}) {
    const blas::Scope scope(name);
    EXPECT_EQ(wrong_products_from_four_threads(128, 20), 0) << name;
  }
}

bool large_work_is_right() {
  const NDArray a = ones({256, 256});
  return is_filled_with(matmul(a, a), 256) && sum(ones({1 << 20})).item<int>() == 1 << 20 &&
         is_filled_with(linalg::solve(eye(200, f64), ones({200}, f64)), 1);
}

TEST(Backends, AForkedChildAndItsParentKeepWorking) {
  set_num_threads(2);
  for (const char* name : {"auto", "openblas", "blis", "onednn"}) {
    const blas::Scope scope(name);
    ASSERT_TRUE(large_work_is_right());
    std::fflush(nullptr);
    const pid_t child = fork();
    if (child == 0) {
      alarm(300);
      // A sanitizer's exit handler would wait for the threads that the fork left behind.
#ifdef ND_SANITIZE
      _exit(large_work_is_right() ? 0 : 1);
#endif
      std::exit(large_work_is_right() ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0) << name;
    EXPECT_TRUE(large_work_is_right());
  }
  set_num_threads(0);
}

// Runs `check` in a new process, in which no library has been opened yet.
template <class Check>
void expect_in_new_process(const Check& check) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(_exit(check() ? 0 : 1), testing::ExitedWithCode(0), "");
}

TEST(Backends, SmallWorkOpensNoLibrary) {
  expect_in_new_process([] {
    unsetenv("ND_BLAS");
    const NDArray a = eye(32, f64);
    const bool is_right = is_filled_with(linalg::solve(matmul(a, a), ones({32}, f64)), 1);
    std::string maps;
    std::getline(std::ifstream("/proc/self/maps"), maps, '\0');
    return is_right && !contains(maps, "libopenblas") && !contains(maps, "libdnnl");
  });
}

TEST(Backends, ABadEnvironmentNameIsAnErrorThatUseCanMend) {
  expect_in_new_process([] {
    setenv("ND_BLAS", "nonsense", 1);
    const auto multiply = [] { return matmul(ones({2, 2}), ones({2, 2})); };
    const bool is_refused = refuses<BackendError>(multiply, "ND_BLAS: unknown back end 'nonsense'");
    blas::use("builtin");
    return is_refused && is_filled_with(multiply(), 2);
  });
}

TEST(Backends, UsingNetlibFirstDoesNotCaptureOpenBlasLapack) {
  expect_in_new_process([] {
    blas::use("netlib");
    const bool was_netlib = !contains(blas::describe(), "openblas");
    blas::use("openblas");
    const NDArray a = array({{2.0, 1.0}, {1.0, 2.0}});
    return was_netlib && !contains(blas::describe(), "/libblas") &&
           holds(linalg::svd(a).s, {3, 1}, 1e-14) && holds(linalg::eigh(a).values, {1, 3}, 1e-14) &&
           holds(linalg::lstsq(a, array({3.0, 3.0})).solution, {1, 1}, 1e-14);
  });
}

}  // namespace
}  // namespace nd
