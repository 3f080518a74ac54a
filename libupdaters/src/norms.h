#pragma once

#include "pieces.h"

namespace nd::updaters {

/// The stages that need gradient norms: skipping, normalising and clipping by norm.
class Norms {
 public:
  /// Reads the gradients once, and folds the resulting factors into each item's `before.scale`.
  StepReport measure(std::span<Item> items, const Profile& base);

 private:
  void sum_squares(std::span<const Item> items);

  // Members only so that their memory serves every step.
  Pieces pieces_;
  std::vector<NDArray> dense_;
  std::vector<long double> piece_squares_;
  std::vector<long double> item_squares_;
};

}  // namespace nd::updaters
