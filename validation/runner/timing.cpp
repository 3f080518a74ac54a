#include "validation/runner/timing.h"

#include <algorithm>

#include "validation/runner/state.h"

namespace nd::validation {
namespace {

using Hook = FunctionRef<void(FunctionRef<NDArray()>)>;

/// Runs `row` as far as its call, hands that to `use`, and leaves before the reference is computed.
bool run_to_call(const Case& row, Trial::State& state, Hook use) {
  struct Reached {};
  const auto use_and_leave = [&](FunctionRef<NDArray()> op) {
    use(op);
    throw Reached{};
  };
  const Hook hook = use_and_leave;
  state.timer = &hook;
  try {
    Trial trial(state);
    row.run(trial);
  } catch (const Reached&) {
    return true;
  }
  return false;
}

std::int64_t bytes_in(const NDArray& array) { return array.size() * itemsize(array.dtype()); }

}  // namespace

bool has_timed_call(const Case& row, DType dtype) {
  Trial::State state({.dtype = dtype});
  return run_to_call(row, state, [](FunctionRef<NDArray()> /*op*/) {});
}

bool time_row(const Case& row, DType dtype, FunctionRef<void(const TimedCall&)> timer) {
  Trial::State state({.dtype = dtype, .is_large = true});
  return run_to_call(row, state, [&](FunctionRef<NDArray()> op) {
    NDArray fresh = op();
    TimedCall call{.op = op};
    for (const Placed& placed : state.arrays) {
      if (placed.view.raw_data() == fresh.raw_data()) fresh = NDArray();
      call.bytes += bytes_in(placed.view);
      call.label += to_string(placed.view.shape()) + " ";
    }
    call.bytes += bytes_in(std::exchange(fresh, {}));
    call.label += state.notes;
    std::ranges::replace(call.label, '\n', ' ');
    timer(call);
  });
}

}  // namespace nd::validation
