#include "config/config.h"

#include <nd/runtime/threads.h>

#include <algorithm>
#include <filesystem>

#include "config/named.h"

namespace nd::trainer {
namespace {

using Kind = Value::Kind;
using updaters::Schedule;

// The keys of `data`, by what they describe.
const Names file_keys = {"file", "labels_file"};
const Names dialect_keys = {"format", "delimiter", "decimal", "header", "skip_lines"};
const Names naming_keys = {"label", "array"};
const Names column_keys = {"columns", "skip_columns", "text_columns", "text"};
const Names encoding_keys = {"classes", "shape",  "scaling",   "label_scaling",
                             "tokens",  "length", "vocabulary"};

Names operator+(Names a, const Names& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

// One number, or a list with an entry for each epoch, of which the last goes on.
Schedule per_epoch(const Value& setting, double (*read)(const Value&)) {
  std::vector<std::pair<std::int64_t, double>> values;
  std::int64_t epoch = 0;
  for (const Value& entry : setting.one_or_more()) {
    const bool repeats = entry.is(Kind::table);
    if (repeats) entry.allow({"value", "repeat"});
    values.emplace_back(epoch, read(repeats ? entry.need("value") : entry));
    epoch += repeats ? entry["repeat"].integer_or(1) : 1;
  }
  if (values.empty()) setting.refuse("the list is empty");
  return updaters::schedules::map(std::move(values)).by_epoch();
}

double read_batch_size(const Value& value) { return static_cast<double>(value.integer()); }

double read_rate(const Value& value) {
  if (value.number() < 0) value.refuse("must not be negative, and is {}", value.number());
  return value.number();
}

Schedule read_schedule(const Value& setting) {
  if (setting.is(Kind::list)) return per_epoch(setting, read_rate);
  const Schedule schedule = make_named(setting, updaters::schedules::make, "by_epoch");
  return setting["by_epoch"].flag_or(false) ? schedule.by_epoch() : schedule;
}

void read_data(const Value& data, Config& config) {
  const Names own_keys = file_keys + dialect_keys + naming_keys;
  data.allow(own_keys + column_keys + encoding_keys + Names{"holdout", "test"});
  static_cast<void>(data.need("file"));
  config.training_source = data;

  if (const Value& holdout = data["holdout"]) {
    config.holdout = holdout.number();
    if (config.holdout < 0 || config.holdout >= 1)
      holdout.refuse("must be a share from 0 to below 1, not {}", config.holdout);
    if (config.holdout > 0 && data["test"]) holdout.refuse("data.test gives the test data already");
  }
  if (!data["test"]) return;
  Value& test = config.test_source = data["test"];
  test.allow(own_keys);
  if (!test["array"]) static_cast<void>(test.need("file"));
  if (data["labels_file"]) static_cast<void>(test.need("labels_file"));
  if (!test["file"] && !test["labels_file"]) static_cast<void>(test.need("label"));
  test.inherit(data, own_keys + column_keys);
}

void read_train(const Value& train, Config& config) {
  train.allow({"epochs", "batch_size", "updater", "learning_rate", "seed", "shuffle", "threads"});
  config.train = train;
  config.epochs = train["epochs"].integer_or(10);
  config.seed = train["seed"].integer_or(0, 0, INT64_MAX);
  config.shuffle = train["shuffle"].flag_or(true);
  config.threads = static_cast<int>(train["threads"].integer_or(0, 1, max_threads));
  config.batch_size = train["batch_size"] ? per_epoch(train["batch_size"], read_batch_size) : 32;
}

}  // namespace

Config read_config(const std::string& path, const Names& overrides) {
  Value root = load_toml(path);
  for (const std::string& assignment : overrides) apply_override(root, assignment);
  root.allow({"data", "model", "blocks", "train", "output"});

  Config config;
  read_data(root.need("data"), config);
  read_train(root["train"], config);

  root.need("model").allow(
      {"layers", "activation", "init", "loss", "output_activation", "precision"});
  Value data = empty_table(root["data"].place, "data");
  data.inherit(root["data"], naming_keys + column_keys + encoding_keys);
  config.description = empty_table(root.place);
  config.description.set(std::move(data));
  config.description.inherit(root, {"model", "blocks"});

  const Value& output = root["output"];
  output.allow({"dir", "checkpoint_seconds"});
  config.folder =
      output["dir"] ? output["dir"].path() : "runs/" + std::filesystem::path(path).stem().string();
  const Value& seconds = output["checkpoint_seconds"];
  config.checkpoint_seconds = seconds ? read_rate(seconds) : 300;
  return config;
}

Value source_for(const Value& description, const std::string& file, const Names& overrides) {
  Value source = empty_table("command line");
  for (const std::string& assignment : overrides) apply_override(source, assignment);
  source.allow(Names{"labels_file"} + dialect_keys + naming_keys);
  source.set({.kind = Kind::text, .key = "file", .place = "command line", .characters = file});
  source.inherit(description["data"], naming_keys + column_keys);
  return source;
}

updaters::Updater make_updater(const Config& config) {
  Value named = config.train["updater"];
  if (!named.is(Kind::table)) {
    Value name = named ? named : Value{.kind = Kind::text, .characters = "adam"};
    name.key = "name";
    named = empty_table(name.place);
    named.set(std::move(name));
  }
  if (const Value& rate = config.train["learning_rate"]) {
    if (named["learning_rate"]) rate.refuse("train.updater has a learning_rate too; keep one");
    named.set(rate);
  }

  // Numbers go to `make`: those given to `set` are saved, and would outlive a changed config.
  const auto is_fixed = [](const Value& v) { return !v.is(Kind::list) && !v.is(Kind::table); };
  const auto schedules = std::ranges::stable_partition(named.items, is_fixed);
  const std::vector<Value> scheduled(schedules.begin(), schedules.end());
  named.items.erase(schedules.begin(), schedules.end());
  updaters::Updater updater = make_named(named, updaters::make);
  for (const Value& setting : scheduled) {
    const Schedule schedule = read_schedule(setting);
    setting.blame([&] { updater.set(setting.key, schedule); });
  }
  return updater;
}

Metadata step_settings(const Config& config) {
  Metadata settings;
  for (const char* key : {"batch_size", "updater", "learning_rate", "seed", "shuffle"}) {
    const Value& value = config.train[key];
    settings[fmt::format("train.{}", key)] = value ? to_toml(value) : "the default";
  }
  return settings;
}

}  // namespace nd::trainer
