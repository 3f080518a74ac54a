#include <nd/ops/create.h>
#include <nd/ops/fuse.h>
#include <nd/random.h>
#include <nd/updaters/updater.h>

#include <cmath>

#include "bench/workload.h"

namespace nd::bench {
namespace {

constexpr std::int64_t k64 = 1 << 16;
constexpr std::int64_t m1 = 1 << 20;
constexpr std::int64_t m16 = 1 << 24;

// The rate is high so that a wrong update shows in the comparison of the weights.
updaters::Updater make(Work& work, const std::string& name, Settings settings = {}) {
  settings.emplace_back("learning_rate", 0.01);
  updaters::Updater updater = updaters::make(name, settings);
  for (const auto& [setting, value] : updater.settings()) {
    if (std::abs(value) != updaters::unbounded) work.parameter(setting, value);
  }
  return updater;
}

void time_steps(Work& work, updaters::Updater updater, const NDArray& w, const NDArray& gradient) {
  const std::int64_t state = updater.state_size(w.size(), w.dtype());
  work.bytes(static_cast<double>((3 * w.size() + 2 * state) * itemsize(f32)));
  work.time([&] { updater.step(w, gradient); }, [&] { return Results{w}; });
}

void add_vector(Group group, const std::string& name, const std::string& variant,
                std::int64_t count, const Settings& settings = {}) {
  add(group, name + " " + variant + short_count(count), [=](Work& work) {
    const NDArray w = work.input({work.vary(count)});
    time_steps(work, make(work, name, settings), w, work.input(w.shape()));
  });
}

// Adam as a user would write it, to set beside the compiled kernel.
void add_fused_adam(std::int64_t count) {
  add(Group::other, "adam by nd::fuse " + short_count(count), [=](Work& work) {
    const auto adam = fuse([](Expr& w, Expr& m, Expr& v, Expr g, Expr t) {
      m = 0.9 * m + 0.1 * g;
      v = 0.999 * v + 0.001 * (g * g);
      w -= 0.01 / (1 - pow(0.9, t)) * m / (sqrt(v) * rsqrt(1 - pow(0.999, t)) + 1e-8);
    });
    const NDArray w = work.input({work.vary(count)});
    const NDArray gradient = work.input(w.shape());
    const NDArray m = zeros_like(w), v = zeros_like(w);
    make(work, "adam");  // tells the peers its settings
    double steps = 0;
    work.bytes(static_cast<double>(7 * w.size() * itemsize(f32)));
    work.time([&] { adam(w, m, v, gradient, ++steps); }, [&] { return Results{w}; });
  });
}

void add_many_arrays(Work& work) {
  std::vector<NDArray> parameters, gradients;
  for (int k = 0; k < 100; ++k) {
    parameters.push_back(work.input({work.vary(k % 2 == 0 ? 4096 : 64)}));
    gradients.push_back(work.input(parameters.back().shape()));
  }
  updaters::Updater updater = make(work, "adam");
  work.bytes(static_cast<double>(50 * (4096 + 64) * 7 * itemsize(f32)));
  work.time([&] { updater.step(parameters, gradients); }, [&] { return Results{parameters[0]}; });
}

void add_rows(Work& work) {
  const NDArray table = work.input({work.vary(100'000), 64});
  const NDArray indices =
      work.input({work.vary(4096)}, {0, static_cast<double>(table.dim(0)), i64});
  const NDArray rows = work.input({indices.size(), 64});
  updaters::Updater updater = make(work, "adam");
  work.bytes(static_cast<double>(rows.size() * 7 * itemsize(f32)));
  work.tolerance(1e-3);  // PyTorch's SparseAdam puts epsilon beside the uncorrected root
  work.time([&] { updater.step_rows(table, indices, rows); }, [&] { return Results{table}; });
}

const Family family("updaters", [] {
  for (const std::int64_t count : {k64, m1, m16}) {
    add_vector(Group::updaters, "sgd", "", count);
    add_vector(Group::updaters, "adam", "", count);
    add_vector(Group::updaters, "rmsprop", "", count);
    add_fused_adam(count);
  }
  for (const char* name : {"nesterovs", "adagrad", "adadelta", "adamw", "amsgrad", "adamax",
                           "nadam", "adabelief", "radam", "lion"}) {
    add_vector(Group::updaters, name, "", m1);
  }
  add_vector(Group::updaters, "adamw", "clipped ", m1, {{"clip_global_norm", 1}});
  add(Group::updaters, "adam 100 arrays", add_many_arrays);
  add(Group::updaters, "adam_rows 4096 of 100K", add_rows);
  add(Group::updaters, "adam transposed 1M", [](Work& work) {
    Random rng(1);
    const Shape shape{work.vary(1024), work.vary(1024)};
    const NDArray w = work.share(rng.normal(shape).t());
    time_steps(work, make(work, "adam"), w, work.share(rng.normal(shape).t()));
  });
  add(Group::updaters, "muon 784x256", [](Work& work) {
    const NDArray w = work.input({work.vary(784), work.vary(256)});
    const NDArray gradient = work.input(w.shape());
    updaters::Updater updater = make(work, "muon");
    const auto rows = static_cast<double>(w.dim(0)), columns = static_cast<double>(w.dim(1));
    work.flops(updater.get("ns_steps") * 2 * columns * columns * (2 * rows + columns));
    work.tolerance(1e-3);  // PyTorch orthogonalises in bf16
    work.time([&] { updater.step(w, gradient); }, [&] { return Results{w}; });
  });
  add_vector(Group::other, "sgd", "", 256);
  add_vector(Group::other, "adam", "", 256);
});

}  // namespace
}  // namespace nd::bench
