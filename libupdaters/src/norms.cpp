#include "norms.h"

#include <nd/kernel/arrays.h>
#include <nd/kernel/scratch.h>
#include <nd/kernel/stage.h>

#include <algorithm>
#include <cmath>

#include "state.h"

namespace nd::updaters {
namespace {

long double squares_of(const NDArray& dense, std::int64_t at, std::int64_t count) {
  const DType dtype = dense.dtype();
  const void* values = kernel::advance(dense.raw_data(), dtype, at);
  if (!is_half_precision(dtype)) return sum_of_squares(dtype, values, count);
  const kernel::Scratch widened(count * itemsize(f32));
  kernel::convert(widened.data(), f32, values, dtype, count);
  return sum_of_squares(f32, widened.data(), count);
}

}  // namespace

void Norms::sum_squares(std::span<const Item> items) {
  pieces_.clear();
  dense_.clear();
  for (const Item& item : items) {
    // A segment is dense in some order, and a norm does not mind which.
    dense_.push_back(item.segment != nullptr ? *item.gradient : item.gradient->contiguous());
    // What is finite in f64 may not be in the precision of the step.
    if (dense_.back().dtype() == f64)
      dense_.back() = dense_.back().as(compute_dtype(item.model().dtype()));
    if (!item.is_idle()) pieces_.add(item);
  }
  const std::span<const Pieces::Piece> all = pieces_.all();
  piece_squares_.resize(all.size());
  pieces_.share(1, [&](std::span<const Pieces::Piece> some) {
    for (const Pieces::Piece& piece : some) {
      piece_squares_[&piece - all.data()] =
          squares_of(dense_[piece.item - items.data()], piece.gradient_at, piece.count);
    }
  });
  dense_.clear();
  item_squares_.assign(items.size(), 0);
  for (std::size_t k = 0; k < all.size(); ++k) {
    item_squares_[all[k].item - items.data()] += piece_squares_[k];
  }
}

StepReport Norms::measure(std::span<Item> items, const Profile& base) {
  sum_squares(items);
  long double scaled_squares = 0;
  long double clipped_squares = 0;
  for (std::size_t k = 0; k < items.size(); ++k) {
    const Profile& profile = *items[k].profile;
    double& scale = items[k].before.scale;
    const long double norm = std::sqrt(item_squares_[k]) * std::abs(scale);
    const long double normalized = profile[common::normalize] != 0 && norm > 0 ? 1 : norm;
    const long double clipped = std::min<long double>(normalized, profile[common::clip_norm]);
    if (norm > 0 && clipped != norm) scale *= static_cast<double>(clipped / norm);
    scaled_squares += norm * norm;
    clipped_squares += clipped * clipped;
  }

  const long double global = std::sqrt(clipped_squares);
  const double limit = base[common::clip_global_norm];
  for (Item& item : items) {
    if (global > limit) item.before.scale *= static_cast<double>(limit / global);
    // The reciprocal of a subnormal norm is beyond f32, and would turn zeros into NaN.
    constexpr double largest = std::numeric_limits<float>::max();
    if (item.model().dtype() != f64)
      item.before.scale = std::clamp(item.before.scale, -largest, largest);
    item.before.is_active = item.before.is_active || item.before.scale != 1;
  }
  return {.skipped = base[common::skip_nonfinite] != 0 && !std::isfinite(scaled_squares),
          .gradient_norm = static_cast<double>(std::sqrt(scaled_squares))};
}

}  // namespace nd::updaters
