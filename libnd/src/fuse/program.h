#pragma once

#include <nd/kernel/map.h>
#include <nd/kernel/scratch.h>

#include <new>

namespace nd::kernel {

/// A list of trivial values whose greatest length is known, in pooled memory.
template <class T>
class ScratchList {
 public:
  explicit ScratchList(std::int64_t capacity)
      : memory_(capacity * static_cast<std::int64_t>(sizeof(T))) {}

  /// Returns the new value's index.
  int add(const T& value) {
    new (memory_.data<T>() + size_) T(value);
    return size_++;
  }
  T& operator[](int index) const { return memory_.data<T>()[index]; }
  [[nodiscard]] int size() const { return size_; }

 private:
  Scratch memory_;
  int size_ = 0;
};

/// A straight line of kernel calls, run on a few hundred elements at a time so that what passes
/// between them stays in the first-level cache. Values are named by number, and each is set once.
class Program {
 public:
  /// The most inputs of one call.
  static constexpr std::size_t max_inputs = 6;

  /// Room for `capacity` values.
  explicit Program(std::int64_t capacity) : values_(capacity), steps_(capacity) {}

  /// What operand `operand` of the map holds when the pass reaches it.
  int load(int operand, DType dtype);
  /// `number` in every element.
  int constant(Scalar number, DType dtype);
  /// `value` as a `dtype`.
  int convert(int value, DType dtype);
  /// What `function` makes of `inputs`.
  int call(MapFunction function, int cost, DType dtype, std::span<const int> inputs);
  /// Writes each `values[i]` to operand `operands[i]`, of its dtype, as if all at once. Call it
  /// last.
  void store(std::span<const int> values, std::span<const int> operands);

  /// Runs the program as a map. No input may overlap an output.
  void run(std::span<const MapOperand> operands, std::int64_t size);

 private:
  enum class Home : std::uint8_t { operand, constant, temporary };

  struct Value {
    DType dtype;
    Home home;
    int place = 0;  // among the operands, the constants or the temporaries
    int set_by = -1;
    int last_use = -1;
    Scalar number = false;
  };

  struct Step {
    MapFunction function;
    std::size_t count;
    int values[1 + max_inputs];  // the output first
    DType dtypes[2];             // of a conversion: to, from
  };

  int copy(int value, DType dtype);
  [[nodiscard]] bool can_set_in_place(int value, int operand) const;
  void place_temporaries();
  void fill_constants(std::byte* chunks) const;
  void run_on(void* const* runs, std::int64_t count) const;

  ScratchList<Value> values_;
  ScratchList<Step> steps_;
  int cost_ = 0;
  int constants_ = 0;
  int temporaries_ = 0;
  std::int64_t chunk_ = 0;        // elements at a time
  std::int64_t chunk_bytes_ = 0;  // between one constant or temporary and the next
  std::byte* filled_constants_ = nullptr;
};

}  // namespace nd::kernel
