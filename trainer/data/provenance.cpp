#include "data/provenance.h"

#include <nd/ops/create.h>
#include <nd/ops/sort.h>

#include "base/archive.h"
#include "base/checksum.h"

namespace nd::trainer {
namespace {

std::uint32_t checksum_of(const Examples& examples) {
  Checksum sum;
  for (const NDArray* part : {&examples.features, &examples.labels, &examples.rows}) sum.add(*part);
  return sum.value();
}

}  // namespace

Rows Holdout::split(std::int64_t count) const {
  if (share == 0) return {arange(count)};
  const nn::DataSplit parts = nn::DataSet{Random(seed).permutation(count)}.split(1 - share);
  return {sort(parts.train.features), sort(parts.test.features)};
}

Provenance::Provenance(const Holdout& holdout, const Examples& train)
    : holdout_(holdout), examples_(train.size()), checksum_(checksum_of(train)) {}

Provenance::Provenance(const ArrayMap& state)
    : holdout_{entry(state, "holdout").item<double>(), entry(state, "seed").item<std::uint64_t>()},
      examples_(entry(state, "examples").item<std::int64_t>()),
      checksum_(entry(state, "checksum").item<std::uint32_t>()) {}

ArrayMap Provenance::state() const {
  return {{"holdout", scalar(holdout_.share)},
          {"seed", scalar(holdout_.seed)},
          {"examples", scalar(examples_)},
          {"checksum", scalar(checksum_)}};
}

void Provenance::check_unchanged(const Provenance& later) const {
  if (later.examples_ != examples_)
    fail("the training data has changed from {} examples to {}", examples_, later.examples_);
  if (later.checksum_ == checksum_) return;
  if (holdout_.share > 0 && later.holdout_.seed != holdout_.seed)
    fail("train.seed has changed from {}, so other rows would be held out", holdout_.seed);
  fail("the training data has changed in its values, or in the order of its rows");
}

}  // namespace nd::trainer
