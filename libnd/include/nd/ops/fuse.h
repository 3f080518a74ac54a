#pragma once

#include <nd/core/function_ref.h>
#include <nd/ops/callable.h>
#include <nd/ops/expr.h>

#include <memory>
#include <tuple>

namespace nd {

namespace detail {

/// Records `formula`, which changes the parameters that it writes back and appends its results.
ND_API std::shared_ptr<const Trace> trace(int parameters,
                                          FunctionRef<void(std::vector<Expr>&)> formula);

ND_API void run_trace(const Trace& trace, std::span<const Operand> arguments,
                      std::span<NDArray> results);

template <class Result>
inline constexpr std::size_t result_count = std::tuple_size_v<Result>;
template <>
inline constexpr std::size_t result_count<Expr> = 1;
template <>
inline constexpr std::size_t result_count<void> = 0;

}  // namespace detail

/// A formula that runs over its arguments in one pass. See `fuse`. Copies share the recording, and
/// several threads may call one at once.
template <std::size_t parameters, std::size_t results>
class Fused {
 public:
  /// For `fuse`, which records the trace.
  explicit Fused(std::shared_ptr<const detail::Trace> trace) : trace_(std::move(trace)) {}

  /// Takes an array or a number for each parameter. Returns nothing, an NDArray or a std::array of
  /// them, as the formula returns nothing, an Expr or a tuple of them.
  template <class... Arguments>
  auto operator()(const Arguments&... arguments) const {
    static_assert(sizeof...(Arguments) == parameters,
                  "give one argument for each parameter of the formula");
    std::array<NDArray, results> arrays;
    detail::run_trace(*trace_, std::array<Operand, parameters>{Operand(arguments)...}, arrays);
    if constexpr (results == 1) {
      return std::move(arrays[0]);
    } else if constexpr (results > 1) {
      return arrays;
    }
  }

 private:
  std::shared_ptr<const detail::Trace> trace_;
};

namespace detail {

template <class F, class Result, class... Parameters>
auto fuse_formula(const F& formula, CallSignature<Result, Parameters...> /*types*/) {
  const auto call = [&]<std::size_t... k>(std::vector<Expr>& values, std::index_sequence<k...>) {
    if constexpr (std::is_void_v<Result>) {
      formula(values[k]...);
    } else if constexpr (std::is_same_v<Result, Expr>) {
      values.push_back(formula(values[k]...));
    } else {
      std::apply([&](const auto&... results) { (values.push_back(results), ...); },
                 formula(values[k]...));
    }
  };
  return Fused<sizeof...(Parameters), result_count<Result>>(trace(
      sizeof...(Parameters),
      [&](std::vector<Expr>& values) { call(values, std::index_sequence_for<Parameters...>()); }));
}

}  // namespace detail

/// Turns an element-wise formula into a function that makes one pass over memory and no
/// temporaries. `formula` is called once, here, with an Expr for each parameter.
///
/// A parameter taken by reference is written back to its argument. Arguments broadcast and promote
/// as in the same formula on arrays, and give the same values, except that f16 and bf16 are rounded
/// only at the end. A formula has at most 4096 ops, and a call at most 24 arrays, results included.
///
///   const auto decay = nd::fuse([](nd::Expr& cache, nd::Expr g, nd::Expr rho) {
///     cache = rho * cache + (1 - rho) * g * g;
///   });
///   decay(cache, gradient, 0.95);
template <class F>
[[nodiscard]] auto fuse(const F& formula) {
  static_assert(detail::HasSignature<F>,
                "nd::fuse: spell out each parameter as nd::Expr or nd::Expr&");
  return detail::fuse_formula(formula, decltype(detail::signature_of(formula)){});
}

}  // namespace nd
