#include "linalg/columns.h"

#include <nd/kernel/dispatch.h>
#include <nd/runtime/threads.h>

#include <atomic>

#include "products/builtin.h"

#define HWY_TARGET_INCLUDE "linalg/columns.cpp"
#include <hwy/foreach_target.h>

#include <nd/kernel/vec-inl.h>

HWY_BEFORE_NAMESPACE();
namespace nd::HWY_NAMESPACE {
namespace {

using std::int64_t;

// Calls `step(at)` on vectors that cover [begin, end), the last of which may overlap the one before
// it. A run shorter than a vector gets one `step(at, count)`.
template <class T, class Step>
HWY_INLINE void cover(int64_t begin, int64_t end, const Step& step) {
  const int64_t last = end - Vec<T>::lanes;
  if (last < begin) {
    if (begin < end) step(begin, end - begin);
    return;
  }
  for (int64_t at = begin; at < last; at += Vec<T>::lanes) step(at);
  step(last);
}

template <class T>
HWY_INLINE void zero(T* column, int64_t begin, int64_t end) {
  cover<T>(begin, end, [&](int64_t at, auto... tail) HWY_ATTR {
    asm("" : "+r"(at));  // or the loop becomes a call to memset, which short columns would feel
    Vec<T>(0).store(column + at, tail...);
  });
}

// Zeroes what is not wanted of columns [left, right), and returns whether the rest is finite.
template <class T>
HWY_FLATTEN bool trim_columns(T* values, int64_t ld, int64_t m, int64_t left, int64_t right,
                              std::optional<linalg::Triangle> triangle) {
  Vec<T> probe = 0;  // stays 0 until it meets NaN or infinity
  for (int64_t j = left; j < right; ++j) {
    T* const column = values + j * ld;
    const int64_t top = triangle == linalg::Triangle::lower ? HWY_MIN(j, m) : 0;
    const int64_t bottom = triangle == linalg::Triangle::upper ? HWY_MIN(j + 1, m) : m;
    cover<T>(top, bottom, [&](int64_t at, auto... tail) HWY_ATTR {
      const Vec<T> x = Vec<T>::load(column + at, tail...);
      probe = hn::Or(probe.raw, (x - x).raw);
    });
    zero(column, 0, top);
    zero(column, bottom, ld);
  }
  return all_lanes(probe == 0);
}

template <class T>
HWY_FLATTEN void unpack_lu_columns(linalg::LuParts<T> parts, const int* rows, int64_t left,
                                   int64_t right) {
  const int64_t m = parts.m;
  const int64_t k = HWY_MIN(m, parts.n);
  const auto copy = [](T* to, const T* from, int64_t begin, int64_t end) HWY_ATTR {
    cover<T>(begin, end, [&](int64_t at, auto... tail) HWY_ATTR {
      Vec<T>::load(from + at, tail...).store(to + at, tail...);
    });
  };
  for (int64_t j = left; j < HWY_MIN(right, k); ++j) {
    T* const l = parts.l + j * m;
    T* const u = parts.u + j * k;
    // LAPACK's other threads may hold the columns to come, whose short runs defeat the prefetcher.
    if (const int64_t ahead = j + 4; ahead < k && m > linalg::serial_order) {
      for (int64_t at = 0; at <= ahead; at += 64 / sizeof(T))
        __builtin_prefetch(parts.packed() + ahead * m + at, 1);
    }
    parts.packed() == parts.l ? copy(u, l, 0, j + 1) : copy(l, u, j + 1, m);
    zero(u, j + 1, k);
    zero(l, 0, j);
    l[j] = 1;
  }
  zero(parts.p, left * m, right * m);
  for (int64_t j = left; j < right; ++j) parts.p[j * m + rows[j]] = 1;
}

template <class T>
HWY_FLATTEN int next_small_pivot(const T* values, int n, int first, T noise) {
  using V = Vec<T>;
  for (int k = first; k < n; ++k) {
    const T* const u = values + int64_t{k} * n;
    V bound = 0;
    int at = 0;
    for (; at + V::lanes <= k; at += V::lanes) bound += abs(V::load(u + at)) * noise;
    bound += abs(V::load(u + at, k - at)) * noise;
    if (!(std::abs(u[k]) > first_lane(sum_of_lanes(bound)))) return k;
  }
  return n;
}

}  // namespace
}  // namespace nd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nd::linalg {
namespace {

using std::int64_t;

// Calls `body(left, right)` on strips of the `n` columns, each small enough to stay in cache from
// one pass to the next.
void for_strips(int64_t m, int64_t n, FunctionRef<void(int64_t, int64_t)> body) {
  constexpr int64_t cached = 1 << 12;
  constexpr int64_t shared = 3 << 14;
  if (m * n <= cached) return body(0, n);
  const int64_t width = std::max<int64_t>(32, cached / m & -16);
  const int64_t threads =
      m * n > shared ? std::min<int64_t>(num_threads(), kernel::ceil_div(n, width)) : 1;
  // LAPACK's threads are OpenMP's, and would compete with nd's own workers if those were woken.
  // After this scope, parallel_for uses OpenMP's too.
  if (threads > 1) const kernel::ForeignThreadsScope openmp;
  // Threads take strips in turn, which shares a triangle evenly.
  kernel::parallel_for(threads, m * n / threads, [&](int64_t begin, int64_t end) {
    for (int64_t thread = begin; thread < end; ++thread) {
      for (int64_t left = thread * width; left < n; left += threads * width)
        body(left, std::min(left + width, n));
    }
  });
}

}  // namespace

template <class T>
bool load_columns(T* values, int64_t ld, kernel::Matrix<const T> a, int64_t m, int64_t n,
                  std::optional<Triangle> triangle) {
  std::atomic<bool> is_finite = true;
  for_strips(m, n, [&](int64_t left, int64_t right) {
    const int64_t top = triangle == Triangle::lower ? std::min(left, m) : 0;
    const int64_t bottom = triangle == Triangle::upper ? std::min(right, m) : m;
    if (top < bottom && left < right) {
      products::copy_matrix<T>({values + left * ld + top, ld}, a.from(top, left).t(), right - left,
                               bottom - top);
    }
    if (!ND_DISPATCH(trim_columns<T>)(values, ld, m, left, right, triangle))
      is_finite.store(false, std::memory_order_relaxed);
  });
  return is_finite;
}

template <class T>
void unpack_lu(const LuParts<T>& parts, const int* rows) {
  for_strips(parts.m, parts.m, [&](int64_t left, int64_t right) {
    ND_DISPATCH(unpack_lu_columns<T>)(parts, rows, left, right);
  });
}

template <class T>
int next_small_pivot(const T* values, int n, int first, T noise) {
  return ND_DISPATCH(next_small_pivot<T>)(values, n, first, noise);
}

template bool load_columns(float*, int64_t, kernel::Matrix<const float>, int64_t, int64_t,
                           std::optional<Triangle>);
template bool load_columns(double*, int64_t, kernel::Matrix<const double>, int64_t, int64_t,
                           std::optional<Triangle>);
template void unpack_lu(const LuParts<float>&, const int*);
template void unpack_lu(const LuParts<double>&, const int*);
template int next_small_pivot(const float*, int, int, float);
template int next_small_pivot(const double*, int, int, double);

}  // namespace nd::linalg
#endif
