// The map driver's routes: staging, transposes, large tiles, streaming and the order of a pass.

#include <nd/kernel/map.h>
#include <nd/kernel/traverse.h>
#include <nd/ops/arithmetic.h>
#include <nd/ops/create.h>
#include <nd/runtime/simd.h>
#include <nd/runtime/threads.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "support/expect.h"

namespace nd {
namespace {

using test::holds;

TEST(Engine, RaisesTheVersionOfEveryOutput) {
  const NDArray first = ones({3}), input = ones({3}), second = ones({3});
  const std::array before{first.version(), input.version(), second.version()};
  kernel::map(
      "nothing", {[](void* const*, std::int64_t, const void*) {}},
      {kernel::updates(first, f32), kernel::reads(input, f32), kernel::updates(second, f32)});
  EXPECT_GT(first.version(), before[0]);
  EXPECT_EQ(input.version(), before[1]);
  EXPECT_GT(second.version(), before[2]);
}

// In a pass of over 40 MiB an output is written past the cache. This one starts and ends within a
// cache line.
TEST(Engine, StreamsALargeOutputFromOperandsOfOtherWidths) {
  constexpr std::int64_t size = (4 << 20) + 37;
  const NDArray large = arange(size).astype(f32), small = arange(size).astype(u8);
  const NDArray padded = full({size + 2}, -1, f64);
  const NDArray sums = padded(range(1, -1));
  const auto add_runs = [](void* const* runs, std::int64_t count, const void*) {
    for (std::int64_t i = 0; i < count; ++i) {
      static_cast<double*>(runs[0])[i] = static_cast<double>(static_cast<float*>(runs[1])[i]) +
                                         static_cast<std::uint8_t*>(runs[2])[i];
    }
  };
  kernel::map("add", {add_runs},
              {kernel::writes(sums, f64), kernel::reads(large, f32), kernel::reads(small, u8)});
  const double* got = sums.data<double>();
  for (std::int64_t i = 0; i < size; ++i) {
    if (got[i] != static_cast<double>(i + i % 256)) FAIL() << "element " << i << " is " << got[i];
  }
  EXPECT_TRUE(holds(padded(range(none, none, size + 1)), {-1, -1}));
}

// A view of `shape` with shuffled, stepped and reversed axes, holding small whole numbers.
NDArray random_view(const Shape& shape, DType dtype, std::mt19937& random) {
  std::vector<int> order(shape.size());
  std::iota(order.begin(), order.end(), 0);
  if (random() % 3 != 0) std::shuffle(order.begin(), order.end(), random);
  Shape padded(shape);
  std::vector<Index> indices;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const int step = std::array{1, 1, 1, 1, 1, -1, 2, -2, 3, -3}[random() % 10];
    padded[order[axis]] = shape[axis] * std::abs(step);
    indices.emplace_back(range(none, none, step));
  }
  NDArray base = empty(padded, dtype);
  std::vector<std::uint8_t> values(base.size());
  for (std::uint8_t& value : values) value = random() % 50;
  return base.assign(array(values).reshape(padded)).permute(order).slice(indices);
}

// The elements in row-major order, read through the strides alone.
std::vector<int> walk(const NDArray& a) {
  std::vector<int> values(a.size());
  visit_dtype(a.dtype(), [&]<class T>(T) {
    Position at = Position::filled(a.rank(), 0);
    std::int64_t offset = 0;
    for (int& value : values) {
      value = static_cast<int>(static_cast<float>(static_cast<const T*>(a.raw_data())[offset]));
      for (int axis = a.rank() - 1; axis >= 0; --axis) {
        offset += a.strides()[axis];
        if (++at[axis] < a.shape()[axis]) break;
        offset -= std::exchange(at[axis], 0) * a.strides()[axis];
      }
    }
  });
  return values;
}

void check_copy_and_sum(const NDArray& a, const NDArray& b, const NDArray& sum,
                        const NDArray& copy) {
  SCOPED_TRACE(testing::Message() << simd_target() << ' ' << dtype_name(a.dtype()) << a.shape()
                                  << a.strides() << b.strides() << sum.strides() << copy.strides());
  std::vector<int> wanted = walk(a);
  ASSERT_TRUE(walk(copy) == wanted);
  const std::vector<int> addends = walk(b.broadcast_to(a.shape()));
  for (std::size_t i = 0; i < wanted.size(); ++i) wanted[i] += addends[i];
  ASSERT_TRUE(walk(sum) == wanted);
}

class EveryTarget : public testing::TestWithParam<std::string> {
  void SetUp() override { set_simd_target(GetParam()); }
  void TearDown() override { set_simd_target(before_); }

  std::string before_ = simd_target();
};

INSTANTIATE_TEST_SUITE_P(Engine, EveryTarget, testing::ValuesIn(simd_targets()));

TEST_P(EveryTarget, AnyMixOfLayoutsAndDtypesAgreesWithElementAccess) {
  std::mt19937 random(1);
  const auto any_dtype = [&] { return std::array{f32, f32, f32, f64, f16, u8, i16}[random() % 7]; };
  for (int trial = 0; trial < 400 && !HasFailure(); ++trial) {
    Shape shape;
    for (std::int64_t room = trial % 13 == 0 ? 400'000 : 30'000;
         room > 1 && shape.rank() < 1 + trial % 5; room /= shape.back()) {
      shape.push_back(
          std::min<std::int64_t>(room, 1 + random() % std::array{4, 20, 150, 5000}[random() % 4]));
    }
    Shape smaller = shape;
    for (std::int64_t& extent : smaller) extent = random() % 4 == 0 ? 1 : extent;
    const NDArray a = random_view(shape, any_dtype(), random);
    const NDArray b = random_view(smaller, trial % 2 == 0 ? a.dtype() : any_dtype(), random);
    if (trial % 2 == 0) {
      check_copy_and_sum(a, b, a + b, a.dup(Order::c));
    } else {
      check_copy_and_sum(a, b, add(a, b, random_view(shape, trial % 4 == 1 ? f64 : f32, random)),
                         random_view(shape, a.dtype(), random).assign(a));
    }
  }
}

TEST_P(EveryTarget, ShortRowsOfEveryWidthAreTransposedAndRepeated) {
  for (const DType dtype : {u8, i16, f32, f64}) {
    for (int width = 2; width <= 17; ++width) {
      for (const int rows : {15, 16, 77, 513, 1031}) {
        const NDArray a = (arange(rows * width) % 101).astype(dtype).reshape({rows, width});
        const NDArray column = (arange(rows) % 89).astype(dtype).reshape({rows, 1});
        const NDArray by_columns = a.dup(Order::f);
        check_copy_and_sum(a, column, a + column, by_columns);
        check_copy_and_sum(by_columns, a, by_columns + a, by_columns.dup(Order::c));
      }
    }
  }
}

TEST(Engine, AnInputThatIsAlsoTheOutputIsNotStagedOver) {
  NDArray a = (arange(600 * 700) % 97).astype(f32).reshape({600, 700});
  const NDArray before = a.dup();
  const NDArray b = (arange(600 * 700) % 89).astype(f32).reshape({700, 600}).t();
  check_copy_and_sum(before, b, add(a, b, a), before);
}

// Rows of every length around a vector's, at every alignment, against a row and against a column.
TEST(Engine, SlabsUpdateEachElementOfARowOnceAndNoOther) {
  for (const std::int64_t length : {8, 9, 15, 16, 17, 33, 515, 4099}) {
    for (const Shape& shape : {Shape{length}, Shape{17, 1}}) {
      const NDArray before = arange(17 * (length + 1)).astype(f32).reshape({17, length + 1});
      const NDArray b = arange(element_count(shape)).astype(f32).reshape(shape);
      const NDArray after = before.dup();
      after(all, range(0, length)).rsubi(b);
      std::vector<double> wanted = before.to_vector<double>();
      for (std::int64_t i = 0; i < std::ssize(wanted); ++i) {
        const std::int64_t row = i / (length + 1), column = i % (length + 1);
        if (column < length) wanted[i] = static_cast<double>((b.rank() == 1 ? column : row) - i);
      }
      EXPECT_EQ(after.to_vector<double>(), wanted) << length << " " << b.rank();
    }
  }
}

TEST(Engine, APassBeginsWhereTheLastOneEnded) {
  const SerialScope serial;
  constexpr std::int64_t size = 1'000'003;
  std::int64_t ended_at = -1;
  for (int pass = 0; pass < 3; ++pass) {
    std::vector<std::pair<std::int64_t, std::int64_t>> blocks;
    kernel::parallel_traverse(
        size, 1, [&](std::int64_t begin, std::int64_t end) { blocks.emplace_back(begin, end); });
    const bool is_backwards = blocks.front().first != 0;
    if (pass > 0) {
      EXPECT_EQ(is_backwards, ended_at == size);
    }
    ended_at = blocks.back().second;
    std::ranges::sort(blocks);
    std::int64_t covered = 0;
    for (const auto& [begin, end] : blocks) EXPECT_EQ(begin, std::exchange(covered, end));
    EXPECT_EQ(covered, size);
  }
}

}  // namespace
}  // namespace nd
