// Each maths function on all 2^32 floats, against the C library in double. The validation suite
// samples that range, and could step over a narrow fault.

#include <gtest/gtest.h>
#include <nd/kernel/parallel.h>
#include <nd/ops/math.h>
#include <nd/runtime/simd.h>

#include <bit>
#include <cmath>
#include <iostream>
#include <mutex>

namespace nd {
namespace {

struct Function {
  const char* name;
  NDArray (*op)(Operand, Out);
  double (*reference)(double);
};

// In units of the last place of `wanted` as a float.
double error_of(float got, double wanted) {
  const auto rounded = static_cast<float>(wanted);
  if (std::isnan(got) || std::isnan(wanted))
    return std::isnan(got) == std::isnan(wanted) ? 0 : HUGE_VAL;
  if (std::isinf(got) && got == rounded) return 0;
  if (wanted == 0) return got == 0 && std::signbit(got) == std::signbit(wanted) ? 0 : HUGE_VAL;
  constexpr std::uint64_t exponent_bits = 0x7FF0'0000'0000'0000;
  const auto power = std::bit_cast<double>(std::bit_cast<std::uint64_t>(wanted) & exponent_bits);
  return std::abs(got - wanted) / (std::clamp(power, 0x1p-126, 0x1p127) * 0x1p-23);
}

struct Worst {
  double ulp = 0;
  float input = 0;
  std::string target;
};

class EveryFloat : public testing::TestWithParam<Function> {
 protected:
  static constexpr std::int64_t batch = 1 << 20;
  static constexpr int cost = 100;

  void check_batch(std::int64_t first_pattern) {
    auto* x = inputs_.data<float>();
    kernel::parallel_for(batch, cost, [&](std::int64_t begin, std::int64_t end) {
      const auto reference = GetParam().reference;
      for (std::int64_t i = begin; i < end; ++i) {
        x[i] = std::bit_cast<float>(static_cast<std::uint32_t>(first_pattern + i));
        wanted_[i] = reference(x[i]);
      }
    });
    for (const std::string& target : simd_targets()) {
      set_simd_target(target);
      const NDArray results = GetParam().op(inputs_, {});
      const auto* got = results.data<float>();
      kernel::parallel_for(batch, cost, [&](std::int64_t begin, std::int64_t end) {
        Worst found{.target = target};
        for (std::int64_t i = begin; i < end; ++i) {
          if (const double ulp = error_of(got[i], wanted_[i]); ulp > found.ulp) {
            found.ulp = ulp;
            found.input = x[i];
          }
        }
        const std::lock_guard lock(mutex_);
        if (found.ulp > worst_.ulp) worst_ = found;
      });
    }
  }

  [[nodiscard]] const Worst& worst() const { return worst_; }

  void TearDown() override { set_simd_target(usual_target_); }

 private:
  std::string usual_target_ = simd_target();
  NDArray inputs_{Shape{batch}, f32};
  std::vector<double> wanted_ = std::vector<double>(batch);
  std::mutex mutex_;
  Worst worst_;
};

TEST_P(EveryFloat, IsWithinFourUlp) {
  for (std::int64_t first = 0; first < std::int64_t{1} << 32; first += batch) check_batch(first);
  std::cout << GetParam().name << ": " << worst().ulp << " ULP at " << worst().input << " on "
            << worst().target << std::endl;
  EXPECT_LE(worst().ulp, 4);
}

const Function functions[] = {
    {"sqrt", sqrt, std::sqrt},    {"rsqrt", rsqrt, [](double x) { return 1 / std::sqrt(x); }},
    {"cbrt", cbrt, std::cbrt},    {"exp", exp, std::exp},
    {"exp2", exp2, std::exp2},    {"expm1", expm1, std::expm1},
    {"log", log, std::log},       {"log2", log2, std::log2},
    {"log10", log10, std::log10}, {"log1p", log1p, std::log1p},
    {"sin", sin, std::sin},       {"cos", cos, std::cos},
    {"tan", tan, std::tan},       {"asin", asin, std::asin},
    {"acos", acos, std::acos},    {"atan", atan, std::atan},
    {"sinh", sinh, std::sinh},    {"cosh", cosh, std::cosh},
    {"tanh", tanh, std::tanh},    {"asinh", asinh, std::asinh},
    {"acosh", acosh, std::acosh}, {"atanh", atanh, std::atanh},
    {"erf", erf, std::erf},       {"erfc", erfc, std::erfc}};

INSTANTIATE_TEST_SUITE_P(, EveryFloat, testing::ValuesIn(functions),
                         [](const auto& test) { return test.param.name; });

}  // namespace
}  // namespace nd
