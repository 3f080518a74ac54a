// Indexing by masks.

#include <nd/kernel/arrays.h>
#include <nd/kernel/dtypes.h>
#include <nd/kernel/fail.h>
#include <nd/kernel/map.h>
#include <nd/kernel/parallel.h>
#include <nd/ops/arithmetic.h>
#include <nd/ops/compare.h>
#include <nd/ops/index.h>
#include <nd/ops/shape.h>

#include <algorithm>
#include <numeric>

#include "index/gather.h"
#include "index/kernels.h"

namespace nd {
namespace {

using detail::index_kernels;

/// A mask as row-major bytes, in chunks that threads can work on apart.
class Chunks {
 public:
  static constexpr std::int64_t length = 8192;

  explicit Chunks(const NDArray& mask) : mask_(mask.as(boolean).contiguous()) {}

  [[nodiscard]] std::int64_t count() const { return kernel::ceil_div(mask_.size(), length); }
  [[nodiscard]] std::span<const std::uint8_t> operator[](std::int64_t chunk) const {
    return {static_cast<const std::uint8_t*>(mask_.raw_data()) + chunk * length,
            static_cast<std::size_t>(std::min(length, mask_.size() - chunk * length))};
  }
  [[nodiscard]] std::int64_t selected_in(std::int64_t chunk) const {
    return index_kernels().count_selected((*this)[chunk].data(), std::ssize((*this)[chunk]));
  }

 private:
  NDArray mask_;
};

/// A vector of what `mask` selects. `compress(out, selected, first, bytes)` fills in one chunk.
template <class Compress>
NDArray select_by_chunks(const NDArray& mask, DType dtype, const Compress& compress) {
  const Chunks chunks(mask);
  std::vector<std::int64_t> totals(static_cast<std::size_t>(chunks.count()) + 1);
  std::int64_t* starts = totals.data();
  kernel::parallel_for(chunks.count(), Chunks::length / 8,
                       [&](std::int64_t begin, std::int64_t end) {
                         for (std::int64_t k = begin; k < end; ++k)
                           starts[k + 1] = chunks.selected_in(k);
                       });
  std::partial_sum(totals.begin(), totals.end(), totals.begin());
  NDArray out({totals.back()}, dtype);
  kernel::parallel_for(chunks.count(), Chunks::length, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t k = begin; k < end; ++k) {
      if (starts[k] == starts[k + 1]) continue;
      compress(kernel::advance(out.raw_data(), dtype, starts[k]), starts[k + 1] - starts[k],
               k * Chunks::length, chunks[k]);
    }
  });
  return out;
}

void check_leading(std::string_view op, const NDArray& a, const NDArray& mask) {
  if (mask.rank() > a.rank() ||
      !std::equal(mask.shape().begin(), mask.shape().end(), a.shape().begin())) {
    fail<ShapeError>("{}: the mask's shape {} must be that of the leading axes of {}", op,
                     mask.shape(), a.shape());
  }
}

NDArray overwrite_where(std::string_view op, const NDArray& a, const NDArray& condition,
                        Operand replacement) {
  kernel::check_writable(op, a);
  const NDArray values = detail::converted_for(op, a, replacement);
  for (const NDArray* input : {&condition, &values}) {
    static_cast<void>(kernel::broadcast_strides(op, *input, a.shape()));  // Names `op` if it fails.
  }
  return where(condition, values, a, a);
}

bool is_set(std::uint8_t byte) { return byte != 0; }

}  // namespace

NDArray flatnonzero(const NDArray& a) {
  return select_by_chunks(
      a, i64, [](void* out, std::int64_t selected, std::int64_t first, auto mask) {
        index_kernels().compress_positions(static_cast<std::int64_t*>(out), selected, first,
                                           mask.data(), std::ssize(mask));
      });
}

std::vector<NDArray> nonzero(const NDArray& a) {
  if (a.rank() == 0) fail<ShapeError>("nonzero: an array of rank 0 has no coordinates");
  if (a.rank() == 1) return {flatnonzero(a)};
  return unstack(detail::coordinates_of(flatnonzero(a), a.shape()));
}

NDArray argwhere(const NDArray& a) { return detail::coordinates_of(flatnonzero(a), a.shape()).t(); }

std::int64_t first_index(const NDArray& mask) {
  const Chunks chunks(mask);
  for (std::int64_t k = 0; k < chunks.count(); ++k) {
    if (chunks.selected_in(k) == 0) continue;
    const auto bytes = chunks[k];
    return k * Chunks::length + (std::find_if(bytes.begin(), bytes.end(), is_set) - bytes.begin());
  }
  return -1;
}

std::int64_t last_index(const NDArray& mask) {
  const Chunks chunks(mask);
  for (std::int64_t k = chunks.count() - 1; k >= 0; --k) {
    if (chunks.selected_in(k) == 0) continue;
    const auto bytes = chunks[k];
    return k * Chunks::length +
           (bytes.rend() - std::find_if(bytes.rbegin(), bytes.rend(), is_set)) - 1;
  }
  return -1;
}

NDArray masked_select(const NDArray& a, const NDArray& mask) {
  check_leading("masked_select", a, mask);
  if (mask.rank() < a.rank()) {
    return detail::take_slices("masked_select",
                               detail::by_position(a, mask.rank(), flatnonzero(mask)), a);
  }
  const NDArray values = a.contiguous();
  const auto compress = index_kernels().compress[kernel::size_index(itemsize(a.dtype()))];
  return select_by_chunks(
      mask, a.dtype(), [&](void* out, std::int64_t selected, std::int64_t first, auto bytes) {
        compress(out, selected, kernel::advance(values.raw_data(), a.dtype(), first), bytes.data(),
                 std::ssize(bytes));
      });
}

NDArray masked_assign(const NDArray& a, const NDArray& mask, Operand values) {
  constexpr std::string_view op = "masked_assign";
  check_leading(op, a, mask);
  const bool is_same_for_all = values.array() == nullptr || values.array()->rank() == 0;
  if (is_same_for_all && mask.rank() == a.rank()) return overwrite_where(op, a, mask, values);
  detail::put_slices(op, detail::Transfer::put,
                     detail::by_position(a, mask.rank(), flatnonzero(mask)), a, values);
  return a;
}

NDArray compress(const NDArray& a, const NDArray& mask, Int axis) {
  const int place = normalize_axis("compress", axis, a.shape());
  if (mask.shape() != Shape{a.shape()[place]}) {
    fail<ShapeError>("compress: axis {} of shape {} needs a mask of shape [{}], not {}", axis.value,
                     a.shape(), a.shape()[place], mask.shape());
  }
  return detail::take_slices("compress", {a, flatnonzero(mask), place}, a);
}

NDArray replace_where(const NDArray& a, const NDArray& condition, Operand replacement) {
  return overwrite_where("replace_where", a, condition, replacement);
}

NDArray apply_mask(const NDArray& a, const NDArray& mask) {
  if (!is_floating(a.dtype())) {
    kernel::check_output("apply_mask", a, broadcast_shapes(a.shape(), mask.shape(), "apply_mask"),
                         promote(a.dtype(), mask.dtype()));
    return multiply(a, mask, a);
  }
  const DType dtype = kernel::compute_dtype(a.dtype());
  kernel::map("apply_mask", {dtype == f64 ? index_kernels().mask_f64 : index_kernels().mask_f32},
              {kernel::updates(a, dtype), kernel::reads(mask, dtype)});
  return a;
}

}  // namespace nd
