#pragma once

#include <nd/nn/record.h>
#include <nd/parameters.h>

#include <string>
#include <vector>

// The recorded graph. A node holds no value, so an intermediate array lives only as long as a
// Variable or a rule refers to it.

namespace nd::nn::detail {

/// What only a parameter's node has.
struct Leaf {
  NDArray value;
  std::shared_ptr<ParameterSet> set;  ///< Null until a module gathers the parameter.
  std::size_t segment = 0;
  bool is_row_sparse = false;
  bool is_frozen_alone = false;  ///< Once there is a set, that decides.
  bool is_blank = false;         ///< The gradient counts as 0, whatever its memory holds.

  [[nodiscard]] bool is_frozen() const {
    return set != nullptr ? set->segments()[segment].frozen : is_frozen_alone;
  }
};

struct Node {
  Node() = default;
  ~Node();
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;

  std::string name;
  std::uint64_t order = 0;  ///< Greater than that of every input.
  Shape shape;
  DType dtype = f32;
  bool is_queued = false;
  NDArray gradient;
  std::vector<std::shared_ptr<Node>> inputs;  ///< Null where no gradient is wanted.
  std::unique_ptr<const Rule> rule;           ///< Null for a parameter, and once freed.
  std::unique_ptr<Leaf> leaf;
};

/// The one door to the private parts of Variable and Backward.
struct Graph {
  static Variable make(NDArray&& value, std::shared_ptr<Node> node);
  static const std::shared_ptr<Node>& node(const Variable& variable) { return variable.node_; }
  static void run_rule(Node& node);
};

/// A parameter's node, or null for any other Variable.
inline Node* parameter_node(const Variable& variable) {
  Node* node = Graph::node(variable).get();
  return node != nullptr && node->leaf != nullptr ? node : nullptr;
}

/// True if `a` may be overwritten, because nothing else can see its memory.
bool is_exclusive(const NDArray& a);

/// `a` saved if `is_needed`, else nothing: what is not saved is freed sooner, and may be changed.
inline Saved save_if(bool is_needed, const NDArray& a) { return is_needed ? Saved(a) : Saved(); }

/// `a` with all of its leading axes as one.
inline NDArray as_matrix(const NDArray& a) {
  if (a.rank() == 2) return a;
  std::int64_t rows = 1;
  for (int axis = 0; axis < a.rank() - 1; ++axis) rows *= a.shape()[axis];
  return a.reshape({rows, a.shape().back()});
}

/// A rank-0 array.
NDArray number(double value, DType dtype);

/// Adds `matmul(a, b)` to a wanted input's gradient, in place.
void add_product(Backward& backward, std::size_t input, const NDArray& a, const NDArray& b);

/// Adds the sum of `values` over `axes` to an input's gradient, in place if that is blank.
void add_sum(Backward& backward, std::size_t input, const NDArray& values, const Axes& axes);

}  // namespace nd::nn::detail
