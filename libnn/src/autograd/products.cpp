#include <nd/kernel/arrays.h>
#include <nd/kernel/fail.h>
#include <nd/nn/functions.h>
#include <nd/ops/products.h>

#include <algorithm>

#include "autograd/graph.h"

namespace nd::nn {
namespace {

using detail::add_product;
using detail::as_matrix;
using detail::save_if;

/// `matmul` of operands that have at least two axes.
Variable multiply_matrices(const Variable& a, const Variable& b) {
  return record("matmul", nd::matmul(a.value(), b.value()), {a, b},
                [a = save_if(is_recorded({b}), a.value()), b = save_if(is_recorded({a}), b.value()),
                 b_is_matrix = b.rank() == 2](Backward& pass) {
                  const NDArray& g = pass.gradient();
                  if (pass.wants(0) && g.rank() == 2) {
                    add_product(pass, 0, g, b->t());
                  } else if (pass.wants(0)) {
                    pass.add(0, nd::matmul(g, b->swap_axes(-1, -2)));
                  }
                  if (pass.wants(1) && b_is_matrix) {
                    add_product(pass, 1, as_matrix(*a).t(), as_matrix(g));
                  } else if (pass.wants(1)) {
                    pass.add(1, nd::matmul(a->swap_axes(-1, -2), g));
                  }
                });
}

/// Valid einsum subscripts, with a letter for every axis.
struct Labels {
  std::vector<std::string> inputs;
  std::string output;

  Labels(std::string_view subscripts, std::span<const NDArray> operands) {
    std::string text(subscripts);
    std::erase(text, ' ');
    const std::size_t arrow = text.find("->");
    const std::string left = text.substr(0, arrow);
    std::string spare, once;
    for (const char letter : std::string_view(alphabet)) {
      if (text.find(letter) == std::string::npos) spare += letter;
      if (std::ranges::count(left, letter) == 1) once += letter;
    }
    // An ellipsis stands for the last of the spare letters, as broadcasting aligns the last axes.
    std::size_t widest = 0, start = 0;
    const auto spell = [&](std::string term, std::size_t count) {
      if (count > spare.size()) fail("einsum: '{}' has too many axes to differentiate", subscripts);
      const std::size_t dots = term.find("...");
      return dots == std::string::npos ? term : term.replace(dots, 3, spare, spare.size() - count);
    };
    for (const NDArray& operand : operands) {
      const std::string term = left.substr(start, left.find(',', start) - start);
      start += term.size() + 1;
      const bool has_dots = term.find('.') != std::string::npos;
      const std::size_t count = has_dots ? operand.shape().size() + 3 - term.size() : 0;
      widest = std::max(widest, count);
      inputs.push_back(spell(term, count));
    }
    output = spell(arrow == std::string::npos ? "..." + once : text.substr(arrow + 2), widest);
  }

  static constexpr const char* alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
};

/// A view in which each label is there once, and none has extent 1: such an axis may be broadcast.
struct Labelled {
  NDArray array;
  std::string labels;

  Labelled(const NDArray& a, const std::string& all_labels) {
    Shape shape;
    Strides strides;
    for (int axis = 0; axis < a.rank(); ++axis) {
      if (a.shape()[axis] == 1) continue;
      if (const std::size_t earlier = labels.find(all_labels[axis]); earlier != std::string::npos) {
        strides[static_cast<int>(earlier)] += a.strides()[axis];
        continue;
      }
      labels += all_labels[axis];
      shape.push_back(a.shape()[axis]);
      strides.push_back(a.strides()[axis]);
    }
    array = kernel::view(a, shape, strides);
  }
};

/// An operand's gradient is the einsum of the output's gradient with the other operands.
void add_einsum_gradient(Backward& b, std::size_t input, const Labels& labels,
                         const std::vector<Saved>& operands) {
  std::vector<NDArray> factors;
  std::string subscripts;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const Labelled factor = i == input ? Labelled(b.gradient(), labels.output)
                                       : Labelled(*operands[i], labels.inputs[i]);
    factors.push_back(factor.array);
    subscripts += factor.labels + (i + 1 < operands.size() ? "," : "->");
  }
  Labelled target(b.total(input), labels.inputs[input]);
  Shape shape = target.array.shape();
  std::string result;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (subscripts.find(target.labels[axis]) != std::string::npos) {
      result += target.labels[axis];
    } else {
      shape[axis] = 1;  // summed within this operand alone, so the gradient is the same all along
    }
  }
  target.array.addi(nd::einsum(subscripts + result, factors).reshape(shape));
}

}  // namespace

Variable matmul(const Variable& a, const Variable& b) {
  const bool is_row = a.rank() == 1, is_column = b.rank() == 1;
  const bool fits = a.rank() > 0 && b.rank() > 0 && a.dim(-1) == b.dim(is_column ? 0 : -2);
  if (!fits || (!is_row && !is_column)) return multiply_matrices(a, b);  // errors name given shapes
  Variable y = multiply_matrices(is_row ? a.expand_dims(0) : a, is_column ? b.expand_dims(1) : b);
  if (is_row) y = y.squeeze(-2);
  return is_column ? y.squeeze(-1) : y;
}

Variable einsum(std::string_view subscripts, const std::vector<Variable>& operands) {
  const std::vector<Term> inputs(operands.begin(), operands.end());
  std::vector<NDArray> values;
  std::vector<Saved> saved;
  for (const Variable& operand : operands) {
    values.push_back(operand.value());
    saved.emplace_back(operand.value());
  }
  NDArray y = nd::einsum(subscripts, values);
  if (!detail::is_recorded(inputs)) return y;
  return record("einsum", std::move(y), inputs,
                [labels = Labels(subscripts, values), saved = std::move(saved)](Backward& b) {
                  for (std::size_t i = 0; i < saved.size(); ++i) {
                    if (b.wants(i)) add_einsum_gradient(b, i, labels, saved);
                  }
                });
}

}  // namespace nd::nn
