#pragma once

#include <nd/core/ndarray.h>

#include <optional>
#include <string>
#include <vector>

namespace nd {

/// A column of a CSV file, by its name in the header or by its position. Positions start at 0, and
/// negative ones count from the end.
struct Column {
  std::optional<std::string> name;
  std::int64_t position = 0;

  /// By name, or by position.
  Column(std::string name) : name(std::move(name)) {}
  Column(const char* name) : name(name) {}
  template <Integer T>
  Column(T position) : position(Int(position)) {}
};

/// How `load_csv` reads. What is left unset is worked out from the file.
struct CsvOptions {
  /// The columns that become `Table::values`, in this order. By default, all but those in
  /// `text_columns` and `skip_columns`. A column that is not read may hold anything.
  std::vector<Column> columns = {};
  /// The columns that become `Table::text`, in this order, such as class labels.
  std::vector<Column> text_columns = {};
  /// The columns that the default `columns` leaves out.
  std::vector<Column> skip_columns = {};
  /// By default f64; or i64 or u64 if all cells are integers and f64 would round one of them.
  std::optional<DType> dtype = {};
  /// What separates cells. A space stands for any run of spaces and tabs.
  std::optional<char> delimiter = {};
  /// The decimal mark: '.' or ','. The other one may then group thousands.
  std::optional<char> decimal = {};
  /// Whether the table's first row holds the column names.
  std::optional<bool> header = {};
  /// The number of lines above the table.
  std::optional<std::int64_t> skip_lines = {};
  /// Reads only `columns` and `text_columns`, so that an empty `columns` means no numbers.
  bool only_listed = false;
};

/// A column that is kept as text.
struct TextColumn {
  std::string name;                ///< Empty if the file has no header.
  std::vector<std::string> cells;  ///< One for each row, without quotes or surrounding spaces.
};

/// What `load_csv` found. Rows with nothing in them are left out.
struct Table {
  NDArray values;                   ///< [rows, columns]. An empty cell is NaN.
  std::vector<std::string> names;   ///< One for each column of `values`; none without a header.
  std::vector<TextColumn> text;     ///< One for each of `CsvOptions::text_columns`.
  std::vector<std::int64_t> lines;  ///< The line on which each row starts, counted from 1.
};

/// Reads a table of numbers as people and spreadsheets save it, plain or gzipped. What is ambiguous
/// or not a number is an IoError that gives the file, line and column.
///
///   const nd::Table iris = nd::load_csv("iris.csv", {.text_columns = {"species"}});
[[nodiscard]] ND_API Table load_csv(const std::string& path, const CsvOptions& options = {});

/// Writes a matrix, or a vector as one column, with the shortest digits that read back exactly.
/// Cells are separated by tabs if `path` ends in .tsv, otherwise by commas. `names`, if given, are
/// the header; one that a spreadsheet would run as a formula gets a leading apostrophe, which
/// `load_csv` takes off again. The file is replaced as by `write_file`.
ND_API void save_csv(const std::string& path, const NDArray& values,
                     const std::vector<std::string>& names = {});

}  // namespace nd
