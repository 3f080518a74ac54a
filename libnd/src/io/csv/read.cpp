#include <nd/kernel/parallel.h>
#include <nd/ops/create.h>
#include <nd/ops/limits.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <mutex>

#include "io/csv/cells.h"
#include "io/csv/columns.h"
#include "io/csv/numbers.h"
#include "io/csv/text.h"
#include "io/formats.h"

namespace nd::io {
namespace {

void check_options(const Source& source, const CsvOptions& options) {
  if (options.decimal && options.decimal != '.' && options.decimal != ',') {
    fail("{}: decimal must be '.' or ',', not {}", source.label(), excerpt({&*options.decimal, 1}));
  }
  constexpr std::string_view reserved = "\"\r\n0123456789.+-eE";
  if (options.delimiter && reserved.find(*options.delimiter) != std::string_view::npos) {
    fail("{}: {} cannot be the delimiter", source.label(), excerpt({&*options.delimiter, 1}));
  }
  if (options.skip_lines.value_or(0) < 0) {
    fail("{}: skip_lines must not be negative, and is {}", source.label(), *options.skip_lines);
  }
}

// The values that a dtype holds, as the `T` through which it is read.
template <class T>
class Capacity {
 public:
  explicit Capacity(DType dtype)
      : dtype(dtype),
        lowest_(limits(dtype).lowest.as<T>()),
        highest_(limits(dtype).highest.as<T>()) {}

  // The quick test: what fails it may still be held.
  [[nodiscard]] bool spans(T value) const {
    return std::is_same_v<T, double> || !(value < lowest_ || value > highest_);
  }

  [[nodiscard]] bool holds(T value) const {
    if (spans(value) || std::isinf(value)) return true;
    // A number a little past the limit, as one written in few digits may be, rounds to it.
    return is_floating(dtype) && std::isfinite(scalar(value).astype(dtype).template item<double>());
  }

  DType dtype;

 private:
  T lowest_;
  T highest_;
};

// Finds the rows in one pass, then has threads parse them straight into the array.
class TableReader {
 public:
  TableReader(const Source& source, const Layout& layout, const CsvOptions& options)
      : source_(source),
        layout_(layout),
        selection_(select_columns(source, layout, options)),
        decimal_(options.decimal ? *options.decimal
                                 : find_decimal(source, layout, selection_.numbers)),
        uses_(layout.width) {
    for (std::int64_t i = std::ssize(selection_.numbers); i-- > 0;)
      uses_[selection_.numbers[i]].number = i;
    for (std::int64_t i = std::ssize(selection_.text); i-- > 0;) uses_[selection_.text[i]].text = i;
    find_rows();
  }

  Table read(std::optional<DType> dtype) && {
    const bool has_header = !layout_.names.empty();
    for (const std::int64_t column : selection_.numbers) {
      if (has_header) table_.names.push_back(layout_.names[column]);
    }
    for (const std::int64_t column : selection_.text) {
      table_.text.push_back(
          {has_header ? layout_.names[column] : "", std::vector<std::string>(starts_.size())});
    }
    table_.values = dtype ? read_as(*dtype) : read_without_rounding();
    copy_repeated_columns();
    return std::move(table_);
  }

 private:
  // Where a column's cells go, or -1.
  struct Use {
    std::int64_t number = -1;
    std::int64_t text = -1;
  };

  void find_rows() {
    // In a first column that does not hold numbers, "# 7" may be a value.
    const bool may_start_with_mark = uses_[0].number < 0;
    RowReader rows(layout_.body, layout_.first_line, layout_.delimiter);
    for (Row row; rows.next(row);) {
      if (is_comment(row.text) && !(may_start_with_mark && count_cells(row.text) == layout_.width))
        continue;
      // Refused now, so that short rows under a wide header cannot claim a huge array.
      if (std::ssize(row.text) < layout_.width - 1) refuse_width(row.text, row.line);
      starts_.push_back(row.text.data());
      table_.lines.push_back(row.line);
    }
  }

  NDArray read_without_rounding() {
    NDArray values = read_as(f64);
    if (!rounded_an_integer_) return values;
    for (const DType exact : {i64, u64}) {
      try {
        return read_as(exact);
      } catch (const IoError&) {
        continue;  // some cell does not fit this dtype
      }
    }
    return values;
  }

  NDArray read_as(DType dtype) {
    if (dtype == f64) return read_through<double>(dtype);
    if (is_floating(dtype)) return read_through<float>(dtype);
    return is_unsigned(dtype) ? read_through<std::uint64_t>(dtype)
                              : read_through<std::int64_t>(dtype);
  }

  template <class T>
  NDArray read_through(DType dtype) {
    const std::int64_t width = std::ssize(selection_.numbers);
    const NDArray values({starts_.size(), width}, dtype_of<T>);
    T* const data = values.data<T>();
    const Capacity<T> capacity(dtype);
    for_each_row([&](std::int64_t row) { read_row(row, data + row * width, capacity); });
    return values.as(dtype);
  }

  // Whichever thread fails first, the error that is reported is that of the first bad row.
  void for_each_row(FunctionRef<void(std::int64_t)> visit) const {
    constexpr std::int64_t work_per_cell = 100;
    std::mutex mutex;
    std::exception_ptr error;
    std::int64_t error_row = std::ssize(starts_);
    kernel::parallel_for(std::ssize(starts_), layout_.width * work_per_cell,
                         [&](std::int64_t begin, std::int64_t end) {
                           try {
                             for (std::int64_t row = begin; row < end; ++row) visit(row);
                           } catch (const IoError&) {
                             const std::lock_guard lock(mutex);
                             if (begin > error_row) return;
                             error_row = begin;
                             error = std::current_exception();
                           }
                         });
    if (error) std::rethrow_exception(error);
  }

  template <class T>
  void read_row(std::int64_t row, T* values, Capacity<T> capacity) {
    const std::string_view text(starts_[row], layout_.body.data() + layout_.body.size());
    CellReader cells(text, layout_.delimiter);
    // An unquoted comma ends its cell even where quoted ones are decimal marks.
    const bool can_scan = decimal_ != layout_.delimiter;
    for (std::int64_t column = 0; column < layout_.width; ++column) {
      if (!cells.has_more()) refuse_width(text, table_.lines[row]);
      const Use use = uses_[column];
      if (use.number >= 0 && use.text < 0 && can_scan) {
        T& value = values[use.number];
        const char* end = scan_number(cells.rest(), decimal_, value);
        if (end != nullptr && capacity.spans(value) &&
            !may_be_rounded(value, end - cells.rest().data()) && cells.finish_at(end)) {
          continue;
        }
      }
      const std::string_view cell = cells.take();
      if (cells.had_open_quote())
        refuse_cell(row, column, cell, "does not end with the quote that it opens");
      if (use.text >= 0) table_.text[use.text].cells[row] = cell;
      if (use.number >= 0) values[use.number] = parse_cell(row, column, cell, capacity);
    }
    while (cells.has_more()) {
      if (!cells.take().empty()) refuse_width(text, table_.lines[row]);
    }
  }

  // True if `length` characters may be an integer that `value` does not equal.
  template <class T>
  static bool may_be_rounded(T value, std::ptrdiff_t length) {
    if constexpr (std::is_floating_point_v<T>) {
      return length >= 16 && std::abs(value) >= 0x1p53 && std::abs(value) <= 0x1p64;
    }
    return false;
  }

  template <class T>
  T parse_cell(std::int64_t row, std::int64_t column, std::string_view cell, Capacity<T> capacity) {
    const std::optional<std::string> plain = plain_number(cell, decimal_);
    if (!plain) refuse_cell(row, column, cell, why_no_number(row, cell));
    const std::optional<T> value = value_of<T>(*plain);
    if (!value || !capacity.holds(*value)) {
      refuse_cell(row, column, cell, fmt::format("is not a value of {}", capacity.dtype));
    }
    if (is_rounded_by_double(*plain)) rounded_an_integer_ = true;
    return *value;
  }

  [[nodiscard]] std::string why_no_number(std::int64_t row, std::string_view cell) const {
    if (looks_like_number(cell)) {
      return fmt::format("is not a number where the decimal mark is '{}'", decimal_);
    }
    if (row > 0) return "is not a number";
    return fmt::format(
        "is not a number; list a column of text in text_columns or skip_columns, or {}",
        layout_.names.empty() ? "set header if this line names the columns"
                              : "set skip_lines if the table starts further down");
  }

  // A column that is chosen twice was read into its first place only.
  void copy_repeated_columns() {
    for (std::int64_t i = 0; i < std::ssize(selection_.numbers); ++i) {
      const std::int64_t first = uses_[selection_.numbers[i]].number;
      if (first != i) table_.values.slice(1, i).assign(table_.values.slice(1, first));
    }
    for (std::int64_t i = 0; i < std::ssize(selection_.text); ++i) {
      const std::int64_t first = uses_[selection_.text[i]].text;
      if (first != i) table_.text[i] = table_.text[first];
    }
  }

  [[nodiscard]] std::int64_t count_cells(std::string_view text) const {
    std::int64_t count = 0;
    for (CellReader cells(text, layout_.delimiter); cells.has_more(); cells.take()) ++count;
    return count;
  }

  [[noreturn]] void refuse_width(std::string_view text, std::int64_t line) const {
    const std::int64_t count = count_cells(text);
    source_.refuse("{}: the row has {} cell{}, but the table has {} column{}",
                   place_of(layout_, line, std::min(count, layout_.width)), count,
                   count == 1 ? "" : "s", layout_.width, layout_.width == 1 ? "" : "s");
  }

  [[noreturn]] void refuse_cell(std::int64_t row, std::int64_t column, std::string_view cell,
                                std::string_view reason) const {
    source_.refuse("{}: {} {}", place_of(layout_, table_.lines[row], column),
                   cell.empty() ? "an empty cell" : excerpt(cell), reason);
  }

  const Source& source_;
  const Layout& layout_;
  Selection selection_;
  char decimal_;
  std::vector<Use> uses_;
  std::vector<const char*> starts_;
  std::atomic<bool> rounded_an_integer_ = false;
  Table table_;
};

}  // namespace

Table read_csv(Source& source, std::int64_t expected_bytes, const CsvOptions& options) {
  check_options(source, options);
  const Text text = read_text(source, expected_bytes);
  const Layout layout = find_layout(source, text.characters, options);
  return TableReader(source, layout, options).read(options.dtype);
}

}  // namespace nd::io
