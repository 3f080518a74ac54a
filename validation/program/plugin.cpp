// Certifies an updater plugin. Nothing says what its formula should be, so the reference is the
// plugin's own function, called directly on whole dense buffers from one thread.

#include "validation/program/plugin.h"

#include <dlfcn.h>
#include <nd/updaters/plugin.h>
#include <nd/updaters/updater.h>

#include <algorithm>
#include <cmath>

namespace nd::validation {
namespace {

constexpr int steps = 3;

/// A dense array with marked memory on each side.
class Fenced {
 public:
  Fenced(const Tensor& values, DType dtype)
      : whole_({values.size() + 2 * margin}, dtype),
        inside(whole_(range(margin, margin + values.size())).reshape(values.shape)) {
    write(whole_, Tensor(whole_.shape(), mark));
    write(inside, values);
  }

  [[nodiscard]] bool is_intact() const {
    const Tensor marks({margin}, mark);
    return read(whole_(range(0, margin))).values == marks.values &&
           read(whole_(range(-margin, none))).values == marks.values;
  }

 private:
  static constexpr std::int64_t margin = 64;
  static constexpr Real mark = 12345;
  NDArray whole_;

 public:
  NDArray inside;
};

/// How far `steps` direct calls of `rule` in `dtype` move `start`.
Tensor travel(Trial& trial, const nd_rule& rule, DType dtype, const Tensor& start,
              const std::vector<Tensor>& gradients) {
  std::vector<Fenced> buffers;
  std::vector<void*> state;
  for (int block = 0; block < rule.state_blocks; ++block) {
    state.push_back(buffers.emplace_back(Tensor(start.shape), dtype).inside.raw_data());
  }
  std::vector<double> settings;
  for (int k = 0; k < rule.setting_count; ++k) settings.push_back(rule.settings[k].value);
  const Shape shape = rule.whole_arrays != 0 ? start.shape : Shape{start.size()};

  Tensor now = start;
  for (int step = 0; step < steps; ++step) {
    const NDArray parameters = buffers.emplace_back(now, dtype).inside;
    const NDArray update = buffers.emplace_back(gradients[step], dtype).inside;
    const nd_rule_call call{.dtype = dtype == f32 ? ND_F32 : ND_F64,
                            .rank = shape.rank(),
                            .shape = shape.data(),
                            .count = start.size(),
                            .update = update.raw_data(),
                            .parameters = parameters.raw_data(),
                            .state = state.data(),
                            .state_blocks = rule.state_blocks,
                            .setting_count = rule.setting_count,
                            .settings = settings.data(),
                            .learning_rate = rule.learning_rate,
                            .iteration = step};
    if (const char* message = rule.update(&call)) throw std::runtime_error(message);
    trial.require(std::ranges::all_of(buffers, &Fenced::is_intact), "it stays inside its buffers");
    trial.require(read(parameters).values == now.values, "it leaves the parameters alone");
    const Tensor change = read(update);
    for (std::int64_t i = 0; i < now.size(); ++i) now[i] = round_to(now[i] - change[i], dtype);
    trial.require(std::ranges::all_of(now.values, [](Real x) { return std::isfinite(x); }),
                  "finite gradients give finite updates");
  }
  for (std::int64_t i = 0; i < now.size(); ++i) now[i] -= start[i];
  return now;
}

/// A few elements may differ: where a rule takes a sign, rounding can decide it.
void require_agreement(Trial& trial, const Tensor& single, const Tensor& wide) {
  std::int64_t apart = 0;
  for (std::int64_t i = 0; i < wide.size(); ++i) {
    apart += std::abs(single[i] - wide[i]) > 1e-6L + 1e-3L * std::abs(wide[i]) ? 1 : 0;
  }
  trial.require(apart <= 2 + wide.size() / 50, "f32 and f64 give the same steps");
}

void check_rule(Trial& trial, const nd_rule& rule) {
  // Rules that want whole arrays are mostly for matrices, and can take cubic time.
  const Shape shape =
      rule.whole_arrays != 0 ? Shape{trial.extent(), trial.extent()} : trial.shape();
  const Tensor start = trial.draw(shape, {.dtype = f32});
  const NDArray parameters = trial.in_place(start);
  std::vector<NDArray> gradients;
  std::vector<Tensor> values;
  for (int step = 0; step < steps; ++step) {
    gradients.push_back(trial.input_of(values.emplace_back(trial.draw(shape, {.dtype = f32}))));
  }
  Tensor wanted = travel(trial, rule, trial.dtype(), start, values);
  if (trial.dtype() == f32)
    require_agreement(trial, wanted, travel(trial, rule, f64, start, values));
  for (std::int64_t i = 0; i < wanted.size(); ++i) wanted[i] += start[i];

  // Every step is taken by a new updater from a checkpoint, so hidden state shows.
  updaters::Updater updater = updaters::make(rule.name);
  for (const NDArray& gradient : gradients) {
    updater.step(parameters, gradient);
    const ArrayMap saved = updater.state();
    updater = updaters::make(rule.name);
    updater.load_state(saved);
  }
  trial.expect(parameters, wanted, {.ulp = 4 * steps, .scale = 2}, "parameters");
}

}  // namespace

void add_plugin_rows(Table& table, const std::string& path) {
  updaters::load_plugin(path);  // It checks the plugin's description of itself.
  const std::string file = path.find('/') == std::string::npos ? "./" + path : path;
  void* const library = dlopen(file.c_str(), RTLD_NOW | RTLD_NOLOAD);
  if (library == nullptr) throw std::runtime_error("cannot open " + path + " again");
  const nd_plugin* plugin =
      reinterpret_cast<decltype(&nd_plugin_entry)>(dlsym(library, "nd_plugin_entry"))();

  table.begin_family("plugin");
  for (const nd_rule& rule : std::span(plugin->rules, plugin->rule_count)) {
    table.add(Case{.name = rule.name,
                   .run = [&rule](Trial& trial) { check_rule(trial, rule); },
                   .takes_empty = false});
  }
}

}  // namespace nd::validation
