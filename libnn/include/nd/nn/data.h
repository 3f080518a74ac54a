#pragma once

#include <nd/core/ndarray.h>
#include <nd/ops/shape.h>
#include <nd/random.h>

#include <optional>
#include <vector>

namespace nd::nn {

struct DataSplit;

/// Examples along axis 0 of up to four arrays, of which all but `features` may be left undefined.
/// Like NDArray, it is a handle. Every member throws ShapeError if the arrays differ in length.
struct ND_API DataSet {
  NDArray features = {};
  NDArray labels = {};
  NDArray features_mask = {};
  NDArray labels_mask = {};

  /// The number of examples.
  [[nodiscard]] std::int64_t size() const;
  /// A view of a range of examples.
  [[nodiscard]] DataSet slice(Range examples) const;
  /// A copy of the examples at a vector of indices.
  [[nodiscard]] DataSet take(const NDArray& indices) const;
  /// A copy in random order.
  [[nodiscard]] DataSet shuffled(Random& rng) const;
  /// A copy of `count` random examples.
  [[nodiscard]] DataSet sample(Int count, Random& rng, const ChoiceOptions& options = {}) const;

  /// Views of the first `fraction` of the examples, rounded to the nearest, and of the rest.
  /// Shuffle first if the order matters. Throws ValueError if either part would be empty.
  [[nodiscard]] DataSplit split(double fraction) const;
  /// Round `index` of `folds`-fold cross-validation: a copy of the other folds, and a view of that
  /// one. The first folds take the examples that are left over.
  [[nodiscard]] DataSplit fold(Int index, Int folds) const;

  /// The examples of `parts`, in order. A part that lacks a mask which others have counts in full.
  [[nodiscard]] static DataSet merge(const std::vector<DataSet>& parts);
};

/// Examples to learn from, and examples held out.
struct DataSplit {
  DataSet train;
  DataSet test;
};

/// Options of Minibatches.
struct MinibatchOptions {
  std::int64_t batch_size = 32;
  bool shuffle = true;
  std::uint64_t seed = 0;
  bool drop_last = false;           ///< Leave out a last batch that is short.
  std::optional<DType> dtype = {};  ///< Convert the features, as `astype` does.
};

/// Cuts a data set into batches. The order depends on the seed and the epoch alone, so a run can
/// resume at any batch. Every batch is a copy in the same buffers: it may be changed freely, and is
/// overwritten by the next.
///
///   for (const DataSet& batch : batches.epoch(3)) step(batch.features, batch.labels);
class ND_API Minibatches {
 public:
  /// Shares the memory of `data`.
  explicit Minibatches(DataSet data, const MinibatchOptions& options = {});
  Minibatches(Minibatches&&) noexcept = default;
  Minibatches& operator=(Minibatches&&) noexcept = default;

  /// The number of batches in an epoch.
  [[nodiscard]] std::int64_t size() const;
  /// One batch. Throws IndexError unless `index` is below `size()`.
  const DataSet& batch(Int epoch, Int index);
  /// Where the examples of the latest batch lie in the data set.
  [[nodiscard]] const NDArray& indices() const { return indices_; }

  /// The batches of one epoch, for a range-based `for`. It is its own iterator.
  struct Epoch {
    Minibatches* batches;
    std::int64_t number;
    std::int64_t index;

    [[nodiscard]] Epoch begin() const { return *this; }
    [[nodiscard]] Epoch end() const { return {batches, number, batches->size()}; }
    const DataSet& operator*() const { return batches->batch(number, index); }
    Epoch& operator++() {
      ++index;
      return *this;
    }
    friend bool operator==(const Epoch&, const Epoch&) = default;
  };
  /// The batches of epoch `number`, for a range-based loop.
  [[nodiscard]] Epoch epoch(Int number) & { return {this, number, 0}; }

 private:
  DataSet data_;
  MinibatchOptions options_;
  DataSet buffers_;
  DataSet batch_;
  NDArray order_;
  NDArray indices_;
  std::int64_t ordered_epoch_ = -1;
};

/// Options of `pad_sequences`.
struct PadSequencesOptions {
  int time_axis = 0;                        ///< Of each sequence. -1 gives ND4J's [N, K, T].
  std::optional<std::int64_t> length = {};  ///< By default that of the longest sequence.
  bool truncate = false;                    ///< Cut longer sequences, rather than refuse them.
  bool align_end = false;                   ///< Pad and cut at the start.
  Scalar value = 0;                         ///< What fills the gaps.
};

/// Sequences of one length.
struct PaddedBatch {
  NDArray values;  ///< The sequences along a new axis 0.
  NDArray mask;    ///< [N, T] of bool: true at the real steps.
};

/// Pads sequences that differ only in length into one batch, of the dtype to which they promote.
[[nodiscard]] ND_API PaddedBatch pad_sequences(ArraySpan sequences,
                                               const PadSequencesOptions& options = {});

/// Options of `undersampling_mask`.
struct UndersamplingOptions {
  double target = 0.5;  ///< The share that the minority should reach, up to 0.5.
  /// Steps judged together, cut from the end. By default all.
  std::optional<std::int64_t> window = {};
  int minority_class = 1;
  int axis = -1;  ///< The class axis of labels of rank 3. 1 for ND4J's [N, K, T].
  /// In a window with no minority step, keep each step with probability `1 - target`, not none.
  bool keep_majority_windows = false;
  /// Keep every step of a window that has a minority step.
  bool spare_minority_windows = false;
};

/// A label mask, [N, T], that evens out two classes in time series. `labels` are 0 or 1: [N, T], or
/// with a class axis of extent 1 or, one-hot, 2. In each example and window every minority step is
/// kept, and each majority step with probability `minority / majority * (1 - target) / target`.
/// Steps that `mask` leaves out stay out and are not counted; kept steps keep its value.
[[nodiscard]] ND_API NDArray undersampling_mask(const NDArray& labels, Random& rng,
                                                const UndersamplingOptions& options = {},
                                                const NDArray& mask = {});

}  // namespace nd::nn
