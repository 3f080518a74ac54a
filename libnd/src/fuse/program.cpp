#include "fuse/program.h"

#include <nd/kernel/arrays.h>
#include <nd/kernel/parallel.h>

#include <algorithm>

#include "engine/assign.h"

namespace nd::kernel {

int Program::load(int operand, DType dtype) { return values_.add({dtype, Home::operand, operand}); }

int Program::constant(Scalar number, DType dtype) {
  return values_.add(
      {.dtype = dtype, .home = Home::constant, .place = constants_++, .number = number});
}

int Program::call(MapFunction function, int cost, DType dtype, std::span<const int> inputs) {
  const int result =
      values_.add({.dtype = dtype, .home = Home::temporary, .set_by = steps_.size()});
  Step step{function, 1, {result}, {dtype, values_[inputs[0]].dtype}};
  for (const int input : inputs) {
    step.values[step.count++] = input;
    values_[input].last_use = steps_.size();
  }
  steps_.add(step);
  cost_ += cost;
  return result;
}

int Program::copy(int value, DType dtype) { return call(convert_kernel, 1, dtype, {&value, 1}); }

int Program::convert(int value, DType dtype) {
  return values_[value].dtype == dtype ? value : copy(value, dtype);
}

bool Program::can_set_in_place(int value, int operand) const {
  for (int other = 0; other < values_.size(); ++other) {
    const Value& old = values_[other];
    if (old.home == Home::operand && old.place == operand && old.last_use > values_[value].set_by)
      return false;
  }
  return values_[value].home == Home::temporary;
}

void Program::store(std::span<const int> values, std::span<const int> operands) {
  // An operand that is stored elsewhere is saved first, in case its own place is written too.
  int sources[max_operands];
  for (std::size_t i = 0; i < values.size(); ++i) {
    const Value& value = values_[values[i]];
    sources[i] = value.home == Home::operand ? copy(values[i], value.dtype) : values[i];
  }
  for (std::size_t i = 0; i < values.size(); ++i) {
    const int source = sources[i];
    Value& stored =
        values_[can_set_in_place(source, operands[i]) ? source
                                                      : copy(source, values_[source].dtype)];
    stored.home = Home::operand;
    stored.place = operands[i];
  }
}

void Program::place_temporaries() {
  ScratchList<int> busy_until(steps_.size());
  for (int index = 0; index < steps_.size(); ++index) {
    Value& value = values_[steps_[index].values[0]];
    if (value.home != Home::temporary) continue;
    // Strictly earlier: a kernel cannot write over an input of another width.
    while (value.place < busy_until.size() && busy_until[value.place] >= index) ++value.place;
    if (value.place == busy_until.size()) busy_until.add(0);
    busy_until[value.place] = value.last_use;
  }
  temporaries_ = busy_until.size();
}

void Program::fill_constants(std::byte* chunks) const {
  for (int index = 0; index < values_.size(); ++index) {
    const Value& value = values_[index];
    if (value.home == Home::constant)
      fill(chunks + value.place * chunk_bytes_, value.dtype, value.number, chunk_);
  }
}

void Program::run(std::span<const MapOperand> operands, std::int64_t size) {
  // More would keep memory idle during the inner steps.
  constexpr std::int64_t bytes_at_a_time = 1024;
  place_temporaries();
  std::int64_t widest = 1;
  for (int value = 0; value < values_.size(); ++value)
    widest = std::max(widest, itemsize(values_[value].dtype));
  chunk_ = std::clamp<std::int64_t>(size, 1, bytes_at_a_time / widest);
  chunk_bytes_ = round_up(chunk_ * widest, 64);

  const Scratch constants(constants_ * chunk_bytes_);
  filled_constants_ = constants.data();
  fill_constants(filled_constants_);
  const MapFunction interpret = [](void* const* runs, std::int64_t count, const void* self) {
    static_cast<const Program*>(self)->run_on(runs, count);
  };
  map("fuse", {interpret, this, cost_}, operands);
}

void Program::run_on(void* const* runs, std::int64_t count) const {
  // Each step's pointers are worked out once; those into operands then move on by a chunk a time.
  struct Pointers {
    void* runs[1 + max_inputs];
    std::int64_t advances[1 + max_inputs];
  };
  // A long run fills its own constants, which is quicker than fetching them from another core.
  const bool is_long = count > 32 * chunk_;
  const Scratch temporaries((temporaries_ + (is_long ? constants_ : 0)) * chunk_bytes_);
  std::byte* constants =
      is_long ? temporaries.data() + temporaries_ * chunk_bytes_ : filled_constants_;
  if (is_long) fill_constants(constants);
  ScratchList<Pointers> pointers(steps_.size());
  for (int index = 0; index < steps_.size(); ++index) {
    Pointers& bound = pointers[pointers.add({})];
    for (std::size_t k = 0; k < steps_[index].count; ++k) {
      const Value& value = values_[steps_[index].values[k]];
      std::byte* chunks = value.home == Home::constant ? constants : temporaries.data();
      bound.runs[k] =
          value.home == Home::operand ? runs[value.place] : chunks + value.place * chunk_bytes_;
      bound.advances[k] = value.home == Home::operand ? chunk_ * itemsize(value.dtype) : 0;
    }
  }
  for (; count > 0; count -= chunk_) {
    for (int index = 0; index < steps_.size(); ++index) {
      Pointers& bound = pointers[index];
      steps_[index].function(bound.runs, std::min(count, chunk_), steps_[index].dtypes);
      for (std::size_t k = 0; k <= max_inputs; ++k)
        bound.runs[k] = static_cast<std::byte*>(bound.runs[k]) + bound.advances[k];
    }
  }
}

}  // namespace nd::kernel
