// Between Value and TOML text. This is the only file that sees toml++.

#include <toml++/toml.h>

#include <algorithm>
#include <sstream>

#include "base/text.h"
#include "config/value.h"

namespace nd::trainer {
namespace {

using Kind = Value::Kind;

/// Far more than a config needs, and few enough for any stack.
constexpr int most_levels = 64;
constexpr std::size_t most_bytes = 4 << 20;

struct Origin {
  std::string name;
  std::string folder;
  bool has_lines;
};

std::string place_in(const Origin& origin, std::size_t line, const std::string& path) {
  if (path.empty()) return origin.name;
  if (!origin.has_lines) return fmt::format("{}: {}", origin.name, path);
  return fmt::format("{}:{}: {}", origin.name, line, path);
}

Value convert(const toml::node& node, const Origin& origin, const std::string& path, int level) {
  Value value{.place = place_in(origin, node.source().begin.line, path), .folder = origin.folder};
  if (level > most_levels) value.refuse("a config may nest at most {} levels", most_levels);
  if (const toml::table* table = node.as_table()) {
    value.kind = Kind::table;
    for (const auto& [key, entry] : *table) {
      const std::string name(key.str());
      value.items.push_back(
          convert(entry, origin, path.empty() ? name : path + '.' + name, level + 1));
      value.items.back().key = name;
    }
  } else if (const toml::array* list = node.as_array()) {
    value.kind = Kind::list;
    for (const toml::node& item : *list) {
      value.items.push_back(
          convert(item, origin, fmt::format("{}[{}]", path, value.items.size()), level + 1));
    }
  } else if (const auto* text = node.as_string()) {
    value.kind = Kind::text;
    value.characters = text->get();
  } else if (const auto* integer = node.as_integer()) {
    value.kind = Kind::integer;
    value.whole = integer->get();
    value.real = static_cast<double>(value.whole);
  } else if (const auto* real = node.as_floating_point()) {
    value.kind = Kind::real;
    value.real = real->get();
  } else if (const auto* flag = node.as_boolean()) {
    value.kind = Kind::boolean;
    value.whole = flag->get() ? 1 : 0;
    value.real = static_cast<double>(value.whole);
  } else {
    value.refuse("no setting takes a date or a time; put it in quotes");
  }
  return value;
}

Value parse(std::string_view text, const Origin& origin) {
  try {
    return convert(toml::parse(text), origin, "", 0);
  } catch (const toml::parse_error& error) {
    fail("{}:{}:{}: not valid TOML: {}", origin.name, error.source().begin.line,
         error.source().begin.column, error.description());
  }
}

Value parse_argument(const std::string& key, const std::string& typed) {
  const Origin origin{"command line", "", false};
  try {
    const toml::table table = toml::parse("value = " + typed);
    Value value = convert(*table.get("value"), origin, key, 0);
    if (!value.is(Kind::text) && !value.is(Kind::table)) value.characters = typed;
    return value;
  } catch (const std::runtime_error&) {
    return {.kind = Kind::text, .place = place_in(origin, 0, key), .characters = typed};
  }
}

void append(toml::array& list, const Value& value) {
  toml::array items;
  for (const Value& item : value.items) append(items, item);
  toml::table table;
  switch (value.kind) {
    case Kind::boolean:
      return list.push_back(value.whole != 0);
    case Kind::integer:
      return list.push_back(value.whole);
    case Kind::real:
      return list.push_back(value.real);
    case Kind::text:
      return list.push_back(value.characters);
    case Kind::list:
      return list.push_back(std::move(items));
    case Kind::absent:
    case Kind::table:
      for (std::size_t i = 0; i < items.size(); ++i)
        table.insert(value.items[i].key, std::move(items[i]));
      return list.push_back(std::move(table));
  }
}

}  // namespace

Value load_toml(const std::string& path) {
  const std::string text = read_text(path, most_bytes);
  return parse(text, {path, path.substr(0, path.rfind('/') + 1), true});
}

Value parse_toml(std::string_view text, const std::string& name) {
  return parse(text, {name, "", false});
}

void apply_override(Value& table, const std::string& assignment) {
  const std::size_t equals = assignment.find('=');
  const std::string path = assignment.substr(0, equals);
  if (equals == std::string::npos || path.empty() || std::ranges::count(path, '.') > most_levels)
    fail("command line: '{}' must have the form key=value, as in train.epochs=3", assignment);

  Value* parent = &table;
  std::size_t start = 0;
  for (std::size_t dot; (dot = path.find('.', start)) != std::string::npos; start = dot + 1) {
    const std::string key = path.substr(start, dot - start);
    Value inner = (*parent)[key];
    if (!inner || inner.is(Kind::text)) {
      // updater = "adam" is short for updater = { name = "adam" }.
      Value name = std::exchange(inner, empty_table("command line: " + path.substr(0, dot), key));
      name.key = "name";
      if (name) inner.set(std::move(name));
    }
    if (!inner.is(Kind::table))
      fail("command line: cannot set {}: {} is not a table", path, path.substr(0, dot));
    parent->set(std::move(inner));
    parent = &parent->items.back();
  }
  Value value = parse_argument(path, assignment.substr(equals + 1));
  value.key = path.substr(start);
  parent->set(std::move(value));
}

std::string to_toml(const Value& value) {
  toml::array holder;
  append(holder, value);
  std::ostringstream text;
  text << toml::toml_formatter(holder[0]);
  return text.str();
}

}  // namespace nd::trainer
