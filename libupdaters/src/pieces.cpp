#include "pieces.h"

#include <nd/kernel/parallel.h>

#include <algorithm>

namespace nd::updaters {

void Pieces::clear() {
  pieces_.clear();
  total_ = 0;
}

void Pieces::add_run(const Item& item, std::int64_t value_at, std::int64_t gradient_at,
                     std::int64_t count) {
  // Long enough to hide a kernel's start, and short enough to balance the threads.
  constexpr std::int64_t longest = 8192;
  for (std::int64_t done = 0; done < count; done += longest) {
    const std::int64_t length = std::min(longest, count - done);
    pieces_.push_back({&item, value_at + done, gradient_at + done, length, total_});
    total_ += length;
  }
}

void Pieces::add(const Item& item) {
  if (item.rows == nullptr) return add_run(item, 0, 0, item.model().size());
  const std::int64_t width = item.width();
  for (std::size_t k = 0; k < item.rows->size(); ++k) {
    add_run(item, (*item.rows)[k] * width, item.gradient_row(k) * width, width);
  }
}

void Pieces::share(std::int64_t work_per_element,
                   FunctionRef<void(std::span<const Piece>)> body) const {
  const auto first_from = [&](std::int64_t element) {
    return std::partition_point(pieces_.begin(), pieces_.end(),
                                [&](const Piece& piece) { return piece.start < element; });
  };
  kernel::parallel_for(total_, work_per_element, [&](std::int64_t begin, std::int64_t end) {
    body({first_from(begin), first_from(end)});
  });
}

}  // namespace nd::updaters
