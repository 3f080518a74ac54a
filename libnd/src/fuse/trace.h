#pragma once

#include <nd/ops/expr.h>

#include <vector>

#include "elementwise/op.h"

namespace nd::detail {

/// A recorded formula. Its first nodes are the parameters, and each node follows its inputs.
struct Trace {
  struct Node {
    const kernel::ElementwiseOp* op = nullptr;  ///< Null for a parameter or a constant.
    std::size_t arity = 0;
    std::array<int, kernel::max_arity> inputs{};
    Scalar constant = false;
    char symbol = 0;  ///< The op in the notation of `merged_trees`, if it has one there.
    int uses = 0;     ///< By the outputs, and by the nodes that they need.
  };

  /// A value that the formula gives: to a parameter's argument, or else as a result.
  struct Output {
    int node;
    int parameter;  ///< -1 for a result.
  };

  std::uint64_t id;
  int parameters;
  std::vector<Node> nodes;
  std::vector<Output> outputs;

  /// Appends `node`, and returns the Expr that stands for it.
  Expr add(const Node& node);
  /// The node that `value` stands for; a new one for a constant.
  int node_of(const Expr& value);
};

}  // namespace nd::detail
