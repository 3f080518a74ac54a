// One call of a fused formula: gives each node its dtype, works out what depends on numbers alone,
// and turns the rest into a Program.

#include <nd/kernel/arrays.h>
#include <nd/kernel/dtypes.h>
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
    for (int index = nodes_.size() - 1; index >= 0; --index) merge_into(index);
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
    int tree = -1;  // among `merged_trees`, if the node is the root of one
    // The places in that tree whose operands matched the other way round.
    std::uint32_t swapped = 0;
    bool is_merged = false;  // it is inside a later node's tree
    int value = -1;          // in the program
  };

  static DType staged(DType dtype) { return kernel::is_half_precision(dtype) ? f32 : dtype; }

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
    return {.is_number = false, .signature = signature};
  }

  // Matches node `index` against `tree` from place `at`, and moves `at` past what it matched.
  bool matches(std::string_view tree, std::size_t& at, int index, DType dtype,
               std::uint32_t& swapped) const {
    const std::size_t place = at++;
    if (tree[place] == '.') return true;
    const Trace::Node& traced = trace_.nodes[index];
    if (traced.symbol != tree[place] || (place > 0 && traced.uses != 1) ||
        nodes_[index].is_number || nodes_[index].signature.computed != dtype)
      return false;
    if (traced.arity == 1) return matches(tree, at, traced.inputs[0], dtype, swapped);
    const std::uint32_t before = swapped;
    for (const int first : {0, 1}) {
      at = place + 1;
      swapped = before | static_cast<std::uint32_t>(first) << place;
      if (matches(tree, at, traced.inputs[first], dtype, swapped) &&
          matches(tree, at, traced.inputs[1 - first], dtype, swapped))
        return true;
      if (traced.symbol != '+' && traced.symbol != '*') break;
    }
    return false;
  }

  // Calls `visit(node, k, is_leaf)` for input `k` of each op in `root`'s tree, in the tree's order.
  template <class Visit>
  void walk(const Node& root, std::size_t& at, int index, const Visit& visit) const {
    const Trace::Node& traced = trace_.nodes[index];
    const std::size_t swaps = root.swapped >> at++ & 1U;
    for (std::size_t i = 0; i < traced.arity; ++i) {
      const bool is_leaf = root.tree < 0 || merged_trees[root.tree][at] == '.';
      visit(index, i ^ swaps, is_leaf);
      is_leaf ? static_cast<void>(++at) : walk(root, at, traced.inputs[i ^ swaps], visit);
    }
  }

  void merge_into(int index) {
    Node& root = nodes_[index];
    const char symbol = trace_.nodes[index].symbol;
    if (symbol == 0 || root.is_number || root.is_merged || !is_floating(root.signature.computed))
      return;
    for (std::size_t tree = 0; tree < merged_trees.size(); ++tree) {
      std::size_t at = 0;
      std::uint32_t swapped = 0;
      if (merged_trees[tree][0] != symbol ||
          !matches(merged_trees[tree], at, index, root.signature.computed, swapped))
        continue;
      root.tree = static_cast<int>(tree);
      root.swapped = swapped;
      return walk(root, at = 0, index, [&](int node, std::size_t k, bool is_leaf) {
        if (!is_leaf) nodes_[trace_.nodes[node].inputs[k]].is_merged = true;
      });
    }
  }

  [[nodiscard]] Scalar evaluate(const Trace::Node& traced, const Signature& signature) const {
    std::uint64_t elements[1 + max_arity] = {};
    void* const runs[] = {elements, elements + 1, elements + 2, elements + 3};
    for (std::size_t k = 0; k < traced.arity; ++k)
      nodes_[traced.inputs[k]].number.store(runs[k + 1], signature.read_as[k]);
    signature.kernel(runs, 1, nullptr);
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

  // The program's value for input `k` of node `index`.
  int input_value(int index, std::size_t k) {
    const Trace::Node& traced = trace_.nodes[index];
    const Signature& signature = nodes_[index].signature;
    const Node& input = nodes_[traced.inputs[k]];
    if (!input.is_number) return program_.convert(input.value, signature.read_as[k]);
    return program_.constant(rounded_number(*traced.op, signature, input.number, k),
                             signature.read_as[k]);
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
    int cost = traced.op->cost;
    std::size_t at = 0;
    walk(node, at, index, [&](int reader, std::size_t k, bool is_leaf) {
      if (is_leaf) *end++ = input_value(reader, k);
      if (!is_leaf) ++cost;
    });
    const Signature& signature = node.signature;
    const MapFunction function =
        node.tree < 0 ? signature.kernel : merged_kernel(node.tree, signature.computed);
    node.value = program_.call(function, cost, signature.written, {inputs, end});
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
