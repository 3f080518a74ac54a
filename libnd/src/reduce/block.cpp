#include "reduce/block.h"

#include <nd/kernel/arrays.h>
#include <nd/kernel/parallel.h>
#include <nd/kernel/scratch.h>
#include <nd/runtime/threads.h>

#include <bit>
#include <cstring>

namespace nd::reduce {
namespace {

// Reduces adjacent narrow rows as a few wide ones, then folds the wide states in halves.
[[gnu::noinline]] void across_side_by_side(const Kernel& kernel, const Tile& tile,
                                           std::int64_t group, States into) {
  constexpr std::int64_t pitch = States::pitch_for(narrow_width * narrow_width);
  alignas(64) std::byte memory[(max_fields + 1) * pitch];
  const States wide{memory, pitch};
  const std::int64_t row_bytes = tile.width * itemsize(kernel.lane);
  auto* centers = wide.field<std::byte>(max_fields);
  std::memcpy(centers, tile.centers, static_cast<std::size_t>(row_bytes));
  for (std::int64_t filled = row_bytes; filled < group * row_bytes; filled *= 2) {
    std::memcpy(centers + filled, centers, static_cast<std::size_t>(filled));
  }

  Tile part = tile;
  part.centers = centers;
  part.rows = tile.rows / group;
  part.row_strides[0] = part.row_strides[1] = part.width = tile.width * group;
  kernel.across(part, wide);
  for (std::int64_t half = group / 2; half > 0; half /= 2) {
    kernel.merge(wide, {memory + half * row_bytes, pitch}, half * tile.width);
  }

  const std::int64_t done_bytes = part.rows * part.width * itemsize(kernel.input);
  part = tile;
  part.rows = tile.rows % group;
  if (part.rows != 0) {
    for (const void*& data : part.data) data = static_cast<const std::byte*>(data) + done_bytes;
    kernel.across(part, into);
    kernel.merge(wide, into, tile.width);
  }
  for (int k = 0; k < kernel.fields; ++k) {
    std::memcpy(into.field(k), wide.field(k), static_cast<std::size_t>(row_bytes));
  }
}

void reduce_tile(const Kernel& kernel, const Tile& tile, bool is_along, States into) {
  if (is_along) return kernel.along(tile, into);
  if (tile.width < narrow_width && tile.rows > most_rows(kernel) / 2 && !kernel.is_indexed &&
      tile.row_strides[0] == tile.width && tile.row_strides[1] == tile.width) {
    const std::int64_t group = rows_side_by_side(tile.width);
    if (tile.rows >= group) return across_side_by_side(kernel, tile, group, into);
  }
  kernel.across(tile, into);
}

// One kernel over all the tiles of some outputs. The tiles' states are merged in pairs, up a tree
// that splits at powers of two. Rounding errors then grow with the logarithm of the length, and
// threads can take subtrees of any size without changing a bit.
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
    if (threads == 1) return subtree(0, tiles, into);

    const auto share = static_cast<std::int64_t>(
        std::bit_ceil(static_cast<std::uint64_t>(kernel::ceil_div(tiles, 8 * threads))));
    const std::int64_t shares = kernel::ceil_div(tiles, share);
    const kernel::Scratch memory(shares * state_bytes());
    const auto states = [&](std::int64_t k) {
      return k == 0 ? into : States{memory.data() + k * state_bytes(), pitch_};
    };
    const std::int64_t work = share * plan_.terms.largest() * outputs_.size / 2 * kernel_.cost;
    kernel::parallel_for(shares, work, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t k = begin; k < end; ++k) {
        subtree(k * share, std::min(share, tiles - k * share), states(k));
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

  void subtree(std::int64_t first, std::int64_t count, States into) const {
    const auto depth = static_cast<std::int64_t>(std::bit_width(static_cast<std::uint64_t>(count)));
    const std::int64_t buffers = plan_.is_staged[1] ? 2 : plan_.is_staged[0] ? 1 : 0;
    const kernel::Scratch memory(buffers * staging_bytes + depth * state_bytes());
    descend(first, count, into, memory.data(), memory.data() + buffers * staging_bytes);
  }

  void descend(std::int64_t first, std::int64_t count, States into, std::byte* buffers,
               std::byte* spare) const {
    if (count == 1) return leaf(plan_.terms[first], into, buffers);
    const auto half =
        static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(count - 1)));
    descend(first, half, into, buffers, spare);
    descend(first + half, count - half, {spare, pitch_}, buffers, spare + state_bytes());
    kernel_.merge(into, {spare, pitch_}, outputs_.size);
  }

  void leaf(const Piece& terms, States into, std::byte* buffers) const {
    const Piece& inner = plan_.is_along ? terms : outputs_;
    const Piece& outer = plan_.is_along ? outputs_ : terms;
    Tile tile{{}, {}, inner.size, outer.size, terms.position, centers_, &parameters_};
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
    if (plan_.inputs.count == 1) {
      tile.data[1] = tile.data[0];
      tile.row_strides[1] = tile.row_strides[0];
    }
    reduce_tile(kernel_, tile, plan_.is_along, into);
  }

  const Plan& plan_;
  const Piece& outputs_;
  const Kernel& kernel_;
  const Parameters& parameters_;
  const void* centers_;
  std::int64_t pitch_;
};

}  // namespace

States Block::run(const Kernel& kernel, const Parameters& parameters, Slot slot) const {
  const States into = states(slot);
  const void* given_centers = states(centers).data;
  if (plan_ != nullptr) {
    Pass(*plan_, *outputs_, kernel, parameters, given_centers).run(into);
  } else {
    Tile tile = *tile_;
    tile.centers = given_centers;
    tile.parameters = &parameters;
    reduce_tile(kernel, tile, is_along_, into);
  }
  if (kernel.finish != nullptr) kernel.finish(into, count_, length_, given_centers, parameters);
  return into;
}

void Block::center_on_first() const {
  if (plan_ != nullptr) {
    Piece first = *outputs_;
    first.offsets[0] += plan_->reduced.origins[0];
    Region(*plan_->inputs.arrays[0], 0, first).read(states(centers).data, f64);
  } else {
    const std::int64_t stride = is_along_ ? tile_->row_strides[0] : 1;
    kernel::gather(states(centers).data, f64, {const_cast<void*>(tile_->data[0]), dtype_, &stride},
                   {&count_, 1});
  }
}

}  // namespace nd::reduce
