#pragma once

#include <nd/core/function_ref.h>

#include <span>

#include "item.h"

namespace nd::updaters {

/// The dense parts of a step's arrays, cut so that one team of threads can share all of them.
/// The cuts do not depend on the number of threads.
class Pieces {
 public:
  struct Piece {
    const Item* item;
    std::int64_t value_at;  ///< In elements, from the start of the item's values and state.
    std::int64_t gradient_at;
    std::int64_t count;
    std::int64_t start;  ///< The elements of all earlier pieces.
  };

  void clear();
  /// Adds the elements of `item` that are to be stepped.
  void add(const Item& item);
  [[nodiscard]] std::span<const Piece> all() const { return pieces_; }
  /// Calls `body` on disjoint spans that cover all the pieces, perhaps on several threads.
  void share(std::int64_t work_per_element, FunctionRef<void(std::span<const Piece>)> body) const;

 private:
  void add_run(const Item& item, std::int64_t value_at, std::int64_t gradient_at,
               std::int64_t count);

  std::vector<Piece> pieces_;
  std::int64_t total_ = 0;
};

}  // namespace nd::updaters
