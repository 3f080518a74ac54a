#pragma once

#include "io/csv/layout.h"

namespace nd::io {

/// The positions in a row of the cells that are kept.
struct Selection {
  std::vector<std::int64_t> numbers;
  std::vector<std::int64_t> text;
};

/// Resolves the columns that `options` chooses. Refuses one that is missing or named twice.
Selection select_columns(const Source& source, const Layout& layout, const CsvOptions& options);

/// "line 3, column 2 ('price')", for messages.
std::string place_of(const Layout& layout, std::int64_t line, std::int64_t column);

/// The decimal mark that the cells of `columns` use. Refuses a table that reads both ways.
char find_decimal(const Source& source, const Layout& layout,
                  const std::vector<std::int64_t>& columns);

}  // namespace nd::io
