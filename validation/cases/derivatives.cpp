// Finite differences, against derivatives in closed form.

#include <nd/derivatives.h>

#include <cmath>

#include "validation/reference/rearrange.h"

namespace nd::validation {
namespace {

void check_diff(Trial& trial) {
  const NDArray x = trial.input(trial.shape(1), {.low = -50, .high = 50, .whole = true});
  const int axis = trial.axis(x.rank());
  const auto order = trial.integer(1, 2);
  Tensor wanted = read(x);
  for (std::int64_t done = 0; done < order && wanted.dim(axis) > 0; ++done) {
    wanted = tabulate(with_extent(wanted.shape, axis, wanted.dim(axis) - 1), [&](Position p) {
      const Real earlier = wanted.at(p);
      ++p[axis];
      const Real step = wanted.at(p) - earlier;
      return is_floating(x.dtype()) ? step : wrap_to(static_cast<Wide>(step), x.dtype());
    });
  }
  trial.expect(trial.call([&] { return diff(x, order, axis); }), wanted);
}

/// Output `k` is the sum of `sin((k + 1) * x)`.
NDArray sums_of_sines(const NDArray& x, std::int64_t outputs) {
  const Tensor values = read(x);
  Tensor sums({outputs});
  for_each_position({outputs, values.size()},
                    [&](const Position& p) { sums[p[0]] += std::sin((p[0] + 1) * values[p[1]]); });
  NDArray result({outputs}, f64);
  write(result, sums);
  return result;
}

void check_derivatives(Trial& trial) {
  const NDArray x = trial.input({trial.extent(3, 3), trial.extent(4, 4)});
  const Tensor values = read(x);
  const bool is_central = trial.coin();
  const DifferenceOptions options{.method = is_central ? Difference::central : Difference::forward};
  // With steps up to 2h and derivatives up to 4 and 8, truncation is 4h forward and 6h^2 central.
  // Rounding the sum adds up to 4 epsilon / h.
  const Real epsilon = ulp(1, trial.dtype());
  const Tolerance tolerance{.absolute = 16 * std::pow(epsilon, is_central ? 2.0L / 3 : 0.5L)};
  const Tensor wanted = tabulate({2, x.dim(0), x.dim(1)}, [&](const Position& p) {
    return (p[0] + 1) * std::cos((p[0] + 1) * values.at(p));
  });
  const auto both = [](const NDArray& point) { return sums_of_sines(point, 2); };
  trial.expect(trial.call([&] { return numerical_jacobian(both, x, options); }), wanted, tolerance);

  const auto first = [](const NDArray& point) { return sums_of_sines(point, 1); };
  const Tensor slopes = transform(values, [](Real value) { return std::cos(value); });
  trial.expect(numerical_gradient(first, x, options), slopes, tolerance);
  if (trial.dtype() != f64) return;
  trial.require(static_cast<bool>(check_gradient(first, x, trial.input_of(slopes))),
                "the true gradient passes");
}

const Family family("derivatives", [](Table& table) {
  table.add(
      Case{.name = "diff", .dtypes = {boolean, u8, i64, f32}, .run = check_diff, .effort = 0.3});
  table.add(Case{.name = "numerical_jacobian",
                 .run = check_derivatives,
                 .effort = 0.3,
                 .covers = "numerical_gradient check_gradient"});
});

}  // namespace
}  // namespace nd::validation
