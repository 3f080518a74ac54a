// One call of a fused formula: gives each node its dtype, works out what depends on numbers alone,
// and turns the rest into a Program.

#include <nd/kernel/arrays.h>
#include <nd/kernel/fail.h>
#include <nd/ops/fuse.h>

#include <algorithm>
#include <forward_list>

#include "core/elements.h"
#include "fuse/merged.h"
#include "fuse/program.h"
#include "fuse/trace.h"

namespace nd::kernel {
namespace {

using detail::Trace;

// Promotion looks only at an array's dtype, so these stand in for arrays that are never made.
const NDArray& array_of(DType dtype) {
  static const auto stand_ins = [] {
    std::array<NDArray, all_dtypes.size()> arrays;
    for (const DType each : all_dtypes)
      arrays[static_cast<int>(each)] = borrow(nullptr, each, {0}, {1});
    return arrays;
  }();
  return stand_ins[static_cast<int>(dtype)];
}

class FusedCall {
 public:
  FusedCall(const Trace& trace, std::span<const Operand> arguments)
      : trace_(trace),
        arguments_(arguments),
        nodes_(std::ssize(trace.nodes)),
        // A node takes a value for each input, one for its result and one to wrap that; an output
        // three.
        program_(5 * std::ssize(trace.nodes) + 3 * std::ssize(trace.outputs)) {
    const auto arrays = std::count_if(arguments.begin(), arguments.end(),
                                      [](const Operand& x) { return x.array() != nullptr; }) +
                        std::count_if(trace.outputs.begin(), trace.outputs.end(),
                                      [](Trace::Output x) { return x.parameter < 0; });
    if (arrays > max_operands)
      fail("fuse: {} arrays are more than the limit of {}", arrays, max_operands);
    for (int index = 0; index < std::ssize(trace.nodes); ++index) nodes_.add(infer(index));
  }

  void run(std::span<NDArray> results) {
    const Shape shape = common_shape("fuse", arguments_);
    int targets[max_operands];
    auto result = results.begin();
    for (const Trace::Output& output : trace_.outputs) {
      const NDArray& array =
          output.parameter < 0
              ? (*result++ = result_for("fuse", arguments_, dtype_of_node(output.node)))
              : written_argument(output, shape);
      const bool is_read = output.parameter >= 0 && trace_.nodes[output.parameter].uses > 0;
      if (is_read)
        nodes_[output.parameter].value = program_.load(operand_count_, staged(array.dtype()));
      targets[operand_count_] = operand_count_;
      operands_[operand_count_++] = {array, staged(array.dtype()),
                                     is_read ? Access::update : Access::write};
    }
    for (int index = 0; index < nodes_.size(); ++index) emit(index);
    int values[max_operands];
    const std::size_t outputs = trace_.outputs.size();
    for (std::size_t i = 0; i < outputs; ++i) {
      const Node& node = nodes_[trace_.outputs[i].node];
      values[i] = node.is_number ? program_.constant(node.number, operands_[i].dtype)
                                 : program_.convert(node.value, operands_[i].dtype);
    }
    program_.store({values, outputs}, {targets, outputs});
    program_.run({operands_, operands_ + operand_count_}, operands_[0].value.array()->size());
  }

 private:
  struct Node {
    bool is_number = true;
    Scalar number = false;
    Signature signature{};
    bool is_merged = false;  // a product that the sum which uses it computes
    int value = -1;          // in the program
  };

  static DType staged(DType dtype) { return dtype == f16 || dtype == bf16 ? f32 : dtype; }

  [[nodiscard]] DType dtype_of_node(int index) const {
    return nodes_[index].is_number ? nodes_[index].number.dtype() : nodes_[index].signature.result;
  }

  Node infer(int index) {
    const Trace::Node& traced = trace_.nodes[index];
    if (index < trace_.parameters) {
      const NDArray* array = arguments_[index].array();
      if (array == nullptr) return {.number = arguments_[index].scalar()};
      return {.is_number = false, .signature = {.result = array->dtype()}};
    }
    if (traced.op == nullptr || traced.uses == 0) return {.number = traced.constant};

    Operand operands[max_arity] = {false, false, false};
    bool is_number = true;
    for (std::size_t k = 0; k < traced.arity; ++k) {
      const Node& input = nodes_[traced.inputs[k]];
      operands[k] =
          input.is_number ? Operand(input.number) : Operand(array_of(input.signature.result));
      is_number = is_number && input.is_number;
    }
    const Signature signature = resolve(*traced.op, {operands, traced.arity});
    if (is_number) return {.number = evaluate(traced, signature)};
    if (is_floating(signature.computed) &&
        (traced.op->name == "add" || traced.op->name == "subtract")) {
      for (const int input : {traced.inputs[0], traced.inputs[1]}) {
        const Trace::Node& product = trace_.nodes[input];
        nodes_[input].is_merged = product.op != nullptr && product.op->name == "multiply" &&
                                  product.uses == 1 && !nodes_[input].is_number &&
                                  nodes_[input].signature.computed == signature.computed;
      }
    }
    return {.is_number = false, .signature = signature};
  }

  [[nodiscard]] Scalar evaluate(const Trace::Node& traced, const Signature& signature) const {
    std::uint64_t elements[1 + max_arity] = {};
    void* const runs[] = {elements, elements + 1, elements + 2, elements + 3};
    for (std::size_t k = 0; k < traced.arity; ++k)
      nodes_[traced.inputs[k]].number.store(runs[k + 1], signature.read_as[k]);
    traced.op->kernel(signature.computed)(runs, 1, nullptr);
    const Scalar value = load_scalar(elements, signature.written);
    return signature.result == boolean ? Scalar(value.as<bool>()) : value;
  }

  [[nodiscard]] const NDArray& written_argument(Trace::Output output, const Shape& shape) const {
    const NDArray* array = arguments_[output.parameter].array();
    if (array == nullptr)
      fail("fuse: the formula writes to argument {}, so it must be an array", output.parameter);
    check_output("fuse", *array, shape, dtype_of_node(output.node));
    if (nodes_[output.node].is_number)
      check_fits("fuse", nodes_[output.node].number, array->dtype());
    return *array;
  }

  int load_argument(const NDArray& argument) {
    // The program may set an output before it has finished with the inputs.
    const auto is_written_over = [&](const MapOperand& output) {
      return may_overlap(*output.value.array(), argument);
    };
    const bool needs_copy =
        std::any_of(operands_, operands_ + trace_.outputs.size(), is_written_over);
    operands_[operand_count_] = reads(needs_copy ? copies_.emplace_front(argument.dup()) : argument,
                                      staged(argument.dtype()));
    return program_.load(operand_count_++, staged(argument.dtype()));
  }

  // Appends the program values that node `index` reads, looking through merged products.
  void collect_inputs(int index, int*& next) {
    const Trace::Node& traced = trace_.nodes[index];
    const Signature& signature = nodes_[index].signature;
    for (std::size_t k = 0; k < traced.arity; ++k) {
      const Node& input = nodes_[traced.inputs[k]];
      if (input.is_merged) {
        collect_inputs(traced.inputs[k], next);
      } else if (input.is_number) {
        *next++ = program_.constant(rounded_number(*traced.op, signature, input.number, k),
                                    signature.read_as[k]);
      } else {
        *next++ = program_.convert(input.value, signature.read_as[k]);
      }
    }
  }

  void emit(int index) {
    const Trace::Node& traced = trace_.nodes[index];
    Node& node = nodes_[index];
    if (node.is_number || node.is_merged || node.value >= 0 || traced.uses == 0) return;
    if (index < trace_.parameters) {
      node.value = load_argument(*arguments_[index].array());
      return;
    }
    int inputs[Program::max_inputs];
    int* end = inputs;
    collect_inputs(index, end);
    const Signature& signature = node.signature;
    const MapFunction function =
        std::cmp_equal(end - inputs, traced.arity)
            ? traced.op->kernel(signature.computed)
            : merged_kernel(signature.computed, traced.op->name == "subtract",
                            nodes_[traced.inputs[0]].is_merged, nodes_[traced.inputs[1]].is_merged);
    node.value = program_.call(function, traced.op->cost, signature.written, {inputs, end});
    node.value = program_.convert(node.value, staged(signature.result));  // narrow integers wrap
  }

  const Trace& trace_;
  std::span<const Operand> arguments_;
  ScratchList<Node> nodes_;
  Program program_;
  MapOperand operands_[max_operands];  // the outputs first
  int operand_count_ = 0;
  std::forward_list<NDArray> copies_;
};

}  // namespace
}  // namespace nd::kernel

void nd::detail::run_trace(const Trace& trace, std::span<const Operand> arguments,
                           std::span<NDArray> results) {
  kernel::FusedCall(trace, arguments).run(results);
}
