#pragma once

#include <nd/core/ndarray.h>

#include <string_view>
#include <vector>

namespace nd::updaters {

/// A row-sparse gradient in which every row appears once. Its memory serves every step.
class PackedRows {
 public:
  /// Checks `indices` and `rows` against `table`, and adds up the rows of repeated indices.
  void pack(std::string_view op, const NDArray& table, const NDArray& indices, const NDArray& rows);

  /// The rows of the table, in the order of their first mention.
  [[nodiscard]] const std::vector<std::int64_t>& indices() const { return indices_; }
  /// A row-major gradient with one row for each of `indices()`.
  [[nodiscard]] const NDArray& gradient() const { return gradient_; }

 private:
  void find_places(std::string_view op, const NDArray& indices, std::int64_t height);

  std::vector<std::int64_t> indices_;
  std::vector<std::int64_t> places_;   // for each given index, its position in `indices_`
  std::vector<std::int64_t> buckets_;  // a hash table of positions in `indices_`
  NDArray buffer_;
  NDArray gradient_;
};

}  // namespace nd::updaters
