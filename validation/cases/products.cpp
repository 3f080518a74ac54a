// Matrix and tensor products, on whichever back end ND_BLAS names.

#include <nd/ops/products.h>

#include <algorithm>

#include "validation/reference/matrices.h"
#include "validation/table.h"

namespace nd::validation {
namespace {

using std::int64_t;

// Integers also take their extremes, so that sums wrap.
NDArray operand(Trial& trial, const Shape& shape) {
  if (is_floating(trial.dtype())) return trial.input(shape, {-1, 1});
  return trial.input(shape, {.low = -9, .high = 9, .special = trial.wants_special()});
}

// For a sum of `terms` values of magnitude 1 or less. Rounding errors mostly cancel; but broadcast
// operands give equal terms, whose errors may all have one sign, each a quarter of a unit on
// average.
Tolerance sum_of(const Trial& trial, int64_t terms) {
  const bool may_drift = trial.layout() == Layout::broadcast && trial.dtype() >= f32;
  return {.ulp = 4 + (may_drift ? static_cast<double>(terms) / 4 : 0),
          .scale = static_cast<Real>(terms + 1)};
}

Tensor reshaped(Tensor x, const Shape& shape) {
  x.shape = shape;
  return x;
}

void compare_matmul(Trial& trial, const NDArray& a, const NDArray& b) {
  Tensor wanted =
      matrix_product(a.rank() == 1 ? reshaped(read(a), {1, a.size()}) : read(a),
                     b.rank() == 1 ? reshaped(read(b), {b.size(), 1}) : read(b), a.dtype());
  if (a.rank() == 1) wanted.shape.erase(wanted.rank() - 2);
  if (b.rank() == 1) wanted.shape.erase(wanted.rank() - 1);

  const NDArray got = trial.call([&] { return matmul(a, b); });
  trial.expect_dtype(got, a.dtype());
  trial.expect(got, wanted, sum_of(trial, a.dim(-1)));
  const NDArray out = trial.output_over(trial.coin() ? a : b, wanted.shape);
  matmul(a, b, out);
  trial.expect(out, wanted, sum_of(trial, a.dim(-1)), "given output");
}

void check_matmul(Trial& trial) {
  const int64_t k = trial.extent(20, 140);
  const NDArray a = operand(trial, {trial.extent(20, 140), k});
  compare_matmul(trial, a, operand(trial, {k, trial.extent(70, 140)}));
}

// One side is long enough to be cut into blocks or shared by threads.
void check_thin(Trial& trial) {
  int64_t sides[] = {trial.extent(6, 40), trial.extent(6, 40), trial.extent(6, 40)};
  sides[trial.integer(0, 2)] = trial.extent(900, 5000);
  const NDArray a = operand(trial, {sides[0], sides[1]});
  compare_matmul(trial, a, operand(trial, {sides[1], sides[2]}));
}

void check_batched(Trial& trial) {
  Shape stacks[2];
  for (int64_t axes = trial.integer(1, 2); axes > 0; --axes) {
    const int64_t extent = trial.extent(3, 12);
    for (Shape& stack : stacks) stack.push_back(trial.integer(0, 3) == 0 ? 1 : extent);
  }
  if (trial.coin()) stacks[trial.integer(0, 1)].erase(0);
  const int64_t k = trial.extent(9, 24);
  const int64_t vector = trial.integer(0, 5);
  const NDArray a =
      operand(trial, vector == 0 ? Shape{k} : stacked(stacks[0], {trial.extent(9, 24), k}));
  compare_matmul(
      trial, a,
      operand(trial, vector == 1 ? Shape{k} : stacked(stacks[1], {k, trial.extent(9, 24)})));
}

void check_vector(Trial& trial) {
  const int64_t k = trial.extent(70, 500);
  const NDArray matrix = operand(trial, {k, trial.extent(70, 500)});
  const NDArray vector = operand(trial, {k});
  trial.coin() ? compare_matmul(trial, vector, matrix) : compare_matmul(trial, matrix.t(), vector);
}

void check_gemm(Trial& trial) {
  const int64_t m = trial.extent(), n = trial.extent(40), k = trial.extent(20, 450);
  const double unit = is_floating(trial.dtype()) ? 0.5 : 1;
  const GemmOptions options{unit * static_cast<double>(trial.integer(-2, 2)),
                            unit * static_cast<double>(trial.integer(-2, 2))};
  const NDArray a = trial.input({m, k}, {-1, 1});
  const NDArray b = trial.input({k, n}, {-1, 1});
  const Tensor before = trial.draw({m, n}, {-1, 1});
  const NDArray c = options.beta == 0 ? trial.output({m, n}) : trial.in_place(before);
  Tensor wanted = matrix_product(read(a), read(b));
  for (int64_t i = 0; i < wanted.size(); ++i)
    wanted[i] = options.alpha * wanted[i] + options.beta * before[i];
  trial.call([&] { gemm(a, b, c, options); });
  trial.expect(c, wanted, sum_of(trial, k));
}

void check_dot(Trial& trial) {
  const NDArray a = operand(trial, {trial.extent(300, 60000)});
  const NDArray b = operand(trial, a.shape());
  const Tensor wanted =
      matrix_product(reshaped(read(a), {1, a.size()}), reshaped(read(b), {b.size(), 1}), a.dtype());
  trial.expect(trial.call([&] { return dot(a, b); }), reshaped(wanted, {}),
               sum_of(trial, a.size()));
}

void check_axpy(Trial& trial) {
  const NDArray x = trial.input(trial.shape());
  Tensor wanted = trial.draw(x.shape());
  const NDArray y = trial.in_place(wanted);
  const double alpha = trial.real(-1, 1);
  const Tensor terms = read(x);
  for (int64_t i = 0; i < wanted.size(); ++i) wanted[i] += alpha * terms[i];
  trial.call([&] { axpy(alpha, x, y); });
  trial.expect(y, wanted, {.ulp = 2, .scale = 2});
}

void check_outer(Trial& trial) {
  const NDArray a = operand(trial, {trial.extent(4, 16), trial.extent(4, 16)});
  const NDArray b = operand(trial, {trial.extent(20, 250)});
  const Tensor wanted =
      matrix_product(reshaped(read(a), {a.size(), 1}), reshaped(read(b), {1, b.size()}), a.dtype());
  trial.expect(trial.call([&] { return outer(a, b); }), wanted, {.ulp = 0.5});
  trial.expect(outer(a, b, trial.output(wanted.shape)), wanted, {.ulp = 0.5}, "given output");
}

void check_kron(Trial& trial) {
  const NDArray a = trial.input({trial.extent(2, 3), trial.extent(4, 16), trial.extent(4, 16)});
  const NDArray b = trial.input({trial.extent(4, 16), trial.extent(4, 16)});
  const Tensor x = read(a), y = read(b);
  const int64_t m = y.dim(0), n = y.dim(1);
  const Tensor wanted = tabulate({x.dim(0), x.dim(1) * m, x.dim(2) * n}, [&](const Position& p) {
    return x(p[0], p[1] / m, p[2] / n) * y(p[1] % m, p[2] % n);
  });
  trial.expect(trial.call([&] { return kron(a, b); }), wanted, {.ulp = 0.51});
}

// Operands for a sum over labelled axes, and that sum as one loop over every label.
struct LabelledSum {
  std::vector<NDArray> operands;
  Tensor wanted;
  Tolerance tolerance;

  LabelledSum(Trial& trial, const std::vector<std::string>& inputs, const std::string& output) {
    std::string labels;
    Shape extents;
    const auto pick = [&](const auto& all, const std::string& term) {
      std::remove_cvref_t<decltype(all)> chosen;
      for (const char label : term) chosen.push_back(all[labels.find(label)]);
      return chosen;
    };
    std::vector<Tensor> values;
    for (const std::string& term : inputs) {
      for (const char label : term) {
        if (labels.find(label) != std::string::npos) continue;
        labels += label;
        extents.push_back(trial.extent(4, 7));
      }
      operands.push_back(trial.input(pick(extents, term), {-1, 1}));
      values.push_back(read(operands.back()));
    }
    wanted = Tensor(pick(extents, output));
    for_each_position(extents, [&](const Position& p) {
      Real term = 1;
      for (std::size_t i = 0; i < inputs.size(); ++i) term *= values[i].at(pick(p, inputs[i]));
      wanted.at(pick(p, output)) += term;
    });
    tolerance = sum_of(trial, element_count(extents) / std::max<int64_t>(wanted.size(), 1));
  }
};

void check_tensordot(Trial& trial) {
  if (trial.coin()) {
    const LabelledSum sum(trial, {"iajb", "bka"}, "ijk");
    const auto& x = sum.operands;
    trial.expect(trial.call([&] {
      return tensordot(x[0], x[1], {-1, 1}, {0, 2});
    }),
                 sum.wanted, sum.tolerance);
  } else {
    const LabelledSum sum(trial, {"iab", "abj"}, "ij");
    const auto& x = sum.operands;
    trial.expect(trial.call([&] { return tensordot(x[0], x[1]); }), sum.wanted, sum.tolerance);
  }
}

void check_dot_of_tensors(Trial& trial) {
  const LabelledSum sum(trial, {"ija", "kal"}, "ijkl");
  trial.expect(trial.call([&] { return dot(sum.operands[0], sum.operands[1]); }), sum.wanted,
               sum.tolerance);
}

// Random subscripts: repeated labels give diagonals, and unshared ones sums or outer products.
void check_einsum(Trial& trial) {
  std::vector<std::string> inputs(trial.integer(1, 4));
  std::string subscripts;
  for (std::string& term : inputs) {
    for (int64_t axes = trial.integer(0, 3); axes > 0; --axes) term += "ijklB"[trial.integer(0, 4)];
    subscripts += (&term == inputs.data() ? "" : ",") + term;
  }
  std::string output;
  for (const char label : std::string("ijklB")) {
    if (subscripts.find(label) != std::string::npos && trial.coin())
      output.insert(trial.integer(0, static_cast<int64_t>(output.size())), 1, label);
  }
  subscripts += "->" + output;
  trial.note("subscripts", subscripts);
  const LabelledSum sum(trial, inputs, output);
  const NDArray got = trial.call([&] { return einsum(subscripts, sum.operands); });
  trial.expect_dtype(got, trial.dtype());
  trial.expect(got, sum.wanted, sum.tolerance);
}

const Family family("products", [](Table& table) {
  constexpr DTypes kernel_dtypes{f32, f64, i32, i64};
  constexpr DTypes some_dtypes{f16, f32, f64, i64};
  table.add(Case{.name = "matmul", .run = check_matmul, .covers = "mmul"});
  table.add(
      Case{.name = "matmul.dtypes", .dtypes = every_dtype, .run = check_batched, .effort = 0.5});
  table.add(Case{.name = "matmul.thin", .dtypes = kernel_dtypes, .run = check_thin, .effort = 0.5});
  table.add(Case{.name = "matmul.batched", .run = check_batched});
  table.add(Case{.name = "matmul.vector", .run = check_vector});
  table.add(Case{.name = "gemm", .dtypes = some_dtypes, .run = check_gemm});
  table.add(Case{.name = "dot", .dtypes = kernel_dtypes, .run = check_dot});
  table.add(Case{.name = "dot.tensors", .run = check_dot_of_tensors, .effort = 0.3});
  table.add(Case{.name = "axpy", .dtypes = floats, .run = check_axpy});
  table.add(Case{.name = "outer", .dtypes = kernel_dtypes, .run = check_outer, .effort = 0.5});
  table.add(Case{.name = "kron", .dtypes = {f32, i64}, .run = check_kron, .effort = 0.5});
  table.add(
      Case{.name = "tensordot", .dtypes = some_dtypes, .run = check_tensordot, .effort = 0.5});
  table.add(Case{.name = "einsum", .dtypes = some_dtypes, .run = check_einsum, .effort = 2});
});

}  // namespace
}  // namespace nd::validation
