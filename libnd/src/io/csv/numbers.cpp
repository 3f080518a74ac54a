#include "io/csv/numbers.h"

#include <algorithm>
#include <cmath>

#include "io/strings.h"

namespace nd::io {
namespace {

using namespace std::string_view_literals;

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool accept(std::string_view& text, std::string_view token) {
  if (!text.starts_with(token)) return false;
  text.remove_prefix(token.size());
  return true;
}

// "-" or "".
const char* take_sign(std::string_view& text) {
  if (accept(text, "-") || accept(text, "\u2212")) return "-";
  accept(text, "+");
  return "";
}

std::string_view take_digits(std::string_view& text) {
  const std::string_view digits(text.begin(), std::ranges::find_if_not(text, is_digit));
  text.remove_prefix(digits.size());
  return digits;
}

// Takes what may stand between groups of three digits.
bool accept_group_mark(std::string_view& text, char decimal) {
  constexpr std::array marks{" "sv, "'"sv, "\u00A0"sv, "\u202F"sv, "\u2009"sv, "\u2019"sv};
  return accept(text, decimal == '.' ? "," : ".") ||
         std::ranges::any_of(marks, [&](std::string_view mark) { return accept(text, mark); });
}

std::optional<std::string> number_for_word(std::string_view cell) {
  const std::string lower = lower_case(cell);
  std::string_view word = lower;
  for (const std::string_view missing : {"", "na", "n/a", "#n/a", "null", "none"}) {
    if (word == missing) return "nan";
  }
  if (word == "true") return "1";
  if (word == "false") return "0";
  const std::string sign = take_sign(word);
  if (word == "nan" || word == "inf" || word == "infinity") return sign + std::string(word);
  return std::nullopt;
}

template <class T>
bool parse_all(std::string_view text, T& value) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size();
}

}  // namespace

std::optional<std::string> plain_number(std::string_view cell, char decimal) {
  if (cell.empty() || !is_digit(cell.back())) {
    if (std::optional<std::string> number = number_for_word(cell)) return number;
  }

  if (cell.ends_with(',')) return std::nullopt;  // "1." is a number, but "1," is part of a list
  std::string plain = take_sign(cell);
  const std::string_view whole = take_digits(cell);
  plain += whole;
  // Nobody groups thousands before an exponent, so "6.022e23" reads only one way.
  const bool has_exponent = cell.find_first_of("eE") != std::string_view::npos;
  if (!has_exponent && !whole.empty() && whole.size() <= 3 && whole.front() != '0') {
    while (accept_group_mark(cell, decimal)) {
      const std::string_view group = take_digits(cell);
      if (group.size() != 3) return std::nullopt;
      plain += group;
    }
  }
  const std::string_view fraction = accept(cell, {&decimal, 1}) ? take_digits(cell) : "";
  if (whole.empty() && fraction.empty()) return std::nullopt;
  if (fraction.find_first_not_of('0') != std::string_view::npos) {
    plain.append(".").append(fraction);
  } else if (whole.empty()) {
    plain += '0';
  }
  if (accept(cell, "e") || accept(cell, "E")) {
    plain.append("e").append(take_sign(cell));
    const std::string_view exponent = take_digits(cell);
    if (exponent.empty()) return std::nullopt;
    plain += exponent;
  }
  return cell.empty() ? std::optional(std::move(plain)) : std::nullopt;
}

bool looks_like_number(std::string_view cell) {
  if (cell.empty()) return false;
  if (double value = 0;
      is_digit(cell.back()) && scan_number(cell, '.', value) == cell.data() + cell.size())
    return true;
  return plain_number(cell, '.') || plain_number(cell, ',');
}

template <class T>
std::optional<T> value_of(std::string_view plain) {
  if (T value{}; parse_all(plain, value)) return value;
  long double wide = 0;
  if (!parse_all(plain, wide)) return std::nullopt;
  if constexpr (std::is_floating_point_v<T>) {
    // from_chars refuses what rounds to zero just as it does what overflows.
    if (std::abs(wide) < 1) return static_cast<T>(wide);
  } else {
    const bool is_in_range = wide >= static_cast<long double>(std::numeric_limits<T>::min()) &&
                             wide <= static_cast<long double>(std::numeric_limits<T>::max());
    if (is_in_range && wide == std::trunc(wide)) return static_cast<T>(wide);
  }
  return std::nullopt;
}

template std::optional<float> value_of(std::string_view);
template std::optional<double> value_of(std::string_view);
template std::optional<std::int64_t> value_of(std::string_view);
template std::optional<std::uint64_t> value_of(std::string_view);

bool is_rounded_by_double(std::string_view plain) {
  accept(plain, "-");
  std::uint64_t magnitude = 0;
  if (!parse_all(plain, magnitude)) return false;
  const auto rounded = static_cast<double>(magnitude);
  return rounded >= 0x1p64 || static_cast<std::uint64_t>(rounded) != magnitude;
}

}  // namespace nd::io
