#pragma once

#include <nd/random.h>

#include <map>
#include <optional>

#include "bench/workload.h"

namespace nd::bench {

/// A registered workload.
struct Workload {
  std::string family;
  std::string name;
  Group group;
  std::function<void(Work&)> body;
};

/// Every workload in the program.
[[nodiscard]] std::vector<Workload>& workloads();

/// An input, as peers rebuild it: `base`, sliced by `steps` and then permuted by `order`.
struct Input {
  NDArray base;
  Strides steps;
  AxisList order;

  [[nodiscard]] NDArray view() const;
};

struct Work::State {
  using Timer =
      FunctionRef<void(const State&, FunctionRef<void()> op, FunctionRef<Results()> first_call)>;

  /// A `seed` of 0 leaves sizes as they are named.
  State(const std::string& name, std::uint64_t seed, Timer on_time);

  /// The bytes that one call moves.
  [[nodiscard]] double traffic(const Results& results) const;

  Timer timer;
  bool varies;
  Random random;
  std::vector<Input> inputs;
  std::map<std::string, double> numbers;
  std::map<std::string, std::string> words;
  double flops = 0;
  std::optional<double> bytes;
  double tolerance = 1e-4;
  bool is_random = false;
};

}  // namespace nd::bench
