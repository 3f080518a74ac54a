#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

// A C++ worker's side of the conversation with bench/peers/compare.py, which describes it. Nothing
// here uses nd, so that the peers' programs can be built from it too.

namespace protocol {

using Extents = std::vector<std::int64_t>;

/// An input: the dense array in `file`, sliced by `steps` and then permuted by `order`.
struct Input {
  std::string file;
  std::string dtype;
  Extents shape;
  Extents steps;
  Extents order;
};

/// One row of the comparison. nd's worker fills it in, and the peers' workers receive it.
struct Task {
  std::string name;
  std::string folder;  ///< Where the inputs' files go.
  std::uint64_t seed = 0;
  std::vector<Input> inputs;
  std::map<std::string, double> numbers;
  std::map<std::string, std::string> words;
  double flops = 0;
  double bytes = 0;
  double tolerance = 0;
  bool is_random = false;
};

/// The size of a result, and some of its elements.
struct Sample {
  std::int64_t size = 0;
  std::vector<double> values;
};

/// Picks the elements that every worker reports. `element` takes a row-major offset.
[[nodiscard]] Sample sample(std::int64_t size, const std::function<double(std::int64_t)>& element);

/// Thrown by a peer that has no good way to do a task.
struct Declined {};

/// Announces what the worker offers, then passes each task to `prepare` until the input ends.
void serve(const std::string& version, const std::vector<std::string>& offers,
           const std::function<void(Task&)>& prepare);

/// Reports a prepared task and its results. Then it calls `repeat(count)` whenever a timing is
/// asked for, and returns when the row is over.
void stand_by(const Task& task, const std::vector<Sample>& results,
              const std::function<void(std::int64_t)>& repeat);

}  // namespace protocol
