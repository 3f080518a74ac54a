#include <nd/kernel/arrays.h>
#include <nd/kernel/fail.h>
#include <nd/kernel/parallel.h>
#include <nd/ops/create.h>
#include <nd/parameters.h>

#include <cstring>
#include <map>

#include "core/elements.h"

namespace nd {

struct ParameterSet::Contents {
  NDArray values;
  NDArray gradients;
  std::vector<Segment> segments;
  std::vector<std::vector<bool>> is_touched;  // by segment, then by row
  std::map<std::string, std::size_t, std::less<>> indices;

  Segment& at(std::string_view op, std::size_t segment) {
    if (segment >= segments.size()) {
      fail<IndexError>("{}: there is no segment {} among {}", op, segment, segments.size());
    }
    return segments[segment];
  }

  void touch(std::size_t segment, std::int64_t row) {
    auto flag = is_touched[segment][static_cast<std::size_t>(row)];
    if (!flag) segments[segment].touched_rows.push_back(row);
    flag = true;
  }
};

namespace {

constexpr std::int64_t alignment_bytes = 64;

Strides strides_of(const ParameterSpec& spec) {
  const AxisList& order = spec.axis_order;
  const int rank = spec.shape.rank();
  if (spec.row_sparse && (rank == 0 || (!order.empty() && order[0] != 0))) {
    fail<ShapeError>("ParameterSet: '{}' is row-sparse, so it needs an axis 0 that is its slowest",
                     spec.name);
  }
  if (order.empty()) return dense_strides(spec.shape);

  Strides strides = Strides::filled(rank, -1);
  std::int64_t stride = 1;
  for (int position = order.rank() - 1; position >= 0; --position) {
    const std::int64_t axis = order[position];
    if (order.rank() != rank || axis < 0 || axis >= rank || strides[axis] >= 0) {
      fail<ShapeError>("ParameterSet: the axis order {} of '{}' must list each axis of {} once",
                       order, spec.name, spec.shape);
    }
    strides[axis] = stride;
    stride *= spec.shape[axis];
  }
  return strides;
}

// The gaps are cleared too, so that neighbouring segments cost one call.
void zero_range(const NDArray& flat, std::int64_t begin, std::int64_t end) {
  if (begin == end) return;
  kernel::parallel_for(end - begin, 1, [&](std::int64_t first, std::int64_t last) {
    std::memset(kernel::advance(flat.raw_data(), flat.dtype(), begin + first), 0,
                static_cast<std::size_t>((last - first) * itemsize(flat.dtype())));
  });
}

}  // namespace

ParameterSet::ParameterSet() : ParameterSet(std::span<const ParameterSpec>()) {}

ParameterSet::ParameterSet(std::span<const ParameterSpec> specs, DType dtype)
    : contents_(std::make_shared<Contents>()) {
  if (!is_floating(dtype)) {
    fail<DTypeError>("ParameterSet: parameters must be floating-point, not {}", dtype);
  }
  Contents& set = *contents_;
  const std::int64_t alignment = alignment_bytes / itemsize(dtype);
  std::vector<const ParameterSpec*> owners;
  std::int64_t size = 0;
  for (const ParameterSpec& spec : specs) {
    const bool is_tied = !spec.tied_to.empty();
    const std::size_t segment = is_tied ? index(spec.tied_to) : owners.size();
    if (!set.indices.emplace(spec.name, segment).second) {
      fail("ParameterSet: the name '{}' is given twice", spec.name);
    }
    if (!is_tied) {
      owners.push_back(&spec);
      set.segments.push_back({.name = spec.name, .offset = size});
      checked_shape("ParameterSet: '" + spec.name + "'", spec.shape);
      size += kernel::round_up(element_count(spec.shape), alignment);
      checked_shape("ParameterSet", {size});
    } else if (spec.shape != owners[segment]->shape) {
      fail<ShapeError>("ParameterSet: '{}' of shape {} cannot be tied to '{}' of shape {}",
                       spec.name, spec.shape, spec.tied_to, owners[segment]->shape);
    }
    // One dense use of tied weights makes their gradient dense.
    Segment& shared = set.segments[segment];
    shared.row_sparse = spec.row_sparse && (!is_tied || shared.row_sparse);
    shared.frozen = shared.frozen || spec.frozen;
  }

  set.values = zeros({size}, dtype);
  set.gradients = zeros({size}, dtype);
  for (std::size_t k = 0; k < owners.size(); ++k) {
    Segment& segment = set.segments[k];
    const Shape& shape = owners[k]->shape;
    const Strides strides = strides_of(*owners[k]);
    segment.value = kernel::view(set.values, shape, strides, segment.offset);
    segment.gradient = kernel::view(set.gradients, shape, strides, segment.offset);
    set.is_touched.emplace_back(segment.row_sparse ? static_cast<std::size_t>(shape[0]) : 0);
  }
}

Parameter ParameterSet::operator[](std::string_view name) const {
  const Segment& segment = contents_->segments[index(name)];
  return {segment.value, segment.gradient};
}

std::size_t ParameterSet::index(std::string_view name) const {
  const auto found = contents_->indices.find(name);
  if (found != contents_->indices.end()) return found->second;
  std::string known;
  for (const auto& entry : contents_->indices) known += (known.empty() ? "" : ", ") + entry.first;
  fail("ParameterSet: no array is called '{}'. Known: {}", name, known);
}

std::span<const Segment> ParameterSet::segments() const { return contents_->segments; }

const NDArray& ParameterSet::values() const { return contents_->values; }

const NDArray& ParameterSet::gradients() const { return contents_->gradients; }

std::int64_t ParameterSet::count() const {
  std::int64_t total = 0;
  for (const Segment& segment : contents_->segments) total += segment.value.size();
  return total;
}

void ParameterSet::set_frozen(std::string_view name, bool frozen) {
  contents_->segments[index(name)].frozen = frozen;
}

void ParameterSet::touch_rows(std::size_t segment, const NDArray& rows) {
  const Segment& target = contents_->at("touch_rows", segment);
  if (!is_integer(rows.dtype())) {
    fail<DTypeError>("touch_rows: rows must be integers, not {}", rows.dtype());
  }
  const std::int64_t height = target.value.dim(0);
  const NDArray dense = rows.as(i64).contiguous();
  const std::span list(dense.data<const std::int64_t>(), static_cast<std::size_t>(dense.size()));
  const std::int64_t lowest = is_unsigned(rows.dtype()) ? 0 : -height;
  for (const std::int64_t row : list) {
    if (row < lowest || row >= height) {
      fail<IndexError>("touch_rows: row {} is outside '{}', which has {}", row, target.name,
                       height);
    }
  }
  if (!target.row_sparse) return;
  for (const std::int64_t row : list) contents_->touch(segment, row < 0 ? row + height : row);
}

void ParameterSet::touch_all_rows(std::size_t segment) {
  const Segment& target = contents_->at("touch_all_rows", segment);
  if (!target.row_sparse) return;
  for (std::int64_t row = 0; row < target.value.dim(0); ++row) contents_->touch(segment, row);
}

void ParameterSet::zero_gradients() {
  Contents& set = *contents_;
  std::int64_t dense_from = 0;
  for (std::size_t k = 0; k < set.segments.size(); ++k) {
    Segment& segment = set.segments[k];
    if (!segment.row_sparse || segment.value.size() == 0) continue;
    zero_range(set.gradients, dense_from, segment.offset);
    dense_from = segment.offset + segment.value.size();
    const std::int64_t width = segment.value.size() / segment.value.dim(0);
    for (const std::int64_t row : segment.touched_rows) {
      zero_range(set.gradients, segment.offset + row * width, segment.offset + (row + 1) * width);
      set.is_touched[k][static_cast<std::size_t>(row)] = false;
    }
    segment.touched_rows.clear();
  }
  zero_range(set.gradients, dense_from, set.gradients.size());
  kernel::mark_written(set.gradients);
}

}  // namespace nd
