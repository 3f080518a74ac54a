#pragma once

#include <nd/core/ndarray.h>

#include <string_view>

#include "data/examples.h"

namespace nd::nn::tabular {

/// An f64 matrix of any strides. One that has a single column repeats it.
class Matrix {
 public:
  /// `aligned` has the rank of the examples' data.
  Matrix(const Examples& examples, const NDArray& aligned)
      : array_(examples.rows(aligned.as(f64))),
        data_(array_.data<const double>()),
        row_stride_(array_.stride(0)),
        column_stride_(array_.dim(1) == 1 ? 0 : array_.stride(1)) {}

  [[nodiscard]] std::int64_t columns() const { return array_.dim(1); }
  double operator()(std::int64_t row, std::int64_t column = 0) const {
    return data_[row * row_stride_ + column * column_stride_];
  }

 private:
  NDArray array_;
  const double* data_;
  std::int64_t row_stride_;
  std::int64_t column_stride_;
};

/// A checked batch of yes-or-no outputs.
class BinaryBatch {
 public:
  /// Throws ValueError for a bad label, a NaN score or, if `needs_probabilities`, one outside
  /// [0, 1].
  BinaryBatch(std::string_view op, const NDArray& labels, const NDArray& scores,
              const NDArray& mask, int axis, bool needs_probabilities);

  [[nodiscard]] std::size_t outputs() const {
    return static_cast<std::size_t>(examples_.columns());
  }

  /// Calls `visit(output, is_positive, score, weight)` for each entry that is not masked out.
  template <class Visitor>
  void for_each(const Visitor& visit) const {
    const std::int64_t columns = examples_.columns();
    const bool has_indices = labels_.columns() != columns;
    for (std::int64_t i = 0; i < examples_.count(); ++i) {
      for (std::int64_t k = 0; k < columns; ++k) {
        if (weights_(i, k) == 0) continue;
        const bool is_positive = labels_(i, k) == (has_indices ? static_cast<double>(k) : 1);
        visit(static_cast<std::size_t>(k), is_positive, scores_(i, k), weights_(i, k));
      }
    }
  }

 private:
  Examples examples_;
  Matrix labels_;
  Matrix scores_;
  Matrix weights_;
};

/// `label` as an index. Throws ValueError unless it is a whole number from 0 to `classes - 1`.
std::int64_t checked_class(std::string_view op, std::string_view what, double label,
                           std::int64_t classes);

/// `output` as an index. Throws IndexError unless it is below `outputs`.
std::size_t checked_output(std::string_view op, std::int64_t output, std::size_t outputs);

/// Throws ValueError if a metric that has seen `known` outputs, and not 0, is given another number.
void check_outputs(std::string_view op, std::size_t known, std::size_t given);

/// `part / whole`, or 0 if `whole` is.
inline double share(double part, double whole) { return whole == 0 ? 0 : part / whole; }

}  // namespace nd::nn::tabular
