#include "products/route.h"

#include <nd/kernel/dispatch.h>
#include <nd/kernel/scratch.h>

#include <optional>

namespace nd::products {
namespace {

using kernel::Scratch;
using std::int64_t;

// A matrix as row-major CBLAS takes it: where it lies if that can be, else packed.
template <class T>
class BlasOperand {
 public:
  BlasOperand(Matrix<const T> matrix, int64_t rows, int64_t columns) : data(matrix.data) {
    if (const auto stride = leading(matrix, rows, columns)) {
      ld = *stride;
    } else if (const auto flipped = leading(matrix.t(), columns, rows)) {
      is_transposed = true;
      ld = *flipped;
    } else {
      T* const packed = space_.emplace(rows * columns * sizeof(T)).template data<T>();
      copy_matrix<T>({packed, columns}, matrix, rows, columns);
      data = packed;
      ld = columns;
    }
  }

  static bool needs_packing(Matrix<const T> matrix, int64_t rows, int64_t columns) {
    return !leading(matrix, rows, columns) && !leading(matrix.t(), columns, rows);
  }

  // The leading dimension of a row-major matrix, if it is one.
  static std::optional<int64_t> leading(Matrix<const T> matrix, int64_t rows, int64_t columns) {
    const int64_t stride = rows == 1 ? columns : matrix.row_stride;
    const bool is_dense = columns == 1 || matrix.column_stride == 1;
    if (is_dense && stride >= columns && stride <= blas::max_size) return stride;
    return {};
  }

  const T* data;
  int64_t ld = 0;
  bool is_transposed = false;

 private:
  std::optional<Scratch> space_;
};

// What remains to be done once C holds alpha A B + beta C.
template <class T>
void add_bias_and_finish(const Gemm<T>& p) {
  if (p.bias == nullptr && p.finish == nullptr) return;
  kernel::parallel_for(p.m, 2 * p.n, [&](int64_t top, int64_t bottom) {
    for (int64_t r = top; p.bias != nullptr && r < bottom; ++r) {
      T* const row = p.c.from(r, 0).data;
#pragma omp simd
      for (int64_t j = 0; j < p.n; ++j) row[j] += p.bias[j];
    }
    finish_block(p, {top, bottom, 0, p.n});
  });
}

template <class T>
void multiply_on(blas::Backend& backend, const Gemm<T>& product) {
  Gemm<T> bare = product;
  bare.bias = nullptr;
  bare.finish = nullptr;
  // Long sums go in slices, which keeps sizes within 32 bits and packed copies small.
  int64_t depth = std::min(bare.k, blas::max_size);
  if (BlasOperand<T>::needs_packing(bare.a, bare.m, depth) ||
      BlasOperand<T>::needs_packing(bare.b, depth, bare.n)) {
    depth = std::max<int64_t>(1024, (1 << 16) / (bare.m + bare.n));
  }
  for (int64_t first = 0; first < bare.k; first += depth) {
    const Gemm<T> p = depth_slice(bare, first, depth);
    const BlasOperand<T> a(p.a, p.m, p.k);
    const BlasOperand<T> b(p.b, p.k, p.n);
    const blas::GemmCall<T> call{a.is_transposed, b.is_transposed, p.m,           p.n,    p.k,
                                 p.alpha,         a.data,          a.ld,          b.data, b.ld,
                                 p.beta,          p.c.data,        p.c.row_stride};
    const blas::Turn turn(backend.is_reentrant());
    if (!backend.gemm(call)) builtin_gemm(p);
  }
  add_bias_and_finish(product);
}

// The rule of `auto`; null means builtin. It depends on the SIMD target and the shape alone.
template <class T>
blas::Backend* automatic_backend(const Gemm<T>& p) {
  const int64_t least = std::min({p.m, p.n, p.k});
  switch (kernel::active_target()) {
    case kernel::Target::avx512: {
      // A few rows times a B that comes from memory: oneDNN overlaps the reading with arithmetic.
      const bool is_starved = p.m > 4 && p.m < 64 && p.n >= 512 && p.k * p.n >= 2 << 20;
      const bool suits = is_starved && p.b.column_stride == 1 && std::is_same_v<T, float>;
      return suits ? blas::default_onednn() : nullptr;
    }
    case kernel::Target::avx2:
      return least >= 512 && !is_gram(p) ? blas::default_blas() : nullptr;
    default:
      return least >= 64 ? blas::default_blas() : nullptr;
  }
}

// `p` has no empty side, and C is row-major.
template <class T>
void multiply(const Gemm<T>& p, const blas::Choice& choice) {
  if constexpr (std::is_floating_point_v<T>) {
    blas::Backend* const backend = choice.is_automatic ? automatic_backend(p) : choice.backend;
    if (backend != nullptr && std::max({p.m, p.n, p.c.row_stride}) <= blas::max_size)
      return multiply_on(*backend, p);
  }
  builtin_gemm(p);
}

template <class T>
void scale_output(const Gemm<T>& p) {
  for (int64_t r = 0; r < p.m; ++r) {
    for (int64_t j = 0; j < p.n; ++j) {
      T& c = *p.c.from(r, j).data;
      c = p.beta == 0 ? 0 : p.beta * c;
    }
  }
  add_bias_and_finish(p);
}

// Gives C the strides of a row-major matrix, if it is one.
template <class T>
bool make_row_major(Gemm<T>& p) {
  const Matrix<T> c{p.c.data, p.m == 1 ? p.n : p.c.row_stride, p.n == 1 ? 1 : p.c.column_stride};
  if (c.column_stride != 1 || c.row_stride < p.n) return false;
  p.c = c;
  return true;
}

}  // namespace

template <class T>
void route_any(const Gemm<T>& product, const blas::Choice& choice) {
  if (product.m == 0 || product.n == 0) return;
  if (product.k == 0) return scale_output(product);

  Gemm<T> p = product;
  if (make_row_major(p)) return multiply(p, choice);
  if (p.bias == nullptr && p.finish == nullptr && p.m > 1) {
    Gemm<T> flipped = transposed(p);
    if (make_row_major(flipped)) return multiply(flipped, choice);
  }

  const Scratch space(p.m * p.n * static_cast<int64_t>(sizeof(T)));
  const Matrix<T> c = p.c;
  p.c = {space.data<T>(), p.n};
  p.finish = nullptr;
  if (p.beta != 0) copy_matrix<T>(p.c, {c.data, c.row_stride, c.column_stride}, p.m, p.n);
  multiply(p, choice);
  copy_matrix<T>(c, {p.c.data, p.n}, p.m, p.n);
  finish_block(product, {0, p.m, 0, p.n});
}

template void route_any(const Gemm<float>&, const blas::Choice&);
template void route_any(const Gemm<double>&, const blas::Choice&);
template void route_any(const Gemm<std::int32_t>&, const blas::Choice&);
template void route_any(const Gemm<std::int64_t>&, const blas::Choice&);

}  // namespace nd::products

void nd::kernel::gemm(const Gemm<float>& product) { products::route(product, blas::active()); }
void nd::kernel::gemm(const Gemm<double>& product) { products::route(product, blas::active()); }
