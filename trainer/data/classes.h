#pragma once

#include "data/records.h"

// Class labels and the cells of `text_columns`, as indices into lists of names.

namespace nd::trainer {

/// The classes that `listed` gives, if it is present, or else those in `records`, sorted. Refuses
/// labels that look like a slip or a measurement.
[[nodiscard]] Names find_classes(const Records& records, const Value& listed);

/// Each row's class, as i64. Refuses a label that is not among `classes`.
[[nodiscard]] NDArray class_indices(const Records& records, const Names& classes);

/// The same two for one of `records.categories`.
[[nodiscard]] Names find_categories(const Records& records, std::size_t column);
[[nodiscard]] NDArray category_indices(const Records& records, std::size_t column,
                                       const Names& categories);

/// True for a matrix of 0s with one 1 in each row, and more than one column.
[[nodiscard]] bool is_one_hot(const NDArray& labels);

}  // namespace nd::trainer
