#pragma once

#include <nd/core/ndarray.h>

#include <iosfwd>
#include <string>

namespace nd {

/// How an array is printed. The defaults are NumPy's.
struct PrintOptions {
  int precision = 8;              ///< The most digits after the point, up to 100.
  std::int64_t threshold = 1000;  ///< An array with more elements is shortened.
  std::int64_t edge_items = 3;    ///< What a shortened axis keeps at each end.
  int line_width = 75;            ///< Rows are wrapped to this many characters.
};

/// The elements in nested brackets and aligned columns, as NumPy's `print` shows them. The locale
/// has no effect. Throws ValueError for an option that is out of range, or if more than 2^24
/// elements would be shown.
[[nodiscard]] ND_API std::string to_string(const NDArray& a, const PrintOptions& options = {});

/// Writes `to_string(a)`.
ND_API std::ostream& operator<<(std::ostream& stream, const NDArray& a);

}  // namespace nd
