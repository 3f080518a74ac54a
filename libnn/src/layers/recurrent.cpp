#include <nd/kernel/arrays.h>
#include <nd/kernel/gemm.h>
#include <nd/kernel/parallel.h>
#include <nd/ops/arithmetic.h>
#include <nd/ops/create.h>
#include <nd/ops/products.h>

#include <cstring>

#include "autograd/graph.h"
#include "layers/cell_kernels.h"
#include "layers/support.h"

namespace nd::nn {
namespace {

using Cell = Recurrent::Cell;
using detail::as_matrix;
using detail::CellStep;

std::string_view name_of(Cell cell) {
  return cell == Cell::lstm ? "LSTM" : cell == Cell::gru ? "GRU" : "RNN";
}

std::int64_t gate_count(Cell cell) { return cell == Cell::lstm ? 4 : cell == Cell::gru ? 3 : 1; }

/// Sequence `n` at step `t` of a dense [time, batch, ...], or null if the array is absent.
void* row(const NDArray& a, std::int64_t t, std::int64_t n) {
  if (!a.defined()) return nullptr;
  return kernel::advance(a.raw_data(), a.dtype(), (t * a.shape()[1] + n) * a.shape()[2]);
}

/// One direction of one layer over all steps, as a single recorded op. Time comes first.
///
/// Its result is [steps + 1, batch, width]: the first hidden state, then that after each step.
/// An LSTM's last cell follows as one more entry. A padded step carries the state over.
class Unrolled {
 public:
  enum Input : std::uint8_t { projected, weight, bias, first_hidden, first_cell };

  Unrolled(Cell cell, bool is_relu, const NDArray& mask, const NDArray& hidden_weight)
      : cell_(cell),
        is_relu_(is_relu),
        mask_(mask.defined() ? mask.astype(boolean).contiguous() : mask),
        weight_(hidden_weight) {}

  NDArray forward(const NDArray& inputs, const NDArray& hidden_bias, const RecurrentState& first) {
    const std::int64_t steps = inputs.dim(0), batch = inputs.dim(1), width = weight_->dim(1);
    const DType dtype = inputs.dtype();
    const NDArray states({steps + (cell_ == Cell::lstm ? 2 : 1), batch, width}, dtype);
    gates_ = NDArray(inputs.shape(), dtype);
    if (cell_ != Cell::rnn) memory_ = NDArray({steps + 1, batch, width}, dtype);
    states(0).assign(first.hidden.defined() ? Operand(first.hidden.value()) : 0);
    if (cell_ == Cell::lstm)
      memory_(0).assign(first.cell.defined() ? Operand(first.cell.value()) : 0);

    const std::size_t bytes = width * itemsize(dtype);
    for (std::int64_t t = 0; t < steps; ++t) {
      kernel::dense(states(t), weight_->t(), hidden_bias, gates_(t));
      each_sequence(t, states, inputs, [&](const CellStep& step, std::int64_t /*n*/, bool is_real) {
        if (is_real) return detail::step_forward(step);
        std::memcpy(step.hidden, step.old_hidden, bytes);
        if (cell_ == Cell::lstm) std::memcpy(step.memory, step.old_memory, bytes);
      });
    }
    if (cell_ == Cell::lstm) states(-1).assign(memory_(-1));
    states_ = Saved(states);
    return states;
  }

  void operator()(Backward& b) const {
    const NDArray& d_states = b.gradient();
    const std::int64_t steps = gates_.dim(0);
    const NDArray by_gates = weight_->contiguous();
    const NDArray d_gates(gates_.shape(), gates_.dtype());
    const NDArray d_inputs = cell_ == Cell::gru ? empty_like(d_gates) : d_gates;
    const NDArray d_hidden = d_states(range(steps, steps + 1)).dup(Order::c);
    const NDArray d_cell =
        cell_ == Cell::lstm ? d_states(range(-1, none)).dup(Order::c) : NDArray();

    const std::size_t bytes = gates_.dim(2) * itemsize(gates_.dtype());
    for (std::int64_t t = steps - 1; t >= 0; --t) {
      each_sequence(t, *states_, d_inputs, [&](CellStep step, std::int64_t n, bool is_real) {
        step.d_hidden = row(d_hidden, 0, n);
        step.d_memory = row(d_cell, 0, n);
        step.d_gates = row(d_gates, t, n);
        if (is_real) return detail::step_backward(step);
        std::memset(step.d_gates, 0, bytes);
        std::memset(step.projected, 0, bytes);
      });
      gemm(d_gates(t), by_gates, d_hidden(0).addi(d_states(t)), {.beta = 1});
    }
    if (b.wants(weight)) {
      detail::add_product(b, weight, as_matrix(d_gates).t(),
                          as_matrix((*states_)(range(0, steps))));
    }
    detail::add_sum(b, bias, as_matrix(d_gates), 0);
    b.add(projected, d_inputs);
    b.add(first_hidden, d_hidden(0));
    if (d_cell.defined()) b.add(first_cell, d_cell(0));
  }

 private:
  void each_sequence(std::int64_t t, const NDArray& states, const NDArray& inputs,
                     FunctionRef<void(const CellStep&, std::int64_t, bool)> visit) const {
    const std::int64_t batch = states.dim(1);
    const bool* is_real = mask_.defined() ? mask_.data<const bool>() + t * batch : nullptr;
    constexpr std::int64_t work_per_gate = 8;
    kernel::parallel_for(batch, work_per_gate * gates_.dim(2),
                         [&](std::int64_t n, std::int64_t end) {
                           for (; n < end; ++n) {
                             const CellStep step{.cell = cell_,
                                                 .is_relu = is_relu_,
                                                 .dtype = states.dtype(),
                                                 .width = states.shape()[2],
                                                 .projected = row(inputs, t, n),
                                                 .gates = row(gates_, t, n),
                                                 .old_hidden = row(states, t, n),
                                                 .hidden = row(states, t + 1, n),
                                                 .old_memory = row(memory_, t, n),
                                                 .memory = row(memory_, t + 1, n)};
                             visit(step, n, is_real == nullptr || is_real[n]);
                           }
                         });
  }

  Cell cell_;
  bool is_relu_;
  NDArray mask_;
  Saved weight_;
  Saved states_;
  NDArray gates_;
  NDArray memory_;
};

Variable entry(const Variable& state, std::size_t index) {
  return state.defined() ? state(index) : state;
}

}  // namespace

Recurrent::Recurrent(Cell cell, Int inputs, Int hidden, Random& rng,
                     const RecurrentOptions& options)
    : cell_(cell), options_(options) {
  const std::string_view name = name_of(cell);
  detail::check_size(name, "inputs", inputs);
  detail::check_size(name, "the hidden size", hidden);
  detail::check_size(name, "layers", options.layers);
  if (options.relu && cell != Cell::rnn) fail("{}: only RNN takes the option relu", name);
  if (!(options.dropout >= 0 && options.dropout < 1)) {
    fail("{}: dropout must be at least 0 and below 1, not {}", name, options.dropout);
  }
  const std::int64_t directions = options.bidirectional ? 2 : 1;
  const std::int64_t stacked = element_count({gate_count(cell), hidden});
  for (std::int64_t layer = 0; layer < options.layers; ++layer) {
    for (std::int64_t direction = 0; direction < directions; ++direction) {
      const auto make = [&](std::string_view kind, const Shape& shape) {
        return add_parameter(fmt::format("{}_l{}{}", kind, layer, direction == 1 ? "_reverse" : ""),
                             detail::by_inputs(detail::uniform_by_fan(shape, hidden, rng)));
      };
      weights_.push_back(
          {make("weight_ih", {stacked, layer == 0 ? inputs.value : directions * hidden}),
           make("weight_hh", {stacked, hidden}),
           options.bias ? make("bias_ih", {stacked}) : Variable(),
           options.bias ? make("bias_hh", {stacked}) : Variable()});
    }
  }
  if (options.dropout > 0) seed(rng);
}

void Recurrent::check(const Variable& x, const RecurrentState& state) const {
  const std::string_view name = name_of(cell_);
  if (x.dim(2) != weights_[0].input.dim(1)) {
    fail<ShapeError>("{}: input {} must be [batch, time, {}]", name, x.shape(),
                     weights_[0].input.dim(1));
  }
  if (state.cell.defined() && cell_ != Cell::lstm)
    fail("{}: only an LSTM's state has a cell", name);
  const Shape wanted{weights_.size(), x.dim(0), weights_[0].hidden.dim(1)};
  for (const Variable* part : {&state.hidden, &state.cell}) {
    if (part->defined() && part->shape() != wanted) {
      fail<ShapeError>("{}: the state has shape {}, not [layers * directions, batch, hidden] = {}",
                       name, part->shape(), wanted);
    }
  }
}

RecurrentOutput Recurrent::run(const Variable& x, const RecurrentState& state,
                               const NDArray& mask) {
  detail::check_sequences(name_of(cell_), x, mask);
  check(x, state);
  const std::int64_t steps = x.dim(1);
  const std::size_t directions = options_.bidirectional ? 2 : 1;
  const NDArray step_mask = mask.defined() ? mask.t() : mask;
  const Range reversed = range(none, none, -1);

  Variable y = zero_masked(x, mask).swap_axes(0, 1);
  std::vector<Variable> last_hidden, last_cell, halves;
  for (std::size_t i = 0; i < weights_.size(); ++i) {
    const Weights& w = weights_[i];
    const bool is_reversed = i % directions == 1;
    if (i > 0 && !is_reversed && options_.dropout > 0 && is_training()) {
      y = detail::activate_randomly(y, activations::dropout(options_.dropout), random());
    }
    // The input's share of the gates does not depend on the state, so it is one large product.
    const Variable inputs = dense(is_reversed ? y(reversed) : y, w.input, w.input_bias);
    const RecurrentState first{entry(state.hidden, i), entry(state.cell, i)};
    Unrolled unrolled(cell_, options_.relu,
                      is_reversed && mask.defined() ? step_mask(reversed) : step_mask,
                      w.hidden.value());
    NDArray values = unrolled.forward(inputs.value(), w.hidden_bias.value(), first);
    const Variable states =
        record(name_of(cell_), std::move(values),
               {inputs, w.hidden, w.hidden_bias, first.hidden, first.cell}, std::move(unrolled));

    last_hidden.push_back(states(steps));
    if (cell_ == Cell::lstm) last_cell.push_back(states(-1));
    halves.push_back(states(is_reversed ? range(steps, 0, -1) : range(1, steps + 1)));
    if (halves.size() == directions) {
      y = directions == 1 ? halves[0] : concat(halves, 2);
      halves.clear();
    }
  }
  return {zero_masked(y.swap_axes(0, 1), mask),
          {stack(last_hidden), last_cell.empty() ? Variable() : stack(last_cell)}};
}

std::string Recurrent::describe() const {
  return fmt::format("{}({} -> {}{}{})", name_of(cell_), weights_[0].input.dim(1),
                     weights_[0].hidden.dim(1),
                     options_.layers > 1 ? fmt::format(", {} layers", options_.layers) : "",
                     options_.bidirectional ? ", bidirectional" : "");
}

}  // namespace nd::nn
