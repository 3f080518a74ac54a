#include "products/builtin.h"

#include <nd/kernel/scratch.h>
#include <nd/runtime/threads.h>

#include <cstdlib>
#include <numeric>
#include <optional>

namespace nd::products {
namespace {

using kernel::ceil_div;
using kernel::round_up;
using kernel::Scratch;
using std::int64_t;

// How a product is cut to suit the caches.
struct Blocking {
  // A block of B, at most this deep and this large, stays in L2 while strips of A pass over it.
  int64_t depth;
  int64_t bytes;
  int64_t strip_rows;  // whole vectors, and whole tiles
  // An operand that spans less than this is read where it lies: packing would only add a pass.
  int64_t near_bytes;
};

// A panel that is one cache line wide uses few of L1's sets where it lies, so it is packed sooner.
// Processors with such narrow vectors also have the smaller L2.
constexpr Blocking for_wide_panels{384, 512 << 10, 48, 1 << 20};
constexpr Blocking for_narrow_panels{256, 256 << 10, 24, 32 << 10};
// With fewer rows of A, B is read too few times for packing to pay. If it is far, it is then read
// a few long rows at a time, which prefetches well.
constexpr int64_t rows_worth_packing = 24;
constexpr int64_t stream_depth = 16;
constexpr int64_t least_streamed_bytes = 1 << 20;

// The size of the fewest equal pieces of `total` that are no larger than `most`.
int64_t even_piece(int64_t total, int64_t most) {
  return total <= most ? total : ceil_div(total, ceil_div(total, most));
}

// Computes blocks of C as register tiles, each a sum of outer products. How the sums are cut
// depends on the whole product and never on the block.
template <class T>
class TiledProduct {
 public:
  TiledProduct(const Gemm<T>& product, const Kernels<T>& loops)
      : p_(product),
        loops_(loops),
        blocking_(loops.lanes * size < 64 ? for_narrow_panels : for_wide_panels) {
    const bool is_dense_b = p_.b.column_stride == 1 || p_.n == 1;
    const bool has_rows = p_.m >= rows_worth_packing;
    const int64_t b_span = sparse_span(p_.b.row_stride, loops_.panel_width);
    packs_b_ = !is_dense_b || (b_span > blocking_.near_bytes && has_rows);
    streams_b_ = !packs_b_ && b_span > least_streamed_bytes && p_.n > 4 * loops_.panel_width;
    // Along its sums a transposed A touches a cache line for each value.
    packs_a_ = p_.a.row_stride == 1 &&
               sparse_span(p_.a.column_stride, blocking_.strip_rows) > blocking_.near_bytes &&
               has_rows && p_.n >= 2 * loops_.panel_width;
    depth_ = even_piece(p_.k, streams_b_ ? stream_depth : blocking_.depth);
  }

  void operator()(const Block& block) const {
    const int64_t columns = block.right - block.left;
    int64_t width = columns;
    if (columns * depth_ * size > blocking_.bytes)
      width = round_up(even_piece(columns, blocking_.bytes / (depth_ * size)), loops_.panel_width);
    std::optional<Scratch> a_space;
    std::optional<Scratch> b_space;
    if (packs_a_) a_space.emplace(depth_ * blocking_.strip_rows * size);
    if (packs_b_ || is_ragged(columns))
      b_space.emplace(depth_ * (packs_b_ ? padded(width) : loops_.panel_width) * size);

    for (int64_t left = block.left; left < block.right; left += width) {
      const Block part{block.top, block.bottom, left, std::min(left + width, block.right)};
      for (int64_t first = 0; first < p_.k; first += depth_) {
        multiply(depth_slice(p_, first, depth_), part, a_space ? a_space->data<T>() : nullptr,
                 b_space ? b_space->data<T>() : nullptr);
      }
    }
  }

 private:
  static constexpr int64_t size = sizeof(T);

  // The bytes that an operand spans if it takes this step along the sums, or 0 if it is dense.
  [[nodiscard]] int64_t sparse_span(int64_t step, int64_t dense_step) const {
    return std::abs(step) > dense_step ? p_.k * std::abs(step) * size : 0;
  }

  [[nodiscard]] int64_t padded(int64_t columns) const {
    return (columns + loops_.lanes - 1) & -loops_.lanes;
  }

  // True if the tiles would read past the end of rows this long.
  [[nodiscard]] bool is_ragged(int64_t columns) const {
    return !loops_.masks_loads && columns != padded(columns);
  }

  static void prefetch(Matrix<const T> b, int64_t rows, int64_t columns) {
    for (int64_t r = 0; r < rows; ++r) {
      for (int64_t at = 0; at < columns; at += 64 / size)
        __builtin_prefetch(b.from(r, at).data, 0, 2);
    }
  }

  void pack_panel(T* packed, Matrix<const T> b, int64_t depth, int64_t columns) const {
    if (b.column_stride == 1) return loops_.pack(packed, b.data, b.row_stride, depth, columns);
    if (is_ragged(columns)) std::fill_n(packed, depth * padded(columns), T{0});
    copy_matrix<T>({packed, padded(columns)}, b, depth, columns);
  }

  // A row-major B is packed a few rows at a time across all panels, so it is read in long runs.
  void pack_block(const Gemm<T>& p, const Block& block, T* packed) const {
    const int64_t step = p.b.column_stride == 1 ? 8 : p.k;
    for (int64_t first = 0; first < p.k; first += step) {
      for (int64_t left = block.left; left < block.right; left += loops_.panel_width) {
        const int64_t columns = std::min(loops_.panel_width, block.right - left);
        pack_panel(packed + (left - block.left) * p.k + first * padded(columns),
                   p.b.from(first, left), std::min(step, p.k - first), columns);
      }
    }
  }

  void multiply(const Gemm<T>& p, const Block& block, T* a_space, T* b_space) const {
    if (packs_b_) pack_block(p, block, b_space);
    // Thin strips keep A and C in cache from one panel, or `finish`, to the next.
    const bool is_one_pass = block.right - block.left <= loops_.panel_width && !packs_a_;
    const int64_t height = is_one_pass && p.finish == nullptr ? p.m : blocking_.strip_rows;
    for (int64_t top = block.top; top < block.bottom; top += height) {
      const int64_t rows = std::min(height, block.bottom - top);
      Matrix<const T> a = p.a.from(top, 0);
      if (packs_a_) {
        loops_.pack(a_space, a.data, a.column_stride, p.k, rows);
        a = {a_space, 1, padded(rows)};
      }
      for (int64_t left = block.left; left < block.right; left += loops_.panel_width) {
        const int64_t columns = std::min(loops_.panel_width, block.right - left);
        Matrix<const T> b = p.b.from(0, left);
        if (packs_b_) {
          b = {b_space + (left - block.left) * p.k, padded(columns)};
        } else if (is_ragged(columns)) {
          if (top == block.top) pack_panel(b_space, b, p.k, columns);
          b = {b_space, padded(columns)};
        } else if (streams_b_ && left + 2 * columns <= block.right) {
          prefetch(b.from(0, columns), p.k, columns);
        }
        loops_.multiply({rows, columns, p.k, a, b, p.c.from(top, left), p.alpha, p.beta,
                         p.bias ? p.bias + left : nullptr});
      }
      finish_block(p, {top, top + rows, block.left, block.right});
    }
  }

  const Gemm<T>& p_;
  const Kernels<T>& loops_;
  Blocking blocking_;
  bool packs_a_;
  bool packs_b_;
  bool streams_b_;
  int64_t depth_;
};

// Computes a block of a C that has few columns, as inner products of dense rows of A. The bias is a
// matrix so that it can be transposed with the product.
template <class T>
void multiply_by_dots(const Gemm<T>& p, Matrix<const T> bias, const Block& block,
                      const Kernels<T>& loops) {
  constexpr int64_t depth = 16384 / sizeof(T);
  constexpr int64_t tallest = 2048;
  // Rows that several columns will read are taken few enough at a time to stay in cache.
  const int64_t height = block.right - block.left > 1 ? 128 : tallest;
  alignas(64) T staged[2][depth];
  T sums[tallest];
  const auto dense_row = [](T* space, Matrix<const T> row, int64_t count) -> const T* {
    if (row.column_stride == 1) return row.data;
    copy_matrix<T>({space, count}, row, 1, count);
    return space;
  };

  for (int64_t top = block.top; top < block.bottom; top += height) {
    const int64_t rows = std::min(height, block.bottom - top);
    for (int64_t first = 0; first < p.k; first += depth) {
      const int64_t count = std::min(depth, p.k - first);
      const T alpha = p.alpha;
      const T beta = first == 0 ? p.beta : 1;
      // A is strided only if it is one row.
      const T* const a = dense_row(staged[0], p.a.from(top, first), count);
      for (int64_t column = block.left; column < block.right; ++column) {
        const T* const x = dense_row(staged[1], p.b.from(first, column).t(), count);
        if (p.m == 1) {
          sums[0] = loops.dot(a, x, count);
        } else {
          loops.dots(sums, {a, p.a.row_stride}, x, rows, count);
        }
        const bool adds_bias = bias.data != nullptr && first == 0;
        const Matrix<T> c = p.c.from(top, column);
        for (int64_t r = 0; r < rows; ++r) {
          const T value = alpha * sums[r] + (adds_bias ? *bias.from(top + r, column).data : 0);
          T& element = *c.from(r, 0).data;
          element = beta == 0 ? value : value + beta * element;
        }
      }
    }
  }
}

// Computes a block of a C that is one long row. B is read only once, so it is read in memory order.
template <class T>
void multiply_row(const Gemm<T>& p, const Block& block, const Kernels<T>& loops) {
  constexpr int64_t width = 16384 / sizeof(T);
  constexpr int64_t depth = 4096;  // longer chains of additions would lose accuracy
  alignas(64) T sums[width];
  for (int64_t left = block.left; left < block.right; left += width) {
    const int64_t columns = std::min(width, block.right - left);
    for (int64_t first = 0; first < p.k; first += depth) {
      const Gemm<T> slice = depth_slice(p, first, depth);
      std::fill_n(sums, round_up(columns, 16), T{0});
      loops.combine_rows(sums, slice.a.data, p.a.column_stride, slice.b.data + left, p.b.row_stride,
                         slice.k, columns);
      loops.write_row(slice, 0, left, {sums, 0}, 1, columns);
    }
  }
  finish_block(p, block);
}

// True if inner products beat tiles, whose vectors would be mostly empty. Each inner product ends
// with a sum across lanes, which costs about as much as 4 multiply-adds.
template <class T>
bool suits_dots(const Gemm<T>& p, int64_t lanes) {
  if (p.m == 1 && p.n == 1) return p.k > 4;
  return p.a.column_stride == 1 && p.n < lanes && p.n * (p.k + 4 * lanes) * 5 < p.k * lanes * 4;
}

template <class T>
int64_t threads_worth_waking(const Gemm<T>& p) {
  const int64_t worth = work_of(p) / kernel::work_per_thread;
  return worth < 2 ? 1 : std::min<int64_t>(worth, num_threads());
}

// C, cut into at most one block for each of some threads.
class Grid {
 public:
  template <class T>
  Grid(const Gemm<T>& p, int64_t column_unit, int64_t threads) : m_(p.m), n_(p.n) {
    // Beside its arithmetic a thread fetches its rows of A and its columns of B, which it may also
    // have to transpose. A tie goes to rows, which is how element-wise ops share C out.
    constexpr int64_t fetch = 6;
    const int64_t fetch_b = p.b.column_stride == 1 ? fetch : 2 * fetch;
    double least_time = 0;
    for (int64_t across = 1; across <= threads; ++across) {
      const int64_t rows = std::min(m_, round_up(ceil_div(m_, threads / across), 2));
      const int64_t columns = std::min(n_, round_up(ceil_div(n_, across), column_unit));
      const double time =
          static_cast<double>(rows + fetch_b) * static_cast<double>(columns + fetch);
      if (across == 1 || time < least_time) {
        least_time = time;
        height_ = rows;
        width_ = columns;
      }
    }
  }

  [[nodiscard]] int64_t count() const { return ceil_div(m_, height_) * ceil_div(n_, width_); }

  Block operator[](int64_t index) const {
    const int64_t across = ceil_div(n_, width_);
    const int64_t top = index / across * height_;
    const int64_t left = index % across * width_;
    return {top, std::min(top + height_, m_), left, std::min(left + width_, n_)};
  }

 private:
  int64_t m_;
  int64_t n_;
  int64_t height_ = 1;
  int64_t width_ = 1;
};

// One of several equal shares of a product, for a caller that has threads of its own.
struct Share {
  int64_t index = 0;
  int64_t count = 1;
};

// Calls `body` on blocks that cover a share of C.
template <class T>
void for_blocks(const Gemm<T>& p, Share share, int64_t column_unit,
                FunctionRef<void(const Block&)> body) {
  const int64_t threads = share.count > 1 ? share.count : threads_worth_waking(p);
  if (threads == 1) return body({0, p.m, 0, p.n});
  const Grid grid(p, column_unit, threads);
  if (share.count == 1) {
    kernel::parallel_for(grid.count(), kernel::work_per_thread, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) body(grid[i]);
    });
  } else if (share.index < grid.count()) {
    body(grid[share.index]);
  }
}

template <class T>
void multiply_blocks(const Gemm<T>& p, const Kernels<T>& loops, Share share = {}) {
  const Matrix<const T> bias{p.bias, 0, 1};
  if (suits_dots(p, loops.lanes)) {
    return for_blocks(p, share, p.n, [&](const Block& block) {
      multiply_by_dots(p, bias, block, loops);
      finish_block(p, block);
    });
  }
  const Gemm<T> flipped = transposed(p);
  // A few rows times a transposed B: inner products spare the transposition.
  if (p.b.row_stride == 1 && p.b.column_stride != 1 && p.m <= 4 && p.k >= 8 * p.m) {
    return for_blocks(flipped, share, p.m, [&](const Block& block) {
      multiply_by_dots(flipped, bias.t(), block, loops);
      finish_block(p, {block.left, block.right, block.top, block.bottom});
    });
  }
  // A column-major matrix times a vector fills its vectors better as a row times a matrix.
  if (p.n == 1 && p.m > 1 && p.a.row_stride == 1 && p.c.row_stride == 1 && p.bias == nullptr) {
    multiply_blocks<T>({1, p.m, p.k, flipped.a, flipped.b, {p.c.data, p.m}, p.alpha, p.beta}, loops,
                       share);
    return finish_block(p, {0, p.m, 0, 1});
  }
  if (p.m == 1 && p.b.column_stride == 1 && p.n > loops.panel_width)
    return for_blocks(p, share, loops.lanes,
                      [&](const Block& block) { multiply_row(p, block, loops); });
  for_blocks(p, share, loops.lanes, TiledProduct<T>(p, loops));
}

// Into how many parts the sums are cut for threads to share. It depends on the shape alone.
template <class T>
int64_t parts_of(const Gemm<T>& p) {
  constexpr int64_t small_c = 4096;
  constexpr int64_t cached_c = (256 << 10) / sizeof(T);
  constexpr int64_t least_depth = 512;
  constexpr int64_t most_parts = 32;
  if (p.k < least_depth) return 1;
  // A small C gives threads nothing else to share.
  if (p.m * p.n <= small_c)
    return std::min({most_parts, p.k / least_depth, work_of(p) / kernel::work_per_thread}) & -2;
  // Threads that share out C both fetch all of A or all of B. With half of the sums each, they
  // exchange only C, and each reads the rows of B that it would be given by an element-wise op.
  return p.m * p.n <= cached_c && p.k >= 2 * std::max(p.m, p.n) ? 2 : 1;
}

// Each part of the sums has a C of its own, and these are added in order.
template <class T>
void multiply_in_parts(const Gemm<T>& p, int64_t parts, const Kernels<T>& loops) {
  const int64_t depth = round_up(ceil_div(p.k, parts), 8);
  parts = ceil_div(p.k, depth);
  const int64_t pitch = round_up(p.m * p.n, 16);
  const Scratch space(parts * pitch * static_cast<int64_t>(sizeof(T)));
  T* const partial = space.data<T>();
  const int64_t threads = threads_worth_waking(p);
  const int64_t shares = threads / std::gcd(threads, parts);
  const int64_t jobs = parts * shares;
  kernel::parallel_for(jobs, work_of(p) / jobs, [&](int64_t begin, int64_t end) {
    for (int64_t job = begin; job < end; ++job) {
      const int64_t i = job / shares;
      const Gemm<T> slice = depth_slice(p, i * depth, depth);
      multiply_blocks<T>({p.m, p.n, slice.k, slice.a, slice.b, {partial + i * pitch, p.n}}, loops,
                         {job % shares, shares});
    }
  });
  kernel::parallel_for(p.m, parts * p.n, [&](int64_t top, int64_t bottom) {
    for (int64_t r = top; r < bottom; ++r)
      loops.write_row(p, r, 0, {partial + r * p.n, pitch}, parts, p.n);
    finish_block(p, {top, bottom, 0, p.n});
  });
}

// Of the four quarters of a symmetric C, two are again symmetric and one mirrors the last.
template <class T>
void multiply_gram(const Gemm<T>& p) {
  const int64_t half = round_up(p.m / 2, 32);
  const int64_t rest = p.m - half;
  const auto quarter = [&](int64_t top, int64_t rows, int64_t left, int64_t columns) {
    builtin_gemm<T>(
        {rows, columns, p.k, p.a.from(top, 0), p.b.from(0, left), p.c.from(top, left), p.alpha});
  };
  quarter(0, half, 0, half);
  quarter(half, rest, half, rest);
  quarter(half, rest, 0, half);
  copy_matrix<T>(p.c.from(0, half), {p.c.from(half, 0).data, 1, p.c.row_stride}, half, rest);
}

}  // namespace

template <class T>
void builtin_gemm(const Gemm<T>& p) {
  if (is_gram(p)) return multiply_gram(p);
  if (const int64_t parts = parts_of(p); parts > 1)
    return multiply_in_parts(p, parts, kernels<T>());
  multiply_blocks(p, kernels<T>());
}

template void builtin_gemm(const Gemm<float>&);
template void builtin_gemm(const Gemm<double>&);
template void builtin_gemm(const Gemm<std::int32_t>&);
template void builtin_gemm(const Gemm<std::int64_t>&);

}  // namespace nd::products
