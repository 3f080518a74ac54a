#include <nd/kernel/fail.h>
#include <nd/nn/functions.h>
#include <nd/ops/compare.h>
#include <nd/ops/create.h>
#include <nd/ops/index.h>
#include <nd/ops/shape.h>

#include "autograd/graph.h"

namespace nd::nn {
namespace {

/// A result that has the elements of `x` in the same row-major order.
Variable reshaped(std::string_view name, const Variable& x, NDArray y) {
  return record(name, std::move(y), {x},
                [shape = x.shape()](Backward& b) { b.add(0, b.gradient().reshape(shape)); });
}

/// A result whose gradient needs only what `Backward::add` does anyway.
Variable passed_on(std::string_view name, const Variable& x, NDArray y) {
  return record(name, std::move(y), {x}, [](Backward& b) { b.add(0, std::move(b.gradient())); });
}

std::vector<NDArray> values_of(const std::vector<Variable>& variables) {
  std::vector<NDArray> values;
  values.reserve(variables.size());
  for (const Variable& variable : variables) values.push_back(variable.value());
  return values;
}

/// A result in which part `i` is `places[i]` along `axis`.
Variable joined(std::string_view name, NDArray y, const std::vector<Variable>& parts, Int axis,
                std::vector<Index> places) {
  const std::vector<Term> inputs(parts.begin(), parts.end());
  return record(name, std::move(y), inputs, [axis, places = std::move(places)](Backward& b) {
    for (std::size_t i = 0; i < places.size(); ++i) b.add(i, b.gradient().slice(axis, places[i]));
  });
}

}  // namespace

// Slices add into one shared gradient, so taking every step of a sequence costs linear time.
Variable Variable::slice(std::span<const Index> indices) const {
  return record("slice", value().slice(indices), {*this},
                [indices = std::vector(indices.begin(), indices.end())](Backward& b) {
                  b.total(0).slice(indices).addi(b.gradient());
                });
}

Variable Variable::slice(Int axis, Index index) const {
  return record("slice", value().slice(axis, index), {*this},
                [axis, index](Backward& b) { b.total(0).slice(axis, index).addi(b.gradient()); });
}

Variable Variable::t() const {
  return record("t", value().t(), {*this}, [](Backward& b) { b.add(0, b.gradient().t()); });
}

Variable Variable::permute(const AxisList& axes) const {
  return record("permute", value().permute(axes), {*this}, [axes](Backward& b) {
    AxisList inverse = axes;
    for (int k = 0; k < axes.rank(); ++k)
      inverse[axes[k] < 0 ? axes[k] + axes.rank() : axes[k]] = k;
    b.add(0, b.gradient().permute(inverse));
  });
}

Variable Variable::swap_axes(Int first, Int second) const {
  return record("swap_axes", value().swap_axes(first, second), {*this},
                [first, second](Backward& b) { b.add(0, b.gradient().swap_axes(first, second)); });
}

Variable Variable::squeeze(const Axes& axes) const {
  return reshaped("squeeze", *this, value().squeeze(axes));
}

Variable Variable::expand_dims(Int axis) const {
  return reshaped("expand_dims", *this, value().expand_dims(axis));
}

Variable Variable::reshape(const Shape& shape) const {
  return reshaped("reshape", *this, value().reshape(shape));
}

Variable Variable::broadcast_to(const Shape& shape) const {
  return passed_on("broadcast_to", *this, value().broadcast_to(shape));
}

Variable Variable::astype(DType dtype) const {
  return passed_on("astype", *this, value().astype(dtype));
}

Variable concat(const std::vector<Variable>& parts, Int axis) {
  NDArray y = nd::concat(values_of(parts), axis);
  std::vector<Index> places;
  std::int64_t start = 0;
  for (const Variable& part : parts) {
    places.emplace_back(range(start, start + part.dim(axis)));
    start += part.dim(axis);
  }
  return joined("concat", std::move(y), parts, axis, std::move(places));
}

Variable stack(const std::vector<Variable>& parts, Int axis) {
  std::vector<Index> places;
  for (std::size_t i = 0; i < parts.size(); ++i) places.emplace_back(i);
  return joined("stack", nd::stack(values_of(parts), axis), parts, axis, std::move(places));
}

Variable take(const Variable& x, const NDArray& indices, Int axis) {
  return record("take", nd::take(x.value(), indices, axis), {x},
                [indices = Saved(indices), axis](Backward& b) {
                  if (axis == 0) return b.add_rows(0, *indices, b.gradient());
                  scatter_add(b.total(0), *indices, b.gradient(), axis);
                });
}

Variable take(const Variable& x, const NDArray& indices) {
  return record("take", nd::take(x.value(), indices), {x}, [indices = Saved(indices)](Backward& b) {
    scatter_add(b.total(0), *indices, b.gradient());
  });
}

Variable take_along_axis(const Variable& x, const NDArray& indices, Int axis) {
  NDArray y = nd::take_along_axis(x.value(), indices, axis);
  Shape spread = y.shape();  // `x` may have been broadcast along the other axes
  spread[normalize_axis("take_along_axis", axis, spread)] = x.dim(axis);
  return record("take_along_axis", std::move(y), {x},
                [indices = Saved(indices), axis, spread](Backward& b) {
                  const NDArray& g = b.gradient();
                  b.add(0, scatter_add_along_axis(zeros(spread, g.dtype()), *indices, g, axis));
                });
}

Variable masked_select(const Variable& x, const NDArray& mask) {
  return record("masked_select", nd::masked_select(x.value(), mask), {x},
                [mask = Saved(mask), shape = x.shape()](Backward& b) {
                  b.add(0, masked_assign(zeros(shape, b.gradient().dtype()), *mask, b.gradient()));
                });
}

Variable index_add(const Variable& x, const NDArray& indices, const Variable& values, Int axis) {
  const NDArray copy = x.value().astype(promote(x.dtype(), values.dtype()));
  return record("index_add", scatter_add(copy, indices, values.value(), axis), {x, values},
                [indices = Saved(indices), axis](Backward& b) {
                  if (b.wants(1)) b.add(1, nd::take(b.gradient(), *indices, axis));
                  b.add(0, std::move(b.gradient()));
                });
}

Variable embedding(const NDArray& ids, const Variable& table,
                   std::optional<std::int64_t> padding_id) {
  if (!is_integer(ids.dtype())) {
    fail<DTypeError>("embedding: ids must be integers, not {}", ids.dtype());
  }
  if (table.rank() != 2) {
    fail<ShapeError>("embedding: the table must be a matrix, not of shape {}", table.shape());
  }
  const auto check = [&](std::string_view what, std::int64_t id) {
    if (id < 0 || id >= table.dim(0)) {
      fail<IndexError>("embedding: {} {} is outside [0, {})", what, id, table.dim(0));
    }
  };
  if (padding_id) check("padding id", *padding_id);
  if (ids.size() > 0) {
    check("id", ids.min().item<std::int64_t>());
    check("id", ids.max().item<std::int64_t>());
  }
  return record("embedding", nd::take(table.value(), ids, 0), {table},
                [ids = Saved(ids), padding_id](Backward& b) {
                  if (!padding_id) return b.add_rows(0, *ids, b.gradient());
                  const NDArray is_real = *ids != *padding_id;
                  b.add_rows(0, nd::masked_select(*ids, is_real),
                             nd::masked_select(b.gradient(), is_real));
                });
}

Variable zero_masked(const Variable& x, const NDArray& mask, Int feature_axis) {
  if (!mask.defined()) return x;
  const int axis = normalize_axis("mask", feature_axis, x.shape());
  Shape positions = x.shape();
  positions.erase(axis);
  if (mask.shape() != positions) {
    fail<ShapeError>("mask: input {} with its features on axis {} needs a mask of shape {}, not {}",
                     x.shape(), axis, positions, mask.shape());
  }
  return where(mask.expand_dims(axis), x, 0);
}

}  // namespace nd::nn
