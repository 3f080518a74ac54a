// The runner must pass a right kernel and catch each kind of wrong one.

#include "validation/runner/runner.h"

#include <gtest/gtest.h>
#include <nd/runtime/simd.h>
#include <nd/runtime/threads.h>

#include <cmath>

namespace nd::validation {
namespace {

using Spoil = std::function<void(const NDArray& x, const NDArray& out, Tensor& values)>;

/// The row of an op that negates, and lets `spoil` interfere before it writes its result.
UnaryCase negation(const Spoil& spoil, DTypes dtypes = {f32}) {
  return {.name = "negation",
          .op =
              [spoil](const NDArray& x, Out out) {
                NDArray result = out.array() ? *out.array() : NDArray(x.shape(), x.dtype());
                Tensor values = transform(read(x), [&](Real value) {
                  return is_floating(x.dtype()) ? -value : wrap_to(-Wide(value), x.dtype());
                });
                if (values.size() > 0) spoil(x, result, values);
                write(result, values);
                return result;
              },
          .reference = [](Real x) { return -x; },
          .integer_reference = [](Wide x) { return -x; },
          .dtypes = dtypes};
}

void harmless(const NDArray& /*x*/, const NDArray& /*out*/, Tensor& /*values*/) {}

template <class Row>
std::string failure_of(const Row& row, const Options& options = {}) {
  Table table;
  table.add(row);
  return run(table.rows().back().test, options).failure;
}

testing::AssertionResult says(const std::string& failure, const std::string& words) {
  if (failure.find(words) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "'" << failure << "' lacks '" << words << "'";
}

TEST(Runner, PassesARightKernelInEveryDType) {
  EXPECT_EQ(failure_of(negation(harmless, numbers)), "");
}

TEST(Runner, CatchesAValueOneStepOff) {
  const auto row = negation([](auto&, auto&, Tensor& values) { values[0] += ulp(values[0], f32); });
  EXPECT_TRUE(says(failure_of(row), "off by more than 0 ULP in 1 of"));
  EXPECT_TRUE(says(failure_of(row), "on dense copies: wrong in the same way"));
}

TEST(Runner, CatchesNaNWhateverTheTolerance) {
  auto row = negation([](auto&, auto&, Tensor& values) { values[0] = NAN; });
  row.max_ulp = 1e30;
  EXPECT_TRUE(says(failure_of(row), "got nan"));
}

TEST(Runner, CatchesAKernelThatSwallowsNaN) {
  const auto row = negation([](auto&, auto&, Tensor& values) {
    values = transform(values, [](Real value) { return std::isnan(value) ? 0 : value; });
  });
  EXPECT_TRUE(says(failure_of(row), "got 0, wanted"));
}

TEST(Runner, CatchesAFaultInOneLengthOfTail) {
  const auto row = negation([](auto&, auto&, Tensor& values) {
    if (values.size() > 16 && values.size() % 16 == 1) values.values.back() = 99;
  });
  EXPECT_TRUE(says(failure_of(row), "got 99"));
}

TEST(Runner, CatchesAFaultInOneLayoutAndSaysThatDenseCopiesPass) {
  for (const std::int64_t stride : {-1, 0, 2}) {
    const auto row = negation([=](const NDArray& x, auto&, Tensor& values) {
      if (x.rank() > 0 && x.stride(-1) == stride) values[0] = 99;
    });
    EXPECT_TRUE(says(failure_of(row), "on dense copies: right"));
    EXPECT_TRUE(says(failure_of(row), std::to_string(stride) + "]\n"));
  }
}

TEST(Runner, CatchesAFaultOnOneTarget) {
  const std::string before = simd_target();
  const auto row = negation([](auto&, auto&, Tensor& values) {
    if (simd_target() == simd_targets().back()) values[0] = 99;
  });
  EXPECT_TRUE(says(failure_of(row), simd_targets().back()));
  EXPECT_EQ(simd_target(), before);
}

TEST(Runner, CatchesAFaultThatNeedsThreads) {
  const auto row = negation([](auto&, auto&, Tensor& values) {
    if (num_threads() > 1 && values.size() > 50'000) values[0] = 99;
  });
  EXPECT_TRUE(says(failure_of(row), "threads"));
}

TEST(Runner, CatchesAKernelThatIgnoresOverlap) {
  const auto row = negation([](const NDArray& x, const NDArray& out, Tensor& values) {
    write(out, Tensor(out.shape()));
    values = transform(read(x), [](Real value) { return -value; });
  });
  EXPECT_TRUE(says(failure_of(row), "overlap layout"));
}

TEST(Runner, CatchesAWriteOutsideTheOutput) {
  const Case row{.name = "overrun", .dtypes = {f32}, .run = [](Trial& trial) {
                   const NDArray out = trial.output({5});
                   write(out, Tensor({5}));
                   out.data<float>()[5 * out.stride(0)] = 0;
                   trial.expect(out, Tensor({5}));
                 }};
  EXPECT_TRUE(says(failure_of(row), "wrote outside array 1 (output), at offset 5"));
}

TEST(Runner, CatchesAModifiedInput) {
  const auto row = negation([](const NDArray& x, auto&, auto&) { *x.data<float>() = 99; });
  EXPECT_TRUE(says(failure_of(row), "modified array 1 (input)"));
}

TEST(Runner, Compares64BitIntegersExactly) {
  for (const DType dtype : {i64, u64}) {
    const auto through_double = [](auto&, auto&, Tensor& values) {
      values = transform(values, [](Real value) { return round_to(value, f64); });
    };
    EXPECT_TRUE(says(failure_of(negation(through_double, {dtype})), "off by more than 0 ULP"));
  }
}

TEST(Runner, CatchesAWrongDTypeOrShapeAndAnException) {
  auto row = negation(harmless);
  row.op = [](const NDArray& x) { return NDArray(x.shape(), f64); };
  EXPECT_TRUE(says(failure_of(row), "is f64, not f32"));
  row.op = [](const NDArray& x) { return x.expand_dims(0); };
  EXPECT_TRUE(says(failure_of(row), "has shape [1"));
  row.op = [](const NDArray&) -> NDArray { throw ValueError("no"); };
  EXPECT_TRUE(says(failure_of(row), "an exception was thrown: no"));
}

TEST(Runner, ChecksABackwardOpByDifferences) {
  auto row = negation(harmless, wide_floats);
  row.backward = [op = row.op](const NDArray&, const NDArray& upstream) {
    const Operand operand = upstream;
    return op.call(&operand, {});
  };
  EXPECT_EQ(failure_of(row), "");
  row.backward = [](const NDArray&, const NDArray& upstream) { return upstream; };
  EXPECT_TRUE(says(failure_of(row), "off by more than 16 ULP"));
}

TEST(Runner, ARowMustHaveAReferenceAndUseIt) {
  auto row = negation(harmless);
  row.reference = nullptr;
  row.integer_reference = nullptr;
  EXPECT_THROW(failure_of(row), std::invalid_argument);
  EXPECT_TRUE(says(failure_of(Case{.name = "idle", .run = [](Trial&) {}}), "compared no value"));
}

TEST(Runner, TheSeedDecidesTheTrials) {
  const auto row = negation([](auto&, auto&, Tensor& values) { values[0] = 99; });
  EXPECT_EQ(failure_of(row, {.seed = 5}), failure_of(row, {.seed = 5}));
  EXPECT_NE(failure_of(row, {.seed = 5}), failure_of(row, {.seed = 6}));
}

template <int Excess>
NDArray plain_sum(const NDArray& x, const Axes& axes, ReduceOptions options) {
  const std::uint32_t mask = axes.mask("sum", x.shape());
  Shape kept;
  Shape dropped;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const bool is_reduced = (mask >> axis & 1U) != 0;
    kept.push_back(is_reduced ? 1 : x.dim(axis));
    if (!is_reduced) dropped.push_back(x.dim(axis));
  }
  const Tensor values = read(x);
  Tensor sums(kept, std::popcount(mask) == 2 ? Excess : 0);
  for_each_position(x.shape(), [&](const Position& at) { sums.at(at) += values.at(at); });
  NDArray result(options.keepdims ? kept : dropped, x.dtype());
  write(result, sums);
  return result;
}

TEST(Runner, CatchesAReductionThatIsWrongOverTwoAxes) {
  ReductionCase row{.name = "sum",
                    .op = plain_sum<0>,
                    .reference =
                        [](Lane lane) {
                          Real sum = 0;
                          for (const Real value : lane) sum += value;
                          return sum;
                        },
                    .dtypes = {f32},
                    .max_ulp = 1,
                    .scale = sum_of_magnitudes};
  EXPECT_EQ(failure_of(row), "");
  row.op = plain_sum<1>;
  EXPECT_TRUE(says(failure_of(row), "off by more than 1 ULP"));
}

TEST(Numbers, SixteenBitFloatsAgreeWithTheLibraryOnEveryPattern) {
  const NDArray bits({1 << 16}, f16);
  const NDArray again({1 << 16}, f16);
  for (int i = 0; i < 1 << 16; ++i) bits.data<Float16>()[i].bits = static_cast<std::uint16_t>(i);
  const Tensor values = read(bits);
  write(again, values);
  for (int i = 0; i < 1 << 16; ++i) {
    const float wanted = bits.data<Float16>()[i];
    ASSERT_EQ(std::isnan(values[i]), std::isnan(wanted));
    if (std::isnan(wanted)) continue;
    ASSERT_EQ(values[i], wanted);
    ASSERT_EQ(again.data<Float16>()[i].bits, i);
  }
  EXPECT_EQ(round_to(65520, f16), INFINITY);
  EXPECT_EQ(round_to(257, bf16), 256);
}

}  // namespace
}  // namespace nd::validation
