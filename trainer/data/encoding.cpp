#include "data/encoding.h"

#include <nd/ops/create.h>
#include <nd/ops/index.h>

#include <algorithm>

#include "base/archive.h"
#include "base/checksum.h"
#include "data/classes.h"

namespace nd::trainer {
namespace {

const Names scaling_names = {"none", "standard", "min_max", "image"};
enum Scaling : std::uint8_t { unscaled, standard, min_max, image };

NDArray flat_rows(const NDArray& a, const NDArray& rows) {
  return take(a, rows, 0).reshape({rows.size(), -1});
}

// Without `rows` the scaler is left for `load_state` to fill.
template <class Scaler>
std::unique_ptr<nn::Scaler> fit_in_pieces(const NDArray& a, const NDArray& rows) {
  auto scaler = std::make_unique<Scaler>();
  for (std::int64_t first = 0; first < rows.size(); first += rows_at_once(a))
    scaler->partial_fit(flat_rows(a, rows(range(first, first + rows_at_once(a)))));
  return scaler;
}

std::unique_ptr<nn::Scaler> make_scaler(std::size_t scaling, const NDArray& a = {},
                                        const NDArray& rows = {}) {
  if (scaling == standard) return fit_in_pieces<nn::StandardScaler>(a, rows);
  if (scaling == min_max) return fit_in_pieces<nn::MinMaxScaler>(a, rows);
  return scaling == image ? std::make_unique<nn::ImageScaler>() : nullptr;
}

NDArray scaled(const nn::Scaler* scaler, const NDArray& a, DType dtype) {
  if (scaler == nullptr) return a.as(dtype);
  // The scaler gives floats their own dtype and integers f32, and narrowing must come after it.
  const bool widens = dtype == f64 || is_floating(a.dtype());
  return scaler->transform(widens ? a.as(promote(a.dtype(), dtype)) : a).as(dtype);
}

Shape shape_of_one(const NDArray& a) {
  Shape shape = a.shape();
  shape.erase(0);
  return shape.empty() ? Shape{1} : shape;
}

// Names are saved as bytes, because a CSV file need not be UTF-8, which metadata must be.
NDArray pack(const Names& names) {
  std::vector<std::uint8_t> bytes;
  for (const std::string& name : names)
    bytes.insert(bytes.end(), name.c_str(), &name.c_str()[name.size() + 1]);
  return array(bytes);
}

Names unpack(const NDArray& bytes) {
  Names names(1);
  for (const std::uint8_t byte : bytes.to_vector<std::uint8_t>()) {
    if (byte == 0) {
      names.emplace_back();
    } else {
      names.back() += static_cast<char>(byte);
    }
  }
  names.pop_back();
  return names;
}

bool splits_words(const Value& data) { return data["tokens"].choice({"characters", "words"}) == 1; }

void refuse_keys(const Value& data, const Names& keys, std::string_view reason) {
  for (const std::string& key : keys) {
    if (data[key]) data[key].refuse("it has no use, since {}", reason);
  }
}

}  // namespace

void Encoding::read_options(const Value& data) {
  length_ = data["length"].integer_or(task_ == Task::next_token ? 128 : Value::largest);
  label_scaling_ = data["label_scaling"].choice(scaling_names);
}

Encoding::Encoding(const Value& data, Task task, const Records& records, const NDArray& rows)
    : task_(task), header_(records.header) {
  read_options(data);
  if (task != Task::classes) refuse_keys(data, {"classes"}, "the labels are not classes");
  if (task != Task::numbers) refuse_keys(data, {"label_scaling"}, "the labels are classes");

  if (records.texts.empty()) {
    refuse_keys(data, {"tokens", "length", "vocabulary"}, "the examples are not texts");
    for (std::size_t column = 0; column < records.categories.size(); ++column)
      categories_.push_back(find_categories(records, column));
    const NDArray features = features_of(records);
    if (features.size() == 0) fail("'{}' has no features", records.file);
    example_shape_ = shape_of_one(features);
    scaling_ = features.dtype() == u8 ? image : standard;
    if (data["scaling"]) scaling_ = data["scaling"].choice(scaling_names);
    scaler_ = make_scaler(scaling_, features, rows);
  } else {
    refuse_keys(data, {"scaling", "shape"}, "the examples are texts");
    vocabulary_ = Vocabulary(splits_words(data), records.texts, rows.to_vector<std::int64_t>(),
                             data["vocabulary"].integer_or(20'000));
  }

  if (task == Task::classes) classes_ = find_classes(records, data["classes"]);
  label_width_ = std::ssize(classes());
  if (task == Task::numbers) {
    label_width_ = records.labels.size() / records.count;
    label_scaler_ = make_scaler(label_scaling_, records.labels, rows);
  }
}

Encoding::Encoding(const Value& data, const ArrayMap& state) {
  const auto names = [&](const std::string& key) { return unpack(entry(state, "names." + key)); };
  const NDArray kinds = entry(state, "names.kinds");
  task_ = static_cast<Task>(kinds.at<std::uint8_t>({0}));
  scaling_ = kinds.at<std::size_t>({1});
  label_width_ = kinds.at<std::int64_t>({2});
  example_shape_ = Shape(entry(state, "names.shape").to_vector<std::int64_t>());
  header_ = {names("features"), names("text_columns"), names("labels"), names("text")};
  classes_ = names("classes");
  vocabulary_ = Vocabulary(splits_words(data), names("vocabulary"));
  for (std::size_t column = 0; column < header_.categories.size(); ++column)
    categories_.push_back(names(fmt::format("categories.{}", column)));

  read_options(data);
  scaler_ = make_scaler(scaling_);
  label_scaler_ = make_scaler(label_scaling_);
  if (scaler_) scaler_->load_state(section(state, "scaler."));
  if (label_scaler_) label_scaler_->load_state(section(state, "label_scaler."));
}

ArrayMap Encoding::state() const {
  ArrayMap names{{"kinds", array({std::int64_t(task_), std::int64_t(scaling_), label_width_})},
                 {"shape", array(std::vector(example_shape_.begin(), example_shape_.end()))},
                 {"features", pack(header_.features)},
                 {"text_columns", pack(header_.categories)},
                 {"labels", pack(header_.labels)},
                 {"text", pack(header_.text)},
                 {"classes", pack(classes_)},
                 {"vocabulary", pack(vocabulary_.names())}};
  for (std::size_t column = 0; column < categories_.size(); ++column)
    names[fmt::format("categories.{}", column)] = pack(categories_[column]);
  ArrayMap state;
  add_section(state, "names.", names);
  if (scaler_) add_section(state, "scaler.", scaler_->state());
  if (label_scaler_) add_section(state, "label_scaler.", label_scaler_->state());
  return state;
}

void Encoding::encode_texts(const Records& records, bool keep_whole, Examples& examples) const {
  const bool cuts_into_windows = task_ == Task::next_token && !keep_whole;
  const std::int64_t length = task_ == Task::next_token && keep_whole ? Value::largest : length_;

  std::vector<std::int32_t> tokens{Vocabulary::boundary};
  std::vector<std::int64_t> rows;
  for (const std::int64_t row : examples.rows.to_vector<std::int64_t>()) {
    std::int64_t start = std::ssize(tokens) - 1;
    vocabulary_.append(records.texts[row], tokens);
    const std::int64_t end = std::ssize(tokens) - 1;
    do {
      examples.spans.push_back(range(start, std::min(start + length, end)));
      rows.push_back(row);
      start += length;
    } while (cuts_into_windows && start < end);
  }
  examples.features = array(tokens);
  examples.rows = array(rows);
}

NDArray Encoding::features_of(const Records& records) const {
  if (records.categories.empty()) return records.features;
  std::vector<NDArray> parts{records.features};
  for (std::size_t column = 0; column < categories_.size(); ++column) {
    const Names& names = categories_[column];
    parts.push_back(one_hot(category_indices(records, column, names), names.size(), f64));
  }
  return concat(parts, 1);
}

Examples Encoding::encode(const Records& records, const NDArray& rows, bool keep_whole) const {
  const bool takes_text = vocabulary_size() > 0;
  if (records.texts.empty() == takes_text)
    fail("'{}': the model takes {}", records.file, takes_text ? "text" : "numbers");
  Examples examples{.rows = rows};
  if (records.texts.empty()) {
    examples.features = features_of(records);
    const Shape shape = shape_of_one(examples.features);
    const bool is_one_flat = shape.rank() == 1 || example_shape_.rank() == 1;
    if (shape != example_shape_ &&
        !(is_one_flat && element_count(shape) == element_count(example_shape_))) {
      fail("'{}': its examples have shape {}, but the model was trained on {}", records.file, shape,
           example_shape_);
    }
  } else {
    encode_texts(records, keep_whole, examples);
  }

  if (!records.labels.defined() && records.classes.empty()) return examples;
  if (task_ == Task::classes) examples.labels = class_indices(records, classes_);
  if (task_ == Task::numbers) {
    examples.labels = records.labels;
    if (records.labels.size() != records.count * label_width_) {
      fail("'{}': its labels have shape {}, but the model predicts {} for each example",
           records.file, records.labels.shape(), label_width_);
    }
  }
  return examples;
}

nn::DataSet Encoding::batch(const Examples& examples, const NDArray& indices, DType dtype) const {
  nn::DataSet batch;
  const NDArray rows = take(examples.rows, indices, 0);
  if (examples.labels.defined()) {
    batch.labels = task_ == Task::classes
                       ? take(examples.labels, rows, 0)
                       : scaled(label_scaler_.get(), flat_rows(examples.labels, rows), dtype);
  }
  if (examples.spans.empty()) {
    batch.features = scaled(scaler_.get(), flat_rows(examples.features, rows), dtype);
    return batch;
  }

  const auto padded = [&](const NDArray& tokens) {
    std::vector<NDArray> sequences;
    for (const std::int64_t index : indices.to_vector<std::int64_t>())
      sequences.push_back(tokens(examples.spans[index]));
    return nn::pad_sequences(sequences);
  };
  const nn::PaddedBatch input = padded(examples.features);
  batch.features = input.values;
  batch.features_mask = input.mask;
  if (task_ == Task::next_token) {
    batch.labels = padded(examples.features(range(1, none))).values;
    batch.labels_mask = input.mask;
  }
  return batch;
}

NDArray Encoding::revert_labels(const NDArray& scaled) const {
  return label_scaler_ ? label_scaler_->revert(scaled.as(f64)) : scaled;
}

}  // namespace nd::trainer
