#include "io/csv/columns.h"

#include <algorithm>
#include <map>

#include "io/csv/cells.h"
#include "io/csv/numbers.h"

namespace nd::io {
namespace {

class ColumnFinder {
 public:
  ColumnFinder(const Source& source, const Layout& layout) : source_(source), layout_(layout) {}

  std::vector<std::int64_t> find(const std::vector<Column>& columns) {
    std::vector<std::int64_t> positions;
    positions.reserve(columns.size());
    for (const Column& column : columns) {
      positions.push_back(column.name ? by_name(*column.name) : by_position(column.position));
    }
    return positions;
  }

 private:
  [[nodiscard]] std::int64_t by_position(std::int64_t position) const {
    const std::int64_t count = layout_.width - layout_.margin;
    if (position < -count || position >= count) {
      source_.refuse("there is no column at position {}: the table has {}", position, count);
    }
    return position < 0 ? layout_.width + position : layout_.margin + position;
  }

  std::int64_t by_name(std::string_view name) {
    if (layout_.names.empty())
      source_.refuse("there is no header to name a column {}", excerpt(name));
    for (std::int64_t i = layout_.margin + std::ssize(index_); i < layout_.width; ++i) {
      index_.emplace(lower_case(layout_.names[i]), i);
    }
    std::vector<std::int64_t> exact, in_any_case;
    for (auto [entry, last] = index_.equal_range(lower_case(trim(name))); entry != last; ++entry) {
      (layout_.names[entry->second] == trim(name) ? exact : in_any_case).push_back(entry->second);
    }
    const std::vector<std::int64_t>& found = exact.empty() ? in_any_case : exact;
    if (found.empty()) {
      source_.refuse("no column is named {}; there are {}", excerpt(name), listing());
    }
    if (found.size() > 1) {
      source_.refuse("several columns are named {}; choose by position", excerpt(name));
    }
    return found.front();
  }

  [[nodiscard]] std::string listing() const {
    constexpr std::int64_t most = 20;
    std::string names;
    for (std::int64_t i = layout_.margin; i < std::min(layout_.width, layout_.margin + most); ++i) {
      names += (names.empty() ? "" : ", ") + excerpt(layout_.names[i]);
    }
    return layout_.width > layout_.margin + most ? names + " and more" : names;
  }

  const Source& source_;
  const Layout& layout_;
  std::multimap<std::string, std::int64_t> index_;  // by lower-case name, filled at first use
};

}  // namespace

Selection select_columns(const Source& source, const Layout& layout, const CsvOptions& options) {
  ColumnFinder finder(source, layout);
  Selection selection{finder.find(options.columns), finder.find(options.text_columns)};
  if (options.only_listed) return selection;
  std::vector<bool> is_taken(layout.width);
  for (const std::int64_t column : finder.find(options.skip_columns)) is_taken[column] = true;
  for (const std::int64_t column : selection.text) is_taken[column] = true;
  for (std::int64_t column = layout.margin; options.columns.empty() && column < layout.width;
       ++column) {
    if (!is_taken[column]) selection.numbers.push_back(column);
  }
  return selection;
}

std::string place_of(const Layout& layout, std::int64_t line, std::int64_t column) {
  const bool has_name = column < std::ssize(layout.names) && !layout.names[column].empty();
  return fmt::format("line {}, column {}{}", line, column + 1,
                     has_name ? " (" + excerpt(layout.names[column]) + ")" : "");
}

char find_decimal(const Source& source, const Layout& layout,
                  const std::vector<std::int64_t>& columns) {
  const auto has = [&](char c) { return layout.body.find(c) != std::string_view::npos; };
  // Semicolons come from the countries where 1.234 is a whole number. Elsewhere it raises no doubt.
  const bool doubts_points = layout.delimiter == ';';
  if (!has(layout.delimiter == ',' ? '"' : ',') && !(doubts_points && has('.'))) return '.';

  std::vector<bool> is_read(layout.width);
  for (const std::int64_t column : columns) is_read[column] = true;
  std::string doubt;
  RowReader rows(layout.body, layout.first_line, layout.delimiter);
  for (Row row; rows.next(row);) {
    if (is_comment(row.text)) continue;
    CellReader cells(row.text, layout.delimiter);
    for (std::int64_t column = 0; column < layout.width && cells.has_more(); ++column) {
      const std::string_view cell = cells.take();
      if (!is_read[column] || cell.find_first_of(".,") == std::string_view::npos) continue;
      const bool fits_point = plain_number(cell, '.').has_value();
      const bool fits_comma = plain_number(cell, ',').has_value();
      if (fits_point != fits_comma) return fits_point ? '.' : ',';
      const bool has_comma = cell.find(',') != std::string_view::npos;
      if (fits_point && doubt.empty() && (doubts_points || has_comma)) {
        doubt = place_of(layout, row.line, column) + ": " + excerpt(cell);
      }
    }
  }
  if (doubt.empty()) return '.';
  source.refuse(
      "{} is ambiguous: its mark may be decimal or group thousands; set decimal to '.' or ','",
      doubt);
}

}  // namespace nd::io
