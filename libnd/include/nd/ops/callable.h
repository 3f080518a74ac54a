#pragma once

namespace nd::detail {

/// The result and parameter types of a function.
template <class Result, class... Parameters>
struct CallSignature {};

template <class R, class... P>
CallSignature<R, P...> signature_of(R (*)(P...));
template <class R, class C, class... P>
CallSignature<R, P...> signature_of(R (C::*)(P...) const);
template <class F>
auto signature_of(const F&) -> decltype(signature_of(&F::operator()));

/// A function, or a lambda that is not mutable and whose parameter types are spelled out.
template <class F>
concept HasSignature = requires(const F& function) { signature_of(function); };

}  // namespace nd::detail
