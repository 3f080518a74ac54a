#include "config/value.h"

#include <nd/core/settings.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>

namespace nd::trainer {

Value empty_table(std::string place, std::string key) {
  return {.kind = Value::Kind::table, .key = std::move(key), .place = std::move(place)};
}

void Value::refuse_kind(std::string_view wanted) const {
  if (is(Kind::table) || is(Kind::list))
    refuse("must be {}, not a {}", wanted, is(Kind::table) ? "table" : "list");
  refuse("must be {}, not {}{}", wanted, is(Kind::text) ? "the string " : "", to_toml(*this));
}

const Value& Value::operator[](std::string_view name) const {
  static const Value absent;
  if (*this && !is(Kind::table)) refuse_kind("a table");
  const auto found = std::ranges::find(items, name, &Value::key);
  return found == items.end() ? absent : *found;
}

const Value& Value::need(std::string_view name) const {
  const Value& entry = (*this)[name];
  if (!entry) refuse("the key '{}' is missing", name);
  return entry;
}

void Value::allow(const Names& known) const {
  if (*this && !is(Kind::table)) refuse_kind("a table");
  for (const Value& entry : items) {
    const std::string& match = known[find_name(entry.place, "key", entry.key, known)];
    if (match != entry.key) entry.refuse("unknown key '{}'; did you mean '{}'?", entry.key, match);
  }
}

void Value::set(Value entry) {
  std::erase_if(items, [&](const Value& old) { return old.key == entry.key; });
  items.push_back(std::move(entry));
}

void Value::inherit(const Value& parent, const Names& keys) {
  for (const std::string& name : keys) {
    if (!(*this)[name] && parent[name]) items.push_back(parent[name]);
  }
}

bool Value::flag_or(bool otherwise) const {
  if (*this && !is(Kind::boolean)) refuse_kind("true or false");
  return *this ? whole != 0 : otherwise;
}

std::int64_t Value::integer(std::int64_t low, std::int64_t high) const {
  if (!is(Kind::integer)) refuse_kind("an integer");
  if (whole < low) refuse("must be at least {}, not {}", low, whole);
  if (whole > high) refuse("must be at most {}, not {}", high, whole);
  return whole;
}

std::int64_t Value::integer_or(std::int64_t otherwise, std::int64_t low, std::int64_t high) const {
  return *this ? integer(low, high) : otherwise;
}

double Value::number() const {
  if (!is(Kind::integer) && !(is(Kind::real) && std::isfinite(real))) refuse_kind("a number");
  return real;
}

const std::string& Value::text() const {
  if (!is(Kind::text) && characters.empty()) refuse_kind("a string");
  return characters;
}

std::size_t Value::choice(const Names& known) const {
  return *this ? find_name(place, "value", text(), known) : 0;
}

std::string Value::path() const {
  const std::string& name = text();
  if (name.empty()) refuse("must be a path, not an empty string");
  if (std::ranges::any_of(name, [](unsigned char c) { return c < ' '; }))
    refuse("a backslash has made a control character in this path; write / between folders");
  const char* home = std::getenv("HOME");
  if (name.starts_with("~/") && home != nullptr) return home + name.substr(1);
  return name.starts_with('/') ? name : folder + name;
}

std::vector<Value> Value::one_or_more() const {
  if (is(Kind::list)) return items;
  return *this ? std::vector{*this} : std::vector<Value>{};
}

}  // namespace nd::trainer
