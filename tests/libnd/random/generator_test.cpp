#include <nd/ops/create.h>
#include <nd/random.h>
#include <nd/runtime/simd.h>
#include <nd/runtime/threads.h>

#if __has_include(<Random123/philox.h>)
#include <Random123/philox.h>
#endif

#include <algorithm>
#include <cstring>

#include "random/kernels.h"
#include "support/expect.h"

namespace nd {
namespace {

using test::holds;
using test::matches;
using test::refuses;
using Block = std::array<std::uint32_t, 4>;
using Group = std::array<Block, detail::group_blocks>;

template <class Check>
void on_every_target(const Check& check) {
  const std::string before = simd_target();
  for (const std::string& target : simd_targets()) {
    SCOPED_TRACE(target);
    set_simd_target(target);
    check();
  }
  set_simd_target(before);
}

Group philox_group(std::uint64_t key, std::uint64_t block, std::uint64_t draw) {
  alignas(64) Group group;
  detail::random_kernels().philox(group.data(), 1, key, block, draw);
  return group;
}

TEST(Philox, GivesThePublishedAnswers) {
  on_every_target([] {
    EXPECT_EQ(philox_group(0, 0, 0)[0], (Block{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));
    EXPECT_EQ(philox_group(~0ULL, ~0ULL, ~0ULL)[0],
              (Block{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}));
    EXPECT_EQ(philox_group(0x299f31d0a4093822, 0x85a308d3243f6a88, 0x0370734413198a2e)[0],
              (Block{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}));
  });
}

#if __has_include(<Random123/philox.h>)
TEST(Philox, AgreesWithRandom123AcrossACarry) {
  on_every_target([] {
    std::uint64_t block = 0xFFFFFFF3;
    for (const Block& got : philox_group(0x200000001, block, 0x400000003)) {
      const auto wanted = philox4x32_R(
          10, {{static_cast<std::uint32_t>(block), static_cast<std::uint32_t>(block >> 32U), 3, 4}},
          {{1, 2}});
      EXPECT_EQ(got, (Block{wanted[0], wanted[1], wanted[2], wanted[3]}));
      ++block;
    }
  });
}
#endif

template <class T>
void expect_finite_samples(const detail::RealKernels<T>& kernels) {
  constexpr std::size_t count = detail::group_bytes / sizeof(T);
  for (const int byte : {0x00, 0xFF}) {
    for (const auto transform : {kernels.exponential, kernels.normal, kernels.log_normal}) {
      std::array<detail::Word<T>, count> words;
      std::memset(words.data(), byte, sizeof(words));
      std::array<T, count> samples;
      transform(samples.data(), words.data(), count, {0, 1, -HUGE_VAL, HUGE_VAL});
      for (const T sample : samples) ASSERT_TRUE(std::isfinite(sample)) << byte;
    }
  }
}

TEST(Transforms, AreFiniteForWordsOfAllZerosAndAllOnes) {
  on_every_target([] {
    expect_finite_samples(detail::random_kernels().f32);
    expect_finite_samples(detail::random_kernels().f64);
  });
}

std::vector<NDArray> one_of_each(std::int64_t count) {
  Random rng(7);
  return {rng.bernoulli({count}, 0.8),
          rng.uniform({count}),
          rng.normal({count}, f64),
          rng.truncated_normal({count}),
          rng.binomial({count}, 100, 0.3),
          rng.integers({count}, 0, 3'000'000'000),
          rng.choice(3, {count}, {.weights = array({1, 2, 3})}),
          rng.uniform({4})};
}

TEST(Random, GivesTheSameBitsAndNextDrawForAnyThreadCount) {
  const std::vector<NDArray> first = one_of_each(100003);
  for (const int threads : {1, 1, 2, 2, 3, 3, 8, 8}) {
    set_num_threads(threads);
    const std::vector<NDArray> again = one_of_each(100003);
    for (std::size_t k = 0; k < first.size(); ++k) {
      const auto bytes = static_cast<std::size_t>(first[k].size() * itemsize(first[k].dtype()));
      EXPECT_EQ(std::memcmp(first[k].raw_data(), again[k].raw_data(), bytes), 0)
          << k << ' ' << threads;
    }
  }
  set_num_threads(0);
}

TEST(Random, AgreesToRoundingOnEveryTarget) {
  const std::vector<NDArray> first = one_of_each(3000);
  on_every_target([&] {
    const std::vector<NDArray> again = one_of_each(3000);
    for (std::size_t k = 0; k < first.size(); ++k) {
      EXPECT_TRUE(matches(again[k], first[k], k == 2 || k == 3 ? 2e-6 : 0)) << k;
    }
  });
}

TEST(Random, ContinuesFromASavedState) {
  Random rng(UINT64_MAX);
  static_cast<void>(rng.normal({5}));
  Random restored(0);
  restored.load_state(rng.state());
  EXPECT_EQ(restored, rng);
  EXPECT_TRUE(matches(restored.uniform({9}), rng.uniform({9})));
  EXPECT_TRUE(refuses([&] { restored.load_state({{"seed", scalar(UINT64_MAX - 1)}}); }, "'draws'"));
  EXPECT_TRUE(refuses([&] { restored.load_state({{"seed", scalar(1.0)}}); }, "u64"));
  EXPECT_EQ(restored, rng);
}

TEST(Random, BadArgumentsLeaveTheStateAndTheArrayAlone) {
  Random rng(1);
  const NDArray a = zeros({2});
  EXPECT_TRUE(refuses([&] { rng.fill_uniform(a, 2, 1); }, "low 2"));
  EXPECT_TRUE(refuses([&] { rng.fill_uniform(a, 0, 1e39); }, "finite in f32"));
  EXPECT_TRUE(refuses([&] { rng.fill_uniform(a, 1 + 1e-10, 1 + 2e-10); }, "no f32"));
  EXPECT_TRUE(refuses([&] { rng.fill_normal(a, 0, -1); }, "stddev -1"));
  EXPECT_TRUE(refuses([&] { rng.fill_normal(a.broadcast_to({2, 2})); }, "normal"));
  EXPECT_TRUE(refuses([&] { rng.fill_truncated_normal(a, 0, 1, 3, 3); }, "below"));
  EXPECT_TRUE(refuses([&] { rng.fill_exponential(a, 0); }, "positive"));
  EXPECT_TRUE(refuses([&] { rng.fill_bernoulli(a, std::nan("")); }, "probability"));
  EXPECT_TRUE(refuses([&] { rng.fill_binomial(a, -1, 0.5); }, "trials"));
  EXPECT_TRUE(refuses([&] { rng.fill_integers(a, 0, 1 << 25); }, "f32 cannot hold"));
  EXPECT_TRUE(refuses([&] { return rng.bernoulli(array({0.5, 1.5})); }, "1.5"));
  EXPECT_TRUE(refuses([&] { return rng.integers({1}, 0, 257, u8); }, "0 to 256"));
  EXPECT_TRUE(refuses<DTypeError>([&] { return rng.normal({1}, i32); }, "floating"));
  EXPECT_TRUE(refuses([&] { return rng.choice(2, {3}, {.replace = false}); }, "3 of 2"));
  EXPECT_TRUE(refuses([&] { return rng.choice(2, {1}, {.weights = array({1, -1})}); }, "-1"));
  EXPECT_TRUE(refuses([&] { return rng.choice(2, {2}, {false, array({1, 0})}); }, "2 positive"));
  EXPECT_EQ(rng, Random(1));
  EXPECT_TRUE(holds(a, {0, 0}));
}

TEST(Uniform, NeverRoundsUpToItsUpperBound) {
  Random rng(3);
  EXPECT_TRUE(matches(rng.uniform({1000}, 1, std::nextafter(1.F, 2.F)), ones({1000})));
  EXPECT_TRUE(matches(rng.uniform({1000}, 1, std::nextafter(1.0, 2.0), f64), ones({1000})));
  for (const DType dtype : {f16, bf16}) {
    for (const double low : {0.0, -1.0, -1.3, 0.1}) {
      const std::vector<double> values =
          rng.uniform({100000}, low, low + 1, dtype).to_vector<double>();
      const auto [least, greatest] = std::minmax_element(values.begin(), values.end());
      EXPECT_GE(*least, low) << dtype;
      EXPECT_LT(*greatest, low + 1) << dtype;
    }
  }
}

TEST(Random, DegenerateParametersGiveConstants) {
  Random rng(4);
  EXPECT_TRUE(holds(rng.uniform({2}, 0.1, 0.1), {0.1F, 0.1F}));
  EXPECT_TRUE(holds(rng.normal({2}, 3, 0), {3, 3}));
  EXPECT_TRUE(holds(rng.truncated_normal({2}, 0.1, 0), {0.1F, 0.1F}));
  EXPECT_TRUE(holds(rng.truncated_normal({2}, 0, 1e-300, 1, 2, f64), {1, 1}));
  EXPECT_TRUE(holds(rng.binomial({2}, 7, 1), {7, 7}));
  EXPECT_TRUE(holds(rng.binomial({2}, 0, 0.5), {0, 0}));
  EXPECT_TRUE(holds(rng.bernoulli(array({0, 1})), {0, 1}));
  EXPECT_EQ(rng.permutation(0).size(), 0);
}

}  // namespace
}  // namespace nd
