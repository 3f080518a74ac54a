#include "io/csv/cells.h"

#include <algorithm>

#include "io/csv/numbers.h"

namespace nd::io {
namespace {

bool needs_guard(std::string_view name) {
  const std::string_view bare =
      trim(name.substr(std::min(name.find_first_not_of('\''), name.size())));
  return bare.find_first_of("=+-@") == 0 || looks_like_number(bare);
}

}  // namespace

std::string_view trim(std::string_view text) {
  constexpr std::string_view no_break_space = "\xC2\xA0";
  const auto is_space = [](char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; };
  while (!text.empty()) {
    if (is_space(text.front())) {
      text.remove_prefix(1);
    } else if (is_space(text.back())) {
      text.remove_suffix(1);
    } else if (text.starts_with(no_break_space)) {
      text.remove_prefix(no_break_space.size());
    } else if (text.ends_with(no_break_space)) {
      text.remove_suffix(no_break_space.size());
    } else {
      break;
    }
  }
  return text;
}

std::string_view CellReader::take() {
  had_open_quote_ = next_ != end_ && *next_ == '"';
  if (had_open_quote_ && take_quoted()) {
    had_open_quote_ = false;
    return trim(unquoted_);
  }
  const char* const begin = next_;
  const char* const end = std::find_if(begin, end_, [&](char c) {
    return c == delimiter_ || c == '\n' || (delimiter_ == ' ' && c == '\t');
  });
  finish_at(end);
  return trim({begin, end});
}

bool CellReader::take_quoted() {
  unquoted_.clear();
  for (const char* begin = next_ + 1;;) {
    const char* const quote = std::find(begin, end_, '"');
    if (quote == end_) return false;
    unquoted_.append(begin, quote);
    if (quote + 1 == end_ || quote[1] != '"') return finish_at(quote + 1);
    unquoted_ += '"';
    begin = quote + 2;
  }
}

bool RowReader::next(Row& row) {
  while (!rest_.empty()) {
    row = {rest_.substr(0, std::min(rest_.find('\n'), rest_.size() - 1) + 1), line_++};
    if (row.text.find('"') != std::string_view::npos && !is_comment(row.text)) {
      CellReader cells(rest_, delimiter_);
      while (cells.has_more()) cells.take();
      row.text = {rest_.data(), cells.rest().data()};
      line_ += std::count(row.text.begin(), row.text.end() - 1, '\n');
    }
    rest_.remove_prefix(row.text.size());
    if (!is_empty(row.text)) return true;
  }
  return false;
}

bool RowReader::is_empty(std::string_view row) const {
  const char first = row.front();
  if ((first >= '0' && first <= '9') || first == '-') return false;
  // pandas writes a missing value in a table of one column as "", to tell it from an empty line.
  if (trim(row) == "\"\"") return false;
  for (CellReader cells(row, delimiter_); cells.has_more();) {
    if (!cells.take().empty()) return false;
  }
  return true;
}

bool is_comment(std::string_view row) {
  if (!row.starts_with('#')) return false;
  const std::size_t marks = row.find_first_not_of('#');
  if (marks == std::string_view::npos) return true;
  if (marks == 1) return row.find_first_of(" \r\n", 1) == 1;
  // "####" alone in a cell is a number that was too wide for a spreadsheet's column.
  return row.find_first_of(",;|\t", marks) != marks;
}

std::string guard_name(std::string_view name) {
  return (needs_guard(name) ? "'" : "") + std::string(name);
}

std::string_view unguard_name(std::string_view cell) {
  return cell.starts_with('\'') && needs_guard(cell) ? trim(cell.substr(1)) : cell;
}

}  // namespace nd::io
