// The maths functions, against the C library in long double.

#include <nd/ops/math.h>

#include <cmath>

#include "validation/table.h"

namespace nd::validation {
namespace {

Wide integer_power(Wide base, Wide exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  const Wide count = exponent < 0 ? -exponent : exponent;
  std::uint64_t power = 1;
  for (int bit = 63; bit >= 0; --bit) {
    power *= power;
    if ((count >> bit & 1) != 0) power *= static_cast<std::uint64_t>(base);
  }
  return power;
}

const Family family("maths", [](Table& table) {
  const auto unary = [&](const char* name, const ElementwiseOp<0>& op, Real (*reference)(Real),
                         Domain domain) {
    table.add(UnaryCase{.name = name,
                        .op = op,
                        .reference = reference,
                        .dtypes = floats | DTypes{i16},
                        .result = gives_float,
                        .domain = domain,
                        .max_ulp = 4,
                        .signed_zeros = true});
  };
  unary("sqrt", nd::sqrt, [](Real x) { return std::sqrt(x); }, {0, 1e30});
  unary("rsqrt", nd::rsqrt, [](Real x) { return 1 / std::sqrt(x); }, {0, 1e30});
  unary("cbrt", nd::cbrt, [](Real x) { return std::cbrt(x); }, {-1e30, 1e30});
  unary("exp", nd::exp, [](Real x) { return std::exp(x); }, {-750, 750});
  unary("exp2", nd::exp2, [](Real x) { return std::exp2(x); }, {-1100, 1100});
  unary("expm1", nd::expm1, [](Real x) { return std::expm1(x); }, {-750, 750});
  unary("log", nd::log, [](Real x) { return std::log(x); }, {0, 1e30});
  unary("log2", nd::log2, [](Real x) { return std::log2(x); }, {0, 4});
  unary("log10", nd::log10, [](Real x) { return std::log10(x); }, {0, 1e30});
  unary("log1p", nd::log1p, [](Real x) { return std::log1p(x); }, {-1, 1e6});
  unary("sin", nd::sin, [](Real x) { return std::sin(x); }, {-1e6, 1e6});
  unary("cos", nd::cos, [](Real x) { return std::cos(x); }, {-1e6, 1e6});
  unary("tan", nd::tan, [](Real x) { return std::tan(x); }, {-1e6, 1e6});
  unary("asin", nd::asin, [](Real x) { return std::asin(x); }, {-1, 1});
  unary("acos", nd::acos, [](Real x) { return std::acos(x); }, {-1, 1});
  unary("atan", nd::atan, [](Real x) { return std::atan(x); }, {-1e4, 1e4});
  unary("sinh", nd::sinh, [](Real x) { return std::sinh(x); }, {-750, 750});
  unary("cosh", nd::cosh, [](Real x) { return std::cosh(x); }, {-750, 750});
  unary("tanh", nd::tanh, [](Real x) { return std::tanh(x); }, {-10, 10});
  unary("asinh", nd::asinh, [](Real x) { return std::asinh(x); }, {-1e12, 1e12});
  unary("acosh", nd::acosh, [](Real x) { return std::acosh(x); }, {1, 1e12});
  unary("atanh", nd::atanh, [](Real x) { return std::atanh(x); }, {-1, 1});
  unary("erf", nd::erf, [](Real x) { return std::erf(x); }, {-6, 6});
  unary("erfc", nd::erfc, [](Real x) { return std::erfc(x); }, {-4, 28});
  table.add(BinaryCase{.name = "logaddexp",
                       .op = nd::logaddexp,
                       .reference =
                           [](Real a, Real b) {
                             const Real shift = std::isfinite(a + b) ? std::fmax(a, b) : 0;
                             return std::isinf(a) != std::isinf(b) && !std::isnan(a + b)
                                        ? std::fmax(a, b)
                                        : shift +
                                              std::log(std::exp(a - shift) + std::exp(b - shift));
                           },
                       .domain = {-200, 200},
                       .max_ulp = 4,
                       .scale = 1});
  table.add(BinaryCase{.name = "atan2",
                       .op = nd::atan2,
                       .reference = [](Real y, Real x) { return std::atan2(y, x); },
                       .max_ulp = 4,
                       .signed_zeros = true});
  table.add(BinaryCase{.name = "hypot",
                       .op = nd::hypot,
                       .reference = [](Real a, Real b) -> Real { return std::hypot(a, b); },
                       .domain = {-1e30, 1e30},
                       .max_ulp = 4});
  table.add(BinaryCase{.name = "pow",
                       .op = nd::pow,
                       .reference = [](Real a, Real b) -> Real { return std::pow(a, b); },
                       .integer_reference = integer_power,
                       .dtypes = numbers,
                       .first_domain = Domain{-2, 30},
                       .max_ulp = 4,
                       .signed_zeros = true});
});

}  // namespace
}  // namespace nd::validation
