// Indexing, joining and random draws.

#include <nd/ops/index.h>
#include <nd/ops/shape.h>
#include <nd/random.h>

#include "bench/workload.h"

namespace nd::bench {
namespace {

constexpr std::int64_t m1 = 1 << 20;

NDArray indices_below(Work& work, std::int64_t count, std::int64_t limit) {
  return work.input({work.vary(count)}, {0, static_cast<double>(limit), i64});
}

void add_take(const std::string& label, const Shape& shape, int axis, std::int64_t count) {
  add(Group::indexing, "take " + label, [=](Work& work) {
    const NDArray a = work.input(shape);
    const NDArray indices = indices_below(work, count, a.dim(axis));
    work.parameter("axis", axis);
    const std::int64_t taken = a.size() / a.dim(axis) * indices.size();
    work.bytes(static_cast<double>(8 * (taken + indices.size())));
    work.time([&] { return take(a, indices, axis); });
  });
}

void add_scatter(const std::string& label, const Shape& shape, std::int64_t count) {
  add(Group::indexing, "scatter_add " + label, [=](Work& work) {
    NDArray a = work.input(shape);
    const NDArray indices = indices_below(work, count, a.dim(0));
    Shape rows = shape;
    rows[0] = indices.size();
    const NDArray values = work.input(rows);
    work.time([&] { return scatter_add(a, indices, values, 0); });
  });
}

void add_concat(const std::string& label, std::int64_t rows, std::int64_t columns, int axis) {
  add(Group::indexing, "concat " + label + " axis " + std::to_string(axis), [=](Work& work) {
    const NDArray a = work.input({work.vary(rows), work.vary(columns)});
    const NDArray b = work.input(a.shape());
    work.parameter("axis", axis);
    work.time([&] { return concat({a, b}, axis); });
  });
}

const Family indexing("indexing", [] {
  add_take("1M of 1M", {m1}, 0, m1);
  add_take("4K rows of [8K,256]", {8192, 256}, 0, 4096);
  add_take("512 columns of [1K,1K]", {1024, 1024}, 1, 512);
  add_scatter("1M into 64K", {1 << 16}, m1);
  add_scatter("8K rows into [8K,128]", {8192, 128}, 8192);
  add(Group::indexing, "masked_select 1M", [](Work& work) {
    const NDArray a = work.input({work.vary(m1)});
    const NDArray mask = work.input(a.shape(), {.dtype = boolean});
    work.time([&] { return masked_select(a, mask); });
  });
  add_concat("[1K,1K]", 1024, 1024, 0);
  add_concat("[1K,1K]", 1024, 1024, 1);
  add_concat("[256K,3]", m1 / 4, 3, 1);
});

void add_draws(const std::string& op, NDArray (*draw)(Random&, const Shape&)) {
  add(Group::arrays, op + " 1M", [=](Work& work) {
    const std::int64_t count = work.vary(m1);
    Random random(1);
    work.parameter("count", static_cast<double>(count));
    work.is_random();
    work.time([&] { return draw(random, {count}); });
  });
}

const Family draws("random", [] {
  add_draws("normal", [](Random& random, const Shape& shape) { return random.normal(shape); });
  add_draws("uniform", [](Random& random, const Shape& shape) { return random.uniform(shape); });
  add_draws("integers", [](Random& random, const Shape& shape) {
    return random.integers(shape, 0, 1000, i32);
  });
});

}  // namespace
}  // namespace nd::bench
