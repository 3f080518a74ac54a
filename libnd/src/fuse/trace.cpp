// Records a formula as the ops on its Exprs are called.

#include "fuse/trace.h"

#include <nd/kernel/fail.h>
#include <nd/ops/fuse.h>

namespace nd::detail {
namespace {

constexpr int max_ops = 4096;

thread_local Trace* recording = nullptr;

class RecordingScope {
 public:
  explicit RecordingScope(Trace& trace) : outer_(std::exchange(recording, &trace)) {}
  ~RecordingScope() { recording = outer_; }
  RecordingScope(const RecordingScope&) = delete;
  RecordingScope& operator=(const RecordingScope&) = delete;

 private:
  Trace* outer_;
};

[[noreturn]] void fail_stray() {
  fail("fuse: an Expr can be used only inside the formula that it came from");
}

char symbol_of(std::string_view op) {
  return op == "add"        ? '+'
         : op == "subtract" ? '-'
         : op == "multiply" ? '*'
         : op == "divide"   ? '/'
         : op == "sqrt"     ? 'r'
                            : 0;
}

template <class Function, class... Inputs>
Expr record_op(Function function, const Inputs&... inputs) {
  if (recording == nullptr) fail_stray();
  const kernel::ElementwiseOp& op =
      kernel::op_behind([&] { function((static_cast<void>(inputs), 0.0)..., {}); });
  return recording->add(
      {&op, sizeof...(inputs), {recording->node_of(inputs)...}, false, symbol_of(op.name)});
}

void count_uses(Trace& trace) {
  for (const Trace::Output& output : trace.outputs) ++trace.nodes[output.node].uses;
  int ops = 0;
  for (auto node = trace.nodes.rbegin(); node != trace.nodes.rend(); ++node) {
    if (node->uses == 0 || node->op == nullptr) continue;
    for (std::size_t k = 0; k < node->arity; ++k) ++trace.nodes[node->inputs[k]].uses;
    ++ops;
  }
  if (ops > max_ops) fail("fuse: the formula has {} ops, and the limit is {}", ops, max_ops);
}

}  // namespace

Expr Trace::add(const Node& node) {
  nodes.push_back(node);
  return {id, static_cast<int>(nodes.size()) - 1};
}

int Trace::node_of(const Expr& value) {
  if (value.trace_ == 0) return add({.constant = value.number_}).node_;
  if (value.trace_ != id) fail_stray();
  return value.node_;
}

Expr record(NDArray (*op)(Operand, Out), const Expr& x) { return record_op(op, x); }

Expr record(NDArray (*op)(Operand, Operand, Out), const Expr& a, const Expr& b) {
  return record_op(op, a, b);
}

Expr record(NDArray (*op)(Operand, Operand, Operand, Out), const Expr& a, const Expr& b,
            const Expr& c) {
  return record_op(op, a, b, c);
}

std::shared_ptr<const Trace> trace(int parameters, FunctionRef<void(std::vector<Expr>&)> formula) {
  static std::atomic<std::uint64_t> traces{0};
  auto result = std::make_shared<Trace>(Trace{++traces, parameters});
  std::vector<Expr> values;
  for (int k = 0; k < parameters; ++k) values.push_back(result->add({}));
  const RecordingScope scope(*result);
  formula(values);
  for (int k = 0; k < std::ssize(values); ++k) {
    const int node = result->node_of(values[k]);
    if (k >= parameters || node != k) result->outputs.push_back({node, k < parameters ? k : -1});
  }
  if (result->outputs.empty())
    fail("fuse: the formula returns nothing and changes no parameter; take an output as nd::Expr&");
  count_uses(*result);
  return result;
}

}  // namespace nd::detail
