#include "layers/cell_kernels.h"

#include <nd/kernel/dispatch.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "layers/cell_kernels.cpp"
#include <hwy/foreach_target.h>

#include <nd/kernel/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace nd::HWY_NAMESPACE {
namespace {

using nn::detail::CellStep;
using Cell = nn::Recurrent::Cell;

/// One vector's worth of a step's units.
template <class T>
struct Units {
  using V = Vec<T>;

  const CellStep& s;
  std::int64_t first;
  std::int64_t count;

  HWY_INLINE V get(const void* vector, int gate = 0) const {
    const T* source = static_cast<const T*>(vector) + gate * s.width + first;
    return count == V::lanes ? V::load(source) : V::load(source, count);
  }

  HWY_INLINE V put(V value, void* vector, int gate = 0) const {
    T* destination = static_cast<T*>(vector) + gate * s.width + first;
    count == V::lanes ? value.store(destination) : value.store(destination, count);
    return value;
  }

  HWY_INLINE V input(int gate) const { return get(s.projected, gate) + get(s.gates, gate); }
  HWY_INLINE V open(int gate) const { return put(1 / (1 + exp(-input(gate))), s.gates, gate); }

  HWY_INLINE void forward() const {
    if (s.cell == Cell::lstm) {
      const V in = open(0), forget = open(1), candidate = put(tanh(input(2)), s.gates, 2);
      const V memory = put(forget * get(s.old_memory) + in * candidate, s.memory);
      put(open(3) * tanh(memory), s.hidden);
    } else if (s.cell == Cell::gru) {
      const V candidate = put(tanh(get(s.projected, 2) + open(0) * get(s.gates, 2)), s.memory);
      put(candidate + open(1) * (get(s.old_hidden) - candidate), s.hidden);
    } else {
      put(s.is_relu ? at_least(input(0), 0) : tanh(input(0)), s.hidden);
    }
  }

  HWY_INLINE void backward() const {
    const V dh = get(s.d_hidden);
    put(0, s.d_hidden);
    if (s.cell == Cell::lstm) {
      const V in = get(s.gates, 0), forget = get(s.gates, 1), candidate = get(s.gates, 2);
      const V out = get(s.gates, 3), squashed = tanh(get(s.memory));
      const V dc = get(s.d_memory) + dh * out * (1 - squashed * squashed);
      put(dc * candidate * in * (1 - in), s.d_gates, 0);
      put(dc * get(s.old_memory) * forget * (1 - forget), s.d_gates, 1);
      put(dc * in * (1 - candidate * candidate), s.d_gates, 2);
      put(dh * squashed * out * (1 - out), s.d_gates, 3);
      put(dc * forget, s.d_memory);
    } else if (s.cell == Cell::gru) {
      const V reset = get(s.gates, 0), update = get(s.gates, 1), candidate = get(s.memory);
      const V d_candidate = dh * (1 - update) * (1 - candidate * candidate);
      const V d_reset = d_candidate * get(s.gates, 2) * reset * (1 - reset);
      const V d_update = dh * (get(s.old_hidden) - candidate) * update * (1 - update);
      put(put(d_reset, s.projected, 0), s.d_gates, 0);
      put(put(d_update, s.projected, 1), s.d_gates, 1);
      put(put(d_candidate, s.projected, 2) * reset, s.d_gates, 2);
      put(dh * update, s.d_hidden);
    } else {
      const V h = get(s.hidden);
      put(s.is_relu ? where(h > 0, dh, 0) : dh * (1 - h * h), s.d_gates);
    }
  }
};

template <class T, bool is_forward>
HWY_FLATTEN void step_as(const CellStep step) {
  for (std::int64_t first = 0; first < step.width; first += Vec<T>::lanes) {
    const Units<T> units{step, first, HWY_MIN(Vec<T>::lanes, step.width - first)};
    is_forward ? units.forward() : units.backward();
  }
}

template <bool is_forward>
void take_step(const CellStep& step) {
  step.dtype == f32 ? step_as<float, is_forward>(step) : step_as<double, is_forward>(step);
}

}  // namespace
}  // namespace nd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nd::nn::detail {

void step_forward(const CellStep& step) { ND_DISPATCH(take_step<true>)(step); }

void step_backward(const CellStep& step) { ND_DISPATCH(take_step<false>)(step); }

}  // namespace nd::nn::detail
#endif
