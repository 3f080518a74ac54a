#include "reduce/driver.h"

#include <nd/kernel/arrays.h>
#include <nd/kernel/fail.h>
#include <nd/kernel/parallel.h>
#include <nd/kernel/scratch.h>
#include <nd/runtime/threads.h>

#include <cmath>

namespace nd::reduce {
namespace {

using Recipe = FunctionRef<Results(const Block&)>;

// Up to this many outputs and elements, a dense matrix is one tile and needs no plan.
constexpr std::int64_t few_outputs = 256;
constexpr std::int64_t few_elements = 64 << 10;

// The shapes of a call, boiled down.
struct Extents {
  std::uint32_t axes;
  std::int64_t length;  // elements for each output
};

bool is_ready(const Call& call, const Kernel& kernel, const NDArray& input) {
  return input.is_contiguous() &&
         (call.as_truth ? input.dtype() == boolean : reads_as_is(kernel, input));
}

// Returns false, having done nothing, unless the inputs are one small dense tile.
bool run_as_one_tile(const Call& call, Extents extents, const Kernel& kernel, Recipe recipe,
                     const NDArray& result) {
  const NDArray& b = call.b != nullptr ? *call.b : call.a;
  const std::int64_t count = result.size();
  if (count > few_outputs || call.a.size() * kernel.cost > few_elements ||
      !result.is_contiguous() || !is_ready(call, kernel, call.a) || !is_ready(call, kernel, b)) {
    return false;
  }
  const std::uint32_t kept = ~extents.axes & ((1U << call.a.rank()) - 1);
  const bool is_along = count == 1 || (kept & (kept + 1)) == 0;
  if (is_along) {
    if (count > fewest_narrow_rows && extents.length < shortest_run &&
        transposer_for(kernel, extents.length) == nullptr)
      return false;
  } else if ((extents.axes & (extents.axes + 1)) != 0 || extents.length > most_rows(kernel)) {
    return false;
  }
  const std::int64_t width = is_along ? extents.length : count;
  Tile tile{
      {call.a.raw_data(), b.raw_data()}, {width, width}, width, is_along ? count : extents.length};
  alignas(64) std::byte memory[Block::bytes_for(few_outputs)];
  const Results results = recipe(Block(tile, is_along, memory));
  if (count == 1 && results.dtype == f64 && result.dtype() == f32) {
    *static_cast<float*>(result.raw_data()) =
        static_cast<float>(*static_cast<const double*>(results.data));
  } else {
    kernel::convert(result.raw_data(), result.dtype(), results.data, results.dtype, count);
  }
  return true;
}

// Every output of a reduction over nothing is the same.
void run_on_nothing(Recipe recipe, NDArray result) {
  alignas(64) std::byte memory[Block::bytes_for(1)];
  Tile tile{{memory, memory}, {0, 0}, 0, 1};
  const Results results = recipe(Block(tile, true, memory));
  result.assign(kernel::borrow(const_cast<void*>(results.data), results.dtype, {}, {}));
}

void run_in_tiles(const Call& call, Extents extents, const Kernel& kernel, Recipe recipe,
                  const NDArray& result) {
  Strides strides = result.strides();
  for (int axis = 0; axis < call.a.rank() && !call.keepdims; ++axis) {
    if ((extents.axes >> axis & 1U) != 0) strides.insert(axis, 0);
  }
  const Inputs inputs{
      {&call.a, call.b}, call.b != nullptr ? 2 : 1, call.as_truth ? boolean : kernel.input};
  const Plan plan(inputs, extents.axes, strides, kernel);
  const auto run_blocks = [&](std::int64_t begin, std::int64_t end) {
    const kernel::Scratch memory(Block::bytes_for(plan.outputs.largest()));
    for (std::int64_t index = begin; index < end; ++index) {
      const Piece outputs = plan.outputs[index];
      const Results results = recipe(Block(plan, outputs, memory.data()));
      Region(result, inputs.count, outputs).write(results.data, results.dtype);
    }
  };
  // Too few blocks to share out evenly leave the threads to each block's own passes.
  const std::int64_t blocks = plan.outputs.count();
  const std::int64_t threads = num_threads();
  if (blocks < plan.terms.count() && blocks < 8 * threads && blocks % threads != 0) {
    return run_blocks(0, blocks);
  }
  const std::int64_t work = plan.outputs.largest() * (extents.length / 2 + 1) * kernel.cost;
  kernel::parallel_for(blocks, work, run_blocks);
}

// A new result keeps the axis order of the input.
NDArray allocate(const Call& call, std::uint32_t axes, const Shape& shape, DType dtype) {
  if (shape.rank() < 2 || call.a.is_contiguous()) return NDArray(shape, dtype);
  const NDArray kept =
      kernel::allocate_like(call.a, reduced_shape(call.a.shape(), axes, true), dtype);
  Strides strides = kept.strides();
  for (int axis = call.a.rank() - 1; axis >= 0 && !call.keepdims; --axis) {
    if ((axes >> axis & 1U) != 0) strides.erase(axis);
  }
  return kernel::view(kept, shape, strides);
}

// Repeats a pass with `scale`, for the outputs whose result is `unsafe`.
template <class Test>
void repeat_scaled(const Block& block, const Kernel& kernel, Parameters parameters, double scale,
                   double* results, const Test& is_unsafe) {
  double count = 0;  // a sum vectorises where a search does not
#pragma omp simd reduction(+ : count)
  for (std::int64_t i = 0; i < block.count(); ++i) count += is_unsafe(results[i]) ? 1 : 0;
  if (count == 0) return;
  parameters.scales[0] = scale;
  const double* scaled = block.run(kernel, parameters, Block::spare).field<double>(0);
  for (std::int64_t i = 0; i < block.count(); ++i) {
    if (is_unsafe(results[i])) results[i] = scaled[i];
  }
}

}  // namespace

NDArray run(const Call& call, DType dtype, const Kernel& kernel, Recipe given_recipe) {
  const NDArray& a = call.a;
  const bool is_whole = call.axes.is_every();
  const std::uint32_t axes = is_whole ? (1U << a.rank()) - 1 : call.axes.mask(call.op, a.shape());
  const Extents extents{axes, is_whole ? a.size() : extent_over(a.shape(), axes)};
  if (extents.length == 0 && call.needs_elements) {
    fail<ShapeError>("{}: cannot reduce an empty axis of shape {}: there is no element to pick",
                     call.op, a.shape());
  }
  const Shape shape = reduced_shape(a.shape(), axes, call.keepdims);
  const NDArray* out = call.out.array();
  if (out != nullptr) kernel::check_output(call.op, *out, shape, dtype);
  const bool is_direct = out != nullptr && !kernel::may_overlap(*out, a);

  NDArray result =
      is_direct ? *out : allocate(call, axes, shape, out != nullptr ? out->dtype() : dtype);
  // Unsigned totals are kept in signed lanes, which wrap alike.
  const auto as_unsigned = [&](const Block& block) {
    const Results results = given_recipe(block);
    return Results{results.data, results.dtype == i64 ? u64 : results.dtype};
  };
  const Recipe recipe = dtype == u64 ? as_unsigned : given_recipe;
  if (a.size() == 0) {
    if (result.size() != 0) run_on_nothing(recipe, result);
  } else if (!run_as_one_tile(call, extents, kernel, recipe, result)) {
    run_in_tiles(call, extents, kernel, recipe, result);
  }
  if (is_direct) {
    kernel::mark_written(result);
  } else if (out != nullptr) {
    result = NDArray(*out).assign(result);
  }
  return result;
}

NDArray run(const Call& call, DType dtype, const Kernel& kernel) {
  return run(call, dtype, kernel, [&](const Block& block) {
    const States states = block.run(kernel);
    if (!kernel.is_indexed) return Results{states.data, kernel.lane};
    return Results{states.field(1), itemsize(kernel.lane) == 4 ? i32 : i64};
  });
}

Results run_in_range(const Block& block, const Kernel& kernel, const Parameters& parameters,
                     Block::Slot slot) {
  auto* results = block.run(kernel, parameters, slot).field<double>(0);
  if (kernel.input == f64) {
    if (parameters.root) {
      repeat_scaled(block, kernel, parameters, growing_scale, results,
                    [](double x) { return x < least_safe_root; });
    }
    repeat_scaled(block, kernel, parameters, shrinking_scale, results,
                  [](double x) { return !(std::abs(x) < HUGE_VAL); });
  }
  return {results, kernel.lane};
}

NDArray run_in_range(const Call& call, DType dtype, const Kernel& kernel,
                     const Parameters& parameters) {
  return run(call, dtype, kernel,
             [&](const Block& block) { return run_in_range(block, kernel, parameters); });
}

}  // namespace nd::reduce
