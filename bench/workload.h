#pragma once

#include <nd/core/function_ref.h>
#include <nd/core/ndarray.h>

#include <functional>
#include <string>
#include <vector>

// Named workloads, which serve both nd-bench and the comparison with peers. docs/benchmarks.md
// shows how to write one.

namespace nd::bench {

/// The workloads that share a speed goal.
enum class Group : std::uint8_t {
  arrays,    ///< Element-wise, broadcast, copies, reductions and random; 64K elements and up.
  indexing,  ///< Indexing, joining, scans and sorts.
  tiny,      ///< Ops on 16 elements.
  fuse,
  activations,  ///< And losses.
  updaters,
  convolution,  ///< And pooling.
  batched_products,
  products,
  factorisations,
  small_algebra,  ///< Products and solves up to 32 by 32.
  training,
  files,
  other,
};

/// The values of an input: uniform from `low` up to, but not including, `high`.
struct Values {
  double low = -1;
  double high = 1;
  DType dtype = f32;  ///< Bool is true half of the time.
};

/// The arrays that a workload computes.
using Results = std::vector<NDArray>;

/// What a workload is given to set itself up and be timed. Peers receive copies of its inputs, in
/// the order they were made, and its parameters by name.
class Work {
 public:
  struct State;
  explicit Work(State& state) : state_(state) {}

  /// `extent`, or with `--seed` an odd number within a quarter of it.
  [[nodiscard]] std::int64_t vary(std::int64_t extent);
  /// A shape of about `count` elements and of rank 2 to 5, often with narrow axes.
  [[nodiscard]] Shape any_shape(std::int64_t count);
  /// An integer from 0 up to, but not including, `count`.
  [[nodiscard]] std::int64_t pick(std::int64_t count);

  /// A dense random input.
  NDArray input(const Shape& shape, Values values = {});
  /// A random input whose axes are permuted, and may be stepped or reversed.
  NDArray any_view(const Shape& shape, Values values = {});
  /// Makes `array` an input, with the values that it has when `time` is called. Peers get its axes
  /// in the same order in memory.
  NDArray share(const NDArray& array);

  /// Passes a number or a word to peers.
  void parameter(const std::string& name, double value);
  void parameter(const std::string& name, const std::string& value);

  /// The floating-point operations in one call.
  void flops(double count);
  /// The bytes that one call must read and write. By default, those of inputs and results.
  void bytes(double count);
  /// How far a peer's results may differ, relative to their largest magnitude. By default 1e-4.
  void tolerance(double relative);
  /// The results are random draws, so only their mean and spread are compared.
  void is_random();

  /// Times `op`, which returns an array or Results. Those of its first call are compared with
  /// peers'.
  template <class Op>
  void time(const Op& op) {
    measure([&] { static_cast<void>(op()); }, [&] { return Results{op()}; });
  }

  /// Times `op`, whose first call leaves its outcome in the arrays that `results` returns.
  template <class Op>
  void time(const Op& op, FunctionRef<Results()> results) {
    const auto call = [&] { static_cast<void>(op()); };
    measure(call, [&] {
      call();
      return results();
    });
  }

 private:
  void measure(FunctionRef<void()> op, FunctionRef<Results()> first_call);

  State& state_;
};

/// Adds a workload. The first word of `name` picks the peers' formula; the rest tells its variants
/// apart, as in "add 64K". `body` makes its inputs and then calls `Work::time` once.
void add(Group group, const std::string& name, std::function<void(Work&)> body);

/// Registers a family of workloads. Define one at namespace scope in each file of bench/LIBRARY/.
struct Family {
  Family(const char* name, void (*add_workloads)());
};

/// A count as it is written in names: "16", "64K", "16M".
[[nodiscard]] std::string short_count(std::int64_t count);

}  // namespace nd::bench
