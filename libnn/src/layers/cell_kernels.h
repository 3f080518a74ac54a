#pragma once

#include <nd/nn/sequences.h>

// The element-wise part of one step of one sequence. It runs on the calling thread.

namespace nd::nn::detail {

/// The vectors of a step. Those that stack the gates are marked; the rest are `width` long.
struct CellStep {
  Recurrent::Cell cell;
  bool is_relu;
  DType dtype;
  std::int64_t width;

  void* projected;  ///< Stacked. Forward: W x + b. Backward, for a GRU: where its gradient goes.
  void* gates;      ///< Stacked. Forward turns U h + b into what backward needs.
  void* old_hidden;
  void* hidden;
  void* old_memory;  ///< An LSTM's cell.
  void* memory;      ///< An LSTM's cell, or a GRU's candidate.

  void*
      d_hidden;  ///< In: the gradient of `hidden`. Out: that of `old_hidden`, less the gates' part.
  void* d_memory;  ///< In: the gradient of `memory`. Out: that of `old_memory`.
  void* d_gates;   ///< Stacked. Out: the gradient of U h + b.
};

void step_forward(const CellStep& step);
void step_backward(const CellStep& step);

}  // namespace nd::nn::detail
