// Sizes, indices and offsets that do not fit in 32 bits. These need 10 GB of memory and 5 of disk.

#include <nd/io.h>
#include <nd/ops/arithmetic.h>
#include <nd/ops/compare.h>
#include <nd/ops/create.h>
#include <nd/ops/index.h>
#include <nd/ops/products.h>
#include <nd/ops/reduce.h>
#include <nd/ops/shape.h>

#include "support/expect.h"
#include "support/folder.h"

namespace nd {
namespace {

using test::holds;

// The last row of such a matrix starts past element 2^31.
constexpr std::int64_t rows = 32'771, columns = 65'537, count = rows * columns;
constexpr std::int64_t mark = count - 5;
static_assert(count - columns > std::int64_t{1} << 31);

/// Ones, and a 7 at `mark`.
NDArray marked() {
  NDArray a = ones({count}, u8);
  a.set({mark}, 7);
  return a;
}

std::int64_t number(const NDArray& a) { return a.item<std::int64_t>(); }

TEST(LargeArrays, ElementWiseOpsReachEveryElement) {
  NDArray a = marked();
  const NDArray doubled = a + a;
  EXPECT_EQ(number(doubled.sum()), 2 * (count + 6));
  EXPECT_EQ(doubled.at<int>({mark}), 14);
  a += doubled;
  EXPECT_EQ(number(count_nonzero(a == 3)), count - 1);

  const NDArray row = zeros({columns}, u8);
  row(-5).assign(100);
  a.reshape({rows, columns}) += row;
  EXPECT_TRUE(holds(a(range(mark - 1, mark + 2)), {3, 121, 3}));
  EXPECT_EQ(number(a.sum()), 3 * (count + 6) + 100 * rows);
}

TEST(LargeArrays, ViewsAndCopiesKeepTheirOffsets) {
  const NDArray a = marked(), matrix = a.reshape({rows, columns});
  EXPECT_EQ(matrix.at<int>({-1, -5}), 7);
  EXPECT_TRUE(holds(a(range(0, none, mark)), {1, 7}));
  EXPECT_EQ(flip(a).dup(Order::c).at<int>({4}), 7);

  const NDArray transposed = matrix.t().contiguous();
  EXPECT_EQ(transposed.at<int>({-5, -1}), 7);
  EXPECT_EQ(number(transposed.sum()), count + 6);
}

TEST(LargeArrays, ReductionsCountIn64Bits) {
  const NDArray a = marked(), matrix = a.reshape({rows, columns});
  EXPECT_EQ(number(a.sum()), count + 6);
  EXPECT_EQ(number(a.max()), 7);
  EXPECT_DOUBLE_EQ(a.mean().item<double>(), static_cast<double>(count + 6) / count);
  EXPECT_TRUE(holds(matrix.sum(0)(range(-6, -3)), {rows, rows + 6, rows}));
  EXPECT_TRUE(holds(matrix.sum(1)(range(-2, none)), {columns, columns + 6}));
}

TEST(LargeArrays, SearchesGiveIndicesPast32Bits) {
  const NDArray a = marked();
  EXPECT_EQ(number(a.argmax()), mark);
  EXPECT_EQ(a.reshape({rows, columns}).argmax(0).at<std::int64_t>({-5}), rows - 1);

  const NDArray mask = a > 1;
  EXPECT_TRUE(any(mask).item<bool>());
  EXPECT_EQ(first_index(mask), mark);
  EXPECT_EQ(number(flatnonzero(mask)), mark);
  EXPECT_TRUE(holds(masked_select(a, mask), {7}));
}

TEST(LargeArrays, TakeAndPutReachPast32Bits) {
  const NDArray a = marked();
  const NDArray indices = array(std::vector<std::int64_t>{0, mark, -5, count - 1});
  EXPECT_TRUE(holds(take(a, indices), {1, 7, 7, 1}));
  // An i32 index whose offset is not an i32.
  EXPECT_EQ(take(a.reshape({rows, columns}), array({0, -1}), 0).at<int>({1, -5}), 7);
  scatter_add(a, indices, 2);
  EXPECT_TRUE(holds(take(a, indices, 0), {3, 11, 11, 3}));
  put(a, indices, 0);
  EXPECT_EQ(number(a.sum()), count - 3);
}

TEST(LargeArrays, BroadcastViewsNeedNoMemory) {
  const NDArray x = scalar(1.0).broadcast_to({count});
  EXPECT_EQ(number(dot(x, x)), count);
  EXPECT_EQ(number(x.sum()), count);
}

using LargeFiles = test::InFolder;

TEST_F(LargeFiles, AnNpzMayPass4GiB) {
  const NDArray a = marked();
  // The last member starts beyond what a plain zip file can point to.
  save_all(path("large.npz"), {{"a", a}, {"b", flip(a)}, {"c", array({1, 2, 3})}});
  EXPECT_GT(std::filesystem::file_size(path("large.npz")), std::uintmax_t{1} << 32);

  const ArrayMap loaded = load_all(path("large.npz"));
  EXPECT_TRUE(array_equal(loaded.at("a"), a));
  EXPECT_TRUE(array_equal(loaded.at("b"), flip(a)));
  EXPECT_TRUE(holds(loaded.at("c"), {1, 2, 3}));
}

}  // namespace
}  // namespace nd
