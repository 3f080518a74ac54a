// Turns the row of an element-wise op into a general one.

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "validation/table.h"

namespace nd::validation {
namespace {

/// An ElementwiseCase with its arity hidden.
struct Elementwise {
  ErasedOp op;
  std::function<Real(const Real*)> reference;
  std::function<Wide(const Real*)> integer_reference;
  std::vector<Domain> domains;
  ResultRule result;
  bool special;
  Tolerance tolerance;
};

/// `shape` with some axes shrunk to 1 or left out.
Shape shrink(Trial& trial, Shape shape) {
  for (std::int64_t& extent : shape) extent = trial.coin() ? 1 : extent;
  while (!shape.empty() && shape[0] == 1 && trial.coin()) shape.erase(0);
  return shape;
}

Operand as_number(Real value, DType dtype) {
  if (is_floating(dtype)) return static_cast<double>(value);
  if (dtype == boolean) return value != 0;
  if (value < 0) return static_cast<std::int64_t>(value);
  return static_cast<std::uint64_t>(value);
}

Tensor evaluate(const Elementwise& row, const std::vector<NDArray>& inputs, const Shape& shape,
                DType dtype) {
  std::vector<Tensor> values;
  for (const NDArray& input : inputs) {
    const Tensor own = read(input);
    const auto stretched = [&](const Position& position) { return own.at(position); };
    values.push_back(own.shape == shape ? own : tabulate(shape, stretched));
  }
  const DType result = row.result(dtype);
  const bool in_integers = row.integer_reference && !is_floating(dtype) && !is_floating(result);
  Tensor wanted(shape);
  std::vector<Real> arguments(inputs.size());
  for (std::int64_t i = 0; i < wanted.size(); ++i) {
    for (std::size_t k = 0; k < inputs.size(); ++k) arguments[k] = values[k][i];
    wanted[i] = in_integers ? wrap_to(row.integer_reference(arguments.data()), result)
                            : row.reference(arguments.data());
  }
  return wanted;
}

void check_forward(const Elementwise& row, Trial& trial) {
  const Shape shape = trial.shape();
  const auto arity = static_cast<int>(row.domains.size());
  const int whole = trial.axis(arity);
  const bool shrinks = trial.layout() == Layout::broadcast ||
                       (trial.layout() != Layout::c && trial.integer(0, 3) == 0);
  std::vector<NDArray> inputs;
  for (int k = 0; k < arity; ++k) {
    Domain domain = row.domains[k];
    domain.special |= row.special && trial.wants_special();
    inputs.push_back(trial.input(shrinks && k != whole ? shrink(trial, shape) : shape, domain));
  }

  std::vector<Operand> operands(inputs.begin(), inputs.end());
  const bool has_one_dtype =
      std::ranges::none_of(row.domains, [](const Domain& own) { return own.dtype.has_value(); });
  for (int k = 0; k < arity && row.op.takes_numbers; ++k) {
    if (k != whole && inputs[k].rank() == 0 && has_one_dtype && trial.coin()) {
      operands[k] = as_number(read(inputs[k])[0], trial.dtype());
      trial.note("passed as a number: array", k + 1);
    }
  }

  const DType result = row.result(trial.dtype());
  const bool uses_out = row.op.takes_out && (trial.layout() == Layout::overlap || trial.coin());
  const bool is_plain = trial.is_large() && trial.layout() == Layout::c;
  const NDArray out =
      uses_out && !is_plain ? trial.output_over(inputs[whole], shape, result) : NDArray();
  const Tensor wanted = evaluate(row, inputs, shape, trial.dtype());
  const NDArray got =
      trial.call([&] { return row.op.call(operands.data(), out.defined() ? Out(out) : Out()); });
  trial.expect_dtype(got, result);
  trial.require(!out.defined() || got.raw_data() == out.raw_data(), "the op returns its output");
  trial.expect(out.defined() ? out : got, wanted, row.tolerance);
}

void check_backward(const UnaryCase& row, Trial& trial) {
  const Shape shape = trial.shape();
  const NDArray x = trial.input(shape, row.domain);
  const NDArray upstream = trial.input(shape);
  const Tensor points = read(x);
  Tensor wanted = read(upstream);
  Tensor scales(shape);
  for (std::int64_t i = 0; i < wanted.size(); ++i) {
    const Real step = 0x1p-23L * std::max(1.0L, std::abs(points[i]));
    const Real centre = row.reference(points[i]);
    const Real left = (centre - row.reference(points[i] - step)) / step;
    const Real right = (row.reference(points[i] + step) - centre) / step;
    // At a kink or a pole, differences say nothing about the derivative.
    const bool is_smooth = std::abs(right - left) <= 1e-5L;
    scales[i] = is_smooth ? std::abs(wanted[i]) : INFINITY;
    wanted[i] *= is_smooth ? (left + right) / 2 : 0;
  }
  const NDArray got = trial.call([&] { return row.backward(x, upstream); });
  trial.expect_dtype(got, trial.dtype());
  trial.expect(got, wanted, {.ulp = row.backward_ulp, .scales = &scales, .absolute = 1e-9L});
}

void check_values(const Elementwise& row, Trial& trial, const Tensor& values) {
  const NDArray x = trial.input_of(values);
  const Operand operand = x;
  trial.expect(row.op.call(&operand, {}), evaluate(row, {x}, x.shape(), f32), row.tolerance);
}

}  // namespace

template <std::size_t... K>
void Table::add(const ElementwiseCase<K...>& row) {
  if (!row.reference && !row.integer_reference) {
    throw std::invalid_argument("row " + row.name + " has no reference");
  }
  Elementwise erased{
      .op = row.op,
      .reference = [reference = row.reference](const Real* x) { return reference(x[K]...); },
      .domains = {(K == 0   ? row.first_domain.value_or(row.domain)
                   : K == 1 ? row.second_domain.value_or(row.domain)
                            : row.domain)...},
      .result = row.result,
      .special = row.special,
      .tolerance = {.ulp = row.max_ulp, .scale = row.scale, .signed_zeros = row.signed_zeros}};
  if (const auto reference = row.integer_reference) {
    erased.integer_reference = [=](const Real* x) { return reference(static_cast<Wide>(x[K])...); };
  }
  Case forward{.name = row.name, .dtypes = row.dtypes};
  forward.run = [erased](Trial& trial) { check_forward(erased, trial); };
  if (sizeof...(K) == 1 && row.special && row.dtypes.has(f32)) {
    forward.sweep = [erased](Trial& trial, const Tensor& x) { check_values(erased, trial, x); };
  }
  add(std::move(forward));

  if (!row.backward) return;
  if constexpr (sizeof...(K) == 1) {
    Case backward{.name = row.name + ".backward", .dtypes = row.dtypes, .effort = 0.5};
    backward.dtypes.bits &= floats.bits;
    backward.run = [row](Trial& trial) { check_backward(row, trial); };
    add(std::move(backward));
  } else {
    throw std::invalid_argument("row " + row.name + ": only a unary row takes a backward op");
  }
}

template void Table::add(const UnaryCase&);
template void Table::add(const BinaryCase&);
template void Table::add(const TernaryCase&);

}  // namespace nd::validation
