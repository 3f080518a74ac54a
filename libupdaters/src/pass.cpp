// An array takes one of three routes to the same kernel. Dense ones go straight to it, all in one
// team of threads. Others are staged by the map driver. Rules that need whole arrays get copies.

#include "pass.h"

#include <nd/kernel/arrays.h>
#include <nd/kernel/fail.h>
#include <nd/kernel/map.h>
#include <nd/kernel/scratch.h>
#include <nd/runtime/threads.h>

#include <algorithm>
#include <cstring>

#include "flush.h"

namespace nd::updaters {
namespace {

// An item's operands: the array written, the array read, the state blocks, the master weights.
constexpr int written = 0;
constexpr int read = 1;
constexpr int first_block = 2;
constexpr int most_operands = first_block + max_state_blocks + 1;
using Addresses = std::array<void*, most_operands>;
using Arrays = std::array<NDArray, most_operands>;

// One item's part in a pass.
class Job {
 public:
  Job(const Pass& pass, const Item& item)
      : pass_(pass),
        item_(item),
        rule_(item.profile->rule()),
        dtype_(pass.state.layout.dtype),
        blocks_(std::min(rule_.state_blocks, pass.state.blocks)),
        has_masters_(item.after.subtracts && is_half_precision(item.model().dtype())) {}

  [[nodiscard]] bool is_direct() const {
    const NDArray& model = item_.model();
    const NDArray& gradient = *item_.gradient;
    const bool lie_alike = item_.keeps_memory_order
                               ? item_.segment != nullptr || (item_.rows == nullptr &&
                                                              model.strides() == gradient.strides())
                               : model.is_contiguous() && gradient.is_contiguous();
    return lie_alike && !rule_.needs_whole_arrays && model.dtype() == dtype_ &&
           gradient.dtype() == dtype_ && pass_.state.array.is_contiguous();
  }

  // The caller holds a FlushScope.
  void run_piece(const Pieces::Piece& piece) const {
    Addresses at;
    at[gradient_operand()] = advance(item_.gradient->raw_data(), piece.gradient_at);
    at[value_operand()] = advance(item_.model().raw_data(), piece.value_at);
    for (int block = 0; block < blocks_; ++block) {
      at[first_block + block] =
          advance(pass_.state.array.raw_data(),
                  pass_.state.start_of(block) + item_.offset + piece.value_at);
    }
    run_dense(at.data(), piece.count);
  }

  void run_indirect() const {
    Arrays arrays = operands();
    if (rule_.needs_whole_arrays) return run_whole(arrays);
    if (item_.rows == nullptr) return run_staged(arrays);
    Arrays row;
    for (std::size_t k = 0; k < item_.rows->size(); ++k) {
      for (int operand = 0; operand < operand_count(); ++operand) {
        const bool is_gradient = operand == gradient_operand();
        row[operand] = arrays[operand](is_gradient ? item_.gradient_row(k) : (*item_.rows)[k]);
      }
      run_staged(row);
    }
  }

 private:
  [[nodiscard]] int value_operand() const { return item_.after.subtracts ? written : read; }
  [[nodiscard]] int gradient_operand() const { return item_.after.subtracts ? read : written; }
  [[nodiscard]] int operand_count() const { return first_block + blocks_ + (has_masters_ ? 1 : 0); }
  [[nodiscard]] void* advance(const void* data, std::int64_t elements) const {
    return kernel::advance(const_cast<void*>(data), dtype_, elements);
  }

  [[nodiscard]] Arrays operands() const {
    const State& state = pass_.state;
    const NDArray& model = item_.model();
    const std::int64_t step = state.array.strides()[0];
    Strides strides = item_.keeps_memory_order ? model.strides() : dense_strides(model.shape());
    for (std::int64_t& stride : strides) stride *= step;

    Arrays arrays;
    arrays[value_operand()] = model;
    arrays[gradient_operand()] = *item_.gradient;
    for (int block = 0; first_block + block < operand_count(); ++block) {
      const std::int64_t start = state.start_of(block < blocks_ ? block : state.blocks);
      arrays[first_block + block] =
          kernel::view(state.array, model.shape(), strides, (start + item_.offset) * step);
    }
    return arrays;
  }

  void run_staged(const Arrays& arrays) const {
    std::array<kernel::MapOperand, most_operands> list;
    for (int k = 0; k < operand_count(); ++k) {
      list[k] = k == read ? kernel::reads(arrays[k], dtype_) : kernel::updates(arrays[k], dtype_);
    }
    const auto tile = [](void* const* at, std::int64_t count, const void* job) {
      const FlushScope flush;
      static_cast<const Job*>(job)->run_dense(at, count);
    };
    kernel::map(rule_.name, {tile, this, operand_count()}, std::span(list.data(), operand_count()));
  }

  void run_whole(Arrays& arrays) const {
    Arrays dense;
    Addresses at;
    for (int k = 0; k < operand_count(); ++k) {
      dense[k] = arrays[k].as(dtype_).contiguous();
      at[k] = dense[k].raw_data();
    }
    run_dense(at.data(), item_.model().size());
    for (int k = 0; k < operand_count(); ++k) {
      if (k != read && at[k] != arrays[k].raw_data()) arrays[k].assign(dense[k]);
    }
  }

  // Where all routes meet: every operand is dense and of the state's dtype.
  void run_dense(void* const* at, std::int64_t count) const {
    Runs runs{at[written], at[value_operand()], at[gradient_operand()], {}, count};
    for (int block = 0; block < blocks_; ++block) runs.state[block] = at[first_block + block];
    if (has_masters_) {
      auto* masters = static_cast<float*>(at[first_block + blocks_]);
      refresh_masters(masters, static_cast<float*>(at[written]), item_.model().dtype(), count);
      runs.parameters = runs.output = masters;
    }
    if (rule_.callback == nullptr) {
      run_formula(dtype_, runs, item_.before, item_.profile->coefficients, item_.after);
    } else if (rule_.needs_whole_arrays) {
      const kernel::Scratch update(count * itemsize(dtype_));
      run_callback(runs, update.data(), item_.model().shape());
    } else {
      run_callback_in_tiles(runs);
    }
    if (has_masters_) std::memcpy(at[written], runs.output, count * sizeof(float));
  }

  // The update of a tile stays in cache between the stages and the callback.
  void run_callback_in_tiles(Runs runs) const {
    constexpr std::int64_t tile = 4096;
    alignas(64) std::byte update[tile * sizeof(double)];
    const SerialScope serial;  // see FlushScope
    for (std::int64_t left = runs.count; left > 0; left -= runs.count) {
      runs.count = std::min(left, tile);
      run_callback(runs, update, {runs.count});
      runs.output = advance(runs.output, runs.count);
      runs.parameters = advance(runs.parameters, runs.count);
      runs.gradient = advance(runs.gradient, runs.count);
      for (int k = 0; k < blocks_; ++k) runs.state[k] = advance(runs.state[k], runs.count);
    }
  }

  void run_callback(const Runs& runs, void* update, const Shape& shape) const {
    const Profile& profile = *item_.profile;
    Runs into_update = runs;
    into_update.output = update;
    {
      const FlushScope flush;
      run_formula(dtype_, into_update, item_.before, profile.coefficients, {});
    }
    const nd_rule_call call{
        .dtype = dtype_ == f64 ? ND_F64 : ND_F32,
        .rank = shape.rank(),
        .shape = shape.data(),
        .count = runs.count,
        .update = update,
        .parameters = item_.value != nullptr ? runs.parameters : nullptr,
        .state = runs.state.data(),
        .state_blocks = blocks_,
        .setting_count = static_cast<std::int32_t>(rule_.knobs.size() - common::count),
        .settings = profile.own_settings(),
        .learning_rate = profile.learning_rate(),
        .iteration = pass_.iteration,
        .epoch = pass_.epoch};
    if (const char* message = rule_.callback(&call)) {
      fail<BackendError>("{}: the rule failed, so the step may be half done: {}", rule_.name,
                         message);
    }
    Runs from_update = runs;
    from_update.gradient = update;
    const FlushScope flush;
    run_formula(dtype_, from_update, {}, {}, item_.after);
  }

  const Pass& pass_;
  const Item& item_;
  const Rule& rule_;
  DType dtype_;
  int blocks_;
  bool has_masters_;
};

}  // namespace

void Pass::run(std::span<const Item> items, Pieces& pieces) const {
  pieces.clear();
  for (const Item& item : items) {
    if (item.is_idle()) continue;
    kernel::mark_written(item.after.subtracts ? *item.value : *item.gradient);
    const Job job(*this, item);
    if (job.is_direct()) {
      pieces.add(item);
    } else {
      job.run_indirect();
    }
  }
  kernel::mark_written(state.array);
  pieces.share(1 + state.blocks, [&](std::span<const Pieces::Piece> some) {
    const FlushScope flush;
    for (const Pieces::Piece& piece : some) Job(*this, *piece.item).run_piece(piece);
  });
}

}  // namespace nd::updaters
