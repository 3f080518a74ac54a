#pragma once

#include "pieces.h"
#include "state.h"

namespace nd::updaters {

/// The pass over memory that makes a step. Its arguments have all been checked.
struct Pass {
  const State& state;
  std::int64_t iteration;
  std::int64_t epoch;

  /// Updates every item. `pieces` is only room to work in.
  void run(std::span<const Item> items, Pieces& pieces) const;
};

}  // namespace nd::updaters
