#include <nd/kernel/arrays.h>
#include <nd/kernel/fail.h>
#include <nd/updaters/c_api.h>
#include <nd/updaters/plugin.h>

#include <cmath>

#include "last_error.h"
#include "rule.h"

struct nd_updater {
  nd::updaters::Updater updater;
  std::vector<nd::NDArray> parameters;  // these two keep their memory from step to step
  std::vector<nd::NDArray> gradients;
};

namespace {

using nd::fail;
using nd::NDArray;

thread_local nd::updaters::LastError last_error;

// Turns an action that returns nothing or a StepReport into a status.
template <class Action>
int status_of(const Action& action) noexcept {
  int status = ND_OK;
  const bool succeeded = last_error.guard([&] {
    if constexpr (std::is_void_v<decltype(action())>) {
      action();
    } else if (action().skipped) {
      status = ND_SKIPPED;
    }
  });
  return succeeded ? status : ND_ERROR;
}

template <class T>
T* given(T* pointer, const char* what) {
  if (pointer == nullptr) fail("nd_updater: {} must not be null", what);
  return pointer;
}

template <class T>
std::span<T> list(T* first, std::int64_t count, const char* what) {
  if (count < 0) fail("nd_updater: the count of {} must be at least 0, not {}", what, count);
  return {count > 0 ? given(first, what) : first, static_cast<std::size_t>(count)};
}

nd::DType dtype_from(std::int32_t code) {
  constexpr std::array dtypes{nd::f32, nd::f64, nd::f16, nd::bf16};
  if (code < ND_F32 || code > ND_BF16) {
    fail("nd_updater: a dtype must be ND_F32, ND_F64, ND_F16 or ND_BF16, not {}", code);
  }
  return dtypes[code - ND_F32];
}

NDArray array_from(const nd_buffer* pointer) {
  const nd_buffer& buffer = *given(pointer, "a buffer");
  const nd::DType dtype = dtype_from(buffer.dtype);
  const nd::Shape shape(list(buffer.shape, buffer.rank, "a buffer's extents"));
  if (nd::element_count(shape) > 0) given(buffer.data, "a buffer's data");
  if (reinterpret_cast<std::uintptr_t>(buffer.data) % nd::itemsize(dtype) != 0) {
    fail("nd_updater: {} data must be aligned to {} bytes", dtype, nd::itemsize(dtype));
  }
  const nd::Strides strides = buffer.strides != nullptr
                                  ? nd::Strides(std::span(buffer.strides, shape.size()))
                                  : nd::dense_strides(shape);
  return nd::kernel::borrow(buffer.data, dtype, shape, strides);
}

void fill(std::vector<NDArray>& arrays, std::span<const nd_buffer> buffers) {
  arrays.clear();
  for (const nd_buffer& buffer : buffers) arrays.push_back(array_from(&buffer));
}

std::int64_t whole_number(const char* what, double value) {
  if (!(std::abs(value) <= 0x1p53) || value != std::floor(value)) {
    fail("nd_updater: the {} must be a whole number, not {}", what, value);
  }
  return static_cast<std::int64_t>(value);
}

template <class Handle>
auto& inside(Handle* handle) {
  return given(handle, "the updater")->updater;
}

}  // namespace

int32_t nd_abi_version(void) { return ND_ABI_VERSION; }

const char* nd_last_error(void) { return last_error.message(); }

int nd_load_plugin(const char* path) {
  return status_of([&] { nd::updaters::load_plugin(given(path, "the path")); });
}

const char* nd_updater_name(int64_t index) {
  const nd::updaters::Rule* rule = nullptr;
  last_error.guard([&] { rule = nd::updaters::rule_at(static_cast<std::size_t>(index)); });
  return rule != nullptr ? rule->name.c_str() : nullptr;
}

int nd_updater_create(int32_t abi_version, const char* name, nd_updater** updater) {
  return status_of([&] {
    *given(updater, "the place for the updater") = nullptr;
    if (abi_version != ND_ABI_VERSION) {
      fail("nd_updater: the caller has ABI version {}, and this library has version {}",
           abi_version, ND_ABI_VERSION);
    }
    *updater = new nd_updater{nd::updaters::make(given(name, "the name"))};
  });
}

void nd_updater_destroy(nd_updater* updater) { delete updater; }

int nd_updater_set(nd_updater* updater, const char* setting, double value) {
  return status_of([&] {
    if (nd::same_name(given(setting, "the setting"), "iteration")) {
      inside(updater).set_iteration(whole_number(setting, value));
    } else if (nd::same_name(setting, "epoch")) {
      inside(updater).set_epoch(whole_number(setting, value));
    } else {
      inside(updater).set(setting, value);
    }
  });
}

int nd_updater_get(const nd_updater* updater, const char* setting, double* value) {
  return status_of([&] {
    double& result = *given(value, "the place for the value");
    if (nd::same_name(given(setting, "the setting"), "iteration")) {
      result = static_cast<double>(inside(updater).iteration());
    } else if (nd::same_name(setting, "epoch")) {
      result = static_cast<double>(inside(updater).epoch());
    } else {
      result = inside(updater).get(setting);
    }
  });
}

int nd_updater_schedule(nd_updater* updater, const char* setting, const char* schedule,
                        const char* const* names, const double* values, int64_t count,
                        int by_epoch) {
  return status_of([&] {
    nd::Settings arguments;
    const std::span numbers = list(values, count, "the values");
    for (const char* name : list(names, count, "the names")) {
      arguments.emplace_back(given(name, "a name"), numbers[arguments.size()]);
    }
    const auto curve = nd::updaters::schedules::make(given(schedule, "the schedule"), arguments);
    inside(updater).set(given(setting, "the setting"), by_epoch != 0 ? curve.by_epoch() : curve);
  });
}

int nd_updater_state_size(const nd_updater* updater, int64_t count, int32_t dtype, int64_t* size) {
  return status_of([&] {
    *given(size, "the place for the size") = inside(updater).state_size(count, dtype_from(dtype));
  });
}

int nd_updater_set_state_view(nd_updater* updater, const nd_buffer* state) {
  return status_of([&] { inside(updater).set_state_view(array_from(state)); });
}

int nd_updater_step(nd_updater* updater, const nd_buffer* parameters, const nd_buffer* gradients,
                    int64_t count) {
  return status_of([&] {
    nd::updaters::Updater& stepper = inside(updater);
    fill(updater->parameters, list(parameters, count, "the parameters"));
    fill(updater->gradients, list(gradients, count, "the gradients"));
    return stepper.step(updater->parameters, updater->gradients);
  });
}

int nd_updater_step_rows(nd_updater* updater, const nd_buffer* table, const int64_t* indices,
                         int64_t count, const nd_buffer* rows) {
  return status_of([&] {
    auto* first = const_cast<std::int64_t*>(list(indices, count, "the indices").data());
    return inside(updater).step_rows(
        array_from(table), nd::kernel::borrow(first, nd::i64, {count}, {1}), array_from(rows));
  });
}

int nd_updater_apply(nd_updater* updater, const nd_buffer* gradient, const nd_buffer* parameters) {
  return status_of([&] {
    if (parameters == nullptr) return inside(updater).apply(array_from(gradient));
    return inside(updater).apply(array_from(gradient), array_from(parameters));
  });
}
