// Arithmetic, extrema, rounding and bit operations.

#include <nd/ops/arithmetic.h>

#include <cfloat>
#include <cmath>

#include "validation/table.h"

namespace nd::validation {
namespace {

// Half a unit, and a little for rounding to f32 on the way to a half type.
constexpr double rounded_once = 0.501;

Wide wrapping_product(Wide a, Wide b) {
  return static_cast<std::uint64_t>(a) * static_cast<std::uint64_t>(b);
}

Real smaller(Real a, Real b) { return std::isnan(a) || a < b ? a : b; }

Real larger(Real a, Real b) { return std::isnan(a) || a > b ? a : b; }

Real floored_remainder(Real a, Real b) {
  const Real rest = std::fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

Real floored_quotient(Real a, Real b) {
  if (b == 0) return a / b;
  if (std::isinf(b) && std::isfinite(a)) return a != 0 && (a < 0) != (b < 0) ? -1 : 0;
  return std::nearbyint((a - floored_remainder(a, b)) / b);
}

BinaryCase bit_case(const char* name, ElementwiseOp<0, 1> op, Wide (*reference)(Wide, Wide)) {
  return {.name = name,
          .op = std::move(op),
          .reference =
              [=](Real a, Real b) {
                return static_cast<Real>(reference(static_cast<Wide>(a), static_cast<Wide>(b)));
              },
          .integer_reference = reference,
          .dtypes = integers,
          .domain = {-70, 70}};
}

void check_nan_to_num(Trial& trial) {
  const NDArray x = trial.input(trial.shape(), {.special = true});
  const Real largest = x.dtype() == f32 ? FLT_MAX : x.dtype() == f64 ? DBL_MAX : 65504;
  const Tensor wanted = transform(read(x), [&](Real value) {
    return std::isnan(value) ? 3 : std::isinf(value) ? std::copysign(largest, value) : value;
  });
  trial.expect(trial.call([&] { return nan_to_num(x, 3); }), wanted);
}

const Family family("arithmetic", [](Table& table) {
  table.add(BinaryCase{.name = "add",
                       .op = nd::add,
                       .reference = [](Real a, Real b) -> Real { return a + b; },
                       .integer_reference = [](Wide a, Wide b) -> Wide { return a + b; },
                       .dtypes = every_dtype,
                       .max_ulp = rounded_once,
                       .signed_zeros = true});
  table.add(BinaryCase{.name = "subtract",
                       .op = nd::subtract,
                       .reference = [](Real a, Real b) -> Real { return a - b; },
                       .integer_reference = [](Wide a, Wide b) -> Wide { return a - b; },
                       .dtypes = numbers,
                       .max_ulp = rounded_once,
                       .signed_zeros = true});
  table.add(
      BinaryCase{.name = "multiply",
                 .op = nd::multiply,
                 .reference = [](Real a, Real b) -> Real { return a * b; },
                 .integer_reference = [](Wide a, Wide b) -> Wide { return wrapping_product(a, b); },
                 .dtypes = every_dtype,
                 .max_ulp = rounded_once,
                 .signed_zeros = true});
  table.add(BinaryCase{.name = "divide",
                       .op = nd::divide,
                       .reference = [](Real a, Real b) -> Real { return a / b; },
                       .dtypes = floats | DTypes{i8, u16, i32},
                       .result = gives_float,
                       .max_ulp = rounded_once,
                       .signed_zeros = true});
  table.add(UnaryCase{.name = "negative",
                      .op = nd::negative,
                      .reference = [](Real x) -> Real { return -x; },
                      .integer_reference = [](Wide x) -> Wide { return -x; },
                      .dtypes = numbers,
                      .signed_zeros = true});
  table.add(UnaryCase{.name = "square",
                      .op = nd::square,
                      .reference = [](Real x) -> Real { return x * x; },
                      .integer_reference = [](Wide x) -> Wide { return wrapping_product(x, x); },
                      .dtypes = numbers,
                      .max_ulp = rounded_once});
  table.add(UnaryCase{.name = "reciprocal",
                      .op = nd::reciprocal,
                      .reference = [](Real x) -> Real { return 1 / x; },
                      .max_ulp = rounded_once,
                      .signed_zeros = true});
  table.add(UnaryCase{.name = "abs",
                      .op = nd::abs,
                      .reference = [](Real x) -> Real { return std::fabs(x); },
                      .integer_reference = [](Wide x) -> Wide { return x < 0 ? -x : x; },
                      .dtypes = every_dtype,
                      .signed_zeros = true});
  table.add(UnaryCase{.name = "sign",
                      .op = nd::sign,
                      .reference = [](Real x) -> Real { return x > 0   ? 1
                                                               : x < 0 ? -1
                                                                       : x; },
                      .dtypes = numbers});
  table.add(BinaryCase{.name = "copysign",
                       .op = nd::copysign,
                       .reference = [](Real a, Real b) -> Real { return std::copysign(a, b); },
                       .signed_zeros = true});
  table.add(BinaryCase{
      .name = "minimum", .op = nd::minimum, .reference = smaller, .dtypes = every_dtype});
  table.add(
      BinaryCase{.name = "maximum", .op = nd::maximum, .reference = larger, .dtypes = every_dtype});
  table.add(TernaryCase{
      .name = "clip",
      .op = nd::clip,
      .reference = [](Real x, Real low, Real high) { return smaller(larger(x, low), high); },
      .dtypes = numbers});
  table.add(UnaryCase{.name = "floor",
                      .op = nd::floor,
                      .reference = [](Real x) -> Real { return std::floor(x); },
                      .dtypes = floats | DTypes{i64},
                      .signed_zeros = true});
  table.add(UnaryCase{.name = "ceil",
                      .op = nd::ceil,
                      .reference = [](Real x) -> Real { return std::ceil(x); },
                      .dtypes = floats | DTypes{i64},
                      .signed_zeros = true});
  table.add(UnaryCase{.name = "trunc",
                      .op = nd::trunc,
                      .reference = [](Real x) -> Real { return std::trunc(x); },
                      .dtypes = floats | DTypes{i64},
                      .signed_zeros = true});
  table.add(UnaryCase{.name = "rint",
                      .op = nd::rint,
                      .reference = [](Real x) -> Real { return std::nearbyint(x); },
                      .dtypes = floats | DTypes{i64},
                      .signed_zeros = true});
  table.add(UnaryCase{.name = "round",
                      .op = nd::round,
                      .reference = [](Real x) -> Real { return std::nearbyint(x); },
                      .dtypes = floats | DTypes{i64},
                      .signed_zeros = true});
  table.add(
      BinaryCase{.name = "fmod",
                 .op = nd::fmod,
                 .reference = [](Real a, Real b) -> Real { return std::fmod(a, b); },
                 .integer_reference = [](Wide a, Wide b) -> Wide { return b == 0 ? 0 : a % b; },
                 .dtypes = numbers,
                 .signed_zeros = true});
  table.add(BinaryCase{
      .name = "remainder",
      .op = nd::remainder,
      .reference = floored_remainder,
      .integer_reference = [](Wide a, Wide b) -> Wide { return b == 0 ? 0 : (a % b + b) % b; },
      .dtypes = numbers,
      .max_ulp = rounded_once});
  table.add(BinaryCase{.name = "floor_divide",
                       .op = nd::floor_divide,
                       .reference = floored_quotient,
                       .integer_reference = [](Wide a, Wide b) -> Wide {
                         return b == 0 ? 0 : (a - (a % b + b) % b) / b;
                       },
                       .dtypes = numbers,
                       .max_ulp = 2});
  table.add(Case{.name = "nan_to_num", .dtypes = {f16, f32, f64, i64}, .run = check_nan_to_num});
  table.add(bit_case("bitwise_and", nd::bitwise_and, [](Wide a, Wide b) -> Wide { return a & b; }));
  table.add(bit_case("bitwise_or", nd::bitwise_or, [](Wide a, Wide b) -> Wide { return a | b; }));
  table.add(bit_case("bitwise_xor", nd::bitwise_xor, [](Wide a, Wide b) -> Wide { return a ^ b; }));
  table.add(bit_case("left_shift", nd::left_shift, [](Wide a, Wide b) -> Wide {
    return b < 0 || b > 63 ? 0 : wrapping_product(a, Wide{1} << b);
  }));
  table.add(bit_case("right_shift", nd::right_shift,
                     [](Wide a, Wide b) -> Wide { return a >> (b < 0 || b > 64 ? 64 : b); }));
  table.add(UnaryCase{.name = "bitwise_not",
                      .op = nd::bitwise_not,
                      .reference = [](Real x) -> Real { return -1 - x; },
                      .integer_reference = [](Wide x) -> Wide { return ~x; },
                      .dtypes = integers});
});

}  // namespace
}  // namespace nd::validation
