// Turns formulas into kernels for `kernel::map`. Compiled once per target.

#if defined(ND_KERNEL_MAP_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ND_KERNEL_MAP_INL_H
#undef ND_KERNEL_MAP_INL_H
#else
#define ND_KERNEL_MAP_INL_H
#endif

#include <nd/kernel/map.h>
#include <nd/kernel/vec-inl.h>

#include <utility>

HWY_BEFORE_NAMESPACE();
namespace nd::HWY_NAMESPACE {

using kernel::Access;

/// The formula that a kernel's `parameters` stand for. A formula without members needs none; one
/// that names a `Parameters` type is built from that; any other is copied.
template <class Formula>
HWY_INLINE Formula formula_from(const void* parameters) {
  if constexpr (std::is_empty_v<Formula>) {
    return Formula{};
  } else if constexpr (requires { typename Formula::Parameters; }) {
    return Formula{*static_cast<const typename Formula::Parameters*>(parameters)};
  } else {
    return *static_cast<const Formula*>(parameters);
  }
}

template <class T, Access... access>
struct VectorLoop {
  using V = Vec<T>;
  // A formula is one long chain of steps. Cores that stop at AVX2 do not look far enough ahead to
  // overlap many such chains by themselves.
  static constexpr int ways = HWY_TARGET == HWY_AVX2 && sizeof...(access) <= 3 ? 4 : 1;

  // `tail` is empty for a whole vector, so the last elements go through the very same formula.
  template <class Formula, std::size_t... k, class... Count>
  static HWY_INLINE void step(const Formula& formula, T* const* runs, std::int64_t at,
                              std::index_sequence<k...> /*operands*/, Count... tail) {
    V values[] = {load<access>(runs[k] + at, tail...)...};
    formula(values[k]...);
    (store<access>(values[k], runs[k] + at, tail...), ...);
  }

  // Several vectors at once. Nothing is stored until all are computed, so the compiler is free to
  // interleave their steps.
  template <class Formula, std::size_t... k>
  static HWY_INLINE void step_together(const Formula& formula, T* const* runs, std::int64_t at,
                                       std::index_sequence<k...> /*operands*/) {
    V values[ways][sizeof...(k)];
#pragma GCC unroll 4
    for (int way = 0; way < ways; ++way) {
      ((values[way][k] = load<access>(runs[k] + at + way * V::lanes)), ...);
      formula(values[way][k]...);
    }
#pragma GCC unroll 4
    for (int way = 0; way < ways; ++way)
      (store<access>(values[way][k], runs[k] + at + way * V::lanes), ...);
  }

  template <Access mode, class... Count>
  static HWY_INLINE V load(const T* source, Count... tail) {
    if constexpr (mode == Access::write) return V(0);
    return V::load(source, tail...);
  }

  template <Access mode, class... Count>
  static HWY_INLINE void store(V value, T* destination, Count... tail) {
    if constexpr (mode != Access::read) value.store(destination, tail...);
  }

  template <class Formula, std::size_t... k>
  static HWY_INLINE void run(const Formula& formula, void* const* untyped, std::int64_t count,
                             std::index_sequence<k...> operands) {
    T* const runs[] = {static_cast<T*>(untyped[k])...};
    std::int64_t at = 0;
    if constexpr (ways > 1) {
      for (; at + ways * V::lanes <= count; at += ways * V::lanes)
        step_together(formula, runs, at, operands);
    }
    for (; at + V::lanes <= count; at += V::lanes) step(formula, runs, at, operands);
    if (at < count) step(formula, runs, at, operands, count - at);
  }
};

/// The kernel of a formula that takes one Vec<T> for each operand, by reference where it writes.
///
///   struct Decay {
///     template <class V>
///     void operator()(V& cache, V g) const { cache = 0.9 * cache + g; }
///   };
///   vector_kernel<float, Decay, Access::update, Access::read>
template <class T, class Formula, Access... access>
HWY_FLATTEN void vector_kernel(void* const* runs, std::int64_t count, const void* parameters) {
  VectorLoop<T, access...>::run(formula_from<Formula>(parameters), runs, count,
                                std::make_index_sequence<sizeof...(access)>());
}

template <class Formula>
struct StoreResult {
  Formula formula;

  template <class V, class... Inputs>
  HWY_INLINE void operator()(V& result, Inputs... inputs) const {
    result = formula(inputs...);
  }
};

template <std::size_t>
inline constexpr Access read_access = Access::read;

template <class T, class Formula, std::size_t... input>
HWY_INLINE void run_function(const Formula& formula, void* const* runs, std::int64_t count,
                             std::index_sequence<input...> /*inputs*/) {
  VectorLoop<T, Access::write, read_access<input>...>::run(
      StoreResult<Formula>{formula}, runs, count, std::make_index_sequence<1 + sizeof...(input)>());
}

/// The kernel of a formula that returns a Vec<T> from `arity` of them. The output is operand 0.
template <class T, class Formula, std::size_t arity>
HWY_FLATTEN void function_kernel(void* const* runs, std::int64_t count, const void* parameters) {
  run_function<T>(formula_from<Formula>(parameters), runs, count,
                  std::make_index_sequence<arity>());
}

// Compilers vectorise loops over bytes and not loops over bool.
template <class T>
using Stored = std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>;

template <class Result, class Formula, class... Inputs>
HWY_INLINE void run_lanes(const Formula& formula, std::int64_t count, Stored<Result>* result,
                          const Inputs*... inputs) {
#pragma omp simd
  for (std::int64_t i = 0; i < count; ++i) result[i] = static_cast<Result>(formula(inputs[i]...));
}

template <class Formula, class Result, class... Inputs, std::size_t... k>
HWY_INLINE void run_lanes(const Formula& formula, void* const* runs, std::int64_t count,
                          std::index_sequence<k...> /*inputs*/) {
  run_lanes<Result>(formula, count, static_cast<Stored<Result>*>(runs[0]),
                    static_cast<const Stored<Inputs>*>(runs[k + 1])...);
}

/// The kernel of a formula on plain numbers, which the compiler vectorises. It serves integers and
/// operands of mixed types. The output is operand 0, and a bool input arrives as a byte.
template <class Formula, class Result, class... Inputs>
HWY_FLATTEN void lane_kernel(void* const* runs, std::int64_t count, const void* parameters) {
  run_lanes<Formula, Result, Inputs...>(formula_from<Formula>(parameters), runs, count,
                                        std::index_sequence_for<Inputs...>());
}

}  // namespace nd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
