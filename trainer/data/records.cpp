#include "data/records.h"

#include <nd/core/settings.h>
#include <nd/io.h>
#include <nd/ops/compare.h>
#include <nd/ops/index.h>

#include <algorithm>

#include "base/checksum.h"
#include "base/text.h"

namespace nd::trainer {
namespace {

enum class Format : std::uint8_t { csv, text, array, archive };

Format format_of(const Value& source, const std::string& path) {
  if (const Value& format = source["format"]) {
    constexpr Format formats[] = {Format::csv,   Format::text,    Format::array,
                                  Format::array, Format::archive, Format::archive};
    return formats[format.choice({"csv", "text", "idx", "npy", "npz", "safetensors"})];
  }
  std::string name = folded(path);
  if (name.ends_with(".gz")) name.resize(name.size() - 3);
  if (name.ends_with(".npz") || name.ends_with(".safetensors")) return Format::archive;
  if (name.ends_with(".npy") || name.ends_with(".idx")) return Format::array;
  if (name.ends_with(".csv") || name.ends_with(".tsv")) return Format::csv;
  if (source["label"] && !source["array"]) return Format::csv;
  return name.ends_with(".txt") ? Format::text : Format::array;
}

// A key that the format has no use for would otherwise be passed over in silence.
void refuse_unused_keys(const Value& source, Format format) {
  const auto only_for = [&](bool is_used, const char* formats, const Names& keys) {
    for (const std::string& key : keys) {
      if (!is_used && source[key]) source[key].refuse("only {} files have a use for it", formats);
    }
  };
  only_for(format == Format::csv, "CSV",
           {"columns", "skip_columns", "text_columns", "text", "delimiter", "decimal", "header",
            "skip_lines"});
  only_for(format == Format::archive, "npz and safetensors", {"array"});
  only_for(format == Format::csv || format == Format::archive, "CSV, npz and safetensors",
           {"label"});
  if (source["label"] && source["labels_file"]) source["label"].refuse("labels_file is given too");
}

void read_lines(Records& records) {
  const std::string text = read_text(records.file);
  std::int64_t number = 1;
  for (std::size_t start = 0; start < text.size(); ++number) {
    const std::size_t end = std::min(text.find('\n', start), text.size());
    std::string line = text.substr(start, end - start);
    start = end + 1;
    if (line.find_first_not_of(" \t") == std::string::npos) continue;
    records.texts.push_back(std::move(line));
    records.lines.push_back(number);
  }
}

void read_archive(const Value& source, Labels labels, Records& records) {
  ArrayMap arrays = load_all(records.file, {.mmap = true});
  Names names;
  for (const auto& [name, array] : arrays) names.push_back(name);
  const auto named = [&](const Value& name) {
    const std::string& text = name.text();
    const std::string place = fmt::format("{}: '{}'", name.place, records.file);
    return arrays[arrays.contains(text) ? text : names[find_name(place, "array", text, names)]];
  };
  const Value& label = source["label"];
  if (labels != Labels::none && label && !source["labels_file"]) records.labels = named(label);
  if (source["array"] && arrays.size() > 1) {
    records.features = named(source["array"]);
    return;
  }
  if (label) arrays.erase(label.text());
  if (arrays.size() != 1)
    source.refuse("set array to the one with the features: '{}' has {}", records.file,
                  names.size());
  records.features = arrays.begin()->second;
}

// The row-major position of the first NaN or infinity, or -1.
std::int64_t first_nonfinite(const NDArray& a) {
  if (!a.defined() || !is_floating(a.dtype())) return -1;
  const std::int64_t step = rows_at_once(a);
  for (std::int64_t row = 0; row < a.dim(0); row += step) {
    const std::int64_t at = first_index(logical_not(isfinite(a(range(row, row + step)))));
    if (at >= 0) return row * (a.size() / a.dim(0)) + at;
  }
  return -1;
}

void check_finite(const Records& records, bool are_labels) {
  const NDArray& values = are_labels ? records.labels : records.features;
  const std::int64_t at = first_nonfinite(values);
  if (at < 0) return;
  const std::int64_t width = values.size() / records.count, row = at / width, column = at % width;
  const Names& names = are_labels ? records.header.labels : records.header.features;
  const bool has_name = column < std::ssize(names) && !names[column].empty();
  fail("{}: {} {} is missing or not finite",
       are_labels ? records.place_of_label(row) : records.place(row),
       are_labels ? "label" : "feature",
       has_name ? "'" + names[column] + "'" : std::to_string(column));
}

}  // namespace

std::string Records::place(std::int64_t row) const {
  return lines.empty() ? fmt::format("'{}': row {}", file, row)
                       : fmt::format("'{}': line {}", file, lines[row]);
}

std::string Records::place_of_label(std::int64_t row) const {
  return labels_file.empty() ? place(row) : fmt::format("'{}': row {}", labels_file, row);
}

Records read_records(const Value& source, Labels labels, const Header* known) {
  Records records{.file = source.need("file").path()};
  const Format format = format_of(source, records.file);
  if (known == nullptr) refuse_unused_keys(source, format);
  // Otherwise the reader would meet the classes first, and complain that they are not numbers.
  if (format == Format::csv && labels != Labels::none && !source["label"] &&
      !source["labels_file"] && !source["text"]) {
    source.refuse("'{}' has no labels; set label", records.file);
  }
  if (format == Format::csv) read_table(source, labels, known, records);
  if (format == Format::text) read_lines(records);
  if (format == Format::archive) read_archive(source, labels, records);
  if (format == Format::array) records.features = load(records.file, {.mmap = true});

  const NDArray& features = records.features;
  if (features.defined() && features.rank() == 0) fail("'{}' holds only one number", records.file);
  records.count = features.defined() ? features.dim(0) : std::ssize(records.texts);
  if (records.count == 0) fail("'{}' holds no examples", records.file);
  check_finite(records, /*are_labels=*/false);
  if (labels == Labels::none) return records;

  if (source["labels_file"]) {
    records.labels_file = source["labels_file"].path();
    records.labels = load(records.labels_file, {.mmap = true});
  }
  if (records.labels.defined()) {
    if (records.labels.rank() == 0 || records.labels.dim(0) != records.count ||
        records.labels.size() == 0) {
      fail("'{}' holds {} examples, but their labels have shape {}", records.file, records.count,
           records.labels.shape());
    }
    check_finite(records, /*are_labels=*/true);
  } else if (records.classes.empty() && records.texts.empty()) {
    source.refuse("'{}' has no labels; set {}", records.file,
                  format == Format::array ? "labels_file" : "label");
  }
  return records;
}

}  // namespace nd::trainer
