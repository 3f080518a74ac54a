// Matrix products, factorisations and small solves.

#include <fmt/format.h>
#include <nd/linalg.h>
#include <nd/ops/arithmetic.h>
#include <nd/ops/create.h>
#include <nd/ops/products.h>
#include <nd/random.h>

#include "bench/workload.h"

namespace nd::bench {
namespace {

using std::int64_t;

// `layout` has an n or a t for each operand: as it is, or a transposed view.
void add_product(int64_t m, int64_t n, int64_t k, const std::string& layout = "nn",
                 DType dtype = f32) {
  const std::string name = fmt::format("matmul {}x{}x{} {} {}", m, n, k, layout, dtype_name(dtype));
  add(Group::products, name, [=](Work& work) {
    const auto operand = [&](int64_t rows, int64_t columns, char form) {
      const NDArray dense =
          form == 't' ? empty({columns, rows}, dtype).t() : empty({rows, columns}, dtype);
      return work.share(NDArray(dense).assign(Random(rows).uniform(dense.shape(), dtype)));
    };
    const int64_t depth = work.vary(k);
    const NDArray a = operand(m == 1 ? 1 : work.vary(m), depth, layout[0]);
    const NDArray b = operand(depth, n == 1 ? 1 : work.vary(n), layout[1]);
    work.flops(2.0 * static_cast<double>(a.size() * b.dim(1)));
    work.time([&] { return matmul(a, b); });
  });
}

void add_products() {
  for (const int64_t n : {64, 128, 256, 1024}) add_product(n, n, n);
  add_product(512, 512, 512, "nn", f64);
  add_product(128, 256, 784);
  add_product(784, 256, 128, "tn");
  add_product(128, 256, 128, "nt");
  add_product(12544, 64, 288);
  add_product(9, 32, 50176, "tn");
  add_product(1, 256, 784);
  add_product(2048, 1, 2048);

  add(Group::products, "gram 10000x784", [](Work& work) {
    const NDArray x = work.input({work.vary(10000), work.vary(784)});
    work.time([&] { return matmul(x.t(), x); });
  });

  for (const auto& [count, side] : {std::pair{16384, 3}, {4096, 8}, {1024, 16}, {256, 32}}) {
    add(Group::batched_products, fmt::format("matmul {0} of {1}x{1}", count, side),
        [count = count, side = side](Work& work) {
          const NDArray a = work.input({work.vary(count), side, side});
          const NDArray b = work.input(a.shape());
          work.flops(2.0 * static_cast<double>(a.size() * side));
          work.time([&] { return matmul(a, b); });
        });
  }
  add(Group::batched_products, "einsum attention scores", [](Work& work) {
    const NDArray queries = work.input({16, work.vary(64), 4, 32});
    const NDArray keys = work.input(queries.shape());
    const std::string subscripts = "bihd,bjhd->bhij";
    work.parameter("subscripts", subscripts);
    work.flops(2.0 * static_cast<double>(queries.size() * keys.dim(1)));
    work.time([&] { return einsum(subscripts, queries, keys); });
  });
}

// Symmetric positive definite and well conditioned, so that every library gets the same digits.
NDArray definite(Work& work, int64_t n, const Shape& stack = {}) {
  Shape shape = stack;
  shape.push_back(n);
  shape.push_back(n);
  const NDArray x = Random(n).uniform(shape, f64) - 0.5;
  return work.share(matmul(x, x.swap_axes(-1, -2)) + eye(n, f64));
}

void add_factorisation(const std::string& op, int64_t n, NDArray (*factorise)(const NDArray&),
                       const Shape& stack = {}) {
  const std::string count = stack.empty() ? "" : fmt::format("{} of ", stack[0]);
  add(Group::factorisations, fmt::format("{0} {1}{2}x{2}", op, count, n), [=](Work& work) {
    const NDArray a = definite(work, work.vary(n), stack);
    work.time([&] { return factorise(a); });
  });
}

// Singular vectors and eigenvectors have no set sign, so only the values are compared.
void add_factorisations() {
  add_factorisation("svd", 256, [](const NDArray& a) { return linalg::svd(a).s; });
  add_factorisation("eigh", 256, [](const NDArray& a) { return linalg::eigh(a).values; });
  add_factorisation("qr", 512, [](const NDArray& a) { return linalg::qr(a).r; });
  for (const auto& [n, stack] : {std::pair{512, Shape{}}, {6, {4096}}}) {
    add_factorisation("cholesky", n, linalg::cholesky, stack);
    add_factorisation("inv", n, linalg::inv, stack);
  }
  add_factorisation("det", 6, linalg::det, {4096});
  add(Group::factorisations, "solve 512x512", [](Work& work) {
    const NDArray a = definite(work, work.vary(512));
    const NDArray b = work.input({a.dim(0)}, {.dtype = f64});
    work.time([&] { return linalg::solve(a, b); });
  });
}

// `prepare(a, b, out)` returns the call to time, which writes to `out`.
template <class Prepare>
void add_small(const std::string& op, int64_t n, bool is_vector, Prepare prepare) {
  add(Group::small_algebra, fmt::format("{0} {1}x{1}", op, n), [=](Work& work) {
    const NDArray a = definite(work, n);
    const NDArray b = work.input(is_vector ? Shape{n} : Shape{n, n}, {.dtype = f64});
    const NDArray out = zeros(b.shape(), f64);
    work.time(prepare(a, b, out), [&] { return Results{out}; });
  });
}

void add_small_algebra() {
  const auto multiply = [](auto& a, auto& b, auto& out) { return [&] { gemm(a, b, out); }; };
  for (const int64_t n : {4, 12, 32}) {
    add_small("gemm", n, false, multiply);
    add_small("gemv", n, true, multiply);
    add_small("solve_into", n, true,
              [](auto& a, auto& b, auto& out) { return [&] { linalg::solve(a, b, out); }; });
    add_small("lu_solve", n, true, [](auto& a, auto& b, auto& out) {
      return [&, solver = linalg::LuSolver(a)] { solver.solve(b, out); };
    });
    add_small("cholesky_step", n, true, [](auto& a, auto& b, auto& out) {
      return [&] { linalg::CholeskySolver(a).solve(b, out); };
    });
  }
}

const Family family("linalg", [] {
  add_products();
  add_factorisations();
  add_small_algebra();
});

}  // namespace
}  // namespace nd::bench
