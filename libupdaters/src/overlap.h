#pragma once

#include <deque>
#include <span>

#include "item.h"

namespace nd::updaters {

/// Finds arrays of a step that share memory, without comparing every pair.
class Overlaps {
 public:
  /// Throws ValueError if two arrays that the step writes share elements. An input that another
  /// array's update would change is replaced by a copy, which lasts until the next call.
  void resolve(std::string_view op, std::span<Item> items, bool subtracts, const NDArray& state);

 private:
  struct Extent {
    std::int64_t begin;
    std::int64_t end;
    std::size_t slot;  // 2k for what item k writes, 2k + 1 for what it reads; the state is last

    bool operator==(const Extent&) const = default;
  };

  void add(const NDArray* array, std::size_t slot);

  std::vector<Extent> extents_;
  std::vector<Extent> known_apart_;  // the last step's, if they were all apart
  std::deque<NDArray> copies_;
};

}  // namespace nd::updaters
