#include "reduce/block.h"

#include <nd/kernel/arrays.h>
#include <nd/kernel/parallel.h>
#include <nd/kernel/scratch.h>
#include <nd/runtime/threads.h>

#include <algorithm>
#include <bit>

namespace nd::reduce {
namespace {

// Makes the first element of each output its center.
void center_on_first(Tile& tile, bool is_along) {
  tile.centers = tile.data[0];
  tile.center_stride = is_along ? tile.row_strides[0] : 1;
}

// Some consecutive tiles.
struct Subtree {
  std::int64_t first;
  std::int64_t count;

  [[nodiscard]] Subtree left() const { return {first, count / 2}; }
  [[nodiscard]] Subtree right() const { return {first + count / 2, count - count / 2}; }
};

// One kernel over all the tiles of some outputs. The tiles' states are merged in pairs, up a tree
// that splits in halves. Rounding errors then grow with the logarithm of the length, and threads
// can take the equal subtrees at any depth without changing a bit.
class Pass {
 public:
  Pass(const Plan& plan, const Piece& outputs, const Kernel& kernel, const Parameters& parameters,
       const void* centers)
      : plan_(plan),
        outputs_(outputs),
        kernel_(kernel),
        parameters_(parameters),
        centers_(centers),
        pitch_(States::pitch_for(outputs.size)) {}

  void run(States into) const {
    const std::int64_t tiles = plan_.terms.count();
    const std::int64_t threads = tiles == 1 ? 1 : num_threads();
    if (threads == 1) return reduce({0, tiles}, into);

    const auto wanted = static_cast<std::uint64_t>(threads);
    const auto shares = static_cast<std::int64_t>(
        std::min(std::has_single_bit(wanted) ? wanted : std::bit_ceil(8 * wanted),
                 std::bit_floor(static_cast<std::uint64_t>(tiles))));
    const kernel::Scratch memory(shares * state_bytes());
    const auto states = [&](std::int64_t k) {
      return k == 0 ? into : States{memory.data() + k * state_bytes(), pitch_};
    };
    const std::int64_t work = plan_.reduced.size() * outputs_.size / shares / 2 * kernel_.cost;
    kernel::parallel_for(shares, work, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t k = begin; k < end; ++k) {
        Subtree share{0, tiles};
        for (std::int64_t bit = shares / 2; bit > 0; bit /= 2) {
          share = (k & bit) != 0 ? share.right() : share.left();
        }
        reduce(share, states(k));
      }
    });
    for (std::int64_t step = 1; step < shares; step *= 2) {
      for (std::int64_t k = 0; k + step < shares; k += 2 * step) {
        kernel_.merge(states(k), states(k + step), outputs_.size);
      }
    }
  }

 private:
  [[nodiscard]] std::int64_t state_bytes() const { return kernel_.fields * pitch_; }

  void reduce(Subtree tiles, States into) const {
    const auto depth =
        static_cast<std::int64_t>(std::bit_width(static_cast<std::uint64_t>(tiles.count - 1)));
    const std::int64_t buffers = plan_.is_staged[1] ? 2 : plan_.is_staged[0] ? 1 : 0;
    const kernel::Scratch memory(buffers * staging_bytes + (depth + 1) * state_bytes());
    descend(tiles, into, memory.data(), memory.data() + buffers * staging_bytes);
  }

  void descend(Subtree tiles, States into, std::byte* buffers, std::byte* spare) const {
    if (tiles.count == 1) return leaf(plan_.terms[tiles.first], into, buffers);
    descend(tiles.left(), into, buffers, spare);
    descend(tiles.right(), {spare, pitch_}, buffers, spare + state_bytes());
    kernel_.merge(into, {spare, pitch_}, outputs_.size);
  }

  void leaf(const Piece& terms, States into, std::byte* buffers) const {
    const Piece& inner = plan_.is_along ? terms : outputs_;
    const Piece& outer = plan_.is_along ? outputs_ : terms;
    Tile tile{{}, {}, inner.size, outer.size, terms.position, &parameters_, centers_};
    for (int k = 0; k < plan_.inputs.count; ++k) {
      const NDArray& input = *plan_.inputs.arrays[k];
      if (plan_.is_staged[k]) {
        Region(input, k, inner, &outer).read(buffers + k * staging_bytes, plan_.inputs.read_as);
        tile.data[k] = buffers + k * staging_bytes;
        tile.row_strides[k] = inner.size;
      } else {
        tile.data[k] =
            kernel::advance(input.raw_data(), input.dtype(), inner.offsets[k] + outer.offsets[k]);
        tile.row_strides[k] = outer.loop->strides[k][0];
      }
    }
    const int second = plan_.inputs.count - 1;
    tile.data[1] = tile.data[second];
    tile.row_strides[1] = tile.row_strides[second];

    const bool is_cached = plan_.is_staged[0] || plan_.is_staged[1];
    const bool is_layered = !is_cached && outputs_.rank > plan_.flat_rank;
    const std::int64_t layers = is_layered ? outputs_.last_extent : 1;
    std::int64_t& count = plan_.is_along ? tile.rows : tile.width;
    if (is_layered) count /= layers;
    for (std::int64_t layer = 1;; ++layer) {
      if (centers_ == nullptr) center_on_first(tile, plan_.is_along);
      reduce_tile(kernel_, tile, plan_.is_along, is_cached, into);
      if (layer == layers) return;
      for (int k = 0; k < 2; ++k) {
        tile.data[k] = kernel::advance(tile.data[k], kernel_.input,
                                       plan_.kept.strides[k * second][plan_.flat_rank]);
      }
      tile.centers = kernel::advance(tile.centers, kernel_.input, count);
      into = into.after(count * itemsize(kernel_.lane));
    }
  }

  const Plan& plan_;
  const Piece& outputs_;
  const Kernel& kernel_;
  const Parameters& parameters_;
  const void* centers_;  // null for the first elements of the tile
  std::int64_t pitch_;
};

}  // namespace

States Block::run(const Kernel& kernel, const Parameters& parameters, Slot slot) const {
  const States into = states(slot);
  void* given_centers = states(centers).data;
  if (plan_ == nullptr) {
    tile_->parameters = &parameters;
    tile_->centers = given_centers;
    tile_->center_stride = 1;
    if (parameters.centers_on_first) center_on_first(*tile_, is_along_);
    reduce_tile(kernel, *tile_, is_along_, /*is_cached=*/true, into);
  } else {
    // A lone tile holds the first elements. Otherwise they are fetched for all the tiles.
    const bool finds_centers = parameters.centers_on_first && plan_->terms.count() == 1;
    if (parameters.centers_on_first && !finds_centers) {
      Piece first = *outputs_;
      first.offsets[0] += plan_->reduced.origins[0];
      Region(*plan_->inputs.arrays[0], 0, first).read(given_centers, kernel.input);
    }
    Pass(*plan_, *outputs_, kernel, parameters, finds_centers ? nullptr : given_centers).run(into);
  }
  if (kernel.finish != nullptr) kernel.finish(into, count_, length_, given_centers, parameters);
  return into;
}

}  // namespace nd::reduce
