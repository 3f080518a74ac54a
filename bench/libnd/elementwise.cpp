// Element-wise ops, broadcasting, casts and copies.

#include <nd/ops/arithmetic.h>
#include <nd/ops/compare.h>
#include <nd/ops/math.h>

#include "bench/workload.h"

namespace nd::bench {
namespace {

using Unary = NDArray (*)(Operand, Out);
using Binary = NDArray (*)(Operand, Operand, Out);

constexpr std::int64_t k64 = 1 << 16;
constexpr std::int64_t m1 = 1 << 20;
constexpr std::int64_t m16 = 1 << 24;

void add_vector_row(const std::string& op, std::int64_t count, DType dtype,
                    const std::function<void(Work&, const Shape&)>& body) {
  const std::string suffix = dtype == f32 ? "" : " " + std::string(dtype_name(dtype));
  add(count < k64 ? Group::tiny : Group::arrays, op + " " + short_count(count) + suffix,
      [=](Work& work) { body(work, {work.vary(count)}); });
}

void add_unary(const std::string& name, Unary op, std::int64_t count, Values values) {
  add_vector_row(name, count, values.dtype, [=](Work& work, const Shape& shape) {
    const NDArray x = work.input(shape, values);
    work.time([&] { return op(x, {}); });
  });
}

void add_binary(const std::string& name, Binary op, std::int64_t count, DType dtype = f32) {
  add_vector_row(name, count, dtype, [=](Work& work, const Shape& shape) {
    const NDArray a = work.input(shape, {1, 11, dtype});
    const NDArray b = work.input(shape, {1, 11, dtype});
    work.time([&] { return op(a, b, {}); });
  });
}

void add_arithmetic() {
  for (const std::int64_t count : {std::int64_t{16}, k64, m1, m16}) {
    add_binary("add", nd::add, count);
    add_vector_row("add_in_place", count, f32, [](Work& work, const Shape& shape) {
      NDArray a = work.input(shape);
      const NDArray b = work.input(shape);
      work.time([&] { a += b; }, [&] { return Results{a}; });
    });
    add_vector_row("multiply_add", count, f32, [](Work& work, const Shape& shape) {
      const NDArray a = work.input(shape);
      const NDArray b = work.input(shape);
      const NDArray c = work.input(shape);
      work.time([&] { return a * b + c; });
    });
    add_vector_row("scale", count, f32, [](Work& work, const Shape& shape) {
      const NDArray a = work.input(shape);
      work.time([&] { return a * 2.5; });
    });
  }
  add_binary("add", nd::add, 4 * m16);
  for (const DType dtype : {f64, i32, i64, u8}) add_binary("add", nd::add, m1, dtype);
  add_binary("multiply", multiply, m1, i32);
  add_binary("divide", divide, m1);
  add_binary("maximum", maximum, m1);
  add_binary("greater", greater, m1);
  add_binary("greater", greater, m1, i64);
  add_vector_row("where", m1, f32, [](Work& work, const Shape& shape) {
    const NDArray mask = work.input(shape, {.dtype = boolean});
    const NDArray a = work.input(shape);
    const NDArray b = work.input(shape);
    work.time([&] { return where(mask, a, b); });
  });
}

void add_maths() {
  add_unary("exp", exp, 16, {-5, 5});
  add_unary("exp", exp, k64, {-5, 5});
  for (const DType dtype : {f32, f64}) {
    add_unary("exp", exp, m1, {-5, 5, dtype});
    add_unary("tanh", tanh, m1, {-5, 5, dtype});
    add_unary("log", log, m1, {0.01, 100, dtype});
    add_unary("sin", sin, m1, {-10, 10, dtype});
  }
  add_unary("sqrt", sqrt, m1, {0, 100});
  add_binary("pow", pow, m1);
}

void add_broadcast(const std::string& name, std::int64_t rows, std::int64_t columns, bool by_row) {
  add(Group::arrays, name, [=](Work& work) {
    const NDArray a = work.input({work.vary(rows), work.vary(columns)});
    const NDArray b = work.input(by_row ? Shape{a.dim(1)} : Shape{a.dim(0), 1});
    work.time([&] { return a + b; });
  });
}

void add_layouts() {
  add_broadcast("add_row [1M,3]", m1, 3, true);
  add_broadcast("add_row [2K,2K]", 2048, 2048, true);
  add_broadcast("add_column [1M,3]", m1, 3, false);
  add_broadcast("add_column [2K,2K]", 2048, 2048, false);
  add(Group::arrays, "add_transposed [2K,2K]", [](Work& work) {
    const NDArray a = work.input({work.vary(2048), work.vary(2048)});
    const NDArray b = work.input({a.dim(1), a.dim(0)});
    work.time([&] { return a + b.t(); });
  });
  for (const std::string draw : {"a", "b", "c"}) {
    add(Group::arrays, "add views 1M " + draw, [](Work& work) {
      const NDArray a = work.any_view(work.any_shape(m1));
      const NDArray b = work.any_view(a.shape());
      work.time([&] { return a + b; });
    });
    add(Group::arrays, "multiply broadcast 1M " + draw, [](Work& work) {
      const NDArray a = work.input(work.any_shape(m1));
      Shape shape = a.shape();
      for (std::int64_t& extent : shape) extent = work.pick(2) == 0 ? 1 : extent;
      const NDArray b = work.input(shape);
      work.time([&] { return a * b; });
    });
    add(Group::arrays, "copy view 1M " + draw, [](Work& work) {
      const NDArray a = work.any_view(work.any_shape(m1));
      work.time([&] { return a.dup(Order::c); });
    });
  }
}

void add_copies() {
  for (const std::int64_t count : {m1, m16}) {
    add_vector_row("copy", count, f32, [](Work& work, const Shape& shape) {
      const NDArray a = work.input(shape);
      work.time([&] { return a.dup(); });
    });
  }
  for (const auto& [label, shape] :
       {std::pair{"[2K,2K]", Shape{2048, 2048}}, {"[1M,3]", {m1, 3}}, {"[3,1M]", {3, m1}}}) {
    add(Group::arrays, std::string("copy_transposed ") + label, [shape = shape](Work& work) {
      const NDArray a = work.input({work.vary(shape[0]), work.vary(shape[1])});
      work.time([&] { return a.t().dup(Order::c); });
    });
  }
  for (const auto& [from, to] :
       {std::pair{u8, f32}, {f32, f64}, {f64, f32}, {f32, i32}, {f32, f16}, {i64, f32}}) {
    const std::string target(dtype_name(to));
    const std::string name = "astype 1M " + std::string(dtype_name(from)) + " to " + target;
    add(Group::arrays, name, [target, from = from, to = to](Work& work) {
      const NDArray a = work.input({work.vary(m1)}, {0, 200, from});
      work.parameter("dtype", target);
      work.time([&] { return a.astype(to); });
    });
  }
}

const Family family("elementwise", [] {
  add_arithmetic();
  add_maths();
  add_layouts();
  add_copies();
});

}  // namespace
}  // namespace nd::bench
