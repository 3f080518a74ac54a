#include <nd/kernel/arrays.h>
#include <nd/kernel/fail.h>
#include <nd/kernel/loop.h>
#include <nd/kernel/parallel.h>
#include <nd/kernel/rows.h>
#include <nd/kernel/scratch.h>
#include <nd/kernel/stage.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "engine/narrow.h"

namespace nd::kernel {
namespace {

constexpr std::int64_t vector_bytes = 64;     // of the widest target
constexpr std::int64_t tile_bytes = 8 << 10;  // for each operand, so that a few fit in L1
// Tiles are totalled in at most this many groups, whatever the number of threads.
constexpr std::int64_t max_chunks = 256;
constexpr int no_axis = -1;

/// How a tile's elements lie in the lanes.
enum class Orientation : std::uint8_t { along, across, runs };

/// An operand, resolved against the op's shape.
struct Stream {
  void* data;  // null for scratch space and for an absent operand
  DType dtype;
  Access access;
  bool is_absent;
  bool is_staged;  // in every tile; otherwise at most where a tile ends in part of a vector
  std::int64_t width;
  std::int64_t step;    // along a row
  std::int64_t buffer;  // offset in bytes within a thread's scratch space
};

/// The strides with which `operand` is read at each position of `shape`.
Strides strides_over(std::string_view op, const RowOperand& operand, const Shape& shape, int axis) {
  const NDArray& a = *operand.array;
  const bool is_output = operand.access != Access::read;
  if (operand.extent == RowExtent::full) {
    if (a.shape() == shape) return a.strides();
    if (is_output) fail<ShapeError>("{}: the output is {}, but must be {}", op, a.shape(), shape);
    return broadcast_strides(op, a, shape);
  }
  Shape extents = a.shape();
  Strides strides = a.strides();
  if (operand.extent == RowExtent::one && a.rank() + 1 == shape.rank()) {
    extents.insert(axis, 1);
    strides.insert(axis, 0);
  }
  bool fits = extents.rank() == shape.rank();
  for (int i = 0; fits && i < shape.rank(); ++i) {
    if (i == axis) {
      fits = operand.extent == RowExtent::own || extents[i] == 1;
    } else if (extents[i] != shape[i]) {
      fits = extents[i] == 1 && !is_output;
      strides[i] = 0;
    }
  }
  if (!fits) {
    fail<ShapeError>("{}: {} does not match the rows of {} along axis {}", op, a.shape(), shape,
                     axis);
  }
  return strides;
}

/// One call of the driver. A tile is `inner_` by `outer_` rows, on the first two axes of `loop_`.
class Pass {
 public:
  Pass(std::string_view op, const Shape& shape, int axis, DType dtype,
       std::span<const RowOperand> operands)
      : loop_(shape, axis == no_axis ? ~0U : ~(1U << axis)),
        dtype_(dtype),
        count_(static_cast<int>(operands.size())),
        width_(axis == no_axis ? 1 : shape[axis]) {
    if (count_ > max_row_operands) {
      fail("{}: {} operands, but the limit is {}", op, count_, max_row_operands);
    }
    for (int k = 0; k < count_; ++k) add(op, k, operands, shape, axis);
    loop_.sort_axes();
    loop_.merge_axes();
    rows_ = loop_.size();
    for (const RowOperand& operand : operands) {
      if (operand.array && operand.access != Access::read) mark_written(*operand.array);
    }
  }

  /// Short rows waste lanes and time on horizontal sums. Rows that are not dense must be transposed
  /// to go along, which is worth it only where a plain running sum across would lose accuracy.
  [[nodiscard]] bool prefers_across() const {
    const bool rows_are_dense = streams_[0].step == 1;
    return rows_ >= 4 && width_ <= (rows_are_dense ? 5 * lanes() / 2 : 128);
  }

  double run(Orientation orientation, TileFunction function, const void* parameters, int cost) {
    if (rows_ == 0) return 0;
    orientation_ = orientation;
    function_ = function;
    parameters_ = parameters;
    choose_tile();
    choose_staging();

    const std::int64_t tiles = inner_tiles_ * outer_tiles_ * (rows_ / (extent(0) * extent(1)));
    const std::int64_t tiles_per_chunk = ceil_div(tiles, max_chunks);
    const std::int64_t chunks = ceil_div(tiles, tiles_per_chunk);
    double totals[max_chunks];
    const auto run_chunks = [&](std::int64_t begin, std::int64_t end) {
      const Scratch scratch(scratch_bytes_);
      Held held[max_row_operands];
      for (std::int64_t chunk = begin; chunk < end; ++chunk) {
        const std::int64_t last = std::min(tiles, (chunk + 1) * tiles_per_chunk);
        double total = 0;
        for (std::int64_t tile = chunk * tiles_per_chunk; tile < last; ++tile) {
          total += run_tile(tile, scratch.data(), held);
        }
        totals[chunk] = total;
      }
    };
    parallel_for(chunks, rows_ / chunks * std::max<std::int64_t>(width_, 1) * cost, run_chunks);
    double total = 0;
    for (std::int64_t chunk = 0; chunk < chunks; ++chunk) total += totals[chunk];
    return total;
  }

 private:
  /// What a buffer holds from the tile before. A broadcast operand often repeats it.
  struct Held {
    const void* source = nullptr;
    std::int64_t inner = 0;
    std::int64_t outer = 0;
  };

  /// An operand's part of a tile, with its axes in the order of the buffer.
  struct Block {
    std::int64_t extents[3];
    std::int64_t strides[3];
  };

  void add(std::string_view op, int k, std::span<const RowOperand> operands, const Shape& shape,
           int axis) {
    RowOperand operand = operands[k];
    Stream& stream = streams_[k];
    stream = {.dtype = dtype_, .access = operand.access, .width = width_};
    if (!operand.array || !is_given(*operand.array)) {
      stream.is_absent = operand.array != nullptr;
      stream.is_staged = !stream.is_absent;
      loop_.add(Strides::filled(shape.rank(), 0));
      return;
    }
    if (operand.access != Access::read) check_writable(op, *operand.array);
    for (int other = 0; other < count_; ++other) {
      const RowOperand& output = operands[other];
      if (other == k || output.access == Access::read || !output.array) continue;
      if (!may_overlap(*operand.array, *output.array)) continue;
      if (operand.access != Access::read) fail("{}: two outputs share memory", op);
      if (operand.extent == output.extent && same_elements(*operand.array, *output.array)) {
        stream.is_staged = true;  // a tile's copy is enough, as no other tile touches its elements
      } else {
        copies_.reserve(max_row_operands);
        operand.array = &copies_.emplace_back(operand.array->dup());
      }
    }
    const Strides strides = strides_over(op, operand, shape, axis);
    loop_.add(strides);
    stream.data = operand.array->raw_data();
    stream.dtype = operand.array->dtype();
    if (axis == no_axis) return;
    stream.step = strides[axis];
    if (operand.extent == RowExtent::one) stream.width = 1;
    if (operand.extent == RowExtent::own) stream.width = operand.array->shape()[axis];
  }

  [[nodiscard]] std::int64_t extent(int axis) const {
    return axis < loop_.rank ? loop_.extents[axis] : 1;
  }
  [[nodiscard]] std::int64_t stride(int k, int axis) const {
    return axis < loop_.rank ? loop_.strides[k][axis] : 0;
  }
  [[nodiscard]] std::int64_t lanes() const {
    return dtype_ == f32 ? vector_bytes / 4 : vector_bytes / 8;
  }

  void choose_tile() {
    const std::int64_t row_bytes = std::max<std::int64_t>(width_, 1) * itemsize(dtype_);
    std::int64_t rows = std::max<std::int64_t>(tile_bytes / row_bytes, 1);
    bool has_strided_rows = false;
    bool has_transposed_runs = false;
    for (int k = 0; k < count_; ++k) {
      has_strided_rows |= streams_[k].width > 1 && std::abs(streams_[k].step) > 1;
      has_transposed_runs |= std::abs(stride(k, 0)) > 1 && std::abs(stride(k, 1)) == 1;
    }
    // Transposing wants whole cache lines on both sides, as long as the tile stays of a sane size.
    constexpr std::int64_t longest_transposed_row = 1 << 20;
    if (orientation_ == Orientation::across ||
        (has_strided_rows && row_bytes <= longest_transposed_row)) {
      rows = round_up(rows, lanes());
    }
    const bool is_square = orientation_ == Orientation::runs && has_transposed_runs;
    inner_ = std::min(extent(0), is_square ? rows / std::min(extent(1), 2 * lanes()) : rows);
    outer_ = std::min(extent(1), rows / inner_);
    inner_tiles_ = ceil_div(extent(0), inner_);
    outer_tiles_ = ceil_div(extent(1), outer_);
  }

  void choose_staging() {
    const bool is_across = orientation_ == Orientation::across;
    const std::int64_t room = is_across ? round_up(inner_ * outer_, lanes()) : inner_ * outer_;
    for (int k = 0; k < count_; ++k) {
      Stream& stream = streams_[k];
      if (stream.is_absent) continue;
      const bool is_dense = orientation_ == Orientation::along
                                ? stream.width <= 1 || stream.step == 1
                                : stride(k, 0) == 1;
      const bool is_evenly_spaced =
          outer_ == 1 || (inner_tiles_ == 1 && stride(k, 1) == inner_ * stride(k, 0));
      stream.is_staged |= stream.dtype != dtype_ || !is_dense || !is_evenly_spaced;
      if (!stream.is_staged && !is_across) continue;
      stream.buffer = scratch_bytes_;
      scratch_bytes_ += round_up(room * stream.width * itemsize(dtype_), vector_bytes);
    }
  }

  double run_tile(std::int64_t index, std::byte* scratch, Held* held) const {
    std::int64_t offsets[max_row_operands] = {};
    std::int64_t inner = inner_;
    std::int64_t outer = outer_;
    for (int axis = 0; index > 0; ++axis) {
      const std::int64_t steps = axis == 0 ? inner_tiles_ : axis == 1 ? outer_tiles_ : extent(axis);
      const std::int64_t first = index % steps * (axis == 0 ? inner_ : axis == 1 ? outer_ : 1);
      index /= steps;
      if (axis == 0) inner = std::min(inner, extent(0) - first);
      if (axis == 1) outer = std::min(outer, extent(1) - first);
      for (int k = 0; k < count_; ++k) offsets[k] += first * stride(k, axis);
    }

    RowTile tile{.rows = inner * outer, .width = width_};
    const bool is_along = orientation_ == Orientation::along;
    const bool is_padded = orientation_ == Orientation::across && (tile.rows & (lanes() - 1)) != 0;
    const std::int64_t room = is_padded ? round_up(tile.rows, lanes()) : tile.rows;
    void* places[max_row_operands] = {};  // of the operands that are staged
    for (int k = 0; k < count_; ++k) {
      const Stream& stream = streams_[k];
      if (stream.is_absent) continue;
      void* place = stream.data ? advance(stream.data, stream.dtype, offsets[k]) : nullptr;
      if (!stream.is_staged && !is_padded) {
        tile.data[k] = place;
        tile.pitch[k] = is_along ? stride(k, 0) : stream.step;
        continue;
      }
      tile.data[k] = scratch + stream.buffer;
      tile.pitch[k] = is_along ? stream.width : room;
      if (!place || stream.width == 0) continue;
      places[k] = place;
      if (stream.access == Access::write) continue;
      if (held[k].source == place && held[k].inner == inner && held[k].outer == outer) continue;
      held[k] = {place, inner, outer};
      if (is_padded) std::memset(tile.data[k], 0, room * stream.width * itemsize(dtype_));
      stage<Access::read>(k, place, tile, block(k, inner, outer), is_padded);
    }

    for (int k = 0; inner_tiles_ > 1 && k < count_; ++k) {
      if (!places[k] || !is_packed(k)) continue;
      const std::int64_t elements = tile.rows * streams_[k].width;
      const bool is_input = streams_[k].access != Access::write;
      prefetch(advance(places[k], dtype_, is_input ? elements : 0), elements);
    }
    const double total = function_(tile, parameters_);

    for (int k = 0; k < count_; ++k) {
      if (!places[k] || streams_[k].access == Access::read) continue;
      stage<Access::write>(k, places[k], tile, block(k, inner, outer), is_padded);
    }
    return total;
  }

  /// True if a tile's rows lie end to end in the array, in the op's dtype.
  [[nodiscard]] bool is_packed(int k) const {
    const Stream& stream = streams_[k];
    return stream.dtype == dtype_ && stream.step == 1 && stride(k, 0) == stream.width &&
           outer_ == 1;
  }

  /// Staging would otherwise wait for memory while the kernel's arithmetic leaves it idle.
  void prefetch(const void* place, std::int64_t elements) const {
    const std::int64_t bytes = elements * itemsize(dtype_);
    for (std::int64_t at = 0; at < bytes; at += vector_bytes) {
      __builtin_prefetch(static_cast<const std::byte*>(place) + at, 0, 2);
    }
  }

  [[nodiscard]] Block block(int k, std::int64_t inner, std::int64_t outer) const {
    const Stream& stream = streams_[k];
    if (orientation_ == Orientation::along) {
      return {{stream.width, inner, outer}, {stream.step, stride(k, 0), stride(k, 1)}};
    }
    return {{inner, outer, stream.width}, {stride(k, 0), stride(k, 1), stream.step}};
  }

  /// Moves an operand's block from its array into the tile, or back.
  template <Access direction>
  void stage(int k, void* place, const RowTile& tile, Block block, bool is_padded) const {
    const Stream& stream = streams_[k];
    constexpr bool reads = direction == Access::read;
    if (orientation_ == Orientation::across && !is_padded && is_packed(k) &&
        tile.rows >= least_narrow_rows) {
      const Towards towards = reads ? Towards::columns : Towards::rows;
      if (const NarrowTransposer transpose =
              narrow_transposer(itemsize(dtype_), stream.width, towards)) {
        return transpose(reads ? tile.data[k] : place, reads ? place : tile.data[k], tile.rows,
                         tile.rows);
      }
    }
    const Strided array{place, stream.dtype, block.strides};
    if (is_padded && stream.dtype == dtype_) {
      const std::int64_t strides[] = {1, block.extents[0], tile.pitch[k]};
      const Strided buffer{tile.data[k], dtype_, strides};
      return copy_box(reads ? buffer : array, reads ? array : buffer, block.extents);
    }
    // Conversions need a dense buffer, and a padded one is dense only one position at a time.
    const std::int64_t parts = is_padded ? std::exchange(block.extents[2], 1) : 1;
    for (std::int64_t i = 0; i < parts; ++i) {
      const Strided part{advance(place, stream.dtype, i * stream.step), stream.dtype,
                         block.strides};
      void* buffer = advance(tile.data[k], dtype_, i * tile.pitch[k]);
      if constexpr (reads) {
        gather(buffer, dtype_, part, block.extents);
      } else {
        scatter(part, buffer, dtype_, block.extents);
      }
    }
  }

  Loop loop_;
  Stream streams_[max_row_operands];
  std::vector<NDArray> copies_;  // of inputs that overlap an output
  DType dtype_;
  int count_;
  std::int64_t width_;
  std::int64_t rows_ = 0;
  Orientation orientation_ = Orientation::along;
  TileFunction function_ = nullptr;
  const void* parameters_ = nullptr;
  std::int64_t inner_ = 1;
  std::int64_t outer_ = 1;
  std::int64_t inner_tiles_ = 1;
  std::int64_t outer_tiles_ = 1;
  std::int64_t scratch_bytes_ = 0;
};

}  // namespace

double rows(std::string_view op, const RowKernel& kernel, const Shape& shape, int axis, DType dtype,
            std::span<const RowOperand> operands) {
  Pass pass(op, shape, axis, dtype, operands);
  if (!kernel.along || pass.prefers_across()) {
    return pass.run(Orientation::across, kernel.across, kernel.parameters, kernel.cost);
  }
  return pass.run(Orientation::along, kernel.along, kernel.parameters, kernel.cost);
}

double total_of_runs(std::string_view op, const RunKernel& kernel, const Shape& shape, DType dtype,
                     std::initializer_list<RowOperand> operands) {
  Pass pass(op, shape, no_axis, dtype, {operands.begin(), operands.size()});
  return pass.run(Orientation::runs, kernel.function, kernel.parameters, kernel.cost);
}

}  // namespace nd::kernel
