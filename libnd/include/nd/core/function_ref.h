#pragma once

#include <type_traits>
#include <utility>

namespace nd {

/// See the specialisation.
template <class Signature>
class FunctionRef;

/// A reference to a lambda or other function object, for parameters. It never allocates.
template <class Result, class... Arguments>
class FunctionRef<Result(Arguments...)> {
 public:
  /// Refers to `callable`, which must outlive it.
  template <class Callable,
            class = std::enable_if_t<std::is_invocable_r_v<Result, const Callable&, Arguments...>>>
  FunctionRef(const Callable& callable) : callable_(&callable), call_(call<Callable>) {}

  Result operator()(Arguments... arguments) const {
    return call_(callable_, std::forward<Arguments>(arguments)...);
  }

 private:
  template <class Callable>
  static Result call(const void* callable, Arguments... arguments) {
    return static_cast<Result>(
        (*static_cast<const Callable*>(callable))(std::forward<Arguments>(arguments)...));
  }

  const void* callable_;
  Result (*call_)(const void*, Arguments...);
};

}  // namespace nd
