// Seeded statistical tests. Each limit is one that a right sampler passes 9,999 times in 10,000.

#include <nd/ops/create.h>
#include <nd/random.h>

#include <algorithm>
#include <functional>
#include <numbers>
#include <set>

#include "support/expect.h"

namespace nd {
namespace {

constexpr std::int64_t samples = 100000;
using Function = std::function<double(double)>;

/// Pearson's test of `counts` against `probabilities`. Rare outcomes are pooled.
testing::AssertionResult counts_fit(const std::vector<double>& counts,
                                    const std::vector<double>& probabilities) {
  double total = 0;
  for (const double count : counts) total += count;
  double statistic = 0;
  double freedom = -1;
  double seen = 0;
  double due = 0;
  double left = total;
  for (std::size_t k = 0; k < counts.size(); ++k) {
    if (probabilities[k] == 0 && counts[k] > 0)
      return testing::AssertionFailure() << k << " was drawn";
    seen += counts[k];
    due += probabilities[k] * total;
    left -= probabilities[k] * total;
    if (k + 1 < counts.size() && (due < 20 || left < 20)) continue;
    statistic += (seen - due) * (seen - due) / due;
    ++freedom;
    seen = due = 0;
  }
  // Wilson and Hilferty's approximation of the quantile.
  const double variance = 2 / (9 * freedom);
  const double limit = freedom * std::pow(1 - variance + 3.72 * std::sqrt(variance), 3);
  if (statistic < limit) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "chi-square is " << statistic << ", above " << limit;
}

testing::AssertionResult outcomes_fit(const NDArray& drawn,
                                      const std::vector<double>& probabilities) {
  std::vector<double> counts(probabilities.size());
  for (const std::size_t outcome : drawn.to_vector<std::size_t>()) ++counts.at(outcome);
  return counts_fit(counts, probabilities);
}

/// Tests that `cdf` makes the draws uniform, alone and paired with those `lag` places on.
testing::AssertionResult follows(const NDArray& drawn, const Function& cdf, std::size_t lag = 1) {
  std::vector<double> values = drawn.to_vector<double>();
  std::vector<double> singles(200);
  for (double& value : values) {
    value = cdf(value);
    if (!(value >= 0 && value <= 1)) return testing::AssertionFailure() << "a draw is out of range";
    value = std::min(value, 1 - 1e-9);
    ++singles[static_cast<std::size_t>(value * 200)];
  }
  std::vector<double> pairs(100);
  for (std::size_t i = 0; i + lag < values.size(); ++i) {
    if (i / lag % 2 != 0) continue;
    ++pairs[static_cast<std::size_t>(values[i] * 10) * 10 +
            static_cast<std::size_t>(values[i + lag] * 10)];
  }
  const testing::AssertionResult alone = counts_fit(singles, std::vector<double>(200, 0.005));
  return alone ? counts_fit(pairs, std::vector<double>(100, 0.01)) : alone;
}

double normal_cdf(double z) { return std::erfc(-z / std::numbers::sqrt2) / 2; }

TEST(Statistics, TheTestItselfNoticesASmallError) {
  EXPECT_FALSE(follows(Random(1).normal({samples}, 0, 1.04), normal_cdf));
}

TEST(Statistics, ContinuousDistributionsFit) {
  Random rng(2);
  for (const DType dtype : {f32, f64}) {
    SCOPED_TRACE(dtype);
    EXPECT_TRUE(
        follows(rng.uniform({samples}, -3, 5, dtype), [](double x) { return (x + 3) / 8; }));
    EXPECT_TRUE(follows(rng.normal({samples}, 2, 3, dtype),
                        [](double x) { return normal_cdf((x - 2) / 3); }));
    EXPECT_TRUE(follows(rng.log_normal({samples}, 1, 0.5, dtype),
                        [](double x) { return normal_cdf((std::log(x) - 1) * 2); }));
    EXPECT_TRUE(follows(rng.exponential({samples}, 4, dtype),
                        [](double x) { return -std::expm1(-4 * x); }));
  }
}

TEST(Statistics, BoxMullerPartnersAndTilesAreIndependent) {
  Random rng(3);
  EXPECT_TRUE(follows(rng.normal({samples}), normal_cdf, 16));
  EXPECT_TRUE(follows(rng.normal({samples}, f64), normal_cdf, 8));
  EXPECT_TRUE(follows(rng.normal({samples}), normal_cdf, 1024));
}

TEST(Statistics, DrawsSeedsAndChildrenAreIndependent) {
  Random parent(4);
  Random sources[] = {Random(5), parent.split(), parent.split(), parent};
  for (Random& other : sources) {
    const NDArray both = empty({2, samples / 4});
    parent.fill_uniform(both(0));
    other.fill_uniform(both(1));
    EXPECT_TRUE(follows(both, std::identity(), samples / 4));
  }
}

TEST(Statistics, TruncatedNormalFitsWideNarrowAndFarIntervals) {
  Random rng(6);
  const auto truncated_cdf = [](double low, double high) {
    // The smaller tail keeps its digits.
    const auto mass = [=](double z) { return low > 0 ? -normal_cdf(-z) : normal_cdf(z); };
    return [=](double x) { return (mass((x - 1) / 2) - mass(low)) / (mass(high) - mass(low)); };
  };
  EXPECT_TRUE(follows(rng.truncated_normal({samples}, 1, 2), truncated_cdf(-2, 2)));
  const std::pair<double, double> intervals[] = {{0, HUGE_VAL}, {-0.0625, 0.125}, {2, 2.25},
                                                 {1.5, 3},      {-HUGE_VAL, -3},  {20, 21}};
  for (const auto& [low, high] : intervals) {
    EXPECT_TRUE(follows(rng.truncated_normal({samples / 2}, 1, 2, 1 + 2 * low, 1 + 2 * high, f64),
                        truncated_cdf(low, high)))
        << low;
  }
}

TEST(Statistics, BernoulliFits) {
  Random rng(7);
  for (const double p : {0.002, 0.3, 0.9}) {
    EXPECT_TRUE(outcomes_fit(rng.bernoulli({samples}, p), {1 - p, p}));
    EXPECT_TRUE(outcomes_fit(rng.bernoulli(full({samples}, p)), {1 - p, p}));
  }
}

TEST(Statistics, BinomialFitsOnBothSidesOfTheSwitchOfMethod) {
  Random rng(8);
  const std::pair<int, double> cases[] = {{1, 0.5},       {19, 0.5},   {20, 0.5},
                                          {5000, 0.0019}, {100, 0.85}, {5000, 0.4}};
  for (const auto& [n, p] : cases) {
    std::vector<double> probabilities;
    for (int k = 0; k <= n; ++k) {
      const double ways = std::lgamma(n + 1) - std::lgamma(k + 1) - std::lgamma(n - k + 1);
      probabilities.push_back(std::exp(ways + k * std::log(p) + (n - k) * std::log1p(-p)));
    }
    EXPECT_TRUE(outcomes_fit(rng.binomial({samples}, n, p), probabilities)) << n << ' ' << p;
  }
  EXPECT_TRUE(follows(rng.binomial({samples}, std::int64_t{1} << 52, 0.5),
                      [](double k) { return normal_cdf((k - 0x1p51) / 0x1p25); }));
}

TEST(Statistics, IntegersHaveNoBiasWhereMultiplyingOrAModuloWould) {
  Random rng(9);
  EXPECT_TRUE(outcomes_fit(rng.integers({samples}, 0, 7), std::vector<double>(7, 1.0 / 7)));
  // Three quarters of a word's range: without redraws, every third value is twice as likely.
  for (const std::int64_t quarter : {std::int64_t{1} << 30, std::int64_t{1} << 62}) {
    const NDArray drawn = rng.integers({samples}, -2 * quarter, quarter);
    std::vector<double> residues(3);
    for (const std::int64_t value : drawn.to_vector<std::int64_t>())
      ++residues[(value % 3 + 3) % 3];
    EXPECT_TRUE(counts_fit(residues, std::vector<double>(3, 1.0 / 3)));
    EXPECT_TRUE(
        follows(drawn, [=](double x) { return (x / static_cast<double>(quarter) + 2) / 3; }));
  }
}

TEST(Statistics, EveryPermutationIsEquallyLikely) {
  Random rng(10);
  std::map<std::vector<int>, double> seen;
  for (int i = 0; i < 12000; ++i) ++seen[rng.permutation(4).to_vector<int>()];
  std::vector<double> counts;
  for (const auto& entry : seen) counts.push_back(entry.second);
  ASSERT_EQ(counts.size(), 24U);
  EXPECT_TRUE(counts_fit(counts, std::vector<double>(24, 1.0 / 24)));
}

TEST(Statistics, ChoiceFollowsItsWeights) {
  Random rng(11);
  const NDArray weights = array({0, 1, 0, 2, 7, 0});
  EXPECT_TRUE(
      outcomes_fit(rng.choice(6, {samples}, {.weights = weights}), {0, 0.1, 0, 0.2, 0.7, 0}));

  std::vector<double> pairs(9);
  for (int i = 0; i < 10000; ++i) {
    const NDArray pair = rng.choice(3, {2}, {.replace = false, .weights = array({1, 2, 7})});
    ++pairs[pair.at<int>({0}) * 3 + pair.at<int>({1})];
  }
  EXPECT_TRUE(counts_fit(pairs, {0, 0.2 / 9, 0.7 / 9, 0.2 / 8, 0, 1.4 / 8, 0.7 / 3, 1.4 / 3, 0}));
}

TEST(Statistics, ChoiceWithoutReplacementIsDistinctInAnyPopulation) {
  Random rng(12);
  for (const std::int64_t population : {std::int64_t{400000}, std::int64_t{1} << 60}) {
    const NDArray drawn = rng.choice(population, {10000}, {.replace = false});
    const std::vector<std::int64_t> items = drawn.to_vector<std::int64_t>();
    EXPECT_EQ(std::set(items.begin(), items.end()).size(), items.size());
    EXPECT_TRUE(follows(drawn, [=](double x) { return x / static_cast<double>(population); }));
  }
}

}  // namespace
}  // namespace nd
