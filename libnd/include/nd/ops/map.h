#pragma once

#include <nd/core/ndarray.h>
#include <nd/ops/callable.h>

namespace nd {

namespace detail {

using RunFunction = void (*)(void* const* runs, std::int64_t count, const void* function);

/// `dtypes` holds the result's, then each input's.
ND_API NDArray map_runs(RunFunction run, const void* function, std::span<const DType> dtypes,
                        std::span<const Operand> inputs, Out out);

template <class F, class Result, class... Parameters, std::size_t... k>
NDArray map_function(const F& function, CallSignature<Result, Parameters...> /*types*/,
                     std::index_sequence<k...> /*positions*/, std::span<const Operand> inputs,
                     Out out) {
  static_assert(sizeof...(Parameters) == sizeof...(k),
                "nd::map: give one input for each parameter");
  const RunFunction run = [](void* const* runs, std::int64_t count, const void* erased) {
    [&](Result* result, const std::remove_cvref_t<Parameters>*... values) {
      for (std::int64_t i = 0; i < count; ++i)
        result[i] = (*static_cast<const F*>(erased))(values[i]...);
    }(static_cast<Result*>(runs[0]),
      static_cast<const std::remove_cvref_t<Parameters>*>(runs[k + 1])...);
  };
  const std::array dtypes{dtype_of<Result>, dtype_of<std::remove_cvref_t<Parameters>>...};
  return map_runs(run, &function, dtypes, inputs, out);
}

}  // namespace detail

/// `map`, writing to `out`.
template <class F, class... Inputs>
NDArray map_into(Out out, F function, const Inputs&... inputs) {
  static_assert(detail::HasSignature<F>,
                "nd::map: spell out the parameter types, as in [](float x) {...}; the lambda must "
                "not be mutable");
  return detail::map_function(function, decltype(detail::signature_of(function)){},
                              std::index_sequence_for<Inputs...>(), std::array{Operand(inputs)...},
                              out);
}

/// Applies a scalar function to each element of `inputs`, which are arrays or numbers and
/// broadcast. They are converted to the function's parameter types, and the result has its return
/// type. Large arrays call it from several threads at once, in no set order, unless a SerialScope
/// is open. An exception that it throws reaches the caller.
///
///   nd::map([](double x, double y) { return std::lgamma(x) + y; }, a, b)
template <class F, class... Inputs>
[[nodiscard]] NDArray map(F function, const Inputs&... inputs) {
  return map_into({}, std::move(function), inputs...);
}

}  // namespace nd
