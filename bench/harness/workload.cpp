#include <algorithm>
#include <cmath>

#include "bench/harness/state.h"

namespace nd::bench {
namespace {

AxisList in_order(int rank) {
  AxisList axes;
  for (int axis = 0; axis < rank; ++axis) axes.push_back(axis);
  return axes;
}

NDArray draw(Random& random, const Shape& shape, Values values) {
  if (values.dtype == boolean) return random.bernoulli(shape, 0.5);
  if (is_floating(values.dtype))
    return random.uniform(shape, values.low, values.high, values.dtype);
  return random.integers(shape, std::llround(values.low), std::llround(values.high), values.dtype);
}

}  // namespace

std::vector<Workload>& workloads() {
  static std::vector<Workload> all;
  return all;
}

void add(Group group, const std::string& name, std::function<void(Work&)> body) {
  workloads().push_back({.name = name, .group = group, .body = std::move(body)});
}

Family::Family(const char* name, void (*add_workloads)()) {
  add_workloads();
  for (Workload& workload : workloads()) {
    if (workload.family.empty()) workload.family = name;
  }
}

std::string short_count(std::int64_t count) {
  if (count % (1 << 20) == 0) return std::to_string(count >> 20) + "M";
  return count % (1 << 10) == 0 ? std::to_string(count >> 10) + "K" : std::to_string(count);
}

NDArray Input::view() const {
  std::vector<Index> slices;
  for (const std::int64_t step : steps) slices.emplace_back(range(none, none, step));
  return base.slice(slices).permute(order);
}

Work::State::State(const std::string& name, std::uint64_t seed, Timer on_time)
    : timer(on_time), varies(seed != 0), random(seed + std::hash<std::string>()(name)) {}

double Work::State::traffic(const Results& results) const {
  std::int64_t total = 0;
  for (const Input& input : inputs) total += input.view().size() * itemsize(input.base.dtype());
  for (const NDArray& result : results) total += result.size() * itemsize(result.dtype());
  return bytes.value_or(total);
}

std::int64_t Work::pick(std::int64_t count) {
  return state_.random.integers({}, 0, count).item<std::int64_t>();
}

std::int64_t Work::vary(std::int64_t extent) {
  return state_.varies ? (extent - extent / 4 + pick(extent / 2 + 1)) | 1 : extent;
}

Shape Work::any_shape(std::int64_t count) {
  Shape shape;
  for (std::int64_t axes = 2 + pick(4); axes > 1; --axes) {
    const auto even = std::llround(std::pow(count, 1.0 / static_cast<double>(axes)));
    shape.push_back(pick(3) == 0 ? 2 + pick(9) : (even / 2 + pick(even + 1)) | 1);
    count = count / shape.back() + 1;
  }
  shape.insert(static_cast<int>(pick(shape.rank() + 1)), count | 1);
  return shape;
}

NDArray Work::input(const Shape& shape, Values values) {
  return share(draw(state_.random, shape, values));
}

NDArray Work::any_view(const Shape& shape, Values values) {
  const int rank = shape.rank();
  Input input{.steps = Strides::filled(rank, 1), .order = in_order(rank)};
  for (int axis = 1; axis < rank; ++axis) std::swap(input.order[axis], input.order[pick(axis + 1)]);
  if (pick(2) == 0) input.steps[pick(rank)] = 2;
  if (pick(2) == 0) input.steps[pick(rank)] *= -1;
  Shape outer = shape;
  for (int axis = 0; axis < rank; ++axis) {
    outer[input.order[axis]] = shape[axis] * std::abs(input.steps[input.order[axis]]);
  }
  input.base = draw(state_.random, outer, values);
  return state_.inputs.emplace_back(input).view();
}

NDArray Work::share(const NDArray& array) {
  AxisList by_stride = in_order(array.rank());
  if (!array.is_contiguous()) {
    std::ranges::stable_sort(by_stride, {},
                             [&](auto axis) { return -std::abs(array.stride(axis)); });
  }
  AxisList order = by_stride;
  for (int place = 0; place < array.rank(); ++place) order[by_stride[place]] = place;
  state_.inputs.push_back({array.permute(by_stride), Strides::filled(array.rank(), 1), order});
  return array;
}

void Work::parameter(const std::string& name, double value) { state_.numbers[name] = value; }
void Work::parameter(const std::string& name, const std::string& value) {
  state_.words[name] = value;
}
void Work::flops(double count) { state_.flops = count; }
void Work::bytes(double count) { state_.bytes = count; }
void Work::tolerance(double relative) { state_.tolerance = relative; }
void Work::is_random() { state_.is_random = true; }

void Work::measure(FunctionRef<void()> op, FunctionRef<Results()> first_call) {
  state_.timer(state_, op, first_call);
}

}  // namespace nd::bench
