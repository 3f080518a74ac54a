#pragma once

#include <nd/core/dtype.h>

#include <array>
#include <cstdint>

// The loops of libupdaters. They see dense runs of f32 or f64 and check nothing.

namespace nd::updaters {

/// The most elements of state that a rule may keep for each parameter.
inline constexpr int max_state_blocks = 8;

/// The compiled formulas. Updaters that differ only in their coefficients share one.
enum class Formula : std::uint8_t {
  identity,
  descent,
  momentum,
  nesterov,
  root_scaled,
  adadelta,
  adam,
  undivided_adam,
  amsgrad,
  adamax,
  nadam,
  adabelief,
  lion
};

/// A formula, and its numbers for one step.
struct Coefficients {
  Formula formula = Formula::identity;
  double rate = 0;           ///< The learning rate, with any bias correction of the first moment.
  double gradient_rate = 0;  ///< Its counterpart for the raw gradient, in look-ahead formulas.
  double keep1 = 0;          ///< What the first moment keeps of itself,
  double take1 = 0;          ///< and what it takes of the gradient.
  double keep2 = 0;          ///< The same two for the second moment.
  double take2 = 0;
  double root_scale = 1;  ///< The bias correction of the second moment's root.
  double epsilon = 0;
};

/// The element-wise stages between the gradient and the formula.
struct Before {
  bool is_active = false;
  double scale = 1;
  double clip = 0;
  double l1 = 0;
  double l2 = 0;
};

/// The element-wise stages between the formula and the output.
struct After {
  bool subtracts = false;  ///< The output is the new parameters rather than the update.
  bool is_bounded = false;
  double decay = 0;
  double low = 0;
  double high = 0;
};

/// The runs that a formula works on. `output` may be the same memory as either input.
struct Runs {
  void* output;
  const void* parameters;
  const void* gradient;
  std::array<void*, max_state_blocks> state;
  std::int64_t count;
};

/// Runs the stages and the formula in one pass.
void run_formula(DType dtype, const Runs& runs, const Before& before,
                 const Coefficients& coefficients, const After& after);

/// Replaces each master weight that no longer rounds to its `half` parameter, which is given
/// widened. That fills a fresh state, and follows parameters that the caller has overwritten.
void refresh_masters(float* masters, const float* parameters, DType half, std::int64_t count);

/// The sum of squares of a run. It is finite if the elements are.
long double sum_of_squares(DType dtype, const void* values, std::int64_t count);

}  // namespace nd::updaters
