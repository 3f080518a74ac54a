#include "linalg/small.h"

#include <nd/kernel/dispatch.h>
#include <nd/kernel/scratch.h>

#include <cmath>
#include <utility>

#define HWY_TARGET_INCLUDE "linalg/small.cpp"
#include <hwy/foreach_target.h>

#include <nd/kernel/vec-inl.h>

// A vector load must wait for narrower stores to its span, while a scalar load of a stored vector
// need not. So the working copies here are only ever updated by whole vectors.

HWY_BEFORE_NAMESPACE();
namespace nd::HWY_NAMESPACE {
namespace {

using kernel::Matrix;
using linalg::Factors;
using linalg::Method;
using linalg::small_order;
using linalg::Sweeps;
using std::int64_t;

template <class T>
constexpr int lanes = Vec<T>::lanes;

// Stays 0 until it meets NaN or infinity.
template <class T>
struct FiniteCheck {
  Vec<T> probe;

  HWY_INLINE FiniteCheck() : probe(0) {}

  HWY_INLINE Vec<T> operator()(Vec<T> x) {
    probe = hn::Or(probe.raw, (x - x).raw);
    return x;
  }
  [[nodiscard]] HWY_INLINE bool passed() const { return all_lanes(probe == 0); }
};

template <class T>
bool all_finite(const T* values, int64_t count) {
  FiniteCheck<T> check;
  int64_t at = 0;
  for (; at + lanes<T> <= count; at += lanes<T>) check(Vec<T>::load(values + at));
  if (at < count) check(Vec<T>::load(values + at, count - at));
  return check.passed();
}

// Up to a vector of the `count` values that lie `step` apart. The other lanes are 0.
template <class T>
HWY_INLINE Vec<T> load_some(const T* source, int64_t step, int64_t count) {
  if (step == 1 && count >= lanes<T>) return Vec<T>::load(source);
  if (step == 1 && !HWY_MEM_OPS_MIGHT_FAULT) return Vec<T>::load(source, count);
  Vec<T> values = 0;
  for (int i = 0; i < HWY_MIN(count, lanes<T>); ++i)
    values = where(Vec<T>::iota() == i, source[i * step], values);
  return values;
}

// y -= factor * x, for one vector.
template <class T>
HWY_INLINE void subtract(T* y, T factor, Vec<T> x) {
  Vec<T>(hn::NegMulAdd(Vec<T>(factor).raw, x.raw, Vec<T>::load(y).raw)).store(y);
}

template <class T>
HWY_INLINE void swap_vectors(T* a, T* b) {
  const Vec<T> kept = Vec<T>::load(a);
  Vec<T>::load(b).store(a);
  kept.store(b);
}

// Eliminates in a row-major copy, where a row swap is a few vector moves.
template <class T>
HWY_FLATTEN int lu(const Factors<T>& factors, const Matrix<const T>& a) {
  using V = Vec<T>;
  const Factors<T> f = factors;
  const int n = f.n;
  alignas(64) T rows[small_order][small_order];
  FiniteCheck<T> check;
  for (int at = 0; at < n; at += lanes<T>) {
    for (int i = 0; i < n; ++i)
      check(load_some(a.from(i, at).data, a.column_stride, n - at)).store(rows[i] + at);
  }
  if (!check.passed()) return linalg::input_not_finite;

  int info = 0;
  for (int k = 0; k < n; ++k) {
    T* const column = f.column(k);
    for (int at = n & -lanes<T>; at < f.ld(); at += lanes<T>) V(0).store(column + at);
    int best = k;
    T largest = std::abs(rows[k][k]);
    for (int i = k + 1; i < n; ++i) {
      const T magnitude = std::abs(rows[i][k]);
      best = magnitude > largest ? i : best;
      largest = magnitude > largest ? magnitude : largest;
    }
    f.pivots[k] = best + 1;
    if (best != k) {
      for (int at = k & -lanes<T>; at < n; at += lanes<T>)
        swap_vectors(rows[k] + at, rows[best] + at);
      for (int j = 0; j < k; ++j) std::swap(f.column(j)[k], f.column(j)[best]);
    }
    for (int i = 0; i <= k; ++i) column[i] = rows[i][k];
    if (largest == 0 && info == 0) info = k + 1;
    // Division, unlike a reciprocal, cancels equal rows exactly.
    const T pivot = largest == 0 ? 1 : rows[k][k];
    for (int i = k + 1; i < n; ++i) column[i] = rows[i][k] / pivot;
    for (int at = (k + 1) & -lanes<T>; at < n; at += lanes<T>) {
      const V upper = where(V::iota() > k - at, V::load(rows[k] + at), 0);
      for (int i = k + 1; i < n; ++i) subtract(rows[i] + at, column[i], upper);
    }
  }
  return info;
}

template <class T>
HWY_FLATTEN int cholesky(const Factors<T>& factors, const Matrix<const T>& a) {
  using V = Vec<T>;
  const Factors<T> f = factors;
  const int n = f.n;
  for (int j = 0; j < n; ++j) {
    T* const column = f.column(j);
    for (int at = 0; at < f.ld(); at += lanes<T>) V(0).store(column + at);
    for (int i = j; i < n; ++i) column[i] = *a.from(i, j).data;
  }
  if (!all_finite(f.values, int64_t{n} * f.ld())) return linalg::input_not_finite;

  for (int k = 0; k < n; ++k) {
    T* const column = f.column(k);
    if (!(column[k] > 0)) return k + 1;
    const T root = std::sqrt(column[k]);
    for (int at = k & -lanes<T>; at < n; at += lanes<T>) {
      const V index = V::iota() + at;
      const V lower = where(index > k, V::load(column + at) / root, where(index == k, root, 0));
      lower.store(column + at);
      for (int j = k + 1; j < HWY_MIN(n, at + lanes<T>); ++j)
        subtract(f.column(j) + at, column[j], lower);
    }
  }
  for (int j = 1; j < n; ++j) {
    for (int i = 0; i < j; ++i) f.column(j)[i] = f.column(i)[j];
  }
  return linalg::fine;
}

// One triangular sweep over one right-hand side, in `direction` 1 or -1. `rest` is used up. The
// next unknown is carried as a scalar, so that it need not wait for the vector update.
template <int direction, class T>
HWY_INLINE void sweep_vector(const Factors<T>& f, bool divides, T* rest, T* solved) {
  const int last = direction > 0 ? f.n - 1 : 0;
  int k = f.n - 1 - last;
  for (T x = rest[k];; k += direction) {
    const T* const column = f.column(k);
    if (divides) x /= column[k];
    solved[k] = x;
    if (k == last) return;
    const T next = rest[k + direction] - x * column[k + direction];
    const int begin = direction > 0 ? k + 2 : 0;
    const int end = direction > 0 ? f.n : k - 1;
    for (int at = begin & -lanes<T>; at < end; at += lanes<T>)
      subtract(rest + at, x, Vec<T>::load(column + at));
    x = next;
  }
}

template <class T>
HWY_INLINE int solve_vector(const Factors<T>& f, const Matrix<const T>& b, const Matrix<T>& x) {
  alignas(64) T buffers[2][small_order];
  T* values = buffers[0];
  T* spare = buffers[1];
  for (int at = 0; at < f.n; at += lanes<T>) {
    Vec<T>(0).store(values + at);
    Vec<T>(0).store(spare + at);
  }
  bool is_finite = true;
  for (int i = 0; i < f.n; ++i) {
    const T value = b.data[i * b.row_stride];
    is_finite &= std::isfinite(value);
    values[i] = value;
  }
  if (!is_finite) return linalg::input_not_finite;
  for (int i = 0; f.method == Method::lu && i < f.n; ++i)
    std::swap(values[i], values[f.pivots[i] - 1]);

  const Sweeps sweeps(f.method);
  if (sweeps.forward) {
    sweep_vector<1>(f, sweeps.forward_divides, values, spare);
    std::swap(values, spare);
  }
  if (sweeps.backward) {
    sweep_vector<-1>(f, sweeps.backward_divides, values, spare);
    std::swap(values, spare);
  }
  // Each unknown enters every later one, so the last is finite only if all are.
  if (!std::isfinite(values[sweeps.backward ? 0 : f.n - 1])) return linalg::solution_not_finite;
  for (int i = 0; i < f.n; ++i) x.data[i * x.row_stride] = values[i];
  return linalg::fine;
}

// One triangular sweep over a block of right-hand sides, each row of which is one vector.
template <int direction, class T>
HWY_INLINE void sweep_block(const Factors<T>& f, bool divides, T* block) {
  const int end = direction > 0 ? f.n : -1;
  for (int k = direction > 0 ? 0 : f.n - 1; k != end; k += direction) {
    const T* const column = f.column(k);
    Vec<T> x = Vec<T>::load(block + k * lanes<T>);
    if (divides) (x /= column[k]).store(block + k * lanes<T>);
    for (int i = k + direction; i != end; i += direction)
      subtract(block + i * lanes<T>, column[i], x);
  }
}

template <class T>
HWY_INLINE int solve_blocks(const Factors<T>& f, const Matrix<const T>& b, const Matrix<T>& x,
                            int64_t columns) {
  const int64_t count = linalg::padded<T>(columns) * f.n;
  const kernel::Scratch space(count * static_cast<int64_t>(sizeof(T)));
  const Sweeps sweeps(f.method);
  FiniteCheck<T> input;
  FiniteCheck<T> solution;
  for (int64_t left = 0; left < columns; left += lanes<T>) {
    T* const block = space.data<T>() + left * f.n;
    for (int i = 0; i < f.n; ++i)
      input(load_some(b.from(i, left).data, b.column_stride, columns - left))
          .store(block + i * lanes<T>);
    for (int i = 0; f.method == Method::lu && i < f.n; ++i)
      swap_vectors(block + i * lanes<T>, block + (f.pivots[i] - 1) * lanes<T>);
    if (sweeps.forward) sweep_block<1>(f, sweeps.forward_divides, block);
    if (sweeps.backward) sweep_block<-1>(f, sweeps.backward_divides, block);
    solution(Vec<T>::load(block + (sweeps.backward ? 0 : f.n - 1) * lanes<T>));
  }
  if (!input.passed()) return linalg::input_not_finite;
  if (!solution.passed()) return linalg::solution_not_finite;

  for (int64_t left = 0; left < columns; left += lanes<T>) {
    const int64_t width = HWY_MIN(columns - left, lanes<T>);
    for (int i = 0; i < f.n; ++i) {
      const T* const row = space.data<T>() + left * f.n + i * lanes<T>;
      if (x.column_stride == 1) {
        Vec<T>::load(row).store(x.from(i, left).data, width);
      } else {
        for (int j = 0; j < width; ++j) *x.from(i, left + j).data = row[j];
      }
    }
  }
  return linalg::fine;
}

template <class T>
HWY_FLATTEN int solve(const Factors<T>& factors, const Matrix<const T>& b, const Matrix<T>& x,
                      int64_t columns) {
  const Factors<T> f = factors;
  return columns == 1 ? solve_vector(f, b, x) : solve_blocks(f, b, x, columns);
}

template <class T>
constexpr linalg::SmallKernels<T> small_kernels{lu<T>, cholesky<T>, solve<T>, all_finite<T>};

}  // namespace
}  // namespace nd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nd::linalg {

template <class T>
const SmallKernels<T>& small_kernels() {
  return ND_DISPATCH(small_kernels<T>);
}

template const SmallKernels<float>& small_kernels();
template const SmallKernels<double>& small_kernels();

}  // namespace nd::linalg
#endif
