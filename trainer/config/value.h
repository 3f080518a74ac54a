#pragma once

#include <nd/kernel/fail.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace nd::trainer {

using Names = std::vector<std::string>;

/// A node of a config, which knows where it was written. Each accessor refuses a value of another
/// kind, naming that place.
struct Value {
  enum class Kind : std::uint8_t { absent, boolean, integer, real, text, list, table };

  /// The most that a count or a size may be, so that products of two cannot overflow.
  static constexpr std::int64_t largest = 1'000'000'000;

  Kind kind = Kind::absent;
  std::string key;           ///< In the table that holds it.
  std::string place;         ///< Such as "mlp.toml:3: train.epochs".
  std::string folder;        ///< What a relative path starts from.
  std::string characters;    ///< A string; also any value as it was typed on the command line.
  std::int64_t whole = 0;    ///< An integer or a boolean.
  double real = 0;           ///< Any number.
  std::vector<Value> items;  ///< Of a list or a table.

  [[nodiscard]] bool is(Kind other) const { return kind == other; }
  explicit operator bool() const { return kind != Kind::absent; }

  /// @name Tables
  /// An absent value counts as an empty table.
  /// @{

  /// An entry, which may be absent.
  [[nodiscard]] const Value& operator[](std::string_view name) const;
  /// An entry that must be there.
  [[nodiscard]] const Value& need(std::string_view name) const;
  /// Refuses any key that is not `known`, and names the nearest one.
  void allow(const Names& known) const;
  /// Adds an entry, in place of any with the same key.
  void set(Value entry);
  /// Adds those of `parent`'s entries among `keys` that this table lacks.
  void inherit(const Value& parent, const Names& keys);

  /// @}
  /// @name Leaves
  /// @{

  [[nodiscard]] bool flag_or(bool otherwise) const;
  [[nodiscard]] std::int64_t integer(std::int64_t low = 1, std::int64_t high = largest) const;
  [[nodiscard]] std::int64_t integer_or(std::int64_t otherwise, std::int64_t low = 1,
                                        std::int64_t high = largest) const;
  /// A finite number.
  [[nodiscard]] double number() const;
  [[nodiscard]] double number_or(double otherwise) const { return *this ? number() : otherwise; }
  [[nodiscard]] const std::string& text() const;
  /// The position of this string among `known`; 0 if it is absent.
  [[nodiscard]] std::size_t choice(const Names& known) const;
  /// This string as a path, from the folder of the file in which it was written.
  [[nodiscard]] std::string path() const;
  /// The items of a list, or else this value alone, or nothing if it is absent.
  [[nodiscard]] std::vector<Value> one_or_more() const;

  /// @}

  template <class... Values>
  [[noreturn]] void refuse(fmt::format_string<const Values&...> format,
                           const Values&... values) const {
    fail("{}: {}", place, fmt::format(format, values...));
  }

  /// Returns `action()`, and puts this value's place before the message of what that throws.
  template <class Action>
  auto blame(const Action& action) const {
    try {
      return action();
    } catch (const Error& error) {
      refuse("{}", error.what());
    }
  }

 private:
  [[noreturn]] void refuse_kind(std::string_view wanted) const;
};

/// An empty table.
[[nodiscard]] Value empty_table(std::string place, std::string key = {});

/// Reads a TOML file.
[[nodiscard]] Value load_toml(const std::string& path);
/// Reads TOML text, which messages call `name`.
[[nodiscard]] Value parse_toml(std::string_view text, const std::string& name);
/// Carries out "train.epochs=3". What is not a TOML value is a string.
void apply_override(Value& table, const std::string& assignment);
/// A value as TOML. Equal values give the same text, however they were written.
[[nodiscard]] std::string to_toml(const Value& value);

}  // namespace nd::trainer
