// Arrays as text, in NumPy's layout.

#include <fmt/format.h>
#include <nd/kernel/fail.h>
#include <nd/print.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <ostream>

namespace nd {
namespace {

/// Which indices along each axis are shown.
class Shown {
 public:
  /// In a list of indices, the place of those that are left out.
  static constexpr std::int64_t gap = -1;

  Shown(const NDArray& a, const PrintOptions& options)
      : edge_(a.size() > options.threshold ? options.edge_items : INT64_MAX) {}

  [[nodiscard]] std::vector<std::int64_t> indices(std::int64_t extent) const {
    std::vector<std::int64_t> list;
    for (std::int64_t i = 0; i < extent; ++i) {
      const bool starts_gap = i == edge_ && extent - edge_ > edge_;
      list.push_back(starts_gap ? gap : i);
      if (starts_gap) i = extent - edge_ - 1;
    }
    return list;
  }

  [[nodiscard]] std::int64_t count(const Shape& shape) const {
    std::int64_t total = 1;
    for (const std::int64_t extent : shape) total *= extent - edge_ > edge_ ? 2 * edge_ : extent;
    return total;
  }

  /// Appends the shown elements of `a` in row-major order.
  template <class T>
  void collect(const NDArray& a, std::vector<T>& values) const {
    if (a.rank() == 0) return values.push_back(a.item<T>());
    for (const std::int64_t i : indices(a.shape()[0])) {
      if (i != gap) collect(a(i), values);
    }
  }

 private:
  std::int64_t edge_;
};

/// A finite number's text, cut at its point and at its exponent.
struct Digits {
  std::string whole;
  std::string fraction;
  std::string exponent;
};

bool reads_back(const std::string& text, double value, DType dtype) {
  double read = 0;
  std::from_chars(text.data(), text.data() + text.size(), read);
  return visit_dtype(
      dtype, [&]<class T>(T) { return static_cast<double>(Scalar(read).as<T>()) == value; });
}

std::string text_of(double value, bool is_scientific, int digits) {
  return is_scientific ? fmt::format("{:.{}e}", value, digits)
                       : fmt::format("{:.{}f}", value, digits);
}

Digits cut_up(const std::string& text) {
  const std::size_t exponent = std::min(text.find('e'), text.size());
  const std::size_t point = std::min(text.find('.'), exponent);
  std::string fraction = text.substr(point, exponent - point).erase(0, 1);
  fraction.erase(fraction.find_last_not_of('0') + 1);
  return {text.substr(0, point), fraction, text.substr(exponent)};
}

/// The fewest digits, up to `precision` after the point, that tell `value` from its neighbours.
Digits shortest_digits(double value, DType dtype, bool is_scientific, int precision) {
  int digits = 0;
  while (digits < precision && !reads_back(text_of(value, is_scientific, digits), value, dtype))
    ++digits;
  return cut_up(text_of(value, is_scientific, digits));
}

bool needs_exponents(const std::vector<double>& values) {
  double least = HUGE_VAL;
  double greatest = 0;
  for (const double value : values) {
    if (value == 0 || !std::isfinite(value)) continue;
    least = std::min(least, std::abs(value));
    greatest = std::max(greatest, std::abs(value));
  }
  return greatest >= 1e8 || static_cast<float>(least) < 1e-4F || greatest / least > 1000;
}

/// The numbers with their points, and their exponents if any needs one, in the same columns.
std::vector<std::string> float_cells(const std::vector<double>& values, DType dtype,
                                     int precision) {
  const bool is_scientific = needs_exponents(values);
  std::vector<Digits> numbers;
  std::size_t fraction = 0;
  std::size_t exponent = 0;
  for (const double value : values) {
    numbers.push_back(std::isfinite(value) ? shortest_digits(value, dtype, is_scientific, precision)
                                           : Digits{});
    fraction = std::max(fraction, numbers.back().fraction.size());
    exponent = std::max(exponent, numbers.back().exponent.size());
  }
  std::vector<std::string> cells;
  for (Digits& number : numbers) {
    const double value = values[cells.size()];
    if (!std::isfinite(value)) {
      cells.emplace_back(std::isnan(value) ? "nan" : value > 0 ? "inf" : "-inf");
      continue;
    }
    if (is_scientific) {
      number = cut_up(text_of(value, true, static_cast<int>(fraction)));
      number.exponent.insert(2, std::max(exponent, number.exponent.size()) - number.exponent.size(),
                             '0');
    }
    number.fraction.resize(fraction, is_scientific ? '0' : ' ');
    cells.push_back(number.whole + '.' + number.fraction + number.exponent);
  }
  return cells;
}

template <class T>
std::vector<T> shown_values(const NDArray& a, const Shown& shown) {
  std::vector<T> values;
  shown.collect(a, values);
  return values;
}

/// The text of each shown element, all of one width.
std::vector<std::string> cells_of(const NDArray& a, const Shown& shown, int precision) {
  std::vector<std::string> cells;
  if (is_floating(a.dtype())) {
    cells = float_cells(shown_values<double>(a, shown), a.dtype(), precision);
  } else if (a.dtype() == u64) {
    for (const auto value : shown_values<std::uint64_t>(a, shown))
      cells.push_back(fmt::to_string(value));
  } else {
    for (const auto value : shown_values<std::int64_t>(a, shown)) {
      cells.push_back(a.dtype() == boolean ? fmt::to_string(value != 0) : fmt::to_string(value));
    }
  }
  std::size_t width = 0;
  for (const std::string& cell : cells) width = std::max(width, cell.size());
  for (std::string& cell : cells) cell.insert(0, width - cell.size(), ' ');
  return cells;
}

/// Lays the cells out in nested brackets.
class Page {
 public:
  Page(const NDArray& a, const PrintOptions& options)
      : shape_(a.shape()),
        shown_(a, options),
        cells_(cells_of(a, shown_, options.precision)),
        line_width_(options.line_width) {}

  std::string text() && {
    if (!shape_.empty()) {
      write_axis(0);
      return std::move(text_);
    }
    return cells_[0].back() == '.' ? cells_[0] + '0' : cells_[0];
  }

 private:
  void write_axis(int axis) {
    const int inner_axes = shape_.rank() - 1 - axis;
    bool is_first = true;
    text_ += '[';
    for (const std::int64_t i : shown_.indices(shape_[axis])) {
      const bool is_gap = i == Shown::gap;
      if (!std::exchange(is_first, false)) {
        const std::int64_t needed = 1 + (is_gap ? 3 : std::ssize(cells_[0])) + shape_.rank();
        if (inner_axes == 0 && std::ssize(text_) - line_start_ + needed <= line_width_) {
          text_ += ' ';
        } else {
          break_lines(std::max(inner_axes, 1), axis + 1);
        }
      }
      if (is_gap) {
        text_ += "...";
      } else if (inner_axes == 0) {
        text_ += cells_[next_cell_++];
      } else {
        write_axis(axis + 1);
      }
    }
    text_ += ']';
  }

  void break_lines(int lines, int indent) {
    text_.erase(text_.find_last_not_of(' ') + 1);
    text_.append(static_cast<std::size_t>(lines), '\n');
    line_start_ = std::ssize(text_);
    text_.append(static_cast<std::size_t>(indent), ' ');
  }

  const Shape& shape_;
  Shown shown_;
  std::vector<std::string> cells_;
  std::int64_t line_width_;
  std::string text_;
  std::int64_t line_start_ = 0;
  std::size_t next_cell_ = 0;
};

}  // namespace

std::string to_string(const NDArray& a, const PrintOptions& options) {
  if (options.precision < 0 || options.precision > 100 || options.edge_items < 1) {
    fail("to_string: precision {} must lie in [0, 100], and edge_items {} must be positive",
         options.precision, options.edge_items);
  }
  constexpr std::int64_t max_shown = std::int64_t{1} << 24;
  if (Shown(a, options).count(a.shape()) > max_shown) {
    fail("to_string: shape {} would show more than {} elements; save the array instead", a.shape(),
         max_shown);
  }
  return a.size() == 0 ? "[]" : Page(a, options).text();
}

std::ostream& operator<<(std::ostream& stream, const NDArray& a) { return stream << to_string(a); }

}  // namespace nd
