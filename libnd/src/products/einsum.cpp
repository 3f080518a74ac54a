#include <nd/kernel/arrays.h>
#include <nd/kernel/dtypes.h>
#include <nd/kernel/fail.h>
#include <nd/ops/arithmetic.h>
#include <nd/ops/products.h>
#include <nd/ops/reduce.h>

#include <algorithm>
#include <array>

#include "products/contract.h"

namespace nd::products {
namespace {

using std::int64_t;

constexpr std::size_t most_operands = 64;

bool has(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }

// The labels of `from` that are, or are not, in `other`.
Labels select(const Labels& from, const Labels& other, bool wanted = true) {
  Labels chosen;
  for (const char label : from) {
    if (has(other, label) == wanted) chosen += label;
  }
  return chosen;
}

Shape extents_of(const Labelled& x, const Labels& labels) {
  Shape shape;
  for (const char label : labels) shape.push_back(x.array.dim(x.labels.find(label)));
  return shape;
}

NDArray arranged(const Labelled& x, const Labels& order) {
  AxisList axes;
  for (const char label : order) axes.push_back(static_cast<int64_t>(x.labels.find(label)));
  return x.array.permute(axes);
}

// `x` as a stack of matrices. It is a view if each group of axes is evenly spaced in memory.
NDArray as_matrices(const Labelled& x, const Labels& stack, const Labels& rows,
                    const Labels& columns) {
  Shape shape = extents_of(x, stack);
  shape.push_back(element_count(extents_of(x, rows)));
  shape.push_back(element_count(extents_of(x, columns)));
  return arranged(x, stack + rows + columns).reshape(shape);
}

// The subscripts of an einsum, with each `...` spelt out. The axes that it stands for are labelled
// 1, 2, ... from the last, so that they line up as in broadcasting.
class Subscripts {
 public:
  Subscripts(std::string_view text, std::span<const NDArray> operands) : text_(text) {
    std::string compact(text);
    std::erase(compact, ' ');
    const std::size_t arrow = compact.find("->");
    const std::string left = compact.substr(0, arrow);
    const auto terms = static_cast<std::size_t>(std::count(left.begin(), left.end(), ',') + 1);
    if (terms != operands.size())
      refuse(fmt::format("they name {} operands, but {} were given", terms, operands.size()));
    if (terms > most_operands) refuse(fmt::format("the limit is {} operands", most_operands));

    std::size_t start = 0;
    for (const NDArray& operand : operands) {
      const std::size_t comma = left.find(',', start);
      add_input(left.substr(start, comma - start), operand);
      start = comma + 1;
    }
    arrow == std::string::npos ? infer_output() : set_output(compact.substr(arrow + 2));
  }

  std::vector<Labels> inputs;
  Labels output;

 private:
  [[noreturn]] void refuse(std::string_view reason) const {
    fail("einsum: cannot use the subscripts '{}': {}", text_, reason);
  }

  [[nodiscard]] Labels expand(std::string term, int ellipsis_rank) const {
    const std::size_t dots = term.find("...");
    if (dots != std::string::npos) term.erase(dots, 3);
    for (const char c : term) {
      if (!(c >= 'a' && c <= 'z') && !(c >= 'A' && c <= 'Z'))
        refuse("each term must be ASCII letters, with at most one '...'");
    }
    for (int back = 1; dots != std::string::npos && back <= ellipsis_rank; ++back)
      term.insert(dots, 1, static_cast<char>(back));
    return term;
  }

  void add_input(const std::string& term, const NDArray& operand) {
    const int spare = operand.rank() - static_cast<int>(expand(term, 0).size());
    inputs.push_back(expand(term, spare));
    if (inputs.back().size() != operand.shape().size()) {
      fail<ShapeError>("einsum: '{}' in '{}' does not fit operand {}, of shape {}", term, text_,
                       inputs.size() - 1, operand.shape());
    }
    ellipsis_rank_ = std::max(ellipsis_rank_, spare);
    every_ += inputs.back();
  }

  void infer_output() {
    output = expand("...", ellipsis_rank_);
    for (char label = 'A'; label <= 'z'; ++label) {
      if (std::count(every_.begin(), every_.end(), label) == 1) output += label;
    }
  }

  void set_output(const std::string& term) {
    output = expand(term, ellipsis_rank_);
    if (ellipsis_rank_ > 0 && !has(output, 1)) refuse("the output lacks the inputs' '...'");
    for (const char label : output) {
      if (!has(every_, label)) refuse(fmt::format("no operand has the output's '{}'", label));
      if (output.find(label) != output.rfind(label))
        refuse(fmt::format("the output repeats '{}'", label));
    }
  }

  std::string_view text_;
  Labels every_;
  int ellipsis_rank_ = 0;
};

// The extent of each label. An extent of 1 broadcasts.
class Extents {
 public:
  Extents(const Subscripts& subscripts, std::span<const NDArray> operands) {
    extents_.fill(1);
    for (std::size_t i = 0; i < operands.size(); ++i) {
      const Labels& labels = subscripts.inputs[i];
      for (std::size_t axis = 0; axis < labels.size(); ++axis) {
        const int64_t extent = operands[i].dim(axis);
        const int64_t first = operands[i].dim(labels.find(labels[axis]));
        int64_t& known = extents_[static_cast<std::size_t>(labels[axis])];
        if (extent != first || (extent != known && extent != 1 && known != 1)) {
          fail<ShapeError>("einsum: '{}' has size {} in operand {}, of shape {}, but {} before it",
                           labels[axis] < 'A' ? "..." : labels.substr(axis, 1), extent, i,
                           operands[i].shape(), extent != first ? first : known);
        }
        if (extent != 1) known = extent;
      }
    }
  }

  int64_t operator[](char label) const { return extents_[static_cast<std::size_t>(label)]; }

  [[nodiscard]] double volume(const Labels& labels) const {
    double product = 1;
    for (const char label : labels) product *= static_cast<double>((*this)[label]);
    return product;
  }

 private:
  std::array<int64_t, 128> extents_;
};

// A view with one axis for each label that varies: a repeated label walks the diagonal.
Labelled distinct_axes(const NDArray& operand, const Labels& labels) {
  Labels distinct;
  Shape shape;
  Strides strides;
  for (int axis = 0; axis < operand.rank(); ++axis) {
    if (operand.dim(axis) == 1) continue;
    if (!has(distinct, labels[axis])) {
      distinct += labels[axis];
      shape.push_back(operand.dim(axis));
      strides.push_back(0);
    }
    strides[static_cast<int64_t>(distinct.find(labels[axis]))] += operand.stride(axis);
  }
  return {kernel::view(operand, shape, strides), distinct};
}

// The labels that the output or a term other than `first` and `second` still needs.
Labels needed_beside(const std::vector<Labelled>& terms, std::size_t first, std::size_t second,
                     Labels needed) {
  for (std::size_t i = 0; i < terms.size(); ++i) {
    if (i != first && i != second) needed += terms[i].labels;
  }
  return needed;
}

void sum_unneeded(Labelled& term, const Labels& needed) {
  AxisList axes;
  for (const char label : select(term.labels, needed, false))
    axes.push_back(static_cast<int64_t>(term.labels.find(label)));
  if (axes.empty()) return;
  term = {sum(term.array, axes).as(term.array.dtype()), select(term.labels, needed)};
}

// Contracts the pair of terms that frees the most memory.
void contract_best_pair(std::vector<Labelled>& terms, const Labels& output,
                        const Extents& extents) {
  std::size_t first = 0;
  std::size_t second = 1;
  double least = std::numeric_limits<double>::infinity();
  for (std::size_t j = 1; terms.size() > 2 && j < terms.size(); ++j) {
    for (std::size_t i = 0; i < j; ++i) {
      const Labels both = terms[i].labels + select(terms[j].labels, terms[i].labels, false);
      const double growth = extents.volume(select(both, needed_beside(terms, i, j, output))) -
                            extents.volume(terms[i].labels) - extents.volume(terms[j].labels);
      if (growth >= least) continue;
      least = growth;
      first = i;
      second = j;
    }
  }
  terms[first] = contract(terms[first], terms[second], needed_beside(terms, first, second, output));
  terms.erase(terms.begin() + static_cast<std::ptrdiff_t>(second));
}

}  // namespace

Labelled contract(const Labelled& a, const Labelled& b, const Labels& kept) {
  const Labels shared = select(a.labels, b.labels);
  const Labels stack = select(shared, kept);
  const Labels summed = select(shared, kept, false);
  const Labels rows = select(a.labels, shared, false);
  const Labels columns = select(b.labels, shared, false);

  Shape shape = extents_of(a, stack + rows);
  for (const int64_t extent : extents_of(b, columns)) shape.push_back(extent);
  const NDArray left = as_matrices(a, stack, rows, summed);
  const NDArray right = as_matrices(b, stack, summed, columns);
  // With nothing to sum, each "matrix product" would be a single multiplication or an outer
  // product.
  const NDArray product = left.dim(-1) == 1 ? multiply(left, right) : matmul(left, right);
  return {product.reshape(shape), stack + rows + columns};
}

}  // namespace nd::products

nd::NDArray nd::einsum(std::string_view subscripts, std::span<const NDArray> operands) {
  using namespace products;
  const Subscripts parsed(subscripts, operands);
  const Extents extents(parsed, operands);
  Shape shape;
  for (const char label : parsed.output) shape.push_back(extents[label]);
  DType dtype = operands[0].dtype();
  for (const NDArray& operand : operands) dtype = promote(dtype, operand.dtype());

  // Partial results in half precision would overflow and lose digits.
  const DType working = kernel::is_half_precision(dtype) ? f32 : dtype;
  std::vector<Labelled> terms;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    Labelled& term = terms.emplace_back(distinct_axes(operands[i], parsed.inputs[i]));
    term.array = term.array.as(working);
  }
  for (std::size_t i = 0; i < terms.size(); ++i)
    sum_unneeded(terms[i], needed_beside(terms, i, i, parsed.output));
  while (terms.size() > 1) contract_best_pair(terms, parsed.output, extents);

  const NDArray result = arranged(terms[0], select(parsed.output, terms[0].labels)).reshape(shape);
  const bool is_view =
      kernel::Internals::storage(result).get() == kernel::Internals::storage(operands[0]).get();
  return is_view || working != dtype ? result.astype(dtype) : result;
}
