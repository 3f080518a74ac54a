#include <nd/kernel/fail.h>
#include <nd/kernel/parallel.h>
#include <nd/nn/data.h>
#include <nd/ops/create.h>
#include <nd/ops/index.h>

#include <algorithm>
#include <cmath>

namespace nd::nn {
namespace {

struct Field {
  const char* name;
  NDArray DataSet::*array;
  bool is_mask;
};

constexpr Field fields[] = {{"features", &DataSet::features, false},
                            {"labels", &DataSet::labels, false},
                            {"features_mask", &DataSet::features_mask, true},
                            {"labels_mask", &DataSet::labels_mask, true}};

template <class Function>
DataSet transform(const DataSet& data, const Function& function) {
  static_cast<void>(data.size());
  DataSet result;
  for (const Field& field : fields) {
    if ((data.*field.array).defined()) result.*field.array = function(data.*field.array);
  }
  return result;
}

Shape with_length(Shape shape, std::int64_t length) {
  shape[0] = length;
  return shape;
}

// Each epoch has a generator of its own: the child that the seed's would give after that many
// draws.
Random generator_for(std::uint64_t seed, std::int64_t epoch) {
  Random parent(seed);
  ArrayMap state = parent.state();
  state["draws"] = scalar(static_cast<std::uint64_t>(epoch));
  parent.load_state(state);
  return parent.split();
}

}  // namespace

std::int64_t DataSet::size() const {
  for (const Field& field : fields) {
    const NDArray& array = this->*field.array;
    if (array.defined() && (array.rank() == 0 || array.dim(0) != features.dim(0))) {
      fail<ShapeError>(
          "DataSet: {} of shape {} and features of shape {} must have the same examples along axis "
          "0",
          field.name, array.shape(), features.shape());
    }
  }
  return features.dim(0);
}

DataSet DataSet::slice(Range examples) const {
  return transform(*this, [&](const NDArray& array) { return array(examples); });
}

DataSet DataSet::take(const NDArray& indices) const {
  if (indices.rank() != 1)
    fail<ShapeError>("DataSet::take: the indices must be a vector, not {}", indices.shape());
  return transform(*this, [&](const NDArray& array) { return nd::take(array, indices, 0); });
}

DataSet DataSet::shuffled(Random& rng) const { return take(rng.permutation(size())); }

DataSet DataSet::sample(Int count, Random& rng, const ChoiceOptions& options) const {
  return take(rng.choice(size(), {count}, options));
}

DataSplit DataSet::split(double fraction) const {
  const double rounded = std::round(fraction * static_cast<double>(size()));
  if (!(rounded >= 1 && rounded < static_cast<double>(size()))) {
    fail("DataSet::split: a fraction of {} of {} examples must leave some in both parts", fraction,
         size());
  }
  const auto count = static_cast<std::int64_t>(rounded);
  return {slice(range(0, count)), slice(range(count, none))};
}

DataSplit DataSet::fold(Int index, Int folds) const {
  if (folds < 2 || folds > size()) {
    fail("DataSet::fold: {} folds of {} examples; there must be from 2 to that many", folds.value,
         size());
  }
  if (index < 0 || index >= folds)
    fail<IndexError>("DataSet::fold: there is no fold {} of {}", index.value, folds.value);
  const auto start_of = [&](std::int64_t k) {
    return k * (size() / folds) + std::min(k, size() % folds);
  };
  const std::int64_t start = start_of(index);
  const std::int64_t stop = start_of(index + 1);
  return {merge({slice(range(0, start)), slice(range(stop, none))}), slice(range(start, stop))};
}

DataSet DataSet::merge(const std::vector<DataSet>& parts) {
  if (parts.empty()) fail("DataSet::merge: there must be at least one part");
  DataSet result;
  for (const Field& field : fields) {
    const auto model = std::find_if(parts.begin(), parts.end(), [&](const DataSet& part) {
      return (part.*field.array).defined();
    });
    if (model == parts.end()) continue;
    std::vector<NDArray> arrays;
    for (const DataSet& part : parts) {
      const std::int64_t length = part.size();
      const NDArray& like = (*model).*field.array;
      if ((part.*field.array).defined()) {
        arrays.push_back(part.*field.array);
      } else if (field.is_mask && like.rank() > 0) {
        arrays.push_back(ones(with_length(like.shape(), length), like.dtype()));
      } else {
        fail("DataSet::merge: part {} lacks the {} that others have", arrays.size(), field.name);
      }
    }
    result.*field.array = concat(arrays);
  }
  return result;
}

Minibatches::Minibatches(DataSet data, const MinibatchOptions& options)
    : data_(std::move(data)), options_(options) {
  if (options.batch_size < 1)
    fail("Minibatches: the batch size is {}, but must be positive", options.batch_size);
  const std::int64_t length = std::min(options.batch_size, data_.size());
  if (options.drop_last && length < options.batch_size) {
    fail("Minibatches: {} examples fill no batch of {}, and drop_last would drop them all", length,
         options.batch_size);
  }
  options_.batch_size = std::max<std::int64_t>(length, 1);
  buffers_ = transform(data_, [&](const NDArray& array) {
    const bool converts = &array == &data_.features && options.dtype;
    return NDArray(with_length(array.shape(), length), converts ? *options.dtype : array.dtype());
  });
}

std::int64_t Minibatches::size() const {
  const std::int64_t examples = data_.features.dim(0);
  return options_.drop_last ? examples / options_.batch_size
                            : kernel::ceil_div(examples, options_.batch_size);
}

const DataSet& Minibatches::batch(Int epoch, Int index) {
  if (epoch < 0 || index < 0 || index >= size()) {
    fail<IndexError>(
        "Minibatches: there is no batch {} in epoch {}: epochs count from 0 and have {} batches",
        index.value, epoch.value, size());
  }
  if (epoch != ordered_epoch_) {
    order_ = options_.shuffle ? generator_for(options_.seed, epoch).permutation(data_.size())
                              : arange(data_.size());
    ordered_epoch_ = epoch;
  }
  const std::int64_t start = index * options_.batch_size;
  indices_ = order_(range(start, start + options_.batch_size)).read_only();
  batch_ = buffers_.slice(range(0, indices_.size()));
  for (const Field& field : fields) {
    const NDArray& source = data_.*field.array;
    if (!source.defined()) continue;
    NDArray& target = batch_.*field.array;
    if (source.dtype() == target.dtype()) {
      nd::take(source, indices_, 0, target);
    } else {
      target.assign(nd::take(source, indices_, 0));
    }
  }
  return batch_;
}

}  // namespace nd::nn
