// Comparisons, logic and selection.

#include <nd/ops/compare.h>

#include <cmath>

#include "validation/table.h"

namespace nd::validation {
namespace {

const Domain with_ties{.low = -2, .high = 2, .whole = true};

const Family family("comparisons", [](Table& table) {
  const auto unary = [&](const char* name, const ElementwiseOp<0>& op, Real (*reference)(Real)) {
    table.add(UnaryCase{.name = name,
                        .op = op,
                        .reference = reference,
                        .dtypes = every_dtype,
                        .result = gives_bool,
                        .domain = with_ties});
  };
  const auto binary = [&](const char* name, const ElementwiseOp<0, 1>& op,
                          Real (*reference)(Real, Real)) {
    table.add(BinaryCase{.name = name,
                         .op = op,
                         .reference = reference,
                         .dtypes = every_dtype,
                         .result = gives_bool,
                         .domain = with_ties});
  };
  binary("equal", nd::equal, [](Real a, Real b) -> Real { return a == b; });
  binary("not_equal", nd::not_equal, [](Real a, Real b) -> Real { return a != b; });
  binary("less", nd::less, [](Real a, Real b) -> Real { return a < b; });
  binary("less_equal", nd::less_equal, [](Real a, Real b) -> Real { return a <= b; });
  binary("greater", nd::greater, [](Real a, Real b) -> Real { return a > b; });
  binary("greater_equal", nd::greater_equal, [](Real a, Real b) -> Real { return a >= b; });
  binary("logical_and", nd::logical_and, [](Real a, Real b) -> Real { return a != 0 && b != 0; });
  binary("logical_or", nd::logical_or, [](Real a, Real b) -> Real { return a != 0 || b != 0; });
  binary("logical_xor", nd::logical_xor,
         [](Real a, Real b) -> Real { return (a != 0) != (b != 0); });
  unary("logical_not", nd::logical_not, [](Real x) -> Real { return x == 0; });
  unary("isnan", nd::isnan, [](Real x) -> Real { return std::isnan(x); });
  unary("isinf", nd::isinf, [](Real x) -> Real { return std::isinf(x); });
  unary("isfinite", nd::isfinite, [](Real x) -> Real { return std::isfinite(x); });
  table.add(TernaryCase{
      .name = "where",
      .op = [](const NDArray& condition, const NDArray& yes, const NDArray& no,
               Out out) { return where(condition, yes, no, out); },
      .reference = [](Real condition, Real yes, Real no) { return condition != 0 ? yes : no; },
      .dtypes = every_dtype,
      .first_domain = with_ties,
      .signed_zeros = true});
});

}  // namespace
}  // namespace nd::validation
