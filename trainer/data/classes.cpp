#include "data/classes.h"

#include <nd/ops/compare.h>
#include <nd/ops/create.h>
#include <nd/ops/index.h>
#include <nd/ops/reduce.h>
#include <nd/ops/sort.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <set>

#include "base/text.h"

namespace nd::trainer {
namespace {

constexpr std::size_t most_categories = 1000;

template <class T>
std::optional<T> parse(std::string_view text) {
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

bool is_whole(const std::string& name) { return parse<std::int64_t>(name).has_value(); }

bool is_fraction(std::string name) {
  std::ranges::replace(name, ',', '.');
  return name.find('.') != std::string::npos && parse<double>(name);
}

// One program writes the class 1 as "1" and another as "1.0", or "é" as "e" and an accent.
std::string plain_name(const std::string& written) {
  std::string cell = composed(written);
  const std::size_t mark = cell.find_first_of(".,");
  const bool may_be_thousands = cell.size() - mark == 4;
  if (mark == std::string::npos || may_be_thousands) return cell;
  const std::optional<double> number = parse<double>(std::string(cell).replace(mark, 1, "."));
  if (!number || std::abs(*number) > 1e15 || *number != std::trunc(*number)) return cell;
  return std::to_string(static_cast<std::int64_t>(*number));
}

// What names have in common if one is probably a slip for the other.
std::string likeness(const std::string& name) {
  std::string key = folded(name);
  if (key.size() > 1 && key.ends_with('.')) key.pop_back();
  return key;
}

// The distinct names among `cells`, in order. `advice` says how to insist on a doubtful one.
Names distinct(const Records& records, const Names& cells, const std::string& what,
               std::string_view advice) {
  std::map<std::string, std::string> by_likeness;
  std::set<std::string_view> seen;
  for (std::size_t row = 0; row < cells.size(); ++row) {
    if (!seen.insert(cells[row]).second) continue;
    const std::string name = plain_name(cells[row]), key = likeness(name);
    const auto [first, is_new] = by_likeness.emplace(key, name);
    if (first->second != name) {
      fail("{}: {} is '{}', but '{}' further up; spell it one way{}", records.place(row), what,
           name, first->second, advice);
    }
    if (!is_new) continue;
    if (name.empty()) fail("{}: {} is missing", records.place(row), what);
    for (const char* missing : {"na", "n/a", "#n/a", "nan", "null", "?"}) {
      if (key == missing)
        fail("{}: {} is '{}', which means missing; fill it in{}", records.place(row), what, name,
             advice);
    }
  }
  Names names;
  for (const auto& [key, name] : by_likeness) names.push_back(name);
  if (std::ranges::all_of(names, is_whole))
    std::ranges::stable_sort(names, {},
                             [](const auto& name) { return *parse<std::int64_t>(name); });
  return names;
}

NDArray indices_of(const Records& records, const Names& cells, const std::string& what,
                   const Names& names) {
  std::map<std::string, std::int64_t> positions;
  for (const std::string& name : names) positions.emplace(name, positions.size());
  std::vector<std::int64_t> indices;
  for (const std::string& cell : cells) {
    auto found = positions.find(cell);
    if (found == positions.end()) found = positions.find(plain_name(cell));
    const std::int64_t row = std::ssize(indices);
    if (cell.empty()) fail("{}: {} is missing", records.place(row), what);
    if (found == positions.end()) {
      fail("{}: {} is '{}', which is not among the model's {}, such as '{}'", records.place(row),
           what, cell, names.size(), names.front());
    }
    indices.push_back(found->second);
  }
  return array(indices);
}

std::string category_name(const Records& records, std::size_t column) {
  const std::string& name = records.header.categories[column];
  return name.empty() ? fmt::format("text column {}", column) : fmt::format("feature '{}'", name);
}

// Labels that came as an array, as a vector of i64.
NDArray whole_labels(const Records& records) {
  if (is_one_hot(records.labels)) return argmax(records.labels, 1);
  if (records.labels.size() != records.count) {
    fail(
        "'{}': labels of shape {} are neither one class for each example nor one-hot; set "
        "model.loss to one that takes them",
        records.file, records.labels.shape());
  }
  const NDArray labels = records.labels.ravel(), whole = labels.astype(i64);
  if (const std::int64_t row = first_index(whole.as(f64) != labels); row >= 0) {
    fail("{}: the label {} is not a class; to predict numbers, set model.loss to \"mse\"",
         records.place_of_label(row), labels.at<double>({row}));
  }
  return whole;
}

Names listed_classes(const Value& listed) {
  Names classes;
  std::set<std::string> seen;
  for (const Value& entry : listed.one_or_more()) {
    classes.push_back(entry.is(Value::Kind::integer) ? std::to_string(entry.whole)
                                                     : plain_name(entry.text()));
    if (!seen.insert(classes.back()).second) entry.refuse("'{}' is listed twice", classes.back());
  }
  if (classes.size() < 2) listed.refuse("must list two classes or more");
  return classes;
}

}  // namespace

bool is_one_hot(const NDArray& labels) {
  return labels.rank() == 2 && labels.dim(1) > 1 &&
         all(logical_and(count_nonzero(labels, 1) == 1, max(labels, 1) == 1)).item<bool>();
}

Names find_classes(const Records& records, const Value& listed) {
  if (listed) return listed_classes(listed);
  Names classes;
  if (records.labels.defined()) {
    for (const std::int64_t label : unique(whole_labels(records)).to_vector<std::int64_t>())
      classes.push_back(std::to_string(label));
  } else {
    classes = distinct(records, records.classes, "the label", ", or list data.classes");
    if (const auto fraction = std::ranges::find_if(classes, is_fraction);
        fraction != classes.end()) {
      fail(
          "'{}': the label {} is not a class; to predict numbers, set model.loss to \"mse\", or "
          "else list data.classes",
          records.file, *fraction);
    }
  }
  if (classes.size() < 2) fail("'{}': every label is '{}'", records.file, classes.front());
  return classes;
}

NDArray class_indices(const Records& records, const Names& classes) {
  if (!records.labels.defined()) return indices_of(records, records.classes, "the label", classes);
  // A number is a class's name if the names are numbers, and otherwise its position.
  const bool goes_by_name = std::ranges::all_of(classes, is_whole);
  std::map<std::int64_t, std::int64_t> positions;
  for (std::int64_t i = 0; i < std::ssize(classes); ++i)
    positions[goes_by_name ? *parse<std::int64_t>(classes[i]) : i] = i;

  std::vector<std::int64_t> labels = whole_labels(records).to_vector<std::int64_t>();
  for (std::int64_t row = 0; row < records.count; ++row) {
    const auto found = positions.find(labels[row]);
    if (found == positions.end()) {
      fail("{}: the label {} is not among the model's {} classes, from {} to {}",
           records.place_of_label(row), labels[row], classes.size(), positions.begin()->first,
           positions.rbegin()->first);
    }
    labels[row] = found->second;
  }
  return array(labels);
}

Names find_categories(const Records& records, std::size_t column) {
  const std::string what = category_name(records, column);
  Names names = distinct(records, records.categories[column], what, "");
  if (names.size() > most_categories) {
    fail("'{}': {} has {} different values, and the limit is {}; move it to skip_columns",
         records.file, what, names.size(), most_categories);
  }
  return names;
}

NDArray category_indices(const Records& records, std::size_t column, const Names& categories) {
  return indices_of(records, records.categories[column], category_name(records, column),
                    categories);
}

}  // namespace nd::trainer
