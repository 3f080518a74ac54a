#pragma once

#include <array>
#include <cstddef>
#include <type_traits>

#include "blas/cblas.h"

namespace nd::blas {

/// The LAPACK routines that nd calls.
enum class Routine {
  geev,
  gelsd,
  geqrf,
  gesdd,
  gesvd,
  getrf,
  getri,
  getrs,
  orgqr,
  potrf,
  potrs,
  syevd,
  trtrs
};

/// One library's LAPACK, reached through LAPACKE's `_work` functions.
///
/// Debian keeps LAPACKE in a library of its own, which binds to whichever LAPACK and BLAS the
/// process loaded first. If those are not the chosen ones, the Fortran routines are called
/// directly, as LAPACKE would call them.
class Lapack {
 public:
  /// The routines of `library`, which run on `blas`. Throws BackendError if one is missing.
  Lapack(const SharedObject& library, const Cblas& blas);

  /// One line for `blas::describe()`.
  [[nodiscard]] std::string describe() const;
  [[nodiscard]] bool is_reentrant() const { return blas_.is_reentrant(); }

  /// Calls the routine for `T` on column-major matrices, and returns its `info`. The arguments are
  /// LAPACKE's after the layout, and have exactly its types: char, int, `T` or a pointer.
  template <class T, class... Arguments>
  [[nodiscard]] int call(Routine routine, Arguments... arguments) const {
    static_assert((!std::is_same_v<Arguments, std::int64_t> && ...));
    void* const address = routines_[static_cast<std::size_t>(routine)][sizeof(T) == sizeof(double)];
    const Cblas::Call scope(blas_);
    if (!lapacke_file_.empty()) {
      constexpr int column_major = 102;
      return reinterpret_cast<int (*)(int, Arguments...)>(address)(column_major, arguments...);
    }
    // Fortran takes addresses, then `info`, then the length of each of up to three strings.
    int info = 0;
    using Length = std::size_t;
    reinterpret_cast<void (*)(decltype(address_of(arguments))..., int*, Length, Length, Length)>(
        address)(address_of(arguments)..., &info, 1, 1, 1);
    return info;
  }

 private:
  template <class Argument>
  static const void* address_of(const Argument& argument) {
    if constexpr (std::is_pointer_v<Argument>)
      return argument;
    else
      return &argument;
  }

  const Cblas& blas_;
  std::array<std::array<void*, 2>, static_cast<std::size_t>(Routine::trtrs) + 1> routines_{};
  std::string lapacke_file_;
  std::string lapack_file_;
  std::string blas_file_;
  std::string version_;
};

}  // namespace nd::blas
