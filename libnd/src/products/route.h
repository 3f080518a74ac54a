#pragma once

#include "blas/registry.h"
#include "products/builtin.h"

namespace nd::products {

/// Runs any product, empty or with a C of any layout, on the back end that `choice` names for it.
template <class T>
void route_any(const Gemm<T>& product, const blas::Choice& choice);

/// True if `multiply_small` should be offered the product first.
template <class T>
[[gnu::always_inline]] inline bool is_small(const Gemm<T>& p, const blas::Choice& choice) {
  return static_cast<std::uint64_t>((p.m - 1) | (p.n - 1) | (p.k - 1)) < small_side &&
         choice.backend == nullptr;
}

/// `route_any`, with a short cut for the small products whose time it would double.
template <class T>
[[gnu::always_inline]] inline void route(const Gemm<T>& p, const blas::Choice& choice) {
  if (is_small(p, choice) && multiply_small(p)) return;
  route_any(p, choice);
}

}  // namespace nd::products
