#include "validation/reference/updaters.h"

#include <nd/updaters/updater.h>

#include <algorithm>
#include <cmath>

#include "validation/table.h"

namespace nd::validation {
namespace {

using Numbers = std::map<std::string, Real>;

// The documented defaults. Only the reference is told them, so the rows check them too.
std::map<std::string, Numbers> documented_defaults() {
  const Numbers adam{{"learning_rate", 1e-3}, {"beta1", 0.9}, {"beta2", 0.999}, {"epsilon", 1e-8}};
  const auto adam_with = [&](Numbers changes) {
    changes.insert(adam.begin(), adam.end());
    return changes;
  };
  return {
      {"noop", {{"learning_rate", 1}}},
      {"sgd", {{"learning_rate", 1e-3}}},
      {"nesterovs", {{"learning_rate", 0.1}, {"momentum", 0.9}}},
      {"adagrad", {{"learning_rate", 0.1}, {"epsilon", 1e-6}}},
      {"rmsprop", {{"learning_rate", 0.1}, {"rms_decay", 0.95}, {"epsilon", 1e-8}}},
      {"adadelta", {{"learning_rate", 1}, {"rho", 0.95}, {"epsilon", 1e-6}}},
      {"adam", adam},
      {"adamw", adam_with({{"weight_decay", 0.01}})},
      {"amsgrad", adam},
      {"adamax", adam},
      {"nadam", adam_with({{"momentum_decay", 0.004}})},
      {"adabelief", adam_with({{"epsilon", 1e-14}})},
      {"radam", adam},
      {"lion", {{"learning_rate", 1e-4}, {"beta1", 0.9}, {"beta2", 0.99}}},
      {"muon",
       {{"learning_rate", 1e-3}, {"momentum", 0.95}, {"epsilon", 1e-7}, {"weight_decay", 0.1}}}};
}

// An updater and its reference, on the same parameters.
class Pair {
 public:
  Pair(Trial& trial, const std::string& name, const Shape& shape, const Settings& settings = {})
      : trial_(trial),
        updater_(updaters::make(name, settings)),
        reference_(name, with_defaults(name, settings), shape),
        wanted_(trial.draw(shape, {1, 2})),  // away from 0, where L1 jumps
        travel_(shape, 2),
        parameters_(trial.in_place(wanted_)) {}

  void step(const NDArray& gradient, const Tensor& values) {
    trial_.call([&] { return updater_.step(parameters_, gradient); });
    follow(values);
  }

  void apply(const Tensor& values) {
    const NDArray gradient = trial_.in_place(values);
    updater_.apply(gradient, parameters_);
    const Tensor update = reference_.update(wanted_, values);
    expect(gradient, update, "update");
  }

  // Only for a first step: the reference would also move rows that have momentum.
  void step_rows(const NDArray& indices, const NDArray& rows) {
    updater_.step_rows(parameters_, indices, rows);
    const Tensor at = read(indices), values = read(rows);
    const std::int64_t width = wanted_.dim(1);
    Tensor dense(wanted_.shape), before = wanted_;
    for (std::int64_t i = 0; i < values.size(); ++i) {
      dense[static_cast<std::int64_t>(at[i / width]) * width + i % width] += values[i];
    }
    follow(dense);
    for (std::int64_t i = 0; i < dense.size(); ++i) {
      if (std::count(at.values.begin(), at.values.end(), i / width) == 0) wanted_[i] = before[i];
    }
  }

  void expect_parameters() { expect(parameters_, wanted_, "parameters"); }

 private:
  static Numbers with_defaults(const std::string& name, const Settings& settings) {
    static const std::map<std::string, Numbers> defaults = documented_defaults();
    Numbers numbers = defaults.at(name);
    for (const Setting& setting : settings) numbers[setting.name] = setting.value;
    return numbers;
  }

  void follow(const Tensor& gradient) {
    const Tensor update = reference_.update(wanted_, gradient);
    for (std::int64_t i = 0; i < update.size(); ++i) {
      wanted_[i] -= update[i];
      travel_[i] += std::abs(update[i]);
    }
  }

  // Each step rounds once at the size of the parameter. Equal updates, such as Lion's, round the
  // same way each time, so the errors can add up. Half precision rounds once, from its masters.
  void expect(const NDArray& got, const Tensor& wanted, std::string_view what) {
    Tensor scales = travel_;
    for (std::int64_t i = 0; i < scales.size(); ++i) scales[i] += reference_.doubts()[i];
    const double drift = 4 + static_cast<double>(updater_.iteration()) / 2;
    trial_.expect(got, wanted, {.ulp = itemsize(got.dtype()) == 2 ? 0.6 : drift, .scales = &scales},
                  what);
  }

  Trial& trial_;
  updaters::Updater updater_;
  ReferenceUpdater reference_;
  Tensor wanted_;
  Tensor travel_;  // a bound on the size of the parameter so far
  NDArray parameters_;
};

Shape shape_for(Trial& trial, const std::string& name) {
  return name == "muon" ? Shape{trial.extent(9, 24), trial.extent(9, 24)} : trial.shape();
}

void run_steps(Trial& trial, Pair& pair, const Shape& shape, int steps, int distinct) {
  std::vector<std::pair<NDArray, Tensor>> gradients;
  for (int k = 0; k < distinct; ++k) {
    const NDArray gradient = trial.input(shape);
    gradients.emplace_back(gradient, read(gradient));
  }
  for (int step = 0; step < steps; ++step) {
    const auto& [gradient, values] = gradients[trial.integer(0, distinct - 1)];
    pair.step(gradient, values);
  }
  pair.expect_parameters();
}

void check_few_steps(Trial& trial, const std::string& name) {
  const Shape shape = shape_for(trial, name);
  Pair pair(trial, name, shape);
  run_steps(trial, pair, shape, 2, 1);
}

void check_long_run(Trial& trial, const std::string& name) {
  const Shape shape = trial.layout() == Layout::rank0 && name != "muon" ? Shape{}
                      : trial.layout() == Layout::unit_axes             ? Shape{1, 3, 1}
                                                                        : Shape{2, 3};
  Pair pair(trial, name, shape, name == "sgd" ? Settings{{"momentum", 0.9}} : Settings{});
  run_steps(trial, pair, shape, 1000, 4);
}

std::string any_elementwise_updater(Trial& trial) {
  std::vector<std::string> names;
  for (const auto& entry : documented_defaults()) {
    if (entry.first != "muon") names.push_back(entry.first);
  }
  const std::string name = names[trial.integer(0, std::ssize(names) - 1)];
  trial.note("updater", name);
  return name;
}

Settings any_stages(Trial& trial, const std::string& name) {
  Settings settings;
  const auto perhaps = [&](const char* setting, double low, double high) {
    if (!trial.coin()) return;
    settings.emplace_back(setting, trial.real(low, high));
    trial.note(setting, settings.back().value);
  };
  perhaps("gradient_scale", 0.25, 2);
  perhaps("clip_value", 0.1, 1);
  perhaps("clip_norm", 1, 20);
  for (const char* decay : {"l1", "l2", "weight_decay", "decoupled_decay"}) perhaps(decay, 0, 0.1);
  // Where terms cancel, a tiny epsilon would let their rounding decide the size of a step.
  if (documented_defaults().at(name).contains("epsilon")) settings.emplace_back("epsilon", 0.1);
  return settings;
}

void check_stages(Trial& trial) {
  const std::string name = any_elementwise_updater(trial);
  const Shape shape = trial.shape();
  Pair pair(trial, name, shape, any_stages(trial, name));
  run_steps(trial, pair, shape, 1, 1);
}

void check_apply(Trial& trial) {
  const std::string name = any_elementwise_updater(trial);
  const Shape shape = trial.shape();
  Pair pair(trial, name, shape, any_stages(trial, name));
  pair.apply(trial.draw(shape));
  pair.apply(trial.draw(shape));
}

void check_rows(Trial& trial) {
  const std::string name = any_elementwise_updater(trial);
  const std::int64_t height = trial.integer(1, 12), width = trial.extent(40),
                     count = trial.extent(6, 12);
  Pair pair(trial, name, {height, width}, any_stages(trial, name));
  const NDArray indices =
      trial.input({count}, {.low = 0, .high = static_cast<double>(height - 1), .dtype = i64});
  pair.step_rows(indices, trial.input({count, width}));
  pair.expect_parameters();
}

const Family family("updaters", [](Table& table) {
  for (const auto& entry : documented_defaults()) {
    const std::string name = entry.first;
    table.add(Case{.name = name,
                   .dtypes = floats,
                   .run = [name](Trial& trial) { check_few_steps(trial, name); },
                   .effort = 0.3});
    table.add(Case{.name = name + ".long",
                   .run = [name](Trial& trial) { check_long_run(trial, name); },
                   .takes_empty = false,
                   .effort = 0.1});
  }
  table.add(Case{.name = "step", .dtypes = floats, .run = check_stages});
  table.add(Case{.name = "apply", .dtypes = floats, .run = check_apply});
  table.add(Case{.name = "step_rows", .dtypes = floats, .run = check_rows});
});

}  // namespace
}  // namespace nd::validation
