#pragma once

#include <nd/core/array_map.h>
#include <nd/core/ndarray.h>

#include <cstdint>

namespace nd {

/// Options of `Random::choice`.
struct ChoiceOptions {
  bool replace = true;   ///< Whether an item may be drawn more than once.
  NDArray weights = {};  ///< One non-negative number for each item, of any sum. By default equal.
};

/// A counter-based generator (Philox4x32-10).
///
/// An element's value depends on the seed, the number of earlier draws and its row-major position,
/// and never on the layout or the thread count. Each `fill_` form writes into a given array or view
/// what the plain form returns. Bad parameters are a ValueError, and leave the state as it was.
/// A generator is a small value: a copy repeats the draws, and each thread needs its own.
class ND_API Random {
 public:
  /// The same seed gives the same draws.
  explicit Random(std::uint64_t seed) : seed_(seed) {}

  /// A generator that is independent of this one and of its other children. It counts as a draw.
  [[nodiscard]] Random split();

  /// "seed" and "draws", as u64 arrays of rank 0.
  [[nodiscard]] ArrayMap state() const;
  /// Continues from a `state()`. Throws ValueError if `state` is not one.
  void load_state(const ArrayMap& state);

  friend bool operator==(const Random&, const Random&) = default;

  /// @name Continuous distributions
  /// These need a floating dtype.
  /// @{

  /// Uniform over [0, 1).
  [[nodiscard]] NDArray uniform(const Shape& shape, DType dtype = f32);
  /// Uniform over [low, high). Rounding never gives `high`, unless it equals `low`.
  [[nodiscard]] NDArray uniform(const Shape& shape, double low, double high, DType dtype = f32);
  void fill_uniform(const NDArray& out, double low = 0, double high = 1);

  /// Normal, by default with mean 0 and standard deviation 1.
  [[nodiscard]] NDArray normal(const Shape& shape, DType dtype = f32);
  [[nodiscard]] NDArray normal(const Shape& shape, double mean, double stddev, DType dtype = f32);
  void fill_normal(const NDArray& out, double mean = 0, double stddev = 1);

  /// A normal restricted to within two standard deviations of its mean.
  [[nodiscard]] NDArray truncated_normal(const Shape& shape, double mean = 0, double stddev = 1,
                                         DType dtype = f32);
  void fill_truncated_normal(const NDArray& out, double mean = 0, double stddev = 1);
  /// A normal restricted to the values in [low, high], which may be narrow, far out or infinite.
  [[nodiscard]] NDArray truncated_normal(const Shape& shape, double mean, double stddev, double low,
                                         double high, DType dtype = f32);
  void fill_truncated_normal(const NDArray& out, double mean, double stddev, double low,
                             double high);

  /// `exp` of a normal that has `mean` and `stddev`.
  [[nodiscard]] NDArray log_normal(const Shape& shape, double mean = 0, double stddev = 1,
                                   DType dtype = f32);
  void fill_log_normal(const NDArray& out, double mean = 0, double stddev = 1);

  /// Exponential with mean `1 / rate`. NumPy's parameter is that mean.
  [[nodiscard]] NDArray exponential(const Shape& shape, double rate = 1, DType dtype = f32);
  void fill_exponential(const NDArray& out, double rate = 1);

  /// @}
  /// @name Discrete distributions
  /// These take any dtype that holds their values.
  /// @{

  /// 1 with probability `p`, else 0.
  [[nodiscard]] NDArray bernoulli(const Shape& shape, double p, DType dtype = boolean);
  /// `value` with probability `p`, else 0. With `value = 1 / p` that is a dropout mask.
  void fill_bernoulli(const NDArray& out, double p, Scalar value = 1);
  /// 1 with each element's own probability, else 0.
  [[nodiscard]] NDArray bernoulli(const NDArray& p, DType dtype = boolean);

  /// The number of successes in `trials` tries, at most 2^53, of probability `p`.
  [[nodiscard]] NDArray binomial(const Shape& shape, Int trials, double p, DType dtype = i64);
  void fill_binomial(const NDArray& out, Int trials, double p);

  /// Integers in [low, high), all equally likely.
  [[nodiscard]] NDArray integers(const Shape& shape, Int low, Int high, DType dtype = i64);
  void fill_integers(const NDArray& out, Int low, Int high);

  /// @}
  /// @name Orders and samples
  /// @{

  /// 0 to `count - 1` in random order, as i64.
  [[nodiscard]] NDArray permutation(Int count);
  /// A copy of `a` with its slices along `axis` in random order.
  [[nodiscard]] NDArray permutation(const NDArray& a, Int axis = 0);
  /// Puts the slices of `a` along `axis` in random order, in place.
  void shuffle(const NDArray& a, Int axis = 0);

  /// An i64 array of `shape`, drawn from 0 to `count - 1`.
  [[nodiscard]] NDArray choice(Int count, const Shape& shape, const ChoiceOptions& options = {});
  /// Slices of `a` along axis 0, whose place the axes of `shape` take.
  [[nodiscard]] NDArray choice(const NDArray& a, const Shape& shape,
                               const ChoiceOptions& options = {});

  /// @}

 private:
  std::uint64_t seed_;
  std::uint64_t draws_ = 0;
};

}  // namespace nd
