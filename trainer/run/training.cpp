#include "run/training.h"

#include <nd/blas.h>
#include <nd/ops/compare.h>
#include <nd/ops/create.h>
#include <nd/ops/reduce.h>
#include <nd/runtime/simd.h>
#include <nd/runtime/threads.h>

#include <algorithm>
#include <cmath>

#include "run/progress.h"

namespace nd::trainer {

namespace {

// Muon refuses what is not a matrix, and a config has no way to make a group.
void leave_vectors_to_adamw(updaters::Updater& muon, const ParameterSet& parameters) {
  updaters::Group vectors{.updater = "adamw"};
  for (std::size_t i = 0; i < parameters.segments().size(); ++i) {
    if (parameters.segments()[i].value.rank() < 2) vectors.positions.push_back(i);
  }
  if (!vectors.positions.empty()) muon.add_group(vectors);
}

}  // namespace

Training::Training(const Config& config, const Ranks& ranks)
    : config_(config),
      ranks_(ranks),
      updater_(make_updater(config)),
      rng_(Random(config.seed).split()),
      step_rng_(0) {
  const Value& description = config.description;
  const Objective objective(description["model"]);
  if (ranks.count() > 1 && objective.loss().name() == "fmeasure")
    description["model"]["loss"].refuse("it takes a batch as a whole, so ranks cannot share one");

  const Records records = read_records(config.training_source, objective.label_kind(), nullptr);
  const Holdout holdout{config.holdout, config.seed};
  const Rows rows =
      config.training_source["holdout"].blame([&] { return holdout.split(records.count); });
  Encoding fitted(description["data"], objective.task_for(records), records, rows.train);
  train_ = fitted.encode(records, rows.train);
  model_.emplace(description, std::move(fitted), Provenance(holdout, train_), rng_);
  model_->layers().use_random(step_rng_);
  if (updater_.name() == "muon") leave_vectors_to_adamw(updater_, model_->layers().parameters());

  const Encoding& encoding = model_->encoding();
  if (!ranks.is_first()) return;
  if (rows.held_out.defined()) test_ = encoding.encode(records, rows.held_out);
  if (config.test_source) {
    const Records test = model_->read(config.test_source, /*with_labels=*/true);
    test_ = encoding.encode(test, arange(test.count));
  }
}

Metadata Training::conditions() const {
  Metadata conditions = step_settings(config_);
  conditions.insert({{"SIMD target", simd_target()},
                     {"BLAS back end", blas::current()},
                     {"threads", std::to_string(num_threads())},
                     {"ranks", std::to_string(ranks_.count())}});
  return conditions;
}

Archive Training::checkpoint() const {
  Archive archive = model_->archive();
  for (const auto& [name, weights] : section(archive.arrays, "network.")) {
    if (!all(isfinite(weights)).item<bool>())
      fail("the weights '{}' are no longer finite; try a lower train.learning_rate", name);
  }
  archive.metadata.merge(conditions());
  add_section(archive.arrays, "updater.", updater_.state());
  add_section(archive.arrays, "random.", rng_.state());
  add_section(archive.arrays, "history.", history_.state());
  add_section(archive.arrays, "run.",
              {{"epoch", scalar(position_.epoch)},
               {"batch", scalar(position_.batch)},
               {"batch_size", scalar(position_.batch_size)},
               {"loss_total", scalar(position_.loss_total)},
               {"loss_weight", scalar(position_.loss_weight)},
               {"seconds", scalar(position_.seconds)}});
  return archive;
}

void Training::restore(const Archive& checkpoint) {
  const ArrayMap& arrays = checkpoint.arrays;
  const auto count = [&](const char* name) { return entry(arrays, name).item<std::int64_t>(); };
  const auto real = [&](const char* name) { return entry(arrays, name).item<double>(); };
  model_->restore(checkpoint);
  updater_.load_state(section(arrays, "updater."));
  rng_.load_state(section(arrays, "random."));
  history_ = History(section(arrays, "history."));
  position_ = {count("run.epoch"),     count("run.batch"),      count("run.batch_size"),
               real("run.loss_total"), real("run.loss_weight"), real("run.seconds")};
}

Names Training::changes_since(const Archive& checkpoint) const {
  Names changes;
  for (const auto& [name, value] : conditions()) {
    const auto old = checkpoint.metadata.find(name);
    if (old == checkpoint.metadata.end() || old->second == value) continue;
    std::string change = fmt::format("{} changed from {} to {}", name, old->second, value);
    std::ranges::replace(change, '\n', ' ');
    changes.push_back(std::move(change));
  }
  return changes;
}

NDArray Training::next_indices() {
  if (!batches_) {
    if (position_.batch == 0)
      position_.batch_size = static_cast<std::int64_t>(config_.batch_size(0, position_.epoch));
    const std::int64_t size = position_.batch_size;
    // BatchNorm cannot normalise a last batch of one example.
    const bool drops_last = model_->has_batch_norm() && train_.size() % size == 1;
    batches_.emplace(nn::DataSet{arange(train_.size())},
                     nn::MinibatchOptions{size, config_.shuffle, config_.seed, drops_last});
    updater_.set_epoch(position_.epoch);
  }
  return batches_->batch(position_.epoch, position_.batch).features;
}

// Ranks are left without a share rather than given one that is too small for BatchNorm.
NDArray Training::own_share(const NDArray& indices) const {
  const std::int64_t size = indices.size(), rank = ranks_.rank();
  const std::int64_t busy =
      std::clamp<std::int64_t>(model_->has_batch_norm() ? size / 2 : size, 1, ranks_.count());
  return indices(range(size * rank / busy, size * (rank + 1) / busy));
}

int Training::step(int signal) {
  const double start = now();
  // Voting must come before the forward pass, which changes BatchNorm's running statistics.
  NDArray votes = array({signal != 0 ? 1.0 : 0.0, static_cast<double>(signal)});
  ranks_.sum(votes);
  if (votes.at<double>({0}) > 0) return votes.at<int>({1}) / votes.at<int>({0});

  Random of_step = rng_.split();
  for (int rank = 0; rank <= ranks_.rank(); ++rank) step_rng_ = of_step.split();
  nn::Module& layers = model_->layers();
  const NDArray share = own_share(next_indices());
  BatchLoss loss;
  if (share.size() > 0) {
    const nn::DataSet batch = model_->batch(train_, share);
    loss = model_->loss(batch, layers(batch.features, batch.features_mask));
  }

  const NDArray sums =
      array({loss.weight > 0 ? loss.mean.item<double>() * loss.weight : 0, loss.weight});
  ranks_.sum(sums);
  const auto total = sums.at<double>({0}), weight = sums.at<double>({1});
  if (!std::isfinite(total)) {
    fail("the loss is not finite in epoch {}, batch {}; try a lower train.learning_rate",
         position_.epoch + 1, position_.batch + 1);
  }
  // Each share counts by its part of the batch's examples, or of its unmasked tokens.
  if (loss.weight == 0) {
    layers.zero_grad();
  } else {
    layers.backward(loss.weight == weight ? loss.mean : loss.mean * (loss.weight / weight));
  }
  ranks_.sum(layers.parameters().gradients());
  updater_.step(layers.parameters());

  ++position_.batch;
  position_.loss_total += total;
  position_.loss_weight += weight;
  position_.seconds += now() - start;
  return 0;
}

bool Training::is_epoch_done() const { return batches_ && position_.batch >= batches_->size(); }

Scores Training::end_epoch() {
  Scores measures{{"train_loss", position_.loss_total / position_.loss_weight}};
  if (test_.size() > 0) {
    for (const auto& [name, value] : evaluate(*model_, test_, /*with_details=*/false).scores)
      measures.emplace_back("test_" + name, value);
  }
  measures.emplace_back("seconds", position_.seconds);
  history_.add(measures);
  position_ = {.epoch = position_.epoch + 1};
  batches_.reset();
  return measures;
}

}  // namespace nd::trainer
