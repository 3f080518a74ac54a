#include "index/transfer.h"

#include <nd/kernel/arrays.h>
#include <nd/kernel/loop.h>
#include <nd/kernel/parallel.h>
#include <nd/runtime/threads.h>

#include <algorithm>
#include <atomic>
#include <cstring>

#include "index/kernels.h"

namespace nd::detail {
namespace {

// The operands of the loop.
enum : int { other_operand, table_operand, index_operand };

/// Which threads' share of the table a call may write to: shares `first` to `last - 1` of `count`.
struct Shares {
  std::uint64_t first = 0;
  std::uint64_t last = 1;
  std::uint64_t count = 1;

  [[nodiscard]] bool own(std::int64_t index) const {
    // Hashing spreads indices that cluster, as the commonest words of a vocabulary do.
    const std::uint64_t hash = static_cast<std::uint32_t>(index) * 0x9E3779B1U;
    const std::uint64_t share = hash * count >> 32U;
    return share >= first && share < last;
  }
};

/// The two innermost axes of the loop, from a given start.
struct Plane {
  void* other;
  void* table;
  const std::int64_t* indices;
  std::int64_t length;
  std::int64_t rows;
  std::int64_t along[3];    // Each operand's stride within a row.
  std::int64_t between[3];  // And from row to row.
  std::int64_t step;
  std::uint64_t last_index;
  Shares shares;

  [[nodiscard]] bool allows(std::int64_t index) const {
    return static_cast<std::uint64_t>(index) <= last_index;
  }
  [[nodiscard]] std::int64_t index_of(std::int64_t row) const {
    return indices[row * between[index_operand]];
  }
  template <class T>
  [[nodiscard]] T* cells_of(std::int64_t row, std::int64_t index) const {
    return static_cast<T*>(table) + row * between[table_operand] + index * step;
  }
  template <class T>
  [[nodiscard]] T* other_of(std::int64_t row) const {
    return static_cast<T*>(other) + row * between[other_operand];
  }
};

template <Transfer kind, class T>
void transfer_one(T& cell, T& other) {
  if constexpr (kind == Transfer::take) {
    other = cell;
  } else if constexpr (kind == Transfer::put) {
    cell = other;
  } else {
    cell = static_cast<T>(cell + other);
  }
}

template <Transfer kind, class T>
void transfer_dense_row(T* cells, T* other, std::int64_t length) {
  const std::size_t bytes = static_cast<std::size_t>(length) * sizeof(T);
  if constexpr (kind == Transfer::take) {
    std::memcpy(other, cells, bytes);
  } else if constexpr (kind == Transfer::put) {
    std::memcpy(cells, other, bytes);
  } else if (std::is_floating_point_v<T> && length >= 16) {
    void* const runs[] = {cells, other};
    (sizeof(T) == 4 ? index_kernels().add_f32 : index_kernels().add_f64)(runs, length, nullptr);
  } else {
    for (std::int64_t i = 0; i < length; ++i) transfer_one<kind>(cells[i], other[i]);
  }
}

// The kernels take their Plane by value: stores cannot alias a copy, so it stays in registers.

/// Takes dense rows of `width` to 2 * `width` bytes, each by two moves that may overlap. The loop
/// is so short that the CPU keeps many cache misses in flight.
template <std::size_t width, class T>
bool take_short_rows(const Plane plane) {
  const std::size_t rest = static_cast<std::size_t>(plane.length) * sizeof(T) - width;
  for (std::int64_t row = 0; row < plane.rows; ++row) {
    const std::int64_t index = plane.index_of(row);
    if (!plane.allows(index)) return false;
    const auto* from = reinterpret_cast<const char*>(plane.cells_of<T>(row, index));
    auto* to = reinterpret_cast<char*>(plane.other_of<T>(row));
    std::memcpy(to, from, width);
    std::memcpy(to + rest, from + rest, width);
  }
  return true;
}

/// A plane each of whose rows has one index.
template <Transfer kind, class T>
bool transfer_rows(const Plane plane) {
  const auto [other_stride, table_stride, index_stride] = plane.along;
  const std::int64_t dense_bytes =
      other_stride == 1 && table_stride == 1 ? plane.length * std::int64_t{sizeof(T)} : 0;
  if constexpr (kind == Transfer::take) {
    if (dense_bytes >= 2 && dense_bytes < 4) return take_short_rows<2, T>(plane);
    if (dense_bytes >= 4 && dense_bytes < 8) return take_short_rows<4, T>(plane);
    if (dense_bytes >= 8 && dense_bytes <= 16) return take_short_rows<8, T>(plane);
    if (dense_bytes > 16 && dense_bytes <= 32) return take_short_rows<16, T>(plane);
    if (dense_bytes > 32 && dense_bytes <= 64) return take_short_rows<32, T>(plane);
  }
  if (kind != Transfer::take && dense_bytes > 0 && plane.length <= 4) {
    // Too short to be shared out, and a loop of known bounds unrolls.
    for (std::int64_t row = 0; row < plane.rows; ++row) {
      T* cells = plane.cells_of<T>(row, plane.index_of(row));
      T* other = plane.other_of<T>(row);
      for (int i = 0; i < 4 && i < plane.length; ++i) transfer_one<kind>(cells[i], other[i]);
    }
    return true;
  }
  const auto is_due = [&](std::int64_t index) {
    return kind == Transfer::take ? plane.allows(index) : plane.shares.own(index);
  };
  // The hardware cannot guess the next row, and needs a few lines of it to pick up the rest.
  const std::int64_t fetched = std::clamp<std::int64_t>(dense_bytes, 1, 512);
  const std::int64_t ahead = dense_bytes > 1024 ? 2 : 12;
  for (std::int64_t row = 0; row < plane.rows; ++row) {
    if (row + ahead < plane.rows && is_due(plane.index_of(row + ahead))) {
      const auto* next = reinterpret_cast<const char*>(
          plane.cells_of<T>(row + ahead, plane.index_of(row + ahead)));
      for (std::int64_t at = 0; at < fetched; at += 64) __builtin_prefetch(next + at);
    }
    const std::int64_t index = plane.index_of(row);
    if (!is_due(index)) {
      if (kind == Transfer::take) return false;
      continue;
    }
    T* cells = plane.cells_of<T>(row, index);
    T* other = plane.other_of<T>(row);
    if (dense_bytes > 16) {
      transfer_dense_row<kind>(cells, other, plane.length);
      continue;
    }
    for (std::int64_t i = 0; i < plane.length; ++i) {
      transfer_one<kind>(cells[i * table_stride], other[i * other_stride]);
    }
  }
  return true;
}

/// A plane each of whose elements has its own index.
template <Transfer kind, class T>
bool transfer_elements(const Plane plane) {
  // Lanes of the table follow each other, but are read in an order that hides it from the hardware.
  const std::int64_t lane = plane.between[table_operand];
  const bool prefetches = plane.step == 1 && lane >= 256 && lane <= 1 << 15;
  const auto run = [&](auto other_stride, auto table_stride, auto index_stride, auto step) {
    for (std::int64_t row = 0; row < plane.rows; ++row) {
      T* other = plane.other_of<T>(row);
      T* cells = plane.cells_of<T>(row, 0);
      const std::int64_t* indices = plane.indices + row * plane.between[index_operand];
      const auto move = [&](std::int64_t begin, std::int64_t end) {
#pragma GCC unroll 4
        for (std::int64_t i = begin; i < end; ++i) {
          const std::int64_t index = indices[i * index_stride];
          if (kind == Transfer::take && !plane.allows(index)) return false;
          transfer_one<kind>(cells[i * table_stride + index * step], other[i * other_stride]);
        }
        return true;
      };
      std::int64_t done = 0;
      if (table_stride == 0 && prefetches && row + 1 < plane.rows) {
        constexpr std::int64_t line = 64 / sizeof(T);
        for (; done + line <= std::min(plane.length, lane); done += line) {
          __builtin_prefetch(cells + lane + done);
          if (!move(done, done + line)) return false;
        }
      }
      if (!move(done, plane.length)) return false;
    }
    return true;
  };
  const auto [other_stride, table_stride, index_stride] = plane.along;
  if (other_stride == 1 && table_stride == 0 && index_stride == 1 && plane.step == 1) {
    constexpr std::integral_constant<std::int64_t, 1> one;
    return run(one, std::integral_constant<std::int64_t, 0>(), one, one);
  }
  return run(other_stride, table_stride, index_stride, plane.step);
}

using PlaneKernel = bool (*)(Plane);

template <Transfer kind, class T>
PlaneKernel kernel_of(bool by_rows) {
  return by_rows ? transfer_rows<kind, T> : transfer_elements<kind, T>;
}

template <Transfer kind>
PlaneKernel kernel_by_size(DType dtype, bool by_rows) {
  const std::int64_t bytes = itemsize(dtype);
  if (bytes == 1) return kernel_of<kind, std::uint8_t>(by_rows);
  if (bytes == 2) return kernel_of<kind, std::uint16_t>(by_rows);
  return bytes == 4 ? kernel_of<kind, std::uint32_t>(by_rows)
                    : kernel_of<kind, std::uint64_t>(by_rows);
}

PlaneKernel kernel_for(Transfer kind, DType dtype, bool by_rows) {
  if (kind == Transfer::take) return kernel_by_size<Transfer::take>(dtype, by_rows);
  if (kind == Transfer::put) return kernel_by_size<Transfer::put>(dtype, by_rows);
  // clang-format off
  switch (dtype) {
    case boolean: return kernel_of<Transfer::add, bool>(by_rows);
    case f16:     return kernel_of<Transfer::add, Float16>(by_rows);
    case bf16:    return kernel_of<Transfer::add, BFloat16>(by_rows);
    case f32:     return kernel_of<Transfer::add, float>(by_rows);
    case f64:     return kernel_of<Transfer::add, double>(by_rows);
    default:      return kernel_by_size<Transfer::add>(dtype, by_rows);
  }
  // clang-format on
}

/// A planned transfer, of which a thread runs a part.
struct Job {
  const kernel::Loop& loop;
  const Cells& cells;
  const NDArray& other;
  PlaneKernel run_plane;
  mutable std::atomic<bool> has_stopped = false;

  /// Runs the positions whose index along `axis` of the loop lies in [begin, end).
  void run(int axis, std::int64_t begin, std::int64_t end, Shares shares) const {
    std::int64_t extents[max_rank + 1];
    extents[1] = 1;
    std::copy_n(loop.extents, loop.rank, extents);
    extents[axis] = end - begin;
    Plane plane{.length = extents[0],
                .rows = extents[1],
                .step = cells.step,
                .last_index = cells.last_index,
                .shares = shares};
    for (int k = 0; k < 3; ++k) {
      plane.along[k] = loop.strides[k][0];
      plane.between[k] = loop.rank > 1 ? loop.strides[k][1] : 0;
    }
    const auto run_at = [&](const auto& offset_of) {
      const auto start = [&](int k) { return offset_of(k) + begin * loop.strides[k][axis]; };
      plane.other = kernel::advance(other.raw_data(), other.dtype(), start(other_operand));
      plane.table = kernel::advance(cells.table, other.dtype(), start(table_operand));
      plane.indices = cells.indices + start(index_operand);
      if (!run_plane(plane)) has_stopped = true;
    };
    if (loop.rank <= 2) return run_at([](int /*operand*/) { return 0; });

    kernel::Loop planes = loop;
    std::copy_n(extents, loop.rank, planes.extents);
    planes.extents[0] = planes.extents[1] = 1;
    kernel::Cursor cursor(planes, 0);
    for (std::int64_t left = planes.size(); left > 0; --left, cursor.next()) {
      run_at([&](int operand) { return cursor.offset(operand); });
    }
  }
};

/// The outermost axis that is long enough to share out evenly.
int axis_to_divide(const kernel::Loop& loop) {
  int axis = loop.rank - 1;
  const std::int64_t enough = std::int64_t{4} * num_threads();
  while (axis > 0 && loop.extents[axis] < std::min(enough, loop.extents[axis - 1])) --axis;
  return axis;
}

}  // namespace

bool transfer(Transfer kind, const Cells& cells, const NDArray& other, int axis) {
  if (other.size() == 0) return true;
  const bool reads = kind == Transfer::take;
  kernel::Loop loop(other.shape());
  loop.add(other.strides());
  loop.add(cells.table_strides);
  loop.add(cells.index_strides);
  // Broadcast values say nothing about a good order, so the table's layout decides in their place.
  Strides reach = cells.table_strides;
  if (!reads) reach[axis] = cells.step;
  loop.add(reads ? other.strides() : reach);
  loop.sort_axes();
  loop.operands = 3;
  loop.merge_axes();

  const bool by_rows = loop.strides[index_operand][0] == 0;
  const Job job{loop, cells, other, kernel_for(kind, other.dtype(), by_rows)};
  const std::int64_t row_bytes = by_rows ? loop.extents[0] * itemsize(other.dtype()) : 0;
  const std::int64_t work = other.size() * (row_bytes >= 64 ? 1 : 4);

  // Where cells repeat along the divided axis, threads must not write its parts at once.
  const int divided = axis_to_divide(loop);
  const std::int64_t extent = loop.extents[divided];
  if (reads || loop.strides[table_operand][divided] != 0) {
    kernel::parallel_for(extent, work / extent, [&](std::int64_t begin, std::int64_t end) {
      job.run(divided, begin, end, {});
    });
  } else if (row_bytes >= 128) {
    // Each thread then reads every index, and writes only the rows of its own share.
    const auto count = static_cast<std::uint64_t>(num_threads());
    kernel::parallel_for(
        num_threads(), work / num_threads(), [&](std::int64_t first, std::int64_t last) {
          job.run(divided, 0, extent,
                  {static_cast<std::uint64_t>(first), static_cast<std::uint64_t>(last), count});
        });
  } else {
    job.run(divided, 0, extent, {});
  }
  return !job.has_stopped;
}

}  // namespace nd::detail
