#include <nd/kernel/parallel.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "io/csv/cells.h"
#include "io/formats.h"

namespace nd::io {
namespace {

std::string header_cell(std::string_view name) {
  std::string cell = guard_name(name);
  if (cell.find_first_of("\",;|# \t\r\n") == std::string::npos) return cell;
  std::string quoted = "\"";
  for (const char c : cell) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

template <class T>
void format_rows(const NDArray& rows, char delimiter, std::string& text) {
  constexpr std::int64_t longest_cell = 26;
  const NDArray dense = rows.as(dtype_of<T>).contiguous();
  const T* value = dense.data<const T>();
  text.resize(dense.size() * longest_cell);
  char* next = text.data();
  for (std::int64_t row = 0; row < dense.dim(0); ++row) {
    for (std::int64_t left = dense.dim(1); left > 0; --left, ++value) {
      // The sign of a NaN means nothing, and a spreadsheet takes "-nan" for a formula.
      next = std::isnan(*value) ? std::copy_n("nan", 3, next)
                                : std::to_chars(next, next + longest_cell - 1, *value).ptr;
      *next++ = left > 1 ? delimiter : '\n';
    }
  }
  text.resize(next - text.data());
}

void write_rows(OutputFile& file, const NDArray& matrix, char delimiter) {
  const DType dtype = matrix.dtype();
  const auto format = dtype == f64         ? format_rows<double>
                      : is_floating(dtype) ? format_rows<float>
                      : dtype == u64       ? format_rows<std::uint64_t>
                                           : format_rows<std::int64_t>;
  // Threads format a batch of blocks, which is then written in order.
  constexpr std::int64_t cells_per_block = 8192, blocks_per_batch = 32;
  const std::int64_t rows = matrix.dim(0);
  const std::int64_t block_rows = kernel::ceil_div(cells_per_block, matrix.dim(1));
  std::vector<std::string> blocks;
  for (std::int64_t top = 0; top < rows; top += block_rows * blocks_per_batch) {
    blocks.resize(std::min(blocks_per_batch, kernel::ceil_div(rows - top, block_rows)));
    kernel::parallel_for(
        std::ssize(blocks), kernel::work_per_thread, [&](std::int64_t begin, std::int64_t end) {
          for (std::int64_t block = begin; block < end; ++block) {
            const std::int64_t first = top + block * block_rows;
            format(matrix(range(first, first + block_rows)), delimiter, blocks[block]);
          }
        });
    for (const std::string& block : blocks) file.write(block);
  }
}

}  // namespace

void write_csv(OutputFile& file, const NDArray& values, const std::vector<std::string>& names,
               char delimiter) {
  if (values.rank() > 2) {
    fail<ShapeError>("{}: a table has at most 2 axes, and the shape is {}", file.label(),
                     values.shape());
  }
  const NDArray matrix = values.rank() == 2 ? values : values.reshape({values.size(), 1});
  if (!names.empty() && std::ssize(names) != matrix.dim(1)) {
    fail<ShapeError>("{}: there are {} names for {} columns", file.label(), names.size(),
                     matrix.dim(1));
  }
  for (std::size_t i = 0; i < names.size(); ++i) {
    file.write(header_cell(names[i]) + (i + 1 < names.size() ? delimiter : '\n'));
  }
  if (matrix.size() > 0) write_rows(file, matrix, delimiter);
}

}  // namespace nd::io
