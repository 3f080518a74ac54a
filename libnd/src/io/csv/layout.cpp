#include "io/csv/layout.h"

#include <algorithm>
#include <map>

#include "io/csv/cells.h"
#include "io/csv/numbers.h"

namespace nd::io {
namespace {

// A sample ends after this many rows, or sooner once it has enough rows that start with a number.
constexpr int most_sample_rows = 100;
constexpr int enough_rows_of_values = 8;

// What one row looks like under some delimiter.
struct Outline {
  Row row;
  bool is_comment = false;
  std::int64_t cells = 0;
  std::int64_t reach = 0;  // the cells up to the last that is not empty
  std::int64_t filled = 0;
  std::int64_t numbers = 0;
  bool starts_with_text = false;

  [[nodiscard]] bool fits(std::int64_t width) const { return reach <= width && cells >= width; }
};

using Sample = std::vector<Outline>;

// NumPy writes its header as a comment.
std::string_view without_comment_mark(std::string_view row) {
  return is_comment(row) ? row.substr(std::min(row.find_first_not_of('#'), row.size())) : row;
}

Sample take_sample(std::string_view text, std::int64_t first_line, char delimiter) {
  Sample sample;
  int rows_seen = 0, rows_of_values = 0;
  RowReader rows(text, first_line, delimiter);
  for (Row row; rows_seen < most_sample_rows && rows.next(row);) {
    // Of a run of comments only the last can be the header.
    if (is_comment(row.text) && !sample.empty() && sample.back().is_comment) sample.pop_back();
    Outline& outline = sample.emplace_back(Outline{row, is_comment(row.text)});
    for (CellReader cells(without_comment_mark(row.text), delimiter); cells.has_more();) {
      const std::string_view cell = cells.take();
      ++outline.cells;
      if (cell.empty()) continue;
      const bool is_number = looks_like_number(cell);
      if (outline.filled++ == 0) outline.starts_with_text = !is_number;
      outline.numbers += is_number;
      outline.reach = outline.cells;
    }
    if (outline.is_comment) continue;
    ++rows_seen;
    if (outline.numbers > 0 && !outline.starts_with_text) ++rows_of_values;
    if (rows_of_values == enough_rows_of_values) break;
  }
  return sample;
}

struct Vote {
  std::int64_t cells = 0;
  double weight = 0;
};

// The commonest length of a row. Rows count by their share of numbers, so titles hardly do.
Vote vote_on_width(const Sample& sample, std::int64_t last_line = INT64_MAX) {
  std::map<std::int64_t, double> weights;
  Vote best;
  for (const Outline& row : sample) {
    if (row.is_comment || row.row.line > last_line) continue;
    const double share = double(row.numbers) / double(std::max<std::int64_t>(row.filled, 1));
    const double weight = weights[row.cells] += share + 1e-3;
    if (weight > best.weight) best = {row.cells, weight};
  }
  return best;
}

std::int64_t last_line_of(const Sample& sample) {
  return sample.empty() ? INT64_MAX : sample.back().row.line;
}

char find_delimiter(std::string_view text, const CsvOptions& options) {
  // With one column, any delimiter that is not the decimal mark will do.
  char best = options.decimal == ',' ? ';' : ',';
  Sample best_sample;
  const std::string_view head = text.substr(0, 1 << 20);
  for (const char candidate : {'\t', ';', '|', ',', ' '}) {
    // Runs of spaces are the last resort: text has them too.
    if (candidate == ' ' && !best_sample.empty() && best != ',') break;
    const bool may_be_one_column = candidate == ';' && options.decimal == ',';
    if (!may_be_one_column && head.find(candidate) == std::string_view::npos) continue;
    Sample sample = take_sample(text, 1, candidate);
    // A wrong delimiter may give the longer sample, so two are compared on the rows of both.
    const std::int64_t last_line = std::min(last_line_of(sample), last_line_of(best_sample));
    const Vote vote = vote_on_width(sample, last_line);
    if (vote.cells < 2 && !may_be_one_column) continue;
    if (vote.weight <= vote_on_width(best_sample, last_line).weight) continue;
    best = candidate;
    best_sample = std::move(sample);
  }
  return best;
}

bool chooses_by_name(const CsvOptions& options) {
  const auto has_name = [](const Column& column) { return column.name.has_value(); };
  return std::ranges::any_of(options.columns, has_name) ||
         std::ranges::any_of(options.text_columns, has_name) ||
         std::ranges::any_of(options.skip_columns, has_name);
}

// Tells the header, and the titles above it, from the values.
class HeadFinder {
 public:
  HeadFinder(const Source& source, const Sample& sample, char delimiter, const CsvOptions& options)
      : source_(source), sample_(sample), delimiter_(delimiter), options_(options) {
    const std::int64_t cells = vote_on_width(sample).cells;
    for (const Outline& row : sample) {
      if (row.cells == cells && !row.is_comment) reach_ = std::max(reach_, row.reach);
    }
  }

  struct Head {
    const Outline* first;  // the table's first row
    bool is_header;
  };

  [[nodiscard]] Head find() const {
    const bool needs_header = options_.header.value_or(chooses_by_name(options_));
    const Outline* header = options_.header == false ? nullptr : find_header();
    if (header != nullptr) return {header, true};
    const Outline& first = first_values();
    if (!options_.skip_lines) check_title(first);
    if (!options_.header && !needs_header) check_numbered_header(first);
    return {&first, needs_header};
  }

  // The cells that values reach in the sample.
  [[nodiscard]] std::int64_t reach() const { return std::max<std::int64_t>(reach_, 1); }

 private:
  // "Year,2024" above a wider table is a note, although it has a number.
  [[nodiscard]] bool is_surely_values(const Outline& row) const {
    return !row.is_comment && row.numbers > 0 && (!row.starts_with_text || row.reach >= reach_);
  }

  // A row of words as wide as the values. A title that a spreadsheet has padded has only one.
  [[nodiscard]] bool may_be_header(const Outline& row) const {
    return row.numbers == 0 && row.reach > 0 && row.cells >= reach_ &&
           (row.filled > 1 || row.reach == reach_) && row.reach <= vote_on_width(sample_).cells;
  }

  [[nodiscard]] const Outline* find_header() const {
    const bool has_numbers = std::ranges::any_of(sample_, &Outline::numbers);
    const Outline* header = nullptr;
    for (const Outline& row : sample_) {
      if (is_surely_values(row)) break;
      if (may_be_header(row)) {
        const bool follows_gap =
            has_numbers && header == &row - 1 && row.row.line > header->row.line + 1;
        if (header == nullptr || header->is_comment ||
            (!row.is_comment && row.filled + follows_gap > header->filled)) {
          header = &row;
        }
      }
      if (options_.skip_lines && !row.is_comment) break;
    }
    return header;
  }

  [[nodiscard]] const Outline& first_values() const {
    const Outline* first = nullptr;
    for (const Outline& row : sample_) {
      if (row.is_comment) continue;
      if (first == nullptr) first = &row;
      if (options_.skip_lines || row.numbers > 0 || may_be_header(row)) return row;
    }
    if (first == nullptr) source_.refuse("it holds only comments");
    return *first;
  }

  // Words directly above values that have no header may be more than a title.
  void check_title(const Outline& first) const {
    if (&first == sample_.data()) return;
    const Outline& above = *(&first - 1);
    if (above.is_comment || above.row.line + 1 != first.row.line) return;
    const auto refuse = [&](std::string_view doubt) {
      source_.refuse("line {}: {} is a title or {}; if it is a title, set skip_lines to {}",
                     above.row.line, excerpt(trim(above.row.text)), doubt, above.row.line);
    };
    if (above.filled > 1 && delimiter_ != ' ') {
      refuse(fmt::format("a header with {} cells for rows of {}", above.reach, reach_));
    }
    if (above.fits(reach_) && first.starts_with_text) refuse("a row whose numbers are missing");
    const auto is_one_number = [&](const Outline& row) {
      return &row < &first || plain_number(trim(row.row.text), ',');
    };
    if (delimiter_ == ',' && reach_ == 2 && !options_.delimiter && !options_.decimal &&
        std::ranges::all_of(sample_, is_one_number)) {
      refuse("the header of one column with decimal commas, for which set decimal to ','");
    }
  }

  // pandas heads unnamed columns ",0,1,2", above rows that start with their own number.
  void check_numbered_header(const Outline& first) const {
    if (&first == &sample_.back() || CellReader((&first + 1)->row.text, delimiter_).take() != "0")
      return;
    CellReader cells(first.row.text, delimiter_);
    if (!cells.take().empty() || !cells.has_more()) return;
    for (std::int64_t column = 0; cells.has_more(); ++column) {
      if (cells.take() != std::to_string(column)) return;
    }
    source_.refuse("line {}: {} is values or numbered column names; set header to false or true",
                   first.row.line, excerpt(trim(first.row.text)));
  }

  const Source& source_;
  const Sample& sample_;
  char delimiter_;
  const CsvOptions& options_;
  std::int64_t reach_ = 0;
};

// Spreadsheets save the empty columns around a table. Whether they are empty only all rows can
// tell.
void measure_margins(Layout& layout, std::int64_t full_width) {
  if (layout.margin == 0 && layout.width >= full_width) return;
  RowReader rows(layout.body, layout.first_line, layout.delimiter);
  for (Row row; rows.next(row);) {
    if (is_comment(row.text)) continue;
    CellReader cells(row.text, layout.delimiter);
    for (std::int64_t column = 0; column < full_width && cells.has_more(); ++column) {
      if (cells.take().empty()) continue;
      layout.margin = std::min(layout.margin, column);
      layout.width = std::max(layout.width, column + 1);
    }
  }
}

}  // namespace

Layout find_layout(const Source& source, std::string_view text, const CsvOptions& options) {
  Layout layout;
  const auto skip_line = [&] {
    text.remove_prefix(std::min(text.find('\n'), text.size() - 1) + 1);
    ++layout.first_line;
  };
  std::optional<char> delimiter = options.delimiter;
  // Excel's way of naming the delimiter.
  if (const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
      line.size() == 5 && line.starts_with("sep=")) {
    delimiter = delimiter.value_or(line.back());
    skip_line();
  }
  while (layout.first_line <= options.skip_lines.value_or(0) && !text.empty()) skip_line();
  layout.delimiter = delimiter ? *delimiter : find_delimiter(text, options);

  const Sample sample = take_sample(text, layout.first_line, layout.delimiter);
  if (sample.empty()) source.refuse("it holds no table");
  const HeadFinder finder(source, sample, layout.delimiter, options);
  const auto [first, is_header] = finder.find();

  const std::string_view first_text = first->row.text;
  layout.body = text.substr(first_text.data() - text.data());
  layout.first_line = first->row.line;
  // The first row sets the width, so that a message blames the row that departs from it.
  layout.width = std::max(first->reach, std::min(first->cells, finder.reach()));
  if (is_header) {
    for (CellReader cells(without_comment_mark(first_text), layout.delimiter); cells.has_more();) {
      layout.names.emplace_back(unguard_name(cells.take()));
    }
    while (layout.margin + 1 < layout.width && layout.names[layout.margin].empty()) ++layout.margin;
    layout.body.remove_prefix(first_text.size());
    layout.first_line += std::ranges::count(first_text, '\n');
  }
  measure_margins(layout, first->cells);
  if (is_header) layout.names.resize(layout.width);
  return layout;
}

}  // namespace nd::io
