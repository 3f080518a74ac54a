#include "validation/runner/numbers.h"

#include <algorithm>
#include <cmath>

namespace nd::validation {
namespace {

/// A binary floating-point format.
struct Format {
  int fraction_bits;
  int max_exponent;

  [[nodiscard]] int min_exponent() const { return 1 - max_exponent; }
};

Format format_of(DType dtype) {
  if (dtype == f16) return {10, 15};
  if (dtype == bf16) return {7, 127};
  return dtype == f32 ? Format{23, 127} : Format{52, 1023};
}

// The long double functions of libm would take most of a run's time.
Real power_of_two(int exponent) { return std::ldexp(1.0, exponent); }

int exponent_of(Real magnitude, Format format) {
  const auto field = std::bit_cast<std::uint64_t>(static_cast<double>(magnitude)) >> 52U & 0x7FFU;
  return std::clamp(static_cast<int>(field) - 1023, format.min_exponent(), format.max_exponent);
}

Real decode16(std::uint16_t bits, Format format) {
  const int one = 1 << format.fraction_bits;
  const int fraction = bits % one;
  const int field = (bits & 0x7FFF) / one;
  const int exponent = std::max(field, 1) - format.max_exponent;
  Real magnitude =
      (field == 0 ? fraction : one + fraction) * power_of_two(exponent - format.fraction_bits);
  if (exponent > format.max_exponent) magnitude = fraction == 0 ? INFINITY : NAN;
  return bits >= 0x8000 ? -magnitude : magnitude;
}

std::uint16_t encode16(double value, Format format) {
  const int one = 1 << format.fraction_bits;
  int bits = (2 * format.max_exponent + 1) * one + (std::isnan(value) ? one / 2 : 0);
  if (std::isfinite(value)) {
    const int exponent = exponent_of(value, format);
    bits = (exponent - format.min_exponent()) * one +
           static_cast<int>(std::ldexp(std::abs(value), format.fraction_bits - exponent));
  }
  return static_cast<std::uint16_t>(std::signbit(value) ? bits | 0x8000 : bits);
}

bool is_16_bit_float(DType dtype) { return dtype == f16 || dtype == bf16; }

}  // namespace

Real load(const void* address, DType dtype) {
  if (is_16_bit_float(dtype)) {
    return decode16(*static_cast<const std::uint16_t*>(address), format_of(dtype));
  }
  // A bool is read as its byte, so that anything but 0 and 1 shows.
  return visit_dtype(dtype == boolean ? u8 : dtype,
                     [&]<class T>(T) -> Real { return *static_cast<const T*>(address); });
}

void store(void* address, DType dtype, Real value) {
  if (is_16_bit_float(dtype)) {
    *static_cast<std::uint16_t*>(address) = encode16(static_cast<double>(value), format_of(dtype));
    return;
  }
  visit_dtype(dtype, [&]<class T>(T) { *static_cast<T*>(address) = static_cast<T>(value); });
}

Real smallest_normal(DType dtype) { return power_of_two(format_of(dtype).min_exponent()); }

Real highest(DType dtype) {
  if (dtype == boolean) return 1;
  if (is_integer(dtype)) {
    return UINT64_MAX >> (64 - 8 * itemsize(dtype) + (is_unsigned(dtype) ? 0 : 1));
  }
  const Format format = format_of(dtype);
  return (2 - power_of_two(-format.fraction_bits)) * power_of_two(format.max_exponent);
}

Real lowest(DType dtype) {
  if (is_floating(dtype)) return -highest(dtype);
  return dtype == boolean || is_unsigned(dtype) ? 0 : -highest(dtype) - 1;
}

Real ulp(Real magnitude, DType dtype) {
  if (!is_floating(dtype)) return 1;
  const Format format = format_of(dtype);
  return power_of_two(exponent_of(magnitude, format) - format.fraction_bits);
}

Real round_to(Real value, DType dtype) {
  if (dtype == f64) return static_cast<double>(value);
  if (dtype == f32) return static_cast<float>(value);
  if (dtype == boolean) return value != 0 ? 1 : 0;
  if (std::isnan(value)) return is_integer(dtype) ? 0 : value;
  if (is_integer(dtype)) {
    const Real held = std::clamp(value, lowest(dtype), highest(dtype));
    if (dtype == u64) return static_cast<std::uint64_t>(held);
    return static_cast<std::int64_t>(held);
  }
  if (std::isinf(value)) return value;
  const Real step = ulp(value, dtype);
  const Real rounded = std::rint(value / step) * step;
  return std::abs(rounded) > highest(dtype) ? rounded * INFINITY : rounded;
}

Real wrap_to(Wide value, DType dtype) {
  if (dtype == boolean) return value != 0 ? 1 : 0;
  return visit_dtype(dtype, [&]<class T>(T) -> Real {
    return static_cast<std::conditional_t<Integer<T>, T, Real>>(value);
  });
}

void for_each_address(const NDArray& array, FunctionRef<void(std::byte*)> visit) {
  Position position = Position::filled(array.rank(), 0);
  std::int64_t offset = 0;
  for (std::int64_t count = 0; count < array.size(); ++count) {
    visit(static_cast<std::byte*>(array.raw_data()) + offset * itemsize(array.dtype()));
    for (int axis = array.rank() - 1; axis >= 0; --axis) {
      offset += array.strides()[axis];
      if (++position[axis] < array.shape()[axis]) break;
      offset -= array.strides()[axis] * position[axis];
      position[axis] = 0;
    }
  }
}

}  // namespace nd::validation
