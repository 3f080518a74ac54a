#include "model/model.h"

#include <nd/nn/functions.h>
#include <nd/ops/create.h>
#include <nd/ops/reduce.h>

#include <algorithm>
#include <filesystem>

namespace nd::trainer {
namespace {

// The first key at which two tables differ, or an empty string.
std::string first_difference(const Value& a, const Value& b) {
  for (const Value* table : {&a, &b}) {
    for (const Value& item : table->items) {
      const Value &left = a[item.key], &right = b[item.key];
      if (to_toml(left) == to_toml(right)) continue;
      const bool are_tables = left.is(Value::Kind::table) && right.is(Value::Kind::table);
      return are_tables ? item.key + '.' + first_difference(left, right) : item.key;
    }
  }
  return {};
}

Value description_in(const Archive& archive, const std::string& name) {
  const auto found = archive.metadata.find("description");
  return parse_toml(found == archive.metadata.end() ? "" : found->second, name);
}

}  // namespace

Model::Model(Value description, Encoding encoding, const Provenance& provenance, Random& rng)
    : description_(std::move(description)),
      encoding_(std::move(encoding)),
      provenance_(provenance),
      objective_(description_.need("model")),
      dtype_(description_["model"]["precision"].choice({"f32", "f64"}) == 0 ? f32 : f64),
      network_(build_network(description_, encoding_, rng)) {
  check_output();
  network_.layers->to(dtype_);
}

void Model::check_output() const {
  const Value& layers = description_["model"]["layers"];
  const Task task = encoding_.task();
  if (task == Task::next_token && objective_.label_kind() != Labels::classes)
    description_["model"]["loss"].refuse("texts without labels need a loss for classes");
  if (network_.keeps_time != (task == Task::next_token)) {
    layers.refuse("{}",
                  network_.keeps_time
                      ? "each text has one label, so the network needs a time_pool"
                      : "texts without labels need an output for each token, not a time_pool");
  }
  if (network_.ends_in_activation && objective_.activation().name() != nn::Activation().name()) {
    layers.refuse("the last layer must have no activation, as model.output_activation ({}) follows",
                  objective_.activation().name());
  }
  const Value& label_scaling = description_["data"]["label_scaling"];
  if (objective_.is_mixture() && label_scaling)
    label_scaling.refuse("a mixture cannot be scaled back");
  if (objective_.is_mixture() && network_.output.rank() == 1) return;

  const std::int64_t wanted = encoding_.label_width();
  const bool one_will_do = task == Task::classes && wanted == 2 && objective_.is_binary();
  if (network_.output == Shape{wanted} || (one_will_do && network_.output == Shape{1})) return;
  if (task != Task::classes)
    layers.refuse("the output has shape {}, but must be [{}]", network_.output, wanted);
  layers.refuse(
      "the output has shape {}, but there are {} classes, from '{}' to '{}'; see "
      "data.classes, or model.loss if the labels are amounts",
      network_.output, wanted, encoding_.classes().front(), encoding_.classes().back());
}

std::string model_file(const std::string& path) {
  return std::filesystem::is_directory(path) ? path + '/' + model_file_name : path;
}

Model Model::load(const std::string& path) {
  const std::string file = model_file(path);
  const Archive archive = load_archive(file);
  const Value description = description_in(archive, file);
  Random rng(0);
  Model model(description, Encoding(description["data"], section(archive.arrays, "data.")),
              Provenance(section(archive.arrays, "trained_on.")), rng);
  model.layers().load_state(section(archive.arrays, "network."));
  return model;
}

Archive Model::archive() const {
  Archive archive{.metadata = {{"description", to_toml(description_)}}};
  add_section(archive.arrays, "network.", layers().state());
  add_section(archive.arrays, "data.", encoding_.state());
  add_section(archive.arrays, "trained_on.", provenance_.state());
  return archive;
}

void Model::restore(const Archive& archive) {
  const std::string key = first_difference(description_in(archive, "checkpoint"), description_);
  if (!key.empty()) fail("the model has changed: {} differs", key);
  const ArrayMap saved = section(archive.arrays, "data.");
  for (const auto& [name, array] : section(encoding_.state(), "names.")) {
    if (!array_equal(array, entry(saved, "names." + name)))
      fail("the training data has changed in its {}", name);
  }
  Provenance(section(archive.arrays, "trained_on.")).check_unchanged(provenance_);
  layers().load_state(section(archive.arrays, "network."));
  encoding_ = Encoding(description_["data"], saved);
}

Records Model::read(const Value& source, bool with_labels) const {
  const Task task = encoding_.task();
  const Labels labels = !with_labels || task == Task::next_token ? Labels::none
                        : task == Task::classes                  ? Labels::classes
                                                                 : Labels::numbers;
  Records records = read_records(source, labels, &encoding_.header());
  if (labels != Labels::none && !records.labels.defined() && records.classes.empty())
    fail("'{}' has no labels", records.file);
  return records;
}

nn::DataSet Model::batch(const Examples& examples, const NDArray& indices) const {
  nn::DataSet batch = encoding_.batch(examples, indices, dtype_);
  if (network_.input.rank() > 1) {
    Shape shape = network_.input;
    shape.insert(0, indices.size());
    batch.features = batch.features.reshape(shape);
  }
  return batch;
}

BatchLoss Model::loss(const nn::DataSet& batch, const nn::Variable& z) const {
  const NDArray targets = encoding_.task() == Task::numbers
                              ? batch.labels
                              : objective_.targets(batch.labels, z.value());
  const nn::Loss& loss = objective_.loss();
  return {nn::score(loss, targets, z, objective_.activation(), batch.labels_mask),
          loss.divisor(z.value(), objective_.activation(), batch.labels_mask)};
}

void Model::infer(const Examples& examples,
                  FunctionRef<void(const nn::DataSet&, const NDArray&)> visit) const {
  constexpr std::int64_t values_at_once = 1 << 20, most_examples = 1024;
  const auto length = [&](std::int64_t i) {
    return examples.spans.empty() ? 1
                                  : examples.spans[i].stop.value - examples.spans[i].start.value;
  };
  for (std::int64_t first = 0, end = 0; first < examples.size(); first = end) {
    // Texts are padded to the longest of their batch.
    std::int64_t longest = length(end++);
    for (; end < std::min(examples.size(), first + most_examples); ++end) {
      longest = std::max(longest, length(end));
      if ((end + 1 - first) * longest > values_at_once / network_.widest) break;
    }
    const nn::DataSet input = batch(examples, arange(first, end));
    visit(input, layers().predict(input.features, input.features_mask));
  }
}

NDArray Model::predictions(const NDArray& z) const {
  if (encoding_.task() != Task::numbers) return objective_.class_scores(z);
  return encoding_.revert_labels(objective_.activation()(z));
}

}  // namespace nd::trainer
