#pragma once

#include <atomic>
#include <optional>

#include "blas/lapack.h"

namespace nd::blas {

/// What a back end's name stands for. A Choice lives until the process ends, so ops use it without
/// a lock.
struct Choice {
  std::string name;
  bool is_automatic = false;
  Backend* backend = nullptr;  ///< Null for `auto` and `builtin`.
  std::shared_ptr<Backend> owner;
  /// Where the back end's own LAPACK is, if it has one. It then gets small factorisations too.
  std::optional<SharedObject> lapack_library;
  mutable std::optional<Lapack> lapack;  ///< Opened on first need.
  mutable std::atomic<bool> has_opened_lapack = false;
};

namespace state {
extern std::atomic<const Choice*> active;
const Choice& choose_first();
}  // namespace state

/// The back end in use. Throws BackendError while `ND_BLAS` names one that cannot be used.
inline const Choice& active() {
  const Choice* const choice = state::active.load(std::memory_order_acquire);
  return choice != nullptr ? *choice : state::choose_first();
}

/// OpenBLAS, or null if it is not installed.
Backend* default_blas();

/// oneDNN, or null if it is not installed.
Backend* default_onednn();

/// The LAPACK that serves `choice`: its own, else OpenBLAS's, else the system's. Throws
/// BackendError if there is none.
const Lapack& lapack_of(const Choice& choice);

}  // namespace nd::blas
