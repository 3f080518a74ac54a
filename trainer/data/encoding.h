#pragma once

#include <nd/nn/data.h>
#include <nd/nn/scalers.h>

#include <memory>

#include "data/records.h"
#include "data/vocabulary.h"

namespace nd::trainer {

/// What a model predicts.
enum class Task : std::uint8_t { classes, numbers, next_token };

/// Some rows of a file as numbers, not yet scaled. They share the memory of a mapped file.
struct Examples {
  NDArray features;  ///< For each row of the file; for texts, all their tokens in one vector.
  NDArray labels;    ///< For each row of the file.
  NDArray rows;      ///< The row from which each example comes.
  std::vector<Range> spans;  ///< For texts: where in `features` each example lies.

  [[nodiscard]] std::int64_t size() const { return rows.size(); }
};

/// How records become a network's input: all that a model takes from its training data.
class Encoding {
 public:
  /// Fits to the given rows of `records`, as the config's `data` table says.
  Encoding(const Value& data, Task task, const Records& records, const NDArray& rows);
  /// The encoding that gave `state`.
  Encoding(const Value& data, const ArrayMap& state);

  /// The scalers' statistics, and under "names." what does not depend on rounding.
  [[nodiscard]] ArrayMap state() const;

  /// The examples in the given rows. With `keep_whole`, each text is one example however long.
  [[nodiscard]] Examples encode(const Records& records, const NDArray& rows,
                                bool keep_whole = false) const;
  /// Some of the examples, scaled. Features are [batch, inputs], or padded tokens with a mask.
  [[nodiscard]] nn::DataSet batch(const Examples& examples, const NDArray& indices,
                                  DType dtype) const;
  /// Scaled labels or predictions in the units of the file.
  [[nodiscard]] NDArray revert_labels(const NDArray& scaled) const;

  [[nodiscard]] Task task() const { return task_; }
  [[nodiscard]] const Header& header() const { return header_; }
  /// The class names; for `Task::next_token`, the vocabulary.
  [[nodiscard]] const Names& classes() const {
    return task_ == Task::next_token ? vocabulary_.names() : classes_;
  }
  /// The number of different tokens, or 0 if the input is not text.
  [[nodiscard]] std::int64_t vocabulary_size() const { return std::ssize(vocabulary_.names()); }
  /// The shape of an example's features, with its categories one-hot.
  [[nodiscard]] const Shape& example_shape() const { return example_shape_; }
  /// The number of classes, or of numbers in a label.
  [[nodiscard]] std::int64_t label_width() const { return label_width_; }

 private:
  void read_options(const Value& data);
  void encode_texts(const Records& records, bool keep_whole, Examples& examples) const;
  [[nodiscard]] NDArray features_of(const Records& records) const;

  Task task_ = Task::classes;
  Header header_;
  Names classes_;
  Vocabulary vocabulary_;
  std::vector<Names> categories_;
  Shape example_shape_;
  std::int64_t label_width_ = 0;

  std::int64_t length_ = 0;
  std::size_t scaling_ = 0;
  std::size_t label_scaling_ = 0;
  std::unique_ptr<nn::Scaler> scaler_;
  std::unique_ptr<nn::Scaler> label_scaler_;
};

}  // namespace nd::trainer
