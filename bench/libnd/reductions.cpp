// Reductions, scans and sorts.

#include <nd/ops/reduce.h>
#include <nd/ops/scan.h>
#include <nd/ops/sort.h>

#include "bench/workload.h"

namespace nd::bench {
namespace {

constexpr std::int64_t m1 = 1 << 20;

using AlongAxis = NDArray (*)(const NDArray&, int axis);

struct Op {
  std::string name;
  AlongAxis call;
  Group group = Group::arrays;
};

void add_along(const Op& op, const Shape& shape, int axis, DType dtype = f32) {
  std::string name = op.name + " ";
  for (const std::int64_t extent : shape)
    name += (name.back() == ' ' ? "[" : ",") + short_count(extent);
  name +=
      "] axis " + std::to_string(axis) + (dtype == f32 ? "" : " " + std::string(dtype_name(dtype)));
  add(element_count(shape) <= 16 ? Group::tiny : op.group, name, [=](Work& work) {
    Shape extents = shape;
    for (std::int64_t& extent : extents) extent = work.vary(extent);
    const NDArray a = work.input(extents, {-1000, 1100, dtype});
    work.parameter("axis", axis);
    work.tolerance(1e-3);  // Some peers add f32 terms one after another.
    work.time([&] { return op.call(a, axis); });
  });
}

void add_both_axes(const Op& op, const Shape& shape, DType dtype = f32) {
  add_along(op, shape, 0, dtype);
  add_along(op, shape, 1, dtype);
}

void add_on_view(const Op& op, const std::string& draw) {
  add(op.group, op.name + " view 1M " + draw, [=](Work& work) {
    const NDArray a = work.any_view(work.any_shape(m1), {0, 1});
    const auto axis = static_cast<int>(work.pick(a.rank()));
    work.parameter("axis", axis);
    work.tolerance(1e-3);
    work.time([&] { return op.call(a, axis); });
  });
}

void add_reductions() {
  const Op total{"sum", [](const NDArray& a, int axis) { return sum(a, axis); }};
  const Op largest{"max", [](const NDArray& a, int axis) { return max(a, axis); }};
  const Op spread{"var", [](const NDArray& a, int axis) { return var(a, axis); }};
  const Op winner{"argmax", [](const NDArray& a, int axis) { return argmax(a, axis); }};
  for (const std::int64_t count : {16, 1 << 16, 1 << 24}) add_along(total, {count}, 0);
  for (const Op& op : {total, largest, spread, winner}) {
    add_both_axes(op, {2048, 2048});
    add_both_axes(op, {m1, 3});
    add_on_view(op, "a");
    add_on_view(op, "b");
  }
  add_both_axes(total, {1024, 1024}, f64);
  add_both_axes(total, {1024, 1024}, i32);
  add_along(winner, {1 << 16, 10}, 1);
  add_along({"mean", [](const NDArray& a, int axis) { return mean(a, axis); }}, {512, 784}, 0);
  add_along({"norm2", [](const NDArray& a, int axis) { return norm2(a, axis); }}, {8192, 128}, 1);
}

void add_scans_and_sorts() {
  const Op scan{"cumsum", [](const NDArray& a, int axis) { return cumsum(a, axis); },
                Group::indexing};
  const Op sorted{"sort", [](const NDArray& a, int axis) { return sort(a, axis); },
                  Group::indexing};
  const Op order{"argsort", [](const NDArray& a, int axis) { return argsort(a, axis); },
                 Group::indexing};
  add_along(scan, {m1}, 0);
  add_both_axes(scan, {1024, 1024});
  add_on_view(scan, "a");
  for (const DType dtype : {f32, i64}) add_along(sorted, {m1 / 4}, 0, dtype);
  add_both_axes(sorted, {512, 512});
  add_along(sorted, {1 << 15, 8}, 1);
  add_along(order, {m1 / 4}, 0);
  add_along(order, {512, 512}, 1);
}

const Family family("reductions", [] {
  add_reductions();
  add_scans_and_sorts();
});

}  // namespace
}  // namespace nd::bench
