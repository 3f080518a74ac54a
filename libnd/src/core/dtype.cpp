#include <nd/core/dtype.h>
#include <nd/core/settings.h>

#include <algorithm>
#include <ostream>

namespace nd {
namespace {

using Names = std::array<std::string_view, all_dtypes.size()>;
constexpr Names names{"bool", "i8",  "i16", "i32",  "i64", "u8", "u16",
                      "u32",  "u64", "f16", "bf16", "f32", "f64"};
constexpr Names numpy_names{"boolean",  "int8",    "int16",  "int32",  "int64",
                            "uint8",    "uint16",  "uint32", "uint64", "float16",
                            "bfloat16", "float32", "float64"};

}  // namespace

std::string_view dtype_name(DType dtype) { return names[static_cast<std::size_t>(dtype)]; }

DType parse_dtype(std::string_view name) {
  for (std::size_t i = 0; i < numpy_names.size(); ++i) {
    if (same_name(name, numpy_names[i])) return all_dtypes[i];
  }
  const std::vector<std::string> known(names.begin(), names.end());
  return all_dtypes[find_name("parse_dtype", "dtype", name, known)];
}

DType promote(DType a, DType b) {
  const DType low = std::min(a, b);
  const DType high = std::max(a, b);
  if (low == f16 && high == bf16) return f32;
  if (low == boolean || is_floating(high) || is_unsigned(low) == is_unsigned(high)) return high;
  // A signed with an unsigned integer: the narrowest signed type that holds both.
  if (itemsize(low) > itemsize(high)) return low;
  return high == u8 ? i16 : high == u16 ? i32 : high == u32 ? i64 : f64;
}

std::ostream& operator<<(std::ostream& stream, DType dtype) { return stream << dtype_name(dtype); }

}  // namespace nd
