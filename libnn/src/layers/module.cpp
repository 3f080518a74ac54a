#include <nd/kernel/fail.h>
#include <nd/nn/module.h>
#include <nd/ops/index.h>
#include <nd/ops/reduce.h>

#include <algorithm>
#include <map>
#include <set>

#include "autograd/graph.h"

namespace nd::nn {

using detail::Leaf;
using detail::Node;
using detail::parameter_node;

struct Module::Entry {
  std::string name;
  Variable variable;  ///< A buffer is a frozen parameter too, so that `to` reaches its handles.
  bool is_buffer;
};

struct Module::Child {
  std::string name;
  std::unique_ptr<Module> module;
};

namespace {

/// How many calls of `predict` are running on this thread.
thread_local int predictions = 0;

struct Predicting {
  Predicting() { ++predictions; }
  ~Predicting() { --predictions; }
  Predicting(const Predicting&) = delete;
  Predicting& operator=(const Predicting&) = delete;

  NoGrad no_grad;
};

Leaf& leaf_of(const Variable& variable) { return *parameter_node(variable)->leaf; }

AxisList axis_order(const NDArray& a) {
  AxisList order;
  for (int axis = 0; axis < a.rank(); ++axis) order.push_back(axis);
  std::ranges::stable_sort(order, [&](auto i, auto j) { return a.stride(i) > a.stride(j); });
  return order;
}

/// Moves a parameter's value, and any gradient that it has so far, into its segment of `set`.
void move_into(Node& node, const std::shared_ptr<ParameterSet>& set, std::size_t index) {
  const Segment& segment = set->segments()[index];
  Leaf& leaf = *node.leaf;
  leaf.value = NDArray(segment.value).assign(leaf.value);
  if (node.gradient.defined()) {
    NDArray(segment.gradient).assign(node.gradient);
    if (leaf.is_row_sparse) set->touch_rows(index, flatnonzero(any(node.gradient, 1)));
  }
  node.gradient = segment.gradient;
  leaf.set = set;
  leaf.segment = index;
}

void zero_blank_gradients(const std::vector<Variable>& parameters) {
  for (const Variable& parameter : parameters) {
    if (leaf_of(parameter).is_blank) parameter.zero_grad();
  }
}

}  // namespace

Module::Module() = default;
Module::Module(Module&&) noexcept = default;
Module::~Module() = default;

Variable Module::forward_masked(const Variable& x, const NDArray& mask) {
  if (mask.defined()) {
    fail("{}: this module takes no mask; a module of your own must override forward_masked",
         describe());
  }
  return forward(x);
}

NDArray Module::predict(const NDArray& x, const NDArray& mask) {
  const Predicting scope;
  return (*this)(x, mask).value();
}

bool Module::is_training() const { return is_training_ && predictions == 0; }

void Module::each_module(FunctionRef<void(Module&)> visit) {
  visit(*this);
  for (const Child& inner : children_) inner.module->each_module(visit);
}

void Module::each_entry(const std::string& prefix, EntryVisitor visit) const {
  for (const Entry& entry : entries_) visit(prefix + entry.name, entry);
  for (const Child& inner : children_) inner.module->each_entry(prefix + inner.name + '.', visit);
}

void Module::train(bool is_training) {
  each_module([&](Module& module) { module.is_training_ = is_training; });
}

void Module::use_random(Random& rng) {
  each_module([&](Module& module) { module.given_random_ = &rng; });
}

Random& Module::random() {
  if (given_random_ != nullptr) return *given_random_;
  if (!own_random_) {
    fail("{}: there is no generator to draw from; give the layer one, or call use_random",
         describe());
  }
  return *own_random_;
}

void Module::claim(const std::string& name) {
  const auto has_name = [&](const auto& part) { return part.name == name; };
  if (name.empty() || name.find('.') != std::string::npos ||
      std::ranges::any_of(entries_, has_name) || std::ranges::any_of(children_, has_name)) {
    fail("Module: the name '{}' is empty, taken, or has a dot in it", name);
  }
  if (is_held_by_parent_) {
    fail("Module: cannot add '{}' after an enclosing module has gathered its parameters", name);
  }
  set_.reset();
}

Module& Module::add(std::string name, std::unique_ptr<Module> child) {
  if (child == nullptr) fail("Module: the child '{}' is null", name);
  claim(name);
  if (!is_training_) child->eval();
  if (given_random_ != nullptr) child->use_random(*given_random_);
  children_.push_back({std::move(name), std::move(child)});
  return *children_.back().module;
}

Variable Module::add_parameter(std::string name, const Variable& initial,
                               ParameterOptions options) {
  if (options.row_sparse && initial.rank() != 2) {
    fail<ShapeError>("Module: the row-sparse parameter '{}' must be a matrix, not of shape {}",
                     name, initial.shape());
  }
  claim(name);
  Variable variable = parameter_node(initial) ? initial : parameter(initial.value().dup());
  leaf_of(variable).is_row_sparse |= options.row_sparse;
  entries_.push_back({std::move(name), variable, false});
  return variable;
}

Variable Module::add_buffer(std::string name, const NDArray& initial) {
  claim(name);
  Variable variable = initial.dup();
  if (is_floating(initial.dtype())) {
    variable = parameter(variable.value());
    variable.set_frozen();
  }
  entries_.push_back({std::move(name), variable, true});
  return variable;
}

std::size_t Module::child_count() const { return children_.size(); }

Module& Module::child(std::size_t index) const {
  if (index >= children_.size()) {
    fail<IndexError>("{}: there is no layer {} among {}", describe(), index, children_.size());
  }
  return *children_[index].module;
}

void Module::gather() {
  if (is_held_by_parent_) {
    fail(
        "{}: its parameters are in the set of an enclosing module; use that one, and freeze the "
        "layers that should not be trained",
        describe());
  }
  std::vector<ParameterSpec> specs;
  std::vector<Variable> distinct;
  std::map<const Node*, std::string> first_names;
  each_entry("", [&](const std::string& name, const Entry& entry) {
    if (entry.is_buffer) return;
    const Variable& variable = entry.variable;
    if (!distinct.empty() && variable.dtype() != distinct.front().dtype()) {
      fail<DTypeError>("parameters: '{}' is {} but '{}' is {}; convert the model with to()", name,
                       variable.dtype(), specs.front().name, distinct.front().dtype());
    }
    const auto [first, is_new] = first_names.emplace(parameter_node(variable), name);
    const Leaf& leaf = leaf_of(variable);
    if (is_new) {
      specs.push_back(
          {name, variable.shape(), axis_order(leaf.value), leaf.is_frozen(), leaf.is_row_sparse});
      distinct.push_back(variable);
    } else {
      specs.push_back({.name = name,
                       .shape = variable.shape(),
                       .frozen = leaf.is_frozen(),
                       .row_sparse = leaf.is_row_sparse,
                       .tied_to = first->second});
    }
  });
  auto set = std::make_shared<ParameterSet>(specs, distinct.empty() ? f32 : distinct[0].dtype());
  for (std::size_t i = 0; i < distinct.size(); ++i) move_into(*parameter_node(distinct[i]), set, i);
  each_module([&](Module& module) {
    module.is_held_by_parent_ = &module != this;
    module.set_.reset();
  });
  handle_ = *set;
  set_ = std::move(set);
  gathered_ = std::move(distinct);
}

ParameterSet& Module::parameters() {
  // A conversion, or another model that shares a parameter, may have taken it out of the set.
  const auto is_in_set = [&](const Variable& variable) { return leaf_of(variable).set == set_; };
  if (set_ == nullptr || !std::ranges::all_of(gathered_, is_in_set)) gather();
  return handle_;
}

void Module::backward(const Variable& loss) {
  ParameterSet& set = parameters();
  // Only the set's own zeroing forgets which rows were touched.
  if (std::ranges::any_of(set.segments(), &Segment::row_sparse)) {
    set.zero_gradients();
    return loss.backward();
  }
  for (const Variable& variable : gathered_) leaf_of(variable).is_blank = true;
  try {
    loss.backward();
  } catch (...) {
    zero_blank_gradients(gathered_);
    throw;
  }
  zero_blank_gradients(gathered_);
}

void Module::set_frozen(bool frozen) {
  each_entry("", [&](const std::string& /*name*/, const Entry& entry) {
    if (!entry.is_buffer) entry.variable.set_frozen(frozen);
  });
}

void Module::to(DType dtype) {
  if (dtype != f32 && dtype != f64) fail<DTypeError>("to: a model is f32 or f64, not {}", dtype);
  each_entry("", [&](const std::string& /*name*/, const Entry& entry) {
    Node* node = parameter_node(entry.variable);
    if (node == nullptr || node->dtype == dtype) return;
    Leaf& leaf = *node->leaf;
    leaf.value = leaf.value.astype(dtype);
    if (node->gradient.defined()) node->gradient = node->gradient.astype(dtype);
    node->dtype = dtype;
    leaf.is_frozen_alone = leaf.is_frozen();
    leaf.set.reset();
  });
}

ArrayMap Module::state() const {
  ArrayMap state;
  each_entry("", [&](const std::string& name, const Entry& entry) {
    state.emplace(name, entry.variable.value().dup(Order::c));
  });
  return state;
}

void Module::load_state(const ArrayMap& state) {
  ArrayMap own;
  each_entry("", [&](const std::string& name, const Entry& entry) {
    own.emplace(name, entry.variable.value());
  });
  const auto lacking = [](const ArrayMap& from, const ArrayMap& in) {
    constexpr int most_listed = 6;
    std::string names;
    int count = 0;
    for (const auto& [name, array] : from) {
      if (!in.contains(name) && ++count <= most_listed)
        names += (count > 1 ? ", '" : "'") + name + "'";
    }
    return count > most_listed ? fmt::format("{} and {} more", names, count - most_listed) : names;
  };
  const std::string missing = lacking(own, state), unknown = lacking(state, own);
  if (!missing.empty() || !unknown.empty()) {
    fail("load_state: the names do not match the model's; missing: {}; unknown: {}",
         missing.empty() ? "none" : missing, unknown.empty() ? "none" : unknown);
  }
  for (const auto& [name, array] : own) {
    if (state.at(name).shape() != array.shape()) {
      fail<ShapeError>("load_state: '{}' has shape {}, but the model's has shape {}", name,
                       state.at(name).shape(), array.shape());
    }
  }
  for (auto& [name, array] : own) array.assign(state.at(name));
}

void Module::list(const std::string& name, int depth, std::vector<std::string>& cells) const {
  std::string shapes;
  std::int64_t count = 0;
  for (const Entry& entry : entries_) {
    if (entry.is_buffer) continue;
    shapes += (shapes.empty() ? "" : " ") + to_string(entry.variable.shape());
    count += entry.variable.size();
  }
  cells.push_back(std::string(2 * static_cast<std::size_t>(depth), ' ') + name + describe());
  cells.push_back(shapes);
  cells.push_back(shapes.empty() ? "" : std::to_string(count));
  for (const Child& inner : children_) inner.module->list(inner.name + ": ", depth + 1, cells);
}

std::string Module::summary() const {
  std::vector<std::string> cells{"Layer", "Shapes", "Parameters"};
  list("", 0, cells);
  std::size_t widths[3] = {};
  for (std::size_t i = 0; i < cells.size(); ++i) {
    widths[i % 3] = std::max(widths[i % 3], cells[i].size());
  }
  std::string text;
  for (std::size_t i = 0; i < cells.size(); i += 3) {
    text += fmt::format("{:<{}}  {:<{}}  {:>{}}", cells[i], widths[0], cells[i + 1], widths[1],
                        cells[i + 2], widths[2]);
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  std::set<const Node*> counted;
  std::int64_t total = 0, trained = 0;
  each_entry("", [&](const std::string& /*name*/, const Entry& entry) {
    if (entry.is_buffer || !counted.insert(parameter_node(entry.variable)).second) return;
    total += entry.variable.size();
    if (entry.variable.requires_grad()) trained += entry.variable.size();
  });
  return text + fmt::format("{} parameters, {} of them trainable\n", total, trained);
}

Variable Sequential::forward_masked(const Variable& x, const NDArray& mask) {
  if (size() == 0) return x;
  Variable y = child(0)(x, mask);
  bool is_masked = mask.defined();
  for (std::size_t i = 1; i < size(); ++i) {
    is_masked = is_masked && !child(i - 1).ends_sequence();
    y = is_masked ? child(i).forward_masked(y, mask) : child(i).forward(y);
  }
  return y;
}

bool Sequential::ends_sequence() const {
  for (std::size_t i = 0; i < size(); ++i) {
    if (child(i).ends_sequence()) return true;
  }
  return false;
}

}  // namespace nd::nn
