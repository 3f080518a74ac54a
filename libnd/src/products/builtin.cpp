#include "products/builtin.h"

#include <nd/kernel/scratch.h>
#include <nd/runtime/threads.h>

#include <cstdlib>
#include <optional>

namespace nd::products {
namespace {

using kernel::ceil_div;
using kernel::round_up;
using kernel::Scratch;
using std::int64_t;

// A block of B, at most this deep and this large, stays in L2 while strips of A pass over it.
constexpr int64_t block_depth = 384;
constexpr int64_t block_bytes = 512 << 10;
constexpr int64_t strip_rows = 48;
// An operand that spans less than this is read where it lies: packing would only add a pass.
constexpr int64_t near_bytes = 1 << 20;
// With fewer rows of A, B is read too few times for packing to pay. If it is far, it is then read
// a few long rows at a time, which prefetches well.
constexpr int64_t rows_worth_packing = 24;
constexpr int64_t stream_depth = 16;

// The size of the fewest equal pieces of `total` that are no larger than `most`.
int64_t even_piece(int64_t total, int64_t most) {
  return total <= most ? total : ceil_div(total, ceil_div(total, most));
}

// Computes blocks of C as register tiles, each a sum of outer products. How the sums are cut
// depends on the whole product and never on the block.
template <class T>
class TiledProduct {
 public:
  TiledProduct(const Gemm<T>& product, const Kernels<T>& loops) : p_(product), loops_(loops) {
    const bool is_dense_b = p_.b.column_stride == 1 || p_.n == 1;
    const bool has_rows = p_.m >= rows_worth_packing;
    const bool is_far_b = is_far(p_.b.row_stride, loops_.panel_width);
    packs_b_ = !is_dense_b || (is_far_b && has_rows);
    streams_b_ = !packs_b_ && is_far_b && p_.n > 4 * loops_.panel_width;
    // Along its sums a transposed A touches a cache line for each value.
    packs_a_ = p_.a.row_stride == 1 && is_far(p_.a.column_stride, strip_rows) && has_rows &&
               p_.n >= 2 * loops_.panel_width;
    depth_ = even_piece(p_.k, streams_b_ ? stream_depth : block_depth);
  }

  void operator()(const Block& block) const {
    const int64_t columns = block.right - block.left;
    int64_t width = columns;
    if (columns * depth_ * size > block_bytes)
      width = round_up(even_piece(columns, block_bytes / (depth_ * size)), loops_.panel_width);
    std::optional<Scratch> a_space;
    std::optional<Scratch> b_space;
    if (packs_a_) a_space.emplace(depth_ * strip_rows * size);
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

  // True if an operand that takes this step along the sums is sparse and too large for L2.
  [[nodiscard]] bool is_far(int64_t step, int64_t dense_step) const {
    return std::abs(step) > dense_step && p_.k * std::abs(step) * size > near_bytes;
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
    const int64_t height = is_one_pass && p.finish == nullptr ? p.m : strip_rows;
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

// Writes `count` elements of a row of C, from column `left` on, given their sums of products.
template <class T>
void write_row(const Gemm<T>& p, int64_t row, int64_t left, const T* sums, int64_t count) {
  T* const c = p.c.from(row, left).data;
  const T alpha = p.alpha;
  const T beta = p.beta;
  const T* const bias = p.bias;
  for (int64_t j = 0; j < count; ++j) {
    const T value = alpha * sums[j] + (bias != nullptr ? bias[left + j] : 0);
    c[j] = beta == 0 ? value : value + beta * c[j];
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
      write_row(slice, 0, left, sums, columns);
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

// Cuts C into one block for each thread that is worth waking, and calls `body` on each.
template <class T>
void for_blocks(const Gemm<T>& p, int64_t column_unit, FunctionRef<void(const Block&)> body) {
  const int64_t worth = work_of(p) / kernel::work_per_thread;
  const int64_t threads = worth < 2 ? 1 : std::min<int64_t>(worth, num_threads());
  if (threads == 1) return body({0, p.m, 0, p.n});

  int64_t height = p.m;
  int64_t width = p.n;
  double least_time = 0;
  for (int64_t across = 1; across <= threads; ++across) {
    const int64_t rows = std::min(p.m, round_up(ceil_div(p.m, threads / across), 2));
    const int64_t columns = std::min(p.n, round_up(ceil_div(p.n, across), column_unit));
    // Beside its arithmetic a thread fetches its rows of A, and packs its columns of B.
    const double time = static_cast<double>(rows + 12) * static_cast<double>(columns + 6);
    if (across == 1 || time < least_time) {
      least_time = time;
      height = rows;
      width = columns;
    }
  }
  const int64_t across = ceil_div(p.n, width);
  const auto run = [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t top = i / across * height;
      const int64_t left = i % across * width;
      body({top, std::min(top + height, p.m), left, std::min(left + width, p.n)});
    }
  };
  kernel::parallel_for(ceil_div(p.m, height) * across, kernel::work_per_thread, run);
}

template <class T>
void multiply_blocks(const Gemm<T>& p, const Kernels<T>& loops) {
  const Matrix<const T> bias{p.bias, 0, 1};
  if (suits_dots(p, loops.lanes)) {
    return for_blocks(p, p.n, [&](const Block& block) {
      multiply_by_dots(p, bias, block, loops);
      finish_block(p, block);
    });
  }
  const Gemm<T> flipped = transposed(p);
  // A few rows times a transposed B: inner products spare the transposition.
  if (p.b.row_stride == 1 && p.b.column_stride != 1 && p.m <= 4 && p.k >= 8 * p.m) {
    return for_blocks(flipped, p.m, [&](const Block& block) {
      multiply_by_dots(flipped, bias.t(), block, loops);
      finish_block(p, {block.left, block.right, block.top, block.bottom});
    });
  }
  // A column-major matrix times a vector fills its vectors better as a row times a matrix.
  if (p.n == 1 && p.m > 1 && p.a.row_stride == 1 && p.c.row_stride == 1 && p.bias == nullptr) {
    multiply_blocks<T>({1, p.m, p.k, flipped.a, flipped.b, {p.c.data, p.m}, p.alpha, p.beta},
                       loops);
    return finish_block(p, {0, p.m, 0, 1});
  }
  if (p.m == 1 && p.b.column_stride == 1 && p.n > loops.panel_width)
    return for_blocks(p, loops.lanes, [&](const Block& block) { multiply_row(p, block, loops); });
  for_blocks(p, loops.lanes, TiledProduct<T>(p, loops));
}

// A small C with long sums gives threads nothing to share but the sums. They are cut into `parts`,
// a number that depends on the shape alone, and the parts are added in order.
template <class T>
void multiply_in_parts(const Gemm<T>& p, int64_t parts, const Kernels<T>& loops) {
  const int64_t depth = round_up(ceil_div(p.k, parts), 16);
  parts = ceil_div(p.k, depth);
  const int64_t pitch = round_up(p.m * p.n, 16);
  const Scratch space(parts * pitch * static_cast<int64_t>(sizeof(T)));
  T* const partial = space.data<T>();
  kernel::parallel_for(parts, work_of(p) / parts, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const Gemm<T> slice = depth_slice(p, i * depth, depth);
      multiply_blocks<T>({p.m, p.n, slice.k, slice.a, slice.b, {partial + i * pitch, p.n}}, loops);
    }
  });
  for (int64_t i = 1; i < parts; ++i) {
#pragma omp simd
    for (int64_t at = 0; at < p.m * p.n; ++at) partial[at] += partial[i * pitch + at];
  }
  for (int64_t r = 0; r < p.m; ++r) write_row(p, r, 0, partial + r * p.n, p.n);
  finish_block(p, {0, p.m, 0, p.n});
}

// True for a large product of a matrix and its own transpose, which is symmetric.
template <class T>
bool is_gram(const Gemm<T>& p) {
  return p.a.data == p.b.data && p.m == p.n && p.m >= 192 && p.k >= 64 &&
         p.a.row_stride == p.b.column_stride && p.a.column_stride == p.b.row_stride &&
         p.beta == 0 && p.bias == nullptr && p.finish == nullptr;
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
  constexpr int64_t small_c = 4096;
  constexpr int64_t least_depth = 512;
  constexpr int64_t most_parts = 32;
  if (p.k >= 2 * least_depth && p.m * p.n <= small_c) {
    const int64_t parts =
        std::min({most_parts, p.k / least_depth, work_of(p) / kernel::work_per_thread});
    if (parts > 1) return multiply_in_parts(p, parts & -2, kernels<T>());
  }
  multiply_blocks(p, kernels<T>());
}

template void builtin_gemm(const Gemm<float>&);
template void builtin_gemm(const Gemm<double>&);
template void builtin_gemm(const Gemm<std::int32_t>&);
template void builtin_gemm(const Gemm<std::int64_t>&);

}  // namespace nd::products
