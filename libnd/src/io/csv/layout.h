#pragma once

#include <nd/io/csv.h>

#include "io/source.h"

namespace nd::io {

/// Where the table lies in a text, and how it is written.
struct Layout {
  char delimiter = ',';
  std::int64_t width = 0;          ///< Cells in a row, not counting empty ones after the table.
  std::int64_t margin = 0;         ///< Columns before the table with neither name nor content.
  std::vector<std::string> names;  ///< `width` of them, or none.
  std::string_view body;           ///< The text from the first row of values on.
  std::int64_t first_line = 1;     ///< The line on which `body` starts.
};

/// Works out from the first rows what `options` leaves open, and refuses what is ambiguous.
Layout find_layout(const Source& source, std::string_view text, const CsvOptions& options);

}  // namespace nd::io
