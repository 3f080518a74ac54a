#include <nd/kernel/arrays.h>
#include <nd/kernel/dtypes.h>
#include <nd/kernel/fail.h>
#include <nd/kernel/loop.h>
#include <nd/ops/products.h>

#include <cmath>

#include "products/route.h"
#include "products/stacks.h"

namespace nd {
namespace {

using products::Gemm;
using products::Matrix;
using std::int64_t;

// The last two axes of `a`.
template <class T>
Matrix<T> matrix_of(const NDArray& a) {
  return {static_cast<T*>(a.raw_data()), a.strides()[a.rank() - 2], a.strides()[a.rank() - 1]};
}

template <class T>
Gemm<T> product_of(const NDArray& a, const NDArray& b, const NDArray& c, GemmOptions options) {
  const auto factor = [](double value) {
    if constexpr (std::is_integral_v<T>) return static_cast<T>(static_cast<int64_t>(value));
    return static_cast<T>(value);
  };
  return {c.shape()[c.rank() - 2], c.shape().back(), a.shape().back(),      matrix_of<const T>(a),
          matrix_of<const T>(b),   matrix_of<T>(c),  factor(options.alpha), factor(options.beta)};
}

// The strides with which the stack of `a` is read as the stack of `c`.
Strides stack_strides(const NDArray& a, const NDArray& c) {
  Strides strides = Strides::filled(c.rank(), 0);
  for (int axis = 0; axis + 2 < a.rank(); ++axis) {
    if (a.shape()[axis] != 1) strides[axis + c.rank() - a.rank()] = a.strides()[axis];
  }
  return strides;
}

// All three have dtype `T` and two or more axes, and `c` overlaps neither input.
template <class T>
void multiply_stacks(const NDArray& a, const NDArray& b, const NDArray& c, GemmOptions options) {
  const blas::Choice& choice = blas::active();
  Gemm<T> first = product_of<T>(a, b, c, options);
  if (c.rank() == 2) return products::route(first, choice);

  kernel::Loop loop(c.shape(), (1U << (c.rank() - 2)) - 1);
  loop.add(c.strides());
  loop.add(first.k == 0 ? Strides::filled(c.rank(), 0) : stack_strides(a, c));
  loop.add(first.k == 0 ? Strides::filled(c.rank(), 0) : stack_strides(b, c));
  loop.sort_axes();
  loop.merge_axes();
  // Matrices that follow each other in memory and share their B are one tall matrix.
  if (first.m == 1) {
    first.c.row_stride = loop.strides[0][0];
    first.a.row_stride = loop.strides[1][0];
  }
  if (loop.strides[2][0] == 0 && loop.strides[0][0] == first.m * first.c.row_stride &&
      loop.strides[1][0] == first.m * first.a.row_stride) {
    first.m *= std::exchange(loop.extents[0], 1);
  }

  const auto small = products::is_small(first, choice) ? products::small_kernel(first) : nullptr;
  const auto run = [&](int64_t begin, int64_t end) {
    Gemm<T> p = first;
    const int64_t steps[] = {loop.strides[0][0], loop.strides[1][0], loop.strides[2][0]};
    while (begin < end) {  // along the innermost axis of the stack
      const kernel::Cursor cursor(loop, begin);
      const int64_t count = std::min(end - begin, loop.extents[0] - begin % loop.extents[0]);
      for (int64_t i = 0; i < count; ++i) {
        p.c.data = first.c.data + (cursor.offset(0) + i * steps[0]);
        p.a.data = first.a.data + (cursor.offset(1) + i * steps[1]);
        p.b.data = first.b.data + (cursor.offset(2) + i * steps[2]);
        if (small == nullptr || !small(p)) products::route_any(p, choice);
      }
      begin += count;
    }
  };
  constexpr int64_t call_work = 200;
  const int64_t work = products::work_of(first) + call_work;
  products::share_stack(
      loop.size(),
      {.work = work,
       .is_large = work > 4 * kernel::work_per_thread,
       .is_reentrant = choice.backend == nullptr || choice.backend->is_reentrant()},
      run);
}

// Narrow integers wrap to the same low bits in a wider type; a bool result counts its true terms.
DType computed_as(DType result, int64_t depth) {
  if (is_floating(result)) return kernel::compute_dtype(result);
  return itemsize(result) == 8 || depth > INT32_MAX ? i64 : i32;
}

// Gives vectors the axis of extent 1 that makes them matrices.
void multiply_arrays(const NDArray& a, const NDArray& b, const NDArray& c, GemmOptions options) {
  if (b.rank() == 1) return multiply_arrays(a, b.expand_dims(1), c.expand_dims(c.rank()), options);
  if (a.rank() == 1)
    return multiply_arrays(a.expand_dims(0), b, c.expand_dims(c.rank() - 1), options);
  if (c.dtype() == f32) return multiply_stacks<float>(a, b, c, options);
  if (c.dtype() == f64) return multiply_stacks<double>(a, b, c, options);
  if (c.dtype() == i32) return multiply_stacks<std::int32_t>(a, b, c, options);
  multiply_stacks<int64_t>(a, b, c, options);
}

// `c` has been checked, and is to hold values of dtype `result`.
void multiply_into(const NDArray& a, const NDArray& b, const NDArray& c, DType result,
                   GemmOptions options) {
  if (c.size() == 0) return;
  const DType dtype = computed_as(result, a.shape().back());
  if (a.dtype() != dtype || b.dtype() != dtype)
    return multiply_into(a.as(dtype), b.as(dtype), c, result, options);
  if (c.dtype() == dtype && result == dtype && !kernel::may_overlap(c, a) &&
      !kernel::may_overlap(c, b)) {
    multiply_arrays(a, b, c, options);
    return kernel::mark_written(c);
  }
  const NDArray sums = options.beta == 0 ? NDArray(c.shape(), dtype) : c.astype(dtype);
  multiply_arrays(a, b, sums, options);
  NDArray(c).assign(c.dtype() == result ? sums : sums.as(result));
}

Shape product_shape(std::string_view op, const NDArray& a, const NDArray& b) {
  if (a.rank() == 0 || b.rank() == 0) {
    fail<ShapeError>("{}: cannot multiply {} by {}: both need an axis; use * to scale", op,
                     a.shape(), b.shape());
  }
  const int64_t inner = b.shape()[std::max(b.rank() - 2, 0)];
  if (a.shape().back() != inner) {
    fail<ShapeError>("{}: cannot multiply {} by {}: inner sizes {} and {} must match", op,
                     a.shape(), b.shape(), a.shape().back(), inner);
  }
  Shape shape;
  for (int back = std::max(a.rank(), b.rank()); back > 2; --back) {
    const int64_t left = back <= a.rank() ? a.shape()[a.rank() - back] : 1;
    const int64_t right = back <= b.rank() ? b.shape()[b.rank() - back] : 1;
    if (left != right && left != 1 && right != 1) {
      fail<ShapeError>("{}: cannot multiply {} by {}: stack sizes {} and {} must match or be 1", op,
                       a.shape(), b.shape(), left, right);
    }
    shape.push_back(left == 1 ? right : left);
  }
  if (a.rank() > 1) shape.push_back(a.shape()[a.rank() - 2]);
  if (b.rank() > 1) shape.push_back(b.shape().back());
  return shape;
}

// True if `x`, a matrix or a vector, lies wholly outside the dense array `c`. Strides that run
// backwards are left to `may_overlap`.
template <class T>
bool lies_apart(Matrix<const T> x, int64_t rows, int64_t columns, const NDArray& c) {
  const auto begin = reinterpret_cast<std::uintptr_t>(x.data);
  const auto c_begin = reinterpret_cast<std::uintptr_t>(c.raw_data());
  const int64_t span = (rows - 1) * x.row_stride + (columns - 1) * x.column_stride + 1;
  return (x.row_stride | x.column_stride) >= 0 &&
         (begin + span * sizeof(T) <= c_begin || c_begin + c.size() * sizeof(T) <= begin);
}

// Matrices or vectors, multiplied into a dense output of their dtype, need no planning. Returns
// false, having done nothing, for anything else.
template <class T, bool has_rows, bool has_columns>
bool multiply_plainly(const NDArray& a, const NDArray& b, const NDArray& c, double alpha,
                      double beta) {
  const int64_t m = has_rows ? a.shape()[0] : 1;
  const int64_t n = has_columns ? b.shape()[1] : 1;
  const int64_t k = b.shape()[0];
  if (a.shape()[has_rows] != k || (has_rows && c.shape()[0] != m) ||
      (has_columns && c.shape()[has_rows] != n))
    return false;
  const Gemm<T> p{
      m,
      n,
      k,
      {static_cast<const T*>(a.raw_data()), a.strides()[0], a.strides()[has_rows]},
      {static_cast<const T*>(b.raw_data()), b.strides()[0], has_columns ? b.strides()[1] : 1},
      {static_cast<T*>(c.raw_data()), n},
      static_cast<T>(alpha),
      static_cast<T>(beta)};
  if (!lies_apart(p.a, m, k, c) || !lies_apart(p.b, k, n, c)) return false;
  products::route(p, blas::active());
  kernel::mark_written(c);
  return true;
}

template <bool has_rows, bool has_columns>
bool try_ranks(const NDArray& a, const NDArray& b, const NDArray& c, double alpha, double beta) {
  if (a.rank() != 1 + has_rows || b.rank() != 1 + has_columns || c.rank() != has_rows + has_columns)
    return false;
  if (c.dtype() == f32) return multiply_plainly<float, has_rows, has_columns>(a, b, c, alpha, beta);
  return c.dtype() == f64 && multiply_plainly<double, has_rows, has_columns>(a, b, c, alpha, beta);
}

// The factors come apart: g++ stores a GemmOptions in halves and loads it whole, which stalls.
[[gnu::flatten]] bool try_plainly(const NDArray& a, const NDArray& b, const NDArray& c,
                                  double alpha = 1, double beta = 0) {
  if (a.dtype() != c.dtype() || b.dtype() != c.dtype() || !c.is_contiguous() || c.is_read_only())
    return false;
  return try_ranks<true, true>(a, b, c, alpha, beta) ||
         try_ranks<true, false>(a, b, c, alpha, beta) ||
         try_ranks<false, true>(a, b, c, alpha, beta) ||
         try_ranks<false, false>(a, b, c, alpha, beta);
}

[[gnu::noinline]] void matmul_into(const NDArray& a, const NDArray& b, const NDArray& out) {
  const DType result = promote(a.dtype(), b.dtype());
  kernel::check_output("matmul", out, product_shape("matmul", a, b), result);
  multiply_into(a, b, out, result, {});
}

[[gnu::noinline]] void gemm_into(const NDArray& a, const NDArray& b, const NDArray& c,
                                 GemmOptions options) {
  const DType product = promote(a.dtype(), b.dtype());
  kernel::check_output("gemm", c, product_shape("gemm", a, b), product);
  // What `c` holds is a term of the sum, and must not be narrowed on the way.
  const DType result = is_floating(c.dtype()) ? promote(product, c.dtype()) : c.dtype();
  const auto is_whole = [](double x) { return std::trunc(x) == x && std::abs(x) < 0x1p63; };
  if (!is_floating(result) && !(is_whole(options.alpha) && is_whole(options.beta))) {
    fail("gemm: alpha {} and beta {} must be whole numbers for an output of {}", options.alpha,
         options.beta, result);
  }
  multiply_into(a, b, c, result, options);
}

template <class T>
void dense_as(const NDArray& x, const NDArray& weights, const NDArray& bias, const NDArray& out,
              const kernel::Finish* finish) {
  Gemm<T> p = product_of<T>(x, weights, out, {});
  p.c = {p.c.data, p.n};
  if (bias.defined()) p.bias = static_cast<const T*>(bias.raw_data());
  p.finish = finish;
  products::route(p, blas::active());
}

void run_dense(const NDArray& x, const NDArray& weights, const NDArray& bias, const NDArray& out,
               const kernel::Finish* finish) {
  if (x.rank() != 2 || weights.rank() != 2 || x.shape()[1] != weights.shape()[0] ||
      out.shape() != Shape{x.shape()[0], weights.shape()[1]} ||
      (bias.defined() && bias.shape() != Shape{weights.shape()[1]})) {
    fail<ShapeError>(
        "dense: input {}, weights {}, bias {} and output {} must be [m, k], [k, n], [n] and [m, n]",
        x.shape(), weights.shape(), bias.shape(), out.shape());
  }
  const DType dtype = out.dtype();
  if ((dtype != f32 && dtype != f64) || x.dtype() != dtype || weights.dtype() != dtype ||
      (bias.defined() && bias.dtype() != dtype)) {
    fail<DTypeError>(
        "dense: input {}, weights {}, bias {} and output {} must be all f32 or all f64", x.dtype(),
        weights.dtype(), bias.dtype(), dtype);
  }
  if (!out.is_contiguous() || out.is_read_only() || kernel::may_overlap(out, x) ||
      kernel::may_overlap(out, weights) || kernel::may_overlap(out, bias)) {
    fail("dense: the output must be writable, C-contiguous and apart from the inputs");
  }
  if (!bias.is_contiguous()) return run_dense(x, weights, bias.dup(), out, finish);
  (dtype == f32 ? dense_as<float> : dense_as<double>)(x, weights, bias, out, finish);
  kernel::mark_written(out);
}

}  // namespace

NDArray matmul(const NDArray& a, const NDArray& b, Out out) {
  if (const NDArray* const given = out.array()) {
    if (!try_plainly(a, b, *given)) matmul_into(a, b, *given);
    return *given;
  }
  NDArray c(product_shape("matmul", a, b), promote(a.dtype(), b.dtype()));
  if (!try_plainly(a, b, c)) multiply_into(a, b, c, c.dtype(), {});
  return c;
}

NDArray NDArray::mmul(const NDArray& b) const { return matmul(*this, b); }

[[gnu::flatten]] void gemm(const NDArray& a, const NDArray& b, const NDArray& c,
                           GemmOptions options) {
  if (!try_plainly(a, b, c, options.alpha, options.beta)) gemm_into(a, b, c, options);
}

void kernel::dense(const NDArray& x, const NDArray& weights, const NDArray& bias,
                   const NDArray& out) {
  run_dense(x, weights, bias, out, nullptr);
}

void kernel::dense(const NDArray& x, const NDArray& weights, const NDArray& bias,
                   const NDArray& out, Finish finish) {
  run_dense(x, weights, bias, out, &finish);
}

}  // namespace nd
