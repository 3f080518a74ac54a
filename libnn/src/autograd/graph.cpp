#include "autograd/graph.h"

#include <nd/kernel/arrays.h>
#include <nd/kernel/fail.h>
#include <nd/ops/arithmetic.h>
#include <nd/ops/create.h>
#include <nd/ops/index.h>
#include <nd/ops/products.h>
#include <nd/ops/reduce.h>

#include <algorithm>

namespace nd::nn {

using detail::Graph;
using detail::Node;
using NodeList = std::vector<std::shared_ptr<Node>>;

namespace {

/// What a dying node refers to.
struct Remains {
  NodeList inputs;
  std::unique_ptr<const detail::Rule> rule;
};

struct ThreadState {
  int no_grad_depth = 0;
  const Node* running = nullptr;
  std::vector<Remains>* dying = nullptr;
};

thread_local ThreadState thread_state;
std::atomic<std::uint64_t> recorded_nodes{0};

Node& parameter_of(std::string_view op, const Variable& variable) {
  Node* node = detail::parameter_node(variable);
  if (node == nullptr) {
    fail("{}: this Variable of shape {} is not a parameter; only parameters keep a gradient", op,
         variable.shape());
  }
  return *node;
}

/// The memory of a node's gradient, made its own.
Backward::Slot slot_of(Node& node) {
  if (!node.gradient.defined()) {
    node.gradient = node.leaf ? empty_like(node.leaf->value) : NDArray(node.shape, node.dtype);
    return {node.gradient, true};
  }
  if (node.leaf) return {node.gradient, std::exchange(node.leaf->is_blank, false)};
  if (!detail::is_exclusive(node.gradient)) node.gradient = node.gradient.dup();
  return {node.gradient, false};
}

NDArray total_of(Node& node) {
  Backward::Slot slot = slot_of(node);
  if (slot.is_blank) slot.array.assign(0);
  return slot.array;
}

bool tracks_rows(const Node& node) {
  return node.leaf && node.leaf->is_row_sparse && node.leaf->set;
}

void touch_all_rows(const Node& node) {
  if (tracks_rows(node)) node.leaf->set->touch_all_rows(node.leaf->segment);
}

/// `gradient` summed over the axes along which an input of `shape` was broadcast.
NDArray unbroadcast(std::string_view op, const NDArray& gradient, const Shape& shape) {
  const int extra = gradient.rank() - shape.rank();
  bool fits = extra >= 0;
  AxisList axes;
  for (int axis = 0; fits && axis < gradient.rank(); ++axis) {
    const std::int64_t wanted = axis < extra ? 1 : shape[axis - extra];
    if (wanted == gradient.shape()[axis]) continue;
    fits = wanted == 1;
    axes.push_back(axis);
  }
  if (!fits) {
    fail<ShapeError>("backward: {} gave a gradient of shape {} to an input of shape {}", op,
                     gradient.shape(), shape);
  }
  return (axes.empty() ? gradient : gradient.sum(axes)).reshape(shape);
}

void accumulate(Node& node, NDArray&& gradient) {
  if (node.leaf) {
    touch_all_rows(node);
    Backward::Slot slot = slot_of(node);
    slot.is_blank ? slot.array.assign(gradient) : slot.array.addi(gradient);
    return;
  }
  if (gradient.dtype() != node.dtype) gradient = gradient.astype(node.dtype);
  node.gradient =
      node.gradient.defined() ? nd::add(std::move(node.gradient), gradient) : std::move(gradient);
}

/// One backward pass. Taking the latest node first means that all of its uses have been run.
class Pass {
 public:
  Pass() = default;
  Pass(const Pass&) = delete;
  Pass& operator=(const Pass&) = delete;
  // Only a failed pass leaves anything queued, and its gradients must not reach a later one.
  ~Pass() {
    thread_state.running = nullptr;
    for (const auto& node : queue_) reset(*node);
    if (current_ == nullptr) return;
    reset(*current_);
    for (const auto& input : current_->inputs) {
      if (input && !input->leaf) reset(*input);
    }
  }

  void run(const std::shared_ptr<Node>& root, bool keeps_graph) {
    enqueue(root);
    while (!queue_.empty()) {
      std::pop_heap(queue_.begin(), queue_.end(), is_earlier);
      current_ = std::move(queue_.back());
      queue_.pop_back();
      current_->is_queued = false;
      if (current_->rule == nullptr) {
        fail(
            "backward: an earlier pass freed the graph at {}; pass {{.keep_graph = true}} to that "
            "one, or detach() what is carried from step to step",
            current_->name);
      }
      thread_state.running = current_.get();
      Graph::run_rule(*current_);
      for (const auto& input : current_->inputs) enqueue(input);
      if (!keeps_graph) {
        current_->rule.reset();
        current_->inputs.clear();
      }
      current_.reset();
    }
  }

 private:
  static bool is_earlier(const std::shared_ptr<Node>& a, const std::shared_ptr<Node>& b) {
    return a->order < b->order;
  }

  static void reset(Node& node) {
    node.gradient = NDArray();
    node.is_queued = false;
  }

  void enqueue(const std::shared_ptr<Node>& node) {
    if (!node || node->leaf || node->is_queued || !node->gradient.defined()) return;
    queue_.push_back(node);
    node->is_queued = true;
    std::push_heap(queue_.begin(), queue_.end(), is_earlier);
  }

  NoGrad no_grad_;
  NodeList queue_;
  std::shared_ptr<Node> current_;
};

}  // namespace

namespace detail {

// The outermost destructor frees the rest in a loop: recursion would overflow on a long chain.
Node::~Node() {
  if (rule == nullptr) return;
  std::vector<Remains>*& dying = thread_state.dying;
  if (dying != nullptr) {
    dying->push_back({std::move(inputs), std::move(rule)});
    return;
  }
  std::vector<Remains> pending;
  dying = &pending;
  rule.reset();
  inputs.clear();
  while (!pending.empty()) {
    const Remains last = std::move(pending.back());
    pending.pop_back();
  }
  dying = nullptr;
}

Variable Graph::make(NDArray&& value, std::shared_ptr<Node> node) {
  Variable variable(std::move(value));
  if (node->leaf) variable.parameter_value_ = &node->leaf->value;
  variable.node_ = std::move(node);
  return variable;
}

void Graph::run_rule(Node& node) {
  Backward backward(node, std::move(node.gradient));
  node.rule->apply(backward);
}

bool is_recorded(std::span<const Term> inputs) {
  return std::ranges::any_of(
             inputs, [](const Term& t) { return t.variable() && t.variable()->requires_grad(); }) &&
         thread_state.no_grad_depth == 0;
}

Variable attach(std::string_view name, NDArray&& value, std::span<const Term> inputs,
                std::unique_ptr<const Rule> rule) {
  auto node = std::make_shared<Node>();
  node->name = name;
  node->order = recorded_nodes.fetch_add(1, std::memory_order_relaxed);
  node->shape = value.shape();
  node->dtype = value.dtype();
  node->rule = std::move(rule);
  node->inputs.resize(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Variable* input = inputs[i].variable();
    if (input != nullptr && input->requires_grad()) node->inputs[i] = Graph::node(*input);
  }
  return Graph::make(std::move(value), std::move(node));
}

bool is_exclusive(const NDArray& a) {
  const auto& storage = kernel::Internals::storage(a);
  if (!a.defined() || a.is_read_only() || storage.get()->pooled_bytes < 0 || !storage.is_unique()) {
    return false;
  }
  for (int axis = 0; axis < a.rank(); ++axis) {
    if (a.strides()[axis] == 0 && a.shape()[axis] > 1) return false;
  }
  return true;
}

NDArray number(double value, DType dtype) {
  NDArray array(Shape(), dtype);
  Scalar(value).store(array.raw_data(), dtype);
  return array;
}

void add_product(Backward& backward, std::size_t input, const NDArray& a, const NDArray& b) {
  const Backward::Slot slot = backward.slot(input);
  gemm(a, b, slot.array, {.beta = slot.is_blank ? 0.0 : 1.0});
}

void add_sum(Backward& backward, std::size_t input, const NDArray& values, const Axes& axes) {
  if (!backward.wants(input)) return;
  Backward::Slot slot = backward.slot(input);
  if (slot.is_blank) {
    nd::sum(values, axes, {}, slot.array);
  } else {
    slot.array.addi(nd::sum(values, axes));
  }
}

}  // namespace detail

NoGrad::NoGrad() { ++thread_state.no_grad_depth; }
NoGrad::~NoGrad() { --thread_state.no_grad_depth; }

void Saved::fail_changed() const {
  fail(
      "backward: an array of shape {} that {} saved was modified in place afterwards; change a "
      "copy instead, or wait until after the backward pass",
      value_.shape(), thread_state.running ? thread_state.running->name : "a function");
}

bool Backward::wants(std::size_t input) const {
  if (input >= node_.inputs.size()) {
    fail<IndexError>("backward: {} has no input {}; it was recorded with {}", node_.name, input,
                     node_.inputs.size());
  }
  return node_.inputs[input] != nullptr;
}

Node& Backward::wanted(std::size_t input) const {
  if (!wants(input)) {
    fail("backward: input {} of {} has no gradient; ask wants() first", input, node_.name);
  }
  return *node_.inputs[input];
}

void Backward::add(std::size_t input, NDArray gradient) {
  if (!wants(input)) return;
  Node& target = *node_.inputs[input];
  if (gradient.shape() != target.shape) gradient = unbroadcast(node_.name, gradient, target.shape);
  accumulate(target, std::move(gradient));
}

Backward::Slot Backward::slot(std::size_t input) {
  Node& target = wanted(input);
  touch_all_rows(target);
  return slot_of(target);
}

NDArray Backward::total(std::size_t input) {
  Node& target = wanted(input);
  touch_all_rows(target);
  return total_of(target);
}

void Backward::add_rows(std::size_t input, const NDArray& rows, const NDArray& values) {
  Node& target = wanted(input);
  if (tracks_rows(target)) target.leaf->set->touch_rows(target.leaf->segment, rows);
  scatter_add(total_of(target), rows, values, 0);
}

Variable parameter(NDArray value) {
  if (!is_floating(value.dtype())) {
    fail<DTypeError>("parameter: the value must be floating, not {}", value.dtype());
  }
  auto node = std::make_shared<Node>();
  node->shape = value.shape();
  node->dtype = value.dtype();
  node->leaf = std::make_unique<detail::Leaf>();
  node->leaf->value = std::move(value);
  return Graph::make({}, std::move(node));
}

bool Variable::requires_grad() const { return node_ && !(node_->leaf && node_->leaf->is_frozen()); }

void Variable::backward(const BackwardOptions& options) const {
  if (!requires_grad()) {
    fail(
        "backward: nothing was recorded: the value depends on no parameter that is not frozen, or "
        "was computed under NoGrad");
  }
  if (!options.gradient.defined() && size() != 1) {
    fail<ShapeError>("backward: a result of shape {} needs {{.gradient = ...}}, or a sum", shape());
  }
  if (options.gradient.defined() && options.gradient.shape() != shape()) {
    fail<ShapeError>("backward: the gradient has shape {}, but the result has shape {}",
                     options.gradient.shape(), shape());
  }
  NDArray seed = options.gradient.defined() ? options.gradient : detail::number(1, dtype());
  if (seed.rank() != rank()) seed = seed.reshape(shape());
  accumulate(*node_, std::move(seed));
  Pass().run(node_, options.keep_graph);
}

NDArray Variable::grad() const { return total_of(parameter_of("grad", *this)); }

void Variable::zero_grad() const { slot_of(parameter_of("zero_grad", *this)).array.assign(0); }

void Variable::set_frozen(bool frozen) const {
  detail::Leaf& leaf = *parameter_of("set_frozen", *this).leaf;
  leaf.is_frozen_alone = frozen;
  if (leaf.set) leaf.set->set_frozen(leaf.set->segments()[leaf.segment].name, frozen);
}

}  // namespace nd::nn
