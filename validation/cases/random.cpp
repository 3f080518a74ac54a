// Random draws, against a scalar Philox. The tests check the distributions themselves.

#include <nd/random.h>

#include <array>
#include <cmath>
#include <numbers>

#include "validation/table.h"

namespace nd::validation {
namespace {

/// Philox4x32-10, as Salmon and others (2011) define it.
std::array<std::uint32_t, 4> philox(std::uint64_t key, std::uint64_t block, std::uint64_t draw) {
  const auto low = [](std::uint64_t x) { return static_cast<std::uint32_t>(x); };
  const auto high = [](std::uint64_t x) { return static_cast<std::uint32_t>(x >> 32U); };
  std::array x{low(block), high(block), low(draw), high(draw)};
  for (std::uint32_t round = 0; round < 10; ++round) {
    const std::uint64_t first = std::uint64_t{0xD2511F53} * x[0];
    const std::uint64_t second = std::uint64_t{0xCD9E8D57} * x[2];
    x = {high(second) ^ x[1] ^ (low(key) + round * 0x9E3779B9U), low(second),
         high(first) ^ x[3] ^ (high(key) + round * 0xBB67AE85U), low(first)};
  }
  return x;
}

/// A generator that has made one draw, and the words of its next as docs/random.md lays them out.
struct Draw {
  std::uint64_t seed;
  Random rng;
  int bits;

  Draw(Trial& trial, int word_bits)
      : seed(static_cast<std::uint64_t>(trial.integer(0, INT64_MAX - 1)) * 3),
        rng(seed),
        bits(word_bits) {
    static_cast<void>(rng.split());
  }

  [[nodiscard]] std::uint64_t word(std::int64_t element) const {
    const auto at = static_cast<std::uint64_t>(element % 1024 * bits / 32);
    const auto block =
        philox(seed, (static_cast<std::uint64_t>(element / 1024) << 24U) + at / 4, 1);
    return block[at % 4] + (bits == 64 ? std::uint64_t{block[at % 4 + 1]} << 32U : 0);
  }

  [[nodiscard]] Real uniform(std::int64_t element) const {
    const int digits = bits == 64 ? 53 : 24;
    return std::ldexp(static_cast<Real>(word(element) >> (bits - digits)), -digits);
  }

  [[nodiscard]] Real exponential(std::int64_t element) const {
    const DType dtype = bits == 64 ? f64 : f32;
    const Real whole = round_to(static_cast<Real>(word(element) >> 1U), dtype);
    return -std::log(std::ldexp(round_to(whole + 0.5, dtype), 1 - bits));
  }

  [[nodiscard]] Real normal(std::int64_t element) const {
    const std::int64_t half = 512 / bits;
    const bool is_sine = element % (2 * half) >= half;
    const std::int64_t first = is_sine ? element - half : element;
    const Real angle = 2 * std::numbers::pi_v<Real> * (uniform(first + half) - 0.5);
    return std::sqrt(2 * exponential(first)) * (is_sine ? std::sin(angle) : std::cos(angle));
  }
};

int bits_of(Trial& trial) { return trial.dtype() == f64 ? 64 : 32; }

/// Checks that `fill`, given a fresh copy of the generator, writes `sample(i)` to each element `i`.
void expect_draw(Trial& trial, const Draw& draw, FunctionRef<void(Random&, const NDArray&)> fill,
                 FunctionRef<Real(std::int64_t)> sample, const Tolerance& tolerance = {}) {
  const NDArray out = trial.output(trial.shape());
  trial.call([&] {
    Random rng = draw.rng;
    fill(rng, out);
  });
  Tensor wanted(out.shape());
  for (std::int64_t i = 0; i < wanted.size(); ++i) wanted[i] = sample(i);
  trial.expect(out, wanted, tolerance);
}

void check_uniform(Trial& trial) {
  const Draw draw(trial, bits_of(trial));
  expect_draw(
      trial, draw, [](Random& rng, const NDArray& out) { rng.fill_uniform(out, -1, 2.5); },
      [&](std::int64_t i) { return 3.5 * draw.uniform(i) - 1; }, {.ulp = 1, .scale = 2});
}

// The angle is rounded, which moves a sample by up to 3 ULP of its radius; radii stay below 8.
constexpr Tolerance normal_tolerance{.ulp = 8, .scale = 4};

void check_normal(Trial& trial) {
  const Draw draw(trial, bits_of(trial));
  expect_draw(
      trial, draw, [](Random& rng, const NDArray& out) { rng.fill_normal(out, 1, 0.75); },
      [&](std::int64_t i) { return 1 + 0.75 * draw.normal(i); }, normal_tolerance);
}

void check_log_normal(Trial& trial) {
  const Draw draw(trial, bits_of(trial));
  expect_draw(
      trial, draw, [](Random& rng, const NDArray& out) { rng.fill_log_normal(out, -1, 0.25); },
      [&](std::int64_t i) { return std::exp(0.25 * draw.normal(i) - 1); }, {.ulp = 8, .scale = 1});
}

void check_exponential(Trial& trial) {
  const Draw draw(trial, bits_of(trial));
  expect_draw(
      trial, draw, [](Random& rng, const NDArray& out) { rng.fill_exponential(out, 4); },
      [&](std::int64_t i) { return draw.exponential(i) / 4; }, {.ulp = 4});
}

void check_bernoulli(Trial& trial) {
  const Draw draw(trial, 32);
  const double p = static_cast<double>(trial.integer(0, 8)) / 8;
  expect_draw(
      trial, draw, [&](Random& rng, const NDArray& out) { rng.fill_bernoulli(out, p, 2); },
      [&](std::int64_t i) { return round_to(draw.word(i) < p * 0x1p32L ? 2 : 0, trial.dtype()); });
}

// A range that is a power of two needs no redraws.
void check_integers(Trial& trial) {
  const Draw draw(trial, 32);
  expect_draw(
      trial, draw, [](Random& rng, const NDArray& out) { rng.fill_integers(out, 5, 69); },
      [&](std::int64_t i) { return 5 + (draw.word(i) >> 26U); });
}

/// A sampler that rejects has no closed form. It must give what it gives on a dense array.
void check_against_dense(Trial& trial, void (*fill)(Random&, const NDArray&), Real low, Real high) {
  Draw draw(trial, 32);
  const NDArray out = trial.output(trial.shape());
  trial.call([&] {
    Random rng = draw.rng;
    fill(rng, out);
  });
  const NDArray dense(out.shape(), out.dtype());
  fill(draw.rng, dense);
  trial.expect(out,
               transform(read(dense), [&](Real x) { return std::fmin(std::fmax(x, low), high); }));
}

void check_truncated_normal(Trial& trial) {
  check_against_dense(
      trial, [](Random& rng, const NDArray& out) { rng.fill_truncated_normal(out, 1, 0.3); }, 0.4,
      1.6);
}

void check_binomial(Trial& trial) {
  check_against_dense(
      trial, [](Random& rng, const NDArray& out) { rng.fill_binomial(out, 40, 0.4); }, 0, 40);
}

void check_permutation(Trial& trial) {
  const Draw draw(trial, 64);
  const std::int64_t count = trial.shape(1, 1)[0];
  Tensor wanted = tabulate({count}, [](const Position& p) { return p[0]; });
  for (std::int64_t i = 0; i < count; ++i) {
    const auto block = philox(draw.seed, static_cast<std::uint64_t>(i / 2), 1);
    const Wide word = block[i % 2 * 2] + (Wide{block[i % 2 * 2 + 1]} << 32U);
    std::swap(wanted[i], wanted[i + static_cast<std::int64_t>(word * (count - i) >> 64U)]);
  }
  trial.expect(trial.call([&] { return Random(draw.rng).permutation(count); }), wanted);

  const Tensor values = trial.draw({count}, {-400, 400});
  const NDArray x = trial.in_place(values);
  Random(draw.rng).shuffle(x);
  const NDArray chosen =
      Random(draw.rng).choice(trial.input_of(values), {count}, {.replace = false});
  const Tensor shuffled =
      transform(wanted, [&](Real i) { return values[static_cast<std::int64_t>(i)]; });
  trial.expect(x, shuffled, {}, "shuffle");
  trial.expect(chosen, shuffled, {}, "choice");
}

const Family family("random", [](Table& table) {
  const auto add = [&](const std::string& name, DTypes dtypes, void (*run)(Trial&)) {
    table.add(
        Case{.name = name, .dtypes = dtypes, .run = run, .effort = 0.3, .covers = "fill_" + name});
  };
  add("uniform", floats, check_uniform);
  add("normal", floats, check_normal);
  add("log_normal", floats, check_log_normal);
  add("exponential", floats, check_exponential);
  add("truncated_normal", floats, check_truncated_normal);
  add("bernoulli", every_dtype, check_bernoulli);
  add("integers", numbers, check_integers);
  add("binomial", {u8, i64, f32}, check_binomial);
  table.add(Case{.name = "permutation",
                 .dtypes = {f32},
                 .run = check_permutation,
                 .effort = 0.3,
                 .covers = "shuffle choice"});
});

}  // namespace
}  // namespace nd::validation
