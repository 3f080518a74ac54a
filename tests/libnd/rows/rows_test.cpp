#include <nd/kernel/rows.h>
#include <nd/ops/arithmetic.h>
#include <nd/ops/create.h>
#include <nd/ops/reduce.h>
#include <nd/ops/scan.h>

#include "support/expect.h"

namespace nd::kernel {
namespace {

using test::matches;
using test::refuses;

enum { input, running, totals };

/// Adds each row's running sum to `running`, and puts its last value in `totals`.
template <class T, bool is_along>
double accumulate(const RowTile& tile, const void* /*parameters*/) {
  double total = 0;
  for (std::int64_t r = 0; r < tile.rows; ++r) {
    const auto at = [&](int operand, std::int64_t k) -> T& {
      return static_cast<T*>(
          tile.data[operand])[is_along ? r * tile.pitch[operand] + k : k * tile.pitch[operand] + r];
    };
    T sum = 0;
    for (std::int64_t k = 0; k < tile.width; ++k) at(running, k) += sum += at(input, k);
    if (tile.data[totals]) at(totals, 0) = sum;
    total += sum;
  }
  return total;
}

double run(const NDArray& x, int axis, const NDArray& sums, const NDArray& last = {},
           DType dtype = f32) {
  const RowKernel kernel = dtype == f32
                               ? RowKernel{accumulate<float, true>, accumulate<float, false>}
                               : RowKernel{accumulate<double, true>, accumulate<double, false>};
  return rows("accumulate", kernel, x.shape(), axis, dtype,
              {row_input(x), row_update(sums), row_output(last, RowExtent::one)});
}

NDArray numbered(const Shape& shape, DType dtype = f32) {
  return (arange(element_count(shape)) % 97).astype(dtype).reshape(shape);
}

void expect_right(const NDArray& x, int axis, DType dtype) {
  const NDArray sums = ones_like(x);
  const NDArray last = empty_like(sum(x, axis));
  EXPECT_EQ(run(x, axis, sums, last, dtype), sum(x.as(f64)).item<double>()) << x.shape();
  EXPECT_TRUE(matches(sums, cumsum(x, axis) + 1)) << x.shape();
  EXPECT_TRUE(matches(last, sum(x, axis))) << x.shape();
}

TEST(Rows, TakesEveryShortWidth) {
  for (int width = 0; width <= 42; ++width) {
    for (const DType dtype : {f32, f64}) expect_right(numbered({437, width}, dtype), 1, dtype);
  }
}

TEST(Rows, TakesAnyAxisLayoutAndDtype) {
  for (const DType dtype : {f32, i32}) {
    const NDArray x = numbered({5, 140, 19}, dtype);
    for (const NDArray& view : {x, x.t(), x(all, range(none, none, -2), range(1, 18))}) {
      for (int axis = 0; axis < 3; ++axis) expect_right(view, axis, f32);
    }
  }
}

TEST(Rows, ReadsAnOverlappingInputAsItWas) {
  const NDArray before = numbered({300, 30});
  const NDArray x = before.dup();
  run(x, 1, x);
  EXPECT_TRUE(matches(x, before + cumsum(before, 1)));
  const NDArray y = before.dup();
  run(y(range(0, 299)), 1, y(range(1, 300)));
  EXPECT_TRUE(matches(y(range(1, 300)), before(range(1, 300)) + cumsum(before(range(0, 299)), 1)));
}

TEST(Rows, ReadsTheTransposeOfItsOutputAsItWas) {
  const NDArray before = numbered({150, 150});
  const NDArray x = before.dup();
  run(x.t(), 1, x);
  EXPECT_TRUE(matches(x, before + cumsum(before.t(), 1)));
}

TEST(Rows, RefusesBadOutputsBeforeWriting) {
  const NDArray x = ones({4, 3});
  const NDArray sums = zeros({4, 3});
  EXPECT_TRUE(refuses<ShapeError>([&] { return run(x, 1, zeros({1, 3})); }, "[1, 3]"));
  EXPECT_TRUE(refuses<ShapeError>([&] { return run(x, 1, sums, zeros({3})); }, "[3]"));
  EXPECT_TRUE(refuses([&] { return run(x, 1, sums, sums(all, 0)); }, "share memory"));
  EXPECT_TRUE(refuses([&] { return run(x, 1, sums.read_only()); }, "read-only"));
  EXPECT_TRUE(matches(sums, zeros({4, 3})));
}

}  // namespace
}  // namespace nd::kernel
