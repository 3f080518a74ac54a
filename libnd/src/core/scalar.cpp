#include <nd/core/scalar.h>

#include <cstring>
#include <utility>

#include "core/cast.h"

namespace nd {

bool Scalar::fits(DType dtype) const {
  return visit_dtype(dtype, [&]<class T>(T) {
    if constexpr (Integer<T>) {
      if (dtype_ == u64) return std::in_range<T>(bits_);
      if (dtype_ != f64) return std::in_range<T>(static_cast<std::int64_t>(bits_));
      const double whole = std::trunc(std::bit_cast<double>(bits_));
      using Limits = std::numeric_limits<T>;
      return whole >= static_cast<double>(Limits::min()) && whole < std::ldexp(1.0, Limits::digits);
    }
    return true;
  });
}

void Scalar::store(void* destination, DType dtype) const {
  visit_dtype(dtype, [&]<class T>(T value) {
    value = dtype_ == f64   ? cast<T>(std::bit_cast<double>(bits_))
            : dtype_ == u64 ? cast<T>(bits_)
                            : cast<T>(static_cast<std::int64_t>(bits_));
    std::memcpy(destination, &value, sizeof(value));
  });
}

}  // namespace nd
