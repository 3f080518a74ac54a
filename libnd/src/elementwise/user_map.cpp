#include <nd/kernel/fail.h>
#include <nd/kernel/map.h>
#include <nd/ops/map.h>

namespace nd {

NDArray detail::map_runs(RunFunction run, const void* function, std::span<const DType> dtypes,
                         std::span<const Operand> inputs, Out out) {
  constexpr int assumed_cost = 8;  // a scalar function, against a vector addition
  if (inputs.size() >= kernel::max_operands)
    fail("map: {} inputs are more than the limit of {}", inputs.size(), kernel::max_operands - 1);
  NDArray result = kernel::result_for("map", inputs, dtypes[0], out);
  kernel::MapOperand operands[kernel::max_operands] = {kernel::writes(result, dtypes[0])};
  for (std::size_t k = 0; k < inputs.size(); ++k)
    operands[k + 1] = kernel::reads(inputs[k], dtypes[k + 1]);
  kernel::map("map", {run, function, assumed_cost}, std::span(operands, dtypes.size()));
  return result;
}

}  // namespace nd
