#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace nd::io {

/// `text` without the spaces, tabs, line ends and no-break spaces around it.
std::string_view trim(std::string_view text);

/// Walks over the cells of one row. A cell in double quotes may hold delimiters, line breaks and
/// doubled quotes. Any other quote is an ordinary character.
class CellReader {
 public:
  /// The row starts at the start of `text`. A space as delimiter stands for any run of blanks.
  CellReader(std::string_view text, char delimiter)
      : next_(text.data()), end_(text.data() + text.size()), delimiter_(delimiter) {
    skip_blanks();
  }

  /// False once the row's last cell has been taken. Even an empty row has one cell.
  [[nodiscard]] bool has_more() const { return has_more_; }

  /// Takes the next cell, trimmed and unquoted. The view lasts until the next call.
  std::string_view take();

  /// True if the cell last taken opened a quote and did not end with one.
  [[nodiscard]] bool had_open_quote() const { return had_open_quote_; }

  /// The text from the next cell on; after the last cell, from the next row on.
  [[nodiscard]] std::string_view rest() const { return {next_, end_}; }

  /// If the next cell ends at `position`, a place in `rest()`, moves past it and returns true.
  bool finish_at(const char* position) {
    const char* const after_blanks = past_blanks(position);
    if (after_blanks == end_ || *after_blanks == '\n') {
      next_ = after_blanks == end_ ? end_ : after_blanks + 1;
      has_more_ = false;
    } else if (*after_blanks == delimiter_) {
      next_ = past_blanks(after_blanks + 1);
    } else if (delimiter_ == ' ' && after_blanks != position) {
      next_ = after_blanks;
    } else {
      return false;
    }
    return true;
  }

 private:
  [[nodiscard]] bool is_blank(char c) const {
    return c <= ' ' && (c == ' ' || c == '\r' || (c == '\t' && delimiter_ != '\t'));
  }
  [[nodiscard]] const char* past_blanks(const char* position) const {
    while (position != end_ && is_blank(*position)) ++position;
    return position;
  }
  void skip_blanks() { next_ = past_blanks(next_); }
  bool take_quoted();

  const char* next_;
  const char* end_;
  char delimiter_;
  bool has_more_ = true;
  bool had_open_quote_ = false;
  std::string unquoted_;
};

/// One row of the text.
struct Row {
  std::string_view text;  ///< With its line end.
  std::int64_t line = 0;
};

/// Walks over the rows of a text that have something in them.
class RowReader {
 public:
  RowReader(std::string_view text, std::int64_t first_line, char delimiter)
      : rest_(text), line_(first_line), delimiter_(delimiter) {}

  /// Sets `row` to the next one, or returns false.
  bool next(Row& row);

 private:
  [[nodiscard]] bool is_empty(std::string_view row) const;

  std::string_view rest_;
  std::int64_t line_;
  char delimiter_;
};

/// True for a row that starts with "#" and a blank, or with "##" that is not a whole cell.
bool is_comment(std::string_view row);

/// A column's name as it is written, so that neither a spreadsheet nor the reader takes it for a
/// formula or a number.
std::string guard_name(std::string_view name);

/// The inverse of `guard_name`.
std::string_view unguard_name(std::string_view cell);

}  // namespace nd::io
