// Indexing by integer arrays.

#include "index/gather.h"

#include "core/elements.h"
#include <nd/core/function_ref.h>
#include <nd/kernel/arrays.h>
#include <nd/kernel/fail.h>
#include <nd/kernel/map.h>
#include <nd/ops/create.h>
#include <nd/ops/index.h>

namespace nd {
namespace {

using detail::Cells;
using detail::Indexed;
using detail::Transfer;

/// `dims` with `inserted` in the place of `axis`.
template <class Tag>
Dims<Tag> spliced(Dims<Tag> dims, int axis, const Dims<Tag>& inserted) {
  dims.erase(axis);
  for (int k = 0; k < inserted.rank(); ++k) dims.insert(axis + k, inserted[k]);
  return dims;
}

Shape slices_shape(const Indexed& at) {
  return spliced(at.table.shape(), at.axis, at.indices.shape());
}

Cells slices_cells(const Indexed& at) {
  const Strides fixed = Strides::filled(at.indices.rank(), 0);
  return {
      .table = at.table.raw_data(),
      .table_strides = spliced(at.table.strides(), at.axis, fixed),
      .step = at.table.strides()[at.axis],
      .indices = at.indices.data<const std::int64_t>(),
      .index_strides = spliced(Strides::filled(at.table.rank(), 0), at.axis, at.indices.strides()),
      .last_index = at.last_index};
}

Indexed along_axis(std::string_view op, const NDArray& a, const NDArray& indices, Int axis) {
  const int place = normalize_axis(op, axis, a.shape());
  return {a, detail::checked_indices(op, indices, a.shape()[place]), place};
}

Indexed in_row_major(std::string_view op, const NDArray& a, const NDArray& indices) {
  return detail::by_position(a, a.rank(), detail::checked_indices(op, indices, a.size()));
}

/// The shape that `take_along_axis` gives.
Shape lanes_shape(std::string_view op, const Indexed& at) {
  const Shape& table = at.table.shape();
  Shape shape = at.indices.shape();
  bool fits = shape.rank() == table.rank();
  for (int axis = 0; fits && axis < shape.rank(); ++axis) {
    if (axis == at.axis || table[axis] == 1) continue;
    fits = shape[axis] == 1 || shape[axis] == table[axis];
    shape[axis] = table[axis];
  }
  if (!fits) {
    fail<ShapeError>(
        "{}: indices {} must have the rank of {} and broadcast with it on every axis but {}", op,
        at.indices.shape(), table, at.axis);
  }
  return shape;
}

Cells lanes_cells(std::string_view op, const Indexed& at, const Shape& shape) {
  Strides strides = at.table.strides();
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (axis == at.axis || at.table.shape()[axis] == 1) strides[axis] = 0;
  }
  return {.table = at.table.raw_data(),
          .table_strides = strides,
          .step = at.table.strides()[at.axis],
          .indices = at.indices.data<const std::int64_t>(),
          .index_strides = kernel::broadcast_strides(op, at.indices, shape),
          .last_index = at.last_index};
}

/// Reads `cells` into `out`, or into a new array laid out like the table where it has that rank.
/// The result is not `defined` if an unchecked index was out of range.
NDArray read_cells(std::string_view op, const Cells& cells, const Shape& shape, const Indexed& from,
                   const NDArray& source, Out out) {
  const NDArray* given = out.array();
  if (given != nullptr) kernel::check_output(op, *given, shape, source.dtype());
  // Writing across the grain of the source is slower than a second, transposing pass.
  const auto is_f_only = [](const NDArray& a) {
    return !a.is_contiguous() && a.is_contiguous(Order::f);
  };
  const bool is_direct = given != nullptr && given->dtype() == source.dtype() &&
                         is_f_only(*given) == is_f_only(source) &&
                         !kernel::may_overlap(*given, source) &&
                         !kernel::may_overlap(*given, from.indices);
  const bool keeps_order = shape.rank() == from.table.rank() && !source.is_contiguous();
  NDArray result = is_direct     ? *given
                   : keeps_order ? kernel::allocate_like(from.table, shape, source.dtype())
                                 : NDArray(shape, source.dtype());
  if (!detail::transfer(Transfer::take, cells, result, from.axis)) return {};
  if (is_direct) kernel::mark_written(result);
  return is_direct || given == nullptr ? result : NDArray(*given).assign(result);
}

/// Returns `read` of `a` at `indices`. Nobody sees a new array until it is returned, so its indices
/// can be checked as they are followed, which saves a pass. A negative or bad one starts it over.
NDArray read_along(std::string_view op, const NDArray& a, const NDArray& indices, Int axis, Out out,
                   FunctionRef<NDArray(const Indexed&)> read) {
  if (out.array() == nullptr && a.size() > 0 && indices.dtype() == i64 && indices.is_contiguous()) {
    const int place = normalize_axis(op, axis, a.shape());
    NDArray result = read({a, indices, place, static_cast<std::uint64_t>(a.shape()[place] - 1)});
    if (result.defined()) return result;
  }
  return read(along_axis(op, a, indices, axis));
}

NDArray apart_from(const NDArray& target, const NDArray& a) {
  return kernel::may_overlap(target, a) ? a.dup() : a;
}

/// `values` as an array of `shape` that can be written to `target`.
NDArray values_for(std::string_view op, Transfer kind, const NDArray& target, Operand values,
                   const Shape& shape) {
  kernel::check_writable(op, target);
  if (kind == Transfer::add) {
    const Operand both[] = {target, values};
    kernel::check_output(op, target, target.shape(), kernel::common_dtype(both));
  }
  const NDArray array = apart_from(target, detail::converted_for(op, target, values));
  return kernel::view(array, shape, kernel::broadcast_strides(op, array, shape));
}

NDArray put_lanes(std::string_view op, Transfer kind, const NDArray& a, const NDArray& indices,
                  Operand values, Int axis) {
  Indexed to = along_axis(op, a, indices, axis);
  const Shape shape = lanes_shape(op, to);
  if (spliced(shape, to.axis, {}) != spliced(a.shape(), to.axis, {})) {
    fail<ShapeError>("{}: indices {} must broadcast to {} on every axis but {}", op,
                     indices.shape(), a.shape(), to.axis);
  }
  const NDArray source = values_for(op, kind, a, values, shape);
  to.indices = apart_from(a, to.indices);
  detail::transfer(kind, lanes_cells(op, to, shape), source, to.axis);
  kernel::mark_written(a);
  return a;
}

}  // namespace

NDArray detail::take_slices(std::string_view op, const Indexed& from, const NDArray& source,
                            Out out) {
  return read_cells(op, slices_cells(from), slices_shape(from), from, source, out);
}

void detail::put_slices(std::string_view op, Transfer kind, const Indexed& to,
                        const NDArray& target, Operand values) {
  const NDArray source = values_for(op, kind, target, values, slices_shape(to));
  // With the indices along one axis, their order survives however the loop is arranged.
  const Indexed flat{to.table, apart_from(target, to.indices).ravel(), to.axis};
  transfer(kind, slices_cells(flat), source.reshape(slices_shape(flat)), to.axis);
  kernel::mark_written(target);
}

NDArray detail::converted_for(std::string_view op, const NDArray& target, Operand values) {
  if (values.array() != nullptr) return values.array()->as(target.dtype());
  check_fits(op, values.scalar(), target.dtype());
  return full({}, values.scalar(), target.dtype());
}

NDArray take(const NDArray& a, const NDArray& indices, Int axis, Out out) {
  return read_along("take", a, indices, axis, out,
                    [&](const Indexed& from) { return detail::take_slices("take", from, a, out); });
}

NDArray take(const NDArray& a, const NDArray& indices) {
  // For many indices, one copy costs less than working out where each element lies.
  if (a.is_contiguous() || indices.size() > a.size() / 4) return take(a.ravel(), indices, 0);
  return detail::take_slices("take", in_row_major("take", a, indices), a);
}

NDArray put(const NDArray& a, const NDArray& indices, Operand values, Int axis) {
  detail::put_slices("put", Transfer::put, along_axis("put", a, indices, axis), a, values);
  return a;
}

NDArray put(const NDArray& a, const NDArray& indices, Operand values) {
  detail::put_slices("put", Transfer::put, in_row_major("put", a, indices), a, values);
  return a;
}

NDArray scatter_add(const NDArray& a, const NDArray& indices, Operand values, Int axis) {
  constexpr std::string_view op = "scatter_add";
  detail::put_slices(op, Transfer::add, along_axis(op, a, indices, axis), a, values);
  return a;
}

NDArray scatter_add(const NDArray& a, const NDArray& indices, Operand values) {
  constexpr std::string_view op = "scatter_add";
  detail::put_slices(op, Transfer::add, in_row_major(op, a, indices), a, values);
  return a;
}

NDArray delete_at(const NDArray& a, const NDArray& indices, Int axis) {
  const Indexed at = along_axis("delete_at", a, indices, axis);
  return compress(a, put(ones({a.shape()[at.axis]}, boolean), at.indices, false, 0), at.axis);
}

NDArray bincount(const NDArray& indices, Int bins) {
  constexpr std::string_view op = "bincount";
  if (bins.value < 0) fail("{}: the number of bins is negative: {}", op, bins.value);
  const NDArray checked = detail::checked_indices(op, indices, bins, detail::Negatives::refuse);
  NDArray counts = zeros({bins}, i64);
  detail::put_slices(op, Transfer::add, {counts, checked}, counts, 1);
  return counts;
}

NDArray take_along_axis(const NDArray& a, const NDArray& indices, Int axis, Out out) {
  constexpr std::string_view op = "take_along_axis";
  return read_along(op, a, indices, axis, out, [&](const Indexed& from) {
    const Shape shape = lanes_shape(op, from);
    return read_cells(op, lanes_cells(op, from, shape), shape, from, a, out);
  });
}

NDArray put_along_axis(const NDArray& a, const NDArray& indices, Operand values, Int axis) {
  return put_lanes("put_along_axis", Transfer::put, a, indices, values, axis);
}

NDArray scatter_add_along_axis(const NDArray& a, const NDArray& indices, Operand values, Int axis) {
  return put_lanes("scatter_add_along_axis", Transfer::add, a, indices, values, axis);
}

}  // namespace nd
