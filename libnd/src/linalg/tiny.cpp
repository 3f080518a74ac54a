#include "linalg/tiny.h"

#include <array>
#include <cmath>
#include <utility>

namespace nd::linalg {
namespace {

// Calls `body(i)` for `i` from `first` up to `n`, unrolled so that arrays stay in registers.
template <int n, class Body>
[[gnu::always_inline]] inline void from(int first, const Body& body) {
#pragma GCC unroll 8
  for (int i = 0; i < n; ++i) {
    if (i >= first) body(i);
  }
}

// Element (i, j) of the factors.
template <int n, class T>
T& at(T* values, int i, int j) {
  return values[j * padded<T>(n) + i];
}

template <class T, int n>
[[gnu::flatten]] int lu(const Factors<T>& f, const Matrix<const T>& input) {
  T a[n][n];
  bool is_finite = true;
  from<n>(0, [&](int i) {
    from<n>(0, [&](int j) { is_finite &= std::isfinite(a[i][j] = *input.from(i, j).data); });
  });
  if (!is_finite) return input_not_finite;

  int info = 0;
  from<n>(0, [&](int k) {
    int best = k;
    T largest = std::abs(a[k][k]);
    from<n>(k + 1, [&](int i) {
      if (std::abs(a[i][k]) <= largest) return;
      largest = std::abs(a[i][k]);
      best = i;
    });
    f.pivots[k] = best + 1;
    from<n>(k + 1, [&](int i) {
      if (i == best) from<n>(0, [&](int j) { std::swap(a[k][j], a[i][j]); });
    });
    if (largest == 0) {
      if (info == 0) info = k + 1;
      return;
    }
    from<n>(k + 1, [&](int i) {
      a[i][k] /= a[k][k];
      from<n>(k + 1, [&](int j) { a[i][j] -= a[i][k] * a[k][j]; });
    });
  });
  T* const values = f.values;
  from<n>(0, [&](int j) { from<n>(0, [&](int i) { at<n>(values, i, j) = a[i][j]; }); });
  return info;
}

template <class T, int n>
[[gnu::flatten]] int cholesky(const Factors<T>& f, const Matrix<const T>& input) {
  T a[n][n];
  bool is_finite = true;
  from<n>(0, [&](int j) {
    from<n>(j, [&](int i) { is_finite &= std::isfinite(a[i][j] = *input.from(i, j).data); });
  });
  if (!is_finite) return input_not_finite;

  T* const values = f.values;
  int info = 0;
  from<n>(0, [&](int k) {
    if (!(a[k][k] > 0) && info == 0) info = k + 1;
    const T root = at<n>(values, k, k) = std::sqrt(a[k][k]);
    // The update divides by the pivot itself, so the next step does not wait for the root.
    from<n>(k + 1, [&](int j) {
      const T ratio = a[j][k] / a[k][k];
      from<n>(j, [&](int i) { a[i][j] -= a[i][k] * ratio; });
      at<n>(values, j, k) = at<n>(values, k, j) = ratio * root;
    });
  });
  return info;
}

template <class T, int n>
[[gnu::flatten]] int solve(const Factors<T>& f, const Matrix<const T>& b, const Matrix<T>& result) {
  T x[n];
  bool is_finite = true;
  from<n>(0, [&](int i) { is_finite &= std::isfinite(x[i] = b.data[i * b.row_stride]); });
  if (!is_finite) return input_not_finite;
  if (f.method == Method::lu) {
    from<n>(0, [&](int k) {
      from<n>(k + 1, [&](int i) {
        if (f.pivots[k] == i + 1) std::swap(x[k], x[i]);
      });
    });
  }

  const T* const values = f.values;
  const Sweeps sweeps(f.method);
  if (sweeps.forward) {
    from<n>(0, [&](int k) {
      if (sweeps.forward_divides) x[k] /= at<n>(values, k, k);
      from<n>(k + 1, [&](int i) { x[i] -= at<n>(values, i, k) * x[k]; });
    });
  }
  if (sweeps.backward) {
    from<n>(0, [&](int back) {
      const int k = n - 1 - back;
      if (sweeps.backward_divides) x[k] /= at<n>(values, k, k);
      from<n>(back + 1, [&](int i) { x[n - 1 - i] -= at<n>(values, n - 1 - i, k) * x[k]; });
    });
  }
  if (!std::isfinite(sweeps.backward ? x[0] : x[n - 1])) return solution_not_finite;
  from<n>(0, [&](int i) { result.data[i * result.row_stride] = x[i]; });
  return fine;
}

template <class T, int... index>
constexpr std::array<TinyKernels<T>, tiny_order> make_table(std::integer_sequence<int, index...>) {
  return {{{lu<T, index + 1>, cholesky<T, index + 1>, solve<T, index + 1>}...}};
}

}  // namespace

template <class T>
const TinyKernels<T>& tiny_kernels(int order) {
  static constexpr auto table = make_table<T>(std::make_integer_sequence<int, tiny_order>());
  return table[order - 1];
}

template const TinyKernels<float>& tiny_kernels(int);
template const TinyKernels<double>& tiny_kernels(int);

}  // namespace nd::linalg
