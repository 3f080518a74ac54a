#pragma once

#include <nd/core/api.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

// Chooses, while the program runs, the library that serves products and factorisations.

namespace nd::blas {

/// Switches the whole process to a back end: `auto`, `openblas`, `blis`, `mkl`, `netlib`, `onednn`,
/// `builtin`, a registered name, or the path of a CBLAS library. Until the first call, `ND_BLAS`
/// chooses, and without it `auto`. Throws BackendError and keeps the previous back end if the new
/// one cannot be used. Ops that are running finish on the one they started with.
ND_API void use(std::string_view name);

/// The name of the back end in use.
[[nodiscard]] ND_API std::string current();

/// The names that `use` knows, whether or not their libraries are installed.
[[nodiscard]] ND_API std::vector<std::string> names();

/// Lines that say which file, version, kernel and thread count really serve BLAS and LAPACK. It
/// opens the libraries that the back end would otherwise open on first need.
[[nodiscard]] ND_API std::string describe();

/// Uses a back end, in the whole process, until the scope ends.
class ND_API Scope {
 public:
  /// Throws as `use` does.
  explicit Scope(std::string_view name);
  ~Scope();
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;

 private:
  void* previous_;
};

/// The arguments of a row-major `cblas_?gemm`: C = alpha op(A) op(B) + beta C, where C is m by n.
/// Every size is from 1 to 2^31 - 1, and the leading dimensions are valid. C overlaps nothing, and
/// must not be read if `beta` is 0.
template <class T>
struct GemmCall {
  bool transpose_a;
  bool transpose_b;
  std::int64_t m;
  std::int64_t n;
  std::int64_t k;
  T alpha;
  const T* a;
  std::int64_t lda;
  const T* b;
  std::int64_t ldb;
  T beta;
  T* c;
  std::int64_t ldc;
};

/// The arguments of `cblas_?axpy`: y += alpha x. Sizes and steps are from 1 to 2^31 - 1.
template <class T>
struct AxpyCall {
  std::int64_t n;
  T alpha;
  const T* x;
  std::int64_t x_step;
  T* y;
  std::int64_t y_step;
};

/// A program's own back end. Each routine returns true if it did the work, or false, having written
/// nothing, to leave it to `builtin`. Dot and matrix-vector products arrive as `gemm` calls.
class ND_API Backend {
 public:
  virtual ~Backend();

  /// One line for `blas::describe()`.
  [[nodiscard]] virtual std::string describe() const = 0;
  /// True if several threads may be inside the routines at once. Otherwise calls take turns.
  [[nodiscard]] virtual bool is_reentrant() const { return false; }

  /// Does the product and returns true, or returns false to leave it to nd's own kernels.
  virtual bool gemm(const GemmCall<float>& /*call*/) { return false; }
  virtual bool gemm(const GemmCall<double>& /*call*/) { return false; }
  /// Does the update and returns true, or returns false to leave it to nd's own kernels.
  virtual bool axpy(const AxpyCall<float>& /*call*/) { return false; }
  virtual bool axpy(const AxpyCall<double>& /*call*/) { return false; }
};

/// Makes `name` known to `use` and `ND_BLAS`, and keeps `backend` until the process ends. Throws
/// ValueError if the name is taken or `backend` is null.
ND_API void register_backend(std::string_view name, std::shared_ptr<Backend> backend);

}  // namespace nd::blas
