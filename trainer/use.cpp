// `nd-train eval`, `predict` and `info`.

#include <fmt/ranges.h>
#include <nd/blas.h>
#include <nd/nn/init.h>
#include <nd/ops/compare.h>
#include <nd/ops/create.h>
#include <nd/ops/index.h>
#include <nd/ops/reduce.h>
#include <nd/runtime/simd.h>
#include <nd/runtime/threads.h>

#include <filesystem>

#include "base/text.h"
#include "commands.h"
#include "config/config.h"
#include "model/evaluation.h"
#include "run/ranks.h"

namespace nd::trainer {
namespace {

Examples all_examples(const Model& model, const Value& source) {
  const Records records = model.read(source, /*with_labels=*/true);
  return model.encoding().encode(records, arange(records.count));
}

// The model says which rows those were: the config's seed may not be the one that it trained with.
Examples held_out_examples(const Model& model, const Value& source) {
  const Holdout& holdout = model.provenance().holdout();
  if (holdout.share == 0)
    source.refuse("there is no data.test, and the model was trained without data.holdout");
  const Records records = model.read(source, /*with_labels=*/true);
  return source.blame([&] {
    const Rows rows = holdout.split(records.count);
    model.provenance().check_unchanged({holdout, model.encoding().encode(records, rows.train)});
    return model.encoding().encode(records, rows.held_out);
  });
}

Examples examples_to_evaluate(const Model& model, const Arguments& arguments) {
  if (arguments.data.ends_with(".toml")) {
    if (!arguments.labels.empty()) fail("--labels goes with a data file, not with a config");
    const Config config = read_config(arguments.data, arguments.overrides);
    return config.test_source ? all_examples(model, config.test_source)
                              : held_out_examples(model, config.training_source);
  }
  Value source = source_for(model.description(), arguments.data, arguments.overrides);
  if (!arguments.labels.empty())
    source.set({.kind = Value::Kind::text, .key = "labels_file", .characters = arguments.labels});
  return all_examples(model, source);
}

// The output at the last token of each text.
NDArray last_steps(const NDArray& z, const NDArray& mask) {
  const NDArray last = count_nonzero(mask, 1).sub(1).reshape({-1, 1, 1});
  return take_along_axis(z, last.broadcast_to({z.dim(0), 1, z.dim(2)}), 1).squeeze(1);
}

// An apostrophe keeps a spreadsheet from running text as a formula.
std::string csv_cell(const std::string& text) {
  const bool is_number = text.size() > 1 &&
                         text.find_first_not_of("0123456789.", 1) == std::string::npos &&
                         text.starts_with('-');
  const bool is_formula = text.find_first_of("=+-@\t\r") == 0 && !is_number;
  std::string cell = is_formula ? "'" : "";
  for (const char c : text) cell.append(c == '"' ? 2 : 1, c);
  return text.find_first_of(",;\"\t\r\n ") == std::string::npos ? cell : '"' + cell + '"';
}

class PredictionTable {
 public:
  PredictionTable(const Model& model, const Records& records) : model_(model), records_(records) {}

  // The lines for the next rows, after the header if they are the first.
  std::string lines(const NDArray& predictions) {
    const bool has_classes = model_.encoding().task() != Task::numbers;
    const NDArray numbers = has_classes ? max(predictions, 1, {.keepdims = true}) : predictions;
    const NDArray classes = argmax(predictions, 1);
    std::string text = row_ == 0 ? header(has_classes, numbers.dim(1)) : "";
    for (std::int64_t i = 0; i < numbers.dim(0); ++i, ++row_) {
      text += std::to_string(records_.lines.empty() ? row_ : records_.lines[row_]);
      if (has_classes)
        text += ',' + csv_cell(model_.encoding().classes()[classes.at<std::size_t>({i})]);
      for (const double number : numbers(i).to_vector<double>())
        text +=
            numbers.dtype() == f32 ? fmt::format(",{}", float(number)) : fmt::format(",{}", number);
      text += '\n';
    }
    return text;
  }

 private:
  [[nodiscard]] std::string header(bool has_classes, std::int64_t width) const {
    std::string text = records_.lines.empty() ? "row" : "line";
    for (const std::string& name :
         has_classes ? Names{"prediction", "score"} : output_names(model_, width))
      text += ',' + csv_cell(name);
    return text + '\n';
  }

  const Model& model_;
  const Records& records_;
  std::int64_t row_ = 0;
};

void check_output(const Arguments& arguments) {
  const std::string& output = arguments.output;
  for (const std::string& input : {arguments.data, model_file(arguments.model)}) {
    std::error_code absent;
    if (std::filesystem::equivalent(input, output, absent))
      fail("--output would replace '{}'", input);
  }
  for (const char* other : {".npz", ".safetensors", ".idx", ".gz", ".tsv", ".xlsx", ".json"}) {
    if (folded(output).ends_with(other)) fail("--output writes .csv or .npy files, not {}", other);
  }
}

}  // namespace

void eval_command(const Arguments& arguments) {
  const Model model = Model::load(arguments.model);
  const Examples examples = examples_to_evaluate(model, arguments);
  const Evaluation evaluation = evaluate(model, examples, /*with_details=*/true);
  fmt::print("examples {}\n", examples.size());
  for (const auto& [name, value] : evaluation.scores) fmt::print("{} {:.6g}\n", name, value);
  if (!evaluation.details.empty()) fmt::print("\n{}", evaluation.details);
}

void predict_command(const Arguments& arguments) {
  check_output(arguments);
  const std::string& output = arguments.output;
  const Model model = Model::load(arguments.model);
  const Records records =
      model.read(source_for(model.description(), arguments.data, arguments.overrides), false);
  const Examples examples =
      model.encoding().encode(records, arange(records.count), /*keep_whole=*/true);

  PredictionTable table(model, records);
  std::string text;
  std::vector<NDArray> arrays;
  std::int64_t done = 0;
  model.infer(examples, [&](const nn::DataSet& batch, const NDArray& z) {
    const NDArray predictions =
        model.predictions(z.rank() == 3 ? last_steps(z, batch.features_mask) : z);
    if (const std::int64_t bad = first_index(logical_not(isfinite(predictions))); bad >= 0)
      fail("{}: the features are too large for the model",
           records.place(done + bad / predictions.dim(1)));
    done += z.dim(0);
    if (output.empty()) {
      fmt::print("{}", table.lines(predictions));
    } else if (output.ends_with(".npy")) {
      arrays.push_back(predictions);
    } else {
      text += table.lines(predictions);
    }
  });
  if (!arrays.empty()) save(output, concat(arrays));
  if (!text.empty()) write_file(output, text);
}

void info_command() {
  const auto list = [](const char* title, const Names& names) {
    fmt::print("{}: {}\n", title, fmt::join(names, ", "));
  };
  fmt::print("SIMD target: {} (of {})\nthreads: {}\n{}\nMPI: {}\n", simd_target(),
             fmt::join(simd_targets(), ", "), num_threads(), blas::describe(), Ranks::library());
  list("updaters", updaters::names());
  list("losses", nn::loss_names());
  list("activations", nn::activation_names());
  list("initialisers", nn::initializer_names());
}

}  // namespace nd::trainer
