// nd-bench: every workload, and every row of the validation table, under Google Benchmark.

#include <benchmark/benchmark.h>

#include "bench/harness/state.h"
#include "validation/runner/timing.h"

namespace {

using nd::FunctionRef;

template <class Op>
void repeat(benchmark::State& state, Op op, double bytes, double flops) {
  while (state.KeepRunning()) op();
  const auto rate = benchmark::Counter::kIsIterationInvariantRate;
  if (bytes > 0) state.counters["bytes"] = {bytes, rate};
  if (flops > 0) state.counters["FLOP"] = {flops, rate};
}

void run_workload(benchmark::State& state, const nd::bench::Workload* workload) {
  const auto timer = [&](const nd::bench::Work::State& own, FunctionRef<void()> op,
                         FunctionRef<nd::bench::Results()> first_call) {
    const double bytes = own.traffic(first_call());
    repeat(state, op, bytes, own.flops);
  };
  nd::bench::Work::State own(workload->name, 0, timer);
  nd::bench::Work work(own);
  workload->body(work);
}

void run_row(benchmark::State& state, const nd::validation::Case* row, nd::DType dtype) {
  const auto timer = [&](const nd::validation::TimedCall& call) {
    state.SetLabel(call.label);
    repeat(state, call.op, static_cast<double>(call.bytes), 0);
  };
  if (!time_row(*row, dtype, timer)) state.SkipWithError("the row offers no call to time");
}

template <class... Arguments>
void enrol(const std::string& name, const Arguments&... arguments) {
  benchmark::RegisterBenchmark(name.c_str(), arguments...)
      ->UseRealTime()
      ->Unit(benchmark::kMicrosecond);
}

}  // namespace

int main(int argc, char** argv) {
  // There are hundreds of benchmarks, so each gets less than the usual time unless told otherwise.
  std::string brief = "--benchmark_min_time=0.05";
  std::vector<char*> arguments(argv, argv + argc);
  arguments.insert(arguments.begin() + 1, brief.data());
  ++argc;
  benchmark::Initialize(&argc, arguments.data());
  if (benchmark::ReportUnrecognizedArguments(argc, arguments.data())) return 2;

  for (const nd::bench::Workload& workload : nd::bench::workloads()) {
    enrol(workload.family + "/" + workload.name, run_workload, &workload);
  }
  const auto table = nd::validation::Table::registered();
  for (const auto& row : table.rows()) {
    for (const nd::DType dtype : {nd::f32, nd::f64, nd::i32, nd::boolean}) {
      if (!row.test.dtypes.has(dtype) || !has_timed_call(row.test, dtype)) continue;
      enrol("table/" + row.path() + " " + std::string(dtype_name(dtype)), run_row, &row.test,
            dtype);
    }
  }
  return benchmark::RunSpecifiedBenchmarks() > 0 ? 0 : 1;
}
