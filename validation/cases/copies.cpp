// Copies and casts, and the limits of the dtypes that they convert between.

#include <nd/ops/create.h>
#include <nd/ops/limits.h>

#include "validation/reference/rearrange.h"
#include "validation/table.h"

namespace nd::validation {
namespace {

DType any_dtype(Trial& trial) {
  const DType dtype = all_dtypes[trial.integer(0, all_dtypes.size() - 1)];
  trial.note("to", dtype_name(dtype));
  return dtype;
}

Tensor converted(const NDArray& x, DType to) {
  const bool wraps = is_integer(x.dtype()) && is_integer(to);
  return transform(read(x), [&](Real value) {
    return wraps ? wrap_to(static_cast<Wide>(value), to) : round_to(value, to);
  });
}

void check_dup(Trial& trial) {
  const NDArray x = varied_input(trial, trial.shape());
  const Order order = trial.coin() ? Order::c : Order::f;
  const NDArray copy = trial.call([&] { return x.dup(order); });
  trial.require(copy.is_contiguous(order), "the copy is dense, in the order asked for");
  for (const NDArray& got : {copy, x.dup(), x.contiguous(order)}) {
    trial.expect_dtype(got, x.dtype());
    trial.expect(got, read(x), {.signed_zeros = true});
  }
}

void check_astype(Trial& trial) {
  const NDArray x = varied_input(trial, trial.shape());
  const DType to = any_dtype(trial);
  const NDArray got = trial.call([&] { return x.astype(to); });
  trial.expect_dtype(got, to);
  const Tensor wanted = converted(x, to);
  trial.expect(got, wanted);
  const NDArray lazy = x.as(to);
  trial.require((lazy.raw_data() == x.raw_data()) == (to == x.dtype()), "`as` copies to convert");
  trial.expect(lazy, wanted, {}, "as");
}

void check_assign(Trial& trial) {
  const NDArray x = varied_input(trial, trial.shape());
  const DType to = trial.coin() ? x.dtype() : any_dtype(trial);
  const Tensor wanted = converted(x, to);
  NDArray out = trial.output_over(x, x.shape(), to);
  trial.call([&] { out.assign(x); });
  trial.expect(out, wanted);
}

void check_reshape(Trial& trial) {
  const NDArray x = varied_input(trial, trial.shape());
  Tensor wanted = read(x);
  wanted.shape = {};
  for (const std::int64_t extent : x.shape()) {
    if (!wanted.shape.empty() && trial.coin()) {
      wanted.shape[wanted.rank() - 1] *= extent;
    } else if (extent % 2 == 0) {
      wanted.shape.push_back(2);
      wanted.shape.push_back(extent / 2);
    } else {
      wanted.shape.push_back(extent);
    }
  }
  trial.expect(trial.call([&] { return x.reshape(wanted.shape); }), wanted);
  wanted.shape = {x.size()};
  trial.expect(x.ravel(), wanted);
}

template <class T>
void check_array_of(Trial& trial) {
  const Tensor values = trial.draw(trial.shape(1, 1));
  const NDArray got = array(std::vector<T>(values.values.begin(), values.values.end()));
  trial.expect_dtype(got, trial.dtype());
  trial.expect(got, values);
  if (values.size() > 0) trial.expect(scalar(static_cast<T>(values[0])), Tensor({}, values[0]));
}

void check_limits(Trial& trial) {
  const DType dtype = trial.dtype();
  const auto exactly = [](Scalar value) -> Real {
    if (value.dtype() == f64) return value.as<double>();
    if (value.dtype() == u64) return value.as<std::uint64_t>();
    return value.as<std::int64_t>();
  };
  trial.expect(exactly(limits(dtype).lowest), lowest(dtype), {}, "lowest");
  trial.expect(exactly(limits(dtype).highest), highest(dtype), {}, "highest");
  trial.expect(epsilon(dtype), is_floating(dtype) ? ulp(1, dtype) : 0, {}, "epsilon");
}

const Family family("copies", [](Table& table) {
  table.add(Case{.name = "dup", .dtypes = every_dtype, .run = check_dup, .covers = "contiguous"});
  table.add(Case{
      .name = "astype", .dtypes = every_dtype, .run = check_astype, .effort = 8, .covers = "as"});
  table.add(Case{.name = "assign", .dtypes = every_dtype, .run = check_assign, .effort = 4});
  table.add(Case{.name = "reshape", .dtypes = {u8, f32}, .run = check_reshape, .covers = "ravel"});
  table.add(
      Case{.name = "array", .dtypes = {f64}, .run = check_array_of<double>, .covers = "scalar"});
  table.add(Case{.name = "array.bool", .dtypes = {boolean}, .run = check_array_of<bool>});
  table.add(
      Case{.name = "limits", .dtypes = every_dtype, .run = check_limits, .covers = "epsilon"});
});

}  // namespace
}  // namespace nd::validation
