#pragma once

#include <nd/io/csv.h>

#include "config/value.h"

namespace nd::trainer {

/// The columns that training read from a CSV file. Later files are matched against their names,
/// which are empty if there was no header.
struct Header {
  Names features;
  Names categories;
  Names labels;
  Names text;
};

/// The rows of a data file, as they are written in it. All numbers are finite.
struct Records {
  std::string file;
  std::string labels_file;
  std::int64_t count = 0;
  std::vector<std::int64_t> lines;  ///< Of each row, if the file is text.
  Header header;

  NDArray features;               ///< Not defined for texts. It may be a mapped file.
  std::vector<Names> categories;  ///< The cells of each column in `text_columns`.
  Names texts;

  NDArray labels;  ///< If they are numbers.
  Names classes;   ///< If they are the cells of a CSV column.

  /// "'iris.csv': line 4", or "'x.npy': row 2" counting from 0.
  [[nodiscard]] std::string place(std::int64_t row) const;
  [[nodiscard]] std::string place_of_label(std::int64_t row) const;
};

/// What to make of the labels.
enum class Labels : std::uint8_t { none, classes, numbers };

/// Reads the file that a `data` table names. `known` is null for the training data.
[[nodiscard]] Records read_records(const Value& source, Labels labels, const Header* known);

/// The part of `read_records` for CSV.
void read_table(const Value& source, Labels labels, const Header* known, Records& records);

}  // namespace nd::trainer
