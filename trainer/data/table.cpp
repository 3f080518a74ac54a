// Which columns of a CSV file are what. The library does the parsing.

#include <algorithm>
#include <set>

#include "data/records.h"

namespace nd::trainer {
namespace {

using Columns = std::vector<Column>;

Columns operator+(Columns a, const Columns& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

bool are_named(const Names& names) { return !names.empty() && !names.front().empty(); }

Columns columns_of(const Value& setting) {
  Columns columns;
  for (const Value& entry : setting.one_or_more()) {
    columns.push_back(entry.is(Value::Kind::integer) ? Column(entry.integer(-Value::largest))
                                                     : Column(entry.text()));
  }
  if (setting && columns.empty() && setting.key == "columns") setting.refuse("the list is empty");
  return columns;
}

// A position holds only for the training file: in a later one, that column's name counts.
Columns columns_of(const Value& setting, const Names& trained) {
  Columns columns = columns_of(setting);
  for (std::size_t i = 0; are_named(trained) && i < std::min(columns.size(), trained.size()); ++i) {
    if (!columns[i].name) columns[i] = trained[i];
  }
  return columns;
}

std::optional<char> character_of(const Value& setting) {
  if (!setting) return std::nullopt;
  if (setting.text() == "\\t") return '\t';
  if (setting.text().size() != 1) setting.refuse("must be one ASCII character");
  return setting.text().front();
}

CsvOptions dialect_of(const Value& source) {
  CsvOptions options{.dtype = f64,
                     .delimiter = character_of(source["delimiter"]),
                     .decimal = character_of(source["decimal"])};
  if (source["header"]) options.header = source["header"].flag_or(true);
  if (source["skip_lines"]) options.skip_lines = source["skip_lines"].integer(0);
  return options;
}

// A model could not find such a column again, and an unnamed one is usually the row number.
void check_names(const std::string& file, const Header& header) {
  const auto is_named = [](const std::string& name) { return !name.empty(); };
  Names names = header.features;
  for (const Names* more : {&header.categories, &header.labels, &header.text})
    names.insert(names.end(), more->begin(), more->end());
  if (std::ranges::none_of(names, is_named)) return;
  std::set<std::string> seen;
  for (const std::string& name : names) {
    if (name.empty())
      fail("'{}': a column has no name; name it, or put its position in skip_columns", file);
    if (!seen.insert(name).second)
      fail("'{}': the column '{}' is there twice, or is chosen twice", file, name);
  }
}

// The columns of `table.values`, which were all but `others`.
Columns columns_read(const Table& table, const Columns& others) {
  if (!table.names.empty()) return {table.names.begin(), table.names.end()};
  const std::int64_t width = table.values.dim(1) + std::ssize(others);
  std::set<std::int64_t> taken;
  for (const Column& other : others) taken.insert(other.position + (other.position < 0) * width);
  Columns columns;
  for (std::int64_t i = 0; i < width; ++i) {
    if (!taken.contains(i)) columns.emplace_back(i);
  }
  return columns;
}

}  // namespace

void read_table(const Value& source, Labels labels, const Header* known, Records& records) {
  const Header trained = known != nullptr ? *known : Header{};
  const Columns label =
      source["labels_file"] ? Columns{} : columns_of(source["label"], trained.labels);
  const Columns categories = columns_of(source["text_columns"], trained.categories);
  const Columns text = columns_of(source["text"], trained.text);
  if (text.size() > 1 || (!text.empty() && (source["columns"] || !categories.empty())))
    source["text"].refuse("a text model reads one column, and no others beside the label");
  const bool has_classes = labels == Labels::classes && label.size() == 1;
  const Columns numbers = labels == Labels::none || has_classes ? Columns{} : label;

  CsvOptions options = dialect_of(source);
  options.text_columns = categories + text + (has_classes ? label : Columns{});
  options.columns = are_named(trained.features)
                        ? Columns(trained.features.begin(), trained.features.end())
                        : columns_of(source["columns"]);
  options.only_listed = !options.columns.empty() || !text.empty() ||
                        (!trained.categories.empty() && trained.features.empty());
  if (!options.only_listed)
    options.skip_columns = columns_of(source["skip_columns"]) + (has_classes ? Columns{} : label);

  Table table;
  if (!options.only_listed) table = load_csv(records.file, options);
  // Without names, a file to predict may have the label column or lack it.
  if (!options.only_listed && labels == Labels::none && categories.empty() &&
      table.values.dim(1) + std::ssize(options.skip_columns) == std::ssize(trained.features)) {
    options.skip_columns.clear();
    table = load_csv(records.file, options);
  }
  // Features and labels are read together, so that they agree on the decimal mark.
  if (options.only_listed || !numbers.empty()) {
    if (!options.only_listed) {
      check_names(records.file, {.features = table.names});
      options.columns = columns_read(table, options.skip_columns + options.text_columns);
    }
    options.columns = options.columns + numbers;
    table = load_csv(records.file, options);
  }

  const std::int64_t width = table.values.dim(1) - std::ssize(numbers);
  table.names.resize(table.values.dim(1));
  Header& header = records.header;
  header.features.assign(table.names.begin(), table.names.begin() + width);
  header.labels.assign(table.names.begin() + width, table.names.end());
  if (text.empty()) records.features = table.values(all, range(0, width));
  if (!numbers.empty()) records.labels = table.values(all, range(width, none));
  records.lines = std::move(table.lines);

  auto column = table.text.begin();
  const auto take_column = [&](Names& names) {
    names.push_back(column->name);
    return std::move(column++->cells);
  };
  while (records.categories.size() < categories.size())
    records.categories.push_back(take_column(header.categories));
  if (!text.empty()) records.texts = take_column(header.text);
  if (has_classes) records.classes = take_column(header.labels);
  check_names(records.file, header);
}

}  // namespace nd::trainer
