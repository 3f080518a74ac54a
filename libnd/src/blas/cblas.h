#pragma once

#include <nd/blas.h>
#include <nd/kernel/parallel.h>
#include <nd/runtime/threads.h>

#include <optional>

#include "blas/shared_object.h"
#include "blas/turn.h"

namespace nd::blas {

/// The largest size, step or leading dimension that 32-bit BLAS integers hold.
inline constexpr std::int64_t max_size = INT32_MAX;

/// A SerialScope for work so small that a library's threads would only slow it.
class SerialScopeIf {
 public:
  explicit SerialScopeIf(bool is_small) {
    if (is_small) scope_.emplace();
  }

 private:
  std::optional<SerialScope> scope_;
};

/// A CBLAS library: OpenBLAS, BLIS, MKL, netlib's or any other, told apart by its symbols.
class Cblas final : public Backend {
 public:
  /// Opens the first of `files` that loads. Throws BackendError if none does, if a routine is
  /// missing, or if its integers have 64 bits.
  explicit Cblas(std::span<const std::string> files);

  [[nodiscard]] std::string describe() const override;
  [[nodiscard]] bool is_reentrant() const override { return is_reentrant_; }

  bool gemm(const GemmCall<float>& call) override { return multiply(single_, call); }
  bool gemm(const GemmCall<double>& call) override { return multiply(double_, call); }
  bool axpy(const AxpyCall<float>& call) override { return add(single_, call); }
  bool axpy(const AxpyCall<double>& call) override { return add(double_, call); }

  [[nodiscard]] const SharedObject& library() const { return library_; }

  /// While it lives, this thread may call the library, which uses `num_threads()` threads.
  class Call {
   public:
    explicit Call(const Cblas& blas);
    ~Call();
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;

   private:
    const Cblas& blas_;
    Turn turn_;
    kernel::ForeignThreadsScope threads_;
    int host_threads_ = 0;
  };

 private:
  template <class T>
  struct Routines {
    void (*gemm)(int, int, int, int, int, int, T, const T*, int, const T*, int, T, T*, int);
    void (*gemv)(int, int, int, int, T, const T*, int, const T*, int, T, T*, int);
    T (*dot)(int, const T*, int, const T*, int);
    void (*axpy)(int, T, const T*, int, T*, int);
  };

  template <class T>
  [[nodiscard]] Routines<T> find_routines(char prefix) const;
  template <class T>
  bool multiply(const Routines<T>& routines, const GemmCall<T>& call) const;
  template <class T>
  bool add(const Routines<T>& routines, const AxpyCall<T>& call) const;

  void refuse_64_bit_integers() const;
  void adopt_openblas();
  void adopt_blis();
  void adopt_mkl();

  SharedObject library_;
  Routines<float> single_{};
  Routines<double> double_{};
  std::string version_ = "CBLAS of no known vendor";
  bool is_reentrant_ = false;
  double least_shared_work_ = 1 << 18;  // multiply-adds; a smaller call gets one thread

  // Each vendor fills in the pair that it has. A local setter returns the previous count.
  void (*set_threads_)(int) = nullptr;
  int (*get_threads_)() = nullptr;
  void (*set_blis_threads_)(std::int64_t) = nullptr;
  int (*set_local_threads_)(int) = nullptr;
};

}  // namespace nd::blas
