#pragma once

#include <nd/core/ndarray.h>

// Distances between arrays. Floats keep their dtype and integers give f64.

namespace nd {

/// A way to compare two vectors `x` and `y`.
enum class Metric : std::uint8_t {
  euclidean,          ///< `norm2(x - y)`.
  squared_euclidean,  ///< Its square.
  manhattan,          ///< `norm1(x - y)`.
  chebyshev,          ///< `norm_max(x - y)`.
  cosine_similarity,  ///< `x.y / (norm2(x) * norm2(y))`; 0 if either is all zeros.
  cosine,             ///< 1 minus the cosine similarity.
  hamming,            ///< The fraction of places where `x != y`.
  jaccard,            ///< `1 - sum(minimum(x, y)) / sum(maximum(x, y))`; 0 if both are all zeros.
};

/// Compares `a` with `b`, which broadcast, over `axes`: by default all of them. It takes one pass
/// and makes no temporary array.
[[nodiscard]] ND_API NDArray distance(const NDArray& a, const NDArray& b, Metric metric,
                                      const Axes& axes = {}, ReduceOptions options = {});

/// Compares every row of `a`, [N, D], with every row of `b`, [M, D], and gives [N, M]. Differences
/// are taken directly, so near neighbours keep their accuracy and a row is at 0 from itself.
[[nodiscard]] ND_API NDArray all_pairs(const NDArray& a, const NDArray& b,
                                       Metric metric = Metric::euclidean);

/// `a` divided by its `norm2` over `axes`. Where that is 0, the zeros stay.
[[nodiscard]] ND_API NDArray unit_vector(const NDArray& a, const Axes& axes = {});

/// @name `distance` under ND4J's names
/// @{
[[nodiscard]] inline NDArray euclidean_distance(const NDArray& a, const NDArray& b,
                                                const Axes& axes = {}, ReduceOptions options = {}) {
  return distance(a, b, Metric::euclidean, axes, options);
}
[[nodiscard]] inline NDArray manhattan_distance(const NDArray& a, const NDArray& b,
                                                const Axes& axes = {}, ReduceOptions options = {}) {
  return distance(a, b, Metric::manhattan, axes, options);
}
[[nodiscard]] inline NDArray cosine_similarity(const NDArray& a, const NDArray& b,
                                               const Axes& axes = {}, ReduceOptions options = {}) {
  return distance(a, b, Metric::cosine_similarity, axes, options);
}
[[nodiscard]] inline NDArray cosine_distance(const NDArray& a, const NDArray& b,
                                             const Axes& axes = {}, ReduceOptions options = {}) {
  return distance(a, b, Metric::cosine, axes, options);
}
[[nodiscard]] inline NDArray hamming_distance(const NDArray& a, const NDArray& b,
                                              const Axes& axes = {}, ReduceOptions options = {}) {
  return distance(a, b, Metric::hamming, axes, options);
}
[[nodiscard]] inline NDArray jaccard_distance(const NDArray& a, const NDArray& b,
                                              const Axes& axes = {}, ReduceOptions options = {}) {
  return distance(a, b, Metric::jaccard, axes, options);
}
/// @}

}  // namespace nd
