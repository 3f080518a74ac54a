// nd-bench-worker: nd's side of the comparison with peers.

#include <nd/runtime/simd.h>

#include <cstdio>
#include <fstream>

#include "bench/harness/protocol.h"
#include "bench/harness/state.h"

namespace nd::bench {
namespace {

constexpr std::array group_names{
    "arrays",      "indexing",       "tiny",          "fuse",
    "activations", "updaters",       "convolution",   "batched_products",
    "products",    "factorisations", "small_algebra", "training",
    "files",       "other"};
static_assert(group_names.size() == static_cast<std::size_t>(Group::other) + 1);

protocol::Input publish(const Input& input, const std::string& file) {
  const NDArray dense = input.base.contiguous();
  std::ofstream stream;
  stream.exceptions(std::ios::failbit | std::ios::badbit);
  stream.open(file, std::ios::binary);
  stream.write(static_cast<const char*>(dense.raw_data()), dense.size() * itemsize(dense.dtype()));
  stream.close();
  const auto list = [](const auto& dims) { return protocol::Extents(dims.begin(), dims.end()); };
  return {file, std::string(dtype_name(dense.dtype())), list(dense.shape()), list(input.steps),
          list(input.order)};
}

protocol::Sample sample_of(const NDArray& result) {
  const NDArray flat = result.ravel();
  return protocol::sample(flat.size(), [&](std::int64_t i) { return flat.at<double>({i}); });
}

void offer(protocol::Task& task, const Work::State& state, FunctionRef<void()> op,
           FunctionRef<Results()> first_call) {
  for (const Input& input : state.inputs) {
    task.inputs.push_back(publish(input, task.folder + "/" + std::to_string(task.inputs.size())));
  }
  task.numbers = state.numbers;
  task.words = state.words;
  task.flops = state.flops;
  task.tolerance = state.tolerance;
  task.is_random = state.is_random;
  std::vector<protocol::Sample> samples;
  {
    const Results results = first_call();
    task.bytes = state.traffic(results);
    for (const NDArray& result : results) samples.push_back(sample_of(result));
  }
  protocol::stand_by(task, samples, [&](std::int64_t count) {
    while (count-- > 0) op();
  });
}

void prepare(protocol::Task& task, const Workload& workload) {
  const auto timer = [&](const auto&... arguments) { offer(task, arguments...); };
  Work::State state(workload.name, task.seed, timer);
  Work work(state);
  workload.body(work);
}

}  // namespace
}  // namespace nd::bench

int main() {
  using namespace nd::bench;
  std::vector<std::string> offers;
  std::map<std::string, const Workload*> by_name;
  for (const Workload& workload : workloads()) {
    offers.push_back(group_names[static_cast<int>(workload.group)] + ("/" + workload.family) + "/" +
                     workload.name);
    if (!by_name.emplace(workload.name, &workload).second) {
      std::fprintf(stderr, "Two workloads are named '%s'.\n", workload.name.c_str());
      return 1;
    }
  }
  const std::string version = ND_VERSION " (" + nd::simd_target() + ")";
  protocol::serve(version, offers,
                  [&](protocol::Task& task) { prepare(task, *by_name.at(task.name)); });
}
