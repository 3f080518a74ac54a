// The front of the map driver: checks, overlap, and the short path for dense operands.

#include <nd/kernel/arrays.h>
#include <nd/kernel/fail.h>
#include <nd/kernel/map.h>
#include <nd/kernel/parallel.h>
#include <nd/kernel/stage.h>
#include <nd/kernel/traverse.h>

#include <algorithm>
#include <forward_list>

#include "engine/assign.h"
#include "engine/plane.h"
#include "engine/runs.h"
#include "engine/tiled_map.h"

namespace nd::kernel {
namespace {

bool is_written(const MapOperand& operand) { return operand.access != Access::read; }

// One call of `map`, from its checks to its last tile.
class MapCall {
 public:
  MapCall(std::string_view op, std::span<const MapOperand> operands)
      : op_(op), operands_(operands), count_(static_cast<int>(operands.size())) {
    if (count_ > max_operands)
      fail("{}: {} operands are more than the limit of {}", op, count_, max_operands);
    lead_ = static_cast<int>(std::find_if(operands.begin(), operands.end(), is_written) -
                             operands.begin());
    if (lead_ == count_) fail("{}: no operand is written", op);
    for (int k = 0; k < count_; ++k) arrays_[k] = operands[k].value.array();
    for (int k = lead_; k < count_; ++k) {
      if (is_written(operands[k])) prepare_output(k);
    }
  }

  // `tile_kernel` serves operands that are not all dense.
  void run(const MapKernel& kernel, const MapKernel& tile_kernel) {
    if (!run_dense(kernel)) run_strided(tile_kernel);
    for (int k = lead_; k < count_; ++k) {
      if (is_written(operands_[k])) mark_written(*arrays_[k]);
    }
  }

 private:
  [[nodiscard]] const NDArray& lead() const { return *arrays_[lead_]; }

  void prepare_output(int index) {
    if (arrays_[index] == nullptr)
      fail("{}: operand {} is written, so it must be an array", op_, index);
    const NDArray& output = *arrays_[index];
    if (index != lead_ && output.shape() != lead().shape()) {
      fail<ShapeError>("{}: outputs of shapes {} and {} must have one shape", op_, lead().shape(),
                       output.shape());
    }
    check_writable(op_, output);
    for (int k = 0; k < count_; ++k) {
      if (arrays_[k] == nullptr) continue;
      if (is_written(operands_[k])) {
        if (k < index && may_overlap(output, *arrays_[k]))
          fail("{}: outputs {} and {} overlap", op_, k, index);
      } else if (!same_elements(output, *arrays_[k]) && may_overlap(output, *arrays_[k])) {
        arrays_[k] = &copies_.emplace_front(arrays_[k]->dup());
      }
    }
  }

  // Serves C-contiguous arrays of the output's shape, and numbers too if the arrays are small.
  bool run_dense(const MapKernel& kernel) const {
    const std::int64_t size = lead().size();
    alignas(64) std::byte filled[4096];
    std::int64_t used = 0;
    void* starts[max_operands];
    for (int k = 0; k < count_; ++k) {
      const DType dtype = operands_[k].dtype;
      if (const NDArray* array = arrays_[k]) {
        if (array->dtype() != dtype || !array->is_contiguous() || array->shape() != lead().shape())
          return false;
        starts[k] = array->raw_data();
      } else {
        starts[k] = filled + used;
        if (size > std::ssize(filled)) return false;
        used += round_up(size * itemsize(dtype), 64);
        if (used > std::ssize(filled)) return false;
        fill(starts[k], dtype, operands_[k].value.scalar(), size);
      }
    }
    if (size * kernel.cost < work_per_thread) {
      if (size > 0) kernel.function(starts, size, kernel.parameters);
      return true;
    }
    RunCaller call(kernel, count_, lead_);
    for (int k = 0; k < count_; ++k) call.describe(k, operands_[k].dtype);
    call.consider_streaming(streamable_bytes());
    constexpr std::int64_t block = 64;  // threads never share a cache line
    parallel_traverse(ceil_div(size, block), block * kernel.cost,
                      [&](std::int64_t begin, std::int64_t end) {
                        void* runs[max_operands];
                        for (int k = 0; k < count_; ++k)
                          runs[k] = advance(starts[k], operands_[k].dtype, begin * block);
                        call(runs, std::min(end * block, size) - begin * block);
                        call.finish();
                      });
    return true;
  }

  // The bytes that the pass touches; 0 if it reads its output, which brings that into the cache.
  [[nodiscard]] std::int64_t streamable_bytes() const {
    if (operands_[lead_].access != Access::write) return 0;
    std::int64_t bytes = 0;
    for (int k = 0; k < count_; ++k) {
      if (arrays_[k] == nullptr) continue;
      if (k != lead_ && arrays_[k]->raw_data() == lead().raw_data()) return 0;
      bytes += arrays_[k]->size() * itemsize(arrays_[k]->dtype());
    }
    return bytes;
  }

  void run_strided(const MapKernel& kernel) const {
    const Shape& shape = lead().shape();
    Loop loop(shape);
    Stream streams[max_operands];
    std::uint64_t numbers[max_operands];
    for (int i = 0; i < count_; ++i) {
      const int k = i == 0 ? lead_ : i == lead_ ? 0 : i;
      const MapOperand& operand = operands_[k];
      if (const NDArray* array = arrays_[k]) {
        loop.add(broadcast_strides(op_, *array, shape));
        streams[i] = {array->raw_data(), array->dtype(), operand.dtype, operand.access, k};
      } else {
        operand.value.scalar().store(&numbers[k], operand.dtype);
        loop.add(Strides::filled(shape.rank(), 0));
        streams[i] = {&numbers[k], operand.dtype, operand.dtype, Access::read, k};
      }
    }
    if (lead().size() > 0) run_tiled(kernel, loop, {streams, operands_.size()}, streamable_bytes());
  }

  std::string_view op_;
  std::span<const MapOperand> operands_;
  int count_;
  int lead_;  // the first written operand
  const NDArray* arrays_[max_operands];
  std::forward_list<NDArray> copies_;  // of inputs that overlap an output
};

}  // namespace

void fill(void* run, DType dtype, Scalar number, std::int64_t count) {
  std::uint64_t element;
  number.store(&element, dtype);
  fill_vectors(run, &element, itemsize(dtype), count);
}

void convert_kernel(void* const* runs, std::int64_t count, const void* dtypes) {
  convert(runs[0], static_cast<const DType*>(dtypes)[0], runs[1],
          static_cast<const DType*>(dtypes)[1], count);
}

void map(std::string_view op, const MapKernel& kernel, std::span<const MapOperand> operands) {
  MapCall(op, operands).run(kernel, kernel);
}

void assign(std::string_view op, const NDArray& destination, Operand source) {
  const NDArray* array = source.array();
  if (array != nullptr && same_elements(destination, *array))
    return check_writable(op, destination);
  const DType from = array != nullptr ? array->dtype() : destination.dtype();
  const MapOperand operands[] = {writes(destination, destination.dtype()), reads(source, from)};
  const DType dtypes[] = {destination.dtype(), from};
  const MapKernel converting{convert_kernel, dtypes};
  MapCall(op, operands)
      .run(converting, from == destination.dtype() ? MapKernel{nullptr} : converting);
}

}  // namespace nd::kernel
